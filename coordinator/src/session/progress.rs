//! From one phase to the next, and when to stop waiting.

use std::sync::Arc;
use std::time::Duration;

use fedsa_common::{Fault, Upload};
use fedsa_proto::spoken;

use super::seat::{Pending, Seat};
use super::{Agreement, Ending, Host, Phase, Session};
use crate::training::Stop;

/// After an interrupt, how long the agents have to finish the round and send their states.
const LAST_ROUND: Duration = Duration::from_secs(2);
/// Rounds go on while a smaller checkpoint is written. A larger one should not share memory with a round's uploads.
const LARGE_CHECKPOINT: usize = 4 << 20;

impl Session {
    /// Closes each phase that has what it needs.
    pub(super) fn advance(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        loop {
            let complete = self.seats.awaited() == 0;
            match self.phase {
                Phase::Describing | Phase::Preparing | Phase::Loading | Phase::Evaluating
                    if self.interrupted.is_some() =>
                {
                    self.end(Ending::Interrupted);
                }
                Phase::Describing if complete => self.agree(host)?,
                Phase::Preparing if complete => self.start(host)?,
                Phase::Training if complete || self.may_close_short() => self.close_round(host)?,
                Phase::Saving if complete || self.is_overdue() => {
                    if self.take_checkpoint(host)? > LARGE_CHECKPOINT {
                        self.wait_for_disk(Phase::Writing);
                    } else {
                        self.go_on(host);
                    }
                }
                Phase::Writing if self.writes.is_empty() => self.go_on(host),
                Phase::Evaluating if complete => {
                    let stop = self.run.as_ref().and_then(|run| run.training.stop());
                    self.end(Ending::Stopped(stop.unwrap_or(Stop::Finished)));
                }
                _ => return Ok(()),
            }
        }
    }

    pub(super) fn open(&mut self, host: &dyn Host, phase: Phase) {
        (self.phase, self.opened) = (phase, self.now);
        self.ask_all(host);
    }

    fn agree(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        let summaries: Vec<_> = self.seats.iter_mut().map(|seat| std::mem::take(&mut seat.summary)).collect();
        let (plan, layout) = host.plan(&summaries)?;
        self.seats.iter_mut().for_each(|seat| seat.digest = Some(seat.offered_digest));
        self.agreement = Some(Agreement { routine: Arc::new(plan.routine.clone()), plan: Arc::new(plan), layout });
        self.seats.await_where(|_, _| true);
        self.open(host, Phase::Preparing);
        Ok(())
    }

    /// Between two rounds: opens the next, or winds up.
    pub(super) fn go_on(&mut self, host: &dyn Host) {
        let Some(run) = &mut self.run else { return };
        if self.interrupted.is_some() {
            self.end(Ending::Interrupted);
        } else if run.training.stop().is_some() {
            self.verdict = Some(Arc::new(run.training.answer().verdict));
            self.seats.await_where(|_, _| true);
            self.open(host, Phase::Evaluating);
        } else {
            run.counted.fill(false);
            let asked = run.training.order().asked;
            self.seats.await_where(|agent, _| asked[agent]);
            self.excused = self.lost().count();
            self.open(host, Phase::Training);
        }
    }

    /// How many uploads the open round has beyond its quorum, or `None` if it has no deadline and needs them all.
    fn beyond_quorum(&self) -> Option<isize> {
        let plan = self.run.as_ref()?.training.plan();
        let asked = plan.participation.deadline.map(|_| plan.participation.asked(plan.agents.len()))?;
        Some((asked - self.seats.awaited()) as isize - plan.participation.quorum.clamp(1, asked) as isize)
    }

    fn may_close_short(&self) -> bool {
        (self.is_overdue() || self.seats.awaited() == self.excused)
            && self.beyond_quorum().is_some_and(|spare| spare >= 0)
    }

    fn close_round(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        let Some(run) = &mut self.run else { return Ok(()) };
        self.exact &= self.seats.awaited() == 0;
        self.seconds = run.seconds_before + self.now.saturating_sub(run.since).as_secs_f64();
        run.training.close_round(&run.uploads, &run.counted);
        host.round_closed(&run.training, self.seconds)?;
        // Their memory is better spent on the next round's, which arrive in buffers of their own.
        run.uploads.fill_with(Upload::default);
        match run.training.stop() {
            Some(Stop::Diverged) => self.end(Ending::Stopped(Stop::Diverged)),
            Some(_) => self.gather_states(host),
            None if self.interrupted.is_some() => self.gather_states(host),
            None if self.writes.is_empty() && self.timer.is_due(self.now) => self.gather_states(host),
            None => self.go_on(host),
        }
        Ok(())
    }

    pub(super) fn overflowed(&mut self) {
        self.run.iter_mut().for_each(|run| run.training.overflowed());
        self.end(Ending::Stopped(Stop::Diverged));
    }

    fn is_lost(&self, seat: &Seat) -> bool {
        seat.link.is_none() && self.now.saturating_sub(seat.away_since) >= self.settings.patience.wait
    }

    /// The awaited agents that have been away for longer than the coordinator waits.
    fn lost(&self) -> impl Iterator<Item = usize> {
        (0..self.seats.len()).filter(|&agent| self.seats[agent].is_awaited() && self.is_lost(&self.seats[agent]))
    }

    pub(super) fn tick(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        self.grant_claims(host);
        if let Some(since) = self.interrupted {
            let hopeless =
                self.deadline().is_none() && self.seats.iter().any(|seat| seat.is_awaited() && seat.link.is_none());
            return if hopeless || self.now >= since + LAST_ROUND {
                self.abandon(host, Ending::Interrupted)
            } else {
                Ok(())
            };
        }
        let lost: Vec<usize> = self.lost().collect();
        let can_do_without = match self.phase {
            Phase::Describing | Phase::Preparing => false,
            Phase::Training => {
                self.excused = lost.len();
                self.beyond_quorum().is_some_and(|spare| spare + (self.seats.awaited() - lost.len()) as isize >= 0)
            }
            Phase::Saving | Phase::Writing | Phase::Loading => self.deadline().is_some(),
            Phase::Evaluating | Phase::Ended => {
                // The answer stands without their scores. Scoring itself may well outlast a round's deadline.
                let overdue = self.is_overdue();
                let is_scoring = |seat: &Seat| seat.pending == Some(Pending::Evaluate);
                self.seats.await_where(|_, seat| seat.is_awaited() && (!overdue || is_scoring(seat)));
                lost.iter().for_each(|&agent| self.seats.set_awaited(agent, false));
                true
            }
        };
        if lost.is_empty() || can_do_without { Ok(()) } else { self.abandon(host, Ending::Failed(self.gave_up(&lost))) }
    }

    fn gave_up(&self, lost: &[usize]) -> Fault {
        let whom = super::status::listed(lost.iter().map(|&agent| self.settings.agents[agent].as_str()));
        let trouble = lost.iter().find_map(|&agent| self.seats[agent].trouble.as_ref());
        Fault::failed(format!(
            "gave up after waiting {} for {whom}{}; the same command resumes, and --wait allows longer",
            spoken(self.settings.patience.wait),
            trouble.map(|fault| format!(" ({fault})")).unwrap_or_default()
        ))
    }
}
