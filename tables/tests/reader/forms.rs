//! Files as people and programs save them.

use super::*;

const CLEAN: &str = "state,action,next_state,probability,reward,terminal
0,left,1,0.25,-1.5,false
0,left,100000,0.75,1250.5,true
1,right,0,1,0,false
";

fn content(text: impl AsRef<[u8]>) -> MdpTable {
    MdpTable { lines: Lines::default(), ..mdp(text).unwrap() }
}

fn each_line(edit: impl Fn(usize, &str) -> String) -> String {
    CLEAN.lines().enumerate().map(|(index, line)| edit(index, line) + "\n").collect()
}

fn numbers(delimiter: char, cells: &[&str]) -> Result<Vec<f64>> {
    let rows: String = cells.iter().map(|cell| format!("\"{cell}\"{delimiter}1\n")).collect();
    data(format!("x{delimiter}y\n{rows}"), &learning("y")).map(|table| table.numeric)
}

#[test]
fn the_clean_file_reads_as_written() {
    let table = mdp(CLEAN).unwrap();
    assert_eq!((list(&table.states), list(&table.actions)), (vec!["0", "1", "100000"], vec!["left", "right"]));
    assert_eq!([table.state, table.action, table.next_state], [[0, 0, 1], [0, 0, 1], [1, 2, 0]]);
    assert_eq!([table.probability, table.reward], [[0.25, 0.75, 1.0], [-1.5, 1250.5, 0.0]]);
    assert_eq!(table.terminal, [false, true, false]);
    assert_eq!((&*table.file, table.lines.of(2)), ("t.csv", 4));
}

#[test]
fn other_forms_read_as_the_clean_file() {
    let header = CLEAN.lines().next().unwrap();
    let german = CLEAN.replace(',', ";").replace('.', ",");
    let indexed =
        |name: &str| each_line(|n, line| if n == 0 { format!("{name}{line}") } else { format!("{n},{line}") });
    let forms = [
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', ",,\n,,,\n  \n"),
        CLEAN.trim_end().into(),
        each_line(|n, line| format!("{line}{}", if n > 0 { "," } else { "" })),
        each_line(|_, line| format!("\"{}\"", line.replace(',', "\", \""))),
        each_line(|_, line| line.rsplit(',').collect::<Vec<_>>().join(",")),
        each_line(|n, line| format!("{line},{}", ["note", "5\" nail", "\"a,\n\"\"b\"\"\"", ""][n])),
        indexed(","),
        indexed("Unnamed: 0,"),
        indexed(""),
        each_line(|n, line| if n == 0 { line.into() } else { format!("\"row{}\",{line}", 9 - n) }),
        CLEAN.replace("next_state", "Next State ").replace("reward", "REWARD"),
        CLEAN.replace("state,action,next_state", "idstatefrom,idaction,idstateto"),
        CLEAN.replace("next_state", "nextState").replace("terminal", "done"),
        CLEAN.replace("false", "0").replace("true", "YES"),
        CLEAN.replace("false", ""),
        CLEAN.replace("100000", "1e+05").replace("\n0,", "\n+0.00,").replace("\n1,", "\n1.0,"),
        CLEAN.replace("100000", "\"100,000\"").replace("1250.5", "\"1,250.5\""),
        CLEAN.replace("0.25", "25%").replace("0.75", "3/4").replace('-', "\u{2212}"),
        german.replace("100000", "100.000").replace("1250", "1.250").replace("\n1;", "\n1,0;"),
        german.replace("1250", "1\u{a0}250").replace(";1;0;", ";1,000;0;"),
        format!("sep=;\n{german}"),
        format!("Lake, spring survey\n\n{german}"),
        format!("\u{feff}{CLEAN}"),
        format!("# {CLEAN}"),
        format!("\"Lake\" model,,,,,\nExported,2024,,,,\n,,,,,\n# by us, \"today\n{CLEAN}# checked, 2024\n"),
        format!("```csv\n{CLEAN}```\n"),
        CLEAN.replace("\n1,", &format!("\n\u{feff}{header}\n1,")),
    ];
    for form in forms {
        assert_eq!(mdp(&form).map(|_| content(&form)), Ok(content(CLEAN)), "{form}");
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(content(utf16), content(CLEAN));
    }
}

#[test]
fn broken_files_get_their_line_and_cause() {
    let cases = [
        (CLEAN.replace("0.75", "1.75"), 3, "between 0 and 1"),
        (CLEAN.replace("0.75", ""), 3, "\"probability\" has no value"),
        (CLEAN.replace("0.75", "0,75"), 3, "more cells"),
        (CLEAN.replace("0.75,", ""), 3, "only 5 of"),
        (CLEAN.replace("1250.5", "inf"), 3, "not finite"),
        (CLEAN.replace("1250.5", "1e999"), 3, "too large"),
        (CLEAN.replace("1250.5", "$12"), 3, "not a number"),
        (CLEAN.replace("true", "2"), 3, "neither true nor false"),
        (CLEAN.replace("true", ""), 3, "write true or false"),
        (CLEAN.replace("right", "\"right"), 4, "quote"),
        (CLEAN.replace("right", "Left"), 4, "nearly the same"),
        (CLEAN.replace("right", "#NAME?"), 4, "spreadsheet"),
        (CLEAN.replace("right", "\u{b}"), 4, "has no value"),
        (CLEAN.replace("right", "NA"), 4, "in quotes"),
        (CLEAN.replace("100000", "0.5"), 3, "in column \"next_state\" is a fraction"),
        (CLEAN.replace("100000", "1.23457E+11"), 3, "rounded"),
        (CLEAN.replace("reward", "rewrad"), 1, "the nearest is \"rewrad\""),
        (CLEAN.replace("terminal", "termnal"), 1, "nearly \"terminal\""),
        (CLEAN.replace("terminal", "State"), 1, "twice, as columns 1 and 6"),
        (CLEAN.replace("terminal", ""), 2, "no column name"),
        (CLEAN.replace(',', " "), 1, "not spaces"),
        (format!("{CLEAN}# 1,up,0,1,0,false\n"), 5, "either a comment or a row"),
        (format!("{CLEAN}Total,,,2,1249,\n"), 5, "totals"),
        (CLEAN.split_once('\n').unwrap().1.into(), 1, "add a header"),
    ];
    for (text, line, cause) in cases {
        refused(mdp(text), line, cause);
    }
    refused(mdp([CLEAN.as_bytes(), b"1,caf\xe9,0,1,0,false"].concat()), 5, "not UTF-8");
}

#[test]
fn other_formats_are_named() {
    let cases: [(&[u8], &str); 7] = [
        (b"PK\x03\x04\0", "Excel"),
        (b"\x1f\x8b\x08\0", "compressed"),
        (b"PAR1\x15\0", "Parquet"),
        (b"s\0t\0", "UTF-16"),
        (b"[{\"state\": 1}]", "JSON"),
        (b" \n,,\n", "empty"),
        (b"", "empty"),
    ];
    for (bytes, cause) in cases {
        refused(mdp(bytes), None, cause);
    }
    refused(mdp(CLEAN.lines().next().unwrap()), None, "no row below");
}

#[test]
fn the_whole_file_decides_what_a_mark_means() {
    assert_eq!(numbers(',', &["1.234", "5"]).unwrap(), [1.234, 5.0]);
    assert_eq!(numbers(',', &["1,234", "0.5"]).unwrap(), [1234.0, 0.5]);
    assert_eq!(numbers(',', &["1,234", "0,5"]).unwrap(), [1.234, 0.5]);
    assert_eq!(numbers(';', &["1.234", "0,5"]).unwrap(), [1234.0, 0.5]);
    assert_eq!(numbers(';', &["1.234", "1.234.567"]).unwrap(), [1234.0, 1234567.0]);
    assert_eq!(numbers(';', &["1.234", "1'234.5", "7 %", "True"]).unwrap(), [1.234, 1234.5, 0.07, 1.0]);
    refused(numbers(';', &["5", "1.234"]), 3, "no other number tells");
    refused(numbers(',', &["1,234", "5"]), 2, "no other number tells");
    refused(numbers(';', &["0.5", "0,5"]), 3, "another decimal mark");
    refused(numbers(';', &["0,5", "0.5"]), 3, "another decimal mark");
    refused(numbers(';', &["12.03.2024"]), 2, "not a number");
    refused(data("rate (%),y\n5%,1\n", &learning("y")), 2, "hundredths");

    let mut late = vec!["1.234"; 100_000];
    late.push("0,5");
    assert_eq!(numbers(';', &late).unwrap()[0], 1234.0);
}

#[test]
fn lines_are_those_of_an_editor() {
    let table = read_states(&input("Title\r\n\r\nstate,note\r\n1,\"a\r\nb\rc\"\r\n\r\n2,x\n3,y")).unwrap();
    assert_eq!([0, 1, 2].map(|row| table.lines.of(row)), [4, 8, 9]);
}

#[test]
fn limits_are_enforced() {
    let endless = "x".repeat(MAX_ROW_BYTES + 2);
    refused(mdp(&endless), None, "longer than the limit");
    refused(mdp(format!("{CLEAN}\"{endless}")), 5, "longer than the limit");
    refused(mdp("a,".repeat(MAX_COLUMNS) + "a"), 1, "more columns than the limit");

    let names: String = (1..MAX_COLUMNS).map(|column| format!("x{column},")).collect();
    let widest = data(format!("{names}y\n{}1\n", "0.5,".repeat(MAX_COLUMNS - 1)), &learning("y"));
    assert_eq!(widest.unwrap().numeric.len(), MAX_COLUMNS - 1);
}

#[test]
fn files_and_their_bytes_agree() {
    let folder = tempfile::tempdir().unwrap();
    let file = Input::path(folder.path().join("lake.csv"));
    refused(read_states(&file), None, "lake.csv: cannot read");
    refused(Input::path(folder.path().into()).digest(), None, "cannot read");
    std::fs::write(file.name(), CLEAN).unwrap();
    assert_eq!(file.to_bytes().unwrap(), CLEAN);
    assert_eq!(file.digest(), input(CLEAN).digest());
    assert_ne!(file.digest(), input(CLEAN.replace("0.25", "0.26")).digest());
    assert_eq!(read_states(&file).unwrap().state, [0, 0, 1]);
}

#[cfg(unix)]
#[test]
fn a_pipe_can_be_read_more_than_once() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let text = "state;probability\n0;0,5\n1;0,5\n";
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(text.as_bytes()).unwrap();
    drop(writer);
    let pipe = Input::path(format!("/dev/fd/{}", reader.as_raw_fd()).into());
    assert_eq!(pipe.digest(), input(text).digest());
    assert_eq!(read_start(&pipe).unwrap().probability, [0.5, 0.5]);
}
