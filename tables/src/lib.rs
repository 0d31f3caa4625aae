//! fedsa-tables
