//! The choices in a spec that shape training, whatever the problem.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How agents step and how their uploads are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The paper's Algorithm 1.
    LocalSa,
    /// Scaled steps, drift correction and tail averaging.
    #[default]
    Corrected,
    /// Stochastic Newton steps from pooled Jacobians.
    Newton,
}

impl Method {
    /// The name in a spec.
    pub fn name(self) -> &'static str {
        match self {
            Self::LocalSa => "local-sa",
            Self::Corrected => "corrected",
            Self::Newton => "newton",
        }
    }
}

/// What counts as time for a decaying step, in round k at local step t.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Clock {
    /// k + t, as in the paper.
    #[default]
    #[serde(rename = "k+t")]
    RoundPlusStep,
    /// k.
    #[serde(rename = "k")]
    Round,
    /// kH + t.
    #[serde(rename = "kH+t")]
    Sample,
}

/// A step chosen by the user: alpha / (n + offset)^decay at time n.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub alpha: f64,
    pub decay: f64,
    pub offset: f64,
    pub clock: Clock,
}

/// Who is asked in a round, and when the round stops waiting.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Participation {
    /// The seeded share of the agents asked each round.
    pub fraction: f64,
    /// After this long a round closes with those who answered ...
    pub deadline: Option<Duration>,
    /// ... if they are at least this many.
    pub quorum: usize,
}

impl Default for Participation {
    fn default() -> Self {
        Self { fraction: 1.0, deadline: None, quorum: 1 }
    }
}

impl Participation {
    /// How many of `agents` are asked each round.
    pub fn asked(&self, agents: usize) -> usize {
        ((self.fraction * agents as f64).round() as usize).clamp(1, agents.max(1))
    }
}
