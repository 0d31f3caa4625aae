//! fedsa-coordinator

pub mod checkpoint;
pub mod training;
