//! A coordinator, its agents, their links and a disk, all in one thread on a virtual clock.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use fedsa_agent::participant::Participant;
use fedsa_common::{Brief, Fault, Plan, Planner, Site};
use fedsa_coordinator::checkpoint::Checkpoint;
use fedsa_coordinator::session::{Action, Event, Host, Link, Outcome, Session, Settings, Status};
use fedsa_coordinator::training::Training;
use fedsa_proto::{Decoder, Framed, Reply, Request};

/// What is needed to start, and to restart, each process of a job.
pub struct Cast {
    pub settings: Settings,
    pub planner: Box<dyn Fn() -> Box<dyn Planner>>,
    pub site: Box<dyn Fn(usize) -> Box<dyn Site>>,
}

/// Keeps a hash of every θ̄ so far, which must come out the same however often the run goes back.
pub struct Recorder {
    planner: Box<dyn Planner>,
    pub trail: Vec<u8>,
}

impl Planner for Recorder {
    fn brief(&self, agent: usize) -> Brief {
        self.planner.brief(agent)
    }

    fn plan(&mut self, summaries: &[Bytes]) -> Result<(Plan, Bytes), Fault> {
        self.planner.plan(summaries)
    }
}

impl Host for Recorder {
    fn begin(&mut self, _: &Training, history: Option<&[u8]>) -> Result<(), Fault> {
        self.trail = history.unwrap_or_default().to_vec();
        Ok(())
    }

    fn round_closed(&mut self, training: &Training, _: f64) -> Result<(), Fault> {
        self.trail.extend(training.theta().iter().flat_map(|value| value.to_le_bytes()));
        self.trail = blake3::hash(&self.trail).as_bytes().to_vec();
        Ok(())
    }

    fn history(&mut self) -> Result<Vec<u8>, Fault> {
        Ok(self.trail.clone())
    }
}

/// One process of an agent.
pub struct Process {
    pub agent: usize,
    participant: Participant,
    pub wire: Option<usize>,
    pub frozen: bool,
    /// Set once it has exited or been killed.
    pub ending: Option<Result<(), Fault>>,
}

/// One stream. `None` in a queue is the news that it has ended.
pub struct Wire {
    pub link: Link,
    pub down: VecDeque<Option<Request>>,
    pub up: VecDeque<Event>,
    pub severed: bool,
}

pub struct World<'a> {
    cast: &'a Cast,
    pub now: Duration,
    /// Absent while the coordinator is down.
    session: Option<Session>,
    session_began: Duration,
    pub recorder: Recorder,
    pub processes: Vec<Process>,
    /// By serial.
    pub wires: Vec<Wire>,
    /// What the disk has been asked to do.
    errands: VecDeque<Action>,
    pub disk: Vec<Checkpoint>,
    pub disk_is_full: bool,
}

impl<'a> World<'a> {
    /// A coordinator and a process for each agent, numbered as the agents are, that has not dialled yet.
    pub fn new(cast: &'a Cast) -> Self {
        let mut world = Self {
            cast,
            now: Duration::ZERO,
            session: None,
            session_began: Duration::ZERO,
            recorder: Recorder { planner: (cast.planner)(), trail: Vec::new() },
            processes: Vec::new(),
            wires: Vec::new(),
            errands: VecDeque::new(),
            disk: Vec::new(),
            disk_is_full: false,
        };
        world.start_coordinator();
        (0..cast.settings.agents.len()).for_each(|agent| _ = world.start_agent(agent));
        world
    }

    pub fn start_coordinator(&mut self) {
        self.recorder = Recorder { planner: (self.cast.planner)(), trail: Vec::new() };
        self.session = Some(Session::new(self.cast.settings.clone(), self.disk.last().cloned()).unwrap());
        self.session_began = self.now;
    }

    /// Ends the coordinator's process, over or not. What it had sent may still arrive.
    pub fn stop_coordinator(&mut self) -> Outcome {
        self.errands.clear();
        for wire in &mut self.wires {
            wire.severed = true;
            wire.up.clear();
            wire.down.push_back(None);
        }
        self.session.take().expect("the coordinator is up").into_outcome()
    }

    pub fn is_up(&self) -> bool {
        self.session.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.session.as_ref().is_some_and(Session::is_over)
    }

    pub fn status(&self) -> Status {
        self.session.as_ref().expect("the coordinator is up").status()
    }

    pub fn start_agent(&mut self, agent: usize) -> usize {
        self.start_agent_with(agent, (self.cast.site)(agent))
    }

    pub fn start_agent_with(&mut self, agent: usize, site: Box<dyn Site>) -> usize {
        let participant = Participant::new(self.cast.settings.agents[agent].clone(), site);
        self.processes.push(Process { agent, participant, wire: None, frozen: false, ending: None });
        self.processes.len() - 1
    }

    /// The coordinator hears of it only if `noticed`, as when the process dies but not its machine.
    pub fn kill(&mut self, process: usize, noticed: bool) {
        self.processes[process].ending = Some(Err(Fault::failed("killed")));
        self.hang_up(process, noticed);
    }

    /// The process drops its stream. What it had sent may still arrive.
    pub fn hang_up(&mut self, process: usize, noticed: bool) {
        if let Some(wire) = self.processes[process].wire.take().map(|wire| &mut self.wires[wire])
            && noticed
            && !wire.severed
        {
            wire.up.push_back(Event::Left(wire.link));
        }
    }

    /// Lets the process dial, or take one message. Says whether it did anything.
    pub fn run_agent(&mut self, number: usize) -> bool {
        let process = &mut self.processes[number];
        if process.frozen || process.ending.is_some() {
            return false;
        }
        let Some(wire) = process.wire.map(|wire| &mut self.wires[wire]) else {
            if self.session.is_some() {
                let link = Link { agent: process.agent, serial: self.wires.len() as u64 };
                process.wire = Some(self.wires.len());
                let up = [Event::Joined(link, number as u64)].into();
                self.wires.push(Wire { link, down: VecDeque::new(), up, severed: false });
            }
            return self.session.is_some();
        };
        match wire.down.pop_front() {
            None => return false,
            Some(None) => process.wire = None,
            Some(Some(request)) => {
                let response = process.participant.handle(through_the_wire(request));
                let reply = response.reply.filter(|_| !wire.severed).map(through_the_wire::<Reply>);
                wire.up.extend(reply.map(|reply| Event::Replied(wire.link, reply)));
                if response.ending.is_some() {
                    process.ending = response.ending;
                    self.hang_up(number, true);
                }
            }
        }
        true
    }

    /// Gives the coordinator the next thing on a stream. Says whether there was any.
    pub fn deliver(&mut self, wire: usize) -> bool {
        self.wires[wire].up.pop_front().map(|event| self.tell(event)).is_some()
    }

    /// Finishes the oldest write or load. Says whether there was any.
    pub fn run_disk(&mut self) -> bool {
        let done = match self.errands.pop_front() {
            None => return false,
            Some(Action::Write(_)) if self.disk_is_full => Event::Written(Err(Fault::failed("the disk is full"))),
            Some(Action::Write(checkpoint)) => {
                self.disk.push(checkpoint);
                Event::Written(Ok(()))
            }
            Some(_) => Event::Loaded(Ok(self.disk.last().cloned())),
        };
        self.tell(done);
        true
    }

    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        self.tell(Event::Tick);
    }

    pub fn tell(&mut self, event: Event) {
        let (Some(session), mut actions) = (&mut self.session, Vec::new()) else { return };
        session.handle(&mut self.recorder, self.now - self.session_began, event, &mut actions);
        for action in actions {
            let (link, message) = match action {
                Action::Send(link, request) => (link, Some(request)),
                Action::Close(link) => (link, None),
                errand => {
                    self.errands.push_back(errand);
                    continue;
                }
            };
            self.wires[link.serial as usize].down.push_back(message);
        }
    }

    /// Lets everything happen that takes no time, until nothing does or `round` is open.
    pub fn settle_until(&mut self, round: u64) {
        let mut moved = true;
        while std::mem::take(&mut moved) && self.status().round < round {
            (0..self.processes.len()).for_each(|process| moved |= self.run_agent(process));
            (0..self.wires.len()).for_each(|wire| moved |= self.deliver(wire));
            moved |= self.run_disk();
        }
    }

    pub fn settle(&mut self) {
        self.settle_until(u64::MAX);
    }

    /// Runs to the end, which must need no more time.
    pub fn finish(&mut self) -> Outcome {
        self.settle();
        assert!(self.is_over(), "{:?}", self.status());
        self.stop_coordinator()
    }
}

fn through_the_wire<M: Framed>(message: M) -> M {
    let (mut frames, mut decoder) = (VecDeque::new(), Decoder::default());
    message.into_frames(&mut frames);
    frames.into_iter().find_map(|frame| decoder.accept(frame, usize::MAX).unwrap()).unwrap()
}
