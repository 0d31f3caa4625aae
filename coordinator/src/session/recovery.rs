//! Taking checkpoints and going back to them.
//!
//! Rounds are deterministic, so when an agent has lost its state everyone returns to the checkpoint and the redone
//! rounds give the same bits. Once a run is no longer exact that would gain nothing, and only the agent goes back.

use std::sync::Arc;

use fedsa_common::{Fault, Upload};

use super::seat::Stage;
use super::{Action, Ending, Host, Phase, Run, Session};
use crate::checkpoint::{Checkpoint, CheckpointTimer, SavedAgent};
use crate::training::Training;

impl Session {
    /// Every agent is ready: begins the rounds, or resumes them.
    pub(super) fn start(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        self.timer = CheckpointTimer::new(self.now, self.settings.checkpoint_every);
        let (None, Some(agreement)) = (&self.checkpoint, &self.agreement) else { return self.roll_back(host) };
        let training = Training::new(Arc::clone(&agreement.plan), self.largest_sample);
        host.begin(&training, None)?;
        self.set_training(training);
        self.snapshot(host)?;
        self.seats.iter_mut().filter(|seat| seat.stage == Stage::Prepared).for_each(|seat| seat.stage = Stage::InStep);
        self.go_on(host);
        Ok(())
    }

    fn set_training(&mut self, training: Training) {
        let (uploads, counted) = (vec![Upload::default(); self.seats.len()], vec![false; self.seats.len()]);
        self.run = Some(Run { training, uploads, counted, seconds_before: self.seconds, since: self.now });
    }

    /// A new process of this agent is ready, with the state of round 0.
    pub(super) fn rejoin(&mut self, host: &mut dyn Host, agent: usize) -> Result<(), Fault> {
        let needs_lost_state = self.exact && self.seats[agent].moved_on && self.phase != Phase::Evaluating;
        if needs_lost_state {
            let name = &self.settings.agents[agent];
            tracing::warn!("agent {name} has restarted, so all go back to round {}", self.checkpoint_round);
            self.roll_back(host)?;
        }
        Ok(())
    }

    fn roll_back(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        let (Some(checkpoint), Some(agreement)) = (self.checkpoint.clone(), &self.agreement) else {
            return Err(Fault::failed("there is no checkpoint to go back to"));
        };
        self.run = None;
        let training = Training::restore(Arc::clone(&agreement.plan), &checkpoint.training)?;
        host.begin(&training, Some(&checkpoint.observer))?;
        (self.epoch, self.checkpoint_round, self.seconds) = (self.epoch + 1, training.round(), checkpoint.seconds);
        self.set_training(training);
        for (seat, saved) in self.seats.iter_mut().zip(&checkpoint.agents) {
            seat.stage = seat.stage.min(Stage::Prepared);
            (seat.state, seat.moved_on, seat.holds_round) = (saved.state.clone(), false, None);
        }
        self.go_on(host);
        Ok(())
    }

    /// Asks for the states that have changed. A run that is not exact makes do with old ones from those absent or late.
    pub(super) fn gather_states(&mut self, host: &dyn Host) {
        let exact = self.exact;
        self.seats.await_where(|_, seat| {
            seat.moved_on && (exact || seat.link.is_some() && seat.stage == Stage::InStep && seat.pending.is_none())
        });
        self.open(host, Phase::Saving);
    }

    /// Writes a checkpoint, unless one of an exact run would lack an agent's state or hold nothing new.
    pub(super) fn take_checkpoint(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        let is_news = self.run.as_ref().is_some_and(|run| run.training.round() > self.checkpoint_round);
        if is_news && !(self.exact && self.seats.iter().any(|seat| seat.moved_on)) {
            self.snapshot(host)?;
            self.actions.extend(self.checkpoint.clone().map(Action::Write));
            self.writes.push(self.opened);
        } else {
            self.timer.record(self.now, std::time::Duration::ZERO);
        }
        Ok(())
    }

    /// Makes the present the point to go back to.
    fn snapshot(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        let Some(run) = &self.run else { return Ok(()) };
        let saved = |seat: &super::seat::Seat| SavedAgent { state: seat.state.clone(), digest: seat.offered_digest };
        // Two at once could be a lot of memory.
        self.checkpoint = None;
        self.checkpoint = Some(Arc::new(Checkpoint {
            job: self.settings.job.clone(),
            training: run.training.save(),
            agents: self.seats.iter().map(saved).collect(),
            observer: host.history()?,
            seconds: self.seconds,
            exact: self.exact,
        }));
        self.checkpoint_round = run.training.round();
        Ok(())
    }

    pub(super) fn written(&mut self, written: Result<(), Fault>) -> Result<(), Fault> {
        let began = if self.writes.is_empty() { self.now } else { self.writes.remove(0) };
        self.timer.record(self.now, self.now.saturating_sub(began));
        written
    }

    /// Ends the run early, saving what can be saved without the agents.
    pub(super) fn abandon(&mut self, host: &mut dyn Host, ending: Ending) -> Result<(), Fault> {
        self.end(ending);
        self.take_checkpoint(host)
    }
}
