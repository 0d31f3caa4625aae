//! From the end of training to the result, the report and the files.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use fedsa_common::{Evaluation, Fault, norm};
use fedsa_coordinator::session::Ending;
use fedsa_coordinator::training::{self, Stop, Training};
use fedsa_problems::decision::FeatureRows;
use fedsa_problems::{Agreement, Answer, Field, Layout};
use fedsa_report::{AgentResult, AnswerTable, Cell, HistoryPoint, RunResult, RunView};

use crate::folder::RunFolder;
use crate::monitor::Monitor;
use crate::{Job, Model, verdicts};

/// The most rows of the answer table that a report is given.
const SHOWN_ROWS: usize = 2000;

/// What a run leaves behind.
pub struct Outcome {
    /// `result.json`.
    pub result: RunResult,
    /// `history.csv`.
    pub history: Vec<HistoryPoint>,
    /// The text that ends a run in a terminal.
    pub summary: String,
    /// `report.html`.
    pub report: String,
    /// What predictions are made from. A reprinted outcome has it only in `folder`; see [`Model::load`].
    pub model: Option<Model>,
    pub folder: Option<PathBuf>,
    /// Whether the job had ended before, so that nothing was run.
    pub reprinted: bool,
}

/// How a run ended, whatever drove it.
pub(crate) struct End<'a> {
    pub ending: Ending,
    /// `None` if it ended before there was a plan.
    pub trained: Option<(Training, &'a Agreement)>,
    /// The first agent's features, if they are at hand. Otherwise they are built from the shared files.
    pub features: Option<&'a FeatureRows>,
    /// By agent; may be empty, as may each.
    pub evaluations: Vec<Evaluation>,
    /// By agent; may be empty.
    pub latencies: Vec<Option<Duration>>,
    pub seconds: f64,
    pub exact: bool,
}

impl End<'_> {
    /// Builds the outcome, and writes it if there is a folder.
    pub fn conclude(self, job: &Job, mut monitor: Monitor, folder: Option<&RunFolder>) -> Result<Outcome, Fault> {
        monitor.finish()?;
        let mut result = RunResult { seconds: self.seconds, exact: self.exact, ..blank_result(job) };
        let (mut table, mut model, mut unvisited) = (None, None, Vec::new());
        if let Some((training, agreement)) = &self.trained {
            let answer = training.answer();
            describe_training(&mut result, training, &answer, agreement, &monitor);
            unvisited.clone_from(&answer.verdict.unvisited);
            let mean = pooled_operator(&self.evaluations, &agreement.weights);
            self.describe_agents(&mut result.agents, mean.as_deref());
            result.residual = mean.map(norm);
            if training.stop() != Some(Stop::Diverged) {
                let model = model.insert(Model::new(job, &agreement.layout, &result.theta, answer.verdict.unvisited)?);
                let features = match self.features {
                    Some(features) => Some(Cow::Borrowed(features)),
                    None => model.feature_rows()?.map(Cow::Owned),
                };
                let answer = || model.answer(result.theta_star.as_deref(), features.as_deref());
                table = Some(head(answer()));
                folder.map_or(Ok(()), |folder| folder.write_answer(answer()).and_then(|()| model.save(folder)))?;
            }
        }
        verdicts::pronounce(
            &mut result,
            self.ending,
            self.trained.as_ref().map(|(training, agreement)| (training, *agreement)),
        );
        // Names take several times the memory of θ, so training makes way for them.
        if let Some(agreement) = self.trained.map(|(_, agreement)| agreement) {
            name_coordinates(&mut result, &agreement.layout, &unvisited);
        }

        let view = RunView { result: &result, history: &monitor.history, answer: table.as_ref(), live: None };
        let (summary, report) = (fedsa_report::summary(&view), fedsa_report::run_page(&view));
        let path = folder.map(|folder| folder.path().to_owned());
        let outcome =
            Outcome { result, history: monitor.history, summary, report, model, folder: path, reprinted: false };
        folder.map_or(Ok(()), |folder| folder.write_outcome(&outcome))?;
        monitor.page.into_iter().for_each(|page| page.close(&outcome));
        Ok(outcome)
    }

    fn describe_agents(&self, agents: &mut [AgentResult], mean: Option<&[f64]>) {
        for (agent, evaluation) in agents.iter_mut().zip(&self.evaluations) {
            agent.scores = evaluation.scores.clone();
            agent.drift =
                mean.map(|mean| norm(evaluation.mean_operator.iter().zip(mean).map(|(own, mean)| own - mean)));
        }
        for (agent, latency) in agents.iter_mut().zip(&self.latencies) {
            agent.latency_seconds = latency.map(|latency| latency.as_secs_f64());
        }
    }
}

/// A job that has done nothing yet.
pub(crate) fn blank_result(job: &Job) -> RunResult {
    let spec = &job.spec;
    RunResult {
        name: spec.name.clone(),
        job: job.id.clone(),
        kind: spec.problem.kind().into(),
        method: spec.method.name().into(),
        seed: spec.seed,
        local_steps: spec.local_steps.into(),
        agents: job.agent_names().into_iter().map(|name| AgentResult { name, ..AgentResult::default() }).collect(),
        settings: job.settings.clone(),
        command: job.command.clone(),
        ..RunResult::default()
    }
}

/// Fills in what training has reached, at its end or along the way.
pub(crate) fn describe_training(
    result: &mut RunResult,
    training: &Training,
    answer: &training::Answer,
    agreement: &Agreement,
    monitor: &Monitor,
) {
    let (layout, theta) = (&agreement.layout, &answer.verdict.theta);
    (result.rounds, result.samples, result.bytes) = (training.round(), training.samples(), training.payload_bytes());
    result.theta = layout.to_output(theta);
    result.digest = digest(&result.theta);
    result.estimated_error = answer.estimated_error;
    result.relative_error = monitor.root.as_ref().map(|root| root.relative_error(theta));
    result.theta_star = monitor.root.as_ref().map(|root| layout.to_output(&root.theta));
    result.notes = agreement.notes.clone();
    result.notes.extend(monitor.no_root.as_ref().map(|reason| format!("The exact answer is not shown: {reason}.")));
    if let Some(batches) = answer.batches.as_ref().filter(|_| agreement.is_sampled()) {
        let half_widths = batches.half_widths(|deviation| layout.to_output(deviation));
        result.interval =
            Some(result.theta.iter().zip(half_widths).map(|(value, half)| [value - half, value + half]).collect());
    }
    for ((agent, &weight), &rounds) in result.agents.iter_mut().zip(&agreement.weights).zip(&answer.rounds_counted) {
        (agent.weight, agent.rounds_counted) = (weight, rounds);
    }
}

pub(crate) fn name_coordinates(result: &mut RunResult, layout: &Layout, unvisited: &[u32]) {
    result.names = layout.names();
    result.unvisited = unvisited.iter().map(|&index| result.names[index as usize].clone()).collect();
}

/// A short name for θ's exact bits.
pub(crate) fn digest(theta: &[f64]) -> String {
    let bytes: Vec<u8> = theta.iter().flat_map(|value| value.to_le_bytes()).collect();
    blake3::hash(&bytes).to_hex()[..16].into()
}

/// Σ w_i·F_i(θ), if every agent sent its own.
fn pooled_operator(evaluations: &[Evaluation], weights: &[f64]) -> Option<Vec<f64>> {
    let dim = evaluations.first()?.mean_operator.len();
    let mut mean = vec![0.0; dim];
    for (Evaluation { mean_operator, .. }, weight) in evaluations.iter().zip(weights) {
        (dim > 0 && mean_operator.len() == dim).then_some(())?;
        mean.iter_mut().zip(mean_operator).for_each(|(mean, own)| *mean += weight * own);
    }
    Some(mean)
}

pub(crate) fn head(mut answer: Answer) -> AnswerTable {
    let cell = |field| match field {
        Field::Text(text) => Cell::Text(text),
        Field::Number(number) => Cell::Number(number),
    };
    let mut rows: Vec<Vec<Cell>> =
        answer.rows.by_ref().take(SHOWN_ROWS).map(|row| row.into_iter().map(cell).collect()).collect();
    let mut columns: Vec<String> = answer.columns.into_iter().map(String::from).collect();
    // It is always 1, and only there so that the file can serve as a `policy`.
    if let Some(position) = columns.iter().position(|column| column == "probability") {
        columns.remove(position);
        rows.iter_mut().for_each(|row| drop(row.remove(position)));
    }
    AnswerTable { title: answer.title.into(), columns, total_rows: rows.len() + answer.rows.count(), rows }
}
