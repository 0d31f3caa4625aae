//! Real processes on loopback. A relay rations the bytes between them, so that a fault strikes in mid-run however
//! fast or slow the machine is.

mod crashes;
mod foreign;
mod live;
mod local;
mod refusals;
mod relay;

use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::jobs;
use crate::support::{Ended, Sandbox};
use relay::Relay;

/// Only a test that has failed waits this long.
const FOREVER: Duration = Duration::from_secs(90);

#[track_caller]
fn eventually<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed() < FOREVER, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn signal(pid: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success());
}

/// A `fedsa` in the background, killed if the test ends first.
struct Running {
    child: Child,
    output: [std::path::PathBuf; 2],
}

impl Running {
    fn start(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        Self::of(sandbox, &mut sandbox.command(arguments))
    }

    fn of(sandbox: &Sandbox, command: &mut Command) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        let output = ["out", "err"].map(|stream| sandbox.path(&format!("{number}.{stream}")));
        let [stdout, stderr] = output.each_ref().map(|path| File::create(path).unwrap());
        Self { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), output }
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output[1]).unwrap()).into_owned()
    }

    /// Waits for `words` in its log, and gives the rest of that line.
    #[track_caller]
    fn hear(&self, words: &str) -> String {
        eventually(words, || Some(self.log().split_once(words)?.1.split_once('\n')?.0.trim().to_owned()))
    }

    fn signal(&self, name: &str) {
        signal(self.child.id(), name);
    }

    #[track_caller]
    fn end(mut self) -> Ended {
        let status = eventually("its exit", || self.child.try_wait().unwrap()).code();
        Ended { status, stdout: fs::read_to_string(&self.output[0]).unwrap(), stderr: self.log() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        if std::thread::panicking() {
            eprintln!("--- {}:\n{}", self.output[1].display(), self.log());
        }
    }
}

/// A job of three agents, whose invites lead through a relay.
struct Federation {
    sandbox: Sandbox,
    relay: Relay,
}

impl Federation {
    const ROUNDS: u64 = 2000;

    fn new(extra: &str) -> Self {
        Self::of(&format!("rounds = {}\nlocal_steps = 5\n{extra}{}", Self::ROUNDS, jobs::TD_WITH_FEATURES))
    }

    fn of(spec: &str) -> Self {
        let (sandbox, relay) = (Sandbox::new(), Relay::new());
        sandbox.write("spec.toml", spec).run(&["invite", ".", "--advertise", &relay.address]).expect(0);
        Self { sandbox, relay }
    }

    fn coordinator(&self, flags: &[&str]) -> Running {
        let usual = ["coordinator", ".", "--listen", "127.0.0.1:0", "--out", "out", "--json"];
        let coordinator = Running::start(&self.sandbox, &[&usual, flags].concat());
        self.relay.lead_to(coordinator.hear("listening on"));
        coordinator
    }

    fn agent(&self, number: usize, flags: &[&str]) -> Running {
        Running::start(&self.sandbox, &[&["agent", "--invite", &invite(number)], flags].concat())
    }

    /// Everyone started, and held up after the first checkpoint.
    fn under_way(&self, flags: &[&str]) -> (Running, Vec<Running>) {
        self.relay.ration(0);
        let coordinator = self.coordinator(&[flags, &["--checkpoint-every", "0s"]].concat());
        let agents = (0..3).map(|number| self.agent(number, flags)).collect();
        self.drip_until("out/checkpoint.bin");
        (coordinator, agents)
    }

    /// Lets a few rounds through at a time until `file` exists.
    fn drip_until(&self, file: &str) {
        eventually(file, || {
            self.relay.ration(1000);
            self.sandbox.path(file).exists().then_some(())
        });
    }

    /// Lets the run go to its end, which all must reach, and gives the result.
    #[track_caller]
    fn finish(&self, coordinator: Running, agents: Vec<Running>) -> Value {
        self.relay.ration(usize::MAX);
        let result = coordinator.end().expect(0).json();
        agents.into_iter().for_each(|agent| drop(agent.end().expect(0)));
        result
    }

    #[track_caller]
    fn finish_exactly(&self, coordinator: Running, agents: Vec<Running>) {
        let result = self.finish(coordinator, agents);
        assert_eq!(result["digest"], self.sandbox.json(&["simulate", "."])["digest"]);
        assert_eq!(result["exact"], true);
    }
}

fn invite(number: usize) -> String {
    format!(".fedsa/credentials/site-{number}.invite")
}
