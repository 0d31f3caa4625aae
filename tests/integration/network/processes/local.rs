//! `fedsa run`: its bits, its processes and its secrets.

use std::fs;

use serde_json::Value;

use super::{Running, eventually, jobs, signal};
use crate::support::{Sandbox, case};

/// A job that never ends, and whose θ̄ after any round does not depend on its budget.
fn endless() -> Sandbox {
    let sandbox = Sandbox::new();
    let settings = "rounds = 1000000000\nlocal_steps = 5\nmethod = \"local-sa\"\nstep.alpha = 0.05\n";
    sandbox.write("spec.toml", settings.to_owned() + jobs::TD_WITH_FEATURES);
    sandbox
}

fn start(sandbox: &Sandbox, verb: &str) -> Running {
    let checkpoint = || fs::read(sandbox.path("out/checkpoint.bin")).ok();
    let before = checkpoint();
    let running = Running::start(sandbox, &[verb, ".", "--out", "out", "--json", "--checkpoint-every", "50ms"]);
    eventually("a new checkpoint", || checkpoint().filter(|now| Some(now) != before.as_ref()));
    running
}

/// The state letter and the parent of a process.
fn stat(pid: u32) -> Option<(String, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
}

fn is_alive(pid: u32) -> bool {
    stat(pid).is_some_and(|(state, _)| state != "Z")
}

fn children(running: &Running) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    all.filter(|&pid| stat(pid).is_some_and(|(_, parent)| parent == running.child.id()) && is_alive(pid)).collect()
}

#[track_caller]
fn interrupt_and_compare(sandbox: &Sandbox, running: Running) -> Value {
    running.signal("INT");
    let result = running.end().expect(130).json();
    let unbroken = sandbox.json(&["simulate", ".", "--set", &format!("rounds={}", result["rounds"])]);
    assert_eq!((&result["digest"], &result["exact"]), (&unbroken["digest"], &Value::Bool(true)));
    result
}

#[test]
fn run_has_the_bits_of_simulate() {
    let sandbox = Sandbox::new();
    let cases = ["frozenlake-td", "frozenlake-q", "garnet-td-lambda", "breast-cancer-logistic", "client-drift"];
    for (name, processes) in cases.into_iter().zip(["4", "2", "3", "1", "9"]) {
        for method in ["method=local-sa", "method=corrected", "method=newton"] {
            let job = [&case(name), "--set", "rounds=20", "--set", "step=", "--set", method];
            let simulated = sandbox.json(&[&["simulate"], &job[..]].concat());
            let run = sandbox
                .json(&[&["run", "--processes", processes, "--out", &format!("{name}-{method}")], &job[..]].concat());
            for field in ["digest", "job", "relative_error", "residual", "interval", "samples", "bytes", "exact"] {
                assert_eq!(run[field], simulated[field], "{field} of {name}, {method}");
            }
        }
    }
    assert!(!sandbox.path(".fedsa").exists());
}

#[test]
fn split_files_and_vectors_of_many_chunks_keep_the_bits() {
    let sandbox = Sandbox::new();
    jobs::tables().iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    let wide = jobs::TD_WITH_FEATURES.replace("random = 4,", "random = 200003,");
    for (out, problem) in [("split", jobs::REGRESSION), ("wide", &wide)] {
        sandbox.write("spec.toml", format!("rounds = 4\nlocal_steps = 3\n{problem}"));
        let run = sandbox.json(&["run", ".", "--processes", "2", "--out", out]);
        assert_eq!(run["digest"], sandbox.json(&["simulate", "."])["digest"], "{out}");
    }
}

#[test]
fn a_killed_process_is_replaced_and_ctrl_c_leaves_none() {
    let sandbox = endless();
    let running = start(&sandbox, "run");
    let first = children(&running);
    assert_eq!(first.len(), 3);
    signal(first[1], "KILL");
    running.hear("is back");
    let saved = fs::read(sandbox.path("out/checkpoint.bin")).ok();
    eventually("more rounds", || {
        fs::read(sandbox.path("out/checkpoint.bin")).ok().filter(|now| Some(now) != saved.as_ref())
    });
    let second = children(&running);
    interrupt_and_compare(&sandbox, running);
    assert!(second.len() == 3 && !second.into_iter().any(is_alive));
}

#[test]
fn a_process_that_keeps_dying_fails_the_run() {
    let sandbox = endless();
    let mut running = Running::start(&sandbox, &["run", ".", "--processes", "1", "--checkpoint-every", "1h"]);
    eventually("its exit", || {
        children(&running).into_iter().for_each(|child| signal(child, "KILL"));
        running.child.try_wait().unwrap()
    });
    running.end().expect(1).says(&["keeps dying"]);
}

#[test]
fn a_killed_run_leaves_no_process_and_simulate_and_run_resume_each_other() {
    let sandbox = endless();
    let running = start(&sandbox, "run");
    let orphans = children(&running);
    drop(running);
    eventually("the orphans' exit", || (!orphans.iter().any(|&pid| is_alive(pid))).then_some(()));
    let [simulated, run] = ["simulate", "run"].map(|verb| {
        let running = start(&sandbox, verb);
        running.hear("resuming");
        interrupt_and_compare(&sandbox, running)["rounds"].as_u64()
    });
    assert!(simulated < run);
}

#[test]
fn other_users_find_no_secret_and_no_way_in() {
    let sandbox = endless();
    let mut command = sandbox.command(&["run", ".", "-vv"]);
    let running = Running::of(&sandbox, command.env_clear());
    running.hear("round closed");
    for child in children(&running) {
        let read = |file: &str| fs::read_to_string(format!("/proc/{child}/{file}")).unwrap();
        assert_eq!(read("cmdline").split_once('\0').unwrap().1, "agent\0--hosted\0");
        assert_eq!(read("environ"), "RUST_LOG=off\0");
    }
    let address = format!("http://{}", running.hear("listening on"));
    sandbox
        .run(&["agent", "--insecure", "--coordinator", &address, "--name", "site-0"])
        .expect(1)
        .says(&["serves only TLS"]);
}

#[test]
fn bad_input_and_divergence_end_as_in_simulate() {
    let sandbox = Sandbox::new();
    let diverged = sandbox.run(&["run", &case("baird-diverges"), "--json"]).expect(1).json();
    let simulated = sandbox.run(&["simulate", &case("baird-diverges"), "--json", "--out", "other"]).expect(1).json();
    assert_eq!((&diverged["status"], &diverged["digest"]), (&Value::from("diverged"), &simulated["digest"]));

    sandbox
        .write("spec.toml", jobs::REGRESSION.replace("split_by = \"site\"", ""))
        .write("rows.csv", "a,y\n1,2\n3,oops\n");
    let [run, simulate] =
        ["run", "simulate"].map(|verb| sandbox.run(&[verb, "."]).expect(2).says(&["rows.csv", "oops"]));
    assert_eq!(run.stderr, simulate.stderr);
}
