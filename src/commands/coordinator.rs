//! `fedsa coordinator`.

use super::flags::{CredentialsArgs, PatienceArgs, RunArgs, SpecArgs};
use super::output;
use super::signals::Signals;
use crate::Access;
use crate::network::{self, Address, Listening, NetworkOptions, Port, Security};
use crate::simulate::thread_pool;

/// Coordinate agents on other machines, without opening their tables
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    /// Where to listen, such as 0.0.0.0:7600; port 0 takes any free one
    #[arg(long, value_name = "ADDR", env = "FEDSA_LISTEN")]
    listen: String,
    /// The address that invites tell agents to dial [default: the one listened on, or this machine's name]
    #[arg(long, value_name = "HOST:PORT", env = "FEDSA_ADVERTISE")]
    advertise: Option<Address>,
    #[command(flatten)]
    credentials: CredentialsArgs,
    /// Serve plaintext, and let anyone join under any free name
    #[arg(long, env = "FEDSA_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    insecure: bool,
    /// Also serve gRPC health checks and reflection here, in plaintext
    #[arg(long, value_name = "ADDR", env = "FEDSA_HEALTH")]
    health: Option<String>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    patience: PatienceArgs,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<u8> {
        let job = self.spec.job("run", Access::SharedFiles)?;
        let signals = Signals::install()?;
        let invites = Security::Invites { credentials: self.credentials.credentials, advertise: self.advertise };
        let security = if self.insecure { Security::Insecure } else { invites };
        let listening = Listening {
            port: Port::bind(&self.listen)?,
            health: self.health.as_deref().map(Port::bind).transpose()?,
            security,
        };
        let network = NetworkOptions { patience: self.patience.get(), ..NetworkOptions::default() };
        let options = self.run.options(&signals);
        let outcome = thread_pool(None)?.install(|| network::coordinate(&job, &options, &network, listening))?;
        output::finish(&outcome, self.spec.json, &signals)
    }
}
