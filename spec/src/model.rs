//! A resolved spec: checked, with every default filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fedsa_common::{Method, Participation, Step};
use serde::{Deserialize, Serialize};

use crate::Place;

/// A job's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// The file's stem, or its folder's name for `spec.toml`.
    pub name: String,
    /// The folder that the spec's paths are relative to.
    pub folder: PathBuf,
    /// Drives sampling only, never which problem is solved.
    pub seed: u64,
    /// K. Without it the run goes on until it settles to `tolerance`.
    pub rounds: Option<u64>,
    /// H, the samples that an agent takes in a round.
    pub local_steps: u32,
    /// How agents step and how their results are combined.
    pub method: Method,
    /// The user's own step schedule, for `local-sa` only.
    pub step: Option<Step>,
    /// Where θ starts.
    pub initial: Initial,
    /// The relative error at which the run stops. Always there when `rounds` is not.
    pub tolerance: Option<f64>,
    /// How much each agent counts.
    pub weights: Weights,
    /// Who takes part in a round.
    pub participation: Participation,
    /// What all agents solve together.
    pub problem: Problem,
    /// Sorted bytewise by name. The names differ even when case is ignored.
    pub agents: Vec<AgentSpec>,
}

/// Where θ starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Initial {
    /// At the origin.
    #[default]
    Zeros,
    /// In the order and units of the result's `theta`.
    Values(Vec<f64>),
    /// At the answer in an earlier run's folder.
    Run(String),
}

/// How much each agent counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weights {
    /// All alike.
    Equal,
    /// In proportion to the rows of its table.
    Rows,
}

/// The kind of problem, with the settings that all agents share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Problem {
    /// Policy evaluation by TD(λ).
    Td {
        /// The trace's decay.
        lambda: f64,
        /// How states are drawn.
        sampling: Sampling,
    },
    /// Control by Q-learning.
    QLearning {
        /// How states are drawn.
        sampling: Sampling,
        /// Behave ε-greedily instead of following a fixed policy.
        epsilon: Option<f64>,
    },
    /// Linear regression.
    LeastSquares(Regression),
    /// Logistic regression, or softmax past two classes.
    Logistic(Regression),
    /// A linear operator on a chain, both written in the spec.
    Linear {
        /// How states are drawn.
        sampling: Sampling,
    },
    /// An operator that the user's code supplies.
    Custom {
        /// The length of θ.
        dim: usize,
    },
}

/// How an agent's states are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampling {
    /// Along one trajectory.
    #[default]
    Markov,
    /// Independently, from the stationary law.
    Iid,
}

/// What to predict, and from which columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regression {
    /// The column to predict.
    pub target: String,
    /// The ridge penalty. A resolved spec lacks it only for `logistic`, whose default is 1/rows.
    pub l2: Option<f64>,
    /// The only columns to use.
    pub columns: Option<Vec<String>>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns that hold categories.
    pub categorical: Vec<String>,
    /// What an empty cell means.
    pub missing: Missing,
    /// The share of rows kept out of training.
    pub holdout: f64,
}

/// What to do with an empty cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Missing {
    /// Stop with an error.
    #[default]
    Refuse,
    /// Leave its row out.
    Drop,
    /// Put the column's mean in its place.
    Mean,
}

/// One agent of a spec.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentSpec {
    /// Printable, and safe as part of a file name.
    pub name: String,
    /// What the agent is told.
    pub settings: AgentSettings,
    /// The path of its own `mdp`, `log` or `data` file; `None` for every other source.
    pub file: Option<String>,
    /// The column of `file` whose values each make an agent.
    pub split_by: Option<String>,
    /// Where its entry stands, for messages. Equality ignores it.
    pub place: Place,
}

impl AgentSpec {
    /// Whether the two differ at most in name.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (&self.settings, &self.file, &self.split_by) == (&other.settings, &other.file, &other.split_by)
    }
}

impl PartialEq for AgentSpec {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.is_like(other)
    }
}

/// An agent's settings, with the defaults under `[problem]` merged in. They hold no path of its own table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentSettings {
    /// Where its samples come from.
    pub source: Source,
    /// γ, for `td` and `q-learning`.
    pub discount: Option<f64>,
    /// The path of its policy; without one it acts uniformly.
    pub policy: Option<String>,
    /// How states become vectors.
    pub features: Features,
    /// Where its episodes begin.
    pub start: Start,
    /// The order in which it visits `data` rows.
    pub order: Order,
    /// From a header in its own table to the name that the column goes by.
    pub rename: BTreeMap<String, String>,
}

/// Where an agent's samples come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// A table of transition probabilities.
    Mdp,
    /// A table of recorded transitions.
    Log,
    /// A table of rows to regress on.
    Data,
    /// A generated MDP.
    Garnet(Garnet),
    /// A chain written in the spec.
    Linear(LinearChain),
    /// A live environment that Python supplies.
    Env,
    /// An operator that the user's code supplies.
    Custom,
}

impl Source {
    /// The key of an entry that brings this source; `custom` has none and gives its own name.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Mdp => "mdp",
            Self::Log => "log",
            Self::Data => "data",
            Self::Garnet(_) => "garnet",
            Self::Linear(_) => "transition",
            Self::Env => "env",
            Self::Custom => "custom",
        }
    }

    /// Whether the agent reads a table of its own.
    pub fn has_file(&self) -> bool {
        matches!(self, Self::Mdp | Self::Log | Self::Data)
    }
}

/// A random MDP that mixes one shared by all agents with the agent's own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Garnet {
    /// The number of states.
    pub states: u32,
    /// The actions in each state.
    pub actions: u32,
    /// The next states of each action.
    pub branching: u32,
    /// The share of the agent's own MDP in the mix.
    pub heterogeneity: f64,
    /// Picks the MDPs.
    pub seed: u64,
    /// The chance of staying put, which slows mixing.
    pub stay: f64,
}

/// A Markov chain with the operator F(θ; x) = a\[x\]θ − b\[x\].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinearChain {
    /// A square matrix whose rows sum to 1.
    pub transition: Vec<Vec<f64>>,
    /// The states that the chain may start in; empty for all of them.
    pub start: Vec<usize>,
    /// A square matrix for each state.
    pub a: Vec<Vec<Vec<f64>>>,
    /// A vector for each state.
    pub b: Vec<Vec<f64>>,
}

impl LinearChain {
    /// The length of θ.
    pub fn dim(&self) -> usize {
        self.b.first().map_or(0, Vec::len)
    }
}

/// How states become vectors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Features {
    /// One coordinate for each state, or state and action.
    #[default]
    Tabular,
    /// The path of a table of features.
    File(String),
    /// Generated features.
    Random {
        /// How many.
        count: usize,
        /// Picks them.
        seed: u64,
    },
    /// The Fourier basis over a live environment's observations.
    Fourier {
        /// The highest frequency along each axis.
        order: u32,
    },
}

/// Where episodes begin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// In any non-terminal state that has actions.
    #[default]
    Uniform,
    /// In any of these states.
    States(Vec<String>),
    /// As the table at this path says.
    File(String),
}

/// The order in which an agent visits its `data` rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// A fresh permutation each pass.
    #[default]
    Shuffled,
    /// File order, wrapping at the end.
    Sequential,
    /// A lazy walk on the ring of rows.
    RandomWalk,
}
