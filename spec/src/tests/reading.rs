//! What valid specs resolve to.

use std::time::Duration;

use fedsa_common::{Clock, Method, Participation, Step};
use serde_json::json;

use super::*;
use crate::{Features, Garnet, Initial, Order, Problem, Sampling, Source, Start, Weights, normalise};

#[test]
fn defaults_are_filled_in() {
    let spec = resolve(TD, &[]).unwrap();
    assert_eq!((spec.seed, spec.rounds, spec.local_steps, spec.tolerance), (0, Some(10), 100, None));
    assert_eq!((spec.method, spec.step, spec.weights), (Method::Corrected, None, Weights::Equal));
    assert_eq!((&spec.initial, spec.participation), (&Initial::Zeros, Participation::default()));
    assert_eq!(spec.problem, Problem::Td { lambda: 0.0, sampling: Sampling::Markov });
    let garnet = Garnet { states: 10, actions: 2, branching: 3, heterogeneity: 0.2, seed: 0, stay: 0.0 };
    assert_eq!((&spec.agents[0].settings.source, &spec.agents[0].file), (&Source::Garnet(garnet), &None));
    assert_eq!(spec.agents[1].file.as_deref(), Some("icy.csv"));
    assert_eq!(spec.agents[1].place.to_string(), "s.toml:5");

    let spec = resolve(DATA, &[]).unwrap();
    assert_eq!((spec.weights, spec.tolerance), (Weights::Rows, Some(1e-2)));
    assert_eq!(resolve(CUSTOM, &[]).unwrap().method, Method::LocalSa);
    let step = Step { alpha: 0.1, decay: 0.0, offset: 1.0, clock: Clock::RoundPlusStep };
    assert_eq!(resolve(LINEAR, &[]).unwrap().step, Some(step));
}

#[test]
fn an_entry_overrides_the_problem() {
    let shared = ["problem.start=[0, 3.0]", "problem.policy=p.csv", "problem.features={ random = 4 }"];
    let own = ["agents.icy.discount=0.5", "agents.icy.start=s.csv", "agents.icy.policy=uniform"];
    let spec = resolve(TD, &[shared, own].concat()).unwrap();
    let (dry, icy) = (&spec.agents[0].settings, &spec.agents[1].settings);
    assert_eq!((dry.discount, icy.discount), (Some(0.9), Some(0.5)));
    assert_eq!((&dry.start, &icy.start), (&Start::States(vec!["0".into(), "3".into()]), &Start::File("s.csv".into())));
    assert_eq!((dry.policy.as_deref(), icy.policy.as_deref()), (Some("p.csv"), None));
    assert_eq!(icy.features, Features::Random { count: 4, seed: 0 });
    assert_eq!(resolve(DATA, &["problem.order=Random_Walk"]).unwrap().agents[0].settings.order, Order::RandomWalk);
}

#[test]
fn counted_agents_sort_bytewise() {
    let spec = resolve(CUSTOM, &["agents.count=11"]).unwrap();
    assert_eq!(names(&spec)[..4], ["net-0", "net-1", "net-10", "net-2"]);
    assert_eq!(names(&resolve(CUSTOM, &["agents.count=1", "agents.name=<b>"]).unwrap()), ["<b>-0"]);
}

#[test]
fn numbers_and_times_read_as_people_write_them() {
    let spec = resolve(TD, &["rounds=1e6", "local_steps=1_000", "seed=18446744073709551615", "tolerance=.5"]).unwrap();
    assert_eq!(
        (spec.rounds, spec.local_steps, spec.seed, spec.tolerance),
        (Some(1_000_000), 1000, u64::MAX, Some(0.5))
    );
    for (written, millis) in [("1.5", 1500), ("\"30\"", 30_000), ("250ms", 250), ("1min 30s", 90_000)] {
        let spec = resolve(TD, &[&format!("participation.deadline={written}")]).unwrap();
        assert_eq!(spec.participation.deadline, Some(Duration::from_millis(millis)));
    }
}

#[test]
fn json_gives_the_same_spec_and_names_keys() {
    let document = |branching: u32| {
        let garnet = json!({ "states": 10, "actions": 2, "branching": branching });
        json!({
            "rounds": 10.0, "step": null, "problem": { "kind": "td", "discount": 0.9, "policy": null },
            "agents": [{ "name": "icy", "mdp": "icy.csv" }, { "name": "dry", "garnet": garnet }],
        })
    };
    let from = |value| Draft::from_json(value, ".").and_then(|draft| draft.resolve());
    assert_eq!(from(document(3)).unwrap().to_toml(), resolve(TD, &[]).unwrap().to_toml());
    assert_eq!(from(document(11)).unwrap_err().place.to_string(), "spec key agents.1.garnet.branching");
    assert_eq!(from(json!({ "initial": [1, null] })).unwrap_err().place.to_string(), "spec key initial.1");
}

/// Jobs are named by the hash of this text, so it must not drift between releases.
#[test]
fn the_canonical_form_is_pinned() {
    let expected = r#"seed = 0
rounds = 10
local_steps = 100
method = "corrected"
weights = "equal"

[participation]
fraction = 1.0

[problem]
kind = "td"
lambda = 0.0
sampling = "markov"

[[agents]]
name = "dry"
count = 1000
garnet = { states = 10, actions = 2, branching = 3, heterogeneity = 0.2, seed = 0, stay = 0.0 }
discount = 0.9

[[agents]]
name = "icy"
mdp = "icy.csv"
discount = 0.9
"#;
    assert_eq!(resolve(TD, &["agents.dry.count=1000"]).unwrap().to_toml(), expected);
    let respelt =
        ["agents.dry.count=1e3", "problem.discount=", "agents.discount=9e-1", "problem.lambda=-0.0", "seed=0"];
    assert_eq!(resolve(&format!("# A comment\n{TD}"), &respelt).unwrap().to_toml(), expected);
}

#[test]
fn rounding_is_forgiven_and_little_else() {
    let third = f64::from(0.333f32);
    let rounded: [&[f64]; 7] =
        [&[0.333; 3], &[0.33; 3], &[0.17; 6], &[0.166; 6], &[third; 3], &[0.667, 0.0, 0.334], &[0.1428571; 7]];
    for row in rounded {
        let mut row = row.to_vec();
        assert_eq!(normalise(&mut row), Ok(()), "{row:?}");
        assert!((row.iter().sum::<f64>() - 1.0).abs() < 1e-15);
    }
    let one_entry_short = [1.0 / 101.0; 100];
    let wrong: [&[f64]; 9] =
        [&[0.9, 0.9], &[0.3; 3], &[0.99], &[0.999], &[0.01; 90], &one_entry_short, &[1.5, -0.5], &[f64::INFINITY], &[]];
    for row in wrong {
        let mut copy = row.to_vec();
        assert_eq!(normalise(&mut copy), Err(row.iter().sum()), "{row:?}");
        assert_eq!(copy, row);
    }
    assert!(normalise(&mut [f64::NAN]).is_err());

    let mut tenths = [0.1; 10];
    assert_eq!((normalise(&mut tenths), tenths), (Ok(()), [0.1; 10]));
    let spec = resolve(LINEAR, &["agents.transition.0=[0.499, 0.5]"]).unwrap();
    let Source::Linear(chain) = &spec.agents[0].settings.source else { panic!("not linear") };
    assert_eq!(chain.transition[0], [0.499 / 0.999, 0.5 / 0.999]);
}
