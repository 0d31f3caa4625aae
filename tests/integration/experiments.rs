//! The shipped experiments, at a smaller size, show what the theory says.

use serde_json::Value;

use crate::support::Sandbox;
use crate::sweeps::document;

/// The settings of a sweep of the named example.
fn experiment(name: &str, flags: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.run(&["example", name]).expect(0);
    let summary = document(&sandbox, &format!("sweep {name} {flags}"));
    assert_eq!(summary["diverged"], 0);
    summary["settings"].as_array().unwrap().clone()
}

fn number(setting: &Value, pointer: &str) -> f64 {
    setting.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {pointer} in {setting}"))
}

fn error(setting: &Value) -> f64 {
    number(setting, "/squared_error/mean")
}

/// The log-log slope between two settings whose keys differ by `factor`.
fn slope(from: &Value, to: &Value, factor: f64) -> f64 {
    (error(to) / error(from)).log(factor)
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() < tolerance, "{value} is not within {tolerance} of {expected}");
}

#[test]
fn each_experiments_own_command_runs() {
    let sandbox = Sandbox::new();
    for name in ["constant-step", "decaying-step", "markov-noise", "linear-speed-up", "client-drift", "many-tasks"] {
        let advice = sandbox.run(&["example", name]).expect(0).stdout;
        // One cell shows that every setting passes the checks.
        let summary = document(&sandbox, &format!("{} --shard 0/100000", advice.lines().last().unwrap().trim()));
        assert_eq!(summary["session"]["cells"], 1, "{name}");
    }
}

#[test]
fn a_constant_step_falls_geometrically_to_a_floor_under_the_bound() {
    let early = experiment("constant-step", "--vary rounds=250,500,750 --seeds 4");
    assert!(error(&early[1]) < 0.5 * error(&early[0]));
    assert_near(slope(&early[1], &early[2], 2.0) / slope(&early[0], &early[1], 2.0), 1.0, 0.02);

    let floors = experiment("constant-step", "--vary step.alpha:rounds=2e-3:5000,2e-5:500000 --seeds 24");
    assert_near(slope(&floors[1], &floors[0], 100.0), 1.0, 0.15);
    assert!(floors[0]["bound"].is_null(), "(10) does not allow this step");
    assert!(error(&floors[1]) < number(&floors[1], "/bound"));
}

#[test]
fn a_decaying_step_has_a_slope_of_minus_one_if_it_is_large_enough() {
    let settings = experiment("decaying-step", "--vary step.alpha=0.1,8 --set rounds=10000 --seeds 64");
    assert!(number(&settings[0], "/slope") > -0.5);
    assert_near(number(&settings[1], "/slope"), -1.0, 0.15);
}

#[test]
fn markov_noise_costs_in_proportion_to_the_mixing_time_unless_the_values_are_a_table() {
    let grid = "--vary problem.sampling=markov,iid --vary agents.garnet.stay=0,0.9,0.99 --set rounds=5000 --seeds 32";
    let settings = experiment("markov-noise", grid);
    let price = |stay: usize| error(&settings[stay]) / error(&settings[3 + stay]);
    assert!(price(0) < 3.0 && price(1) > 2.0 * price(0));
    assert_near((price(2) / price(1)).log10(), 1.0, 0.3);

    let flags = "--vary problem.sampling=markov,iid --set agents.garnet.stay=0.9 --set problem.features= --seeds 16";
    let table = experiment("markov-noise", flags);
    assert_near(slope(&table[0], &table[1], 2.0), 0.0, 1.0);
}

#[test]
fn the_floor_falls_as_one_over_the_agents() {
    let settings = experiment("linear-speed-up", "--vary agents.count=1,6,36 --seeds 32");
    assert!(settings.is_sorted_by(|a, b| error(a) > error(b)));
    assert_near(slope(&settings[0], &settings[2], 36.0), -1.0, 0.15);
}

#[test]
fn drift_matches_its_prediction_and_the_correction_removes_it() {
    let flags =
        "--vary local_steps:rounds=10:1000,1000:100 --vary method=local-sa,corrected --set agents.count=100 --seeds 4";
    let [short, _, long, corrected] = &experiment("client-drift", flags)[..] else { panic!("four settings") };
    let bias = number(long, "/limit_squared_error");
    assert!(error(long) > 5.0 * error(short));
    assert_near(error(long) / bias, 1.0, 0.35);
    assert!(error(corrected) < bias / 100.0);
}

#[test]
fn sharing_a_policy_pays_only_while_the_tasks_are_alike() {
    let settings = experiment("many-tasks", "--vary agents.garnet.heterogeneity=0,1 --alone --seeds 4");
    let returns = |setting| {
        ["return", "alone_return", "optimal_return"].map(|name| number(setting, &format!("/scores/{name}/mean")))
    };
    let [together, alone, best] = returns(&settings[0]);
    assert!(alone < together && together <= best + 1e-9);
    let [together, alone, best] = returns(&settings[1]);
    assert!(together < alone && alone <= best);
}
