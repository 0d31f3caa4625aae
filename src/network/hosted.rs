//! An agent process of `run`, and the charter that it reads from a pipe.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use fedsa_common::{Fault, Site};
use fedsa_proto::link::Patience;
use fedsa_spec::AgentSpec;
use fedsa_tables::Input;
use serde::{Deserialize, Serialize};

use super::{Ticket, join};
use crate::site::Siblings;
use crate::{Job, Sharing, TableSite, TableSource};

/// Written before the reason why a process gave up.
pub(super) const LAST_WORDS: &str = "fedsa agent failed: ";

/// All that one process is told.
#[derive(Serialize, Deserialize)]
pub(super) struct Charter {
    households: Vec<Household>,
    silence: Duration,
}

/// Agents with the same settings and the same file, if any.
#[derive(Serialize, Deserialize)]
struct Household {
    input: Option<Input>,
    /// Each with the column and value that mark its rows, if the file is split.
    members: Vec<(Ticket, Option<(String, String)>)>,
}

impl Charter {
    pub fn new(job: &Job, agents: &[(&AgentSpec, Ticket)], silence: Duration) -> Self {
        let alike = |(a, _): &(&AgentSpec, _), (b, _): &(&AgentSpec, _)| {
            (&a.file, &a.split_by, &a.settings) == (&b.file, &b.split_by, &b.settings)
        };
        let household = |agents: &[(&AgentSpec, Ticket)]| {
            let part = |ticket: &Ticket| job.table_source(&ticket.name)?.part.clone();
            let input = job.table_source(&agents[0].1.name).map(|source| source.input.clone());
            Household { input, members: agents.iter().map(|(_, ticket)| (ticket.clone(), part(ticket))).collect() }
        };
        Self { households: agents.chunk_by(alike).map(household).collect(), silence }
    }

    pub fn first_name(&self) -> &str {
        &self.households[0].members[0].0.name
    }

    /// With its length first, as the pipe stays open afterwards.
    pub fn encode(&self) -> Result<Vec<u8>, Fault> {
        let mut message = postcard::to_extend(self, vec![0; size_of::<u64>()]).map_err(Fault::failed)?;
        let (length, body) = message.split_at_mut(size_of::<u64>());
        length.copy_from_slice(&(body.len() as u64).to_le_bytes());
        Ok(message)
    }

    fn read(mut input: impl Read) -> io::Result<Self> {
        let (mut length, mut body) = ([0; size_of::<u64>()], Vec::new());
        input.read_exact(&mut length)?;
        input.take(u64::from_le_bytes(length)).read_to_end(&mut body)?;
        postcard::from_bytes(&body).map_err(io::Error::other)
    }

    fn into_agents(self) -> Vec<(Ticket, Box<dyn Site>)> {
        let mut agents = Vec::new();
        for Household { input, members } in self.households {
            let labels = members.iter().filter_map(|(_, part)| Some(part.as_ref()?.1.clone()));
            let siblings = Arc::new(Siblings::new(labels));
            for (ticket, part) in members {
                let table = input.clone().map(|input| TableSource { input, part });
                let site = TableSite::new(ticket.name.clone(), table, Sharing::Everything).among(Arc::clone(&siblings));
                agents.push((ticket, Box::new(site) as Box<dyn Site>));
            }
        }
        agents
    }
}

/// Serves as the agents in the charter on `input`, until that closes. Gives the exit status.
pub(crate) fn host(mut input: impl Read + Send + 'static, mut last_words: impl Write) -> u8 {
    let serve = || {
        let charter = Charter::read(&mut input).map_err(Fault::failed)?;
        let orphan = move || {
            io::copy(&mut input, &mut io::sink()).ok();
            signal_hook::low_level::exit(1)
        };
        std::thread::Builder::new().name("parent".into()).spawn(orphan).map_err(Fault::failed)?;
        // A coordinator that is only suspended will be back.
        let patience = Patience { wait: Duration::MAX, silence: charter.silence };
        join(charter.into_agents(), patience, &mut || false)
    };
    let Err(fault) = serve() else { return 0 };
    writeln!(last_words, "{LAST_WORDS}{}", fedsa_proto::printable(&fault.to_string())).ok();
    1
}
