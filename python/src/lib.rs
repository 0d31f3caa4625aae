//! The native half of the Python package. It converts and calls; every algorithm is in the `fedsa` crate.
//!
//! Each call that may take long lets go of the GIL. `fedsa/_native.pyi` describes this module to type checkers.

mod agent;
mod code;
mod convert;
mod job;
mod logging;
mod options;
mod outcome;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        agent::join,
        convert::Table,
        job::{Draft, Job, Port},
        logging::forward_logs,
        options::Options,
        outcome::Outcome,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Carries out a command line and gives its exit status. `run` starts its agents with `own_command`.
    #[pyfunction]
    fn main(py: Python, own_command: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| fedsa::commands::main_within(own_command, arguments))
    }
}
