//! fedsa-coordinator

pub mod checkpoint;
