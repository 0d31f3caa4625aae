//! fedsa-spec
