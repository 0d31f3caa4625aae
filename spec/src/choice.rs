//! The words that a spec uses for closed choices.

use fedsa_common::{Clock, Family, Method};

use crate::{Missing, Order, Problem, Sampling, Weights};

pub(crate) trait Choice: Copy + PartialEq + 'static {
    const WORDS: &[(&str, Self)];

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, choice)| *choice == self).expect("every choice has a word").0
    }
}

/// Whether its agents act in a decision process, and so have a discount, a policy, features and a start.
pub(crate) fn is_reinforcement(kind: Family) -> bool {
    matches!(kind, Family::Td | Family::QLearning)
}

/// The [`Source::key`](crate::Source::key) of each source that it can learn from.
pub(crate) fn sources(kind: Family) -> &'static [&'static str] {
    match kind {
        Family::Td | Family::QLearning => &["mdp", "log", "garnet", "env"],
        Family::LeastSquares | Family::Logistic => &["data"],
        Family::Linear => &["transition"],
        Family::Custom => &["custom"],
    }
}

impl Problem {
    /// The problem without its settings.
    pub fn family(&self) -> Family {
        match self {
            Self::Td { .. } => Family::Td,
            Self::QLearning { .. } => Family::QLearning,
            Self::LeastSquares(_) => Family::LeastSquares,
            Self::Logistic(_) => Family::Logistic,
            Self::Linear { .. } => Family::Linear,
            Self::Custom { .. } => Family::Custom,
        }
    }

    /// The `kind` that a spec calls this problem.
    pub fn kind(&self) -> &'static str {
        self.family().word()
    }
}

impl Choice for Family {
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
