//! The agent processes of `run`: started, replaced when killed, and never left behind.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::num::NonZeroUsize;

use fedsa_common::Fault;
use fedsa_proto::link::Patience;
use fedsa_proto::printable;
use fedsa_spec::AgentSpec;

use super::hosted::{self, Charter};
use super::process::Process;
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
    process: Process,
    charter: Charter,
    replacements: u32,
}

/// How many processes to start if there are as many agents.
pub(crate) fn most_processes(wanted: Option<NonZeroUsize>) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    wanted.map_or(cores.max(FEWEST_BY_DEFAULT), NonZeroUsize::get).min(MOST_PROCESSES)
}

impl Crew {
    /// Processes in `waiting` are used before any is started.
    pub fn start(
        job: &Job,
        launch: &Launch,
        mut waiting: Vec<Process>,
        agents: &[(&AgentSpec, Ticket)],
        patience: Patience,
    ) -> Result<Self, Fault> {
        let processes = most_processes(launch.processes).min(agents.len());
        let mut crew = Self { command: launch.command.clone(), hands: Vec::new(), saved_round: 0 };
        for number in 0..processes {
            let share = &agents[number * agents.len() / processes..(number + 1) * agents.len() / processes];
            let charter = Charter::new(job, share, patience.silence);
            let process = waiting.pop().map_or_else(|| Process::spawn(&crew.command), Ok)?;
            crew.hands.push(Hand { process, charter, replacements: 0 });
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
            let Some(status) = hand.process.life.ending().map_err(Fault::failed)? else { continue };
            let (whose, mut said) = (hand.charter.first_name(), String::new());
            hand.process.output.read_to_string(&mut said).ok();
            if let Some((_, reason)) = said.split_once(hosted::LAST_WORDS) {
                return Err(Fault::failed(printable(reason.trim())));
            }
            if hand.replacements == MOST_REPLACEMENTS {
                return Err(Fault::failed(format!(
                    "the process of agent {whose} keeps dying ({status}); if it is out of memory, lower --processes"
                )));
            }
            tracing::warn!("the process of agent {whose} died ({status}); starting another");
            (hand.process, hand.replacements) = (Process::spawn(&self.command)?, hand.replacements + 1);
            hand.instruct()?;
        }
        Ok(())
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        // They keep nothing worth saving. All are killed before any is waited for.
        self.hands.iter_mut().for_each(|hand| hand.process.life.kill());
    }
}

impl Hand {
    /// Secrets go through a pipe, where no other user can see them.
    fn instruct(&mut self) -> Result<(), Fault> {
        let message = self.charter.encode()?;
        // A process that cannot take it has died, which `tend` will see.
        self.process.input.write_all(&message).ok();
        Ok(())
    }
}
