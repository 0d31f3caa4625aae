//! A networked run as a state machine: events and the time go in, actions come out. No I/O, no clock.
//!
//! The session knows how far each agent has come, and whenever one is connected and idle asks it for the next thing
//! that the run needs. An agent has at most one request open. So a reconnect, a restart and a rollback need no
//! paths of their own: each only lowers what is known of an agent, and the same requests follow.

mod admission;
mod progress;
mod recovery;
mod replies;
mod requests;
mod seat;
mod status;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fedsa_common::{Evaluation, Fault, Plan, Planner, Routine, Upload, Verdict};
use fedsa_proto::link::Patience;
use fedsa_proto::{Malformed, Reply, Request};

use crate::checkpoint::{Checkpoint, CheckpointTimer};
use crate::training::{Stop, Training};
use seat::Seats;
pub use status::{AgentStatus, Status};

/// What the coordinator's process brings to a session: the problem, and a record of progress.
pub trait Host: Planner {
    /// Training starts, or goes back, to this round. `history` is what [`Self::history`] gave then, if anything.
    fn begin(&mut self, training: &Training, history: Option<&[u8]>) -> Result<(), Fault>;

    /// A round has closed, `seconds` into the rounds.
    fn round_closed(&mut self, training: &Training, seconds: f64) -> Result<(), Fault>;

    /// What a checkpoint should keep of the record.
    fn history(&mut self) -> Result<Vec<u8>, Fault>;
}

/// How a session is run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The hash of the job, for checkpoints.
    pub job: String,
    /// The agents' names, in bytewise order.
    pub agents: Vec<String>,
    /// How long to bear with them.
    pub patience: Patience,
    /// The shortest time between two checkpoints.
    pub checkpoint_every: Duration,
    /// What an agent's fault or refusal leads to.
    pub on_fault: OnFault,
}

/// What to do when an agent reports a fault or is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFault {
    /// Wait for its site to mend it and join again, unless every agent has failed.
    Wait,
    /// End the run.
    Fail,
}

/// One stream of one agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    /// The agent's position in name order.
    pub agent: usize,
    /// Tells the stream from that agent's others.
    pub serial: u64,
}

/// Something that happened.
#[derive(Debug)]
pub enum Event {
    /// A stream proved its name. The number is that of the agent's process, drawn when it started.
    Joined(Link, u64),
    /// A whole message arrived.
    Replied(Link, Reply),
    /// What arrived was no message.
    Garbled(Link, Malformed),
    /// A stream ended.
    Left(Link),
    /// The oldest [`Action::Write`] is done.
    Written(Result<(), Fault>),
    /// [`Action::Load`] is done.
    Loaded(Result<Option<Checkpoint>, Fault>),
    /// Time passed. Due several times a second, and at [`Session::next_deadline`].
    Tick,
    /// The user wants to stop.
    Interrupted,
    /// The run cannot go on, for a reason outside the session.
    Failed(Fault),
}

/// Something for the driver to do.
#[derive(Debug)]
pub enum Action {
    /// Send a message.
    Send(Link, Request),
    /// End a stream, after what was sent on it.
    Close(Link),
    /// Store a checkpoint, then report [`Event::Written`].
    Write(Checkpoint),
    /// After any writes, read the newest whole checkpoint and report [`Event::Loaded`].
    Load,
}

/// What the coordinator is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// Waiting for every agent to join and sum up its table.
    #[default]
    Describing,
    /// Waiting for every agent to take in the plan.
    Preparing,
    /// Waiting for a round's uploads.
    Training,
    /// Gathering the agents' states for a checkpoint.
    Saving,
    /// Waiting for a large checkpoint to be written.
    Writing,
    /// Waiting for the checkpoint to go back to.
    Loading,
    /// Waiting for the agents to score the answer.
    Evaluating,
    /// Over.
    Ended,
}

/// Why a session ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// Training stopped by itself.
    Stopped(Stop),
    /// The user stopped it.
    Interrupted,
    /// It could not go on.
    Failed(Fault),
}

impl Ending {
    /// Whether there is an answer for the agents to score.
    pub fn has_answer(&self) -> bool {
        matches!(self, Self::Stopped(Stop::Finished | Stop::Converged))
    }
}

/// All that a session leaves.
pub struct Outcome {
    /// Why it ended.
    pub ending: Ending,
    /// Absent if the rounds never began.
    pub training: Option<Training>,
    /// Each agent's scores, if it gave them.
    pub evaluations: Vec<Option<Evaluation>>,
    /// How things stood at the end.
    pub status: Status,
}

/// What the agents were told before the first round.
struct Agreement {
    plan: Arc<Plan>,
    routine: Arc<Routine>,
    layout: Bytes,
}

/// The rounds under way.
struct Run {
    training: Training,
    /// The open round's uploads, a slot for each agent.
    uploads: Vec<Upload>,
    counted: Vec<bool>,
    /// The rounds had taken `seconds_before` at the time `since`.
    seconds_before: f64,
    since: Duration,
}

/// The coordinator's side of one run.
pub struct Session {
    settings: Settings,
    seats: Seats,
    phase: Phase,
    /// When the phase, or the round, began.
    opened: Duration,
    now: Duration,
    agreement: Option<Agreement>,
    largest_sample: f64,
    run: Option<Run>,
    epoch: u64,
    exact: bool,
    seconds: f64,
    /// How many of the agents that this round awaits have been gone so long that a deadline need not be sat out.
    excused: usize,
    /// What to go on from, kept only until the agents are ready.
    resume_from: Option<Checkpoint>,
    checkpoint_round: u64,
    timer: CheckpointTimer,
    /// For each checkpoint being written, when work on it began.
    writes: Vec<Duration>,
    interrupted: Option<Duration>,
    verdict: Option<Arc<Verdict>>,
    ending: Option<Ending>,
    actions: Vec<Action>,
}

impl Session {
    /// A session at time zero that will go on from `checkpoint`, if there is one.
    pub fn new(settings: Settings, checkpoint: Option<Checkpoint>) -> Result<Self, Fault> {
        let mut seats = Seats::new(settings.agents.len());
        if let Some(checkpoint) = &checkpoint {
            if checkpoint.job != settings.job || checkpoint.agents.len() != settings.agents.len() {
                return Err(Fault::bad_input("the checkpoint belongs to another job; choose another --out"));
            }
            seats.iter_mut().zip(&checkpoint.agents).for_each(|(seat, saved)| seat.digest = Some(saved.digest));
        }
        Ok(Self {
            seats,
            phase: Phase::Describing,
            opened: Duration::ZERO,
            now: Duration::ZERO,
            agreement: None,
            largest_sample: 0.0,
            run: None,
            epoch: 0,
            exact: checkpoint.as_ref().is_none_or(|checkpoint| checkpoint.exact),
            seconds: 0.0,
            excused: 0,
            resume_from: checkpoint,
            checkpoint_round: 0,
            timer: CheckpointTimer::new(Duration::ZERO, settings.checkpoint_every),
            writes: Vec::new(),
            interrupted: None,
            verdict: None,
            ending: None,
            actions: Vec::new(),
            settings,
        })
    }

    /// Takes in an event that happened at `now`, and appends what must be done to `actions`.
    pub fn handle(&mut self, host: &mut dyn Host, now: Duration, event: Event, actions: &mut Vec<Action>) {
        self.now = now;
        if let Err(fault) = self.react(host, event).and_then(|()| self.advance(host)) {
            self.end(Ending::Failed(fault));
        }
        actions.append(&mut self.actions);
    }

    fn react(&mut self, host: &mut dyn Host, event: Event) -> Result<(), Fault> {
        match event {
            Event::Written(written) => return self.written(written),
            Event::Interrupted => self.interrupted = self.interrupted.or(Some(self.now)),
            _ if self.phase == Phase::Ended => {}
            Event::Joined(link, instance) => self.join(host, link, instance),
            Event::Replied(link, reply) if self.is_current(link) => return self.take_reply(host, link.agent, reply),
            Event::Garbled(link, why) if self.is_current(link) => {
                return self.refuse(host, link.agent, &format!("its message was refused, as {why}"));
            }
            Event::Replied(..) => {}
            Event::Garbled(link, _) | Event::Left(link) => self.leave(host, link),
            Event::Loaded(checkpoint) => return self.go_back(host, checkpoint?),
            Event::Tick => return self.tick(host),
            Event::Failed(fault) => return self.abandon(host, Ending::Failed(fault)),
        }
        Ok(())
    }

    /// When a [`Event::Tick`] is due to the moment.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.deadline().filter(|&deadline| deadline > self.now)
    }

    /// Whether it has ended and its checkpoints are written.
    pub fn is_over(&self) -> bool {
        self.phase == Phase::Ended && self.writes.is_empty()
    }

    /// The agents' names, in order.
    pub fn agents(&self) -> &[String] {
        &self.settings.agents
    }

    /// The rounds so far, once they have begun.
    pub fn training(&self) -> Option<&Training> {
        self.run.as_ref().map(|run| &run.training)
    }

    /// What it came to.
    pub fn into_outcome(mut self) -> Outcome {
        Outcome {
            status: self.status(),
            ending: self.ending.unwrap_or(Ending::Interrupted),
            training: self.run.map(|run| run.training),
            evaluations: self.seats.iter_mut().map(|seat| seat.evaluation.take()).collect(),
        }
    }

    fn is_current(&self, link: Link) -> bool {
        self.seats[link.agent].link == Some(link)
    }

    /// When the open phase stops waiting, under a round deadline.
    fn deadline(&self) -> Option<Duration> {
        let allowed = self.training()?.plan().participation.deadline?;
        Some(self.opened.saturating_add(allowed))
    }

    fn is_overdue(&self) -> bool {
        self.deadline().is_some_and(|deadline| self.now >= deadline)
    }

    fn end(&mut self, ending: Ending) {
        self.phase = Phase::Ended;
        if !matches!(self.ending, Some(Ending::Failed(_))) {
            self.ending = Some(ending);
        }
    }
}
