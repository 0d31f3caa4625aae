//! Operators, updates and environments that the user's Rust code supplies.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fedsa::common::{Stream, uniform};
use fedsa::network::{self, Launch, NetworkOptions};
use fedsa::report::Status;
use fedsa::spec::Draft;
use fedsa::tables::Input;
use fedsa::{
    Access, Code, Destination, Environment, Fault, Job, LocalRound, LocalUpdate, Observations, Outcome, RunOptions,
    SampleOperator, Spaces, Transition, UserCode, UserSite,
};

use crate::support::Sandbox;

fn job(spec: &str) -> Job {
    Job::new(Draft::parse(spec, "test", ".").unwrap().resolve().unwrap(), Access::AllFiles).unwrap()
}

fn sites(job: &Job, code: impl Fn(usize) -> Code) -> Vec<UserSite> {
    job.agent_names().into_iter().enumerate().map(|(number, name)| UserSite::new(name, code(number))).collect()
}

fn simulate(job: &Job, code: impl Fn(usize) -> Code) -> Outcome {
    fedsa::simulate_with(job, sites(job, code), &RunOptions::default(), NonZeroUsize::new(1)).unwrap()
}

/// F(θ) = θ − goal, with optional noise, as an operator and as an update.
#[derive(Clone, Copy, Default)]
struct Pull {
    goal: f64,
    noise: f64,
    rows: Option<u64>,
}

impl UserCode for Pull {
    fn rows(&self) -> Option<u64> {
        self.rows
    }
}

impl SampleOperator for Pull {
    fn sample(&mut self, theta: &[f64], stream: &mut Stream, value: &mut [f64]) -> Result<(), Fault> {
        value[0] = theta[0] - self.goal + self.noise * (uniform(stream) - 0.5);
        if self.goal.is_nan() { Err(Fault::failed("no goal")) } else { Ok(()) }
    }
}

impl LocalUpdate for Pull {
    fn update(&mut self, round: LocalRound, theta: &[f64], updated: &mut [f64]) -> Result<(), Fault> {
        let step = round.step.unwrap();
        updated[0] = (0..round.local_steps).fold(theta[0], |theta, _| theta - step * (theta - self.goal));
        Ok(())
    }
}

const PULLS: &str = r#"
    rounds = 2
    local_steps = 2
    step = { alpha = 0.5 }
    problem = { kind = "custom", dim = 1 }
    agents = [{ name = "a", count = 2 }]
"#;

fn pull(number: usize) -> Pull {
    Pull { goal: [4.0, 12.0][number], noise: 0.0, rows: Some([3, 1][number]) }
}

#[test]
fn an_operator_and_an_update_both_follow_algorithm_1() {
    // Four steps of a half cover 15/16 of the way to the mean goal.
    let mixed = |number| if number == 0 { Code::operator(pull(0)) } else { Code::update(pull(1)) };
    let result = simulate(&job(PULLS), mixed).result;
    assert_eq!((result.theta, result.exact), (vec![7.5], false));
    assert_eq!(simulate(&job(&format!("weights = \"rows\"{PULLS}")), mixed).result.theta, [6.0 * 15.0 / 16.0]);
}

/// Adds `factor · j` to coordinate j.
struct Ramp(f64);

impl UserCode for Ramp {}

impl LocalUpdate for Ramp {
    fn update(&mut self, _: LocalRound, theta: &[f64], updated: &mut [f64]) -> Result<(), Fault> {
        (0..theta.len()).for_each(|j| updated[j] = theta[j] + self.0 * j as f64);
        Ok(())
    }
}

#[test]
fn a_long_theta_is_averaged_in_every_coordinate_or_in_none() {
    let job = job(&PULLS.replace("dim = 1", "dim = 140037"));
    let ramps = |factors: [f64; 2]| {
        let sites = sites(&job, |number| Code::update(Ramp(factors[number])));
        fedsa::simulate_with(&job, sites, &RunOptions::default(), NonZeroUsize::new(2)).unwrap().result
    };
    assert!(ramps([1.0, 2.0]).theta.into_iter().eq((0..140_037).map(|j| 3.0 * f64::from(j))));
    // Only the last coordinates overflow.
    let overflowed = ramps([f64::MAX / 135_000.0, 0.0]);
    assert_eq!((overflowed.status, overflowed.rounds), (Status::Diverged, 0));
    assert!(overflowed.theta.iter().all(|&value| value == 0.0));
}

#[test]
fn a_fault_in_user_code_names_its_agent() {
    let result =
        simulate(&job(PULLS), |number| Code::operator(Pull { goal: [1.0, f64::NAN][number], ..pull(0) })).result;
    assert_eq!((result.status, result.message.as_deref()), (Status::Failed, Some("agent a-1: no goal")));
}

#[test]
fn an_operator_needs_a_step() {
    let job = job(&PULLS.replace("step = { alpha = 0.5 }", ""));
    let refused = fedsa::simulate_with(&job, sites(&job, |n| Code::operator(pull(n))), &RunOptions::default(), None);
    assert!(refused.err().unwrap().to_string().contains("step.alpha"));
}

#[test]
fn threads_and_the_network_change_no_bit() {
    let (job, options) = (job(&PULLS.replace("rounds = 2", "rounds = 30")), RunOptions::default());
    let noisy = |number| Code::operator(Pull { noise: 1.0, ..pull(number) });
    let threaded = fedsa::simulate_with(&job, sites(&job, noisy), &options, NonZeroUsize::new(2)).unwrap();
    let (launch, guests) =
        (Launch { command: Vec::new(), processes: None }, sites(&job, noisy).into_iter().map(Into::into));
    let networked = network::run_with_sites(&job, &options, &NetworkOptions::default(), &launch, guests.collect());
    assert_eq!(simulate(&job, noisy).result.theta, threaded.result.theta);
    assert_eq!(networked.unwrap().result.theta, threaded.result.theta);
}

/// Action 1 moves right and action 0 stays. Leaving the third cell ends the episode; every step costs 1.
#[derive(Default)]
struct Corridor {
    as_box: bool,
    time_limit: u8,
    /// The cell, and the steps of this episode.
    state: [u8; 2],
    /// Set after this many more steps.
    alarm: Option<(u32, Arc<AtomicBool>)>,
}

impl UserCode for Corridor {
    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        Ok(Some(self.state.into()))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        saved.try_into().map(|state| self.state = state).map_err(Fault::failed)
    }
}

impl Environment for Corridor {
    fn spaces(&self) -> Spaces {
        let labels = |labels: &[&str]| labels.iter().map(|&label| label.into()).collect();
        // Out of order, as labels are sorted and positions are not.
        let cells = Observations::Discrete(labels(&["start", "middle", "last", "out"]));
        let observations = if self.as_box { Observations::Box(vec![[0.0, 2.0]]) } else { cells };
        Spaces { observations, actions: labels(&["stay", "go"]) }
    }

    fn reset(&mut self, _: Option<u64>, observation: &mut [f64]) -> Result<(), Fault> {
        (self.state, observation[0]) = ([0, 0], 0.0);
        Ok(())
    }

    fn step(&mut self, action: usize, observation: &mut [f64]) -> Result<Transition, Fault> {
        if let Some((steps, flag)) = &mut self.alarm {
            *steps = steps.saturating_sub(1);
            flag.fetch_or(*steps == 0, Ordering::Relaxed);
        }
        self.state = [self.state[0] + action as u8, self.state[1] + 1];
        observation[0] = self.state[0].into();
        Ok(Transition { reward: -1.0, terminated: self.state[0] == 3, truncated: self.state[1] == self.time_limit })
    }
}

fn corridors(problem: &str) -> Job {
    job(&format!(
        "rounds = 400\nproblem = {{ {problem}, discount = 1 }}\nagents = [{{ name = \"a\", count = 2, env = \"live\" }}]"
    ))
}

/// The last column of the predictions for the three cells.
fn values(outcome: &Outcome, as_box: bool) -> Vec<f64> {
    let (cells, mut csv) = (if as_box { "x0\n0\n1\n2\n" } else { "state\nstart\nmiddle\nlast\n" }, Vec::new());
    let input = Input::bytes("cells".into(), cells.into());
    outcome.model.as_ref().unwrap().predict(&input).unwrap().write_csv(&mut csv).unwrap();
    String::from_utf8(csv)
        .unwrap()
        .lines()
        .skip(1)
        .map(|line| line.rsplit(',').next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn a_time_limit_does_not_change_the_values() {
    let problems = [
        ("kind = \"q-learning\", epsilon = 0.5", [-3.0, -2.0, -1.0]),
        ("kind = \"td\", lambda = 0.5", [-6.0, -4.0, -2.0]),
    ];
    for (as_box, (problem, exact)) in [false, true].into_iter().flat_map(|as_box| problems.map(|case| (as_box, case))) {
        let corridor = |_| Code::environment(Corridor { as_box, time_limit: 4, ..Corridor::default() });
        let outcome = simulate(&corridors(problem), corridor);
        let found = values(&outcome, as_box);
        assert!(found.iter().zip(exact).all(|(found, exact)| (found - exact).abs() < 0.15), "{problem}: {found:?}");
        if exact[0] == -3.0 {
            assert_eq!(outcome.result.agents[0].scores["episode_reward"], -3.0);
        }
    }
}

#[test]
fn hooks_and_a_code_version_let_an_interrupted_run_resume_with_the_same_bits() {
    for as_box in [false, true] {
        let (mut job, sandbox) = (corridors("kind = \"td\", lambda = 0.5"), Sandbox::new());
        let corridor = |alarm| Code::environment(Corridor { as_box, time_limit: 7, alarm, ..Corridor::default() });
        let run = |job: &Job, out: &str, stop_after: Option<u32>| {
            let options = RunOptions { out: Destination::Folder(sandbox.path(out)), ..RunOptions::default() };
            let sites = sites(job, |_| corridor(stop_after.map(|steps| (steps, options.interrupt.clone()))));
            fedsa::simulate_with(job, sites, &options, None).map(|outcome| outcome.result)
        };
        let whole = run(&job, "whole", None).unwrap();
        assert!(run(&job, "whole", None).unwrap_err().to_string().contains("whether your code was the same"));

        job.set_code_version("1");
        assert_eq!(run(&job, "halves", Some(1000)).unwrap().status, Status::Interrupted);
        let resumed = run(&job, "halves", None).unwrap();
        assert_eq!((resumed.theta, resumed.exact), (whole.theta, true));
    }
}
