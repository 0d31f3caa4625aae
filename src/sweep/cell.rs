//! One cell: a simulation, and the record that it leaves.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use fedsa_analysis::{NoRoot, evaluate};
use fedsa_common::{Family, Fault, Participation, Plan, Verdict};
use fedsa_coordinator::session::Ending;
use fedsa_coordinator::training::Training;
use fedsa_problems::Task;
use fedsa_report::{AgentResult, RunResult, Status};
use serde::{Deserialize, Serialize};

use super::Theory;
use super::problem::Solved;
use super::queue::Queue;
use super::workers::Work;
use crate::outcome::digest;
use crate::{Simulation, verdicts};

/// Each doubling of the rounds adds this many points to a cell's curve.
const POINTS_PER_DOUBLING: u64 = 4;
/// Starts the name of a score that agents reach without one another.
pub(super) const ALONE: &str = "alone_";

/// A line of the journal. Numbers that are not finite are left out, as JSON has none.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub cell: usize,
    pub status: Status,
    /// Why it has no answer, or no error to show.
    pub message: Option<String>,
    pub digest: String,
    /// Weighted means over the agents.
    pub scores: BTreeMap<String, f64>,
    /// Only in the first cell of a setting, as is each point's bound.
    pub theory: Option<Theory>,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Point {
    pub round: u64,
    pub samples: u64,
    pub bytes: u64,
    pub seconds: f64,
    pub squared_error: Option<f64>,
    pub relative_error: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bound: Option<f64>,
}

pub(super) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

pub(super) struct Cell<'a, 'q> {
    pub number: usize,
    pub problem: &'a Solved,
    pub work: &'a Work<'a>,
    pub queue: &'a Queue<'q>,
}

impl Cell<'_, '_> {
    /// `None` if the sweep is stopping.
    pub fn run(&self) -> Result<Option<Record>, Fault> {
        let (Solved { built, root, theorist }, grid) = (self.problem, self.work.grid);
        let (study, (setting, seed)) = (&built.study, grid.locate(self.number));
        let mut record = Record {
            cell: self.number,
            status: Status::Failed,
            message: root.as_ref().err().map(NoRoot::to_string),
            digest: String::new(),
            scores: BTreeMap::new(),
            theory: None,
            points: Vec::new(),
        };
        if matches!(root, Err(NoRoot::Separable)) {
            return Ok(Some(record));
        }
        let mut plan = built.plan(self.work.request, grid, setting)?;
        plan.routine.seed = seed;
        let plan = Arc::new(plan);
        let observe = |training: &Training, seconds| record.points.push(self.measure(training, seconds));
        let Some((training, ending)) = self.train(plan.clone(), &study.tasks, observe)? else { return Ok(None) };

        let verdict = training.answer().verdict;
        record.digest = digest(&study.agreement.layout.to_output(&verdict.theta));
        let mut result = RunResult::default();
        if ending.has_answer() {
            let scored = |task| AgentResult { scores: self.scores(task, &verdict), ..AgentResult::default() };
            result.agents = study.tasks.iter().map(scored).collect();
            record.scores = weighted_means(&plan.weights, result.agents.iter().map(|agent| agent.scores.clone()));
            if grid.alone {
                let Some(alone) = self.alone(&plan)? else { return Ok(None) };
                record.scores.extend(alone);
            }
        }
        verdicts::pronounce(&mut result, ending, Some((&training, &study.agreement)));
        (record.status, record.message) = (result.status, result.message.or(record.message));
        if let Some(root) = root.as_ref().ok().filter(|_| self.number.is_multiple_of(grid.seeds.len())) {
            record.theory = Some(theorist.predict(study, root, &plan, &mut record.points, self.work.pool));
        }
        Ok(Some(record))
    }

    /// Trains to the end, showing `observe` a few rounds on the way. `None` if the sweep is stopping.
    fn train(
        &self,
        plan: Arc<Plan>,
        tasks: &[Task],
        mut observe: impl FnMut(&Training, f64),
    ) -> Result<Option<(Training, Ending)>, Fault> {
        let is_stopping = || self.work.options.is_interrupted() || self.queue.is_closed();
        let mut width = self.queue.width();
        let mut simulation = Simulation::new(plan, tasks, width);
        let (start, mut next_point) = (Instant::now(), 0);
        loop {
            let (round, stop) = (simulation.training.round(), simulation.training.stop());
            if round >= next_point || stop.is_some() {
                observe(&simulation.training, start.elapsed().as_secs_f64());
                next_point = round + (1 << (round / POINTS_PER_DOUBLING).max(1).ilog2());
            }
            if let Some(stop) = stop {
                return Ok(Some((simulation.training, Ending::Stopped(stop))));
            } else if is_stopping() {
                return Ok(None);
            } else if self.queue.width() > width {
                width = self.queue.width();
                simulation.spread(tasks, width)?;
            }
            let is_spread = simulation.threads() > 1;
            let mut advance = || {
                let goes_on = |training: &Training| training.round() < next_point && training.stop().is_none();
                while goes_on(&simulation.training) && !is_stopping() && self.queue.width() == width {
                    simulation.round()?;
                }
                Ok::<(), Fault>(())
            };
            if is_spread { self.work.pool.install(advance) } else { advance() }?;
        }
    }

    fn measure(&self, training: &Training, seconds: f64) -> Point {
        let errors = self.problem.root.as_ref().ok().map(|root| (root, root.distance(&training.current())));
        Point {
            round: training.round(),
            samples: training.samples(),
            bytes: training.payload_bytes(),
            seconds,
            squared_error: errors.and_then(|(_, distance)| finite(distance * distance)),
            relative_error: errors.and_then(|(root, distance)| finite(root.relative(distance))),
            bound: None,
        }
    }

    fn scores(&self, task: &Task, verdict: &Verdict) -> BTreeMap<String, f64> {
        // For the other kinds the error says it all, and scoring can take longer than a short cell.
        match self.problem.built.study.agreement.geometry().family {
            Family::QLearning | Family::LeastSquares | Family::Logistic => evaluate(task, verdict).scores,
            _ => BTreeMap::new(),
        }
    }

    /// The scores of agents that each follow the plan with no one else. `None` if the sweep is stopping.
    fn alone(&self, plan: &Plan) -> Result<Option<BTreeMap<String, f64>>, Fault> {
        let mut each = Vec::new();
        for (name, task) in plan.agents.iter().zip(&self.problem.built.study.tasks) {
            let own = Plan {
                agents: vec![name.clone()],
                weights: vec![1.0],
                participation: Participation::default(),
                ..plan.clone()
            };
            let Some((training, ending)) = self.train(Arc::new(own), std::slice::from_ref(task), |_, _| ())? else {
                return Ok(None);
            };
            let mut scores = BTreeMap::new();
            if ending.has_answer() {
                scores = self.scores(task, &training.answer().verdict);
                scores.retain(|name, _| !name.starts_with("optimal_"));
                scores.extend(self.measure(&training, 0.0).squared_error.map(|error| ("squared_error".into(), error)));
            }
            each.push(scores);
        }
        let means = weighted_means(&plan.weights, each.into_iter());
        Ok(Some(means.into_iter().map(|(name, mean)| (format!("{ALONE}{name}"), mean)).collect()))
    }
}

/// The mean of each score that every agent has.
fn weighted_means(weights: &[f64], scores: impl Iterator<Item = BTreeMap<String, f64>>) -> BTreeMap<String, f64> {
    let mut sums = BTreeMap::<String, (usize, f64)>::new();
    for (weight, scores) in weights.iter().zip(scores) {
        for (name, score) in scores {
            let (agents, sum) = sums.entry(name).or_default();
            (*agents, *sum) = (*agents + 1, *sum + weight * score);
        }
    }
    sums.retain(|name, (agents, sum)| *agents == weights.len() && sum.is_finite() && !name.ends_with("rows"));
    sums.into_iter().map(|(name, (_, sum))| (name, sum)).collect()
}
