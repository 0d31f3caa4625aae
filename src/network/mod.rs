//! Jobs over gRPC: a lone coordinator, agents that join one, and [`run`], which starts both on this machine.

mod coordination;
mod crew;
mod hosted;
mod process;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, TryRecvError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use fedsa_common::{Fault, Site};
use fedsa_coordinator::credentials::{Federation, Whereabouts};
use fedsa_coordinator::server::{Entrance, Server};
use fedsa_coordinator::session::{OnFault, Settings};

use crate::folder::RunFolder;
use crate::monitor::Monitor;
use crate::{Job, Outcome, RunOptions, Study};
use coordination::Coordination;
use crew::Crew;

pub use fedsa_agent::client::{Parting, Ticket, briefs, join};
pub use fedsa_coordinator::server::Port;
pub use fedsa_coordinator::session::{AgentStatus, Phase, Status};
pub use fedsa_proto::link::Patience;
pub use fedsa_proto::{Address, Credential, Invite};
pub(crate) use {crew::most_processes, hosted::host, process::Process, process::fork};

/// Where `coordinator` and `invite` keep credentials unless told otherwise.
pub const DEFAULT_CREDENTIALS: &str = ".fedsa/credentials";
/// How long a coordinator whose job had already ended listens for agents, who dial at least once a second.
const DISMISSAL: Duration = Duration::from_secs(5);

/// Options of every coordinator, alone or within [`run`].
#[derive(Clone, Debug, Default)]
pub struct NetworkOptions {
    /// How long to bear with agents.
    pub patience: Patience,
    /// Brought up to date about ten times a second, for other threads to read.
    pub status: Arc<Mutex<Status>>,
}

/// Where a lone coordinator listens, and whom it lets in.
#[derive(Debug)]
pub struct Listening {
    /// For agents. It is bound already, so that its address is known before anything blocks.
    pub port: Port,
    /// Where to serve plaintext health checks, if anywhere.
    pub health: Option<Port>,
    /// Whom it lets in.
    pub security: Security,
}

/// How agents are told from strangers.
#[derive(Clone, Debug)]
pub enum Security {
    /// TLS, and an invite for each agent. Those that are missing are made.
    Invites {
        /// The folder that holds them.
        credentials: PathBuf,
        /// The address to put in them, if not the one listened on.
        advertise: Option<Address>,
    },
    /// Plaintext, and any caller may take any free name.
    Insecure,
}

/// How [`run`] starts its agents.
#[derive(Clone, Debug)]
pub struct Launch {
    /// A program and its first arguments that together act as the `fedsa` command.
    pub command: Vec<OsString>,
    /// How many processes share the agents. By default one for each core, and at least four.
    pub processes: Option<NonZeroUsize>,
}

fn settings(job: &Job, options: &RunOptions, network: &NetworkOptions, on_fault: OnFault) -> Settings {
    let (patience, checkpoint_every) = (network.patience, options.checkpoint_every);
    Settings { job: job.id.clone(), agents: job.agent_names(), patience, checkpoint_every, on_fault }
}

/// Runs a job with a coordinator in this process and agents in others, over TLS on loopback.
///
/// A run that diverges, fails or is interrupted is still an [`Outcome`]. No agent process outlives the call.
pub fn run(job: &Job, options: &RunOptions, network: &NetworkOptions, launch: &Launch) -> Result<Outcome, Fault> {
    run_with_sites(job, options, network, launch, BTreeMap::new())
}

/// As [`run`], but the agents named in `sites` get no process: they take turns on a thread of this one. With any such,
/// the exact answer is out of reach.
pub fn run_with_sites(
    job: &Job,
    options: &RunOptions,
    network: &NetworkOptions,
    launch: &Launch,
    sites: BTreeMap<String, Box<dyn Site>>,
) -> Result<Outcome, Fault> {
    run_with_processes(job, options, network, launch, sites, Vec::new())
}

/// As [`run_with_sites`], with processes that are `waiting` for agents to host.
pub(crate) fn run_with_processes(
    job: &Job,
    options: &RunOptions,
    network: &NetworkOptions,
    launch: &Launch,
    mut sites: BTreeMap<String, Box<dyn Site>>,
    waiting: Vec<Process>,
) -> Result<Outcome, Fault> {
    RunFolder::refuse_unknown_code(job, options)?;
    if let Some(outcome) = RunFolder::finished(job, options)? {
        return Ok(outcome);
    }
    let port = Port::bind("127.0.0.1:0")?;
    let address = Address::try_from(port.address())?;
    tracing::debug!("listening on {address}");
    let (federation, credentials) = Federation::ephemeral(&job.agent_names())?;
    let (mut guests, mut others) = (Vec::new(), Vec::new());
    for (agent, credential) in job.spec.agents.iter().zip(credentials) {
        let ticket = Ticket { name: agent.name.clone(), address: address.clone(), credential: Some(credential) };
        match sites.remove(&agent.name) {
            Some(site) => guests.push((ticket, site)),
            None => others.push((agent, ticket)),
        }
    }
    if let Some(name) = sites.keys().next() {
        return Err(Fault::bad_input(format!("the spec has no agent {name:?}")));
    }
    let entrance = Entrance { port, federation: Some(federation), health: None };
    let mut server = Server::start(settings(job, options, network, OnFault::Fail), entrance)?;
    // They start up while the exact answer is found.
    let crew = Crew::start(job, launch, waiting, &others, network.patience)?;
    let mut monitor = Monitor::new(job, options)?;
    if guests.is_empty() {
        let study = Study::new(job)?;
        monitor.aim_at(study.root_within(&study.plan(&job.spec)?))?;
    }
    let mut coordination = Coordination::new(job, options, network, monitor, Some(crew))?;
    let ended = if guests.is_empty() {
        coordination.train(&mut server)
    } else {
        // Their faults reach the coordinator as any agent's do. The channel closes when `train` returns.
        let (training, over) = mpsc::channel::<()>();
        let host = move || join(guests, network.patience, &mut || over.try_recv() == Err(TryRecvError::Disconnected));
        thread::scope(|scope| {
            let _training = training;
            thread::Builder::new().name("agents".into()).spawn_scoped(scope, host).map_err(Fault::failed)?;
            coordination.train(&mut server)
        })
    };
    drop(server);
    coordination.conclude(ended?)
}

/// Coordinates a job for agents that are started elsewhere. It opens none of their tables.
///
/// Called within a rayon pool, it averages a long θ on that pool's threads.
///
/// A run that diverges, fails or is interrupted is still an [`Outcome`].
pub fn coordinate(
    job: &Job,
    options: &RunOptions,
    network: &NetworkOptions,
    listening: Listening,
) -> Result<Outcome, Fault> {
    if let Some(outcome) = RunFolder::finished(job, options)? {
        dismiss(job, options, network, listening, &outcome)?;
        return Ok(outcome);
    }
    let Listening { port, health, security } = listening;
    // This takes the folder's lock, so that a second coordinator stops before it touches the first one's invites.
    let mut coordination = Coordination::new(job, options, network, Monitor::new(job, options)?, None)?;
    let federation = match &security {
        Security::Invites { credentials, advertise } => Some(admit(job, credentials, advertise.as_ref(), &port)?),
        Security::Insecure => {
            tracing::warn!("serving plaintext: anyone who can reach this port can read the job and join it");
            None
        }
    };
    health.iter().for_each(|health| tracing::info!("health checks are served on {}", health.address()));
    tracing::info!("listening on {}", port.address());
    let mut server =
        Server::start(settings(job, options, network, OnFault::Wait), Entrance { port, federation, health })?;

    let ended = coordination.train(&mut server)?;
    // An agent that gave no scores has been waited for already.
    let expected = ended.evaluations.iter().map(Option::is_some).collect();
    let outcome = coordination.conclude(ended);
    let news = match &outcome {
        // The agents keep dialling, as the same command resumes.
        Ok(Outcome { result, .. }) if result.status == fedsa_report::Status::Interrupted => return outcome,
        Ok(outcome) => news_of(outcome),
        Err(fault) => Err(fault.clone()),
    };
    server.finish(&news, expected, &mut || options.is_interrupted());
    outcome
}

fn news_of(Outcome { result, .. }: &Outcome) -> Result<(), Fault> {
    if result.status.is_success() { Ok(()) } else { Err(Fault::failed(result.message.as_deref().unwrap_or_default())) }
}

/// Tells the agents of a job that had already ended. They are still dialling if they were started along with this
/// process, or if the last one died just after it wrote the result.
fn dismiss(
    job: &Job,
    options: &RunOptions,
    network: &NetworkOptions,
    Listening { port, health, security }: Listening,
    outcome: &Outcome,
) -> Result<(), Fault> {
    let federation = match &security {
        Security::Invites { credentials, .. } if !credentials.exists() => return Ok(()),
        Security::Invites { credentials, .. } => Some(Federation::open(credentials)?),
        Security::Insecure => None,
    };
    tracing::info!("the job has already ended; agents are told so on {}", port.address());
    let server = Server::start(settings(job, options, network, OnFault::Wait), Entrance { port, federation, health })?;
    let (start, everyone) = (Instant::now(), vec![true; job.spec.agents.len()]);
    server.finish(&news_of(outcome), everyone, &mut || options.is_interrupted() || start.elapsed() >= DISMISSAL);
    Ok(())
}

/// Opens the federation, making the invites that it lacks.
fn admit(job: &Job, credentials: &Path, advertise: Option<&Address>, port: &Port) -> Result<Federation, Fault> {
    let whereabouts = match (advertise, port.address()) {
        (Some(address), _) => Whereabouts::Advertised(address.clone()),
        (None, bound) if bound.ip().is_unspecified() => {
            let own = format!("{}:{}", gethostname::gethostname().to_string_lossy(), bound.port());
            let unfit = |_| Fault::bad_input("this machine's host name cannot be dialled; give --advertise HOST:PORT");
            Whereabouts::Listening(own.parse().map_err(unfit)?)
        }
        (None, bound) => Whereabouts::Listening(bound.try_into()?),
    };
    let federation = Federation::open(credentials)?;
    let mut written = 0;
    for agent in &job.spec.agents {
        written += u64::from(federation.invite(&agent.name, &whereabouts, false)?);
    }
    if written > 0 {
        let (Whereabouts::Advertised(address) | Whereabouts::Listening(address)) = whereabouts;
        tracing::info!(
            "wrote {} for {address} in {}; copy each to its agent and run `fedsa agent --invite FILE` there",
            fedsa_report::format::counted(written, "invite"),
            credentials.display()
        );
    }
    Ok(federation)
}

/// The address that an agent was told to dial. A scheme at odds with `insecure` is refused, so that nobody is mistaken
/// about TLS.
pub fn dialled(given: &str, insecure: bool) -> Result<Address, Fault> {
    match (given.trim_end_matches('/').split_once("://"), insecure) {
        (Some(("http", _)), false) => Err(Fault::bad_input(
            "an http:// address is plaintext, which needs --insecure and --name; with an invite, give just HOST:PORT",
        )),
        (Some(("https", _)), true) => Err(Fault::bad_input("an https:// address needs --invite, not --insecure")),
        (Some(("http" | "https", address)), _) => address.parse(),
        _ => given.parse(),
    }
}

/// One agent's invite file.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Invitation {
    /// The agent's name.
    pub name: String,
    /// Where the file is.
    pub path: PathBuf,
    /// Whether it is new or has changed, so that the agent needs a copy.
    pub written: bool,
}

/// Makes the invites that `credentials` lacks for these agents, with new tokens for those in `replace`.
pub fn invite(
    names: &[String],
    credentials: &Path,
    address: &Address,
    replace: &[String],
) -> Result<Vec<Invitation>, Fault> {
    if let Some(unknown) = replace.iter().find(|name| !names.contains(name)) {
        return Err(Fault::bad_input(format!("the spec has no agent {unknown:?} whose invite could be replaced")));
    }
    let (federation, whereabouts) = (Federation::open(credentials)?, Whereabouts::Advertised(address.clone()));
    let invite = |name: &String| {
        let written = federation.invite(name, &whereabouts, replace.contains(name))?;
        Ok(Invitation { name: name.clone(), path: Federation::invite_path(credentials, name), written })
    };
    names.iter().map(invite).collect()
}
