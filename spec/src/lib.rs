//! The spec: what a user writes to describe a job.
//!
//! A [`Draft`] is the document as written, open to `--set` overrides. Resolving it checks everything that can be
//! checked without opening a table and gives a [`Spec`].
//!
//! ```
//! let text = r#"
//!     [problem]
//!     kind = "td"
//!     discount = 0.9
//!
//!     [[agents]]
//!     name = "site"
//!     garnet = { states = 30, actions = 2, branching = 2 }
//! "#;
//! let mut draft = fedsa_spec::Draft::parse(text, "demo", ".")?;
//! draft.set("agents.count", "8")?;
//! assert_eq!(draft.resolve()?.agents[7].name, "site-7");
//! # Ok::<(), fedsa_spec::SpecError>(())
//! ```

mod agents;
mod canonical;
mod check;
mod choice;
mod draft;
mod error;
mod field;
mod keys;
pub mod limits;
mod model;
mod node;
mod overrides;
mod probabilities;
mod resolve;
mod syntax;
#[cfg(test)]
mod tests;

pub use check::check_agent_name;
pub use draft::Draft;
pub use error::{Place, SpecError};
pub use model::{
    AgentSettings, AgentSpec, Features, Garnet, Initial, LinearChain, Missing, Order, Problem, Regression, Sampling,
    Source, Spec, Start, Weights,
};
pub use probabilities::normalise;
