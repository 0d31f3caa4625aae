//! Environments that an agent steps as it learns, known only by their spaces.

mod basis;
mod continuous;
mod discrete;
mod stepper;
mod task;

use fedsa_common::Fault;

use crate::custom::UserCode;
pub use basis::{Basis, BoxSummary, Waves};
pub use task::{LiveProblem, LiveTask};

/// What an environment shows of its state.
#[derive(Clone, Debug, PartialEq)]
pub enum Observations {
    /// One of these labelled states. An observation is a single number: a position in the list.
    Discrete(Vec<String>),
    /// A point, with `[low, high]` for each axis. A bound may be infinite.
    Box(Vec<[f64; 2]>),
}

/// What an environment shows and takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Spaces {
    pub observations: Observations,
    /// The actions' labels. An action is a position in this list.
    pub actions: Vec<String>,
}

/// What comes of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Transition {
    pub reward: f64,
    /// The episode ended, and nothing follows.
    pub terminated: bool,
    /// The episode was cut short, so the last observation still has its value.
    pub truncated: bool,
}

/// An environment with discrete actions, in Gymnasium's terms.
pub trait Environment: UserCode {
    /// Its observations and actions, which never change.
    fn spaces(&self) -> Spaces;

    /// Starts an episode and writes its first observation. `seed` is given for the first episode only.
    fn reset(&mut self, seed: Option<u64>, observation: &mut [f64]) -> Result<(), Fault>;

    /// Takes an action and writes the observation that follows.
    fn step(&mut self, action: usize, observation: &mut [f64]) -> Result<Transition, Fault>;
}
