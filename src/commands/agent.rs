//! `fedsa agent`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use fedsa_common::{Brief, Fault, Site};
use fedsa_problems::table_fault;
use fedsa_tables::Input;

use super::flags::PatienceArgs;
use super::output;
use super::signals::Signals;
use crate::network::{self, Invite, Parting, Ticket};
use crate::{Sharing, TableSite, TableSource};

/// Join a coordinator as one agent, or as several if --invite and --data repeat
#[derive(clap::Args)]
pub struct Args {
    /// This agent's invite, from `fedsa coordinator` or `fedsa invite`
    #[arg(long, value_name = "FILE", env = "FEDSA_INVITE")]
    invite: Vec<PathBuf>,
    /// This agent's own mdp, log or data table: the only file that it reads, and one that it never sends
    #[arg(long, value_name = "FILE", env = "FEDSA_DATA")]
    data: Vec<PathBuf>,
    /// Agree to send this column's distinct values (classes or categories) and their counts
    #[arg(long, value_name = "COLUMN", env = "FEDSA_SHARE_VALUES")]
    share_values: Vec<String>,
    /// Fetch the job's settings, print the summary that would be sent, and stop
    #[arg(long)]
    dry_run: bool,
    /// Dial this address in place of the invite's; with --insecure, as http://HOST:PORT
    #[arg(long, value_name = "HOST:PORT", env = "FEDSA_COORDINATOR")]
    coordinator: Option<String>,
    /// Join in plaintext and without an invite; needs --coordinator and --name
    #[arg(long, env = "FEDSA_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    insecure: bool,
    /// With --insecure, this agent's name in the spec
    #[arg(long, env = "FEDSA_NAME")]
    name: Vec<String>,
    #[command(flatten)]
    patience: PatienceArgs,
    /// Serve `fedsa run`, which says all else on standard input
    #[arg(long, hide = true)]
    hosted: bool,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<u8> {
        if self.hosted {
            return Ok(network::host(std::io::stdin(), std::io::stdout()));
        }
        let tickets = self.tickets()?;
        let sites = self.sites(&tickets)?;
        let signals = Signals::install()?;
        let mut interrupted = || signals.interrupt.load(Ordering::Relaxed);
        if self.dry_run {
            if let Some(briefs) = network::briefs(tickets.clone(), self.patience.get(), &mut interrupted)? {
                let mut agents = tickets.iter().zip(sites).zip(briefs);
                agents.try_for_each(|((ticket, site), brief)| print_summary(&ticket.name, site, &brief))?;
            }
        } else if network::join(tickets.into_iter().zip(sites).collect(), self.patience.get(), &mut interrupted)?
            == Parting::Finished
        {
            tracing::info!("the run has finished; its result is with the coordinator");
            return Ok(0);
        }
        Ok(signals.exit_status().unwrap_or(0))
    }

    fn tickets(&self) -> Result<Vec<Ticket>, Fault> {
        let usage = |message: &str| Err(Fault::bad_input(message));
        let address = self.coordinator.as_deref().map(|given| network::dialled(given, self.insecure)).transpose()?;
        let tickets = match (self.insecure, self.invite.is_empty(), self.name.is_empty(), address) {
            (false, false, true, address) => {
                let read = |path: &PathBuf| {
                    let ticket = Ticket::from(Invite::read(path)?);
                    Ok(Ticket { address: address.clone().unwrap_or(ticket.address), ..ticket })
                };
                self.invite.iter().map(read).collect::<Result<Vec<_>, Fault>>()?
            }
            (true, true, false, Some(address)) => self
                .name
                .iter()
                .map(|name| Ticket { name: name.clone(), address: address.clone(), credential: None })
                .collect(),
            (false, false, false, _) => return usage("an invite carries its agent's name; drop --name"),
            (true, false, ..) => return usage("an invite is only ever used over TLS; drop --insecure or --invite"),
            (true, true, ..) => return usage("--insecure needs --coordinator http://HOST:PORT and --name NAME"),
            (false, true, ..) => {
                return usage("give --invite FILE, or for plaintext --insecure with --coordinator and --name");
            }
        };
        let mut seen = std::collections::BTreeSet::new();
        match tickets.iter().find(|ticket| !seen.insert((&ticket.address, &ticket.name))) {
            Some(twin) => usage(&format!("agent {:?} is given twice", twin.name)),
            None => Ok(tickets),
        }
    }

    fn sites(&self, tickets: &[Ticket]) -> Result<Vec<Box<dyn Site>>, Fault> {
        if ![0, tickets.len()].contains(&self.data.len()) {
            return Err(Fault::bad_input("give one --data for each agent, in the same order"));
        }
        let site = |(number, ticket): (usize, &Ticket)| {
            let table = self.data.get(number).map(|path| TableSource { input: Input::path(path.clone()), part: None });
            // A mistyped path should not wait for the coordinator to be found out.
            table.iter().try_for_each(|table| table.input.check().map_err(table_fault))?;
            let sharing = Sharing::Columns(self.share_values.clone());
            Ok(Box::new(TableSite::new(ticket.name.clone(), table, sharing)) as Box<dyn Site>)
        };
        tickets.iter().enumerate().map(site).collect()
    }
}

fn print_summary(name: &str, mut site: Box<dyn Site>, brief: &Brief) -> anyhow::Result<()> {
    let description = site.describe(brief).map_err(|fault| fault.at_agent(name))?;
    let summary: serde_json::Value = serde_json::from_slice(&description.summary)?;
    let digest = blake3::Hash::from(description.digest).to_hex();
    output::print_json(&serde_json::json!({ "name": name, "digest": digest.as_str(), "summary": summary }))
}
