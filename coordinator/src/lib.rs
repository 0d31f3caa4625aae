//! fedsa-coordinator
