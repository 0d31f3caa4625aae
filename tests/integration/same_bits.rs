//! One spec gives the same bits on any number of threads and with any instruction set.

use crate::support::{Ended, Sandbox, case};

fn digest(name: &str, settings: &[&str], simd: &str, threads: &str) -> String {
    let (sandbox, spec) = (Sandbox::new(), case(name));
    let mut command = sandbox.command(&["simulate", &spec, "--json", "--threads", threads]);
    command.args(settings.iter().flat_map(|setting| ["--set", setting])).env("FEDSA_SIMD", simd);
    Ended::from(command.output().unwrap()).expect(0).json()["digest"].as_str().unwrap().to_owned()
}

#[test]
fn threads_and_instruction_sets_change_nothing() {
    let cases = [
        ("garnet-td-lambda", "problem.lambda=0.7"),
        ("garnet-td-lambda", "problem.features={random=21}"),
        ("frozenlake-td", "problem.lambda=0.5"),
        ("overlapping-rooms", "problem.features={random=37}"),
        ("overlapping-rooms", "seed=2"),
        ("breast-cancer-logistic", "problem.order=random-walk"),
        ("diabetes-ridge", "participation.fraction=0.75"),
    ];
    for ((name, variation), method) in
        cases.iter().flat_map(|case| ["local-sa", "corrected", "newton"].map(|method| (case, method)))
    {
        // Rounds this long are shared between threads.
        let settings = [*variation, &format!("method={method}"), "rounds=6", "local_steps=5000"];
        let first = digest(name, &settings, "scalar", "1");
        for (simd, _) in fedsa::common::simd::levels() {
            assert_eq!(digest(name, &settings, simd, "2"), first, "{name}, {variation}, {method}, {simd}");
        }
    }
}

/// A change here breaks every stored checkpoint and every published experiment.
#[test]
fn the_bits_are_those_of_every_other_machine() {
    let pinned = [
        ("garnet-td-lambda", "local-sa", "a92e6d46da36d4fb"),
        ("frozenlake-q", "corrected", "7ba5a4e279128d23"),
        ("digits-softmax", "corrected", "fa794cba6410f13c"),
        ("breast-cancer-logistic", "newton", "420f962738f5aec3"),
    ];
    let found = pinned.map(|(name, method, _)| digest(name, &[&format!("method={method}"), "rounds=50"], "", "1"));
    assert_eq!(found, pinned.map(|(.., digest)| digest));
}

#[test]
fn the_order_of_an_mdps_rows_changes_nothing() {
    let (sandbox, table) = (Sandbox::new(), crate::worlds::cliff(true));
    let (header, rows) = table.split_once('\n').unwrap();
    let reversed = [header].into_iter().chain(rows.lines().rev()).collect::<Vec<_>>().join("\n");
    sandbox.write(
        "spec.toml",
        "rounds = 20\n[problem]\nkind = 'q-learning'\ndiscount = 0.9\n[[agents]]\nname = 'a'\nmdp = 'a.csv'",
    );
    let digests =
        [&table, &reversed].map(|table| sandbox.write("a.csv", table).json(&["simulate", "."])["digest"].clone());
    assert_eq!(digests[0], digests[1]);
}
