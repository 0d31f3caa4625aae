//! A coordinator and its agents end with `simulate`'s bits, whatever is done to them on the way.

use std::fs;

use super::{Federation, Running, invite};
use crate::support::{Sandbox, case};

const QUICK: [&str; 2] = ["--link-timeout", "1s"];

#[test]
fn agents_may_start_first_in_any_order_and_share_a_process() {
    let federation = Federation::new("[participation]\nfraction = 0.67\n");
    let pair = federation.agent(2, &["--invite", &invite(0)]);
    pair.hear("cannot reach the coordinator");
    let coordinator = federation.coordinator(&[]);
    coordinator.hear("for agent site-1 to join");
    federation.finish_exactly(coordinator, vec![federation.agent(1, &[]), pair]);
}

#[test]
fn agents_with_their_own_tables_join_over_ipv4_ipv6_and_host_names() {
    let (spec, sandbox) = (case("diabetes-ridge"), Sandbox::new());
    let expected = sandbox.json(&["simulate", &spec, "--set", "rounds=50"]);
    // The coordinator's copy of the spec lies beside no table.
    sandbox.write("spec.toml", fs::read(&spec).unwrap());
    let has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
    for (listen, host) in [("127.0.0.1:0", None), ("localhost:0", Some("localhost"))]
        .into_iter()
        .chain(has_ipv6.then_some(("[::1]:0", None)))
    {
        let flags = ["coordinator", ".", "--set", "rounds=50", "--listen", listen, "--out", listen, "--json"];
        let coordinator = Running::start(&sandbox, &flags);
        let bound = coordinator.hear("listening on");
        let agents = [3, 1, 0, 2].map(|number| {
            let mut command = sandbox.command(&["agent"]);
            command
                .env("FEDSA_INVITE", invite(number))
                .env("FEDSA_DATA", spec.replace("spec.toml", &format!("site-{number}.csv")));
            command
                .envs(host.map(|host| ("FEDSA_COORDINATOR", format!("{host}:{}", bound.rsplit_once(':').unwrap().1))));
            Running::of(&sandbox, &mut command)
        });
        let result = coordinator.end().expect(0).json();
        agents.into_iter().for_each(|agent| drop(agent.end().expect(0)));
        assert_eq!((&result["digest"], &result["residual"]), (&expected["digest"], &expected["residual"]));
        assert!(result["relative_error"].is_null());
    }
}

#[test]
fn killed_agents_rejoin_with_an_empty_disk() {
    let federation = Federation::new("");
    let (coordinator, mut agents) = federation.under_way(&[]);
    agents.truncate(1);
    agents.extend([2, 1].map(|number| federation.agent(number, &[])));
    federation.finish_exactly(coordinator, agents);
}

#[test]
fn a_killed_coordinator_resumes_with_the_agents_that_waited() {
    let federation = Federation::new("");
    let (coordinator, agents) = federation.under_way(&[]);
    drop(coordinator);
    let coordinator = federation.coordinator(&[]);
    coordinator.hear("resuming");
    federation.finish_exactly(coordinator, agents);
}

#[test]
fn a_coordinator_whose_job_has_ended_sends_the_agents_home() {
    let federation = Federation::new("");
    let first = federation.sandbox.json(&["simulate", ".", "--out", "out"]);
    federation.relay.ration(usize::MAX);
    let agents = (0..3).map(|number| federation.agent(number, &[])).collect();
    let again =
        Running::start(&federation.sandbox, &["coordinator", ".", "--listen", "127.0.0.1:0", "--out=out", "--json"]);
    federation.relay.lead_to(again.hear("agents are told so on"));
    assert_eq!(federation.finish(again, agents), first);
}

#[test]
fn an_invite_list_names_each_agents_table() {
    let sandbox = Sandbox::new();
    sandbox.run(&["example", "frozenlake-td", "lakes"]).expect(0);
    let list = sandbox.json(&["invite", "lakes", "--advertise", "localhost:1"]);
    assert_eq!(list["invites"][2]["name"], "icy");
    assert_eq!(list["invites"][2]["table"], "lakes/icy.csv");
}

#[test]
fn everyone_is_killed_and_the_newest_checkpoint_is_cut_short() {
    let federation = Federation::new("");
    let everyone = federation.under_way(&[]);
    federation.drip_until("out/checkpoint.previous.bin");
    federation.drip_until("out/checkpoint.bin");
    drop(everyone);
    let newest = fs::read(federation.sandbox.path("out/checkpoint.bin")).unwrap_or_default();
    federation.sandbox.write("out/checkpoint.bin", &newest[..newest.len() / 2]);
    let coordinator = federation.coordinator(&[]);
    coordinator.hear("checkpoint.bin is damaged");
    coordinator.hear("resuming");
    federation.finish_exactly(coordinator, (0..3).map(|number| federation.agent(number, &[])).collect());
}

#[test]
fn each_end_notices_a_frozen_peer() {
    let federation = Federation::new("");
    let (coordinator, agents) = federation.under_way(&QUICK);
    agents[1].signal("STOP");
    federation.relay.ration(usize::MAX);
    coordinator.hear("lost the link to agent site-1");
    coordinator.signal("STOP");
    agents[0].hear("lost the coordinator");
    [&agents[1], &coordinator].iter().for_each(|frozen| frozen.signal("CONT"));
    federation.finish_exactly(coordinator, agents);
}

#[test]
fn a_silent_link_is_replaced() {
    let federation = Federation::new("");
    let (coordinator, agents) = federation.under_way(&QUICK);
    federation.relay.go_silent();
    agents[0].hear("lost the coordinator");
    federation.finish_exactly(coordinator, agents);
}

#[test]
fn sigterm_ends_a_coordinator_whose_agents_never_answer() {
    let federation = Federation::new("");
    let (coordinator, agents) = federation.under_way(&[]);
    federation.relay.go_silent();
    coordinator.signal("TERM");
    assert_eq!(coordinator.end().expect(143).json()["status"], "interrupted");
    for agent in agents {
        agent.signal("TERM");
        agent.end().expect(143);
    }
    federation
        .finish_exactly(federation.coordinator(&[]), (0..3).map(|number| federation.agent(number, &[])).collect());
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let federation = Federation::new("");
    let (coordinator, agents) = federation.under_way(&[]);
    let partial = federation.sandbox.path("out/checkpoint.partial");
    super::eventually("no write under way", || std::os::unix::fs::symlink("/dev/full", &partial).ok());
    federation.relay.ration(usize::MAX);
    coordinator.end().expect(1).says(&["cannot write a checkpoint", "No space left"]);
    agents.into_iter().for_each(|agent| drop(agent.end().expect(1).says(&["No space left"])));
    let coordinator = federation.coordinator(&[]);
    coordinator.hear("resuming");
    federation.finish_exactly(coordinator, (0..3).map(|number| federation.agent(number, &[])).collect());
}

#[test]
fn a_deadline_lets_the_run_end_without_an_agent_and_the_result_says_so() {
    let federation = Federation::new("[participation]\ndeadline = \"2ms\"\nquorum = 2\n");
    let (coordinator, mut agents) = federation.under_way(&[]);
    drop(agents.pop());
    let result = federation.finish(coordinator, agents);
    let counted = |agent: usize| result["agents"][agent]["rounds_counted"].as_u64().unwrap();
    assert!(counted(2) < Federation::ROUNDS / 2 && counted(0) + counted(1) + counted(2) >= 2 * Federation::ROUNDS);
    assert_eq!(result["exact"], false);
    assert!(result["warnings"].to_string().contains("Absences tilt the answer"), "{}", result["warnings"]);
}

#[test]
fn both_ends_give_up_after_the_stated_time() {
    let federation = Federation::new("");
    federation
        .agent(0, &["--wait", "100ms"])
        .end()
        .expect(1)
        .says(&["gave up after trying for 100ms", &federation.relay.address]);
    let ended = federation.coordinator(&["--wait", "100ms"]).end().expect(1);
    assert_eq!(
        ended.says(&["gave up after waiting 100ms for agents site-0, site-1, site-2"]).json()["status"],
        "failed"
    );
}
