//! A grid of simulations, with confidence bands and figures.
//!
//! A *setting* is one combination of the varied values, and a *cell* is a setting with one seed. Cells go to a journal
//! as they end, and every output is made from the journal alone. So resuming and merging shards are one mechanism.
//!
//! ```
//! use fedsa::sweep::{Sweep, Vary};
//! use fedsa::{RunOptions, spec::Draft};
//!
//! let text = r#"
//!     rounds = 200
//!     problem = { kind = "td", discount = 0.9 }
//!     agents = [{ name = "site", garnet = { states = 10, actions = 2, branching = 3 } }]
//! "#;
//! let vary = vec![Vary::new("agents.count", ["1", "16"])];
//! let request = Sweep { vary, ..Sweep::new(Draft::parse(text, "demo", ".")?) };
//! let outcome = fedsa::sweep(&request, &RunOptions::default(), None)?;
//! assert_eq!(outcome.summary.settings.len(), 2);
//! assert!(outcome.read("sweep.csv")?.starts_with("cell,agents.count,seed,"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cell;
mod figures;
mod folder;
mod grid;
mod journal;
mod page;
mod problem;
mod queue;
mod shard;
mod statistics;
mod summary;
mod survey;
mod tables;
mod theory;
mod vary;
mod workers;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Instant;

use fedsa_common::Fault;
use fedsa_spec::Draft;
use fedsa_tables::Input;
use tempfile::TempDir;

use crate::{Destination, RunOptions};
use grid::Grid;
use journal::{Index, Journal};
pub use shard::Shard;
pub use statistics::Estimate;
pub use summary::{Session, SettingSummary, SweepStatus, SweepSummary};
use survey::Survey;
pub use theory::Theory;
pub use vary::Vary;

/// The version of a sweep's stored files that this release writes.
const FORMAT: u32 = 1;

/// What to sweep.
#[derive(Clone)]
pub struct Sweep {
    /// The spec that the varied keys are set in.
    pub draft: Draft,
    /// A path in the spec that is a key here means that table in memory.
    pub tables: BTreeMap<String, Input>,
    /// The grid's axes. The first changes slowest.
    pub vary: Vec<Vary>,
    /// How many seeds each setting gets, counting up from the spec's; 8 by default.
    pub seeds: Option<NonZeroU32>,
    /// Also train each agent by itself in every cell, as a baseline.
    pub alone: bool,
    /// Run only this share of the cells, and leave the outputs to the last shard or to [`merge`].
    pub shard: Option<Shard>,
    /// The shell words that name the spec in the commands that the outputs quote.
    pub spec_words: String,
}

impl Sweep {
    /// The spec as it is, over the default seeds.
    pub fn new(draft: Draft) -> Self {
        let (tables, vary) = Default::default();
        Self { draft, tables, vary, seeds: None, alone: false, shard: None, spec_words: "SPEC".into() }
    }
}

/// What a sweep leaves behind.
pub struct SweepOutcome {
    /// `summary.json`.
    pub summary: SweepSummary,
    /// The text that ends a sweep in a terminal.
    pub text: String,
    /// Holds `sweep.csv`, `cells.csv`, `report.html` and `figures/` once the sweep has finished. Under
    /// [`Destination::Memory`] it is temporary, and goes when this outcome does.
    pub folder: PathBuf,
    _temporary: Option<TempDir>,
}

impl SweepOutcome {
    /// The text of one of the folder's files, such as `sweep.csv`, `report.html` or an entry of `summary.figures`.
    pub fn read(&self, name: &str) -> Result<String, Fault> {
        std::fs::read_to_string(self.folder.join(name))
            .map_err(|error| Fault::failed(format!("cannot read the sweep's {name}: {error}")))
    }
}

/// Checks every setting, then runs the cells that the folder lacks on at most `threads` threads (by default, every core).
///
/// An interrupted sweep is still a [`SweepOutcome`]; its status says so. Cells keep no checkpoints or iterates, so those
/// options have no effect.
pub fn sweep(request: &Sweep, options: &RunOptions, threads: Option<NonZeroUsize>) -> Result<SweepOutcome, Fault> {
    let start = Instant::now();
    let pool = crate::simulate::thread_pool(threads)?;
    let Survey { grid, problems } = pool.install(|| Survey::new(request))?;
    let (folder, temporary) = match &options.out {
        Destination::Folder(path) => (path.clone(), None),
        Destination::ByJob => (Path::new("runs").join(format!("{}-{}", grid.name, grid.id)), None),
        Destination::Memory => {
            let temporary = tempfile::tempdir().map_err(Fault::failed)?;
            (temporary.path().to_owned(), Some(temporary))
        }
    };
    let journal = folder::claim(&folder, &grid, request.shard)?;
    let mut index = Index::read(&folder, &grid)?;
    let is_ours = |cell: usize| request.shard.is_none_or(|shard| shard.holds(cell));
    let (ours, missing) = (
        (0..grid.cells()).filter(|&cell| is_ours(cell)).count(),
        index.missing().filter(|&cell| is_ours(cell)).count(),
    );
    if missing == 0 && ours > 0 {
        tracing::warn!(
            "these cells have all ended, so they are read from {}; choose another --out to run them again",
            folder.display()
        );
    } else if missing < ours {
        tracing::info!("resuming in {}: {missing} of {ours} cells are left", folder.display());
    }

    let wanted = |cell: usize| is_ours(cell) && !index.has(cell);
    let work = workers::Work { request, grid: &grid, journal: &journal, pool: &pool, options };
    let mut session = work.run(problems, &wanted)?;
    session.seconds = start.elapsed().as_secs_f64();
    index.refresh(&folder, &grid)?;
    // The last shard to end in a shared folder merges. It takes the lock of a whole sweep, so that only one does.
    let is_last = request.shard.is_some() && index.missing().next().is_none();
    let merging = is_last.then(|| Journal::open(&folder, &grid, None).ok()).flatten();
    let status = match request.shard {
        _ if session.cells < missing => SweepStatus::Interrupted,
        Some(_) if merging.is_none() => SweepStatus::ShardFinished,
        _ => SweepStatus::Finished,
    };
    Ok(SweepOutcome { _temporary: temporary, ..conclude(folder, &grid, &index, status, session)? })
}

/// Gathers the cells that shards left in `folders`, and writes the outputs of the whole sweep to `out`.
pub fn merge(folders: &[PathBuf], out: &Path) -> Result<SweepOutcome, Fault> {
    let grid = folder::common_grid(folders)?;
    let journal = folder::claim(out, &grid, None)?;
    let mut index = Index::read(out, &grid)?;
    for folder in folders {
        let theirs = Index::read(folder, &grid)?;
        index.missing().filter(|&cell| theirs.has(cell)).try_for_each(|cell| journal.append(&theirs.record(cell)?))?;
        journal.sync()?;
        index.refresh(out, &grid)?;
    }
    if let Some(first) = index.missing().next() {
        let shards = folders.iter().find_map(|folder| Journal::shard_count(folder));
        return Err(Fault::failed(format!(
            "{} of {} cells have not ended, starting with cell {first}; {}, or run the sweep without --shard to finish it here",
            index.missing().count(),
            grid.cells(),
            shards.map_or("add the other shards' folders".into(), |count| Shard::advice(count, index.missing()))
        )));
    }
    conclude(out.to_owned(), &grid, &index, SweepStatus::Finished, Session::default())
}

/// Writes the outputs, if the whole sweep has finished.
fn conclude(
    folder: PathBuf,
    grid: &Grid,
    index: &Index,
    status: SweepStatus,
    session: Session,
) -> Result<SweepOutcome, Fault> {
    let mut summary = SweepSummary::new(grid, index, status, session);
    if status == SweepStatus::Finished {
        folder::write_outputs(&folder, grid, index, &mut summary)?;
    }
    Ok(SweepOutcome { text: page::text(&summary), summary, folder, _temporary: None })
}
