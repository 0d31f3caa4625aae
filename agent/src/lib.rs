//! fedsa-agent
