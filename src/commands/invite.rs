//! `fedsa invite`.

use fedsa_common::Fault;
use fedsa_report::text::printable;

use super::flags::{CredentialsArgs, SpecArgs};
use super::output;
use crate::network::{self, Address};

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
        let names: Vec<String> = spec.agents.into_iter().map(|agent| agent.name).collect();
        let invites = network::invite(&names, &self.credentials.credentials, &self.advertise, &self.replace)?;
        if self.spec.json {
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
