//! Watches training: the history, the progress bar, the live page and the saved iterates. It never affects θ̄.

use std::num::NonZeroU64;

use fedsa_analysis::{NoRoot, Root};
use fedsa_common::Fault;
use fedsa_coordinator::session::Status;
use fedsa_coordinator::training::Training;
use fedsa_problems::Agreement;
use fedsa_report::{HistoryPoint, format};
use indicatif::{ProgressBar, ProgressStyle};

use crate::folder::RunFolder;
use crate::iterates::Iterates;
use crate::live::LivePage;
use crate::{Job, RunOptions};

pub(crate) struct Monitor {
    pub root: Option<Root>,
    /// Why there is no root, if one was looked for.
    pub no_root: Option<NoRoot>,
    pub history: Vec<HistoryPoint>,
    pub page: Option<LivePage>,
    next_point: u64,
    save_iterates: Option<NonZeroU64>,
    iterates: Option<Iterates>,
    wants_bar: bool,
    bar: ProgressBar,
}

/// The first round after `round` that enters the history. Each doubling of the rounds adds the same few points.
pub(crate) fn next_recorded(round: u64, dim: usize) -> u64 {
    // A point costs a pass over θ, which for a large table is many rounds' work.
    let per_doubling = if dim > 20_000 { 4 } else { 32 };
    let spacing = 1 << (round / per_doubling).max(1).ilog2();
    (round / spacing + 1) * spacing
}

impl Monitor {
    /// Starts the live page, if one was asked for.
    pub fn new(job: &Job, options: &RunOptions) -> Result<Self, Fault> {
        Ok(Self {
            root: None,
            no_root: None,
            history: Vec::new(),
            page: options.http.as_ref().map(|showing| LivePage::start(job, showing)).transpose()?,
            next_point: 0,
            save_iterates: options.save_iterates,
            iterates: None,
            wants_bar: options.progress,
            bar: ProgressBar::hidden(),
        })
    }

    /// Measures errors against this root. Fails if the problem is known to have none.
    pub fn aim_at(&mut self, root: Result<Root, NoRoot>) -> Result<(), Fault> {
        match root {
            Ok(root) => self.root = Some(root),
            Err(none @ NoRoot::Separable) => return Err(Fault::failed(none)),
            Err(reason) => self.no_root = Some(reason),
        }
        Ok(())
    }

    /// Says what θ means, and where iterates go if they were asked for. Call it before [`Self::begin`].
    pub fn agreed(&mut self, folder: Option<&RunFolder>, agreement: &Agreement) {
        self.page.iter_mut().for_each(|page| page.agreed(agreement));
        let (wanted, layout) = (folder.zip(self.save_iterates), &agreement.layout);
        self.iterates =
            wanted.map(|(folder, every)| Iterates::new(folder.path().join("iterates.csv"), every, layout.clone()));
    }

    /// Training starts at, or goes back to, a round at which [`Self::save`] gave `saved`.
    pub fn begin(&mut self, training: &Training, saved: Option<&[u8]>) -> Result<(), Fault> {
        let damaged = |_| Fault::failed("the checkpoint's history is damaged; choose another --out");
        let (history, iterates_length) = saved.map_or(Ok(Default::default()), postcard::from_bytes).map_err(damaged)?;
        self.history = history;
        if self.history.is_empty() {
            self.record(training, 0.0);
        }
        self.next_point = next_recorded(training.round(), training.theta().len());
        self.iterates.iter_mut().try_for_each(|iterates| iterates.begin(training, iterates_length))?;
        if self.wants_bar && self.bar.is_hidden() {
            self.bar = progress_bar(training.plan().rounds);
            self.bar.set_position(training.round());
            self.bar.reset_eta();
        }
        Ok(())
    }

    /// `seconds` is only asked for now and then, as reading the clock would show in a short round.
    #[inline]
    pub fn round_closed(&mut self, training: &Training, seconds: impl FnOnce() -> f64) -> Result<(), Fault> {
        if training.round() >= self.next_point || training.stop().is_some() {
            self.record(training, seconds());
        }
        self.iterates.as_mut().map_or(Ok(()), |iterates| iterates.round_closed(training))
    }

    fn record(&mut self, training: &Training, seconds: f64) {
        let round = training.round();
        self.next_point = next_recorded(round, training.theta().len());
        self.history.pop_if(|last| last.round == round);
        let relative_error = self.root.as_ref().map(|root| root.relative_error(&training.current()));
        let point = HistoryPoint {
            round,
            samples: training.samples(),
            seconds,
            update_size: training.update_size(),
            relative_error,
        };
        tracing::debug!(round, update_size = point.update_size, relative_error, "round closed");
        self.history.push(point);
    }

    /// Moves the progress bar, and answers whoever waits for the live page.
    pub fn show(&self, training: Option<&Training>, status: &Status) {
        self.page.iter().for_each(|page| page.attend(self, training, status));
        if let Some(last) = self.history.last().filter(|_| !self.bar.is_hidden()) {
            let (name, value) = last.relative_error.map_or(("update", last.update_size), |error| ("error", error));
            self.bar.set_message(format!("{name} {}", format::significant(value, 3)));
            self.bar.set_position(status.round);
        }
    }

    /// What a checkpoint keeps of it.
    pub fn save(&mut self) -> Result<Vec<u8>, Fault> {
        let iterates_length: u64 = self.iterates.as_mut().map_or(Ok(0), Iterates::flush)?;
        postcard::to_stdvec(&(&self.history, iterates_length)).map_err(Fault::failed)
    }

    /// Clears the bar and writes out what is buffered.
    pub fn finish(&mut self) -> Result<(), Fault> {
        self.bar.finish_and_clear();
        self.iterates.iter_mut().try_for_each(|iterates| iterates.flush().map(drop))
    }
}

fn progress_bar(rounds: Option<u64>) -> ProgressBar {
    let (bar, template) = match rounds {
        Some(rounds) => (ProgressBar::new(rounds), "{wide_bar} {human_pos}/{human_len} rounds  {msg}  {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {human_pos} rounds, until settled  {msg}  {elapsed}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_has_every_early_round_and_stays_short() {
        let rounds: Vec<u64> =
            std::iter::successors(Some(0), |&round| Some(next_recorded(round, 16))).take(1200).collect();
        assert!(rounds.iter().take(64).copied().eq(0..64));
        assert!(rounds[1199] > 1_000_000_000_000);
    }
}
