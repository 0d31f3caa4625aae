//! A live environment's way from its summary to its operator and its scores.

use std::collections::BTreeMap;
use std::sync::Arc;

use fedsa_common::{Fault, Matrix, Stream, Verdict};
use fedsa_spec::{AgentSettings, Features, Problem};

use super::continuous::{self, Continuous};
use super::discrete::{Discrete, outline};
use super::stepper::{LARGEST_REWARD, Stepper};
use super::{BoxSummary, Environment, Observations, Spaces};
use crate::custom::{Shared, lock};
use crate::decision::explorer::{Choices, Explorer};
use crate::decision::steered::{Pilot, with_pilots};
use crate::decision::{DecisionTask, Experience, LocalDecision};
use crate::local::Kind;
use crate::refusal::{ensure_fit, misfit};
use crate::{Compiler, Layout, Local, OperatorUser, SharedFiles, Summary, Task};

/// Q-learning on points has no table to follow, and acting at random seldom gets anywhere.
const DEFAULT_EPSILON: f64 = 0.1;
/// The answer is tried for at most this many episodes ...
const TRIAL_EPISODES: u32 = 100;
/// ... and for a tenth of the steps of training, or this many if that is more.
const LEAST_TRIAL_STEPS: u64 = 2000;

/// An agent's environment before the layout is agreed.
pub struct LiveProblem(Form);

enum Form {
    Discrete { local: Box<LocalDecision>, world: Discrete },
    Box { summary: BoxSummary, stepper: Stepper, actions: usize, discount: f64, lambda: f64, epsilon: Option<f64> },
}

impl LiveProblem {
    /// Checks that the settings suit the environment's spaces. It takes no step.
    pub fn new(
        environment: Shared<dyn Environment>,
        problem: &Problem,
        settings: &AgentSettings,
        files: &SharedFiles,
    ) -> Result<Self, Fault> {
        let Spaces { observations, actions } = lock(&environment).spaces();
        let (lambda, epsilon) = match *problem {
            Problem::Td { lambda, .. } => (lambda, None),
            Problem::QLearning { epsilon, .. } => (0.0, epsilon.or(Some(DEFAULT_EPSILON))),
            _ => return Err(misfit()),
        };
        let refuse = |cause: &str| Err(Fault::bad_input(format!("its environment {cause}")));
        Ok(Self(match (observations, &settings.features) {
            _ if actions.is_empty() => return refuse("has no actions; give it at least one"),
            (Observations::Discrete(_), Features::Fourier { .. }) => {
                return refuse("has discrete states, and the Fourier basis is for a Box; remove `features`");
            }
            (Observations::Discrete(states), _) => {
                let chain = outline(&states, &actions, settings, files, epsilon.is_some())?;
                let world = Discrete::new(Stepper::new(environment, 1), states, &actions, &chain);
                Form::Discrete { local: Box::new(LocalDecision::from_chain(chain, problem, settings, files)?), world }
            }
            (Observations::Box(bounds), Features::Tabular | Features::Fourier { .. }) if settings.policy.is_none() => {
                Form::Box {
                    stepper: Stepper::new(environment, bounds.len()),
                    actions: actions.len(),
                    summary: BoxSummary::new(&bounds, if epsilon.is_some() { actions } else { Vec::new() }),
                    discount: settings.discount.ok_or_else(misfit)?,
                    lambda,
                    epsilon,
                }
            }
            (Observations::Box(_), _) => {
                return refuse("observes a Box, which has no states for a table of `features` or `policy`; remove it");
            }
        }))
    }

    /// What it tells the coordinator.
    pub fn summary(&self) -> Result<Summary, Fault> {
        match &self.0 {
            Form::Box { summary, .. } => Ok(Summary::Box(summary.clone())),
            Form::Discrete { local, .. } => {
                let mut summary = local.summary()?;
                summary.reward_bound = LARGEST_REWARD;
                // A space may list states that never occur, and no run should wait for those.
                summary.entries.iter_mut().for_each(|entry| entry.2 = false);
                Ok(Summary::Decision(summary))
            }
        }
    }

    /// Its task in a layout that may come from another process. `scale` is the routine's.
    pub fn compile(self, layout: &Layout, scale: &[f64]) -> Result<LiveTask, Fault> {
        let compiler = Compiler::new(layout, scale)?;
        match (self.0, layout) {
            (Form::Discrete { local, world }, _) => {
                let Task::Decision(task) = compiler.compile(Local(Kind::Decision(local)))? else {
                    return Err(misfit());
                };
                let Experience::Model(model) = &task.experience else { return Err(misfit()) };
                Ok(LiveTask { course: Course::Discrete(world, Choices::new(model)), task })
            }
            (Form::Box { summary, stepper, actions, discount, lambda, epsilon }, Layout::Fourier(basis)) => {
                let fits = summary.axes.len() == basis.space.axes.len() && summary.actions == basis.space.actions;
                ensure_fit(fits && scale.len() == basis.shape().width)?;
                let pilot = Continuous::new(stepper, basis, actions, epsilon, scale);
                Ok(LiveTask { task: continuous::task(basis, discount, lambda), course: Course::Box(pilot) })
            }
            _ => Err(misfit()),
        }
    }
}

/// A live environment in the shared coordinates.
pub struct LiveTask {
    task: DecisionTask,
    course: Course,
}

enum Course {
    Discrete(Discrete, Arc<Choices>),
    Box(Continuous),
}

impl LiveTask {
    /// max ‖φ‖² over its samples.
    pub fn largest_sample(&self) -> f64 {
        self.task.largest_sample
    }

    /// Hands `user` its one operator, before any episode.
    pub fn with_operator<U: OperatorUser>(&self, user: U) -> U::Output {
        with_pilots(vec![(&self.task, self.pilot(None))], user)
    }

    /// A pilot that behaves as the settings say, unless given another `epsilon`.
    fn pilot(&self, epsilon: Option<f64>) -> Box<dyn Pilot> {
        match &self.course {
            Course::Discrete(world, choices) => {
                Box::new(Explorer::new(world.clone(), choices.clone(), epsilon.or(self.task.epsilon())))
            }
            Course::Box(pilot) => {
                let mut pilot = pilot.clone();
                pilot.epsilon = epsilon.or(pilot.epsilon);
                Box::new(pilot)
            }
        }
    }

    /// Means over fresh episodes: greedy ones under Q-learning, the policy's under TD. None if no episode ends.
    pub fn scores(&self, verdict: &Verdict, stream: &mut Stream) -> Result<BTreeMap<String, f64>, Fault> {
        let mut theta = Matrix::from_rows(&verdict.theta, verdict.theta.len());
        // A greedy policy never picks an unvisited action over a visited one.
        verdict.unvisited.iter().for_each(|&index| theta.row_mut(0)[index as usize] = f64::NEG_INFINITY);
        let (mut pilot, mut features) = (self.pilot(self.task.menu.as_ref().map(|_| 0.0)), self.task.features.clone());
        let (mut episodes, mut reward, mut terminated, mut totals) = (0, 0.0, 0.0, [0.0; 3]);
        for steps in 1..=LEAST_TRIAL_STEPS.max(verdict.samples / 10) {
            let sample = pilot.step(stream, theta.padded(), features.as_mut())?;
            (reward, terminated) = (reward + sample.target, terminated + f64::from(sample.terminal));
            if sample.ends_trace {
                (episodes, totals) = (episodes + 1, [reward, steps as f64, terminated]);
            }
            if episodes == TRIAL_EPISODES {
                break;
            }
        }
        let means = ["episode_reward", "episode_length", "terminated"].into_iter().zip(totals).filter(|_| episodes > 0);
        Ok(means.map(|(name, total)| (name.into(), total / f64::from(episodes))).collect())
    }
}
