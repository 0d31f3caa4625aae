//! Bad input exits 2 with the file, the line and a remedy.

use crate::support::{Sandbox, case};

const SPEC: &str =
    "rounds = 10\n[problem]\nkind = 'td'\ndiscount = 0.9\n[[agents]]\nname = 'solo'\nmdp = 'world.csv'\n";
const RING: &str = "0,go,1,1,1\n1,go,0,1,0\n";

fn world(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("spec.toml", SPEC).write("world.csv", format!("state,action,next_state,probability,reward\n{rows}"));
    sandbox
}

#[track_caller]
fn refuses(sandbox: &Sandbox, settings: &[&str], says: &[&str]) {
    let settings = settings.iter().flat_map(|setting| ["--set", setting]);
    sandbox.run(&["simulate", "spec.toml"].into_iter().chain(settings).collect::<Vec<_>>()).expect(2).says(says);
    assert!(!sandbox.path("runs").exists(), "bad input leaves no folder behind");
}

#[test]
fn probabilities_must_sum_to_one_within_rounding() {
    refuses(&world("1,go,0,1,0\n0,go,0,0.9,1\n0,go,1,0.9,1\n"), &[], &["solo", "world.csv:3", "1.8", "sum to 1"]);
    world("0,go,0,0.333,1\n0,go,1,0.333,1\n0,go,2,0.333,1\n1,go,0,1,0\n2,go,0,1,0\n").json(&["simulate", "spec.toml"]);
}

#[test]
fn an_unknown_key_suggests_the_nearest() {
    refuses(world(RING).write("spec.toml", SPEC.replace("discount", "discuont")), &[], &["spec.toml:4", "discount"]);
}

#[test]
fn a_missing_file_is_named_with_the_entry_that_wants_it() {
    refuses(&world(RING), &["agents.solo.mdp=nowhere.csv"], &["spec.toml:", "nowhere.csv"]);
}

#[test]
fn a_state_needs_features_once() {
    let sandbox = world(RING);
    refuses(
        sandbox.write("phi.csv", "state,f\n0,1\n"),
        &["problem.features=phi.csv"],
        &["phi.csv", "`1`", "add a row"],
    );
    refuses(
        sandbox.write("phi.csv", "state,f\n0,1\n1,2\n0,3\n"),
        &["problem.features=phi.csv"],
        &["phi.csv:4", "line 2"],
    );
}

#[test]
fn a_trap_is_named_with_the_states_that_it_cuts_off() {
    let sandbox = world("door,go,pit,1,0\npit,go,pit,1,-1\n");
    refuses(&sandbox, &[], &["world.csv", "trapped in state `pit`", "`door`", "terminal"]);
    sandbox.json(&["simulate", "spec.toml", "--set", "problem.start=['pit']"]);
}

#[test]
fn a_policy_must_cover_what_the_chain_meets() {
    let (sandbox, policy) = (world(RING), ["problem.policy=pi.csv"]);
    refuses(sandbox.write("pi.csv", "state,action,probability\n0,go,1\n"), &policy, &["pi.csv", "state `1`"]);
    refuses(sandbox.write("pi.csv", "state,action,probability\n0,go,1\n1,fly,1\n"), &policy, &["pi.csv:3", "`fly`"]);
    refuses(sandbox.write("pi.csv", "state,action,probability\n0,go,1\n1,go,0.5\n"), &policy, &["pi.csv:3", "0.5"]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let sandbox = world(RING);
    refuses(&sandbox, &["problem.discount=1"], &["never do", "discount below 1"]);
    refuses(&sandbox, &["problem.start=[0,7]"], &["`7`"]);
    refuses(&sandbox, &["initial=[1,2,3]"], &["3 numbers", "2 coordinates"]);
    refuses(&sandbox, &["problem.lambda=0.5", "problem.sampling=iid"], &["lambda = 0"]);
}

#[test]
fn too_large_a_step_diverges_and_is_blamed() {
    let (sandbox, spec) = (Sandbox::new(), case("client-drift"));
    for alpha in ["step.alpha=1.5", "step.alpha=1e200"] {
        let ended =
            sandbox.run(&["simulate", &spec, "--set", alpha, "--json"]).expect(1).says(&["too large", "step.alpha"]);
        assert_eq!(ended.json()["status"], "diverged");
        assert!(ended.json()["theta"][0].is_f64());
    }
}

#[test]
fn json_output_and_json_logs_hold_nothing_else() {
    let ended = world("0,go,0,2,1\n").run(&["simulate", "spec.toml", "--json", "--log-format", "json"]).expect(2);
    assert_eq!(ended.json()["status"], "failed");
    let verbose = world(RING).run(&["simulate", "spec.toml", "--json", "--log-format", "json", "-v"]).expect(0);
    assert!(verbose.stderr.contains("round closed"));
    for line in ended.stderr.lines().chain(verbose.stderr.lines()) {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap()["level"].is_string());
    }
}
