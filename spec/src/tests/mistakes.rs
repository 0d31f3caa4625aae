//! Each mistake gets its place and its cause.

use super::*;
use crate::{Source, limits};

#[test]
fn mistakes_in_a_file_name_their_line() {
    for (right, wrong, line, words) in [
        ("rounds", "ronuds", 1, "unknown key `ronuds`; did you mean `rounds`?"),
        ("discount", "gamma", 4, "did you mean `discount`?"),
        ("[problem]", "[problme]", 2, "did you mean `problem`?"),
        ("discount = 0.9", "seed = 1", 4, "above the first [table]"),
        ("discount = 0.9", "l2 = 1", 4, "`least-squares` or `logistic`, not `td`"),
        ("discount = 0.9", "", 5, "`discount` is missing"),
        ("mdp = \"icy.csv\"", "lambda = 1", 7, "under [problem]"),
        ("mdp = \"icy.csv\"", "", 5, "nothing to learn from"),
        ("\"td\"", "\"q-learn\"", 3, "did you mean `q-learning`?"),
        ("\"dry\"", "\"ICY\"", 8, "already taken at s.toml:5"),
        ("0.9", "nan", 4, "finite"),
        ("0.9", "95", 4, "from 0 to 1"),
        ("0.9", "0,9", 4, "decimal point"),
        ("0.9", "", 4, "has no value"),
        ("rounds = 10", "rounds = 2.000", 1, "thousands"),
        ("rounds = 10", "rounds: 10", 1, "YAML"),
        ("rounds = 10", "rounds\u{a0}= 10", 1, "U+00A0"),
        ("\"td\"", "“td”", 3, "curly quote"),
        ("\"td\"", "\"td”", 3, "curly quote"),
        ("\"td\"", "td", 3, "put text in \"quotes\""),
        ("icy.csv", r"data\new.csv", 7, "write paths with `/`"),
        ("icy.csv", r"C:\data\icy.csv", 7, "write paths with `/`"),
        ("[[agents]]", "[agents]", 8, "double brackets"),
        ("rounds = 10", "local steps = 10", 1, "`local steps` is not a key"),
        ("rounds = 10", "rounds = 10;", 1, "stray mark"),
        ("rounds = 10", "rounds = 10 // few", 1, "start a comment with #"),
        ("rounds = 10", "initial = (0, 1)", 1, "square brackets"),
        ("rounds = 10", "initial = [0, 1", 2, "an earlier line"),
        ("branching = 3", "branching = 3, stay = 0,5", 10, "decimal point"),
        ("\n", "\r", 1, "carriage return"),
    ] {
        assert_refused(&TD.replace(right, wrong), &[], &format!("s.toml:{line}"), words);
    }
    assert_refused(&LINEAR.replace("[1, 0]", "[0.9, 0.9]"), &[], "s.toml:10", "sum to 1.8");
    assert_refused(LINEAR, &["method="], "s.toml:2", "only for method `local-sa`");
    assert_refused("", &[], "s.toml", "`problem` is missing");
}

/// The last override is the one at fault.
#[test]
fn values_out_of_range_or_at_odds_are_refused() {
    let other = "agents=[{name='a', transition=[[1]], a=[[[1]]], b=[[1]]}, \
                 {name='b', transition=[[1]], a=[[[1,0],[0,1]]], b=[[1,1]]}]";
    let cases: &[(&str, &[&str], &str)] = &[
        (TD, &["rounds=0"], "from 1 to"),
        (TD, &["rounds=1.5"], "whole number"),
        (TD, &["seed=-1"], "whole number"),
        (TD, &["seed=1e30"], "smaller"),
        (TD, &["local_steps=1e8"], "from 1 to 10000000"),
        (TD, &["tolerance=0"], "between 0 and 1"),
        (TD, &["weights=rows"], "`dry` has neither"),
        (TD, &["initial=[inf]"], "finite"),
        (TD, &["participation.fraction=0"], "above 0"),
        (TD, &["participation.quorum=1"], "without a `deadline`"),
        (TD, &["participation.deadline=5", "participation.quorum=3"], "from 1 to 2"),
        (TD, &["participation.deadline=soon"], "length of time"),
        (TD, &["participation.deadline=0s"], "above 0"),
        (TD, &["problem.lambda=1.1"], "from 0 to 1"),
        (TD, &["problem.discount=1"], "never end"),
        (TD, &["problem.start=[10]"], "from 0 to 9"),
        (TD, &["problem.start=[0.5, 0.5]"], "probabilities go in a CSV"),
        (TD, &["problem.start=[1, 1]"], "twice"),
        (TD, &["problem.features.fourier=5"], "live `env`"),
        (TD, &["agents.dry.features.random=4"], "4 random features, but `icy` has no features"),
        (TD, &["agents.icy.log=l.csv"], "both `mdp` and `log`"),
        (TD, &["agents.dry.split_by=site"], "use `count`"),
        (TD, &["agents.garnet.stay=1"], "not including"),
        (TD, &["agents.garnet.states=1e8"], "keep the product"),
        (TD, &["agents.count=1e12"], "from 1 to 100000"),
        (TD, &["agents.count=60000"], "more than 100000 agents"),
        (TD, &["agents.0.name=../x"], "slash"),
        (TD, &["agents.0.name=.x"], "starts with a dot"),
        (TD, &["agents.0.name=''"], "empty"),
        (TD, &["agents.0.name=a\u{1b}[2J"], r"`a\u{1b}[2J` holds a control character"),
        (LOG, &["problem.policy=p.csv"], "already taken"),
        (LOG, &["problem.epsilon=0.1"], "already taken"),
        (LOG, &["problem.start=[0]"], "its own episodes"),
        (LOG, &["problem.sampling=iid"], "stationary law"),
        (LOG, &["agents.rename={ a = 'state', b = 'State' }"], "twice"),
        (DATA, &["problem.l2=-1"], "0 or more"),
        (DATA, &["problem.holdout=1"], "not including"),
        (DATA, &["problem.columns=a", "problem.ignore=b"], "keep one"),
        (DATA, &["problem.columns=['a', 'Sick']"], "lists the target"),
        (DATA, &["problem.columns=a", "problem.categorical=b"], "add it to `columns`"),
        (LINEAR, &["step.alpha=0"], "above 0"),
        (LINEAR, &["step.decay=1", "step.offset=0"], "above 0"),
        (LINEAR, &["initial=[1, 2]"], "length 2, not 1"),
        (LINEAR, &["agents.transition.1=[1.5, -0.5]"], "from 0 to 1"),
        (LINEAR, &["agents.0.a=[[[1]]]"], "one matrix for each row"),
        (LINEAR, &["agents.b.1=[1, 2]"], "`b.1` has length 2, not 1"),
        (LINEAR, &["agents.start=[2]"], "no state 2"),
        (LINEAR, &[other], "vectors of length 2"),
        (CUSTOM, &["method=newton"], "use `local-sa`"),
        (CUSTOM, &["problem.dim=1e9"], "from 1 to 100000000"),
    ];
    for (text, overrides, words) in cases {
        let key = overrides.last().unwrap().split_once('=').unwrap().0;
        assert_refused(text, overrides, &format!("--set {key}"), words);
    }
}

#[test]
fn sizes_past_the_limits_are_refused() {
    assert_refused(&"#".repeat(limits::SPEC_BYTES + 1), &[], "s.toml", "larger than 32 MiB");
    for depth in [20, 100_000] {
        assert_refused(&format!("initial = {}{}", "[".repeat(depth), "]".repeat(depth)), &[], "s.toml:1", "nest");
    }
    let long = format!("agents.name={}", "n".repeat(limits::NAME_BYTES - 1));
    assert_refused(CUSTOM, &[&long, "agents.count=2"], "--set agents.name", "longer than");
    let start = format!("agents.icy.start={:?}", (0..1000).collect::<Vec<_>>());
    assert_refused(TD, &[&start, "agents.icy.count=9e4"], "--set agents.icy.count", "512 MiB");
}

#[test]
fn settings_from_the_network_are_checked_again() {
    let (td, linear) = (resolve(TD, &[]).unwrap(), resolve(LINEAR, &[]).unwrap());
    let complaint = |spec: &Spec, settings| spec.problem.check(settings).unwrap_err().cause;

    let mut garnet = td.agents[0].settings.clone();
    assert!(complaint(&linear, &td.agents[0].settings).contains("cannot learn from `garnet`"));
    garnet.discount = Some(f64::NAN);
    assert!(complaint(&td, &garnet).contains("`discount` is NaN"));

    let mut settings = linear.agents[0].settings.clone();
    let Source::Linear(chain) = &mut settings.source else { panic!("not linear") };
    chain.a[1][0].clear();
    assert!(complaint(&linear, &settings).contains("`a.1.0` has length 0"));
}
