//! No input panics, and whatever resolves survives being written out.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

const SPECS: &[&str] = &[TD, LOG, DATA, LINEAR, CUSTOM];
const KEYS: &str = "seed rounds local_steps method initial initial.0 tolerance weights step step.alpha step.decay \
    step.offset step.clock participation.fraction participation.deadline participation.quorum problem problem.kind \
    problem.discount problem.lambda problem.epsilon problem.features problem.features.random problem.features.seed \
    problem.policy problem.start problem.sampling problem.target problem.l2 problem.order problem.columns \
    problem.ignore problem.categorical problem.missing problem.holdout problem.dim agents agents.0 agents.* \
    agents.name agents.0.name agents.1.name agents.count agents.0.count agents.mdp agents.env agents.split_by \
    agents.rename.x agents.start agents.garnet.stay agents.garnet.seed agents.garnet.states agents.transition.0 \
    agents.a agents.b.0.0";
const VALUES: &str = "0 1 2 12 -1 0.25 1e-300 1e300 nan 18446744073709551615 [] [0] [1,0] [[1]] ['a','b'] {} \
    {fourier=3} {random=3} local-sa newton q-learning least-squares iid rows kH+t mean sequential 90s true \
    2024-01-01 dry-0 dry-1 -0 <b> uniform";

fn config() -> ProptestConfig {
    ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn word(words: &'static str) -> impl Strategy<Value = String> {
    select(words.split(' ').collect::<Vec<_>>()).prop_map(String::from)
}

fn any_text() -> impl Strategy<Value = String> {
    let marks = select("[]{}=.,\"'\\#\n\r 0e-".chars().collect::<Vec<_>>());
    vec(prop_oneof![marks, any::<char>()], 0..6).prop_map(String::from_iter)
}

/// Whether the draft resolves, having checked the spec or the message.
fn is_sound(draft: Result<&Draft, &SpecError>) -> bool {
    let spec = match draft.map_err(Clone::clone).and_then(Draft::resolve) {
        Ok(spec) => spec,
        Err(error) => {
            assert!(!error.to_string().contains(char::is_control), "{error:?}");
            return false;
        }
    };
    let text = spec.to_toml();
    let again = resolve(&text, &[]).unwrap_or_else(|error| panic!("{error} in\n{text}"));
    assert_eq!((&again, again.to_toml()), (&spec, text));
    assert_eq!(serde_json::from_str::<Spec>(&serde_json::to_string(&spec).unwrap()).unwrap(), spec);
    for agent in &spec.agents {
        assert_eq!(spec.problem.check(&agent.settings), Ok(()));
    }
    true
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn edited_text_is_read_or_refused(text in select(SPECS), edits in vec((any::<Index>(), 0..4usize, any_text()), 1..3)) {
        let mut text: Vec<char> = text.chars().collect();
        for (at, cut, inserted) in edits {
            let at = at.index(text.len());
            text.splice(at..(at + cut).min(text.len()), inserted.chars());
        }
        is_sound(Draft::parse(&String::from_iter(text), "s.toml", ".").as_ref());
    }

    /// Keeps each override that resolves, and so wanders far among valid specs.
    #[test]
    fn overridden_specs_round_trip(
        text in select(SPECS),
        overrides in vec((prop_oneof![9 => word(KEYS), 1 => any_text()], prop_oneof![3 => word(VALUES), 1 => any_text()]), 30),
    ) {
        let mut draft = Draft::parse(text, "s.toml", ".").unwrap();
        for (key, value) in overrides {
            let mut next = draft.clone();
            let changed = next.set(&key, &value).map(|()| next);
            if is_sound(changed.as_ref()) {
                draft = changed.unwrap();
            }
        }
        prop_assert!(is_sound(Ok(&draft)));
    }
}
