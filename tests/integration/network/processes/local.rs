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

/// Under `run` each agent samples alone, and under `simulate` in a wave with vector registers.
#[test]
fn waves_of_agents_keep_the_bits_of_lone_ones() {
    let sandbox = Sandbox::new();
    sandbox.write("cliff.csv", crate::worlds::cliff(true));
    sandbox.write("log.csv", "state,action,reward,next_state\n0,0,1,1\n1,0,0,0\n");
    let episodes = "{ name = 'cliff', count = 19, mdp = 'cliff.csv' }";
    let mixed = "{ name = 'a', count = 11, garnet = { states = 9, actions = 2, branching = 2 } }, \
                 { name = 'b', log = 'log.csv' }";
    let features = ["'tabular'", "{ random = 13 }", "{ random = 100 }", "{ random = 128 }"];
    for (number, (agents, features)) in [episodes, mixed].into_iter().flat_map(|a| features.map(|f| (a, f))).enumerate()
    {
        let problem = format!("{{ kind = 'td', discount = 0.9, features = {features} }}");
        sandbox.write("spec.toml", format!("rounds = 3\nlocal_steps = 40\nproblem = {problem}\nagents = [{agents}]"));
        let run = sandbox.json(&["run", ".", "--processes", "2", "--out", &number.to_string()]);
        assert_eq!(run["digest"], sandbox.json(&["simulate", "."])["digest"], "{agents}, {features}");
    }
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
fn forks_that_get_no_agent_end_and_the_others_hold_only_their_own_pipes() {
    let sandbox = endless();
    let running = Running::start(&sandbox, &["run", ".", "--processes", "9", "-vv"]);
    running.hear("round closed");
    let pipes = |child: u32| {
        let open = fs::read_dir(format!("/proc/{child}/fd")).unwrap().map(|entry| entry.unwrap());
        let own = open.filter(|entry| !["0", "1", "2"].map(Some).contains(&entry.file_name().to_str()));
        own.filter(|entry| fs::read_link(entry.path()).is_ok_and(|to| to.to_string_lossy().starts_with("pipe:")))
            .count()
    };
    let inherited = pipes(running.child.id()) - 2 * 3;
    assert_eq!(children(&running).into_iter().map(pipes).collect::<Vec<_>>(), [inherited + 2; 3]);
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
    // The first processes are forks, and a replacement is started from the command.
    signal(children(&running)[0], "KILL");
    running.hear("is back");
    let shown = |child: u32| {
        let read = |file: &str| fs::read_to_string(format!("/proc/{child}/{file}")).unwrap();
        format!("{}| {}", read("cmdline").split_once('\0').unwrap().1, read("environ")).replace('\0', " ")
    };
    let mut shown: Vec<String> = children(&running).into_iter().map(shown).collect();
    shown.sort();
    assert_eq!(shown, ["agent --hosted | RUST_LOG=off ", "run . -vv | ", "run . -vv | "]);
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
