//! Everything networked: first on a virtual clock, then with real processes on loopback.

mod jobs;
mod mangled;
mod schedules;
mod session;
mod world;

#[cfg(target_os = "linux")]
mod processes;
