//! A single-threaded event loop that stays responsive while its thread computes.
//!
//! Handing each round to another thread would cost a short round a quarter of its time, and computing on the loop's
//! own thread would leave pings unanswered through a long one. So work stays on the calling thread, and a stand-in
//! thread runs the loop whenever it finds the caller away.

use std::pin::Pin;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::thread::{self, JoinHandle};

use fedsa_common::Fault;
use tokio::runtime::{self, Runtime};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, Sleep};

use crate::link::TICK;
use crate::polling::Polling;

/// The caller is running the loop.
const PRESENT: u8 = 0;
/// Nobody is.
const AWAY: u8 = 1;
/// The stand-in is.
const COVERED: u8 = 2;

#[derive(Default)]
struct Shift {
    caller: AtomicU8,
    relieved: Notify,
}

impl Shift {
    fn take(&self) {
        if self.caller.swap(PRESENT, Ordering::AcqRel) == COVERED {
            self.relieved.notify_one();
        }
    }
}

/// A tokio runtime whose tasks go on between calls to [`Reactor::wait`]. Dropping it ends them.
pub struct Reactor {
    shift: Arc<Shift>,
    /// Taken only when dropped.
    crew: Option<Crew>,
    polling: Polling,
}

struct Crew {
    runtime: Arc<Runtime>,
    stand_in: JoinHandle<()>,
    dismissal: mpsc::Sender<()>,
}

impl Reactor {
    /// Starts the loop and its stand-in.
    pub fn new() -> Result<Self, Fault> {
        let failed = |error| Fault::failed(format!("cannot start the event loop: {error}"));
        let runtime = Arc::new(runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?);
        let shift = Arc::new(Shift { caller: AtomicU8::new(AWAY), ..Shift::default() });
        let (dismissal, dismissed) = mpsc::channel();
        let stand_in = {
            let (runtime, shift) = (Arc::clone(&runtime), Arc::clone(&shift));
            thread::Builder::new().name("stand-in".into()).spawn(move || {
                while dismissed.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                    if shift.caller.compare_exchange(AWAY, COVERED, Ordering::AcqRel, Ordering::Acquire).is_ok() {
                        runtime.block_on(shift.relieved.notified());
                    }
                }
            })
        };
        Ok(Self {
            shift,
            polling: Polling::default(),
            crew: Some(Crew { runtime, stand_in: stand_in.map_err(failed)?, dismissal }),
        })
    }

    /// Runs the loop until `future` is done.
    pub fn wait<T>(&mut self, future: impl Future<Output = T>) -> T {
        self.shift.take();
        let runtime = &self.crew.as_ref().expect("the crew stays until the drop").runtime;
        let output = runtime.block_on(self.polling.wait(future));
        self.shift.caller.store(AWAY, Ordering::Release);
        output
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        self.shift.take();
        let Some(Crew { runtime, stand_in, dismissal }) = self.crew.take() else { return };
        drop(dismissal);
        stand_in.join().ok();
        // A plain drop would wait for a name lookup or a write that hangs.
        if let Some(runtime) = Arc::into_inner(runtime) {
            runtime.shutdown_background();
        }
    }
}

/// What a reactor's tasks report to its caller, with a tick every so often. Senders must bound what they queue.
pub struct Inbox<T> {
    sender: UnboundedSender<T>,
    arrivals: UnboundedReceiver<T>,
    /// One timer, moved only when it must ring sooner, so that short rounds do not touch it.
    alarm: Pin<Box<Sleep>>,
}

impl<T> Inbox<T> {
    /// An empty inbox.
    pub fn new(reactor: &mut Reactor) -> Self {
        let (sender, arrivals) = unbounded_channel();
        reactor.wait(async { Self { sender, arrivals, alarm: Box::pin(tokio::time::sleep(TICK)) } })
    }

    /// For tasks and threads to report with.
    pub fn sender(&self) -> &UnboundedSender<T> {
        &self.sender
    }

    /// The next report, or `None` for a tick, which also comes at `deadline`.
    pub async fn next(&mut self, deadline: Option<Instant>) -> Option<T> {
        if let Some(deadline) = deadline.filter(|&deadline| deadline < self.alarm.deadline()) {
            self.alarm.as_mut().reset(deadline);
        }
        std::future::poll_fn(|context| {
            // The alarm goes first, so that a flood of messages cannot hold off a deadline or a signal.
            if self.alarm.as_mut().poll(context).is_ready() {
                self.alarm.as_mut().reset(Instant::now() + TICK);
                return Poll::Ready(None);
            }
            self.arrivals.poll_recv(context)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_run_while_the_caller_is_busy_and_the_caller_gets_the_loop_back() {
        let mut reactor = Reactor::new().unwrap();
        let runtime = reactor.wait(async { runtime::Handle::current() });
        for turn in 0..3 {
            let (sender, receiver) = mpsc::channel();
            runtime.spawn(async move { sender.send(turn) });
            assert_eq!(receiver.recv(), Ok(turn));
            assert_eq!(reactor.wait(runtime.spawn(async move { turn + 1 })).unwrap(), turn + 1);
        }
    }
}
