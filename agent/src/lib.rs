//! fedsa-agent
pub mod learner;
