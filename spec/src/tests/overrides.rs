//! `--set`.

use fedsa_common::Method;

use super::*;
use crate::{Features, Initial, Source};

fn discounts(text: &str, overrides: &[&str]) -> Vec<f64> {
    resolve(text, overrides).unwrap().agents.iter().filter_map(|agent| agent.settings.discount).collect()
}

#[test]
fn keys_reach_one_entry_or_all() {
    assert_eq!(discounts(TD, &["agents.dry.discount=0.5"]), [0.5, 0.9]);
    assert_eq!(discounts(TD, &["agents.0.discount=0.5"]), [0.9, 0.5], "positions follow the file");
    assert_eq!(discounts(TD, &["agents.*.discount=0.5"]), [0.5, 0.5]);
    assert_eq!(discounts(TD, &["agents.discount=0.5"]), [0.5, 0.5]);
    assert_eq!(discounts(TD, &["agents.dry.name=a.b", "agents.\"a.b\".discount=0.5"]), [0.5, 0.9]);
}

#[test]
fn an_entry_may_be_named_like_a_key() {
    let text = TD.replace("dry", "garnet");
    let spec = resolve(&text, &["agents.garnet.heterogeneity=0.5", "agents.garnet.count=2"]).unwrap();
    assert_eq!(names(&spec), ["garnet-0", "garnet-1", "icy"]);
    assert!(matches!(spec.agents[0].settings.source, Source::Garnet(garnet) if garnet.heterogeneity == 0.5));
    assert_eq!(spec.agents[2].settings.source, Source::Mdp);
}

#[test]
fn an_empty_value_removes() {
    let spec = resolve(TD, &["rounds=", "agents.icy=", "step=", "participation.quorum="]).unwrap();
    assert_eq!((spec.rounds, spec.tolerance, names(&spec)), (None, Some(1e-2), vec!["dry"]));
    assert_refused(LINEAR, &["method=corrected"], "--set method", "--set step=");
    assert_eq!(resolve(LINEAR, &["method=corrected", "step="]).unwrap().method, Method::Corrected);
}

#[test]
fn values_are_toml_or_bare_text() {
    let spec = resolve(TD, &[r"initial=runs\old", "problem.features=f.csv", "problem.features.random=8"]).unwrap();
    assert_eq!(spec.initial, Initial::Run("runs/old".into()));
    assert_eq!(spec.agents[0].settings.features, Features::Random { count: 8, seed: 0 });
    assert_eq!(resolve(CUSTOM, &["initial=[1, 2]", "initial.1=5"]).unwrap().initial, Initial::Values(vec![1.0, 5.0]));
}

#[test]
fn a_mistake_names_its_override() {
    for (assignment, words) in [
        ("stpe=", "did you mean `step`?"),
        ("discount=0.5", "write `problem.discount`"),
        ("alpha=0.5", "write `step.alpha`"),
        ("agents.heterogeneity=0.5", "write `agents.garnet.heterogeneity`"),
        ("agents.cuont=2", "did you mean `count`?"),
        ("agents.icey.discount=0.5", "did you mean the entry `icy`?"),
        ("agents.2.discount=0.5", "position from 0"),
        ("problem.discount=0,95", "decimal point"),
        ("problem.start=[dock,hall]", "quote it for the shell"),
        ("step..alpha=1", "not a key"),
    ] {
        assert_refused(TD, &[assignment], &format!("--set {}", assignment.split_once('=').unwrap().0), words);
    }
}
