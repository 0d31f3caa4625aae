//! What surrounds a coordinator's session: the job, its folder, its monitor, and telling whom it waits for.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use bytes::Bytes;
use fedsa_common::{Brief, Fault, FaultKind, Plan, Planner};
use fedsa_coordinator::server::{Overseer, Server};
use fedsa_coordinator::session::{self, Ending, Host, Phase, Session, Status};
use fedsa_coordinator::training::Training;
use fedsa_proto::spoken;

use super::NetworkOptions;
use super::crew::Crew;
use crate::folder::{Opening, RunFolder};
use crate::monitor::Monitor;
use crate::outcome::End;
use crate::{Job, JobPlanner, Outcome, RunOptions};

/// How long a wait for an absent agent lasts before it is mentioned, and the least time between two mentions.
const NOTICE: Duration = Duration::from_secs(1);
/// How often a wait that has not changed is mentioned, and how long a connected agent may work unremarked.
const REMINDER: Duration = Duration::from_secs(30);

pub(super) struct Coordination<'a> {
    job: &'a Job,
    options: &'a RunOptions,
    network: &'a NetworkOptions,
    planner: JobPlanner<'a>,
    monitor: Monitor,
    opening: Opening,
    /// The agents' processes, if they are this one's to look after.
    crew: Option<Crew>,
    last_notice: Option<(Instant, String)>,
}

impl<'a> Coordination<'a> {
    /// Locks and claims the job's folder.
    pub fn new(
        job: &'a Job,
        options: &'a RunOptions,
        network: &'a NetworkOptions,
        monitor: Monitor,
        crew: Option<Crew>,
    ) -> Result<Self, Fault> {
        let (planner, opening) = (JobPlanner::new(job)?, RunFolder::open(job, options)?);
        Ok(Self { job, options, network, planner, monitor, opening, crew, last_notice: None })
    }

    pub fn train(&mut self, server: &mut Server) -> Result<session::Outcome, Fault> {
        let (mut store, checkpoint) = (self.opening.store.take(), self.opening.checkpoint.take());
        let ended = server.run(self, store.as_mut(), checkpoint)?;
        // The folder stays locked until the result is in it.
        (self.opening.store, self.crew) = (store, None);
        self.publish(ended.status.clone());
        Ok(ended)
    }

    pub fn conclude(self, ended: session::Outcome) -> Result<Outcome, Fault> {
        let session::Outcome { ending, training, evaluations, status } = ended;
        if let Ending::Failed(fault @ Fault { kind: FaultKind::BadInput, .. }) = ending {
            return Err(fault);
        }
        let end = End {
            ending,
            trained: training.zip(self.planner.agreement()),
            features: None,
            evaluations: evaluations.into_iter().map(Option::unwrap_or_default).collect(),
            latencies: status.agents.iter().map(|agent| agent.latency).collect(),
            seconds: status.seconds,
            exact: status.exact,
        };
        end.conclude(self.job, self.monitor, self.opening.folder.as_ref())
    }

    fn publish(&self, status: Status) {
        *self.network.status.lock().unwrap_or_else(PoisonError::into_inner) = status;
    }

    fn say_whom_it_awaits(&mut self, status: &Status, names: &[String]) {
        let absent = status.awaited(names, false).filter(|_| status.waited >= NOTICE);
        let notice = match (absent, status.awaited(names, true).filter(|_| status.waited >= REMINDER)) {
            (Some(whom), _) => format!("waiting up to {} for {whom} to join", spoken(self.network.patience.wait)),
            (None, Some(whom)) if status.phase == Phase::Training => {
                format!("round {} is waiting for {whom}", status.round)
            }
            (None, Some(whom)) => format!("waiting for {whom}, still at work"),
            (None, None) => return,
        };
        let pause = |last: &String| if *last == notice { REMINDER } else { NOTICE };
        if self.last_notice.as_ref().is_none_or(|(when, last)| when.elapsed() >= pause(last)) {
            tracing::info!("{notice}");
            self.last_notice = Some((Instant::now(), notice));
        }
    }
}

impl Planner for Coordination<'_> {
    fn brief(&self, agent: usize) -> Brief {
        self.planner.brief(agent)
    }

    fn plan(&mut self, summaries: &[Bytes]) -> Result<(Plan, Bytes), Fault> {
        let planned = self.planner.plan(summaries)?;
        if let Some(agreement) = self.planner.agreement() {
            self.monitor.agreed(self.opening.folder.as_ref(), agreement);
        }
        if self.crew.is_none() {
            tracing::info!("every agent has joined");
        }
        Ok(planned)
    }
}

impl Host for Coordination<'_> {
    fn begin(&mut self, training: &Training, history: Option<&[u8]>) -> Result<(), Fault> {
        self.monitor.begin(training, history)
    }

    fn round_closed(&mut self, training: &Training, seconds: f64) -> Result<(), Fault> {
        self.monitor.round_closed(training, || seconds)
    }

    fn history(&mut self) -> Result<Vec<u8>, Fault> {
        self.monitor.save()
    }
}

impl Overseer for Coordination<'_> {
    fn watch(&mut self, session: &Session) -> Result<(), Fault> {
        let status = session.status();
        self.monitor.show(session.training(), &status);
        self.say_whom_it_awaits(&status, session.agents());
        self.crew.iter_mut().try_for_each(|crew| crew.tend(status.saved_round))?;
        self.publish(status);
        Ok(())
    }

    fn is_interrupted(&mut self) -> bool {
        self.options.is_interrupted()
    }
}
