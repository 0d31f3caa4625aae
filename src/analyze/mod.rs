//! What can be said of a job without running it.

mod assumptions;
mod text;

use std::collections::BTreeMap;

use fedsa_analysis::theory::{AgentTheory, Bounds, Known, Missing, Recurrence, Theory};
use fedsa_analysis::{NoRoot, Root};
use fedsa_common::{Fault, Plan};
use fedsa_problems::Layout;
use serde::Serialize;

pub use self::assumptions::Assumption;
use crate::{Job, Study};

/// Past this many numbers in all, the agents' own roots are given only by their distances.
const MOST_LISTED: usize = 2_000_000;

/// The reason for each null among an object's fields.
type Reasons = BTreeMap<&'static str, String>;

/// The exact root, the paper's constants and bounds, and the bias of a constant step. `Display` gives one screen.
///
/// Vectors are in output units. Constants and distances are in training coordinates.
#[derive(Clone, Debug, Serialize)]
pub struct Analysis {
    pub name: String,
    pub rounds: Option<u64>,
    pub local_steps: u32,
    pub names: Vec<String>,
    pub theta_star: Option<Vec<f64>>,
    /// The coordinates that no agent ever visits.
    pub unvisited: Vec<String>,
    /// Whether F is linear in θ. Otherwise μ and the bias are those of its tangent at θ*.
    pub linear: bool,
    pub mu: Option<f64>,
    pub lipschitz: Option<f64>,
    pub noise_bound: Option<f64>,
    /// The slowest agent's τ(`mixing_accuracy`).
    pub mixing_time: Option<u64>,
    pub mixing_accuracy: f64,
    pub assumptions: [Assumption; 3],
    /// The largest constant step that (10) allows.
    pub largest_step: Option<f64>,
    pub bounds: Option<BoundsAnalysis>,
    /// The spec's step, if that is constant.
    pub step: Option<f64>,
    /// Where Algorithm 1 settles under that step, for a linear operator.
    pub local_sa_limit: Option<Vec<f64>>,
    /// The relative error that a constant step of `bias_step` leaves.
    pub bias: Option<f64>,
    pub bias_step: f64,
    pub agents: Vec<AgentAnalysis>,
    pub missing: Reasons,
    pub notes: Vec<String>,
}

/// One agent's part of an [`Analysis`].
#[derive(Clone, Debug, Serialize)]
pub struct AgentAnalysis {
    pub name: String,
    pub weight: f64,
    /// The root that it would reach alone.
    pub theta_star: Option<Vec<f64>>,
    /// From that root to θ*, on the coordinates that this agent learns.
    pub distance: Option<f64>,
    /// `distance` as a share of ‖θ*‖.
    pub relative_distance: Option<f64>,
    pub mu: Option<f64>,
    /// `ergodic`, `independent`, `shuffled`, `periodic` or `replayed`.
    pub sampling: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<u64>,
    pub mixing_time: Option<u64>,
    pub mixing_time_is_estimate: bool,
    #[serde(rename = "return", skip_serializing_if = "Option::is_none")]
    pub greedy_return: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optimal_return: Option<f64>,
    pub missing: Reasons,
}

/// Bounds (18) and (31) on E‖θ̄ − θ*‖².
#[derive(Clone, Debug, Serialize)]
pub struct BoundsAnalysis {
    /// ‖θ̄_0 − θ*‖².
    pub initial_error: f64,
    /// What the first term of (18) leaves.
    pub ball: f64,
    /// K*, from which (31) holds.
    pub first_round: f64,
    /// (18), at the spec's constant step or else at the largest allowed.
    pub constant_step: Bound,
    /// (31), for steps of `step`/(k + 1).
    pub decaying_step: Bound,
}

/// One theorem at the end of the run.
#[derive(Clone, Debug, Serialize)]
pub struct Bound {
    pub step: f64,
    pub value: Option<f64>,
    pub verdict: BoundVerdict,
}

/// Whether a bound says anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BoundVerdict {
    Informative,
    /// It is no smaller than the initial error.
    Vacuous,
    /// The theorem's condition on the step or the round does not hold.
    NotApplicable,
}

/// Analyses a job that may read its tables. `effort`, usually 1, scales the work that each quantity may take.
pub fn analyze(job: &Job, effort: f64) -> Result<Analysis, Fault> {
    let study = Study::new(job)?;
    let plan = study.plan(&job.spec)?;
    let theory = Theory::new(&study.pooled(), &plan, effort).map_err(|why| match why {
        NoRoot::Moving(_) => Fault::bad_input(why),
        _ => Fault::failed(why),
    })?;
    Ok(Analysis::new(job.spec.name.clone(), &study, &plan, &theory))
}

/// The value, or `None` with its reason noted.
fn or_note<T>(reasons: &mut Reasons, field: &'static str, known: Known<T>) -> Option<T> {
    known.map_err(|why| reasons.insert(field, why.to_string())).ok()
}

impl Analysis {
    fn new(name: String, study: &Study, plan: &Plan, theory: &Theory) -> Self {
        let (layout, mut missing) = (&study.agreement.layout, Reasons::new());
        let root = or_note(&mut missing, "theta_star", theory.root.as_ref().map_err(|why| why.clone().into()));
        let bounds = theory.bounds.as_ref().map_err(Missing::clone);
        let limit = theory.limit.as_ref().map_err(Missing::clone);
        let own_limit = match (theory.is_linear, theory.constant_step) {
            (false, _) => Err(Missing::Because("the operator is not linear".into())),
            (true, None) => Err(Missing::Because("the spec has no constant step".into())),
            (true, Some(_)) => limit.clone().map(|limit| layout.to_output(limit)),
        };
        let names = layout.names();
        let unvisited = root.iter().flat_map(|root| &root.unvisited).map(|&row| names[row as usize].clone()).collect();
        let listed = Some(layout).filter(|layout| layout.shape().dim() * plan.agents.len() <= MOST_LISTED);
        let agents = plan.agents.iter().zip(&plan.weights).zip(&theory.agents);
        let agents =
            agents.map(|((name, &weight), own)| AgentAnalysis::new(name, weight, own, root, listed, theory.accuracy));
        Self {
            name,
            rounds: plan.rounds,
            local_steps: plan.routine.local_steps,
            names,
            theta_star: root.map(|root| layout.to_output(&root.theta)),
            unvisited,
            linear: theory.is_linear,
            mu: or_note(&mut missing, "mu", theory.mu.clone()),
            lipschitz: or_note(&mut missing, "lipschitz", theory.lipschitz.clone()),
            noise_bound: or_note(&mut missing, "noise_bound", theory.noise_bound.clone()),
            mixing_time: or_note(&mut missing, "mixing_time", theory.mixing_time.clone()),
            mixing_accuracy: theory.accuracy,
            assumptions: assumptions::judge(theory, &plan.agents),
            largest_step: or_note(&mut missing, "largest_step", bounds.clone().map(Bounds::largest_step)),
            bounds: or_note(&mut missing, "bounds", bounds)
                .map(|bounds| BoundsAnalysis::new(bounds, theory.constant_step, plan.rounds)),
            step: theory.constant_step,
            local_sa_limit: or_note(&mut missing, "local_sa_limit", own_limit),
            bias: or_note(&mut missing, "bias", limit).zip(root).map(|(limit, root)| root.relative_error(limit)),
            bias_step: theory.bias_step,
            agents: agents.collect(),
            missing,
            notes: study.agreement.notes.clone(),
        }
    }
}

impl AgentAnalysis {
    /// Its root is listed only if there is a `layout`.
    fn new(
        name: &str,
        weight: f64,
        own: &AgentTheory,
        pooled: Option<&Root>,
        layout: Option<&Layout>,
        accuracy: f64,
    ) -> Self {
        let mut missing = Reasons::new();
        let root = or_note(&mut missing, "theta_star", own.root.as_ref().map_err(|why| why.clone().into()));
        let theta_star = root.and_then(|root| {
            let layout = layout.ok_or_else(|| Missing::Because("too many numbers to list".into()));
            or_note(&mut missing, "theta_star", layout).map(|layout| layout.to_output(&root.theta))
        });
        let distance = root.zip(pooled).map(|(root, pooled)| root.distance(&pooled.theta));
        let times = or_note(&mut missing, "mixing_time", own.mixing.times.as_ref().map_err(Missing::clone));
        let (sampling, period) = match own.mixing.recurrence {
            Recurrence::Ergodic => ("ergodic", None),
            Recurrence::Independent => ("independent", None),
            Recurrence::Shuffled => ("shuffled", None),
            Recurrence::Periodic(period) => ("periodic", Some(period)),
            Recurrence::Replayed => ("replayed", None),
        };
        Self {
            name: name.into(),
            weight,
            theta_star,
            distance,
            relative_distance: distance.zip(pooled).map(|(distance, pooled)| pooled.relative(distance)),
            mu: or_note(&mut missing, "mu", own.mu.clone()),
            sampling,
            period,
            mixing_time: times.map(|times| times.at(accuracy) as u64),
            mixing_time_is_estimate: times.is_some_and(|times| times.is_estimate),
            greedy_return: own.greedy_return,
            optimal_return: own.optimal_return,
            missing,
        }
    }
}

impl BoundsAnalysis {
    /// Without `rounds`, (18) is taken in the limit, and (31) as it first applies.
    fn new(bounds: &Bounds, own_step: Option<f64>, rounds: Option<u64>) -> Self {
        let (largest, first_round) = (bounds.largest_step(), bounds.first_round());
        let (step, initial_error) = (own_step.unwrap_or(largest), bounds.initial_error);
        let bound = |step, value: Option<f64>| {
            let verdict = match value {
                None => BoundVerdict::NotApplicable,
                Some(value) if value < initial_error => BoundVerdict::Informative,
                Some(_) => BoundVerdict::Vacuous,
            };
            Bound { step, value, verdict }
        };
        let constant = rounds.map_or_else(|| bounds.ball(step), |rounds| bounds.constant_step(step, rounds));
        let decaying = bounds.decaying_step(rounds.map_or((first_round + 1.0).next_up(), |rounds| rounds as f64));
        Self {
            initial_error,
            ball: bounds.ball(step),
            first_round,
            constant_step: bound(step, Some(constant).filter(|_| step <= largest)),
            decaying_step: bound(bounds.harmonic_step(), decaying),
        }
    }
}
