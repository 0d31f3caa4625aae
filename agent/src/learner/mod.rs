//! The local-step loop: every method on every operator goes through `Learner::run`. No I/O, no clock.
//!
//! One chain's steps wait for each other and for memory, so a processor is only kept busy by several. The learner
//! therefore takes a wave of agents through each local step together.

mod ledger;
mod rules;
mod sampling;
mod steps;

use fedsa_common::{
    AgentState, Cohort, Draws, Fault, Matrix, Method, Operator, Order, Routine, Sample, Stream, Upload, keyed_stream,
};

use ledger::Ledger;
use rules::{Corrected, Plain, Probe};
use sampling::{STRETCH, WAVE, Wave};
use steps::{Schedule, Steps};

/// Interleaved copies of θ and their corrections hold at most this many numbers, to stay in the first-level cache.
const CACHED_NUMBERS: usize = 1024;

/// A cohort of named agents with operators of one type, at round 0.
pub fn cohort<O: Operator>(routine: &Routine, agents: Vec<(String, O)>) -> Box<dyn Cohort> {
    Box::new(Learner::new(routine, agents))
}

/// The stream that drives the named agent's sampling.
pub fn agent_stream(routine: &Routine, name: &str) -> Stream {
    keyed_stream(routine.seed, &["agent", name])
}

struct Learner<O> {
    names: Vec<String>,
    operators: Vec<O>,
    streams: Vec<Stream>,
    draws: Draws,
    bench: Workbench,
}

/// Everything but the agents. Nothing here outlives a round, except as a cache.
struct Workbench {
    routine: Routine,
    wave: usize,
    /// How many agents' updates are interleaved.
    lanes: usize,
    /// For a table, samples drawn ahead for each agent of the wave.
    stretches: Vec<[Sample; STRETCH]>,
    /// Each lane's θ. A table has one lane, and is put back to θ̄ after each agent.
    thetas: Matrix,
    /// θ̄ in padded rows, unless it is a table.
    broadcast: Matrix,
    /// The round whose θ̄ a table holds.
    table_round: Option<u64>,
    /// Laid out as `thetas`: c_i under `corrected`, the sum of F under `newton`.
    extras: Matrix,
    /// 1/G_j and the penalty r_j (over G_j under `corrected`). Either may have no rows.
    inverse_scale: Matrix,
    ridge: Matrix,
    /// The user's step at each local step of this round, if it varies.
    steps: Vec<f64>,
    jacobian: Matrix,
    ledger: Ledger,
}

impl<O: Operator> Learner<O> {
    fn new(routine: &Routine, agents: Vec<(String, O)>) -> Self {
        let (names, operators): (Vec<_>, Vec<O>) = agents.into_iter().unzip();
        let streams = names.iter().map(|name| agent_stream(routine, name)).collect();
        let draws = operators.iter().map(O::draws).max().unwrap_or(Draws::OnDemand);
        let bench = Workbench::new(routine, operators.len(), O::TABULAR, draws == Draws::OnDemand);
        Self { names, operators, streams, draws, bench }
    }
}

impl<O: Operator> Cohort for Learner<O> {
    fn members(&self) -> usize {
        self.operators.len()
    }

    fn run(&mut self, order: &Order, uploads: &mut [Upload]) -> Result<(), Fault> {
        self.bench.open_round(order);
        let mut first = 0;
        for neighbours in order.asked.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(WAVE)) {
            let end = first + neighbours.len();
            while neighbours[0] && first < end {
                let wave = first..end.min(first + self.bench.wave);
                let (operators, streams) = (&mut self.operators[wave.clone()], &mut self.streams[wave.clone()]);
                let agents = Wave { operators, streams, draws: self.draws };
                self.bench.run_wave(&order.for_agents(wave.clone()), agents, &mut uploads[wave.clone()]);
                for (operator, name) in self.operators[wave.clone()].iter_mut().zip(&self.names[wave.clone()]) {
                    operator.take_fault().map_or(Ok(()), |fault| Err(fault.at_agent(name)))?;
                }
                first = wave.end;
            }
            first = end;
        }
        Ok(())
    }

    fn save(&mut self, member: usize) -> Result<AgentState, Fault> {
        let position = self.operators[member].save().map_err(|fault| fault.at_agent(&self.names[member]))?;
        let bytes = postcard::to_stdvec(&(&self.streams[member], &position)).map_err(Fault::failed)?;
        Ok(AgentState { bytes, complete: position.is_some() })
    }

    fn restore(&mut self, member: usize, state: &AgentState) -> Result<(), Fault> {
        let (stream, position): (Stream, Option<Vec<u8>>) =
            postcard::from_bytes(&state.bytes).map_err(|_| Fault::failed("an agent's saved state is damaged"))?;
        self.bench.table_round = None;
        self.streams[member] = stream;
        let restored = position.map_or(Ok(()), |position| self.operators[member].restore(&position));
        restored.map_err(|fault| fault.at_agent(&self.names[member]))
    }
}

impl Workbench {
    fn new(routine: &Routine, agents: usize, tabular: bool, on_demand: bool) -> Self {
        let (shape, newton) = (routine.shape, routine.method == Method::Newton);
        let (wave, lanes) = match (on_demand, tabular) {
            (false, true) => (WAVE.min(agents), 1),
            (false, false) if !newton => {
                let per_lane = shape.dim() * (1 + usize::from(routine.corrects_drift()));
                let lanes = (CACHED_NUMBERS / per_lane).clamp(1, WAVE).min(agents);
                (lanes, lanes)
            }
            _ => (1, 1),
        };
        let width = shape.width + usize::from(tabular);
        let thetas = Matrix::zeros(lanes * shape.outputs, width);
        let inverse_scale: Vec<f64> = routine.scale.iter().map(|scale| 1.0 / scale).collect();
        let mut ridge = routine.ridge.clone();
        if routine.corrects_drift() {
            ridge.iter_mut().zip(&inverse_scale).for_each(|(ridge, inverse)| *ridge *= inverse);
        }
        Self {
            routine: routine.clone(),
            wave,
            lanes,
            stretches: vec![[Sample::default(); STRETCH]; if tabular { wave } else { 0 }],
            broadcast: Matrix::zeros(if tabular { 0 } else { shape.outputs }, width),
            table_round: None,
            extras: Matrix::zeros(if newton || routine.corrects_drift() { thetas.rows() } else { 0 }, width),
            inverse_scale: Matrix::from_rows(&inverse_scale, shape.width),
            ridge: Matrix::from_rows(&ridge, shape.width),
            steps: Vec::new(),
            jacobian: Matrix::zeros(if newton { shape.dim() } else { 0 }, shape.outputs * thetas.stride()),
            ledger: Ledger::new(if tabular { thetas.stride() } else { 0 }),
            thetas,
        }
    }

    fn open_round(&mut self, order: &Order) {
        let local_steps = self.routine.local_steps;
        if let Some(step) = self.routine.step.filter(|step| step.varies_within_a_round()) {
            self.steps.clear();
            self.steps.extend((0..local_steps).map(|t| step.at(order.round, t, local_steps)));
        }
        if self.routine.shape.tabular {
            let table = &mut self.thetas.row_mut(0)[..order.theta.len()];
            match order.changed.filter(|_| self.table_round.is_some_and(|held| held + 1 == order.round)) {
                // Past this share a plain copy is faster than picking entries.
                Some(changed) if changed.len() < table.len() / 8 => {
                    changed.iter().for_each(|&index| table[index as usize] = order.theta[index as usize]);
                }
                _ => table.copy_from_slice(order.theta),
            }
            self.table_round = Some(order.round);
        } else {
            self.broadcast.fill_from(order.theta);
        }
    }

    fn run_wave<O: Operator>(&mut self, order: &Order, mut wave: Wave<O>, uploads: &mut [Upload]) {
        if O::TABULAR {
            let count = Schedule::lookahead(self.routine.local_steps as usize, wave.draws);
            wave.draw(&mut self.stretches, count, self.thetas.padded());
        }
        self.extras.fill_from(order.corrections);
        for (first, uploads) in (0..).step_by(self.lanes).zip(uploads.chunks_mut(self.lanes)) {
            self.step(order, wave.part(first..first + uploads.len()), uploads, first);
            self.collect(order, &mut uploads[0]);
        }
    }

    fn step<O: Operator>(&mut self, order: &Order, wave: Wave<O>, uploads: &mut [Upload], first: usize) {
        let (routine, ridge) = (&self.routine, self.ridge.padded());
        let steps = Steps {
            wave,
            uploads,
            stretches: &mut self.stretches[first..],
            schedule: Schedule { count: routine.local_steps as usize, constant: order.step, varying: &self.steps },
            shape: routine.shape,
            broadcast: self.broadcast.padded(),
            thetas: self.thetas.padded_mut(),
            ledger: &mut self.ledger,
        };
        match routine.method {
            Method::LocalSa => steps.take(Plain { ridge }),
            Method::Corrected => steps.take(Corrected {
                ridge,
                inverse_scale: self.inverse_scale.padded(),
                corrections: self.extras.padded(),
                trace_length: routine.trace_length,
                coordinate_steps: order.coordinate_steps,
            }),
            Method::Newton => steps.take(Probe {
                ridge,
                sums: self.extras.padded_mut(),
                jacobian: order.wants_jacobian.then_some(&mut self.jacobian),
            }),
        }
    }

    /// Writes the upload of a table or of `newton`, which have one lane, and leaves that lane as it found it.
    fn collect(&mut self, order: &Order, upload: &mut Upload) {
        let tabular = self.routine.shape.tabular;
        if self.routine.method == Method::Newton {
            let per_step = 1.0 / f64::from(self.routine.local_steps);
            if tabular {
                let sums = self.extras.padded_mut();
                self.ledger.drain(order.theta.len(), upload, |j| std::mem::take(&mut sums[j]) * per_step);
            } else {
                upload.values.clear();
                upload.values.extend(self.extras.iter().flatten().map(|sum| sum * per_step));
                self.extras.padded_mut().fill(0.0);
            }
            self.collect_jacobian(order.wants_jacobian, per_step, &mut upload.jacobian);
        } else if tabular {
            let table = &mut self.thetas.padded_mut()[..order.theta.len()];
            let theta = order.theta;
            self.ledger.drain(theta.len(), upload, |j| std::mem::replace(&mut table[j], theta[j]) - theta[j]);
        }
    }

    fn collect_jacobian(&mut self, wanted: bool, per_step: f64, mean: &mut Vec<f64>) {
        mean.clear();
        if wanted {
            let (shape, stride) = (self.routine.shape, self.thetas.stride());
            for sums in self.jacobian.padded_mut().chunks_exact_mut(stride) {
                mean.extend(sums[..shape.width].iter().map(|sum| sum * per_step));
                sums.fill(0.0);
            }
            let diagonal = mean.iter_mut().step_by(shape.dim() + 1);
            diagonal.zip(self.routine.ridge.iter().cycle()).for_each(|(entry, ridge)| *entry += ridge);
        }
    }
}
