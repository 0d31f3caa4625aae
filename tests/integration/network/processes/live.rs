//! `--http`: the live page and the metrics.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::{FOREVER, Federation, Running, eventually, jobs};
use crate::support::Sandbox;

const HTTP: [&str; 2] = ["--http", "127.0.0.1:0"];

/// The address of a live page.
struct Page(String);

impl Page {
    fn of(process: &Running) -> Self {
        Self(process.hear("the live page is at http://").trim_end_matches('/').into())
    }

    /// The whole answer, head included, or as much as came before the connection was cut.
    fn send(&self, request: &str) -> String {
        let (mut socket, mut answer) = (TcpStream::connect(&self.0).unwrap(), Vec::new());
        socket.set_read_timeout(Some(FOREVER)).unwrap();
        socket.write_all(request.as_bytes()).and_then(|()| socket.read_to_end(&mut answer)).ok();
        String::from_utf8(answer).unwrap()
    }

    fn ask(&self, method: &str, path: &str, host: &str) -> String {
        self.send(&format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\n\r\n"))
    }

    /// Asks for `path` until it holds every one of `parts`.
    #[track_caller]
    fn shows(&self, path: &str, parts: &[&str]) -> String {
        let has_all = |text: &String| parts.iter().all(|part| text.contains(part));
        eventually(&format!("{parts:?} in {path}"), || Some(self.ask("GET", path, &self.0)).filter(has_all))
    }
}

#[test]
fn the_page_says_who_is_missing_and_who_holds_the_round_up_and_changes_no_bit() {
    let federation = Federation::new("");
    federation.relay.ration(usize::MAX);
    let coordinator = federation.coordinator(&[&HTTP[..], &["--checkpoint-every", "0s"]].concat());
    let page = Page::of(&coordinator);
    let mut agents = vec![federation.agent(0, &[]), federation.agent(1, &[])];
    page.shows("/", &["waiting for agents", "2 of 3 agents connected", "Not connected", "site-2 · "]);
    page.shows("/metrics", &["fedsa_agents_connected 2\n", "fedsa_agent_connected{agent=\"site-2\"} 0\n"]);

    federation.relay.ration(0);
    agents.push(federation.agent(2, &[]));
    federation.drip_until("out/checkpoint.bin");
    agents[1].signal("STOP");
    federation.relay.ration(usize::MAX);
    let holding = |agent: usize| format!("fedsa_agent_holding_up{{agent=\"site-{agent}\"}} {}\n", u8::from(agent == 1));
    page.shows("/metrics", &[&holding(0), &holding(1), &holding(2), "fedsa_rounds_budget 2000\n"]);
    page.shows("/", &["Holding the round up", "site-1 · ", "Update size by round", "http-equiv=\"refresh\""]);
    agents[1].signal("CONT");
    federation.finish_exactly(coordinator, agents);
}

#[test]
fn run_and_simulate_show_the_error_as_they_go() {
    for verb in ["run", "simulate"] {
        let sandbox = Sandbox::new();
        sandbox.write("spec.toml", format!("rounds = 1000000000\n{}", jobs::TD_WITH_FEATURES));
        let process = Running::of(&sandbox, sandbox.command(&[verb, "."]).env("FEDSA_HTTP", HTTP[1]));
        let page = Page::of(&process);
        let text = page.shows("/", &["training", "Update size by round", "Learned"]);
        assert_eq!(text.contains("agents connected"), verb == "run");
        page.shows("/metrics", &["fedsa_run_status{status=\"running\"} 1\n", "version=0.0.4", "\nfedsa_update_size "]);
        process.signal("TERM");
        process.end().expect(143);
    }
}

#[test]
fn the_server_is_read_only_and_answers_only_under_its_own_names() {
    let federation = Federation::new("");
    let coordinator = federation.coordinator(&[&HTTP[..], &["--http-name", "hub.example"]].concat());
    let page = Page::of(&coordinator);
    let status = |answer: String| answer.split(' ').nth(1).unwrap_or_default().to_owned();
    for (method, path, host, expected) in [
        ("GET", "/", "localhost:1", "200"),
        ("HEAD", "/metrics", "hub.example", "200"),
        ("GET", "/", "rebound.example", "403"),
        ("GET", "/metrics", "rebound.example", "403"),
        ("POST", "/", "localhost", "405"),
        ("GET", "/../.fedsa/credentials/site-0.invite", "localhost", "404"),
    ] {
        let answer = page.ask(method, path, host);
        assert!(answer.contains("content-security-policy: default-src 'none'"), "{answer}");
        assert_eq!(status(answer), expected, "{method} {path} at {host}");
    }
    assert_eq!(status(page.send("\0\0 nonsense\r\n\r\n")), "400");
    assert_ne!(
        status(page.send(&format!("GET / HTTP/1.1\r\nHost: localhost\r\nX: {}\r\n\r\n", "x".repeat(1 << 20)))),
        "200"
    );

    let mut idle: Vec<TcpStream> = (0..80).map(|_| TcpStream::connect(&page.0).unwrap()).collect();
    page.shows("/metrics", &["fedsa_agents_expected 3\n"]);
    assert_eq!(idle[0].read(&mut [0]).unwrap_or(0), 0, "the oldest connection is closed");
}

#[test]
fn nothing_is_served_unasked_and_a_port_in_use_is_named() {
    let (sandbox, taken) = (Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    sandbox.write("spec.toml", format!("rounds = 5\n{}", jobs::TD_WITH_FEATURES));
    let address = taken.local_addr().unwrap().to_string();
    sandbox.run(&["run", ".", "--http", &address]).expect(1).says(&[&address, "in use"]);
    sandbox.run(&["run", ".", "--http", "7680"]).expect(2).says(&["write it like"]);
    assert!(!sandbox.run(&["run", "."]).expect(0).stderr.contains("live page"));
}
