//! A folder belongs to one job, which the same command resumes or reprints.

use std::sync::atomic::Ordering;

use fedsa::report::Status;
use fedsa::spec::Draft;
use fedsa::{Access, Destination, Job, RunOptions};

use crate::support::{Sandbox, case, numbers};

#[test]
fn a_finished_job_is_reprinted_and_an_edited_one_is_new() {
    let sandbox = Sandbox::new();
    sandbox.run(&["example", "frozenlake-td", "lake"]).expect(0);
    let first = sandbox.run(&["simulate", "lake", "--set", "rounds=50"]).expect(0);
    let again = sandbox.run(&["simulate", "lake/spec.toml", "--set", "rounds=50"]).expect(0).says(&["reprinted"]);
    assert_eq!(first.stdout, again.stdout);
    let folder = std::fs::read_dir(sandbox.path("runs")).unwrap().next().unwrap().unwrap().path();
    for file in ["result.json", "history.csv", "report.html", "checkpoint.bin", "values.csv"] {
        assert!(folder.join(file).exists(), "{file}");
    }

    sandbox.write("lake/dry.csv", sandbox.read("lake/icy.csv"));
    let before = std::fs::read(folder.join("result.json")).unwrap();
    sandbox
        .run(&["simulate", "lake", "--set", "rounds=50", "--out", folder.to_str().unwrap()])
        .expect(2)
        .says(&["another job"]);
    assert_eq!(std::fs::read(folder.join("result.json")).unwrap(), before);
    sandbox.json(&["simulate", "lake", "--set", "rounds=50"]);
    assert_eq!(std::fs::read_dir(sandbox.path("runs")).unwrap().count(), 2);
}

#[test]
fn a_users_own_file_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox
        .write("policy.csv", "mine")
        .run(&["simulate", &case("frozenlake-q"), "--out", "."])
        .expect(2)
        .says(&["policy.csv"]);
    sandbox.run(&["example", "frozenlake-td", "."]).expect(2).says(&["policy.csv"]);
    assert_eq!(sandbox.read("policy.csv"), "mine");
}

#[test]
fn a_run_interrupted_after_every_round_ends_with_the_same_bits_and_iterates() {
    let cases =
        [("frozenlake-td", "problem.lambda=0.8"), ("garnet-td-lambda", "seed=1"), ("breast-cancer-logistic", "seed=1")];
    for ((name, variation), method) in
        cases.iter().flat_map(|case| ["local-sa", "corrected", "newton"].map(|method| (case, method)))
    {
        let (sandbox, mut draft) = (Sandbox::new(), Draft::load(case(name).as_ref()).unwrap());
        for (key, value) in [("method", method), ("rounds", "16"), variation.split_once('=').unwrap()] {
            draft.set(key, value).unwrap();
        }
        let job = Job::new(draft.resolve().unwrap(), Access::AllFiles).unwrap();
        let options = |out| RunOptions {
            out: Destination::Folder(sandbox.path(out)),
            save_iterates: Some(3.try_into().unwrap()),
            ..RunOptions::default()
        };
        let whole = fedsa::simulate(&job, &options("whole"), None).unwrap();
        let broken = options("broken");
        broken.interrupt.store(true, Ordering::Relaxed);
        let attempts: Vec<_> = (0..16).map(|_| fedsa::simulate(&job, &broken, None).unwrap()).collect();
        assert_eq!((attempts[0].result.status, attempts[15].result.status), (Status::Interrupted, Status::Finished));
        assert_eq!(attempts[15].result.theta, whole.result.theta, "{name}, {method}");
        assert_eq!(attempts[15].history.len(), whole.history.len());
        assert_eq!(sandbox.read("broken/iterates.csv"), sandbox.read("whole/iterates.csv"));
    }
}

#[test]
fn a_job_can_start_from_an_earlier_answer() {
    let (sandbox, spec) = (Sandbox::new(), case("diabetes-ridge"));
    let earlier = sandbox.json(&["simulate", &spec, "--out", "earlier"]);
    let initial = format!("initial={}", sandbox.path("earlier").display());
    sandbox.json(&[
        "simulate",
        &spec,
        "--set",
        &initial,
        "--set",
        "rounds=1",
        "--out",
        "later",
        "--save-iterates",
        "1",
    ]);
    let iterates = sandbox.read("later/iterates.csv");
    let start = iterates.lines().nth(1).unwrap().split(',').skip(1).map(|value| value.parse::<f64>().unwrap());
    for (start, answer) in start.zip(numbers(&earlier["theta"])) {
        assert!((start / answer - 1.0).abs() < 1e-12);
    }
    sandbox.run(&["simulate", &case("frozenlake-td"), "--set", &initial]).expect(2).says(&["no coordinate name"]);
}

#[test]
fn a_later_releases_folder_is_not_misread() {
    let (sandbox, spec) = (Sandbox::new(), case("client-drift"));
    sandbox.json(&["simulate", &spec, "--out", "out"]);
    sandbox
        .write("out/result.json", r#"{"format": 2}"#)
        .run(&["simulate", &spec, "--out", "out"])
        .expect(2)
        .says(&["upgrade"]);
}

#[test]
fn interrupted_folders_of_format_1_resume_to_the_bits_of_a_fresh_run() {
    let stored = [
        ("frozenlake-td", "corrected"),
        ("garnet-td-lambda", "corrected"),
        ("boyan-chain", "newton"),
        ("diabetes-ridge", "local-sa"),
    ];
    for (name, method) in stored {
        let (sandbox, spec, method) = (Sandbox::new(), case(name), format!("method={method}"));
        std::fs::create_dir(sandbox.path("old")).unwrap();
        for file in std::fs::read_dir(format!("{}/tests/stored/format-1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
            let file = file.unwrap();
            std::fs::copy(file.path(), sandbox.path("old").join(file.file_name())).unwrap();
        }
        fedsa::Model::load(&sandbox.path("old")).unwrap();
        let into =
            |out| sandbox.run(&["simulate", &spec, "--set", &method, "--set", "rounds=8000", "--json", "--out", out]);
        let resumed = into("old").expect(0).says(&["resuming"]).json();
        assert_eq!(resumed["digest"], into("new").expect(0).json()["digest"], "{name}");
    }
}
