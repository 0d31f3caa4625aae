//! An agent: the local-step loop, the state machine that answers a coordinator, and its gRPC client.

pub mod client;
pub mod cohorts;
pub mod learner;
pub mod participant;
