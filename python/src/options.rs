//! How a call is carried out, and the handle by which another thread watches or stops it.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fedsa::network::NetworkOptions;
use fedsa::{Destination, RunOptions};
use pyo3::prelude::*;

use crate::convert::InputError;

#[pyclass(frozen, module = "fedsa._native")]
pub struct Options {
    pub run: RunOptions,
    pub network: NetworkOptions,
    /// Threads for a simulation, or processes for a run.
    pub workers: Option<NonZeroUsize>,
}

fn duration(name: &str, seconds: f64) -> PyResult<Duration> {
    let unfit = |_| InputError::new_err(format!("`{name}` is {seconds}; give a number of seconds, 0 or more"));
    Duration::try_from_secs_f64(seconds).map_err(unfit)
}

pub fn positive<T: TryFrom<NonZeroU64>>(name: &str, count: Option<i64>) -> PyResult<Option<T>> {
    let convert = |count: i64| {
        let converted = u64::try_from(count).ok().and_then(NonZeroU64::new).and_then(|count| count.try_into().ok());
        converted.ok_or_else(|| InputError::new_err(format!("{name} is {count}; give a whole number above 0")))
    };
    count.map(convert).transpose()
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (*, out=None, workers=None, save_iterates=None, checkpoint_every=None, wait=None, progress=false))]
    fn new(
        out: Option<PathBuf>,
        workers: Option<i64>,
        save_iterates: Option<i64>,
        checkpoint_every: Option<f64>,
        wait: Option<f64>,
        progress: bool,
    ) -> PyResult<Self> {
        if save_iterates.is_some() && out.is_none() {
            return Err(InputError::new_err("`save_iterates` writes a file; give `out`, the run's folder"));
        }
        let (out, save_iterates) =
            (out.map_or(Destination::Memory, Destination::Folder), positive("`save_iterates`", save_iterates)?);
        let mut run = RunOptions { out, save_iterates, progress, ..RunOptions::default() };
        let mut network = NetworkOptions::default();
        if let Some(seconds) = checkpoint_every {
            run.checkpoint_every = duration("checkpoint_every", seconds)?;
        }
        if let Some(seconds) = wait {
            network.patience.wait = duration("wait", seconds)?;
        }
        Ok(Self { run, network, workers: positive("the number of threads or processes", workers)? })
    }

    /// Asks the call to save and stop.
    fn interrupt(&self) {
        self.run.interrupt.store(true, Ordering::Relaxed);
    }

    /// The rounds that a coordinator has closed, or `None` until it serves.
    fn rounds_served(&self) -> Option<u64> {
        let status = self.network.status.lock().unwrap_or_else(PoisonError::into_inner);
        (!status.agents.is_empty()).then_some(status.round)
    }
}
