//! A run at one moment, in the terms that the report is drawn from.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use fedsa_coordinator::session::{AgentStatus, Phase, Status};
use fedsa_coordinator::training::Training;
use fedsa_problems::{Agreement, Layout};
use fedsa_report::{AnswerTable, HistoryPoint, Live, LiveAgent, RunResult, RunView};

use crate::Job;
use crate::monitor::Monitor;
use crate::outcome::{blank_result, describe_training, head, name_coordinates};

/// A longer θ is left out, as copying and naming it would hold up a round.
const MOST_COORDINATES: usize = 100_000;
/// At any moment a round waits for someone. That is news only once it has lasted this long.
const HOLD_UP: Duration = Duration::from_millis(250);
/// The pace is taken over at least this many of the latest seconds.
const PACE_SECONDS: f64 = 2.0;

/// Each text is drawn when it is first asked for.
#[derive(Default)]
pub(super) struct Snapshot {
    result: RunResult,
    history: Vec<HistoryPoint>,
    answer: Option<AnswerTable>,
    live: Option<Live>,
    page: OnceLock<Bytes>,
    metrics: OnceLock<Bytes>,
}

impl Snapshot {
    /// Of a run that has ended.
    pub fn drawn(page: String, metrics: String) -> Self {
        Self { page: Bytes::from(page).into(), metrics: Bytes::from(metrics).into(), ..Self::default() }
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    pub fn page(&self) -> Bytes {
        self.page.get_or_init(|| fedsa_report::run_page(&self.view()).into()).clone()
    }

    pub fn metrics(&self) -> Bytes {
        self.metrics.get_or_init(|| fedsa_report::metrics(&self.view()).into()).clone()
    }

    fn view(&self) -> RunView<'_> {
        RunView { result: &self.result, history: &self.history, answer: self.answer.as_ref(), live: self.live.as_ref() }
    }
}

/// What all snapshots of one run have in common.
pub(super) struct Subject {
    blank: RunResult,
    budget: Option<u64>,
    /// Kept only if θ is short enough to show.
    agreement: Option<Agreement>,
}

impl Subject {
    pub fn new(job: &Job) -> Self {
        Self { blank: blank_result(job), budget: job.spec.rounds, agreement: None }
    }

    pub fn agreed(&mut self, agreement: &Agreement) {
        self.blank.agents.iter_mut().zip(&agreement.weights).for_each(|(agent, &weight)| agent.weight = weight);
        self.agreement = (agreement.layout.shape().dim() <= MOST_COORDINATES).then(|| agreement.clone());
    }

    pub fn starting(&self) -> Snapshot {
        let live = Live { phase: Phase::Preparing.name().into(), budget: self.budget, ..Live::default() };
        Snapshot { result: self.blank.clone(), live: Some(live), ..Snapshot::default() }
    }

    pub fn now(&self, monitor: &Monitor, training: Option<&Training>, status: &Status) -> Snapshot {
        let result = RunResult { seconds: status.seconds, exact: status.exact, ..self.blank.clone() };
        let mut snapshot = Snapshot { result, history: monitor.history.clone(), ..Snapshot::default() };
        for (agent, status) in snapshot.result.agents.iter_mut().zip(&status.agents) {
            agent.latency_seconds = status.latency.map(|latency| latency.as_secs_f64());
        }
        match (training, &self.agreement) {
            (Some(training), Some(agreement)) => show_theta(&mut snapshot, training, agreement, monitor),
            (Some(training), None) => show_counts(&mut snapshot.result, training),
            (None, _) => {}
        }
        let agents = self.blank.agents.iter().zip(&status.agents);
        snapshot.live = Some(Live {
            phase: status.phase.name().into(),
            budget: self.budget,
            rounds_per_second: pace(&monitor.history, status),
            agents: agents.map(|(agent, own)| live_agent(&agent.name, own, status.waited)).collect(),
        });
        snapshot
    }
}

fn show_theta(snapshot: &mut Snapshot, training: &Training, agreement: &Agreement, monitor: &Monitor) {
    let (result, answer, layout) = (&mut snapshot.result, training.answer(), &agreement.layout);
    describe_training(result, training, &answer, agreement, monitor);
    name_coordinates(result, &agreement.layout, &answer.verdict.unvisited);
    // Values would need the features, which a coordinator builds only at the end. Until then θ is shown.
    let needs_features = matches!(layout, Layout::Decision(_)) && !layout.shape().tabular;
    snapshot.answer = (!needs_features)
        .then(|| head(layout.answer(&result.theta, result.theta_star.as_deref(), &answer.verdict.unvisited, None)));
    if snapshot.history.last().is_some_and(|last| last.round < result.rounds) {
        snapshot.history.push(HistoryPoint {
            round: result.rounds,
            samples: result.samples,
            seconds: result.seconds,
            update_size: training.update_size(),
            relative_error: result.relative_error,
        });
    }
}

fn show_counts(result: &mut RunResult, training: &Training) {
    (result.rounds, result.samples, result.bytes) = (training.round(), training.samples(), training.payload_bytes());
    result.agents.iter_mut().zip(training.rounds_counted()).for_each(|(agent, &rounds)| agent.rounds_counted = rounds);
    result.notes.push("θ is too long to show while the run goes on. The final report has it.".into());
}

fn live_agent(name: &str, status: &AgentStatus, waited: Duration) -> LiveAgent {
    let holding_up = status.holding_up && waited >= HOLD_UP;
    let waiting_seconds = if holding_up { waited.as_secs_f64() } else { 0.0 };
    LiveAgent { name: name.into(), connected: status.connected, holding_up, waiting_seconds }
}

/// Rounds per second of late, falling while a round stays open.
fn pace(history: &[HistoryPoint], status: &Status) -> f64 {
    let earlier = history.iter().rfind(|point| status.seconds - point.seconds >= PACE_SECONDS);
    let (round, seconds) = earlier.map_or((0, 0.0), |point| (point.round, point.seconds));
    let span = status.seconds - seconds + status.waited.as_secs_f64();
    if span > 0.0 { status.round.saturating_sub(round) as f64 / span } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pace_is_that_of_the_latest_rounds_and_falls_in_a_stall() {
        let history = [(0, 0.0), (10, 100.0), (900, 103.5)].map(|(round, seconds)| HistoryPoint {
            round,
            seconds,
            ..HistoryPoint::default()
        });
        let status = Status { round: 1010, seconds: 104.0, ..Status::default() };
        assert_eq!(pace(&history, &status), 250.0);
        assert_eq!(pace(&history, &Status { waited: Duration::from_secs(96), ..status }), 10.0);
        assert_eq!(pace(&[], &Status::default()), 0.0);
    }
}
