//! Which keys each table takes, and what to say about one that it does not.

use fedsa_common::Family;

use crate::choice::Choice;
use crate::error::{Place, SpecError, one_of, quoted};

/// A table of the spec whose keys are fixed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    Top,
    Problem,
    Step,
    Participation,
    Agent,
    Garnet,
    Features,
}

const SECTIONS: [Section; 7] = {
    use Section::*;
    [Top, Problem, Step, Participation, Agent, Garnet, Features]
};

/// What papers and other libraries call our keys.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("discount", &["gamma", "γ", "discount_factor"]),
    ("lambda", &["λ", "lam", "lambda_"]),
    ("alpha", &["α", "lr", "learning_rate", "step_size", "stepsize"]),
    ("rounds", &["k", "iterations", "epochs", "num_rounds"]),
    ("local_steps", &["h", "steps", "local_epochs"]),
    ("method", &["algorithm", "strategy"]),
    ("agents", &["clients", "sites", "workers"]),
    ("kind", &["type"]),
    ("target", &["label", "y"]),
    ("l2", &["ridge", "weight_decay"]),
    ("deadline", &["timeout"]),
];

impl Section {
    /// The section that `key` opens inside this one.
    pub fn child(self, key: &str) -> Option<Self> {
        match (self, key) {
            (Self::Top, "problem") => Some(Self::Problem),
            (Self::Top, "step") => Some(Self::Step),
            (Self::Top, "participation") => Some(Self::Participation),
            (Self::Agent, "garnet") => Some(Self::Garnet),
            (Self::Agent | Self::Problem, "features") => Some(Self::Features),
            _ => None,
        }
    }

    fn keys(self, kind: Family) -> &'static [&'static str] {
        use Family::*;
        match (self, kind) {
            (Self::Top, _) => &[
                "seed",
                "rounds",
                "local_steps",
                "method",
                "initial",
                "tolerance",
                "weights",
                "step",
                "participation",
                "problem",
                "agents",
            ],
            (Self::Step, _) => &["alpha", "decay", "offset", "clock"],
            (Self::Participation, _) => &["fraction", "deadline", "quorum"],
            (Self::Garnet, _) => &["states", "actions", "branching", "heterogeneity", "seed", "stay"],
            (Self::Features, _) => &["random", "seed", "fourier"],
            (Self::Problem, Td) => &["kind", "discount", "lambda", "features", "policy", "start", "sampling"],
            (Self::Problem, QLearning) => &["kind", "discount", "epsilon", "features", "policy", "start", "sampling"],
            (Self::Problem, LeastSquares | Logistic) => {
                &["kind", "target", "l2", "order", "columns", "ignore", "categorical", "missing", "holdout"]
            }
            (Self::Problem, Linear) => &["kind", "sampling"],
            (Self::Problem, Custom) => &["kind", "dim"],
            (Self::Agent, Td | QLearning) => &[
                "name", "count", "mdp", "log", "garnet", "env", "split_by", "rename", "discount", "policy", "features",
                "start",
            ],
            (Self::Agent, LeastSquares | Logistic) => &["name", "count", "data", "split_by", "rename", "order"],
            (Self::Agent, Linear) => &["name", "count", "transition", "start", "a", "b"],
            (Self::Agent, Custom) => &["name", "count"],
        }
    }

    /// Its keys for `kind`, or for any kind while that is unknown. A key may come more than once.
    fn known(self, kind: Option<Family>) -> impl Iterator<Item = &'static str> {
        let kinds = Family::WORDS.iter().filter(move |(_, each)| kind.is_none_or(|kind| kind == *each));
        kinds.flat_map(move |(_, kind)| self.keys(*kind)).copied()
    }

    pub fn takes(self, key: &str, kind: Option<Family>) -> bool {
        self.known(kind).any(|known| known == key)
    }

    /// Where it stands in a file, and how a `--set` key for it begins.
    fn address(self) -> (&'static str, &'static str) {
        match self {
            Self::Top => ("at the top, above the first [table]", ""),
            Self::Problem => ("under [problem]", "problem."),
            Self::Step => ("under [step]", "step."),
            Self::Participation => ("under [participation]", "participation."),
            Self::Agent => ("in an [[agents]] entry", "agents."),
            Self::Garnet => ("inside `garnet = { … }`", "agents.garnet."),
            Self::Features => ("inside `features = { … }`", "problem.features."),
        }
    }

    /// The error for a key that this section does not take.
    pub fn refuse(self, key: &str, kind: Option<Family>, place: &Place) -> SpecError {
        let home = |key: &str| SECTIONS.into_iter().find(|section| section.takes(key, kind));
        let directions = |key: &str, home: Self| match place {
            Place::Set(_) | Place::Key(_) => format!("`{}{key}`", home.address().1),
            _ => format!("`{key}` {}", home.address().0),
        };
        if let Some(home) = home(key) {
            return place.error(format!("`{key}` does not belong here"), format!("write {}", directions(key, home)));
        }
        let has_key = |kind: Family| SECTIONS.iter().any(|section| section.takes(key, Some(kind)));
        let owners: Vec<&str> =
            Family::WORDS.iter().filter(|(_, kind)| has_key(*kind)).map(|(word, _)| *word).collect();
        if let Some(kind) = kind.filter(|_| !owners.is_empty()) {
            let cause = format!("`{key}` is a key of kind {}, not `{}`", one_of(owners), kind.word());
            return place.error(cause, "remove it, or change `kind`");
        }

        let lower = key.to_lowercase();
        let synonym = SYNONYMS.iter().find(|(_, others)| others.contains(&lower.as_str())).map(|(ours, _)| *ours);
        let guess = synonym
            .filter(|ours| home(ours).is_some())
            .or_else(|| nearest(key, self.known(kind)))
            .or_else(|| nearest(key, SECTIONS.into_iter().flat_map(|section| section.known(kind))));
        let remedy = match guess.zip(guess.and_then(home)) {
            Some((guess, _)) if self.takes(guess, kind) => format!("did you mean `{guess}`?"),
            Some((guess, home)) => format!("did you mean {}?", directions(guess, home)),
            None => {
                let mut keys: Vec<&str> = self.known(kind).collect();
                keys.sort_unstable();
                keys.dedup();
                format!("remove it, or use {}", one_of(keys))
            }
        };
        place.error(format!("unknown key {}", quoted(key)), remedy)
    }
}

/// The word that `typed` most likely stands for, if any is close.
pub(crate) fn nearest<'a>(typed: &str, words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let shorten = |text: &str| text.chars().take(64).collect::<String>().to_lowercase();
    let typed = shorten(typed);
    let scored = words.filter_map(|word| {
        let lower = shorten(word);
        let distance = strsim::osa_distance(&typed, &lower);
        let is_part = typed.len().min(lower.len()) >= 3 && (lower.starts_with(&typed) || typed.contains(&lower));
        (is_part || 3 * distance <= typed.len().max(lower.len())).then_some((distance, word))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, word)| word)
}
