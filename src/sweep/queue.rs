//! Hands out work so that no thread idles, while only a few problems stand in memory.

use std::iter::Peekable;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::problem::{Recipe, Solved};

/// The cells of one problem that are still to run, each with its cost.
pub(super) type Cells<'a> = Peekable<Box<dyn Iterator<Item = (usize, f64)> + Send + 'a>>;

pub(super) enum Turn {
    /// Solve this problem, then call [`Queue::open`].
    Solve(Recipe),
    Run {
        problem: Arc<Solved>,
        cell: usize,
        cost: f64,
    },
}

pub(super) struct Queue<'a> {
    state: Mutex<State<'a>>,
    opened: Condvar,
    threads: usize,
    width: AtomicUsize,
    closed: AtomicBool,
}

struct State<'a> {
    waiting: std::vec::IntoIter<Recipe>,
    solving: usize,
    /// Each has a cell left.
    open: Vec<(Arc<Solved>, Cells<'a>)>,
    workers: usize,
}

impl<'a> Queue<'a> {
    pub fn new(problems: Vec<Recipe>, threads: usize) -> Self {
        let state = State { waiting: problems.into_iter(), solving: 0, open: Vec::new(), workers: threads };
        Self {
            state: Mutex::new(state),
            opened: Condvar::new(),
            threads,
            width: AtomicUsize::new(1),
            closed: AtomicBool::new(false),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A cell if one is ready, else the next problem. A worker that gets nothing leaves its core to the others.
    pub fn next(&self) -> Option<Turn> {
        let mut state = self.lock();
        while !self.is_closed() {
            if let Some((problem, cells)) = state.open.first_mut() {
                let turn = cells.next().map(|(cell, cost)| Turn::Run { problem: problem.clone(), cell, cost });
                if cells.peek().is_none() {
                    drop(state.open.remove(0));
                }
                return turn;
            } else if let Some(recipe) = state.waiting.next() {
                state.solving += 1;
                return Some(Turn::Solve(recipe));
            } else if state.solving == 0 {
                break;
            }
            state = self.opened.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state.workers -= 1;
        self.width.store(self.threads / state.workers.max(1), Ordering::Relaxed);
        None
    }

    /// Offers the cells of a solved problem, which must be at least one.
    pub fn open(&self, problem: Solved, cells: Cells<'a>) {
        let mut state = self.lock();
        state.solving -= 1;
        state.open.push((Arc::new(problem), cells));
        self.opened.notify_all();
    }

    /// Stops all work, because one worker cannot go on.
    pub fn close(&self) {
        let _state = self.lock();
        self.closed.store(true, Ordering::Relaxed);
        self.opened.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    /// The threads that each running cell may use: one, until there are fewer cells left than cores.
    pub fn width(&self) -> usize {
        self.width.load(Ordering::Relaxed)
    }
}
