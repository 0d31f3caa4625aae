//! TD(λ) and Q-learning, from an MDP, a log or a live environment.
//!
//! A *row* is what has a value: a state under TD, a state and an action under Q-learning. Rows are numbered alike at
//! every agent. In a table a row is a coordinate of θ; otherwise it has a row of features. One more row, which is
//! always worth zero, stands for what follows a terminal transition.

mod explorer;
mod features;
mod live;
mod local;
mod menu;
mod q_learning;
mod steered;
mod task;
mod td;
mod trajectory;
mod vocabulary;

pub(crate) use features::FeatureFile;
pub use features::{FeatureRows, FeatureSource};
pub use live::{Basis, BoxSummary, Environment, LiveProblem, LiveTask, Observations, Spaces, Transition, Waves};
pub(crate) use local::LocalDecision;
pub use local::{DecisionSummary, Entry};
pub use menu::Menu;
pub(crate) use q_learning::{FeatureQ, TableQ};
pub(crate) use steered::with_pilots;
pub use task::{DecisionTask, Experience, ModelledExperience};
pub(crate) use td::{FeatureTd, TableTd};
pub use vocabulary::{EntryIndex, Vocabulary};
pub(crate) use vocabulary::{agree, kept_rows};
