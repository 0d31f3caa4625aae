//! Sparse linear systems on Markov chains: expected totals, and stationary laws.
//!
//! Stationary laws feed sampling and hence θ, so everything here runs in one fixed order, on one thread.

mod budget;
mod elimination;
mod krylov;
mod matrix;
mod solver;

pub use budget::{Budget, Unsolved};
pub use krylov::{Patience, bicgstab, dot, norm};
pub use matrix::{Filling, Sparse};
pub use solver::Solver;
