//! fedsa-agent
pub mod cohorts;
pub mod learner;
