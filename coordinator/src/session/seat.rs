//! What the session knows of each agent.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use bytes::Bytes;
use fedsa_common::{AgentState, Digest, Evaluation, Fault};

use super::Link;

/// How far an agent's process has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    #[default]
    New,
    Described,
    /// It has the plan, but not the state that the run needs.
    Prepared,
    InStep,
}

/// The request that an agent has yet to answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pending {
    Describe,
    Prepare,
    Restore { epoch: u64 },
    Round { epoch: u64, round: u64, sent: Duration },
    Save { epoch: u64 },
    Evaluate,
}

/// A second process that claims a name, kept waiting while the first is asked whether it lives.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub link: Link,
    pub instance: u64,
    pub granted_at: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Seat {
    pub link: Option<Link>,
    /// The process that `stage` speaks of.
    pub instance: Option<u64>,
    pub claim: Option<Claim>,
    pub stage: Stage,
    pub pending: Option<Pending>,
    /// When it was last connected.
    pub away_since: Duration,
    /// Why it left, if through a fault or a refusal.
    pub trouble: Option<Fault>,
    /// Kept only until the plan is made.
    pub summary: Bytes,
    /// Fixed once the run depends on it.
    pub digest: Option<Digest>,
    pub offered_digest: Digest,
    /// Its state before round 0.
    pub first_state: AgentState,
    /// The last state that it sent, and whether it has answered a round since.
    pub state: AgentState,
    pub moved_on: bool,
    /// The round whose θ̄ it is known to hold.
    pub holds_round: Option<u64>,
    pub answers: u64,
    pub answering_time: Duration,
    pub evaluation: Option<Evaluation>,
    awaited: bool,
}

impl Seat {
    /// Whether the open phase still needs something from it.
    pub fn is_awaited(&self) -> bool {
        self.awaited
    }
}

/// The seats in name order, with a count of the awaited ones so that a reply costs the same however many there are.
pub(super) struct Seats {
    seats: Vec<Seat>,
    awaited: usize,
}

impl Seats {
    /// All awaited.
    pub fn new(agents: usize) -> Self {
        Self { seats: (0..agents).map(|_| Seat { awaited: true, ..Seat::default() }).collect(), awaited: agents }
    }

    pub fn awaited(&self) -> usize {
        self.awaited
    }

    pub fn set_awaited(&mut self, agent: usize, awaited: bool) {
        let was = std::mem::replace(&mut self.seats[agent].awaited, awaited);
        self.awaited = self.awaited + usize::from(awaited) - usize::from(was);
    }

    pub fn await_where(&mut self, awaited: impl Fn(usize, &Seat) -> bool) {
        for agent in 0..self.seats.len() {
            self.set_awaited(agent, awaited(agent, &self.seats[agent]));
        }
    }
}

impl Deref for Seats {
    type Target = [Seat];

    fn deref(&self) -> &[Seat] {
        &self.seats
    }
}

impl DerefMut for Seats {
    fn deref_mut(&mut self) -> &mut [Seat] {
        &mut self.seats
    }
}
