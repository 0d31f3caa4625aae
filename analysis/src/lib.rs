//! fedsa-analysis
