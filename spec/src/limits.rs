//! The largest sizes that a spec may ask for. Each is far above real use.

use std::time::Duration;

/// Bytes in a spec file.
pub const SPEC_BYTES: usize = 32 << 20;
/// Levels of tables and lists inside one another.
pub const NESTING: usize = 16;
/// Agents, once `count` is expanded.
pub const AGENTS: usize = 100_000;
/// Bytes of all the agents' settings together, once `count` and the defaults under `[problem]` are expanded.
pub const SETTINGS_BYTES: usize = 512 << 20;
/// Bytes in an agent's name, which must fit in a file name.
pub const NAME_BYTES: usize = 128;
/// Bytes in a path, a column's name or a state's label.
pub const TEXT_BYTES: usize = 4096;
/// Rounds. Times [`LOCAL_STEPS`], this still fits in 64 bits.
pub const ROUNDS: u64 = 1_000_000_000_000;
/// Local steps in a round.
pub const LOCAL_STEPS: u32 = 10_000_000;
/// Coordinates of a custom problem.
pub const DIM: usize = 100_000_000;
/// States × actions × branching of one Garnet.
pub const GARNET_TRANSITIONS: u64 = 100_000_000;
/// Random features of one state.
pub const RANDOM_FEATURES: usize = 1_000_000;
/// The order of a Fourier basis.
pub const FOURIER_ORDER: u32 = 1000;
/// A round's deadline.
pub const DEADLINE: Duration = Duration::from_secs(30 * 24 * 3600);
