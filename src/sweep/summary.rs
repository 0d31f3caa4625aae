//! `summary.json`: each setting's means over its seeds.

use std::collections::BTreeMap;
use std::sync::Arc;

use fedsa_report::Status;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::cell::Record;
use super::grid::Grid;
use super::journal::Index;
use super::statistics::{Moments, log_slope};
use super::{Estimate, FORMAT, Theory};

/// The most messages of cells that a summary quotes.
const NOTES: usize = 5;

/// How a sweep ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SweepStatus {
    /// Every cell has ended, and the outputs are written.
    Finished,
    /// This shard's cells have ended.
    ShardFinished,
    /// A signal stopped it; the same command resumes.
    Interrupted,
}

/// What this process did, as opposed to earlier ones and other shards.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Session {
    /// The cells that it ran.
    pub cells: usize,
    /// The problems that those cells had, each solved once.
    pub problems: usize,
    /// The local steps of those cells, over all agents.
    pub samples: u64,
    /// The threads that it used.
    pub threads: usize,
    /// Wall time without set-up: the longest that any thread spent in rounds.
    pub training_seconds: f64,
    /// Wall time from the first check to the end of the last cell.
    pub seconds: f64,
}

/// The contents of `summary.json`.
#[derive(Clone, Debug, Serialize)]
pub struct SweepSummary {
    /// The version of this document.
    pub format: u32,
    /// How the sweep ended.
    pub status: SweepStatus,
    /// The spec's name.
    pub name: String,
    /// The hash of the settings, seeds and files.
    pub sweep: String,
    /// The command that repeats the sweep.
    pub command: String,
    /// The varied keys.
    pub keys: Vec<Arc<str>>,
    /// The seeds of each setting.
    pub seeds: usize,
    /// The cells in the whole sweep.
    pub cells: usize,
    /// Those that have ended.
    pub cells_done: usize,
    /// Those that diverged. This and what follows are filled in once the sweep has finished.
    pub diverged: usize,
    /// Those that have no answer for another reason.
    pub failed: usize,
    /// What the first few troubled cells said.
    pub notes: Vec<String>,
    /// The SVG files, relative to the folder.
    pub figures: Vec<String>,
    /// One entry for each setting, in the order of the cells.
    pub settings: Vec<SettingSummary>,
    /// What this process did.
    pub session: Session,
}

/// One setting. Means are over the seeds that have an answer.
#[derive(Clone, Debug, Serialize)]
pub struct SettingSummary {
    /// Each varied key's value; null where the key does not apply.
    #[serde(serialize_with = "as_map")]
    pub values: Vec<(Arc<str>, Value)>,
    /// The seeds that have an answer.
    pub finished: usize,
    /// The seeds that diverged.
    pub diverged: usize,
    /// ‖θ − θ*‖² at the end.
    pub squared_error: Option<Estimate>,
    /// The mean of ‖θ − θ*‖/‖θ*‖ at the end.
    pub relative_error: Option<f64>,
    /// Of log mean squared error against log rounds, over the last tenfold of the rounds.
    pub slope: Option<f64>,
    /// The agents' scores, such as `return`.
    pub scores: BTreeMap<String, Estimate>,
    /// What the theory says.
    #[serde(flatten)]
    pub theory: Theory,
}

fn as_map<S: Serializer>(pairs: &[(Arc<str>, Value)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

impl SweepSummary {
    pub(super) fn new(grid: &Grid, index: &Index, status: SweepStatus, session: Session) -> Self {
        Self {
            format: FORMAT,
            status,
            name: grid.name.clone(),
            sweep: grid.id.clone(),
            command: grid.command.clone(),
            keys: grid.keys().map(Arc::from).collect(),
            seeds: grid.seeds.len(),
            cells: grid.cells(),
            cells_done: grid.cells() - index.missing().count(),
            diverged: 0,
            failed: 0,
            notes: Vec::new(),
            figures: Vec::new(),
            settings: Vec::new(),
            session,
        }
    }

    /// Counts a cell's trouble, and quotes it unless an earlier cell had the same cause.
    pub(super) fn note(&mut self, record: &Record) {
        self.diverged += usize::from(record.status == Status::Diverged);
        self.failed += usize::from(record.status == Status::Failed);
        let is_news = |message: &&String| {
            !self.notes.iter().any(|note| note.ends_with(message.rsplit(": ").next().unwrap_or(message)))
        };
        if let Some(message) = record.message.as_ref().filter(is_news).filter(|_| self.notes.len() < NOTES) {
            self.notes.push(format!("Cell {}: {message}", record.cell));
        }
    }

    pub(super) fn add(&mut self, values: Vec<Value>, tally: Tally, curve: &[CurvePoint]) {
        let estimate = |(name, score): (String, Moments)| {
            let estimate = if name.ends_with("squared_error") { score.positive_estimate() } else { score.estimate() };
            Some((name, estimate?))
        };
        self.settings.push(SettingSummary {
            values: self.keys.iter().cloned().zip(values).collect(),
            finished: tally.finished,
            diverged: tally.diverged,
            squared_error: tally.squared_error.positive_estimate(),
            relative_error: tally.relative_error.estimate().map(|error| error.mean),
            slope: late_slope(curve),
            scores: tally.scores.into_iter().filter_map(estimate).collect(),
            theory: tally.theory,
        });
    }
}

/// The mean over seeds at one round.
pub(super) struct CurvePoint {
    /// Rounds, samples, bytes and seconds.
    pub spent: [f64; 4],
    pub squared_error: Estimate,
    pub bound: Option<f64>,
}

fn late_slope(curve: &[CurvePoint]) -> Option<f64> {
    let points = curve.iter().map(|point| (point.spent[0], point.squared_error.mean));
    let from = curve.last()?.spent[0] / 10.0;
    log_slope(points.filter(|&(round, _)| round >= from))
}

/// The sums over one setting's cells.
#[derive(Default)]
pub(super) struct Tally {
    finished: usize,
    diverged: usize,
    squared_error: Moments,
    relative_error: Moments,
    scores: BTreeMap<String, Moments>,
    theory: Theory,
    rounds: BTreeMap<u64, RoundTally>,
}

#[derive(Default)]
struct RoundTally {
    spent: [Moments; 4],
    squared_error: Moments,
    bound: Option<f64>,
}

impl Tally {
    pub fn add(&mut self, record: Record) {
        self.theory = record.theory.unwrap_or(self.theory);
        self.diverged += usize::from(record.status == Status::Diverged);
        let Some(last) = record.points.last().filter(|_| record.status.is_success()) else { return };
        self.finished += 1;
        last.squared_error.into_iter().for_each(|error| self.squared_error.add(error));
        last.relative_error.into_iter().for_each(|error| self.relative_error.add(error));
        record.scores.into_iter().for_each(|(name, score)| self.scores.entry(name).or_default().add(score));
        for point in record.points {
            let Some(error) = point.squared_error else { continue };
            let round = self.rounds.entry(point.round).or_default();
            let spent = [point.round as f64, point.samples as f64, point.bytes as f64, point.seconds];
            round.spent.iter_mut().zip(spent).for_each(|(moments, value)| moments.add(value));
            round.squared_error.add(error);
            round.bound = round.bound.or(point.bound);
        }
    }

    /// The rounds that every seed reached. A mean over only the slow ones would mislead.
    pub fn curve(&self) -> Vec<CurvePoint> {
        let point = |round: &RoundTally| {
            let squared_error = round.squared_error.positive_estimate()?;
            Some(CurvePoint { spent: round.spent.map(|moments| moments.mean), squared_error, bound: round.bound })
        };
        self.rounds.values().filter(|round| round.squared_error.count == self.finished).filter_map(point).collect()
    }
}
