//! Exact answers to fedsa's problems, and what the paper's theory says of them.
//!
//! All of it is for display and never affects training. θ is always in training coordinates. Work is counted against
//! a budget of multiply-adds and never timed, so a job that is too costly is so on every machine.

mod behaviour;
mod decision;
mod dense;
mod evaluate;
mod flat;
mod mean;
mod newton;
mod pooled;
mod regression;
mod root;
pub mod theory;

pub use decision::{greedy_return, optimal_return};
pub use evaluate::evaluate;
pub use pooled::{Pooled, exact_root, own_root};
pub use root::{NoRoot, Root};
