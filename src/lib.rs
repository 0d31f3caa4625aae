//! Federated stochastic approximation: TD(λ), Q-learning and SGD across agents whose tables stay where they are.
//!
//! ```
//! use fedsa::{Access, Job, RunOptions, spec::Draft};
//!
//! let text = r#"
//!     [problem]
//!     kind = "td"
//!     discount = 0.9
//!
//!     [[agents]]
//!     name = "site"
//!     count = 4
//!     garnet = { states = 30, actions = 2, branching = 3 }
//! "#;
//! let job = Job::new(Draft::parse(text, "demo", ".")?.resolve()?, Access::AllFiles)?;
//! let outcome = fedsa::simulate(&job, &RunOptions::default(), None)?;
//! assert!(outcome.result.relative_error.is_some_and(|error| error < 0.01));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analyze;
pub mod commands;
mod folder;
mod iterates;
mod job;
mod live;
mod model;
mod monitor;
pub mod network;
mod options;
mod outcome;
mod planner;
mod predict;
mod simulate;
mod site;
mod study;
pub mod sweep;
mod user_sites;
mod verdicts;

pub use analyze::{AgentAnalysis, Analysis, Assumption, Bound, BoundVerdict, BoundsAnalysis, analyze};
pub use fedsa_common::{Fault, FaultKind};
pub use fedsa_problems::custom::{Code, LocalRound, LocalUpdate, SampleOperator, UserCode};
pub use fedsa_problems::decision::{Environment, Observations, Spaces, Transition};
pub use job::{Access, Job};
pub use live::Showing;
pub use model::Model;
pub use network::run;
pub use options::{Destination, RunOptions};
pub use outcome::Outcome;
pub use planner::JobPlanner;
pub use predict::Predictions;
pub use simulate::{Simulation, simulate};
pub use site::{Sharing, TableSite, TableSource};
pub use study::Study;
pub use sweep::sweep;
pub use user_sites::{UserSite, simulate_with};
pub use {
    fedsa_analysis as analysis, fedsa_common as common, fedsa_problems as problems, fedsa_report as report,
    fedsa_spec as spec, fedsa_tables as tables,
};
