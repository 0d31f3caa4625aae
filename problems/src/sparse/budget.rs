//! Work that is counted rather than timed, so that the same job gives up at the same point on every machine.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Why a computation gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsolved {
    /// It would exceed its budget.
    TooCostly,
    /// Its iteration stopped making progress.
    Stalled,
}

/// The multiply-adds that may still be spent. Threads can share it.
#[derive(Debug)]
pub struct Budget(AtomicU64);

impl Budget {
    /// `None` is no limit.
    pub fn new(limit: Option<u64>) -> Self {
        Self(AtomicU64::new(limit.unwrap_or(u64::MAX)))
    }

    /// Refuses work that is estimated at more than is left, without spending any.
    pub fn afford(&self, work: f64) -> Result<(), Unsolved> {
        if work < self.0.load(Relaxed) as f64 { Ok(()) } else { Err(Unsolved::TooCostly) }
    }

    /// Pays for work that is about to be done.
    pub fn spend(&self, work: f64) -> Result<(), Unsolved> {
        self.afford(work)?;
        let paid = self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(work as u64));
        paid.map(drop).map_err(|_| Unsolved::TooCostly)
    }
}
