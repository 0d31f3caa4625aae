//! Where the thread that trains leaves snapshots for the one that serves.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use fedsa_report::REFRESH_SECONDS;
use tokio::sync::watch;

use super::snapshot::Snapshot;

/// How long a request waits for a new snapshot before it makes do with the old one.
const PATIENCE: Duration = Duration::from_secs(2);
/// A browser that has the page open asks for it again within this time.
const RELOAD: Duration = Duration::from_secs(REFRESH_SECONDS as u64 + 1);

struct Posted {
    snapshot: Arc<Snapshot>,
    good_until: Instant,
}

pub(super) struct Board {
    posted: watch::Sender<Posted>,
    wanted: AtomicBool,
    /// When a browser was last sent a page that reloads itself; `None` once it has one that does not.
    watched: Mutex<Option<Instant>>,
    viewed: Condvar,
}

impl Board {
    pub fn new(first: Snapshot) -> Self {
        let posted = watch::Sender::new(Posted { snapshot: Arc::new(first), good_until: Instant::now() });
        Self { posted, wanted: AtomicBool::new(false), watched: Mutex::new(None), viewed: Condvar::new() }
    }

    pub fn is_wanted(&self) -> bool {
        self.wanted.load(Ordering::Relaxed)
    }

    pub fn post(&self, snapshot: Snapshot, life: Duration) {
        self.wanted.store(false, Ordering::Relaxed);
        self.posted.send_replace(Posted { snapshot: Arc::new(snapshot), good_until: Instant::now() + life });
    }

    /// If a browser is due to reload, posts this for it and waits until it has come or is overdue.
    pub fn post_last(&self, snapshot: impl FnOnce() -> Snapshot) {
        let watched = self.watched.lock().unwrap_or_else(PoisonError::into_inner);
        if watched.is_some_and(|last| last.elapsed() < RELOAD) {
            self.post(snapshot(), 2 * RELOAD);
            drop(self.viewed.wait_timeout_while(watched, RELOAD, |watched| watched.is_some()));
        }
    }

    /// A fresh snapshot, or the newest there is while the other thread is too busy to take one.
    pub async fn read(&self) -> Arc<Snapshot> {
        let mut posted = self.posted.subscribe();
        if posted.borrow().good_until <= Instant::now() {
            self.wanted.store(true, Ordering::Relaxed);
            tokio::time::timeout(PATIENCE, posted.changed()).await.ok();
        }
        Arc::clone(&posted.borrow().snapshot)
    }

    /// A browser has been sent this snapshot's page.
    pub fn note_view(&self, snapshot: &Snapshot) {
        *self.watched.lock().unwrap_or_else(PoisonError::into_inner) = snapshot.is_live().then(Instant::now);
        self.viewed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_snapshot_is_asked_for_only_by_a_request_that_finds_none_fresh() {
        let drawn = |page: &str| Snapshot::drawn(page.into(), String::new());
        let board = Board::new(drawn("first"));
        assert!(!board.is_wanted());
        let trainer = async {
            assert!(board.is_wanted());
            board.post(drawn("second"), Duration::from_hours(1));
        };
        let (read, ()) = tokio::join!(biased; board.read(), trainer);
        assert_eq!(read.page(), "second");
        assert_eq!(board.read().await.page(), "second");
        assert!(!board.is_wanted());
        board.post_last(|| unreachable!("no browser has the page open"));
    }

    #[tokio::test]
    async fn an_open_page_is_waited_for_until_it_has_the_final_report() {
        let board = Arc::new(Board::new(Snapshot::default()));
        let mut posted = board.posted.subscribe();
        *board.watched.lock().unwrap() = Some(Instant::now() + Duration::from_hours(1));
        let trainer = Arc::clone(&board);
        let trainer = std::thread::spawn(move || trainer.post_last(|| Snapshot::drawn("final".into(), String::new())));
        posted.changed().await.unwrap();
        let last = board.read().await;
        assert_eq!(last.page(), "final");
        board.note_view(&last);
        trainer.join().unwrap();
        assert!(board.watched.lock().unwrap().is_none());
    }
}
