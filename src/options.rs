//! How a job is carried out and where its results go. Nothing here changes a result's bits.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fedsa_coordinator::checkpoint::CheckpointTimer;

use crate::Showing;

/// Where a run's folder is.
#[derive(Clone, Debug, Default)]
pub enum Destination {
    /// There is none: the outcome stays in memory and the run cannot be resumed.
    #[default]
    Memory,
    /// `runs/NAME-JOBHASH`.
    ByJob,
    Folder(PathBuf),
}

/// Options that every way of running a job takes.
#[derive(Clone, Debug)]
pub struct RunOptions {
    pub out: Destination,
    /// Write θ̄ to `iterates.csv` every so many rounds.
    pub save_iterates: Option<NonZeroU64>,
    /// The shortest time between two checkpoints.
    pub checkpoint_every: Duration,
    /// Show a progress bar if stderr is a terminal.
    pub progress: bool,
    /// Serve the live page and metrics.
    pub http: Option<Showing>,
    /// Set this from any thread to make the run save and stop.
    pub interrupt: Arc<AtomicBool>,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            out: Destination::Memory,
            save_iterates: None,
            checkpoint_every: CheckpointTimer::SHORTEST,
            progress: false,
            http: None,
            interrupt: Arc::default(),
        }
    }
}

impl RunOptions {
    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }
}
