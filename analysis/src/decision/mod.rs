//! TD(λ) and Q-learning, on MDPs and on logs.

mod bellman;
mod mean;
mod returns;
mod table;

pub use mean::{DecisionMean, feature_work, pass_work, pull_work};
pub use returns::{greedy_return, optimal_return};
pub use table::table_root;
