//! The coordinator's rules, one at a time, on a virtual clock.

use std::sync::Arc;
use std::time::Duration;

use fedsa_common::{AgentState, FaultKind, Upload};
use fedsa_coordinator::session::{Ending, Event, OnFault, Outcome, Phase};
use fedsa_coordinator::training::Stop;
use fedsa_proto::{Reply, Request};

use super::jobs::{self, cast};
use super::world::{Cast, World};

const SECOND: Duration = Duration::from_secs(1);
const DEADLINE: &str = "[participation]\ndeadline = \"30s\"\nquorum = 2\n";

/// Three agents and 20 rounds.
fn job(participation: &str) -> Cast {
    cast(&format!("rounds = 20\nlocal_steps = 5\n{participation}{}", jobs::TD_WITH_FEATURES))
}

fn at_round(cast: &Cast, round: u64) -> World<'_> {
    let mut world = World::new(cast);
    world.settle_until(round);
    world
}

fn theta(outcome: Outcome) -> Vec<f64> {
    outcome.training.unwrap().theta().to_vec()
}

fn unbroken(cast: &Cast) -> Vec<f64> {
    theta(World::new(cast).finish())
}

fn failure(outcome: &Outcome) -> String {
    let Ending::Failed(fault) = &outcome.ending else { panic!("{:?}", outcome.ending) };
    fault.to_string()
}

fn exit_message(world: &World, process: usize) -> String {
    world.processes[process].ending.clone().expect("it has exited").unwrap_err().to_string()
}

/// Sends `reply` on the process's stream, in place of its answer to the open request.
fn forge(world: &mut World, process: usize, reply: Reply) {
    let wire = &mut world.wires[world.processes[process].wire.unwrap()];
    wire.down.clear();
    let link = wire.link;
    world.tell(Event::Replied(link, reply));
    world.settle();
}

#[test]
fn a_bad_upload_is_refused_by_name_and_never_counted() {
    let cast = job("");
    let upload =
        |round, values| Reply::Uploaded { epoch: 0, round, upload: Arc::new(Upload { values, ..Default::default() }) };
    for (reply, why) in [
        (upload(5, vec![1.0; 3]), "wrong length"),
        (upload(6, vec![1.0; 4]), "another round"),
        (Reply::Restored, "not asked for"),
    ] {
        let mut world = at_round(&cast, 5);
        forge(&mut world, 1, reply);
        let message = exit_message(&world, 1);
        assert!(message.contains("refused agent site-1") && message.contains(why), "{message}");
        assert_eq!(world.status().round, 5);
        world.start_agent(1);
        assert_eq!(theta(world.finish()), unbroken(&cast));
    }
}

#[test]
fn a_fault_ends_the_run_only_where_nobody_could_mend_it() {
    let mut cast = job("");
    let fault = || Reply::Failed(fedsa_common::Fault::bad_input("no such column"));
    let mut world = at_round(&cast, 5);
    for process in 0..3 {
        assert!(!world.is_over());
        world.processes.iter_mut().for_each(|process| process.frozen = true);
        forge(&mut world, process, fault());
    }
    assert_eq!(failure(&world.finish()), "agent site-2: no such column");

    cast.settings.on_fault = OnFault::Fail;
    let mut world = at_round(&cast, 5);
    forge(&mut world, 1, fault());
    assert!(matches!(world.finish().ending, Ending::Failed(fault) if fault.kind == FaultKind::BadInput));
}

#[test]
fn an_agent_that_overflows_stops_the_run_as_diverged() {
    let cast = cast(&format!("rounds = 20\nmethod = \"local-sa\"\nstep.alpha = 1e100\n{}", jobs::TD_WITH_FEATURES));
    let outcome = World::new(&cast).finish();
    assert_eq!(outcome.ending, Ending::Stopped(Stop::Diverged));
    assert_eq!(theta(outcome), [0.0; 4]);
}

#[test]
fn a_lost_link_redoes_nothing_and_its_late_close_evicts_nobody() {
    let cast = job("");
    let mut world = at_round(&cast, 5);
    let stale = world.processes[0].wire.unwrap();
    world.run_agent(0);
    world.wires[stale].up.clear();
    world.hang_up(0, false);
    world.settle_until(6);
    world.tell(Event::Left(world.wires[stale].link));
    assert!(world.status().round == 6 && world.status().agents[0].connected);
    assert_eq!(theta(world.finish()), unbroken(&cast));
}

#[test]
fn a_restart_goes_back_only_to_the_last_checkpoint() {
    let cast = job("");
    let mut world = at_round(&cast, 5);
    world.pass(2 * SECOND);
    world.settle_until(12);
    world.kill(2, true);
    world.settle();
    world.processes[0].frozen = true;
    world.start_agent(2);
    world.settle();
    assert_eq!((world.disk.len(), world.status().round), (1, 6));
}

#[test]
fn a_name_stays_with_a_holder_that_answers_and_passes_from_one_that_does_not() {
    let cast = job("");
    let mut world = at_round(&cast, 5);
    world.processes[1].frozen = true;
    let rival = world.start_agent(0);
    world.settle();
    assert!(exit_message(&world, rival).contains("name is in use"));

    let heir = world.start_agent(1);
    world.settle();
    world.pass(5 * SECOND);
    world.processes[1].frozen = false;
    world.settle();
    assert!(exit_message(&world, 1).contains("name is in use") && world.processes[heir].ending.is_none());
    assert_eq!(theta(world.finish()), unbroken(&cast));
}

#[test]
fn the_coordinator_gives_up_on_an_absent_agent_but_never_on_a_busy_one() {
    let cast = job("");
    let mut world = at_round(&cast, 5);
    world.processes[0].frozen = true;
    world.settle();
    world.pass(9999 * SECOND);
    assert_eq!(world.status().awaited(&cast.settings.agents, true).unwrap(), "agent site-0");
    world.kill(0, true);
    world.settle();
    world.pass(599 * SECOND);
    assert!(!world.is_over());
    world.pass(SECOND);
    assert!(failure(&world.finish()).starts_with("gave up after waiting 10m for agent site-0"));
}

#[test]
fn a_deadline_that_is_met_leaves_the_run_exact() {
    let cast = job(DEADLINE);
    let mut world = at_round(&cast, 5);
    world.kill(0, true);
    world.pass(29 * SECOND);
    world.start_agent(0);
    let outcome = world.finish();
    assert!(outcome.status.exact);
    assert_eq!(theta(outcome), unbroken(&job("")));
}

#[test]
fn a_deadline_closes_the_round_and_the_late_upload_is_never_counted() {
    let cast = job(DEADLINE);
    let mut world = at_round(&cast, 5);
    world.processes[0].frozen = true;
    for round in [5, 6] {
        world.settle();
        world.pass(29 * SECOND);
        assert_eq!(world.status().round, round);
        world.pass(SECOND);
    }
    world.settle();
    assert_eq!(world.wires[0].down.len(), 1, "orders must not pile up for a frozen agent");
    world.processes[0].frozen = false;
    let outcome = world.finish();
    assert!(!outcome.status.exact);
    assert_eq!(outcome.training.unwrap().rounds_counted(), [18, 20, 20]);
}

#[test]
fn a_round_waits_past_its_deadline_for_a_quorum() {
    let cast = job(DEADLINE);
    let mut world = at_round(&cast, 5);
    (world.processes[0].frozen, world.processes[1].frozen) = (true, true);
    world.settle();
    world.pass(100 * SECOND);
    assert_eq!(world.status().round, 5);
    world.processes[1].frozen = false;
    world.settle();
    assert_eq!(world.status().round, 6);
}

#[test]
fn after_a_missed_deadline_nobody_goes_back() {
    let cast = job(DEADLINE);
    let mut world = at_round(&cast, 5);
    world.kill(0, true);
    world.settle();
    world.pass(30 * SECOND);
    world.start_agent(0);
    assert_eq!(world.finish().training.unwrap().rounds_counted(), [19, 20, 20]);
}

#[test]
fn rounds_stop_waiting_for_an_agent_that_is_gone_unless_the_quorum_needs_it() {
    let cast = job(DEADLINE);
    let gone = |processes: &[usize]| {
        let mut world = at_round(&cast, 5);
        processes.iter().for_each(|&process| world.kill(process, true));
        world.settle();
        world.pass(600 * SECOND);
        world.settle();
        world.pass(Duration::ZERO);
        world.finish()
    };
    let outcome = gone(&[0]);
    assert_eq!(outcome.evaluations.iter().map(Option::is_some).collect::<Vec<_>>(), [false, true, true]);
    assert_eq!(outcome.training.unwrap().rounds_counted(), [5, 20, 20]);
    assert!(failure(&gone(&[0, 1])).contains("for agents site-0, site-1"));
}

#[test]
fn an_incomplete_state_makes_the_run_inexact() {
    let cast = job("");
    let mut world = at_round(&cast, 19);
    world.settle_until(20);
    assert_eq!(world.wires[0].down.back(), Some(&Some(Request::Save)));
    forge(&mut world, 0, Reply::Saved(AgentState { bytes: Vec::new(), complete: false }));
    assert!(!world.finish().status.exact && !world.disk[0].exact);
}

#[test]
fn an_interrupt_saves_the_round_in_hand_but_waits_only_briefly_for_it() {
    let cast = job("");
    let mut world = at_round(&cast, 5);
    world.tell(Event::Interrupted);
    let outcome = world.finish();
    assert_eq!((outcome.ending, outcome.status.saved_round, world.disk.len()), (Ending::Interrupted, 6, 1));

    world.start_coordinator();
    world.settle_until(8);
    world.processes[0].frozen = true;
    world.tell(Event::Interrupted);
    world.settle();
    assert_eq!(world.status().phase, Phase::Training);
    world.pass(2 * SECOND);
    assert_eq!(world.finish().status.saved_round, 6);
}

#[test]
fn a_failed_write_ends_the_run() {
    let cast = job("");
    let mut world = at_round(&cast, 5);
    world.disk_is_full = true;
    world.pass(2 * SECOND);
    assert_eq!(failure(&world.finish()), "the disk is full");
}

#[test]
fn an_agent_refuses_an_order_that_does_not_fit() {
    let cast = cast(&format!("rounds = 20\nlocal_steps = 2\n{}", jobs::TABULAR_Q));
    let tamperings: [fn(&mut fedsa_proto::Round); 4] = [
        |order| order.round += 1,
        |order| order.correction.push(1.0),
        |order| Arc::make_mut(&mut order.broadcast).theta.push(1.0),
        |order| Arc::make_mut(&mut order.broadcast).changed.as_mut().unwrap()[0] = u32::MAX,
    ];
    for tamper in tamperings {
        let mut world = at_round(&cast, 5);
        let Some(Some(Request::Round(order))) = world.wires[0].down.back_mut() else { panic!("no order") };
        assert!(order.broadcast.changed.is_some(), "a table's orders are sparse");
        tamper(order);
        world.settle();
        assert!(exit_message(&world, 0).contains("does not fit"));
    }
}

#[test]
fn no_message_tells_in_which_order_or_by_whom_coordinates_were_visited() {
    let cast = cast(&format!("rounds = 20\nlocal_steps = 3\n{}", jobs::TABULAR_Q));
    for round in 1..20 {
        let mut world = at_round(&cast, round);
        let Some(Some(Request::Round(order))) = world.wires[0].down.back() else { panic!("no order") };
        let changed = order.broadcast.changed.clone().expect("a table's orders are sparse");
        world.run_agent(0);
        let Some(Event::Replied(_, Reply::Uploaded { upload, .. })) = world.wires[0].up.back() else {
            panic!("no upload")
        };
        for listed in [&changed, &upload.indices] {
            assert!(!listed.is_empty() && listed.is_sorted(), "round {round}: {listed:?}");
        }
    }
}
