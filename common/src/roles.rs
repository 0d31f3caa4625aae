//! The seams between problems and transports: a transport drives these and knows nothing of MDPs or tables.

use bytes::Bytes;

use crate::{AgentState, Brief, Description, Evaluation, Fault, Order, Plan, Routine, Upload, Verdict};

/// The coordinator's view of the problem.
pub trait Planner: Send {
    /// What to tell the agent at this position in name order.
    fn brief(&self, agent: usize) -> Brief;

    /// Merges the agents' summaries, in name order, into the plan and a JSON document with the shared layout.
    /// The same summaries give the same bits.
    fn plan(&mut self, summaries: &[Bytes]) -> Result<(Plan, Bytes), Fault>;
}

/// One agent's own problem. Any of these calls may take long.
pub trait Site: Send {
    /// Reads the site's table as `brief` says, and sums it up.
    fn describe(&mut self, brief: &Brief) -> Result<Description, Fault>;

    /// Gets ready for round 0 of the problem last described. May be called again.
    fn prepare(&mut self, routine: &Routine, layout: &[u8]) -> Result<Prepared, Fault>;

    /// Scores the final answer on the problem last prepared.
    fn evaluate(&mut self, verdict: &Verdict) -> Result<Evaluation, Fault>;
}

/// A site that is ready to train.
pub struct Prepared {
    /// A cohort of this one agent.
    pub cohort: Box<dyn Cohort>,
    /// max κ‖φ‖² over its samples, from which `local-sa` takes a safe step.
    pub largest_sample: f64,
}

/// Agents, consecutive in name order, that take their local steps together on one thread.
pub trait Cohort: Send {
    /// How many agents it holds.
    fn members(&self) -> usize;

    /// Runs one round for those asked, each into its own upload. The others' uploads are left alone.
    fn run(&mut self, order: &Order, uploads: &mut [Upload]) -> Result<(), Fault>;

    /// One member's state between rounds.
    fn save(&mut self, member: usize) -> Result<AgentState, Fault>;

    /// Returns one member to a saved state, as far as that state is complete.
    fn restore(&mut self, member: usize, state: &AgentState) -> Result<(), Fault>;
}
