//! What the paper's theory says of a problem: its constants, its bounds, and the bias of a constant step.

mod bias;
mod bounds;
mod constants;
mod jacobian;
mod mixing;
mod monotone;

use fedsa_common::Plan;
use fedsa_problems::Task;
use fedsa_problems::sparse::{Budget, Unsolved};
use rayon::prelude::*;

pub use bias::local_sa_limit;
pub use bounds::{Bounds, Constants};
pub use mixing::{Mixing, MixingTimes, Recurrence};

use self::jacobian::Linearised;
use crate::{NoRoot, Pooled, Root, decision, exact_root, greedy_return, optimal_return, own_root, regression};

/// θ* may take this many multiply-adds, and so many more for each that one pass over the problem takes.
const ROOT_WORK: (f64, f64) = (3e10, 1000.0);
/// The same for each other quantity, over all agents.
const QUANTITY_WORK: (f64, f64) = (2e9, 100.0);
/// The distance from the stationary law at which a mixing time is quoted when no step sets one.
const USUAL_ACCURACY: f64 = 0.25;

/// Why a quantity has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    #[error("too costly to compute")]
    TooCostly,
    #[error("{0}")]
    Because(String),
}

impl Missing {
    fn because(cause: &str) -> Self {
        Self::Because(cause.into())
    }
}

impl From<NoRoot> for Missing {
    fn from(why: NoRoot) -> Self {
        if why == NoRoot::TooCostly { Self::TooCostly } else { Self::Because(why.to_string()) }
    }
}

impl From<Unsolved> for Missing {
    fn from(why: Unsolved) -> Self {
        match why {
            Unsolved::TooCostly => Self::TooCostly,
            Unsolved::Stalled => Self::because("its iteration does not settle"),
        }
    }
}

/// A quantity, or why it is missing.
pub type Known<T> = Result<T, Missing>;

/// What is known of one agent.
#[derive(Clone, Debug)]
pub struct AgentTheory {
    /// The root that it would reach alone.
    pub root: Result<Root, NoRoot>,
    /// μ_i, on the same coordinates as μ.
    pub mu: Known<f64>,
    pub mixing: Mixing,
    /// Under Q-learning on an MDP, what θ*'s greedy policy earns there.
    pub greedy_return: Option<f64>,
    /// What the best policy for its own MDP earns.
    pub optimal_return: Option<f64>,
}

/// What is known of a problem.
#[derive(Clone, Debug)]
pub struct Theory {
    pub root: Result<Root, NoRoot>,
    /// Whether F is linear in θ. Otherwise μ and the bias are those of its tangent at θ*.
    pub is_linear: bool,
    /// The least eigenvalue of the mean Jacobian's symmetric part, on the directions that count in an error.
    pub mu: Known<f64>,
    /// L of Assumption 2.
    pub lipschitz: Known<f64>,
    /// B of Lemma 2: the larger of max ‖F(0; X)‖ and L.
    pub noise_bound: Known<f64>,
    /// The plan's own step, if that is constant.
    pub constant_step: Option<f64>,
    /// The distance at which mixing times are quoted: the constant step, or else 1/4.
    pub accuracy: f64,
    /// The slowest agent's τ at that distance.
    pub mixing_time: Known<u64>,
    pub bounds: Known<Bounds>,
    /// The constant step, or else the first of those that Algorithm 1 would pick.
    pub bias_step: f64,
    /// Where Algorithm 1 settles under that step.
    pub limit: Known<Vec<f64>>,
    pub agents: Vec<AgentTheory>,
}

impl Theory {
    /// Works out all that is affordable. `effort` scales every budget; at 1 each quantity gets a few seconds at most,
    /// or more for a problem that is itself large. It fails only where classes are separable, or under
    /// ε-greedy behaviour, of which the theory says nothing.
    pub fn new(pooled: &Pooled, plan: &Plan, effort: f64) -> Result<Self, NoRoot> {
        let (tasks, routine) = (pooled.tasks, &plan.routine);
        if tasks.iter().any(crate::behaviour::follows_theta) {
            return Err(NoRoot::Moving(
                "the theory is of fixed chains, and under `epsilon` they change with θ; analyse uniform behaviour with \
                 --set problem.epsilon=",
            ));
        }
        let pass: f64 = tasks.iter().map(pass_work).sum();
        let limit = |work: (f64, f64), pass: f64| Some((effort * (work.0 + work.1 * pass)) as u64);
        let budget = || Budget::new(limit(QUANTITY_WORK, pass));
        let share = |task: &Task| limit((QUANTITY_WORK.0 / tasks.len() as f64, QUANTITY_WORK.1), pass_work(task));

        let root = exact_root(pooled, limit(ROOT_WORK, pass));
        if matches!(root, Err(NoRoot::Separable)) {
            return Err(NoRoot::Separable);
        }
        let known_root = root.as_ref().map_err(|_| Missing::because("it needs θ*"));
        let linearised = known_root.clone().and_then(|root| Linearised::new(pooled, root, &budget()));
        let linearised = linearised.as_ref().map_err(Missing::clone);
        let mu = linearised.clone().and_then(|linearised| linearised.mean_modulus(&budget()));
        let (lipschitz, noise_bound) = match constants::sample_bounds(tasks, &budget()) {
            Ok(bounds) => (Ok(bounds.slope), Ok(bounds.slope.max(bounds.at_zero))),
            Err(why) => (Err(why.clone()), Err(why)),
        };
        let constants = (|| {
            let (agents, local_steps) = (tasks.len() as f64, f64::from(routine.local_steps));
            Constants::new(agents, local_steps, mu.clone()?, lipschitz.clone()?, noise_bound.clone()?)
        })();

        let constant_step = routine.step.filter(|step| step.decay == 0.0).map(|step| step.alpha);
        let accuracy = constant_step.filter(|&alpha| alpha < 1.0).unwrap_or(USUAL_ACCURACY);
        let allowance = constants.as_ref().ok().map(Constants::allowance);
        let agent = |(agent, task): (usize, &Task)| AgentTheory {
            root: if tasks.len() == 1 { root.clone() } else { own_root(pooled, agent, share(task)) },
            mu: match tasks {
                [_] => mu.clone(),
                _ => linearised.clone().and_then(|linearised| linearised.own_modulus(agent, &Budget::new(share(task)))),
            },
            mixing: Mixing::new(task, accuracy, allowance, &Budget::new(share(task))),
            greedy_return: root
                .as_ref()
                .ok()
                .and_then(|root| greedy_return(task, &root.theta, &root.unvisited, share(task))),
            optimal_return: optimal_return(task, share(task)),
        };
        let agents: Vec<AgentTheory> = tasks.par_iter().enumerate().map(agent).collect();
        let times: Known<Vec<MixingTimes>> = agents.iter().map(|agent| agent.mixing.times.clone()).collect();
        let mixing_time = times.as_ref().map(|times| mixing::slowest(times, accuracy) as u64).map_err(Missing::clone);
        let bounds = (|| {
            let root = known_root.clone()?;
            Ok(Bounds::new(constants?, times?, root.length(), root.distance(&pooled.start())))
        })();

        let largest_sample = tasks.iter().map(Task::largest_sample).fold(0.0, f64::max);
        let ridge = routine.ridge.first().copied().unwrap_or(0.0);
        let bias_step = constant_step.unwrap_or(1.0 / (routine.trace_length * largest_sample + ridge));
        let limit = linearised.and_then(|linearised| linearised.limit(bias_step, routine.local_steps, &budget()));
        let is_linear = tasks.iter().all(crate::mean::is_linear);
        Ok(Self {
            root,
            is_linear,
            mu,
            lipschitz,
            noise_bound,
            constant_step,
            accuracy,
            mixing_time,
            bounds,
            bias_step,
            limit,
            agents,
        })
    }
}

fn pass_work(task: &Task) -> f64 {
    match task {
        Task::Decision(task) => decision::pass_work(task),
        Task::Regression(task) => regression::pass_work(task, regression::Depth::Gradient),
        Task::Linear(task) => task.problem.a.iter().map(|a| a.padded().len() as f64).sum(),
    }
}
