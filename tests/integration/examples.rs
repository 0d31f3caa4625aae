//! The built-in examples work wherever they are written.

use crate::support::Sandbox;

#[test]
fn the_starter_examples_reach_their_roots() {
    let sandbox = Sandbox::new();
    let listing = sandbox.run(&["example"]).expect(0).stdout;
    for name in ["frozenlake-td", "multi-task-lakes", "diabetes-sites", "machine-logs"] {
        assert!(listing.contains(name), "{listing}");
        sandbox.run(&["example", name]).expect(0);
        let result = sandbox.json(&["simulate", name]);
        assert!(result["relative_error"].as_f64().unwrap() < 0.02, "{name}: {}", result["relative_error"]);
    }
    sandbox.run(&["example", "nonesuch"]).expect(2).says(&["frozenlake-td"]);
}

#[test]
fn completions_name_the_verbs() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Sandbox::new().run(&["completions", shell]).expect(0).stdout.contains("simulate"));
    }
}
