//! The command line: one file per verb.

mod agent;
mod analyze;
mod coordinator;
mod example;
mod flags;
mod invite;
mod logging;
mod output;
mod predict;
mod run;
mod signals;
mod simulate;
mod sweep;

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::{CommandFactory, Parser, Subcommand};
use fedsa_common::{Fault, FaultKind};

/// Federated stochastic approximation: TD(λ), Q-learning and SGD across agents whose tables stay where they are.
///
/// Try `fedsa example frozenlake-td && fedsa run frozenlake-td`.
#[derive(Parser)]
#[command(name = "fedsa", version, max_term_width = 110)]
#[command(after_help = "Exit status: 0 done, 1 the run failed, 2 bad input or usage, 128 + signal interrupted.")]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    logging: logging::Args,
}

#[derive(Subcommand)]
enum Verb {
    Run(run::Args),
    Simulate(simulate::Args),
    Coordinator(coordinator::Args),
    Agent(agent::Args),
    Invite(invite::Args),
    Analyze(analyze::Args),
    Sweep(sweep::Args),
    Merge(sweep::MergeArgs),
    Predict(predict::Args),
    Example(example::Args),
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Verb {
    fn execute(self, own_command: Vec<OsString>, waiting: Vec<crate::network::Process>) -> anyhow::Result<u8> {
        match self {
            Self::Run(args) => args.execute(own_command, waiting),
            Self::Coordinator(args) => args.execute(),
            Self::Agent(args) => args.execute(),
            Self::Invite(args) => args.execute(),
            Self::Simulate(args) => args.execute(),
            Self::Analyze(args) => args.execute(),
            Self::Sweep(args) => args.execute(),
            Self::Merge(args) => args.execute(),
            Self::Predict(args) => args.execute(),
            Self::Example(args) => args.execute(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "fedsa", &mut script);
                output::print(String::from_utf8_lossy(&script)).map(|()| 0)
            }
        }
    }
}

/// Carries out a command line, the program's name first, and gives its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    main_within(Vec::new(), arguments)
}

/// As [`main`], within a program that is not `fedsa` itself. `run` starts its agents with `own_command`, such as
/// `python -m fedsa`.
pub fn main_within(own_command: Vec<OsString>, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let parsed = Cli::command()
        .try_get_matches_from(arguments)
        .and_then(|matches| Ok((<Cli as clap::FromArgMatches>::from_arg_matches(&matches)?, matches)));
    let (cli, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            error.print().ok();
            return error.exit_code() as u8;
        }
    };
    // Huge pages speed up work on large tables. Where the network sets the pace, they would cost 25 MiB for little.
    #[cfg(target_os = "linux")]
    if matches!(cli.verb, Verb::Run(_) | Verb::Coordinator(_) | Verb::Agent(_)) {
        nix::sys::prctl::set_thp_disable(true).ok();
    }
    // The coordinator reports whatever its agents would, so they log only if RUST_LOG asks.
    let agents_logs = || std::env::var_os("RUST_LOG").into_iter().for_each(|_| cli.logging.install());
    let waiting = if let Verb::Run(run) = &cli.verb { run.fork(agents_logs) } else { Vec::new() };
    cli.logging.install();
    let wants_json = matches.subcommand().is_some_and(|(_, verb)| matches!(verb.try_get_one("json"), Ok(Some(true))));
    match cli.verb.execute(own_command, waiting) {
        Ok(status) => status,
        // The reader, such as `head`, has all that it wants.
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            0
        }
        Err(error) => {
            let message = format!("{error:#}");
            cli.logging.report(&message);
            if wants_json {
                output::print_json(&serde_json::json!({ "status": "failed", "message": message })).ok();
            }
            if error.downcast_ref::<Fault>().is_some_and(|fault| fault.kind == FaultKind::BadInput) { 2 } else { 1 }
        }
    }
}
