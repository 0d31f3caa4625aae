//! Damaged files never panic, never leak into a redacted message, and never give an unsound table.
//!
//! `FEDSA_FUZZ_CASES` sets the number of files for a longer run.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

const SEEDS: [&str; 6] = [
    "state,action,next_state,probability,reward,done,truncated,site\n0,zq,1,0.5,-1,0,0,a\n1,zq,,0.5,2e3,1,0,b\n",
    "Title\r\n\r\n;State;Action;Next State;Probability;Reward;episode\r\n0;1,0;zq;2;0,5;1.234,5;1\r\n1;2;b;1;1;7%;2\r\n",
    "\"state\"\t\"reward\"\n\"1\"\t\"zq\nzq\"\t1.5\n\"2\"\t\"b\"\tNA\n",
    "# state,probability\n3,0.25\n4,0.75\nTotal,1\n",
    "sep=|\nsite|state|reward|zq\na|1|2|3\nb||5|\na|7|8|True\n",
    "state\n1\nzq\n",
];
const PIECES: [&str; 32] = [
    ",",
    ";",
    "\t",
    "|",
    "\"",
    "\"\"",
    "\n",
    "\r",
    " ",
    "#",
    "# ",
    ".",
    "-",
    "e",
    "%",
    "'",
    "0",
    "9",
    "NA",
    "inf",
    "zq",
    "1e308",
    "4294967295",
    "999999999",
    "\u{feff}",
    "\u{2212}",
    "\u{a0}",
    "１",
    "state",
    "Total",
    "```",
    "\n\n,,,\n",
];

fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![8 => select(&PIECES[..]).prop_map(Vec::from), 2 => Just(vec![]), 1 => any::<[u8; 1]>().prop_map(Vec::from)];
    let removed = prop_oneof![8 => 0..3usize, 1 => 0..90usize];
    (select(&SEEDS[..]), prop::collection::vec((any::<Index>(), removed, piece), 1..5)).prop_map(|(seed, edits)| {
        let mut file = Vec::from(seed);
        for (at, removed, piece) in edits {
            let at = at.index(file.len() + 1);
            file.splice(at..file.len().min(at + removed), piece);
        }
        file
    })
}

fn accepted<T>(result: Result<T>) -> Option<T> {
    let check = |error: &TableError| {
        assert!(!error.redacted().contains("zq") && error.redacted().contains("; "), "{}", error.redacted());
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    };
    result.inspect_err(check).ok()
}

/// The labels are in order, and are exactly those that the columns use.
fn check_labels(labels: &Labels, columns: &[&[u32]]) {
    let used = columns.concat().into_iter().filter(|&code| code != MISSING).map(|code| labels.get(code));
    assert_eq!(&Labels::new(used), labels);
    assert!(labels.find("").is_none());
}

fn check(file: &Input) {
    for options in [ReadOptions::default(), split_by("site")] {
        for Part { table, .. } in accepted(read_mdp(file, &options)).unwrap_or_default() {
            check_labels(&table.states, &[&table.state, &table.next_state]);
            assert!(table.probability.iter().all(|p| (0.0..=1.0).contains(p)) && !table.next_state.contains(&MISSING));
            assert_eq!([table.action.len(), table.probability.len(), table.terminal.len()], [table.state.len(); 3]);
        }
        for Part { table, .. } in accepted(read_log(file, &options)).unwrap_or_default() {
            check_labels(&table.actions, &[&table.action]);
            assert!(table.reward.iter().all(|reward| reward.is_finite()) && table.reward.len() == table.state.len());
        }
        for missing in [Missing::Drop, Missing::Keep] {
            let data = DataOptions { categorical: strings(&["state"]), missing, ..learning("reward") };
            for Part { table, .. } in accepted(read_data(file, &options, &data)).unwrap_or_default() {
                check_labels(&table.categorical[0].labels, &[&table.categorical[0].codes]);
                assert_eq!(table.numeric.len(), table.rows * table.numeric_names.len());
                assert!(table.numeric.iter().all(|x| x.is_finite() || (x.is_nan() && missing == Missing::Keep)));
            }
        }
    }
    if let Some(table) = accepted(read_features(file, false)) {
        assert_eq!(table.values.len(), table.state.len() * table.names.len());
    }
    if let Some(table) = accepted(read_start(file)) {
        assert_eq!(table.probability.len(), table.state.len());
    }
    if let Some(table) = accepted(read_states(file)) {
        check_labels(&table.states, &[&table.state]);
        assert!((1..table.state.len()).all(|row| table.lines.of(row - 1) < table.lines.of(row)));
    }
    accepted(read_data(file, &ReadOptions::default(), &DataOptions::default()));
}

proptest! {
    #![proptest_config(seeded(std::env::var("FEDSA_FUZZ_CASES").map_or(3000, |cases| cases.parse().unwrap())))]

    #[test]
    fn damaged_files_are_read_soundly_or_refused(file in damaged()) {
        check(&input(file));
    }
}
