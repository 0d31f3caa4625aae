//! One agent process of `run` with its two pipes, either started from a command or forked from this process.
//!
//! Forked processes have their code at the same addresses, which are still random from one run to the next. Processes
//! that take turns on a core then share its branch predictors, and short rounds go a fifth to a third faster.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter};
use std::process::{Child, Command, ExitStatus};

use fedsa_common::Fault;

/// Dropping it kills the process.
pub(crate) struct Process {
    /// The process exits by itself when this closes, so even if this one is killed.
    pub(super) input: PipeWriter,
    pub(super) output: PipeReader,
    pub(super) life: Box<dyn Life>,
}

pub(super) trait Life: Send {
    /// How it ended, if it has.
    fn ending(&mut self) -> io::Result<Option<ExitStatus>>;

    /// Kills it unless it has ended, without waiting.
    fn kill(&mut self);
}

impl Process {
    /// Starts `words`, which act as the `fedsa` command.
    pub(super) fn spawn(words: &[OsString]) -> Result<Self, Fault> {
        let (program, arguments) =
            words.split_first().ok_or_else(|| Fault::bad_input("the agents' command is empty"))?;
        let mut command = Command::new(program);
        command.args(arguments).args(["agent", "--hosted"]);
        // The coordinator already reports whatever they would.
        if std::env::var_os("RUST_LOG").is_none() {
            command.env("RUST_LOG", "off");
        }
        // Ctrl-C must reach only the coordinator, which needs the agents in order to save.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut start = || {
            let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
            Ok(Self { input, output, life: Box::new(Spawned(command.stdin(stdin).stdout(stdout).spawn()?)) })
        };
        start().map_err(|error: io::Error| {
            Fault::failed(format!("cannot start {} as an agent: {error}", program.display()))
        })
    }
}

struct Spawned(Child);

impl Life for Spawned {
    fn ending(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    fn kill(&mut self) {
        self.0.kill().ok();
    }
}

impl Drop for Spawned {
    fn drop(&mut self) {
        self.kill();
        self.0.wait().ok();
    }
}

#[cfg(target_os = "linux")]
pub(crate) use linux::fork;

/// Only Linux tells whether forking is safe.
#[cfg(not(target_os = "linux"))]
pub(crate) fn fork(_: usize, _: impl Fn()) -> Vec<Process> {
    Vec::new()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::unix::process::ExitStatusExt;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use nix::libc;
    use nix::sys::signal::{Signal, kill};
    use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
    use nix::unistd::{ForkResult, Pid, setpgid};

    use super::*;
    use crate::network::hosted;

    /// Each takes two descriptors, of which there may be only 1,024 as yet.
    const MOST_FORKED: usize = 128;

    /// More processes than this for each core always have a queue.
    const CROWD: usize = 4;

    /// Up to `count` processes that call `prepare` and then wait for a charter. None if this one has a second thread.
    pub(crate) fn fork(count: usize, prepare: impl Fn()) -> Vec<Process> {
        let mut processes = Vec::new();
        if !std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1) {
            return processes;
        }
        let is_crowd = std::thread::available_parallelism().is_ok_and(|cores| count > CROWD * cores.get());
        while processes.len() < count.min(MOST_FORKED)
            && let (Ok((charter, input)), Ok((output, last_words))) = (io::pipe(), io::pipe())
        {
            #[expect(unsafe_code)]
            // SAFETY: this is the only thread, and it starts no other here. So the child inherits no lock that is held
            // and nothing half written, and may run any code.
            match unsafe { nix::unistd::fork() } {
                Ok(ForkResult::Parent { child }) => {
                    processes.push(Process { input, output, life: Box::new(Forked { id: child, ending: None }) });
                }
                Ok(ForkResult::Child) => {
                    // The coordinator's ends of all the pipes must close, but the siblings must not be killed.
                    drop((input, output));
                    processes.into_iter().for_each(|sibling| std::mem::forget(sibling.life));
                    setpgid(Pid::from_raw(0), Pid::from_raw(0)).ok();
                    nix::sys::prctl::set_name(c"fedsa-agent").ok();
                    if is_crowd {
                        wait_for_turns();
                    }
                    let status = catch_unwind(AssertUnwindSafe(|| {
                        prepare();
                        hosted::host(charter, last_words)
                    }));
                    signal_hook::low_level::exit(status.unwrap_or(101).into())
                }
                Err(_) => break,
            }
        }
        processes
    }

    /// Keeps this process from pushing the coordinator off its core when an order wakes it, while the others' orders
    /// are unsent. A policy that the user chose stays.
    #[expect(unsafe_code)]
    fn wait_for_turns() {
        // SAFETY: zeros are a valid `sched_param`, and the one pointer is only read, during the call.
        unsafe {
            if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
                libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
            }
        }
    }

    struct Forked {
        id: Pid,
        /// Once this is known, `id` may be another process's.
        ending: Option<ExitStatus>,
    }

    impl Life for Forked {
        fn ending(&mut self) -> io::Result<Option<ExitStatus>> {
            if self.ending.is_none() {
                self.ending = match waitpid(self.id, Some(WaitPidFlag::WNOHANG))? {
                    WaitStatus::Exited(_, code) => Some(ExitStatus::from_raw(code << 8)),
                    WaitStatus::Signaled(_, signal, _) => Some(ExitStatus::from_raw(signal as i32)),
                    _ => None,
                };
            }
            Ok(self.ending)
        }

        fn kill(&mut self) {
            if matches!(self.ending(), Ok(None)) {
                kill(self.id, Signal::SIGKILL).ok();
            }
        }
    }

    impl Drop for Forked {
        fn drop(&mut self) {
            self.kill();
            if self.ending.is_none() {
                waitpid(self.id, None).ok();
            }
        }
    }

    #[test]
    fn a_process_with_another_thread_is_not_forked() {
        std::thread::scope(|scope| assert_eq!(scope.spawn(|| fork(1, || ()).len()).join().unwrap(), 0));
    }
}
