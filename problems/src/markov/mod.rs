//! Finite Markov decision processes, the chains that policies make of them, and fast sampling along those chains.

mod alias;
mod chain;
mod garnet;
mod mdp;
mod stationary;
mod walk;

pub use alias::AliasTable;
pub use chain::Chain;
pub use mdp::{Mdp, Outcome};
pub use walk::{Coding, Walk};
