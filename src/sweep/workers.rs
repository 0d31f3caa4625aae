//! The threads that run a sweep's cells, and the progress that they show.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use fedsa_common::Fault;
use fedsa_report::format::count;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::ThreadPool;

use super::cell::Cell;
use super::grid::Grid;
use super::journal::Journal;
use super::problem::Recipe;
use super::queue::{Cells, Queue, Turn};
use super::{Session, Sweep};
use crate::RunOptions;

/// Where there is no bar, progress is logged this often.
const LOG_EVERY: Duration = Duration::from_secs(30);

type Wanted<'a> = &'a (dyn Fn(usize) -> bool + Sync);

pub(super) struct Work<'a> {
    pub request: &'a Sweep,
    pub grid: &'a Grid,
    pub journal: &'a Journal,
    /// Builds the problems, and runs the last cells on several threads each. Workers wait for one another, which
    /// its threads must not, so they are threads of their own.
    pub pool: &'a ThreadPool,
    pub options: &'a RunOptions,
}

impl<'a> Work<'a> {
    /// Runs the wanted cells into the journal, until they end or an interrupt comes.
    pub fn run(&self, mut problems: Vec<Recipe>, wanted: Wanted<'a>) -> Result<Session, Fault> {
        problems.retain(|recipe| self.cells(recipe, wanted).peek().is_some());
        let progress =
            Progress::new(problems.iter().flat_map(|recipe| self.cells(recipe, wanted)), self.options.progress);
        let threads = self.pool.current_num_threads();
        let mut session = Session { threads, problems: problems.len(), ..Session::default() };
        let queue = Queue::new(problems, threads);
        let shares: Vec<Result<Session, Fault>> = std::thread::scope(|scope| {
            let worker = || {
                let work = std::panic::AssertUnwindSafe(|| self.work(&queue, wanted, &progress));
                let share = std::panic::catch_unwind(work).unwrap_or_else(|_| Err(Fault::failed("a cell panicked")));
                share.inspect_err(|_| queue.close())
            };
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
            workers.into_iter().map(|worker| worker.join().expect("panics are caught")).collect()
        });
        progress.bar.finish_and_clear();
        self.journal.sync()?;
        for share in shares {
            let share = share?;
            session.cells += share.cells;
            session.samples += share.samples;
            session.training_seconds = session.training_seconds.max(share.training_seconds);
        }
        Ok(session)
    }

    fn cells(&self, recipe: &Recipe, wanted: Wanted<'a>) -> Cells<'a> {
        let grid = self.grid;
        let all = recipe
            .settings
            .clone()
            .into_iter()
            .flat_map(|(setting, cost)| grid.cells_of(setting).map(move |cell| (cell, cost)));
        let cells: Box<dyn Iterator<Item = _> + Send> = Box::new(all.filter(move |&(cell, _)| wanted(cell)));
        cells.peekable()
    }

    fn work(&self, queue: &Queue<'a>, wanted: Wanted<'a>, progress: &Progress) -> Result<Session, Fault> {
        let mut share = Session::default();
        while let Some(turn) = queue.next() {
            match turn {
                _ if self.options.is_interrupted() => queue.close(),
                Turn::Solve(recipe) => {
                    let cells = self.cells(&recipe, wanted);
                    queue.open(self.pool.install(|| recipe.solve(self.request, self.grid))?, cells);
                }
                Turn::Run { problem, cell, cost } => {
                    let Some(record) = (Cell { number: cell, problem: &problem, work: self, queue }).run()? else {
                        continue;
                    };
                    self.journal.append(&record)?;
                    share.cells += 1;
                    if let Some(last) = record.points.last() {
                        share.samples += last.samples;
                        share.training_seconds += last.seconds;
                    }
                    progress.advance(cost);
                }
            }
        }
        Ok(share)
    }
}

/// The bar moves by work rather than by cells, as the longest cells come first.
struct Progress {
    bar: ProgressBar,
    cost: f64,
    cells: usize,
    done: AtomicUsize,
    logged: AtomicU64,
}

impl Progress {
    const LENGTH: f64 = 1e12;

    fn new(cells: impl Iterator<Item = (usize, f64)>, shown: bool) -> Self {
        let (cells, cost) = cells.fold((0, 0.0), |(cells, total), (_, cost)| (cells + 1, total + cost));
        let bar = if shown { ProgressBar::new(Self::LENGTH as u64) } else { ProgressBar::hidden() };
        bar.set_style(ProgressStyle::with_template("{wide_bar} {msg}  {eta} left").expect("the template is valid"));
        bar.set_message(format!("0/{} cells", count(cells as u64)));
        Self { bar, cost, cells, done: AtomicUsize::new(0), logged: AtomicU64::new(0) }
    }

    fn advance(&self, cost: f64) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        let message = format!("{}/{} cells", count(done as u64), count(self.cells as u64));
        let period = self.bar.elapsed().as_secs() / LOG_EVERY.as_secs();
        if self.bar.is_hidden() && self.logged.fetch_max(period, Ordering::Relaxed) < period {
            tracing::info!("{message}");
        }
        self.bar.set_message(message);
        self.bar.inc((cost / self.cost * Self::LENGTH) as u64);
    }
}
