//! fedsa
