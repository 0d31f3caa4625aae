//! Tables of samples.

use super::*;

const GAPS: &str = ",id,Size,city,age,y\n0,a,1.5,Oslo,30,yes\n1,b,NA,Lima,40,no\n2,c,2.5,,50,no\n3,d,3.5,Rome,60,\n";

fn classes(missing: Missing) -> DataOptions {
    let (ignore, categorical) = (strings(&["ID", "absent"]), strings(&["City"]));
    DataOptions { target_is_label: true, ignore, categorical, missing, ..learning("Y") }
}

#[test]
fn empty_cells_are_refused_dropped_or_kept() {
    refused(data(GAPS, &classes(Missing::Refuse)), 3, "missing = \"drop\"");

    let dropped = data(GAPS, &classes(Missing::Drop)).unwrap();
    assert_eq!((dropped.rows, dropped.dropped_rows, &dropped.numeric), (1, 3, &vec![1.5, 30.0]));
    assert_eq!(list(&dropped.categorical[0].labels), ["Oslo"]);

    let kept = data(GAPS, &classes(Missing::Keep)).unwrap();
    assert_eq!((kept.numeric_names, kept.column_order), (strings(&["Size", "age"]), strings(&["Size", "city", "age"])));
    assert_eq!(format!("{:?}", kept.numeric), "[1.5, 30.0, NaN, 40.0, 2.5, 50.0]");
    assert!(kept.numeric.capacity() >= 3 * 8 + 8);
    assert_eq!(kept.categorical[0].codes, [1, 0, MISSING]);
    let target = LabelColumn { name: "y".into(), labels: Labels::new(["no", "yes"]), codes: vec![1, 0, 0] };
    assert_eq!((kept.target, kept.dropped_rows), (Target::Labels(target), 1));

    refused(data("x,y\n,1\n,2\n", &DataOptions { missing: Missing::Drop, ..learning("y") }), 2, "no row is left");
}

#[test]
fn listed_columns_come_in_file_order() {
    let options = DataOptions { columns: Some(strings(&["b", "mean radius"])), ..Default::default() };
    let table = data("Mean.Radius,note,b\n1,x,2\n", &options).unwrap();
    assert_eq!((table.numeric, table.target), (vec![1.0, 2.0], Target::None));
    refused(data("mean_radios,b\n1,2\n", &options), 1, "nearest is \"mean_radios\"");
    refused(data("x,X,y\n1,2,3\n", &learning("y")), 1, "twice");
    refused(data("x,note,y\n1,hello,3\n", &learning("y")), 2, "`categorical` or `ignore`");
}

#[test]
fn the_split_column_is_not_a_feature() {
    let parts = read_data(&input("x,site,y\n1,b,2\n3,a,4\n5,b,6\n"), &split_by("site"), &learning("y")).unwrap();
    assert_eq!((&parts[1].table.numeric, &parts[1].table.target), (&vec![1.0, 5.0], &Target::Numbers(vec![2.0, 6.0])));
}

#[test]
fn a_totals_row_is_never_learned_from() {
    let rows = "id,x,y\na,1,9\nb,2,7\nc,3,8\nd,4,1\ne,6,2\n";
    let options = DataOptions { ignore: strings(&["id"]), missing: Missing::Keep, ..learning("y") };
    for last in ["Total,16,27", "Sum:,,27", ",16,27", "Average,3.2,5.4"] {
        refused(data(format!("{rows}{last}\n,,\n"), &options), 7, "totals");
    }
    for last in ["total,5,5", "f,16,5"] {
        assert_eq!(data(format!("{rows}{last}\n"), &options).unwrap().rows, 6);
    }
}

#[test]
fn numbers_may_name_columns() {
    assert_eq!(data("0,1,2\n5,6,7\n", &learning("2")).unwrap().numeric_names, ["0", "1"]);
    assert_eq!(data("900,902.5,y\n5,6,7\n", &learning("y")).unwrap().numeric, [5.0, 6.0]);
    assert_eq!(data(",0,1,y\n0,5,6,a\n", &DataOptions { target_is_label: true, ..learning("y") }).unwrap().rows, 1);
}

#[test]
fn naming_a_cell_does_not_make_its_row_the_header() {
    let options = DataOptions { target_is_label: true, ..learning("alice") };
    let error = refused(data("name,pay\nbob,10\nalice,20\ncarol,30\n", &options), 1, "no column \"alice\"");
    assert_eq!(error.redacted(), data("name,pay\nbob,10\n", &options).unwrap_err().redacted());
    refused(data("alice,20\nbob,10\n", &options), 1, "add a header");
}

#[test]
fn redacted_messages_hold_nothing_from_the_file() {
    let options = DataOptions { categorical: strings(&["c"]), ..learning("y") };
    let files: [&[u8]; 7] = [
        b"secret,c,y\nsecret,a,1\n",
        b"secret,secret,c,y\n1,2,a,1\n",
        b"secret,other\nmore,cells\n",
        b"c,y\nsecret,1\nSECRET,2\n",
        b"c,y\nsecret\xff,1\n",
        b"secret\xff,c,y\n1,a,1\n",
        b"c,y,\na,1,secret\n",
    ];
    for file in files {
        let error = data(file, &options).unwrap_err();
        assert!(error.to_string().contains("secret"), "{error}");
        assert!(!error.redacted().to_lowercase().contains("secret"), "{}", error.redacted());
    }
    let error = data("x,y\n1,\u{1b}[2J\n", &learning("y")).unwrap_err();
    assert_eq!(error.to_string(), r#"t.csv:2: "\u{1b}[2J" in column "y" is not a number; write a number"#);
    assert_eq!(error.redacted(), r#"t.csv:2: a value in column "y" is not a number; write a number"#);
}

#[test]
fn columns_in_memory_must_be_equally_long() {
    let columns = vec![("x".into(), Column::Numbers(vec![1.0])), ("y".into(), Column::Text(vec![]))];
    refused(read_states(&Input::columns("frame".into(), columns)), None, "not as long");
}
