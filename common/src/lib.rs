//! fedsa-common
