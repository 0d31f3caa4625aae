//! `fedsa simulate`.

use std::num::NonZeroUsize;

use super::flags::{RunArgs, SpecArgs};
use super::output;
use super::signals::Signals;
use crate::Access;

/// Run a job in one process, with the same bits as over the network
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    run: RunArgs,
    /// The most threads to use; rounds too short to share stay on one [default: every core]
    #[arg(long, value_name = "T", env = "FEDSA_THREADS")]
    threads: Option<NonZeroUsize>,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<u8> {
        let job = self.spec.job("simulate", Access::AllFiles)?;
        let signals = Signals::install()?;
        let outcome = crate::simulate(&job, &self.run.options(&signals), self.threads)?;
        output::finish(&outcome, self.spec.json, &signals)
    }
}
