//! Given only the problem, the default reaches the root, and says truly whether it has.

use std::collections::BTreeMap;
use std::fmt::Write;

use fedsa::common::{Stream, below, keyed_stream, standard_normal, uniform};
use fedsa::report::{RunResult, Status};
use fedsa::spec::Draft;
use fedsa::tables::Input;
use fedsa::{Access, Job, RunOptions};
use serde_json::{Value, json};

use crate::support::{Sandbox, case};
use crate::worlds;

type Tables = Vec<(String, String)>;

fn simulate(spec: &Value, tables: &Tables) -> RunResult {
    let tables: BTreeMap<_, _> =
        tables.iter().map(|(name, text)| (name.clone(), Input::bytes(name.clone(), text.clone().into()))).collect();
    let spec = Draft::from_json(spec.clone(), ".").unwrap().resolve().unwrap();
    let job = Job::with_tables(spec, Access::AllFiles, &tables).unwrap();
    fedsa::simulate(&job, &RunOptions::default(), Some(1.try_into().unwrap())).unwrap().result
}

fn log_uniform(stream: &mut Stream, low: f64, high: f64) -> f64 {
    low * (high / low).powf(uniform(stream))
}

/// Correlated columns with the given scales.
fn scaled_rows(stream: &mut Stream, rows: usize, scales: &[f64], shift: f64) -> Vec<Vec<f64>> {
    let row = |_| {
        let common = standard_normal(stream) + shift;
        scales.iter().map(|scale| scale * (standard_normal(stream) + common)).collect()
    };
    (0..rows).map(row).collect()
}

fn csv(first: &str, rows: impl Iterator<Item = (f64, Vec<f64>)>, width: usize) -> String {
    let mut text = (0..width).fold(first.to_owned(), |header, column| format!("{header},x{column}"));
    for (key, row) in rows {
        write!(text, "\n{key}").unwrap();
        row.iter().for_each(|value| write!(text, ",{value}").unwrap());
    }
    text
}

fn random_problem(number: u64) -> (Value, Tables) {
    let stream = &mut keyed_stream(number, &["problem"]);
    let (agents, local_steps) = (log_uniform(stream, 1.0, 51.0) as usize, log_uniform(stream, 1.0, 1001.0) as u32);
    let scales: Vec<f64> = (0..1 + below(stream, 8)).map(|_| log_uniform(stream, 1e-3, 1e3)).collect();
    let (discount, states) = (1.0 - log_uniform(stream, 0.01, 0.6).max(0.01), 10 + below(stream, 30));
    let garnet = json!({ "states": states, "actions": 1 + below(stream, 3), "branching": 2 + below(stream, 4),
        "heterogeneity": uniform(stream), "seed": number, "stay": 0.9 * uniform(stream).powi(3) });
    let mut entries = json!([{ "name": "a", "count": agents, "garnet": garnet }]);
    let (lambda, mut tables) = ([0.0, 0.0, 0.5, 0.9][below(stream, 4)], Tables::new());
    let problem = match number % 5 {
        0 => json!({ "kind": "td", "discount": discount, "lambda": lambda }),
        1 => json!({ "kind": "q-learning", "discount": discount }),
        2 => {
            let rows = scaled_rows(stream, states, &scales, 1.0);
            tables.push(("features".into(), csv("state", (0..).map(f64::from).zip(rows), scales.len())));
            json!({ "kind": "td", "discount": discount, "lambda": lambda, "features": "features" })
        }
        kind => {
            let weights: Vec<f64> = scales.iter().map(|scale| standard_normal(stream) / scale).collect();
            for site in 0..agents {
                let (rows, shift) = (20 + below(stream, 100), standard_normal(stream));
                let labelled = scaled_rows(stream, rows, &scales, shift).into_iter().map(|row| {
                    let signal = row.iter().zip(&weights).map(|(x, weight)| x * weight).sum::<f64>();
                    let noisy = signal + shift + 2.0 * standard_normal(stream);
                    (if kind == 3 { noisy } else { f64::from(noisy > 2.0 * shift) }, row)
                });
                tables.push((format!("site{site}"), csv("y", labelled, scales.len())));
            }
            entries = tables.iter().map(|(name, _)| json!({ "name": name, "data": name })).collect();
            json!({ "kind": if kind == 3 { "least-squares" } else { "logistic" }, "target": "y" })
        }
    };
    let tolerance = log_uniform(stream, 0.01, 0.05);
    // The budget only bounds the test's time; a run that has not converged by then claims nothing.
    let rounds = (20_000_000 / (agents as u32 * local_steps)).min(400_000);
    let spec = json!({ "seed": number, "rounds": rounds, "local_steps": local_steps, "tolerance": tolerance,
        "problem": problem, "agents": entries });
    (spec, tables)
}

#[test]
fn random_problems_never_diverge_and_never_claim_to_have_converged_falsely() {
    let cases = std::env::var("FEDSA_RANDOM_PROBLEMS").map_or(150, |cases| cases.parse().unwrap());
    let (mut converged, mut worst) = (0, 0.0f64);
    for number in 0..cases {
        let (spec, tables) = random_problem(number);
        let result = simulate(&spec, &tables);
        assert!(result.status.is_success(), "{:?} on {spec}", result.message);
        if result.status == Status::Converged {
            let excess = result.relative_error.unwrap() / spec["tolerance"].as_f64().unwrap();
            assert!(excess <= 10.0, "{excess} times the tolerance on {spec}");
            (converged, worst) = (converged + 1, worst.max(excess));
        }
    }
    println!("{converged} of {cases} converged; the worst error was {worst:.2} times its tolerance");
    assert!(converged > cases * 3 / 4, "only {converged} of {cases} converged");
}

fn settles(kind: &str, discount: f64, start: u32, table: String) {
    // A looser tolerance than the default keeps the test short; `benches/methods.py` runs the default.
    let spec = json!({ "tolerance": 0.02, "problem": { "kind": kind, "discount": discount, "start": [start] },
        "agents": [{ "name": "a", "count": 4, "mdp": "world" }] });
    let result = simulate(&spec, &vec![("world".into(), table)]);
    println!("{:?} after {} rounds, error {:?}", result.status, result.rounds, result.relative_error);
    assert!(result.relative_error.unwrap() <= 0.03);
}

#[test]
fn a_long_horizon_needs_no_budget() {
    settles("td", 1.0, 36, worlds::cliff(false));
}

#[test]
fn sparse_rewards_need_no_budget() {
    settles("q-learning", 0.99, 0, worlds::large_lake());
}

#[test]
fn nearly_separable_classes_need_no_budget() {
    let spec = case("breast-cancer-logistic");
    let result = Sandbox::new().json(&["simulate", &spec, "--set", "rounds=", "--set", "problem.l2=1e-4"]);
    assert_eq!(result["status"], "converged");
    assert!(result["relative_error"].as_f64().unwrap() <= 0.03, "{}", result["relative_error"]);
}

#[test]
fn a_budget_that_is_too_small_is_pointed_out() {
    let (sandbox, spec) = (Sandbox::new(), case("breast-cancer-logistic"));
    let arguments = ["simulate", &spec, "--set", "rounds=200", "--set", "problem.l2=1e-4"];
    let result = sandbox.json(&arguments);
    assert!(result["relative_error"].as_f64().unwrap() > 0.3);
    assert_eq!(result["settled"], false);
    assert!(result["suggested_rounds"].as_u64().unwrap() > 200);
    assert!(sandbox.run(&arguments).expect(0).stdout.contains("settled"));
}

#[test]
fn newtons_intervals_cover_the_root_about_95_times_in_100() {
    let problems = [
        json!({ "kind": "td", "discount": 0.9 }),
        json!({ "kind": "td", "discount": 0.95, "lambda": 0.6, "features": { "random": 6 } }),
    ];
    for problem in problems {
        let (mut covered, mut total) = (0, 0);
        for seed in 0..200 {
            let spec = json!({ "seed": seed, "method": "newton", "rounds": 300, "local_steps": 40, "problem": problem,
                "agents": [{ "name": "a", "count": 3, "garnet": { "states": 12, "actions": 2, "branching": 3 } }] });
            let result = simulate(&spec, &Tables::new());
            for ([low, high], exact) in result.interval.unwrap().into_iter().zip(result.theta_star.unwrap()) {
                (covered, total) = (covered + u32::from((low..=high).contains(&exact)), total + 1);
            }
        }
        let coverage = f64::from(covered) / f64::from(total);
        println!("coverage {coverage:.3} on {problem}");
        assert!((0.92..=0.99).contains(&coverage), "{coverage} on {problem}");
    }
}

#[test]
fn a_seeded_fraction_of_unlike_agents_still_finds_the_root() {
    for method in ["corrected", "newton"] {
        let (spec, method) = (case("garnet-td-lambda"), format!("method={method}"));
        let partial = ["--set", "participation.fraction=0.34", "--set", "rounds=12000"];
        let result = Sandbox::new().json(&[&["simulate", &spec, "--set", &method], &partial[..]].concat());
        assert!(result["relative_error"].as_f64().unwrap() < 0.02, "{method}: {}", result["relative_error"]);
        let counted =
            result["agents"].as_array().unwrap().iter().map(|agent| agent["rounds_counted"].as_u64().unwrap());
        assert_eq!(counted.sum::<u64>(), 2 * 12_000);
    }
}
