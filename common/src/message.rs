//! What passes between the coordinator and an agent, whether over gRPC or in one process.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Method, Routine, all_finite};

/// A BLAKE3 hash.
pub type Digest = [u8; 32];

/// The problem as the coordinator tells it to one agent. It names no path that the agent will open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Brief {
    /// A JSON document with the problem and this agent's settings.
    pub settings: Bytes,
    /// The shared files (features, policy, start), under the names that the settings use.
    pub files: BTreeMap<String, Bytes>,
}

/// What an agent tells of its own problem.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// A JSON document with labels, counts and moments.
    pub summary: Bytes,
    /// Changes when the agent's table does.
    pub digest: Digest,
}

/// One round's instructions for a run of agents that are consecutive in name order.
#[derive(Clone, Copy, Debug)]
pub struct Order<'a> {
    pub round: u64,
    /// The step for this round, unless the routine has the user's own.
    pub step: f64,
    /// θ̄.
    pub theta: &'a [f64],
    /// A step for each coordinate if [`Routine::steps_by_coordinate`], else empty.
    pub coordinate_steps: &'a [f64],
    /// If given, `theta` and `coordinate_steps` differ from those of `round − 1` only here.
    pub changed: Option<&'a [u32]>,
    /// Each agent's c_i, end to end, if [`Routine::corrects_drift`], else empty.
    pub corrections: &'a [f64],
    /// Whether each agent takes part in this round.
    pub asked: &'a [bool],
    /// Whether `newton` wants Jacobians this round.
    pub wants_jacobian: bool,
}

impl Order<'_> {
    /// The same order for some of its agents.
    #[inline]
    #[must_use]
    pub fn for_agents(&self, agents: Range<usize>) -> Self {
        let per_agent = if self.corrections.is_empty() { 0 } else { self.theta.len() };
        let corrections = &self.corrections[agents.start * per_agent..agents.end * per_agent];
        Self { corrections, asked: &self.asked[agents], ..*self }
    }
}

/// One agent's answer to an order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Upload {
    /// The change in θ, or under `newton` the mean of F: every coordinate, or for a table those in `indices`.
    pub values: Vec<f64>,
    /// For a table, the coordinates touched, each once.
    pub indices: Vec<u32>,
    /// For a table, this round's visits to each of `indices`.
    pub visits: Vec<u32>,
    /// For a table, the terminal transitions in this round.
    pub terminals: u32,
    /// The mean Jacobian, row by row, if the order wanted it.
    pub jacobian: Vec<f64>,
}

impl Upload {
    /// Whether every number is finite.
    #[inline(always)]
    pub fn is_finite(&self) -> bool {
        all_finite(&self.values) && all_finite(&self.jacobian)
    }

    /// The bytes of its numbers.
    #[inline]
    pub fn payload_bytes(&self) -> usize {
        8 * (self.values.len() + self.jacobian.len()) + 4 * (self.indices.len() + self.visits.len())
    }

    /// Says how an upload from another process misfits the routine. Only one that passes may be counted.
    pub fn check(&self, routine: &Routine, wants_jacobian: bool) -> Result<(), &'static str> {
        let dim = routine.shape.dim();
        let listed = if routine.shape.tabular { self.values.len().min(dim) } else { 0 };
        let values = if routine.shape.tabular { listed } else { dim };
        let jacobian = if routine.method == Method::Newton && wants_jacobian { dim * dim } else { 0 };
        let lengths = [self.values.len(), self.indices.len(), self.visits.len(), self.jacobian.len()];
        let visits: u64 = self.visits.iter().map(|&visits| u64::from(visits)).sum();
        if lengths != [values, listed, listed, jacobian] {
            Err("it has the wrong length")
        } else if self.indices.iter().any(|&index| index as usize >= dim) {
            Err("it names a coordinate that does not exist")
        } else if visits.max(self.terminals.into()) > routine.local_steps.into() {
            Err("it counts more samples than a round has")
        } else {
            Ok(())
        }
    }
}

/// An agent's random stream, chain position and trace, between two rounds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentState {
    pub bytes: Vec<u8>,
    /// False if user code holds state that `bytes` lacks.
    pub complete: bool,
}

/// The final answer, sent to the agents to be scored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// In training coordinates.
    pub theta: Vec<f64>,
    /// The tabular coordinates that no agent visited, in order.
    pub unvisited: Vec<u32>,
    /// The samples that each agent drew on average, which bounds the work worth spending on scores.
    pub samples: u64,
}

/// How the final answer does on one agent's own problem.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// Named numbers, such as `loss` or `return`.
    pub scores: BTreeMap<String, f64>,
    /// The exact F_i(θ). Empty if it is out of reach.
    pub mean_operator: Vec<f64>,
}
