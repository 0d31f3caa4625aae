//! Tests through the public interface.

mod files;
mod mistakes;
mod overrides;
mod properties;
mod reading;

use crate::{Draft, Spec, SpecError};

const TD: &str = r#"rounds = 10
[problem]
kind = "td"
discount = 0.9
[[agents]]
name = "icy"
mdp = "icy.csv"
[[agents]]
name = "dry"
garnet = { states = 10, actions = 2, branching = 3 }
"#;

const LOG: &str = r#"[problem]
kind = "q-learning"
discount = 0.9
[[agents]]
name = "robot"
log = "robot.csv"
rename = { obs = "state" }
"#;

const DATA: &str = r#"[problem]
kind = "logistic"
target = "sick"
[[agents]]
name = "clinic"
data = "clinic.csv"
"#;

const LINEAR: &str = r#"method = "local-sa"
[step]
alpha = 0.1
[problem]
kind = "linear"
[[agents]]
name = "a"
transition = [
    [0.5, 0.5],
    [1, 0],
]
a = [[[1]], [[2]]]
b = [[1], [-1]]
"#;

const CUSTOM: &str = r#"[problem]
kind = "custom"
dim = 2
[[agents]]
name = "net"
"#;

/// Resolves `text` under overrides written as `KEY=VALUE`.
fn resolve(text: &str, overrides: &[&str]) -> Result<Spec, SpecError> {
    let mut draft = Draft::parse(text, "s.toml", ".")?;
    for (key, value) in overrides.iter().map(|each| each.split_once('=').unwrap()) {
        draft.set(key, value)?;
    }
    draft.resolve()
}

fn names(spec: &Spec) -> Vec<&str> {
    spec.agents.iter().map(|agent| agent.name.as_str()).collect()
}

#[track_caller]
fn assert_refused(text: &str, overrides: &[&str], place: &str, words: &str) {
    let message = resolve(text, overrides).expect_err(words).to_string();
    assert!(
        message.starts_with(&format!("{place}: ")) && message.contains(words),
        "wanted {place}, {words}: {message}"
    );
}
