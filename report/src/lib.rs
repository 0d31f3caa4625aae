//! fedsa-report
