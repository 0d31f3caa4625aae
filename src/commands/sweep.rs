//! `fedsa sweep` and `fedsa merge`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use fedsa_report::text::printable;

use super::flags::SpecArgs;
use super::output;
use super::signals::Signals;
use crate::sweep::{Shard, Sweep, SweepOutcome, SweepStatus, Vary, merge};
use crate::{Destination, RunOptions};

/// Run a grid of simulations, and draw their errors with confidence bands
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    /// A key of the spec and its values; repeat it for a grid. 1..5 is a range, and KEY:KEY=V1:W1,V2:W2 changes keys
    /// together
    #[arg(long, value_name = "KEY=V1,V2")]
    vary: Vec<Vary>,
    /// The seeds for each setting, counting up from the spec's [default: 8]
    #[arg(long, value_name = "N", env = "FEDSA_SEEDS")]
    seeds: Option<NonZeroU32>,
    /// Also train each agent by itself, as a baseline
    #[arg(long)]
    alone: bool,
    /// Run only share I of N, counting from 0 or from 1; `fedsa merge` then writes the outputs
    #[arg(long, value_name = "I/N", env = "FEDSA_SHARD")]
    shard: Option<Shard>,
    /// The sweep's folder [default: runs/NAME-HASH]
    #[arg(long, value_name = "DIR", env = "FEDSA_OUT")]
    out: Option<PathBuf>,
    /// The most threads to use [default: every core]
    #[arg(long, value_name = "T", env = "FEDSA_THREADS")]
    threads: Option<NonZeroUsize>,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<u8> {
        let Self { spec, vary, seeds, alone, shard, out, threads } = self;
        let spec_words = spec.command("sweep").replacen("fedsa sweep ", "", 1);
        let request = Sweep { vary, seeds, alone, shard, spec_words, ..Sweep::new(spec.draft()?) };
        let signals = Signals::install()?;
        let out = out.map_or(Destination::ByJob, Destination::Folder);
        let options = RunOptions { out, progress: true, interrupt: signals.interrupt.clone(), ..RunOptions::default() };
        let outcome = crate::sweep(&request, &options, threads)?;
        let status = finish(&outcome, spec.json)?;
        Ok(signals.exit_status().filter(|_| outcome.summary.status == SweepStatus::Interrupted).unwrap_or(status))
    }
}

/// Join the shards of a sweep into the outputs that one machine would give
#[derive(clap::Args)]
pub struct MergeArgs {
    /// The folder that the shards shared, or each shard's own
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Where the outputs go [default: the first DIR]
    #[arg(long, value_name = "DIR", env = "FEDSA_OUT")]
    out: Option<PathBuf>,
    /// Print one JSON document, and nothing else, on stdout
    #[arg(long)]
    json: bool,
}

impl MergeArgs {
    pub fn execute(self) -> anyhow::Result<u8> {
        finish(&merge(&self.folders, self.out.as_ref().unwrap_or(&self.folders[0]))?, self.json)
    }
}

/// Prints how a sweep ended, and gives the exit status. Diverged cells are results, unless there is no other kind.
fn finish(outcome: &SweepOutcome, json: bool) -> anyhow::Result<u8> {
    let (summary, folder) = (&outcome.summary, printable(&outcome.folder.display().to_string()));
    let next = match summary.status {
        SweepStatus::Finished => format!("Files are in {folder}; open report.html there."),
        SweepStatus::ShardFinished => {
            format!("Once every shard has ended: fedsa merge {}", shell_words::quote(&folder))
        }
        SweepStatus::Interrupted => "Stopped by a signal; the same command resumes.".into(),
    };
    let is_barren = summary.diverged + summary.failed == summary.cells;
    if is_barren {
        tracing::error!("no cell has an answer");
    }
    if json {
        output::print_json(summary)?;
    } else {
        output::print(format_args!("{}\n\n{next}\n", outcome.text))?;
    }
    Ok(u8::from(is_barren || summary.status == SweepStatus::Interrupted))
}
