//! Flags that several verbs share.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use fedsa_common::Fault;
use fedsa_spec::Draft;

use super::signals::Signals;
use crate::network::{DEFAULT_CREDENTIALS, Patience};
use crate::{Access, Destination, Job, RunOptions, Showing};

#[derive(clap::Args)]
pub struct SpecArgs {
    /// A TOML file, or a folder with a spec.toml
    #[arg(env = "FEDSA_SPEC")]
    spec: PathBuf,
    /// Override a key of the spec, as in --set step.alpha=0.1; an empty value removes the key
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Print one JSON document, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.trim().into(), value.trim().into())).ok_or("write it as KEY=VALUE")
}

impl SpecArgs {
    /// The spec with its overrides.
    pub fn draft(&self) -> Result<Draft, Fault> {
        let mut draft = Draft::load(&self.spec).map_err(Fault::bad_input)?;
        self.set.iter().try_for_each(|(key, value)| draft.set(key, value)).map_err(Fault::bad_input)?;
        Ok(draft)
    }

    /// The job, as `verb` runs it.
    pub fn job(&self, verb: &str, access: Access) -> Result<Job, Fault> {
        let mut job = Job::new(self.draft()?.resolve().map_err(Fault::bad_input)?, access)?;
        job.command = self.command(verb);
        Ok(job)
    }

    /// A shell command with only what fixes the result, so that no address or secret ends up in a report.
    pub fn command(&self, verb: &str) -> String {
        let overrides = self.set.iter().flat_map(|(key, value)| ["--set".into(), format!("{key}={value}")]);
        shell_words::join(["fedsa".into(), verb.into(), self.spec.display().to_string()].into_iter().chain(overrides))
    }
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// The run's folder [default: runs/NAME-JOBHASH]
    #[arg(long, value_name = "DIR", env = "FEDSA_OUT")]
    out: Option<PathBuf>,
    /// Also write θ̄ to iterates.csv every so many rounds
    #[arg(long, value_name = "EVERY", env = "FEDSA_SAVE_ITERATES")]
    save_iterates: Option<NonZeroU64>,
    /// The shortest time between two checkpoints
    #[arg(long, value_name = "TIME", env = "FEDSA_CHECKPOINT_EVERY", default_value = "1s")]
    checkpoint_every: humantime::Duration,
    /// Serve the report live, and Prometheus /metrics, to anyone who can reach this address, such as 127.0.0.1:7680
    #[arg(long, value_name = "ADDR", env = "FEDSA_HTTP")]
    http: Option<String>,
    /// Let --http answer under this host name too, as behind a proxy
    #[arg(long, value_name = "NAME", env = "FEDSA_HTTP_NAME", value_delimiter = ',')]
    http_name: Vec<String>,
}

impl RunArgs {
    pub fn options(&self, signals: &Signals) -> RunOptions {
        RunOptions {
            out: self.out.clone().map_or(Destination::ByJob, Destination::Folder),
            save_iterates: self.save_iterates,
            checkpoint_every: self.checkpoint_every.into(),
            progress: true,
            http: self.http.clone().map(|address| Showing { address, names: self.http_name.clone() }),
            interrupt: signals.interrupt.clone(),
        }
    }
}

#[derive(clap::Args)]
pub struct CredentialsArgs {
    /// The folder with the coordinator's key and the invites
    #[arg(long, value_name = "DIR", env = "FEDSA_CREDENTIALS", default_value = DEFAULT_CREDENTIALS)]
    pub credentials: PathBuf,
}

#[derive(clap::Args)]
pub struct PatienceArgs {
    /// How long the other end may be away before this one gives up
    #[arg(long, value_name = "TIME", env = "FEDSA_WAIT", default_value_t = Patience::default().wait.into())]
    wait: humantime::Duration,
    /// How long a link may be silent before it is dropped; work on a round is not silence
    #[arg(long, value_name = "TIME", env = "FEDSA_LINK_TIMEOUT", value_parser = link_timeout)]
    #[arg(default_value_t = Patience::default().silence.into())]
    link_timeout: humantime::Duration,
}

fn link_timeout(text: &str) -> Result<humantime::Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let sensible = Duration::from_millis(500)..=Duration::from_hours(24);
    if sensible.contains(&time) { Ok(time.into()) } else { Err("it must be from 500ms to 1day".into()) }
}

impl PatienceArgs {
    pub fn get(&self) -> Patience {
        Patience { wait: self.wait.into(), silence: self.link_timeout.into() }
    }
}
