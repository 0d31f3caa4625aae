//! How a session stands, for people and probes.

use std::time::Duration;

use super::{Phase, Session};

/// A snapshot of a session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// What the coordinator is doing.
    pub phase: Phase,
    /// How long this phase, or this round, has lasted.
    pub waited: Duration,
    /// The rounds done.
    pub round: u64,
    /// The rounds that a crash now would not undo, once the checkpoint being written is on disk.
    pub saved_round: u64,
    /// The wall time of the rounds done.
    pub seconds: f64,
    /// False once a deadline or state in user code has kept the run from being repeatable.
    pub exact: bool,
    /// The agents, in name order.
    pub agents: Vec<AgentStatus>,
}

/// One agent in a [`Status`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AgentStatus {
    /// Whether its stream is open.
    pub connected: bool,
    /// Whether the coordinator is waiting for it.
    pub holding_up: bool,
    /// Its mean time from order to upload.
    pub latency: Option<Duration>,
}

impl Phase {
    /// In a few words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Describing => "waiting for agents",
            Self::Preparing => "preparing",
            Self::Training => "training",
            Self::Saving | Self::Writing => "saving",
            Self::Loading => "going back to a checkpoint",
            Self::Evaluating => "evaluating",
            Self::Ended => "ended",
        }
    }
}

impl Status {
    /// The agents that the coordinator waits for, among those connected or those not, as words.
    pub fn awaited(&self, names: &[String], connected: bool) -> Option<String> {
        let agents = names.iter().zip(&self.agents);
        let awaited = agents.filter(|(_, agent)| agent.holding_up && agent.connected == connected);
        let mut names = awaited.map(|(name, _)| name.as_str()).peekable();
        names.peek().is_some().then(|| listed(names))
    }
}

/// "agent a", or "agents a, b and 9 more".
pub(super) fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown: Vec<&str> = names.by_ref().take(8).collect();
    match (shown.join(", "), names.count()) {
        (name, _) if shown.len() == 1 => format!("agent {name}"),
        (names, 0) => format!("agents {names}"),
        (names, more) => format!("agents {names} and {more} more"),
    }
}

impl Session {
    /// How things stand.
    pub fn status(&self) -> Status {
        let agents = self.seats.iter().map(|seat| AgentStatus {
            connected: seat.link.is_some(),
            holding_up: seat.is_awaited() && self.phase != Phase::Ended,
            latency: (seat.answers > 0).then(|| seat.answering_time.div_f64(seat.answers as f64)),
        });
        Status {
            phase: self.phase,
            waited: self.now.saturating_sub(self.opened),
            round: self.run.as_ref().map_or(0, |run| run.training.round()),
            saved_round: self.checkpoint_round,
            seconds: self.seconds,
            exact: self.exact,
            agents: agents.collect(),
        }
    }
}
