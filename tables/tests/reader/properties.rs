//! Generated tables read back exactly, whatever their form, size or source.

use std::fmt::Write;

use proptest::prelude::*;

use super::*;

fn finite() -> impl Strategy<Value = f64> {
    prop_oneof![any::<u64>().prop_map(f64::from_bits).prop_filter("finite", |x| x.is_finite()), -2e3..2e3, Just(0.0)]
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_dialect_reads_back(
        rows in prop::collection::vec(("k[a-z,;|\t\"\n #]{0,4}[0-9]", finite(), finite()), 1..12),
        delimiter in prop::sample::select(vec![",", ";", "\t", "|"]),
        end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        (quote_all, decimal_comma, index) in any::<(bool, bool, bool)>(),
    ) {
        let cell = |text: &str| match quote_all || text.contains(delimiter) || text.contains(['"', '\n']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text.to_owned(),
        };
        let number = |x: &f64| format!("{x:?}").replace('.', if decimal_comma { "," } else { "." });
        let line = |cells: [&str; 4]| cells.map(cell)[usize::from(!index)..].join(delimiter) + end;
        let mut text = line(["", "c", "x", "y"]);
        for (row, (c, x, y)) in rows.iter().enumerate() {
            text += &line([&row.to_string(), c, &number(x), &number(y)]);
        }
        let table = data(&text, &DataOptions { categorical: strings(&["c"]), ..learning("y") }).unwrap();
        let LabelColumn { labels, codes, .. } = &table.categorical[0];
        prop_assert_eq!(decoded(labels, codes), rows.iter().map(|row| &row.0).collect::<Vec<_>>());
        prop_assert_eq!(table.numeric, rows.iter().map(|row| row.1).collect::<Vec<_>>());
        prop_assert_eq!(table.target, Target::Numbers(rows.iter().map(|row| row.2).collect()));
    }

    #[test]
    fn columns_read_as_their_csv(
        rows in prop::collection::vec(
            (
                prop::option::weighted(0.9, "NA| ?[ab\",;]{0,2}|[0-9]\\.0|True"),
                prop_oneof![9 => finite(), 1 => Just(f64::NAN)],
                prop::sample::select(vec![0.0, -0.0, 1.0, -3.0, 0.5, 4e9, 1e17, f64::NAN]),
            ),
            0..6,
        ),
        missing in prop::sample::select(vec![Missing::Refuse, Missing::Drop, Missing::Keep]),
    ) {
        let frame = Input::columns("t.csv".into(), vec![
            ("c".into(), Column::Text(rows.iter().map(|row| row.0.clone()).collect())),
            ("x".into(), Column::Numbers(rows.iter().map(|row| row.1).collect())),
            ("y".into(), Column::Numbers(rows.iter().map(|row| row.2).collect())),
        ]);
        let options = DataOptions { target_is_label: true, categorical: strings(&["c"]), missing, ..learning("y") };
        // As text, so that NaN equals NaN.
        let read = |input: &Input| format!("{:?}", read_data(input, &ReadOptions::default(), &options));
        prop_assert_eq!(read(&frame), read(&input(frame.to_bytes().unwrap())));
    }
}

#[test]
fn large_tables_do_not_depend_on_the_threads() {
    const ROWS: usize = 120_000;
    let label = |row: usize| [format!("{}", row * 7919), format!("s\"{}\n,", row % 999), "5\"".into()][row % 3].clone();
    let mut text = String::from("state,x\r\n");
    for row in 0..ROWS {
        let cell = if row % 3 == 1 { format!("\"{}\"", label(row).replace('"', "\"\"")) } else { label(row) };
        write!(text, "{cell},{row}.5\r\n").unwrap();
    }
    let broken = text.replace(",60000.5", ",x").replace(",90000.5", ",x");
    let frame = Input::columns(
        "frame".into(),
        vec![
            ("state".into(), Column::Text((0..ROWS).map(|row| Some(label(row))).collect())),
            ("x".into(), Column::Numbers((0..ROWS).map(|row| row as f64 + 0.5).collect())),
        ],
    );
    for threads in [1, 3] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let table = read_features(&input(&text), false).unwrap();
            for row in 0..ROWS {
                assert_eq!((table.states.get(table.state[row]), table.values[row]), (&*label(row), row as f64 + 0.5));
                assert_eq!(table.lines.of(row), (2 + row + (row + 1) / 3) as u64);
            }
            refused(read_features(&input(&broken), false), table.lines.of(60_000), "not a number");
            let in_memory = read_features(&frame, false).unwrap();
            assert_eq!(in_memory.lines.of(ROWS - 1), ROWS as u64 + 1);
            assert!((in_memory.state, in_memory.values) == (table.state, table.values));
        });
    }
}
