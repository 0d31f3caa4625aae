//! Regression across sites whose tables differ in form.

use std::fmt::Write;

use crate::support::{Sandbox, case, coordinate};

/// price = 100 + 2·area + 10 in the north, exactly.
fn houses(rows: std::ops::Range<u32>, header: &str, row: impl Fn(u32, &str, u32) -> String) -> String {
    rows.fold(format!("{header}\n"), |mut text, area| {
        let (region, premium) = if area % 3 == 0 { ("north", 10) } else { ("south", 0) };
        writeln!(text, "{}", row(area, region, 100 + 2 * area + premium)).unwrap();
        text
    })
}

fn sites() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.csv", houses(0..30, "area,region,price", |area, region, price| format!("{area},{region},{price}")));
    sandbox
        .write("b.csv", houses(30..50, "PRICE;Region;m2", |area, region, price| format!("{price},0;{region};{area}")));
    let problem = "[problem]\nkind = 'least-squares'\ntarget = 'price'\ncategorical = ['region']\n";
    let agents = "[[agents]]\nname='a'\ndata='a.csv'\n[[agents]]\nname='b'\ndata='b.csv'\nrename={m2='area'}\n";
    sandbox.write("spec.toml", format!("tolerance = 1e-6\n{problem}{agents}"));
    sandbox
}

fn predictions(sandbox: &Sandbox, rows: &str) -> Vec<String> {
    let printed = sandbox.write("new.csv", rows).run(&["predict", "out", "new.csv"]).expect(0).stdout;
    printed.lines().map(String::from).collect()
}

#[test]
fn coefficients_come_back_in_the_columns_own_units() {
    let sandbox = sites();
    let result = sandbox.json(&["simulate", ".", "--out", "out", "--set", "problem.holdout=0.2"]);
    assert!((coordinate(&result, "theta", "area") - 2.0).abs() < 1e-4);
    assert!((coordinate(&result, "theta", "region=north") - 5.0).abs() < 1e-3, "the shortest root shares the premium");
    let site = &result["agents"][0];
    assert_eq!((&site["rows"], &site["holdout_rows"]), (&25.0.into(), &5.0.into()));
    assert!(site["holdout_r2"].as_f64().unwrap() > 0.9999);
    assert!(sandbox.read("out/coefficients.csv").starts_with("name,coefficient,exact\narea,"));
    let predicted = predictions(&sandbox, "note,Region,area\nfree text,north,100\n");
    assert!((predicted[1].parse::<f64>().unwrap() - 310.0).abs() < 0.01);
}

#[test]
fn an_empty_cell_is_refused_dropped_or_filled() {
    let sandbox = sites();
    sandbox.write("a.csv", sandbox.read("a.csv") + ",south,149\n");
    sandbox.run(&["simulate", "."]).expect(2).says(&["agent a", "a.csv:32", "missing"]);
    for (missing, rows) in [("drop", 30.0), ("mean", 31.0)] {
        let result = sandbox.json(&["simulate", ".", "--set", &format!("problem.missing={missing}")]);
        assert_eq!(result["agents"][0]["rows"], rows);
        // The pooled mean area is 24.5, which is just what that price implies.
        assert!((coordinate(&result, "theta", "area") - 2.0).abs() < 1e-4);
    }
}

#[test]
fn each_mistake_names_the_site_and_the_cause() {
    let refuses = |sandbox: &Sandbox, setting: &str, says: &[&str]| {
        sandbox.run(&["simulate", ".", "--set", setting]).expect(2).says(says);
    };
    refuses(&sites(), "problem.target=prize", &["agent a", "prize", "price"]);
    refuses(&sites(), "problem.categorical=[]", &["agent a", "region", "categorical"]);
    refuses(sites().write("b.csv", ""), "seed=0", &["agent b", "b.csv", "empty"]);
    refuses(sites().write("b.csv", "price,region,m2,age\n1,north,2,3\n"), "seed=0", &["agent a lacks", "age"]);
    refuses(sites().write("b.csv", "price,region,m2\n1,north,2\n1,north,big\n"), "seed=0", &["agent b", "b.csv:3"]);
    let single = sites();
    single.write("a.csv", "price,region,area\n1,north,2\n").write("b.csv", "price,region,m2\n1,south,3\n");
    refuses(&single, "problem.kind=logistic", &["single class", "agent a"]);
    refuses(
        single.write("b.csv", "price,region,m2\n1.37,south,3\n"),
        "problem.kind=logistic",
        &["agent b", "least-squares"],
    );
}

#[test]
fn separable_classes_without_a_penalty_have_no_answer() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "x,y\n1,no\n2,no\n3,yes\n4,yes\n");
    sandbox
        .write("spec.toml", "rounds=200\n[problem]\nkind='logistic'\ntarget='y'\n[[agents]]\nname='a'\ndata='a.csv'");
    sandbox.run(&["simulate", ".", "--set", "problem.l2=0"]).expect(1).says(&["separa", "l2"]);
    let result = sandbox.json(&["simulate", ".", "--out", "out"]);
    assert!(coordinate(&result, "theta", "x") > 0.0, "the later class is the positive one");
    let predicted = predictions(&sandbox, "x\n0\n9\n");
    assert_eq!(predicted[0], "prediction,probability_no,probability_yes");
    assert!(predicted[1].starts_with("no,0.") && predicted[2].starts_with("yes,0.0"), "{predicted:?}");
}

#[test]
fn every_row_order_reaches_the_pooled_fit() {
    for order in ["shuffled", "sequential", "random-walk"] {
        let settings = ["--set", &format!("problem.order={order}"), "--set", "rounds=", "--set", "weights=equal"];
        let result = Sandbox::new().json(&[&["simulate", &case("diabetes-ridge")], &settings[..]].concat());
        assert!(result["relative_error"].as_f64().unwrap() < 0.03, "{order}: {}", result["relative_error"]);
    }
}

#[test]
fn softmax_predicts_a_sites_own_rows() {
    let (sandbox, spec) = (Sandbox::new(), case("digits-softmax"));
    let result = sandbox.json(&["simulate", &spec, "--set", "rounds=200", "--out", "out"]);
    let rows = std::fs::read_to_string(spec.replace("spec.toml", "site-0.csv")).unwrap();
    let predicted = predictions(&sandbox, &rows);
    let agree = rows.lines().zip(&predicted).skip(1).filter(|(row, line)| row.ends_with(&line[..1])).count();
    assert_eq!(result["agents"][0]["accuracy"], agree as f64 / (predicted.len() - 1) as f64);
    assert!(result["interval"].is_null());
}
