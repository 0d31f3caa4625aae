//! `analyze` against the reference cases, and against numbers from NumPy, scikit-learn or a hand calculation.

use serde_json::Value;

use crate::support::{Sandbox, case, coordinate, expected, numbers};

const MDP_HEADER: &str = "state,action,next_state,probability,reward,terminal\n";

fn reference(name: &str) -> Value {
    Sandbox::new().json(&["analyze", &case(name)])
}

/// A spec with `problem` as its table of that name, and an agent for each of `tables`, which it brings as `key`.
fn problem(problem: &str, key: &str, tables: &[&str]) -> Sandbox {
    let (sandbox, mut spec) = (Sandbox::new(), format!("[problem]\n{problem}\n"));
    for (agent, table) in tables.iter().enumerate() {
        sandbox.write(&format!("{agent}.csv"), [if key == "mdp" { MDP_HEADER } else { "" }, table].concat());
        spec += &format!("[[agents]]\nname = 'a{agent}'\n{key} = '{agent}.csv'\n");
    }
    sandbox.write("spec.toml", spec);
    sandbox
}

fn analysis(sandbox: &Sandbox, overrides: &[&str]) -> Value {
    let overrides = overrides.iter().flat_map(|assignment| ["--set", assignment]);
    sandbox.json(&["analyze", "spec.toml"].into_iter().chain(overrides).collect::<Vec<_>>())
}

#[track_caller]
fn assert_near(found: &Value, exact: &[f64], tolerance: f64) {
    let found = if found.is_array() { numbers(found) } else { vec![found.as_f64().expect("a number")] };
    let is_near = found.len() == exact.len() && found.iter().zip(exact).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "{found:?} against {exact:?}");
}

#[test]
fn every_reference_root_is_matched() {
    let linear = ["frozenlake-td", "boyan-chain", "garnet-td-lambda", "algorithm-1-by-hand", "client-drift"];
    let others =
        ["frozenlake-q", "taxi-q", "overlapping-rooms", "diabetes-ridge", "breast-cancer-logistic", "digits-softmax"];
    for (name, tolerance) in linear.map(|name| (name, 1e-8)).into_iter().chain(others.map(|name| (name, 1e-6))) {
        let (found, exact) = (Sandbox::new().json(&["analyze", &case(name), "--effort", "0.1"]), expected(name));
        let (exact, length) =
            (exact["theta_star"].as_object().unwrap(), |field: &str| found[field].as_array().unwrap().len());
        assert_eq!(length("names") - length("unvisited"), exact.len(), "{name}");
        for (own, exact) in exact {
            let (found, exact) = (coordinate(&found, "theta_star", own), exact.as_f64().unwrap());
            assert!((found - exact).abs() <= tolerance, "{name}, {own}: {found} against {exact}");
        }
    }
}

#[test]
fn the_shared_policy_earns_the_reference_returns() {
    let (found, exact) = (reference("frozenlake-q"), expected("frozenlake-q"));
    for agent in found["agents"].as_array().unwrap() {
        let exact = exact["greedy_return"][agent["name"].as_str().unwrap()].as_f64().unwrap();
        assert_near(&agent["return"], &[exact], 1e-6);
        assert!(agent["optimal_return"].as_f64().unwrap() >= exact - 1e-12);
    }
}

#[test]
fn client_drift_has_its_constants_and_its_biased_limit() {
    let found = reference("client-drift");
    assert_near(&found["local_sa_limit"], &numbers(&expected("client-drift")["local_sa_limit"]), 1e-12);
    for (field, exact) in [("mu", 1.1), ("lipschitz", 2.0), ("noise_bound", 2.0), ("mixing_time", 1.0)] {
        assert_near(&found[field], &[exact], 1e-12);
    }
    assert_near(&found["agents"][0]["theta_star"], &[5.0], 1e-12);
    // μ/(8NM), with M = 19·4·20 + 9 + 57·4·20.
    assert_near(&found["largest_step"], &[1.1 / 16.0 / 6089.0], 1e-18);
    assert_eq!(found["bounds"]["constant_step"]["verdict"], "not_applicable");
}

#[test]
fn a_step_that_is_allowed_has_a_bound_and_one_that_overshoots_has_no_limit() {
    let with_step = |alpha: &str| {
        Sandbox::new().json(&["analyze", &case("client-drift"), "--set", alpha, "--set", "rounds=100000000"])
    };
    let (small, large) = (with_step("step.alpha=1e-7"), with_step("step.alpha=1.5"));
    // (1 − Hμα/N)^(K − τ)·‖θ*‖² + 8NM(‖θ*‖ + 1)²·α·τ/μ, whose first term has died away.
    assert_near(
        &small["bounds"]["constant_step"]["value"],
        &[16.0 * 6089.0 * (16.0f64 / 11.0).powi(2) * 1e-7 / 1.1],
        1e-12,
    );
    assert_eq!(small["bounds"]["constant_step"]["verdict"], "informative");
    assert!(large["local_sa_limit"].is_null() && large["missing"]["local_sa_limit"].to_string().contains("diverges"));
}

#[test]
fn every_case_fits_on_one_screen_and_says_what_fails() {
    for (name, words) in [
        ("baird-diverges", "Algorithm 1 diverges"),
        ("algorithm-1-by-hand", "period 3"),
        ("frozenlake-td", "vacuous"),
        ("overlapping-rooms", "optimum"),
        ("breast-cancer-logistic", "near θ*"),
    ] {
        let text = Sandbox::new().run(&["analyze", &case(name)]).expect(0).stdout;
        let fits = text.lines().count() <= 36 && text.lines().all(|line| line.chars().count() <= 101);
        assert!(fits && text.contains(words), "{text}");
    }
}

#[test]
fn a_two_state_chain_mixes_at_its_known_rate() {
    // The distance after k steps is 0.8^k / 2.
    let sandbox =
        problem("kind = 'td'\ndiscount = 0.5", "mdp", &["0,0,0,0.9,1,0\n0,0,1,0.1,1,0\n1,0,1,0.9,0,0\n1,0,0,0.1,0,0"]);
    assert_eq!(analysis(&sandbox, &[])["mixing_time"], 4);
    assert_eq!(analysis(&sandbox, &["method=local-sa", "step.alpha=1e-3"])["mixing_time"], 28);
    assert_eq!(analysis(&sandbox, &["problem.sampling=iid"])["mixing_time"], 1);
}

#[test]
fn logs_with_traces_are_weighed_by_their_rows() {
    let header = "state,action,reward,next_state,terminal,truncated\n";
    let logs = ["0,0,1,1,0,0\n1,0,0,0,0,0\n0,0,2,0,0,1\n0,0,0,1,0,0\n1,0,3,1,1,0", "1,0,1,0,0,0\n0,0,-1,1,0,0"];
    let logs = logs.map(|rows| [header, rows].concat());
    let found = analysis(&problem("kind = 'td'\ndiscount = 1\nlambda = 0.5", "log", &[&logs[0], &logs[1]]), &[]);
    assert_near(&found["theta_star"], &[5.84615384615, 5.30769230769], 1e-9);
    assert_eq!(
        (&found["agents"][0]["sampling"], &found["assumptions"][0]["holds"]),
        (&"replayed".into(), &false.into())
    );
}

#[test]
fn an_unvisited_state_is_bootstrapped_from_at_its_initial_value() {
    let sandbox =
        problem("kind = 'q-learning'\ndiscount = 0.5\npolicy = 'policy.csv'", "mdp", &["0,a,0,1,1,0\n0,b,0,1,0,0"]);
    sandbox.write("policy.csv", "state,action,probability\n0,a,1\n");
    let found = analysis(&sandbox, &["initial=[0, 10]"]);
    assert_near(&found["theta_star"], &[6.0, 10.0], 1e-12);
    assert_near(&found["agents"][0]["return"], &[2.0], 1e-12);
}

#[test]
fn without_a_discount_a_policy_that_never_ends_has_no_return() {
    // Each agent's way out is the other's treadmill.
    let tasks = ["0,a,0,1,-1,1\n0,b,0,1,-1,0", "0,a,0,1,-1,0\n0,b,0,1,-3,1"];
    let found = analysis(&problem("kind = 'q-learning'\ndiscount = 1", "mdp", &tasks), &[]);
    assert_near(&found["theta_star"], &[-2.0, -3.0], 1e-12);
    assert_near(&found["agents"][0]["return"], &[-1.0], 1e-12);
    assert_near(&found["agents"][1]["optimal_return"], &[-3.0], 1e-12);
    assert!(found["agents"][1]["return"].is_null());

    let found = analysis(&problem("kind = 'q-learning'\ndiscount = 1", "mdp", &["0,a,0,1,0,1\n0,b,0,1,1,0"]), &[]);
    assert!(found["theta_star"].is_null() && found["missing"]["theta_star"].to_string().contains("never ends"));
}

#[test]
fn dependent_features_give_the_shortest_root_and_no_error() {
    let sandbox = problem("kind = 'td'\ndiscount = 0.5\nfeatures = 'features.csv'", "mdp", &["0,0,0,1,5,0"]);
    sandbox.write("features.csv", "state,one,two,none\n0,1,2,0\n");
    assert_near(&analysis(&sandbox, &[])["theta_star"], &[2.0, 4.0, 0.0], 1e-12);
    let run = sandbox.json(&["simulate", "spec.toml", "--set", "rounds=200"]);
    assert!(run["relative_error"].as_f64().unwrap() < 1e-6, "{}", run["relative_error"]);
}

#[test]
fn collinear_columns_and_categories_share_their_weight() {
    let sites =
        ["x,twin,kind,y\n0,0,p,0\n1,2,q,1\n2,4,p,1\n3,6,q,0\n4,8,p,0", "x,twin,kind,y\n1,2,q,0\n5,10,q,1\n3,6,p,1"];
    let sandbox = problem("kind = 'least-squares'\ntarget = 'y'\ncategorical = ['kind']\nl2 = 0", "data", &sites);
    assert_near(
        &analysis(&sandbox, &["weights=equal"])["theta_star"],
        &[0.05939675174, 0.02969837587, 0.05162412993, -0.05162412993, 0.23979118329],
        1e-9,
    );
    assert_near(
        &analysis(&sandbox, &["problem.kind=logistic"])["theta_star"],
        &[0.15722456903, 0.07861228451, 0.03466941469, -0.03466941469, -0.74575683415],
        1e-7,
    );
}

#[test]
fn separable_classes_have_no_root_even_with_ties() {
    for rows in ["0,a\n1,a\n2,b\n3,b", "0,a\n1,a\n1,b\n3,b", "0,a\n1,b\n2,a\n3,b\n8,c\n9,c"] {
        let sandbox = problem("kind = 'logistic'\ntarget = 'y'\nl2 = 0", "data", &[&format!("x,y\n{rows}")]);
        sandbox.run(&["analyze", "spec.toml"]).expect(1).says(&["separable", "l2"]);
        assert!(analysis(&sandbox, &["problem.l2=1e-6"])["theta_star"].is_array());
    }
}

#[test]
fn a_large_table_is_solved_sparsely_and_what_is_too_costly_says_so() {
    let sandbox = Sandbox::new();
    let agents = "name = 'site'\ncount = 2\ngarnet = { states = 3000, actions = 2, branching = 4, heterogeneity = 0 }";
    sandbox
        .write("spec.toml", format!("local_steps = 5\n[problem]\nkind = 'td'\ndiscount = 0.9\n[[agents]]\n{agents}"));
    // The agents are alike, so neither their weights nor a trace may move the root.
    let found = analysis(&sandbox, &[]);
    assert_near(
        &analysis(&sandbox, &["problem.lambda=0.7"])["theta_star"],
        &numbers(&found["agents"][0]["theta_star"]),
        1e-9,
    );
    assert_near(&found["bias"], &[0.0], 1e-9);
    assert!(found["mu"].as_f64().is_some_and(|mu| mu > 0.0 && mu <= 0.1 / 3000.0), "{}", found["missing"]);

    let hurried = sandbox.json(&["analyze", "spec.toml", "--effort", "1e-6"]);
    assert!(hurried["theta_star"].is_null() && hurried["missing"]["theta_star"].to_string().contains("too costly"));
}
