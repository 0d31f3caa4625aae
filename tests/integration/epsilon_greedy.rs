//! ε-greedy behaviour on tables and Garnets.

use crate::support::{Sandbox, coordinate, numbers};

/// From either state, `good` pays 1 and `bad` nothing.
const BANDIT: &str =
    "state,action,next_state,probability,reward\n0,good,1,1,1\n0,bad,1,1,0\n1,good,0,1,1\n1,bad,0,1,0\n";

fn garnets(heterogeneity: f64) -> Sandbox {
    let sandbox = Sandbox::new();
    let garnet = format!("{{ states = 12, actions = 3, branching = 3, heterogeneity = {heterogeneity} }}");
    let problem = r#"{ kind = "q-learning", discount = 0.8, epsilon = 0.3 }"#;
    let spec =
        format!("rounds = 600\nproblem = {problem}\nagents = [{{ name = \"g\", count = 4, garnet = {garnet} }}]");
    sandbox.write("spec.toml", spec);
    sandbox
}

#[test]
fn one_mdp_gives_its_optimal_values() {
    let sandbox = garnets(0.0);
    let greedy = sandbox.json(&["simulate", "spec.toml"]);
    let uniform = sandbox.json(&["simulate", "spec.toml", "--set", "problem.epsilon="]);
    assert!(greedy["relative_error"].as_f64().unwrap() < 0.01, "{}", greedy["relative_error"]);
    assert_eq!(greedy["theta_star"], uniform["theta_star"]);
    assert_ne!(greedy["theta"], uniform["theta"]);
}

#[test]
fn no_root_is_shown_where_it_depends_on_the_behaviour() {
    let with_features = garnets(0.0).json(&["simulate", "spec.toml", "--set", "problem.features={ random = 8 }"]);
    for result in [garnets(0.5).json(&["simulate", "spec.toml"]), with_features] {
        assert!(["theta_star", "relative_error", "residual"].iter().all(|field| result[field].is_null()));
        assert!(result["notes"].to_string().contains("epsilon") && result["agents"][0]["return"].is_f64());
    }
    garnets(0.0).run(&["analyze", "spec.toml"]).expect(2).says(&["--set problem.epsilon="]);
}

#[test]
fn the_better_action_is_taken_as_often_as_epsilon_says() {
    // At discount 0 a value is 1 − (1 − α)^visits, from which the visits can be read.
    let spec = r#"
        rounds = 1
        local_steps = 20000
        method = "local-sa"
        step = { alpha = 1e-4 }
        problem = { kind = "q-learning", discount = 0, epsilon = 0.2 }
        agents = [{ name = "a", mdp = "bandit.csv" }]
    "#;
    let sandbox = Sandbox::new();
    let result = sandbox.write("spec.toml", spec).write("bandit.csv", BANDIT).json(&["simulate", "spec.toml"]);
    let visits = (1.0 - coordinate(&result, "theta", "0/good")).ln() / (1.0f64 - 1e-4).ln();
    assert!((visits / 10_000.0 - 0.9).abs() < 0.01, "{visits}");
}

#[test]
fn every_run_mode_gives_the_same_bits() {
    let sandbox = garnets(0.5);
    for (features, name) in [("problem.features=", "table"), ("problem.features={ random = 8 }", "features")] {
        let theta = |mode: &[&str]| {
            let out = format!("{name}-{}", mode.concat());
            numbers(
                &sandbox.json(&[mode, &["spec.toml", "--set", features, "--set", "rounds=40", "--out", &out]].concat())
                    ["theta"],
            )
        };
        let alone = theta(&["simulate", "--threads", "1"]);
        assert_eq!(alone, theta(&["simulate", "--threads", "3"]));
        assert_eq!(alone, theta(&["run"]));
    }
}
