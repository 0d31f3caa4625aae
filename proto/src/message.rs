//! The protocol's messages as the two state machines see them.

use std::sync::Arc;

use bytes::Bytes;
use fedsa_common::{AgentState, Brief, Description, Evaluation, Fault, Routine, Upload, Verdict};

/// From the coordinator to one agent.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// Read your table and sum it up.
    Describe(Brief),
    /// Get ready for round 0, given the routine and the shared layout.
    Prepare(Arc<Routine>, Bytes),
    /// Take your local steps.
    Round(Round),
    /// Send your state.
    Save,
    /// Go back to this state.
    Restore(AgentState),
    /// Score the answer.
    Evaluate(Arc<Verdict>),
    /// Show that you still hold your name.
    Probe,
    /// The run is over, with an answer or without.
    Finish(Result<(), Fault>),
    /// You cannot take part, for this reason.
    Refuse(String),
}

/// One round's order for one agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Round {
    /// Rises whenever the run goes back to a checkpoint.
    pub epoch: u64,
    /// The rounds done before this one.
    pub round: u64,
    /// The step, unless the routine has the user's own.
    pub step: f64,
    /// The part that is the same for many agents.
    pub broadcast: Arc<Broadcast>,
    /// This agent's drift correction, if the method has one.
    pub correction: Vec<f64>,
    /// Whether `newton` wants the Jacobian.
    pub wants_jacobian: bool,
}

/// θ̄ and its steps, copied once however many agents get them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Broadcast {
    /// If given, the other fields hold only these coordinates, and the rest are as in the round before.
    pub changed: Option<Vec<u32>>,
    /// θ̄.
    pub theta: Vec<f64>,
    /// A step for each coordinate, if the method has them.
    pub coordinate_steps: Vec<f64>,
}

/// From an agent to the coordinator.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// Answers [`Request::Describe`].
    Described(Description),
    /// Answers [`Request::Prepare`].
    Ready {
        /// The largest κ‖φ‖² among the agent's samples.
        largest_sample: f64,
        /// Its state before round 0.
        state: AgentState,
    },
    /// Answers [`Request::Round`].
    Uploaded {
        /// The order's epoch.
        epoch: u64,
        /// The order's round.
        round: u64,
        /// Finite if it came over the wire, but not yet checked against the routine.
        upload: Arc<Upload>,
    },
    /// Answers [`Request::Save`].
    Saved(AgentState),
    /// Answers [`Request::Restore`].
    Restored,
    /// Answers [`Request::Evaluate`].
    Evaluated(Arc<Evaluation>),
    /// Answers [`Request::Probe`].
    Alive,
    /// Answers [`Request::Finish`].
    Farewell,
    /// Stands in for any answer. Only its shareable wording is sent.
    Failed(Fault),
}
