//! TD and Q-learning on users' own MDPs and logs, against answers worked out by hand.

use crate::support::{Sandbox, case, coordinate, expected};

fn logs(kind: &str, logs: &[&str]) -> Sandbox {
    let (sandbox, mut spec) =
        (Sandbox::new(), format!("tolerance = 1e-4\n[problem]\nkind = '{kind}'\ndiscount = 0.9\n"));
    for (number, log) in logs.iter().enumerate() {
        sandbox.write(&format!("{number}.csv"), log);
        spec += &format!("[[agents]]\nname = 'site{number}'\nlog = '{number}.csv'\n");
    }
    sandbox.write("spec.toml", spec);
    sandbox
}

#[track_caller]
fn assert_value(result: &serde_json::Value, name: &str, exact: f64) {
    assert!((coordinate(result, "theta_star", name) - exact).abs() < 1e-9, "θ*[{name}] in {result}");
    assert!((coordinate(result, "theta", name) - exact).abs() < 0.01, "θ[{name}] in {result}");
}

#[test]
fn truncation_keeps_the_future_and_termination_drops_it() {
    let rows = "s,a,1,s,0\n".repeat(4) + "s,a,1,s,1\n";
    for (flag, value) in [("truncated", 10.0), ("terminal", 1.0 / (1.0 - 0.9 * 0.8))] {
        for (kind, name) in [("td", "s"), ("q-learning", "s/a")] {
            let log = format!("state,action,reward,next_state,{flag}\n{rows}");
            assert_value(&logs(kind, &[&log]).json(&["simulate", "."]), name, value);
        }
    }
}

#[test]
fn a_break_in_a_log_clears_the_trace() {
    // With λ = 1 and the trace cut after each step, a's value rests on b's estimate, not on what b paid that time.
    let log = "state,action,reward,next_state,terminal,episode\na,x,0,b,0,1\nb,x,4,b,1,2\nb,x,0,b,1,3\n";
    assert_value(&logs("td", &[log]).json(&["simulate", ".", "--set", "problem.lambda=1"]), "a", 0.9 * 2.0);
}

#[test]
fn a_log_leans_on_states_where_others_acted_and_drops_those_where_none_did() {
    let header = "state,action,reward,next_state,terminal\n";
    let sandbox = logs(
        "q-learning",
        &[&format!("{header}a,x,1,b,0\na,x,50,void,0\n"), &format!("{header}b,y,2,b,1\nb,z,5,b,1\n")],
    );
    let result = sandbox.json(&["simulate", ".", "--out", "out"]);
    assert_value(&result, "a/x", 1.0 + 0.9 * 5.0);
    assert!(result["notes"][0].as_str().unwrap().contains("1 at site0"));
    assert_eq!(result["agents"][0]["weight"], 1.0 / 3.0);
    assert!(sandbox.read("out/policy.csv").contains("\nb,z,1.0,"));
}

#[test]
fn a_greedy_policy_never_prefers_an_unvisited_action() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "state,action,next_state,probability,reward\ns,tried,end,1,-1\ns,never,end,1,-9\n");
    sandbox.write("pi.csv", "state,action,probability\ns,tried,1\n").write("states.csv", "state\ns\nend\n");
    sandbox.write(
        "spec.toml",
        "[problem]\nkind='q-learning'\ndiscount=0.9\npolicy='pi.csv'\n[[agents]]\nname='a'\nmdp='a.csv'",
    );
    let result = sandbox.json(&["simulate", ".", "--out", "out"]);
    assert_eq!((&result["unvisited"][0], &result["agents"][0]["return"]), (&"s/never".into(), &(-1.0).into()));
    assert_eq!(
        sandbox.run(&["predict", "out", "states.csv"]).expect(0).stdout,
        "state,action,value\ns,tried,-1.0\nend,,\n"
    );
    sandbox
        .write("states.csv", "state\ns\nelsewhere\n")
        .run(&["predict", "out", "states.csv"])
        .expect(2)
        .says(&["states.csv:3"]);
}

#[test]
fn the_shared_policy_is_scored_in_each_task_and_can_be_evaluated() {
    let (sandbox, spec) = (Sandbox::new(), case("frozenlake-q"));
    let result = sandbox.json(&["simulate", &spec, "--set", "rounds=40000", "--out", "out"]);
    for agent in result["agents"].as_array().unwrap() {
        let (earned, best) = (agent["return"].as_f64().unwrap(), agent["optimal_return"].as_f64().unwrap());
        let exact = expected("frozenlake-q")["greedy_return"][agent["name"].as_str().unwrap()].as_f64().unwrap();
        assert!((earned - exact).abs() < 1e-6 && earned <= best + 1e-9, "{agent}");
    }
    let policy = format!("problem.policy={}", sandbox.path("out/policy.csv").display());
    let evaluated = sandbox.json(&["simulate", &spec, "--set", "problem.kind=td", "--set", &policy]);
    assert!(evaluated["relative_error"].as_f64().unwrap() < 0.02);
}

#[test]
fn features_predict_states_that_no_agent_has() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "state,action,next_state,probability,reward,terminal\n1,go,1,1,3,true\n");
    sandbox.write("phi.csv", "state,size\n1,1\n2,2\n").write("states.csv", "State\n2.0\n");
    sandbox.write(
        "spec.toml",
        "[problem]\nkind='td'\ndiscount=0.9\nfeatures='phi.csv'\n[[agents]]\nname='a'\nmdp='a.csv'",
    );
    sandbox.json(&["simulate", ".", "--out", "out"]);
    std::fs::remove_file(sandbox.path("phi.csv")).unwrap();
    let predicted = sandbox.run(&["predict", "out", "states.csv"]).expect(0).stdout;
    assert!((predicted.trim().strip_prefix("state,value\n2,").unwrap().parse::<f64>().unwrap() - 6.0).abs() < 1e-6);
}

#[test]
fn one_file_of_several_models_is_several_agents() {
    let sandbox = Sandbox::new();
    sandbox.write("models.csv", "idoutcome,from,idaction,idstateto,probability,reward\n0,0,0,0,1,1\n1,0,0,0,1,3\n");
    let entry = "name='m'\nmdp='models.csv'\nsplit_by='idoutcome'\nrename={from='state'}";
    let result = sandbox
        .write("spec.toml", format!("[problem]\nkind='td'\ndiscount=0.5\n[[agents]]\n{entry}"))
        .json(&["simulate", "."]);
    assert_eq!((&result["agents"][0]["name"], &result["agents"][1]["name"]), (&"m-0".into(), &"m-1".into()));
    assert_value(&result, "0", 4.0);
}

#[test]
fn independent_samples_have_the_same_root() {
    let result = Sandbox::new().json(&["simulate", &case("frozenlake-td"), "--set", "problem.sampling=iid"]);
    assert!(result["relative_error"].as_f64().unwrap() < 0.02);
}

#[test]
fn a_label_stays_text_in_a_spreadsheet() {
    let sandbox = logs("td", &["state,action,reward,next_state\n=1+1,a,1,=1+1\n"]);
    sandbox.json(&["simulate", ".", "--out", "out", "--save-iterates", "10"]);
    for file in ["out/values.csv", "out/iterates.csv"] {
        assert!(sandbox.read(file).contains("'=1+1"), "{file}");
    }
}
