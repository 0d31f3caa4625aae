//! The arithmetic of rounds: orders out, uploads in. It does no I/O and reads no clock, so the simulator and the
//! server, which both drive it, agree bit for bit.

mod dense;
mod factor;
mod guard;
mod interval;
mod newton;
mod settling;
mod stages;
mod table;
mod tail;

use std::sync::Arc;

use fedsa_common::simd::{Simd, WithSimd, arch};
use fedsa_common::{Fault, Method, Order, Plan, Upload, Verdict, automatic_step, keyed_stream, norm, shuffle};
use serde::{Deserialize, Serialize};

use dense::DenseRule;
use guard::Guard;
pub use interval::Batches;
use newton::NewtonRule;
pub use settling::FAR_FROM_SETTLED;
use settling::Settling;
use stages::Stage;
pub use stages::{ROUND_CAP, SAMPLE_CAP};
use table::{TableRule, Visits};
use tail::Tail;

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    /// The rounds ran out.
    Finished,
    /// The answer settled to the tolerance.
    Converged,
    /// θ̄ left the region where any answer can lie.
    Diverged,
}

/// What training has reached.
#[derive(Clone, Debug)]
pub struct Answer {
    pub verdict: Verdict,
    /// For each agent, the rounds in which its upload was counted.
    pub rounds_counted: Vec<u64>,
    /// The relative error as judged from the run alone.
    pub estimated_error: Option<f64>,
    /// Under `newton`, what the intervals are made from.
    pub batches: Option<Batches>,
}

/// One round's uploads and whose they are.
#[derive(Clone, Copy)]
struct Returns<'a> {
    uploads: &'a [Upload],
    counted: &'a [bool],
    weights: &'a [f64],
}

impl<'a> Returns<'a> {
    /// The counted uploads with their weights, in name order.
    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = (f64, &'a Upload)> {
        let all = self.weights.iter().zip(self.uploads).zip(self.counted);
        all.filter(|(_, counted)| **counted).map(|((weight, upload), _)| (*weight, upload))
    }

    /// The factor that makes the counted weights sum to 1.
    fn renormaliser(self) -> f64 {
        if self.counted.contains(&false) { 1.0 / self.iter().map(|(weight, _)| weight).sum::<f64>() } else { 1.0 }
    }
}

/// θ̄ and what follows its changes.
#[derive(Serialize, Deserialize)]
struct Iterate {
    theta: Vec<f64>,
    tail: Tail,
    /// Empty unless the problem is tabular.
    visits: Visits,
}

/// A round's change was not finite, and θ̄ was left as it was.
struct Overflow;

#[derive(Serialize, Deserialize)]
enum Rule {
    Dense(DenseRule),
    Table(TableRule),
    Newton(Box<NewtonRule>),
}

/// Everything that a checkpoint must hold.
#[derive(Serialize, Deserialize)]
struct State {
    round: u64,
    iterate: Iterate,
    rule: Rule,
    guard: Guard,
    stage: Stage,
    settling: Settling,
    /// The step that an automatic schedule starts from.
    first_step: f64,
    rounds_counted: Vec<u64>,
    payload_bytes: u64,
    stop: Option<Stop>,
}

/// A run between two rounds.
pub struct Training {
    plan: Arc<Plan>,
    state: State,
    step: f64,
    asked: Vec<bool>,
}

impl Training {
    /// Round 0. `largest_sample` is the largest κ‖φ‖² at any agent.
    pub fn new(plan: Arc<Plan>, largest_sample: f64) -> Self {
        let (routine, dim) = (&plan.routine, plan.routine.shape.dim());
        let theta = if plan.initial.is_empty() { vec![0.0; dim] } else { plan.initial.clone() };
        let rule = match routine.method {
            Method::Newton => Rule::Newton(Box::new(NewtonRule::new(&plan))),
            _ if routine.shape.tabular => Rule::Table(TableRule::new(routine)),
            _ => Rule::Dense(DenseRule::new(&plan)),
        };
        let stage = Stage::first(&plan);
        let state = State {
            round: 0,
            guard: Guard::new(&plan, &theta),
            iterate: Iterate { theta, tail: Tail::new(dim), visits: Visits::new(routine.shape) },
            rule,
            settling: Settling::default(),
            stage,
            first_step: first_step(&plan, largest_sample),
            rounds_counted: vec![0; plan.agents.len()],
            payload_bytes: 0,
            stop: None,
        };
        Self::resume(plan, state)
    }

    /// Continues from what [`Self::save`] gave for the same plan.
    pub fn restore(plan: Arc<Plan>, bytes: &[u8]) -> Result<Self, Fault> {
        let state = postcard::from_bytes::<State>(bytes).ok().filter(|state| {
            state.iterate.theta.len() == plan.routine.shape.dim() && state.rounds_counted.len() == plan.agents.len()
        });
        let state = state.ok_or_else(|| Fault::failed("the checkpoint does not fit this job; choose another --out"))?;
        Ok(Self::resume(plan, state))
    }

    fn resume(plan: Arc<Plan>, state: State) -> Self {
        let mut training = Self { asked: vec![true; plan.agents.len()], step: 0.0, plan, state };
        training.open_round();
        training
    }

    /// The state between two rounds.
    pub fn save(&self) -> Vec<u8> {
        let size = postcard::experimental::serialized_size(&self.state).unwrap_or(0);
        postcard::to_extend(&self.state, Vec::with_capacity(size)).expect("plain data always serialises")
    }

    /// The plan being followed.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// The rounds done.
    pub fn round(&self) -> u64 {
        self.state.round
    }

    /// Why there is no next round, if so.
    pub fn stop(&self) -> Option<Stop> {
        self.state.stop
    }

    /// θ̄.
    pub fn theta(&self) -> &[f64] {
        &self.state.iterate.theta
    }

    /// The step that an automatic schedule starts from. Under `local-sa`, no sample overshoots with it.
    pub fn safe_step(&self) -> f64 {
        self.state.first_step
    }

    /// How many of a table's coordinates some agent can reach, but none has.
    pub fn unreached(&self) -> usize {
        self.state.iterate.visits.count_below(f64::MIN_POSITIVE, &self.plan.geometry.reachable)
    }

    /// The local steps behind the uploads counted so far.
    pub fn samples(&self) -> u64 {
        self.state.rounds_counted.iter().sum::<u64>().saturating_mul(self.plan.routine.local_steps.into())
    }

    /// For each agent, the rounds in which its upload was counted.
    pub fn rounds_counted(&self) -> &[u64] {
        &self.state.rounds_counted
    }

    /// The bytes of the numbers in the orders and uploads counted so far.
    pub fn payload_bytes(&self) -> u64 {
        self.state.payload_bytes
    }

    /// ‖θ̄_k − θ̄_{k−1}‖ for the round just closed.
    pub fn update_size(&self) -> f64 {
        match &self.state.rule {
            Rule::Dense(rule) => rule.update_size(),
            Rule::Table(rule) => rule.update_size(),
            Rule::Newton(rule) => rule.update_size(),
        }
    }

    /// The next round's instructions, for all agents.
    pub fn order(&self) -> Order<'_> {
        let order = Order {
            round: self.state.round,
            step: self.step,
            theta: self.theta(),
            coordinate_steps: &[],
            changed: None,
            corrections: &[],
            asked: &self.asked,
            wants_jacobian: false,
        };
        match &self.state.rule {
            Rule::Dense(rule) => Order { corrections: rule.corrections(), ..order },
            Rule::Table(rule) => Order { coordinate_steps: rule.steps(), changed: rule.changed(), ..order },
            Rule::Newton(rule) => Order { wants_jacobian: rule.wants_jacobian(self.state.round), ..order },
        }
    }

    /// Ends the round with the uploads marked in `counted`, of which there must be at least one.
    pub fn close_round(&mut self, uploads: &[Upload], counted: &[bool]) {
        let order_bytes = order_bytes(&self.order().for_agents(0..1));
        let (plan, state) = (&*self.plan, &mut self.state);
        let returns = Returns { uploads, counted, weights: &plan.weights };
        let outcome = arch().dispatch(Closing { plan, returns, step: self.step, state });
        let Ok(Progress { pace, peak }) = outcome else { return self.overflowed() };
        for (rounds, &counted) in state.rounds_counted.iter_mut().zip(counted) {
            *rounds += u64::from(counted);
        }
        state.payload_bytes += returns.iter().map(|(_, up)| (order_bytes + up.payload_bytes()) as u64).sum::<u64>();
        state.round += 1;
        state.iterate.tail.close_round(pace);
        if state.guard.is_breached(plan, &state.iterate.theta, peak, state.round) {
            state.stop = Some(Stop::Diverged);
        } else if state.round >= state.stage.next_milestone {
            self.pass_milestones();
        }
        self.open_round();
    }

    /// An agent's own local steps left the finite numbers.
    pub fn overflowed(&mut self) {
        self.state.stop = Some(Stop::Diverged);
    }

    /// The answer if the run ended now: the tail's mean once `corrected` is averaging, else θ̄.
    pub fn current(&self) -> Vec<f64> {
        let State { iterate, stage, round, stop, .. } = &self.state;
        let averaging = self.plan.routine.method == Method::Corrected && *round > stage.tail_start();
        if averaging && *stop != Some(Stop::Diverged) {
            iterate.tail.mean(&iterate.theta, 1)
        } else {
            iterate.theta.clone()
        }
    }

    /// The answer, with what is known of it.
    pub fn answer(&self) -> Answer {
        let State { iterate, rule, settling, rounds_counted, stop, .. } = &self.state;
        let samples = self.samples() / self.plan.agents.len() as u64;
        let verdict = Verdict { theta: self.current(), unvisited: iterate.visits.unvisited(), samples };
        let ended_well = matches!(stop, Some(Stop::Finished | Stop::Converged));
        let batches = match rule {
            Rule::Newton(rule) if ended_well => rule.batches(&verdict.theta),
            _ => None,
        };
        let estimated_error = settling.estimate().filter(|_| ended_well);
        Answer { verdict, rounds_counted: rounds_counted.clone(), estimated_error, batches }
    }

    fn open_round(&mut self) {
        let (plan, state) = (&*self.plan, &self.state);
        self.step = match plan.routine.step {
            Some(step) => step.at(state.round, 0, plan.routine.local_steps),
            None => {
                let rounds = state.stage.end - state.stage.origin;
                let steps = rounds as f64 * f64::from(plan.routine.local_steps);
                let shrink = (10.0 * plan.geometry.active as f64 / steps).min(0.1);
                automatic_step(state.first_step, shrink, state.round - state.stage.origin, rounds)
            }
        };
        let (agents, asked) = (plan.agents.len(), plan.participation.asked(plan.agents.len()));
        if asked < agents {
            let mut stream = keyed_stream(plan.routine.seed, &["participation", &state.round.to_string()]);
            let mut lots: Vec<usize> = (0..agents).collect();
            shuffle(&mut stream, &mut lots, asked);
            self.asked.fill(false);
            lots[..asked].iter().for_each(|&agent| self.asked[agent] = true);
        }
    }

    /// Notes the means that the settling rule compares, and at a stage's end decides whether to go on.
    fn pass_milestones(&mut self) {
        let (round, stage) = (self.state.round, self.state.stage);
        let stride = settling::stride(self.theta().len());
        let State { iterate, settling, .. } = &mut self.state;
        if round == stage.tail_middle() {
            settling.note_early_tail(iterate.tail.mean(&iterate.theta, stride));
        }
        if stage.closes_window(round) {
            if stage.is_only && round > stage.first_window() || round == stage.end {
                settling.note_window(iterate.tail.time(), iterate.tail.mean(&iterate.theta, stride));
            }
            if round < stage.end {
                iterate.tail.restart();
            }
        }
        if round == stage.end {
            self.close_stage(stride);
        }
        self.state.stage.aim_after(round);
    }

    fn close_stage(&mut self, stride: usize) {
        let answer: Vec<f64> = self.current().into_iter().step_by(stride).collect();
        let (plan, state) = (&*self.plan, &mut self.state);
        let floor = state.iterate.visits.error_floor(plan);
        let estimate = state.settling.judge(&answer, plan, floor, state.stage.is_only);
        if !state.stage.is_only && estimate.zip(plan.tolerance).is_some_and(|(error, tolerance)| error <= tolerance) {
            state.stop = Some(Stop::Converged);
        } else if let Some(next) = state.stage.next(plan) {
            state.stage = next;
            state.iterate.tail.restart();
            if let Rule::Newton(rule) = &mut state.rule {
                rule.begin_stage();
            }
        } else {
            state.stop = Some(Stop::Finished);
        }
    }
}

/// A rule's work on a round, compiled for each instruction set. It adds no coordinate to another, so the bits agree.
struct Closing<'a> {
    plan: &'a Plan,
    returns: Returns<'a>,
    step: f64,
    state: &'a mut State,
}

impl WithSimd for Closing<'_> {
    type Output = Result<Progress, Overflow>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let Self { plan, returns, step, state } = self;
        match &mut state.rule {
            Rule::Dense(rule) => rule.close(plan, returns, step, &mut state.iterate),
            Rule::Table(rule) => rule.close(plan, returns, step, &mut state.iterate),
            Rule::Newton(rule) => rule.close(plan, returns, state.round, state.stage.end, &mut state.iterate),
        }
    }
}

/// What a rule reports of a round.
struct Progress {
    /// The typical step, up to a constant factor: the clock by which slow modes decay.
    pace: f64,
    /// The largest |θ̄_j| among the coordinates that changed.
    peak: f64,
}

/// The largest step that is safe: on average under `corrected`, which caps outliers, and for every sample otherwise.
fn first_step(plan: &Plan, largest_sample: f64) -> f64 {
    let routine = &plan.routine;
    let (size, ridge) = if routine.corrects_drift() {
        (plan.geometry.mean_size, routine.ridge.iter().zip(&routine.scale).map(|(r, g)| r / g).fold(0.0, f64::max))
    } else {
        (largest_sample, routine.ridge.iter().copied().fold(0.0, f64::max))
    };
    let curvature = routine.trace_length * size + ridge;
    if curvature > 0.0 { 1.0 / curvature } else { 1.0 }
}

fn order_bytes(order: &Order) -> usize {
    let per_coordinate = if order.coordinate_steps.is_empty() { 8 } else { 16 };
    match order.changed {
        Some(changed) => changed.len() * (4 + per_coordinate),
        None => order.theta.len() * per_coordinate + 8 * order.corrections.len(),
    }
}
