//! The gRPC driver of [`Participant`]s. Sites and cohorts are only ever called on the thread that calls [`join`].

mod dial;
mod line;

use std::collections::BTreeMap;
use std::time::Duration;

use fedsa_common::{Fault, Site};
use fedsa_proto::link::{PROTOCOL, Patience};
use fedsa_proto::wire::Hello;
use fedsa_proto::{Address, Credential, Inbox, Invite, Reactor, Request};
use tokio::time::timeout;

use crate::participant::{Participant, Response};
use dial::Destination;
use line::{Arrival, Line};

/// How long an agent that is leaving waits for its last message to get out.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Who an agent is and where its coordinator is.
#[derive(Clone, Debug)]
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
    let mut reactor = Reactor::new()?;
    let mut inbox = Inbox::new(&mut reactor);
    let (mut lines, mut participants) = (BTreeMap::<Destination, BTreeMap<usize, Hello>>::new(), Vec::new());
    for (Ticket { name, address, credential }, site) in agents {
        let (authority, token) = credential.map(|credential| (credential.authority, credential.token)).unzip();
        let (token, instance) = (token.unwrap_or_default(), rand::random());
        let hello = Hello { protocol: PROTOCOL, name: name.clone(), token, instance };
        lines.entry(Destination { address, authority }).or_default().insert(participants.len(), hello);
        participants.push(Participant::new(name, site));
    }
    reactor.wait(async {
        for (destination, agents) in lines {
            tokio::spawn(Line { destination, agents, patience, reports: inbox.sender().clone() }.keep_up());
        }
    });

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
