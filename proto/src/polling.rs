//! When to poll for a message rather than sleep until it comes.

use std::time::{Duration, Instant};

/// After a wait shorter than this, the next one polls for as long before it sleeps. Waking an idle core takes about as
/// long as a short round does, so this gains a third on fast links and costs nothing on slow ones.
const EAGERNESS: Duration = Duration::from_micros(200);
/// Giving way for longer than this means that another program took a whole time slice. A sleeper would have been woken
/// ahead of it, so polling then rests for the second figure times as long.
const CROWDED: Duration = Duration::from_millis(1);
const REST: u32 = 200;
/// A process that was merely suspended must not rest for hours.
const LONGEST_REST: Duration = Duration::from_secs(2);

/// What the waits so far have shown.
#[derive(Default)]
pub(crate) struct Polling {
    was_short: bool,
    rests_until: Option<Instant>,
}

impl Polling {
    /// Awaits `future`. While polling, it gives way to other tasks and processes.
    pub async fn wait<T>(&mut self, future: impl Future<Output = T>) -> T {
        let (began, mut future) = (Instant::now(), std::pin::pin!(future));
        let mut now = began;
        let output = loop {
            if !self.polls(began, now) {
                break future.await;
            }
            tokio::select! {
                biased;
                output = &mut future => break output,
                () = tokio::task::yield_now() => {}
            }
            let before = Instant::now();
            std::thread::yield_now();
            now = Instant::now();
            self.gave_way(before, now);
        };
        self.was_short = began.elapsed() < EAGERNESS;
        output
    }

    fn polls(&self, began: Instant, now: Instant) -> bool {
        self.was_short && now - began < EAGERNESS && self.rests_until.is_none_or(|until| now >= until)
    }

    fn gave_way(&mut self, from: Instant, to: Instant) {
        if to - from > CROWDED {
            self.rests_until = Some(to + LONGEST_REST.min((to - from) * REST));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polling_rests_after_losing_a_time_slice_and_then_resumes() {
        let (start, mut polling) = (Instant::now(), Polling { was_short: true, rests_until: None });
        let at = |microseconds| start + Duration::from_micros(microseconds);
        polling.gave_way(start, at(50));
        assert!(polling.polls(start, at(50)) && !polling.polls(start, at(250)));
        polling.gave_way(start, at(3_000));
        assert_eq!([600_000, 604_000].map(|later| polling.polls(at(later), at(later))), [false, true]);
    }
}
