//! The gRPC driver of [`Participant`]s. Sites and cohorts are only ever called on the thread that calls [`join`].

mod dial;
mod line;

use std::collections::BTreeMap;
use std::time::Duration;

use fedsa_common::{Brief, Fault, Site};
use fedsa_proto::link::{PROTOCOL, Patience};
use fedsa_proto::wire::Hello;
use fedsa_proto::{Address, Credential, Inbox, Invite, Reactor, Request};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::participant::{Participant, Response, refusal};
use dial::Destination;
use line::{Arrival, Line};

/// How long an agent that is leaving waits for its last message to get out.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Who an agent is and where its coordinator is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    /// Its name in the spec.
    pub name: String,
    /// Where to dial.
    pub address: Address,
    /// `None` dials in plaintext, trusting whoever answers.
    pub credential: Option<Credential>,
}

impl From<Invite> for Ticket {
    fn from(Invite { name, address, credential, .. }: Invite) -> Self {
        Self { name, address, credential: Some(credential) }
    }
}

/// How [`join`] ended, if not with a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    /// The run has its answer.
    Finished,
    /// The caller asked to stop.
    Interrupted,
}

/// Takes part in a run as these agents, until it is over for all of them or fails for one.
///
/// Agents with the same coordinator share a connection, and all take turns on this thread. `interrupted` is asked
/// about ten times a second, between calls to the sites.
pub fn join(
    agents: Vec<(Ticket, Box<dyn Site>)>,
    patience: Patience,
    interrupted: &mut dyn FnMut() -> bool,
) -> Result<Parting, Fault> {
    let (tickets, sites): (Vec<Ticket>, Vec<_>) = agents.into_iter().unzip();
    let enrol = |(ticket, site): (&Ticket, _)| Participant::new(ticket.name.clone(), site);
    let mut participants: Vec<Participant> = tickets.iter().zip(sites).map(enrol).collect();
    let (mut reactor, mut inbox) = connect(tickets, patience)?;
    let (mut leaving, mut outcome) = (BTreeMap::new(), Ok(Parting::Finished));
    while leaving.len() < participants.len() {
        let (agent, request, replies, _unread) = match reactor.wait(inbox.next(None)) {
            Some(Arrival::Request(agent, request, replies, unread)) => (agent, request, replies, unread),
            Some(Arrival::Failure(fault)) => return Err(fault),
            None if interrupted() => return Ok(Parting::Interrupted),
            None => continue,
        };
        let is_finish = matches!(request, Request::Finish(_));
        let Response { reply, ending } = participants[agent].handle(request);
        if let Some(reply) = reply {
            // If the stream is gone, the request will come again on the next one.
            replies.try_send(reply).ok();
        }
        if let Some(ending) = ending {
            leaving.insert(agent, replies);
            outcome = outcome.and_then(|parting| ending.map(|()| parting));
            if !is_finish {
                break;
            }
        }
    }
    // The coordinator closes each stream once it has read the last reply.
    let closed = async {
        for replies in leaving.values() {
            replies.closed().await;
        }
    };
    reactor.wait(async { timeout(LAST_WORDS, closed).await }).ok();
    outcome
}

/// Fetches what the coordinator would tell these agents, and leaves having sent nothing but their Hellos.
/// Gives `None` if interrupted.
pub fn briefs(
    tickets: Vec<Ticket>,
    patience: Patience,
    interrupted: &mut dyn FnMut() -> bool,
) -> Result<Option<Vec<Brief>>, Fault> {
    let (names, mut briefs): (Vec<String>, _) =
        (tickets.iter().map(|ticket| ticket.name.clone()).collect(), BTreeMap::new());
    let (mut reactor, mut inbox) = connect(tickets, patience)?;
    while briefs.len() < names.len() {
        match reactor.wait(inbox.next(None)) {
            Some(Arrival::Request(agent, Request::Describe(brief), ..)) => drop(briefs.insert(agent, brief)),
            Some(Arrival::Request(agent, Request::Refuse(reason), ..)) => return Err(refusal(&names[agent], &reason)),
            Some(Arrival::Request(..)) => return Err(Fault::failed("the coordinator's run is over")),
            Some(Arrival::Failure(fault)) => return Err(fault),
            None if interrupted() => return Ok(None),
            None => {}
        }
    }
    Ok(Some(briefs.into_values().collect()))
}

/// Starts to dial. Agents are numbered as their tickets are.
fn connect(tickets: Vec<Ticket>, patience: Patience) -> Result<(Reactor, Inbox<Arrival>), Fault> {
    let mut lines = BTreeMap::<Destination, BTreeMap<usize, Hello>>::new();
    for (agent, Ticket { name, address, credential }) in tickets.into_iter().enumerate() {
        let (authority, token) = credential.map(|credential| (credential.authority, credential.token)).unzip();
        let hello = Hello { protocol: PROTOCOL, name, token: token.unwrap_or_default(), instance: rand::random() };
        lines.entry(Destination { address, authority }).or_default().insert(agent, hello);
    }
    let mut reactor = Reactor::new()?;
    let inbox = Inbox::new(&mut reactor);
    reactor.wait(async {
        for (destination, agents) in lines {
            tokio::spawn(Line { destination, agents, patience, reports: inbox.sender().clone() }.keep_up());
        }
    });
    Ok((reactor, inbox))
}
