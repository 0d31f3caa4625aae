//! The coordinator: the arithmetic of rounds, the state machine of a networked run, checkpoints, and the gRPC server.

pub mod checkpoint;
pub mod credentials;
pub mod server;
pub mod session;
pub mod training;
