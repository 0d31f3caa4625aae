//! `fedsa invite`.

use fedsa_common::Fault;
use fedsa_report::text::printable;
use fedsa_spec::AgentSpec;

use super::flags::{CredentialsArgs, SpecArgs};
use super::output;
use crate::network::{self, Address, Invitation};

/// Make the coordinator's key and each agent's invite ahead of time
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    /// The address that agents will dial
    #[arg(long, value_name = "HOST:PORT", env = "FEDSA_ADVERTISE")]
    advertise: Address,
    #[command(flatten)]
    credentials: CredentialsArgs,
    /// Give this agent a new invite, which revokes its old one
    #[arg(long, value_name = "NAME")]
    replace: Vec<String>,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<u8> {
        // Only the names matter, so no file of the spec need be here.
        let spec = self.spec.draft()?.resolve().map_err(Fault::bad_input)?;
        if let Some(entry) = spec.agents.iter().find(|agent| agent.split_by.is_some()) {
            return Err(crate::job::cannot_split(entry).into());
        }
        let names: Vec<String> = spec.agents.iter().map(|agent| agent.name.clone()).collect();
        let invites = network::invite(&names, &self.credentials.credentials, &self.advertise, &self.replace)?;
        if self.spec.json {
            // With each table's path, a script has all that it needs to start the agents.
            let entry = |(invite, agent): (&Invitation, &AgentSpec)| {
                let mut entry = serde_json::to_value(invite)?;
                entry["table"] = serde_json::to_value(agent.file.as_ref().map(|file| spec.folder.join(file)))?;
                Ok(entry)
            };
            let invites: Vec<_> = invites.iter().zip(&spec.agents).map(entry).collect::<serde_json::Result<_>>()?;
            output::print_json(&serde_json::json!({ "address": self.advertise, "invites": invites }))?;
            return Ok(0);
        }
        for invite in invites {
            let verb = if invite.written { "wrote" } else { "kept " };
            output::print(format_args!("{verb} {}\n", printable(&invite.path.display().to_string())))?;
        }
        output::print(
            "\nGive each agent a copy of its own invite, and keep the originals, which the coordinator checks.\n\
             Then, at each agent: fedsa agent --invite FILE --data TABLE\n",
        )?;
        Ok(0)
    }
}
