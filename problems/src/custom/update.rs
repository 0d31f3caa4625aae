//! The user's own local steps, which take the place of the local-step loop.

use fedsa_common::{AgentState, Cohort, Fault, Order, Routine, Upload};

use super::{Shared, UserCode, lock};

/// What a local update is told of its round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LocalRound {
    /// k, counted from 0.
    pub round: u64,
    /// H, which the update is free to read as steps, batches or passes.
    pub local_steps: u32,
    /// The size of the round's first step, if the spec has `[step]`.
    pub step: Option<f64>,
}

/// A whole round's work on a flat vector, such as some batches of a neural network's optimiser.
pub trait LocalUpdate: UserCode {
    /// Writes every coordinate of `updated`: where this agent's steps lead from `theta`.
    fn update(&mut self, round: LocalRound, theta: &[f64], updated: &mut [f64]) -> Result<(), Fault>;
}

/// A [`LocalUpdate`] as a cohort of one. It holds no vector of its own: the update is written into the upload.
pub struct UpdateCohort {
    name: String,
    code: Shared<dyn LocalUpdate>,
    local_steps: u32,
    has_step: bool,
}

impl UpdateCohort {
    /// The named agent at round 0.
    pub fn new(routine: &Routine, name: &str, code: Shared<dyn LocalUpdate>) -> Self {
        Self { name: name.into(), code, local_steps: routine.local_steps, has_step: routine.step.is_some() }
    }
}

impl Cohort for UpdateCohort {
    fn members(&self) -> usize {
        1
    }

    fn run(&mut self, order: &Order, uploads: &mut [Upload]) -> Result<(), Fault> {
        if order.asked[0] {
            let (step, change) = (self.has_step.then_some(order.step), &mut uploads[0].values);
            let round = LocalRound { round: order.round, local_steps: self.local_steps, step };
            change.resize(order.theta.len(), 0.0);
            lock(&self.code).update(round, order.theta, change).map_err(|fault| fault.at_agent(&self.name))?;
            change.iter_mut().zip(order.theta).for_each(|(new, old)| *new -= old);
        }
        Ok(())
    }

    fn save(&mut self, _: usize) -> Result<AgentState, Fault> {
        let saved = lock(&self.code).save().map_err(|fault| fault.at_agent(&self.name))?;
        Ok(AgentState { complete: saved.is_some(), bytes: saved.unwrap_or_default() })
    }

    fn restore(&mut self, _: usize, state: &AgentState) -> Result<(), Fault> {
        let restored = if state.complete { lock(&self.code).restore(&state.bytes) } else { Ok(()) };
        restored.map_err(|fault| fault.at_agent(&self.name))
    }
}
