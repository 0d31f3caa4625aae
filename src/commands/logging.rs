//! Logs, which go to stderr.

use std::io::{IsTerminal, Write, stderr};

use fedsa_report::text::printable;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
#[group(skip)]
pub struct Args {
    /// Log more; twice for everything. RUST_LOG overrides this
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Log only warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Logs as text, or as one JSON object a line
    #[arg(long, global = true, env = "FEDSA_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
}

impl Args {
    pub fn install(&self) {
        let level = if self.quiet { "warn" } else { ["info", "debug", "trace"][usize::from(self.verbose.min(2))] };
        let filter =
            EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("warn,fedsa={level}")));
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).log_internal_errors(false);
        // A program that embeds the command line may have its own subscriber, which then stays.
        let _ = match self.log_format {
            Format::Json => logs.json().try_init(),
            Format::Text if stderr().is_terminal() && self.verbose == 0 => {
                logs.without_time().with_target(false).try_init()
            }
            Format::Text => logs.with_ansi(stderr().is_terminal()).with_target(self.verbose > 0).try_init(),
        };
    }

    /// The error that ends the command, whatever the filter.
    pub fn report(&self, message: &str) {
        let line = match self.log_format {
            Format::Text => format!("error: {}", printable(message)),
            Format::Json => serde_json::json!({ "level": "ERROR", "fields": { "message": message } }).to_string(),
        };
        writeln!(stderr(), "{line}").ok();
    }
}
