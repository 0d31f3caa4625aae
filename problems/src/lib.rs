//! fedsa-problems
