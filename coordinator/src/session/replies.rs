//! Checking what agents send, and taking it in. Nothing changes until a reply has passed.

use std::sync::Arc;

use fedsa_common::{AgentState, Description, Evaluation, Fault, FaultKind, Upload};
use fedsa_proto::Reply;

use super::seat::{Pending, Stage};
use super::{Host, Phase, Session};

/// Why a reply gets its sender refused.
type Checked = Result<(), String>;

impl Session {
    pub(super) fn take_reply(&mut self, host: &mut dyn Host, agent: usize, reply: Reply) -> Result<(), Fault> {
        if matches!(reply, Reply::Alive) {
            self.deny_claim(agent);
            return Ok(());
        }
        let checked = match (self.seats[agent].pending.take(), reply) {
            (
                Some(Pending::Round { epoch, round, sent }),
                Reply::Uploaded { epoch: its_epoch, round: its_round, upload },
            ) => {
                if (its_epoch, its_round) == (epoch, round) {
                    let seat = &mut self.seats[agent];
                    seat.answers += 1;
                    seat.answering_time += self.now.saturating_sub(sent);
                    self.take_upload(agent, epoch, round, upload)
                } else {
                    Err(format!("its upload for round {round} was refused, as it is marked for another round"))
                }
            }
            (Some(Pending::Round { epoch, round, .. }), Reply::Failed(fault)) if fault.kind == FaultKind::Diverged => {
                if self.is_open(epoch, round) {
                    self.overflowed();
                }
                Ok(())
            }
            (_, Reply::Failed(fault)) => return self.dismiss(host, agent, fault),
            (Some(Pending::Describe), Reply::Described(description)) => self.take_description(agent, description),
            (Some(Pending::Prepare), Reply::Ready { largest_sample, state }) => {
                self.take_readiness(agent, largest_sample, state);
                Ok(())
            }
            (Some(Pending::Restore { epoch } | Pending::Save { epoch }), Reply::Restored | Reply::Saved(_))
                if epoch != self.epoch =>
            {
                Ok(())
            }
            (Some(Pending::Restore { .. }), Reply::Restored) => {
                self.seats[agent].stage = Stage::InStep;
                Ok(())
            }
            (Some(Pending::Save { .. }), Reply::Saved(state)) => {
                self.keep_state(agent, state);
                self.answered(agent, Phase::Saving);
                Ok(())
            }
            (Some(Pending::Evaluate), Reply::Evaluated(evaluation)) => self.take_evaluation(agent, evaluation),
            _ => Err("it sent a message that was not asked for".into()),
        };
        match checked {
            Ok(()) => self.ask(host, agent),
            Err(reason) => self.refuse(host, agent, &reason)?,
        }
        Ok(())
    }

    fn answered(&mut self, agent: usize, phase: Phase) {
        if self.phase == phase {
            self.seats.set_awaited(agent, false);
        }
    }

    fn is_open(&self, epoch: u64, round: u64) -> bool {
        self.phase == Phase::Training
            && epoch == self.epoch
            && self.run.as_ref().is_some_and(|run| run.training.round() == round)
    }

    fn keep_state(&mut self, agent: usize, state: AgentState) {
        self.exact &= state.complete;
        (self.seats[agent].state, self.seats[agent].moved_on) = (state, false);
    }

    fn take_description(&mut self, agent: usize, Description { summary, digest }: Description) -> Checked {
        let seat = &mut self.seats[agent];
        if seat.digest.is_some_and(|known| known != digest) {
            return Err("its data has changed since this run began; give it the table that it started with, or start \
                        a new run with another --out"
                .into());
        }
        seat.stage = Stage::Described;
        if self.phase == Phase::Describing {
            (seat.summary, seat.offered_digest) = (summary, digest);
        }
        self.answered(agent, Phase::Describing);
        Ok(())
    }

    fn take_readiness(&mut self, agent: usize, largest_sample: f64, state: AgentState) {
        self.seats[agent].stage = Stage::Prepared;
        if self.phase != Phase::Preparing {
            return self.rejoin(agent);
        }
        self.largest_sample = self.largest_sample.max(largest_sample);
        self.seats[agent].first_state = state.clone();
        self.keep_state(agent, state);
        self.answered(agent, Phase::Preparing);
    }

    fn take_upload(&mut self, agent: usize, epoch: u64, round: u64, upload: Arc<Upload>) -> Checked {
        // An upload from before a rollback, or one that missed its deadline, is dropped.
        if let (true, Some(run)) = (self.is_open(epoch, round), &mut self.run) {
            let checked = upload.check(&run.training.plan().routine, run.training.order().wants_jacobian);
            checked.map_err(|why| format!("its upload for round {round} was refused, as {why}"))?;
            (run.uploads[agent], run.counted[agent]) = (Arc::unwrap_or_clone(upload), true);
            self.seats.set_awaited(agent, false);
        }
        if epoch == self.epoch {
            (self.seats[agent].moved_on, self.seats[agent].holds_round) = (true, Some(round));
        }
        Ok(())
    }

    fn take_evaluation(&mut self, agent: usize, evaluation: Arc<Evaluation>) -> Checked {
        let dim = self.verdict.as_ref().map_or(0, |verdict| verdict.theta.len());
        if ![0, dim].contains(&evaluation.mean_operator.len()) {
            return Err("its evaluation was refused, as it has the wrong length".into());
        }
        self.seats[agent].evaluation = Some(Arc::unwrap_or_clone(evaluation));
        self.answered(agent, Phase::Evaluating);
        Ok(())
    }
}
