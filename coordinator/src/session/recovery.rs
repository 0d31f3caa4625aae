//! Taking checkpoints and going back to them.
//!
//! Rounds are deterministic, so when an agent has lost its state everyone returns to the checkpoint and the redone
//! rounds give the same bits. Once a run is no longer exact that would gain nothing, and only the agent goes back.

use std::sync::Arc;
use std::time::Duration;

use fedsa_common::{Fault, Upload};

use super::seat::{Seat, Stage};
use super::{Action, Ending, Host, Phase, Run, Session};
use crate::checkpoint::{Checkpoint, CheckpointTimer, SavedAgent};
use crate::training::Training;

impl Session {
    /// Every agent is ready: begins the rounds, or resumes them.
    pub(super) fn start(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        self.timer = CheckpointTimer::new(self.now, self.settings.checkpoint_every);
        if let Some(checkpoint) = self.resume_from.take() {
            return self.go_back(host, Some(checkpoint));
        }
        self.seats.iter_mut().filter(|seat| seat.stage == Stage::Prepared).for_each(|seat| seat.stage = Stage::InStep);
        self.train_from(host, None)
    }

    /// A new process of this agent is ready, with the state of round 0.
    pub(super) fn rejoin(&mut self, agent: usize) {
        if self.exact && self.seats[agent].moved_on && matches!(self.phase, Phase::Training | Phase::Saving) {
            let name = &self.settings.agents[agent];
            tracing::warn!("agent {name} has restarted, so all go back to round {}", self.checkpoint_round);
            self.actions.push(Action::Load);
            self.wait_for_disk(Phase::Loading);
        }
    }

    pub(super) fn wait_for_disk(&mut self, phase: Phase) {
        self.seats.await_where(|_, _| false);
        (self.phase, self.opened) = (phase, self.now);
    }

    /// Returns everyone to a checkpoint, or without one to round 0.
    pub(super) fn go_back(&mut self, host: &mut dyn Host, checkpoint: Option<Checkpoint>) -> Result<(), Fault> {
        self.epoch += 1;
        for (agent, seat) in self.seats.iter_mut().enumerate() {
            let saved = checkpoint.as_ref().and_then(|checkpoint| checkpoint.agents.get(agent));
            seat.state = saved.map_or(&seat.first_state, |saved| &saved.state).clone();
            (seat.stage, seat.moved_on, seat.holds_round) = (seat.stage.min(Stage::Prepared), false, None);
        }
        self.train_from(host, checkpoint)
    }

    fn train_from(&mut self, host: &mut dyn Host, checkpoint: Option<Checkpoint>) -> Result<(), Fault> {
        let plan = Arc::clone(&self.agreement.as_ref().expect("agents are ready only once there is a plan").plan);
        self.run = None;
        let training = match &checkpoint {
            Some(checkpoint) => Training::restore(plan, &checkpoint.training)?,
            None => Training::new(plan, self.largest_sample),
        };
        host.begin(&training, checkpoint.as_ref().map(|checkpoint| &checkpoint.observer[..]))?;
        (self.checkpoint_round, self.seconds) =
            (training.round(), checkpoint.map_or(0.0, |checkpoint| checkpoint.seconds));
        let (uploads, counted) = (vec![Upload::default(); self.seats.len()], vec![false; self.seats.len()]);
        self.run = Some(Run { training, uploads, counted, seconds_before: self.seconds, since: self.now });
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

    /// Writes a checkpoint, unless it would hold nothing new, or lack a state that an exact run needs. Gives its size.
    pub(super) fn take_checkpoint(&mut self, host: &mut dyn Host) -> Result<usize, Fault> {
        let lacks_a_state = self.exact && self.seats.iter().any(|seat| seat.moved_on);
        let Some(training) =
            self.training().filter(|training| training.round() > self.checkpoint_round && !lacks_a_state)
        else {
            self.timer.record(self.now, Duration::ZERO);
            return Ok(0);
        };
        let saved = |seat: &Seat| SavedAgent { state: seat.state.clone(), digest: seat.offered_digest };
        let checkpoint = Checkpoint {
            job: self.settings.job.clone(),
            training: training.save(),
            agents: self.seats.iter().map(saved).collect(),
            observer: host.history()?,
            seconds: self.seconds,
            exact: self.exact,
        };
        let size = checkpoint.training.len();
        self.checkpoint_round = training.round();
        self.writes.push(self.opened);
        self.actions.push(Action::Write(checkpoint));
        Ok(size)
    }

    pub(super) fn written(&mut self, written: Result<(), Fault>) -> Result<(), Fault> {
        let began = if self.writes.is_empty() { self.now } else { self.writes.remove(0) };
        self.timer.record(self.now, self.now.saturating_sub(began));
        written
    }

    /// Ends the run early, saving what can be saved without the agents.
    pub(super) fn abandon(&mut self, host: &mut dyn Host, ending: Ending) -> Result<(), Fault> {
        self.end(ending);
        self.take_checkpoint(host).map(drop)
    }
}
