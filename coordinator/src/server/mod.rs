//! The gRPC driver of a [`Session`]. All work happens on the calling thread, except writing checkpoints.

mod listener;
mod service;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use fedsa_common::Fault;
use fedsa_proto::{Inbox, Reactor, Reply, Request};
use tokio::time::Instant;

use crate::checkpoint::{Checkpoint, CheckpointStore};
use crate::credentials::Federation;
use crate::session::{Action, Event, Host, Link, Outcome, Session, Settings};
use listener::Door;
pub use listener::Port;
use service::{Arrival, Gate, Outlet};

/// How long after a run the coordinator stays for agents that have not heard of its end.
const LINGER: Duration = Duration::from_secs(30);

/// Whoever runs a server: a [`Host`] that also follows it live and may stop it.
pub trait Overseer: Host {
    /// Called about ten times a second. An error ends the run.
    fn watch(&mut self, session: &Session) -> Result<(), Fault>;

    /// Whether the user wants to stop. Asked as often.
    fn is_interrupted(&mut self) -> bool;
}

/// Where and how a coordinator listens.
pub struct Entrance {
    /// For agents.
    pub port: Port,
    /// `None` serves plaintext and believes every name.
    pub federation: Option<Federation>,
    /// For plaintext health checks.
    pub health: Option<Port>,
}

/// For the thread that waits on the disk.
enum Errand {
    Write(Checkpoint),
    Load,
}

/// A coordinator that is listening. Dropping it cuts every stream, which agents take for a crash.
pub struct Server {
    settings: Settings,
    outlets: BTreeMap<Link, Outlet>,
    inbox: Inbox<Arrival>,
    reactor: Reactor,
}

impl Server {
    /// Starts to accept agents.
    pub fn start(settings: Settings, entrance: Entrance) -> Result<Self, Fault> {
        // Each agent may take a descriptor, and the usual soft limit is 1,024. If this fails, accepting says so.
        rlimit::increase_nofile_limit(settings.agents.len() as u64 + 1024).ok();
        let mut reactor = Reactor::new()?;
        let inbox = Inbox::new(&mut reactor);
        reactor.wait(async {
            let Entrance { port, federation, health } = entrance;
            let (probes, patience) = (service::probes().await?, settings.patience);
            if let Some(health) = health {
                tokio::spawn(Door { routes: probes.clone(), tls: None, patience, agents: 0 }.serve(health.register()?));
            }
            let tls = federation.as_ref().map(Federation::tls).transpose()?.map(|tls| Arc::new(tls).into());
            let routes = probes.add_service(Gate::routes(settings.agents.clone(), federation, inbox.sender().clone()));
            tokio::spawn(Door { routes, tls, patience, agents: settings.agents.len() }.serve(port.register()?));
            Ok::<_, Fault>(())
        })?;
        Ok(Self { settings, outlets: BTreeMap::new(), inbox, reactor })
    }

    /// Runs the job to its end, going on from `checkpoint` if there is one. The agents are not yet told.
    ///
    /// Without a store, checkpoints are kept in memory, for agents that restart.
    pub fn run(
        &mut self,
        overseer: &mut dyn Overseer,
        mut store: Option<&mut CheckpointStore>,
        checkpoint: Option<Checkpoint>,
    ) -> Result<Outcome, Fault> {
        let session = Session::new(self.settings.clone(), checkpoint)?;
        let (disk, errands) = mpsc::channel();
        let (reports, mut in_memory) = (self.inbox.sender().clone(), None);
        let run_errands = move || {
            for errand in errands {
                let done = match (errand, &mut store) {
                    (Errand::Write(checkpoint), Some(store)) => Event::Written(store.save(&checkpoint)),
                    (Errand::Load, Some(store)) => Event::Loaded(store.load()),
                    (Errand::Write(checkpoint), None) => {
                        in_memory = Some(checkpoint);
                        Event::Written(Ok(()))
                    }
                    (Errand::Load, None) => Event::Loaded(Ok(in_memory.clone())),
                };
                reports.send(Arrival::Event(done, None)).ok();
            }
        };
        thread::scope(|scope| {
            thread::Builder::new()
                .name("checkpoints".into())
                .spawn_scoped(scope, run_errands)
                .map_err(Fault::failed)?;
            Ok(self.drive(session, overseer, disk))
        })
    }

    fn drive(&mut self, mut session: Session, overseer: &mut dyn Overseer, disk: mpsc::Sender<Errand>) -> Outcome {
        let (start, mut actions) = (Instant::now(), Vec::new());
        while !session.is_over() {
            let event = self.next_event(session.next_deadline().and_then(|deadline| start.checked_add(deadline)));
            let is_tick = matches!(event, Event::Tick);
            session.handle(overseer, start.elapsed(), event, &mut actions);
            if is_tick {
                if overseer.is_interrupted() {
                    session.handle(overseer, start.elapsed(), Event::Interrupted, &mut actions);
                } else if let Err(fault) = overseer.watch(&session) {
                    session.handle(overseer, start.elapsed(), Event::Failed(fault), &mut actions);
                }
            }
            for action in actions.drain(..) {
                match action {
                    Action::Send(link, request) => self.send(link, request, Some(session.reply_limit(link.agent))),
                    Action::Close(link) => drop(self.outlets.remove(&link)),
                    Action::Write(checkpoint) => drop(disk.send(Errand::Write(checkpoint))),
                    Action::Load => drop(disk.send(Errand::Load)),
                }
            }
        }
        session.into_outcome()
    }

    /// Tells the agents that the run is over, and waits up to 30 s for them to acknowledge it. That includes
    /// those marked in `expected` who are away, as they would otherwise keep dialling.
    pub fn finish(
        mut self,
        ending: &Result<(), Fault>,
        mut expected: Vec<bool>,
        interrupted: &mut dyn FnMut() -> bool,
    ) {
        let start = Instant::now();
        let finish = Request::Finish(ending.clone());
        for link in self.outlets.keys().copied().collect::<Vec<_>>() {
            self.send(link, finish.clone(), None);
        }
        let mut missing = expected.iter().filter(|&&expected| expected).count();
        while missing > 0 || !self.outlets.is_empty() {
            match self.next_event(None) {
                Event::Joined(link, _) => self.send(link, finish.clone(), None),
                Event::Replied(link, Reply::Farewell) => {
                    missing -= usize::from(std::mem::take(&mut expected[link.agent]));
                    self.outlets.remove(&link);
                }
                Event::Left(link) | Event::Garbled(link, _) => drop(self.outlets.remove(&link)),
                Event::Tick if start.elapsed() >= LINGER || interrupted() => break,
                _ => {}
            }
        }
        // Lets the last words on closed streams, such as a refusal, reach their sockets.
        self.reactor.wait(tokio::task::yield_now());
    }

    fn send(&mut self, link: Link, request: Request, reply_limit: Option<usize>) {
        let Some(outlet) = self.outlets.get(&link) else { return };
        if let Some(limit) = reply_limit {
            outlet.reply_limit.store(limit, Ordering::Relaxed);
        }
        if outlet.requests.try_send(request).is_err() {
            self.inbox.sender().send(Arrival::Event(Event::Left(link), None)).ok();
        }
    }

    fn next_event(&mut self, deadline: Option<Instant>) -> Event {
        match self.reactor.wait(self.inbox.next(deadline)) {
            None => Event::Tick,
            Some(Arrival::Event(event, _unread)) => event,
            Some(Arrival::Stream { link, instance, outlet }) => {
                self.outlets.insert(link, outlet);
                Event::Joined(link, instance)
            }
        }
    }
}
