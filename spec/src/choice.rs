//! The words that a spec uses for closed choices.

use fedsa_common::{Clock, Method};

use crate::{Missing, Order, Problem, Sampling, Weights};

pub(crate) trait Choice: Copy + PartialEq + 'static {
    const WORDS: &[(&str, Self)];

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, choice)| *choice == self).expect("every choice has a word").0
    }
}

/// A [`Problem`] without its settings.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Td,
    QLearning,
    LeastSquares,
    Logistic,
    Linear,
    Custom,
}

impl Kind {
    pub fn of(problem: &Problem) -> Self {
        match problem {
            Problem::Td { .. } => Self::Td,
            Problem::QLearning { .. } => Self::QLearning,
            Problem::LeastSquares(_) => Self::LeastSquares,
            Problem::Logistic(_) => Self::Logistic,
            Problem::Linear { .. } => Self::Linear,
            Problem::Custom { .. } => Self::Custom,
        }
    }

    /// Whether its agents act in a decision process, and so have a discount, a policy, features and a start.
    pub fn is_reinforcement(self) -> bool {
        matches!(self, Self::Td | Self::QLearning)
    }

    /// The [`Source::key`](crate::Source::key) of each source that it can learn from.
    pub fn sources(self) -> &'static [&'static str] {
        match self {
            Self::Td | Self::QLearning => &["mdp", "log", "garnet", "env"],
            Self::LeastSquares | Self::Logistic => &["data"],
            Self::Linear => &["transition"],
            Self::Custom => &["custom"],
        }
    }
}

impl Problem {
    /// The `kind` that a spec calls this problem.
    pub fn kind(&self) -> &'static str {
        Kind::of(self).word()
    }
}

impl Choice for Kind {
    const WORDS: &[(&str, Self)] = &[
        ("td", Self::Td),
        ("q-learning", Self::QLearning),
        ("least-squares", Self::LeastSquares),
        ("logistic", Self::Logistic),
        ("linear", Self::Linear),
        ("custom", Self::Custom),
    ];
}

impl Choice for Method {
    const WORDS: &[(&str, Self)] =
        &[("corrected", Self::Corrected), ("local-sa", Self::LocalSa), ("newton", Self::Newton)];
}

impl Choice for Clock {
    const WORDS: &[(&str, Self)] = &[("k+t", Self::RoundPlusStep), ("k", Self::Round), ("kH+t", Self::Sample)];
}

impl Choice for Weights {
    const WORDS: &[(&str, Self)] = &[("equal", Self::Equal), ("rows", Self::Rows)];
}

impl Choice for Sampling {
    const WORDS: &[(&str, Self)] = &[("markov", Self::Markov), ("iid", Self::Iid)];
}

impl Choice for Missing {
    const WORDS: &[(&str, Self)] = &[("refuse", Self::Refuse), ("drop", Self::Drop), ("mean", Self::Mean)];
}

impl Choice for Order {
    const WORDS: &[(&str, Self)] =
        &[("shuffled", Self::Shuffled), ("sequential", Self::Sequential), ("random-walk", Self::RandomWalk)];
}
