//! `fedsa sweep` and `fedsa merge`.

use std::collections::BTreeMap;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Ended, Sandbox};

const GARNET: &str = r#"
    rounds = 200
    local_steps = 10
    method = "local-sa"
    step = { alpha = 0.1 }
    problem = { kind = "td", discount = 0.8, features = { random = 4 } }
    agents = [{ name = "site", count = 3, garnet = { states = 12, actions = 2, branching = 3 } }]
"#;
const GRID: &str = "sweep spec.toml --vary local_steps=1,10,30 --vary agents.count=2,3 --seeds 3";

type Row = BTreeMap<String, String>;

fn garnet() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("spec.toml", GARNET);
    sandbox
}

/// Runs a command line that is written as for a shell.
fn shell(sandbox: &Sandbox, line: &str) -> Ended {
    let words = shell_words::split(line.trim_start_matches("fedsa ")).unwrap();
    sandbox.run(&words.iter().map(String::as_str).collect::<Vec<_>>())
}

pub fn document(sandbox: &Sandbox, line: &str) -> Value {
    shell(sandbox, &format!("{line} --json")).expect(0).json()
}

fn rows(sandbox: &Sandbox, file: &str) -> Vec<Row> {
    csv::Reader::from_reader(sandbox.read(file).as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// Everything in a folder that does not depend on the clock.
fn timeless(sandbox: &Sandbox, folder: &str) -> impl PartialEq + std::fmt::Debug + use<> {
    let table = |name| {
        let mut rows = rows(sandbox, &format!("{folder}/{name}"));
        rows.iter_mut().for_each(|row| drop(row.remove("seconds").unwrap()));
        rows
    };
    let mut summary: Value = serde_json::from_str(&sandbox.read(&format!("{folder}/summary.json"))).unwrap();
    summary["session"].take();
    let names = summary["figures"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    let figures: Vec<_> =
        names.filter(|name| !name.contains("seconds")).map(|name| sandbox.read(&format!("{folder}/{name}"))).collect();
    assert!(figures.len() >= 3);
    (table("sweep.csv"), table("cells.csv"), summary, figures)
}

fn assert_cells_repeat(sandbox: &Sandbox, sweep: &str) -> Vec<Row> {
    shell(sandbox, &format!("{sweep} --out grid")).expect(0);
    let cells = rows(sandbox, "grid/cells.csv");
    for cell in &cells {
        let result = shell(sandbox, &format!("{} --json", cell["command"])).json();
        assert_eq!(
            [&result["digest"], &result["status"]],
            [&cell["digest"], &cell["status"]].map(String::as_str),
            "{cell:?}"
        );
        assert_eq!(result["rounds"].to_string(), cell["round"]);
        assert_eq!(result["relative_error"].as_f64(), cell["relative_error"].parse().ok());
    }
    cells
}

#[test]
fn each_cell_is_repeated_bit_for_bit_by_its_command() {
    let features = "--vary 'problem.features={ random = 3, seed = 1 },tabular'";
    let others = "--vary 'problem.start=[0, 1],[2]' --vary method=local-sa,corrected,newton --seeds 2 --set seed=5";
    let cells = assert_cells_repeat(&garnet(), &format!("sweep spec.toml {features} {others}"));
    assert_eq!(cells.len(), 24);
    let described = ["problem.features", "problem.start", "method", "seed"].map(|key| cells[3][key].as_str());
    assert_eq!(described, ["{ random = 3, seed = 1 }", "[0, 1]", "corrected", "6"]);
}

#[test]
fn split_tables_and_runs_that_settle_repeat_too() {
    let sandbox = Sandbox::new();
    let table: String = (0..90).map(|row| format!("{},{},{}\n", row % 3, row % 7, row % 7 * 2 + row % 5)).collect();
    sandbox.write("all.csv", format!("site,x,y\n{table}")).write(
        "spec.toml",
        r#"problem = { kind = "least-squares", target = "y" }
           agents = [{ name = "s", data = "all.csv", split_by = "site" }]"#,
    );
    let cells = assert_cells_repeat(&sandbox, "sweep spec.toml --vary problem.l2=0,0.1 --vary seed=3,9");
    assert_eq!(cells.iter().map(|cell| cell["seed"].as_str()).collect::<Vec<_>>(), ["3", "9", "3", "9"]);
    assert!(cells[0]["loss"].parse::<f64>().unwrap() < cells[2]["loss"].parse().unwrap());
}

#[test]
fn the_last_cell_takes_the_idle_cores_and_keeps_its_bits() {
    for problem in ["", "--set method=corrected --set step= --set problem.features= --set problem.kind=q-learning"] {
        let sweep =
            "sweep spec.toml --vary rounds=20,400 --set local_steps=5000 --set agents.count=8 --seeds 1 --threads 2";
        assert_cells_repeat(&garnet(), &format!("{sweep} {problem}"));
    }
}

#[test]
fn a_method_without_a_step_runs_once_for_all_steps() {
    let summary =
        document(&garnet(), "sweep spec.toml --vary method=local-sa,corrected --vary step.alpha=0.1,0.2 --seeds 2");
    let values: Vec<&Value> =
        summary["settings"].as_array().unwrap().iter().map(|setting| &setting["values"]).collect();
    let expected = [("local-sa", Some(0.1)), ("local-sa", Some(0.2)), ("corrected", None)];
    assert_eq!(json!(values), json!(expected.map(|(method, alpha)| json!({ "method": method, "step.alpha": alpha }))));
    assert_eq!([&summary["cells"], &summary["session"]["problems"]], [6, 1]);
}

#[test]
fn the_summary_is_the_mean_of_the_tidy_table() {
    let sandbox = garnet();
    let summary = document(&sandbox, &format!("{GRID} --out grid"));
    let mut last = rows(&sandbox, "grid/sweep.csv");
    last.retain(|row| row["final"] == "TRUE" && row["local_steps"] == "10" && row["agents.count"] == "3");
    let mean = last.iter().map(|row| row["squared_error"].parse::<f64>().unwrap()).sum::<f64>() / 3.0;
    let error = &summary["settings"][3]["squared_error"];
    assert!((error["mean"].as_f64().unwrap() / mean - 1.0).abs() < 1e-12);
    assert!(error["interval"][0].as_f64().unwrap() < mean && mean < error["interval"][1].as_f64().unwrap());
    assert_eq!([&last[0]["round"], &last[0]["samples"]], ["200", "6000"]);
    assert_eq!(summary["session"]["problems"], 2);
    for against in ["rounds", "samples", "bytes", "seconds", "local_steps", "agents-count"] {
        assert!(sandbox.read(&format!("grid/figures/error-by-{against}.svg")).contains("mean squared error"));
    }
}

#[test]
fn a_diverged_cell_is_recorded_and_the_rest_go_on() {
    let sandbox = garnet();
    let cells = assert_cells_repeat(&sandbox, "sweep spec.toml --vary step.alpha=50,0.1 --seeds 2");
    assert_eq!(
        cells.iter().map(|cell| cell["status"].as_str()).collect::<Vec<_>>(),
        ["diverged", "diverged", "finished", "finished"]
    );
    assert!(cells[0]["message"].contains("step.alpha") && sandbox.read("grid/report.html").contains("2 diverged"));
    shell(&sandbox, "sweep spec.toml --vary step.alpha=50,60").expect(1).says(&["no cell has an answer"]);
}

#[test]
fn mistakes_are_refused_before_any_work() {
    let sandbox = garnet();
    let mistakes = [
        ("--vary ronuds=1,2", "--vary ronuds: unknown key `ronuds`; did you mean `rounds`?"),
        ("--vary problem.discount=0.5,1.5", "with problem.discount=1.5"),
        ("--vary 'problem.start=[0],[99]'", "with problem.start=[99]"),
        ("--vary problem.policy=uniform,nowhere.csv", "nowhere.csv"),
        ("--vary method=local-sa,newton --vary problem.features.random=4,2000", "takes up to 1024"),
        ("--vary method=local-sa,corrected --vary step.alpha=0.1,-1", "step.alpha=-1"),
        ("--set method=corrected --vary step.alpha=0.1,0.2", "[step] is only for"),
        ("--vary rounds=1,2 --vary rounds=3", "twice"),
        ("--vary rounds=1,", "stray comma"),
        ("--vary seed=1,2 --seeds 4", "--set seed=FIRST"),
        ("--vary rounds=1..9999 --vary local_steps=1..9999", "at most"),
        ("--shard 3/2", "I/N"),
    ];
    for (flags, message) in mistakes {
        shell(&sandbox, &format!("sweep spec.toml {flags}")).expect(2).says(&[message]);
    }
    assert!(!sandbox.path("runs").exists());
}

#[test]
fn shards_merge_into_what_one_machine_gives() {
    let sandbox = garnet();
    shell(&sandbox, &format!("{GRID} --out whole --threads 1")).expect(0);
    let shard = |shard: &str, out: &str| {
        let mut command = sandbox.command(&GRID.split(' ').collect::<Vec<_>>());
        command.env("FEDSA_SHARD", shard).env("FEDSA_OUT", out).stdout(Stdio::null()).spawn().unwrap()
    };
    let started = [("0/4", "shared"), ("1/4", "shared"), ("3/4", "shared"), ("1/2", "one"), ("2/2", "two")];
    started.map(|(part, out)| shard(part, out)).iter_mut().for_each(|child| assert!(child.wait().unwrap().success()));
    shell(&sandbox, "merge shared").expect(1).says(&["4 of 18 cells", "--shard 2/4 and merge again"]);
    assert!(shard("2/4", "shared").wait().unwrap().success());

    std::fs::remove_file(sandbox.path("spec.toml")).unwrap();
    shell(&sandbox, "merge shared").expect(0);
    shell(&sandbox, "merge one two --out joined").expect(0);
    assert_eq!(timeless(&sandbox, "shared"), timeless(&sandbox, "whole"));
    assert_eq!(timeless(&sandbox, "joined"), timeless(&sandbox, "whole"));
}

#[test]
fn a_journal_cut_anywhere_resumes_to_the_same_output() {
    let sandbox = garnet();
    let id = document(&sandbox, &format!("{GRID} --out grid"))["sweep"].as_str().unwrap().to_owned();
    let (whole, name) = (timeless(&sandbox, "grid"), format!("grid/journal/{id}-all.jsonl"));
    let journal = sandbox.read(&name);
    for kept in [0, journal.len() / 3, journal.len() - 2, journal.len() - 1, journal.len()] {
        sandbox.write(&name, &journal[..kept]);
        let ended = journal[..kept].lines().filter(|line| line.ends_with("]}")).count();
        assert_eq!(document(&sandbox, &format!("{GRID} --out grid"))["session"]["cells"], 18 - ended);
        assert_eq!(timeless(&sandbox, "grid"), whole);
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_stops_an_endless_cell_and_keeps_the_ended_ones() {
    let sandbox = garnet();
    let sweep = "sweep spec.toml --vary rounds=1e12,10 --seeds 1 --threads 2 --out grid --json";
    let child = sandbox.command(&sweep.split(' ').collect::<Vec<_>>()).stdout(Stdio::piped()).spawn().unwrap();
    let has_a_cell = || {
        let journals = std::fs::read_dir(sandbox.path("grid/journal")).into_iter().flatten().flatten();
        journals.filter_map(|journal| std::fs::read(journal.path()).ok()).any(|text| text.ends_with(b"}\n"))
    };
    let began = (0..6000).any(|_| has_a_cell() || (std::thread::sleep(std::time::Duration::from_millis(10)), false).1);
    let twin = began.then(|| shell(&sandbox, sweep));
    std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    let summary = Ended::from(child.wait_with_output().unwrap()).expect(130).json();
    assert_eq!((&summary["status"], &summary["cells_done"]), (&json!("interrupted"), &json!(1)));
    twin.unwrap().expect(1).says(&["another process"]);
}

#[test]
fn a_folder_that_holds_something_else_is_refused() {
    let sandbox = garnet();
    shell(&sandbox, &format!("{GRID} --out grid")).expect(0);
    let before = sandbox.read("grid/sweep.csv");
    shell(&sandbox, &format!("{GRID} --out grid --set rounds=5")).expect(2).says(&["another sweep"]);
    shell(&sandbox, "simulate spec.toml --out grid").expect(2);
    shell(&sandbox, "simulate spec.toml --out single").expect(0);
    shell(&sandbox, &format!("{GRID} --out single")).expect(2).says(&["not this sweep's"]);
    shell(&sandbox, "merge single").expect(2).says(&["holds no sweep"]);
    shell(&sandbox, "sweep spec.toml --out other").expect(0);
    shell(&sandbox, "merge grid other").expect(2).says(&["different sweeps"]);
    assert_eq!(sandbox.read("grid/sweep.csv"), before);
    sandbox.write("grid/sweep.json", sandbox.read("grid/sweep.json").replacen("\"format\":1", "\"format\":2", 1));
    shell(&sandbox, "merge grid").expect(2).says(&["later release"]);
}

#[test]
fn a_value_stays_text_in_the_page_the_table_and_the_command() {
    let (sandbox, name) = (garnet(), "=<b>$(x) it's");
    let cells = assert_cells_repeat(
        &sandbox,
        &format!("sweep spec.toml --seeds 1 --vary {}", shell_words::quote(&format!("agents.0.name={name},b"))),
    );
    assert_eq!(cells[0]["agents.0.name"], format!("'{name}"));
    assert!(
        !sandbox.read("grid/report.html").contains("<b>")
            && !sandbox.read("grid/figures/error-by-rounds.svg").contains("<b>")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_flat_when_every_cell_has_its_own_problem() {
    let sandbox = garnet();
    // Each problem takes about 100 kB, so 2,000 of them would not fit under the limit.
    let sweep = "sweep spec.toml --set agents.garnet.states=100 --set rounds=2 --seeds 1 --threads 2 --vary agents.garnet.seed=1..2000";
    let mut child = sandbox.command(&sweep.split(' ').collect::<Vec<_>>()).stdout(Stdio::null()).spawn().unwrap();
    let mut peak_kilobytes = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak_kilobytes = peak.unwrap_or(peak_kilobytes);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success() && peak_kilobytes < 100_000, "{peak_kilobytes} kB");
}
