//! Who is turned away, what they are told, and what stays secret.

use std::fs;
use std::io::Read;
use std::net::TcpStream;

use serde_json::Value;

use super::{Federation, Running, invite};
use crate::support::Sandbox;

/// Two sites with a label column; `site-N.csv` are their tables.
fn clinics(rounds: u64) -> Federation {
    let entry = |number| format!("[[agents]]\nname = \"site-{number}\"\ndata = \"site-{number}.csv\"\n");
    let federation = Federation::of(&format!(
        "rounds = {rounds}\n[problem]\nkind = \"logistic\"\ntarget = \"ill\"\n{}{}",
        entry(0),
        entry(1)
    ));
    federation
        .sandbox
        .write("site-0.csv", "age,ill\n31,no\n47.125,yes\n60,no\n")
        .write("site-1.csv", "age,ill\n25,no\n70,yes\n");
    federation
}

fn clinic(federation: &Federation, number: usize, table: &str, flags: &[&str]) -> Running {
    federation.agent(number, &[&["--data", table, "--share-values", "ill"], flags].concat())
}

fn read_invite(sandbox: &Sandbox, number: usize) -> Value {
    serde_json::from_str(&sandbox.read(&invite(number))).unwrap()
}

#[test]
fn only_the_right_invite_gets_in_and_the_run_is_none_the_worse() {
    let federation = Federation::new("");
    let (sandbox, address) = (&federation.sandbox, &federation.relay.address);
    let coordinator = federation.coordinator(&[]);
    let refused = |flags: &[&str], words| drop(sandbox.run(&[&["agent"], flags].concat()).expect(1).says(&[words]));

    refused(&["--insecure", "--coordinator", &format!("http://{address}"), "--name", "site-0"], "serves only TLS");
    sandbox.run(&["invite", ".", "--advertise", address, "--credentials", "other"]).expect(0);
    refused(&["--invite", "other/site-0.invite"], "another federation");
    sandbox.write("renamed.invite", sandbox.read(&invite(0)).replace("\"site-0\"", "\"site-1\""));
    refused(&["--invite", "renamed.invite"], "made for another name");
    coordinator.hear("refused agent site-1");

    let before = [0, 1].map(|number| sandbox.read(&invite(number)));
    sandbox
        .write("old.invite", &before[0])
        .run(&["invite", ".", "--advertise", address, "--replace", "site-0"])
        .expect(0);
    assert_eq!(sandbox.read(&invite(1)), before[1]);
    refused(&["--invite", "old.invite"], "has been replaced");

    let first = federation.agent(0, &[]);
    first.hear("has joined");
    refused(&["--invite", &invite(0)], "name is in use");
    sandbox
        .run(&["coordinator", ".", "--listen", "127.0.0.1:0", "--out", "out"])
        .expect(1)
        .says(&["in use by another fedsa"]);
    federation.finish_exactly(coordinator, vec![first, federation.agent(1, &[]), federation.agent(2, &[])]);
}

#[test]
fn plaintext_needs_insecure_on_both_ends() {
    let federation = Federation::new("");
    let (coordinator, address) =
        (federation.coordinator(&["--insecure"]), format!("http://{}", federation.relay.address));
    federation.agent(0, &[]).end().expect(1).says(&["answers in plaintext"]);
    let agent = |names: &[&str]| {
        Running::start(&federation.sandbox, &[&["agent", "--insecure", "--coordinator", &address], names].concat())
    };
    agent(&["--name", "nobody"]).end().expect(1).says(&["no agent of this name"]);
    federation.finish_exactly(coordinator, vec![agent(&["--name=site-0", "--name=site-1", "--name=site-2"])]);
}

#[test]
fn flags_that_cannot_work_are_bad_input() {
    let federation = Federation::new("");
    for (line, words) in [
        ("agent", "give --invite"),
        ("agent --invite missing", "missing"),
        ("agent --invite spec.toml", "not a whole fedsa invite"),
        ("agent --invite INVITE --data missing.csv", "missing.csv"),
        ("agent --invite INVITE --invite INVITE", "given twice"),
        ("agent --invite INVITE --coordinator http://127.0.0.1:1", "plaintext"),
        ("agent --invite INVITE --coordinator 0.0.0.0:1", "not one to dial"),
        ("agent --invite INVITE --insecure", "only ever used over TLS"),
        ("agent --invite INVITE --link-timeout 0s", "500ms"),
        ("agent --insecure --name site-0", "needs --coordinator"),
        ("invite . --advertise 0.0.0.0:1", "not one to dial"),
        ("invite . --advertise 127.0.0.1:1 --replace nobody", "no agent \"nobody\""),
        ("coordinator . --listen 7600", "write it like"),
    ] {
        let line = line.replace("INVITE", &invite(0));
        federation.sandbox.run(&line.split(' ').collect::<Vec<_>>()).expect(2).says(&[words]);
    }
}

#[test]
fn changed_data_is_refused_until_it_is_put_back() {
    let federation = clinics(Federation::ROUNDS);
    federation.relay.ration(0);
    let coordinator = federation.coordinator(&["--checkpoint-every", "0s"]);
    let mut agents = vec![clinic(&federation, 0, "site-0.csv", &[]), clinic(&federation, 1, "site-1.csv", &[])];
    federation.drip_until("out/checkpoint.bin");
    drop((agents.pop(), coordinator));
    federation.relay.ration(usize::MAX);
    let coordinator = federation.coordinator(&[]);
    federation.sandbox.write("edited.csv", "age,ill\n25,no\n71,yes\n");
    clinic(&federation, 1, "edited.csv", &[]).end().expect(1).says(&["site-1", "data has changed"]);
    agents.push(clinic(&federation, 1, "site-1.csv", &[]));
    federation.finish_exactly(coordinator, agents);
}

#[test]
fn cells_stay_at_their_site_and_labels_go_only_by_consent() {
    let federation = clinics(20);
    let coordinator = federation.coordinator(&[]);
    federation.sandbox.write("bad.csv", "age,ill\n31,no\n47,yes\nLovelace,no\n");
    clinic(&federation, 0, "bad.csv", &[]).end().expect(2).says(&["Lovelace"]);
    coordinator.hear("agent site-0: bad.csv");
    // The coordinator's settings name site-0.csv, which lies right there.
    federation.agent(0, &[]).end().expect(2).says(&["pass --data"]);
    federation.agent(0, &["--data", "site-0.csv"]).end().expect(2).says(&["--share-values \"ill\""]);

    let shown = clinic(&federation, 0, "site-0.csv", &["--dry-run"]).end().expect(0);
    assert_eq!(shown.json()["summary"]["data"]["rows"], 3);
    assert!(!shown.stdout.contains("47.125") && !coordinator.log().contains("Lovelace"));
    federation.finish_exactly(
        coordinator,
        vec![clinic(&federation, 0, "site-0.csv", &[]), clinic(&federation, 1, "site-1.csv", &[])],
    );
}

#[test]
fn no_log_or_result_holds_a_secret() {
    let federation = clinics(3);
    let sandbox = &federation.sandbox;
    let start = |arguments: &[&str]| Running::of(sandbox, sandbox.command(arguments).env("RUST_LOG", "trace"));
    let coordinator = start(&["coordinator", ".", "--listen", "127.0.0.1:0", "--out", "out"]);
    federation.relay.lead_to(coordinator.hear("listening on"));
    let agent = start(&[
        "agent",
        "--share-values=ill",
        "--invite",
        &invite(0),
        "--data=site-0.csv",
        "--invite",
        &invite(1),
        "--data=site-1.csv",
    ]);
    let mut texts =
        [coordinator, agent].map(|process| process.end().expect(0)).map(|ended| ended.stdout + &ended.stderr).to_vec();
    let files = fs::read_dir(sandbox.path("out")).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    texts.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));

    let key: Value = serde_json::from_str(&sandbox.read(".fedsa/credentials/coordinator.key")).unwrap();
    let token = read_invite(sandbox, 0)["token"].as_str().unwrap().to_owned();
    // Metadata travels in base64, whose text depends on where the token starts.
    let encoded =
        (0..3).map(|skip| tonic::metadata::BinaryMetadataValue::from_bytes(&token.as_bytes()[skip..skip + 24]));
    let mut secrets: Vec<String> =
        encoded.map(|value| String::from_utf8_lossy(value.as_encoded_bytes()).into()).collect();
    secrets.extend([token, key["key"].as_str().unwrap().lines().nth(2).unwrap().to_owned()]);
    assert!(texts[0].contains("TRACE") && !texts.iter().any(|text| secrets.iter().any(|secret| text.contains(secret))));
}

#[test]
fn idle_connections_cannot_lock_agents_out() {
    let federation = Federation::new("");
    let coordinator = federation.coordinator(&[]);
    let address = coordinator.hear("listening on");
    let mut idle: Vec<TcpStream> = (0..300).map(|_| TcpStream::connect(&address).unwrap()).collect();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0, "the oldest is closed");
    federation.finish_exactly(coordinator, (0..3).map(|number| federation.agent(number, &[])).collect());
}
