//! Labels and names.

use proptest::prelude::*;

use super::*;

#[test]
fn each_label_has_one_spelling() {
    let same = [("3.0", "3"), (" +3 ", "3"), ("1e+05", "100000"), ("-0.0", "0"), ("0.50", "0.5"), ("TRUE", "true")];
    for (written, label) in
        same.into_iter().chain([("3.000000000000000000e+00", "3"), ("１２", "12"), ("e\u{301}", "é")])
    {
        assert_eq!(canonical_label(written), label);
    }
    for label in ["007", "9007199254740993", "12e3", "3,0", "5%", "1.2.3", "-", ""] {
        assert_eq!(canonical_label(label), label);
    }
}

#[test]
fn distinct_ids_are_never_merged() {
    let states = |cells: &str| read_states(&input(format!("state\n{}\n", cells.replace(' ', "\n"))));
    for sorted in
        ["007 7", "-2 9007199254740992 9007199254740993 123456789012345678901234567890", "A a", "12000 12e3 f"]
    {
        assert_eq!(list(&states(sorted).unwrap().states).join(" "), sorted);
    }
    assert_eq!(list(&states("\"3,0\" \"3,1\" \"NA\" None").unwrap().states), ["3,0", "3,1", "NA", "None"]);
    refused(states("1 9007199254740993.0"), 3, "rounded");
    refused(read_policy(&input("state,action,probability\n0,1.1,1\n1,1.10,1\n")), 3, "nearly the same");
}

#[test]
fn column_keys_join_spellings_and_keep_columns_apart() {
    for name in [" Mean Radius", "mean.radius", "MEAN-RADIUS", "\u{feff}mean__radius"] {
        assert_eq!(column_key(name), "mean_radius");
    }
    assert_ne!(column_key("x1_11"), column_key("x11_1"));
    assert_ne!(column_key("lag-1"), column_key("lag_1"));
}

#[test]
fn formulas_are_guarded_and_numbers_are_not() {
    for text in ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-inf", "'=1"] {
        assert_eq!(spreadsheet_text(text), format!("'{text}"));
    }
    for text in ["-3", "-0.5", "-1e-7", "left", "'tis"] {
        assert_eq!(spreadsheet_text(text), text);
    }
}

fn sets() -> impl Strategy<Value = Vec<String>> {
    let integers = prop::collection::vec((-12..40).prop_map(|integer: i32| integer.to_string()), 0..40);
    let range = (0..30u32).prop_map(|n| (0..n).map(|integer| integer.to_string()).collect());
    prop_oneof![integers, range, prop::collection::vec("[-01a2]{0,2}", 0..20)]
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn sets_agree_with_plain_lists(ours in sets(), theirs in sets()) {
        let mut sorted = ours.clone();
        sorted.sort();
        sorted.dedup();
        let integer = |label: &String| label.parse::<i32>().ok().filter(|integer| integer.to_string() == *label);
        if sorted.iter().all(|label| integer(label).is_some()) {
            sorted.sort_by_key(integer);
        }
        let (a, b) = (Labels::new(&ours), Labels::new(&theirs));
        prop_assert_eq!(list(&a), sorted);
        let positions: Vec<_> = a.iter().map(|label| b.iter().position(|other| other == label).map(|at| at as u32)).collect();
        prop_assert_eq!(&a.positions_in(&b), &positions);
        prop_assert_eq!(a.iter().map(|label| b.find(label)).collect::<Vec<_>>(), positions);
        prop_assert_eq!(Labels::union(&[&a, &b]), Labels::new(ours.iter().chain(&theirs)));
        prop_assert_eq!(Labels::range(a.len()), Labels::new((0..a.len()).map(|code| code.to_string())));
        prop_assert_eq!(serde_json::to_value(&a).unwrap(), serde_json::to_value(list(&a)).unwrap());
        prop_assert_eq!(serde_json::from_value::<Labels>(ours.into()).unwrap(), a);
    }

    #[test]
    fn a_canonical_label_stays_as_it_is(label in "[-+0-9.eE ]{0,8}|\\PC{0,4}") {
        let canonical = canonical_label(&label);
        prop_assert_eq!(canonical_label(&canonical), canonical);
    }

    #[test]
    fn answer_tables_read_back(label in "'{0,2}([-=+@#a\",; ]{1,4}|NA|#REF!|-7)") {
        let label = canonical_label(&label);
        prop_assume!(!label.is_empty());
        let text = spreadsheet_text(&label);
        let cell = if text.contains(['"', ',']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.into() };
        let table = read_states(&input(format!("state,value\n{cell},0.5\n"))).unwrap();
        prop_assert_eq!(list(&table.states), [label]);
    }
}
