//! Seeded fault schedules: whatever breaks, and whenever, the run ends with the bits of an unbroken one.

use std::time::Duration;

use fedsa_common::{Evaluation, Stream, below, keyed_stream};
use fedsa_coordinator::session::{Ending, Event, Outcome};

use super::jobs::{self, cast};
use super::world::{Cast, World};

/// For each problem and method. `FEDSA_TEST_SCHEDULES` asks for more.
const SCHEDULES: u64 = 70;
const MOST_FAULTS: usize = 12;

/// All that must not depend on the faults.
#[derive(Debug, PartialEq)]
struct Bits {
    ending: Ending,
    exact: bool,
    theta: Vec<u64>,
    rounds_counted: Vec<u64>,
    evaluations: Vec<Option<Evaluation>>,
    trail: Vec<u8>,
}

fn bits(outcome: Outcome, world: &World) -> Bits {
    let answer = outcome.training.expect("the rounds began").answer();
    Bits {
        ending: outcome.ending,
        exact: outcome.status.exact,
        theta: answer.verdict.theta.iter().map(|value| value.to_bits()).collect(),
        rounds_counted: answer.rounds_counted,
        evaluations: outcome.evaluations,
        trail: world.recorder.trail.clone(),
    }
}

fn living(world: &World) -> Vec<usize> {
    (0..world.processes.len()).filter(|&process| world.processes[process].ending.is_none()).collect()
}

fn strike(world: &mut World, stream: &mut Stream) {
    let living = living(world);
    let victim = living.get(below(stream, living.len())).copied();
    let noticed = below(stream, 3) > 0;
    match (below(stream, 11), victim) {
        (0..3, Some(victim)) => world.kill(victim, noticed),
        (3..6, Some(victim)) => {
            // The last message may or may not have got through.
            if let Some(wire) = world.processes[victim].wire.filter(|_| below(stream, 2) == 0) {
                world.wires[wire].up.clear();
            }
            world.hang_up(victim, noticed);
        }
        (6, Some(victim)) => drop(world.start_agent(world.processes[victim].agent)),
        (7, _) => world.tell(Event::Interrupted),
        // The newest checkpoint is damaged, whether or not the coordinator is running.
        (8, _) => drop(world.disk.pop()),
        _ if world.is_up() => drop(world.stop_coordinator()),
        _ => {}
    }
}

/// Runs the job with messages, writes, restarts and faults in an order drawn from `seed`. Also gives the faults struck.
fn run_with_faults(cast: &Cast, seed: u64) -> (Bits, usize) {
    let stream = &mut keyed_stream(seed, &["faults"]);
    let (mut world, agents) = (World::new(cast), cast.settings.agents.len());
    let (rarity, mut faults) = (20 << below(stream, 5), 0);
    for _ in 0..1_000_000 {
        if world.is_over() {
            let outcome = world.stop_coordinator();
            if outcome.ending != Ending::Interrupted {
                return (bits(outcome, &world), faults);
            }
        }
        if faults < MOST_FAULTS && below(stream, rarity) == 0 {
            faults += 1;
            strike(&mut world, stream);
        }
        let (living, agent) = (living(&world), below(stream, agents));
        let busy: Vec<usize> = (0..world.wires.len()).filter(|&wire| !world.wires[wire].up.is_empty()).collect();
        match below(stream, 20) {
            0 if !world.is_up() => world.start_coordinator(),
            1 if !living.iter().any(|&process| world.processes[process].agent == agent) => {
                world.start_agent(agent);
            }
            2 => drop(world.run_disk()),
            3 | 4 => world.pass(Duration::from_millis(below(stream, 400) as u64)),
            5..11 if !busy.is_empty() => drop(world.deliver(busy[below(stream, busy.len())])),
            11.. if !living.is_empty() => drop(world.run_agent(living[below(stream, living.len())])),
            _ => {}
        }
    }
    panic!("seed {seed} never ended: {:?}", world.status());
}

fn check(problem: &str) {
    let schedules = std::env::var("FEDSA_TEST_SCHEDULES").map_or(SCHEDULES, |count| count.parse().unwrap());
    let mut faults = 0;
    for method in ["local-sa", "corrected", "newton"] {
        for (half, participation) in ["", "[participation]\nfraction = 0.67\n"].into_iter().enumerate() {
            let cast =
                cast(&format!("seed = 3\nrounds = 30\nlocal_steps = 7\nmethod = {method:?}\n{participation}{problem}"));
            let mut world = World::new(&cast);
            let unbroken = bits(world.finish(), &world);
            assert!(unbroken.exact && unbroken.theta.iter().any(|&value| value != 0), "{unbroken:?}");
            for seed in (0..schedules).skip(half).step_by(2) {
                let (broken, struck) = run_with_faults(&cast, seed);
                assert_eq!(broken, unbroken, "{method}, seed {seed}");
                faults += struck;
            }
        }
    }
    assert!(faults as u64 > 3 * 4 * schedules, "only {faults} faults");
}

#[test]
fn td_lambda_with_features_survives_any_faults() {
    check(jobs::TD_WITH_FEATURES);
}

#[test]
fn tabular_td_lambda_survives_any_faults() {
    check(jobs::TABULAR_TD);
}

#[test]
fn tabular_q_learning_survives_any_faults() {
    check(jobs::TABULAR_Q);
}

#[test]
fn regression_survives_any_faults() {
    check(jobs::REGRESSION);
}

#[test]
fn td_lambda_on_logs_survives_any_faults() {
    check(jobs::TD_ON_LOGS);
}
