//! fedsa-proto
