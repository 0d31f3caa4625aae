//! The agent processes of `run`: started, replaced when killed, and never left behind.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::process::{Child, Command, Stdio};

use fedsa_common::Fault;
use fedsa_proto::link::Patience;
use fedsa_proto::printable;
use fedsa_spec::AgentSpec;

use super::hosted::{self, Charter};
use super::{Launch, Ticket};
use crate::Job;

/// Small jobs get a process for each agent even on few cores, as that is what `run` is for.
const FEWEST_BY_DEFAULT: usize = 4;
const MOST_PROCESSES: usize = 1024;
/// How often one process is replaced without the run reaching a new checkpoint.
const MOST_REPLACEMENTS: u32 = 5;

pub(super) struct Crew {
    command: Vec<OsString>,
    hands: Vec<Hand>,
    saved_round: u64,
}

struct Hand {
    /// Exits by itself when its standard input closes, so even if this process is killed.
    process: Child,
    charter: Charter,
    replacements: u32,
}

impl Crew {
    pub fn start(
        job: &Job,
        launch: &Launch,
        agents: &[(&AgentSpec, Ticket)],
        patience: Patience,
    ) -> Result<Self, Fault> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let wanted = launch.processes.map_or(cores.max(FEWEST_BY_DEFAULT), NonZeroUsize::get);
        let processes = wanted.min(agents.len()).min(MOST_PROCESSES);
        let mut crew = Self { command: launch.command.clone(), hands: Vec::new(), saved_round: 0 };
        for number in 0..processes {
            let share = &agents[number * agents.len() / processes..(number + 1) * agents.len() / processes];
            let charter = Charter::new(job, share, patience.silence);
            crew.hands.push(Hand { process: spawn(&crew.command)?, charter, replacements: 0 });
        }
        crew.hands.iter_mut().try_for_each(Hand::instruct)?;
        Ok(crew)
    }

    /// Replaces the processes that were killed. One that stopped with a reason fails the run.
    pub fn tend(&mut self, saved_round: u64) -> Result<(), Fault> {
        if std::mem::replace(&mut self.saved_round, saved_round) < saved_round {
            self.hands.iter_mut().for_each(|hand| hand.replacements = 0);
        }
        for hand in &mut self.hands {
            let Some(status) = hand.process.try_wait().map_err(Fault::failed)? else { continue };
            let (whose, mut said) = (hand.charter.first_name(), String::new());
            hand.process.stdout.take().map(|mut out| out.read_to_string(&mut said));
            if let Some((_, reason)) = said.split_once(hosted::LAST_WORDS) {
                return Err(Fault::failed(printable(reason.trim())));
            }
            if hand.replacements == MOST_REPLACEMENTS {
                return Err(Fault::failed(format!(
                    "the process of agent {whose} keeps dying ({status}); if it is out of memory, lower --processes"
                )));
            }
            tracing::warn!("the process of agent {whose} died ({status}); starting another");
            (hand.process, hand.replacements) = (spawn(&self.command)?, hand.replacements + 1);
            hand.instruct()?;
        }
        Ok(())
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        // They keep nothing worth saving. Either call fails only for a process that has gone already.
        self.hands.iter_mut().for_each(|hand| drop(hand.process.kill()));
        self.hands.iter_mut().for_each(|hand| drop(hand.process.wait()));
    }
}

impl Hand {
    /// Secrets go on standard input, where no other user can see them.
    fn instruct(&mut self) -> Result<(), Fault> {
        let message = self.charter.encode()?;
        // A process that cannot take it has died, which `tend` will see.
        self.process.stdin.as_mut().map(|stdin| stdin.write_all(&message));
        Ok(())
    }
}

fn spawn(words: &[OsString]) -> Result<Child, Fault> {
    let (program, arguments) = words.split_first().ok_or_else(|| Fault::bad_input("the agents' command is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).args(["agent", "--hosted"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    // The coordinator already reports whatever they would.
    if std::env::var_os("RUST_LOG").is_none() {
        command.env("RUST_LOG", "off");
    }
    // Ctrl-C must reach only the coordinator, which needs the agents in order to save.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.spawn().map_err(|error| Fault::failed(format!("cannot start {} as an agent: {error}", program.display())))
}
