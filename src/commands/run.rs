//! `fedsa run`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;

use super::flags::{PatienceArgs, RunArgs, SpecArgs};
use super::output;
use super::signals::Signals;
use crate::Access;
use crate::network::{self, Launch, NetworkOptions, Process};
use crate::simulate::thread_pool;

/// Run a job on this machine: a coordinator and agent processes, over gRPC on loopback
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    run: RunArgs,
    /// How many processes share the agents [default: one for each core, and at least 4]
    #[arg(long, value_name = "P", env = "FEDSA_PROCESSES")]
    processes: Option<NonZeroUsize>,
    #[command(flatten)]
    patience: PatienceArgs,
}

impl Args {
    /// Forks the agents' processes, which must come before any thread is started. Each first calls `prepare`.
    pub fn fork(&self, prepare: impl Fn()) -> Vec<Process> {
        network::fork(network::most_processes(self.processes), prepare)
    }

    /// `command` starts this program again; if it is empty, that is the running executable.
    pub fn execute(self, mut command: Vec<OsString>, waiting: Vec<Process>) -> anyhow::Result<u8> {
        let job = self.spec.job("run", Access::AllFiles)?;
        let signals = Signals::install()?;
        if command.is_empty() {
            command.push(std::env::current_exe()?.into());
        }
        let network = NetworkOptions { patience: self.patience.get(), ..NetworkOptions::default() };
        let (options, launch) = (self.run.options(&signals), Launch { command, processes: self.processes });
        let run = || network::run_with_processes(&job, &options, &network, &launch, BTreeMap::new(), waiting);
        output::finish(&thread_pool(None)?.install(run)?, self.spec.json, &signals)
    }
}
