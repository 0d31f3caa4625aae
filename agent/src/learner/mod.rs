//! The local-step loop: every method on every operator goes through `Learner::run`. No I/O, no clock.
//!
//! One chain's steps wait for each other and for memory, so a processor is only kept busy by several. The learner
//! therefore takes a wave of agents through each local step together.

mod ledger;
mod rules;
mod steps;

use fedsa_common::{
    AgentState, Cohort, Fault, Matrix, Method, Operator, Order, Routine, Sample, Stream, Upload, keyed_stream,
};

use ledger::Ledger;
use rules::{Corrected, Plain, Probe};
use steps::{Schedule, Steps, draw};

/// The most agents that are sampled together.
const WAVE: usize = 16;
/// Interleaved copies of θ hold at most this many numbers, to stay in the first-level cache.
const CACHED_NUMBERS: usize = 1024;
/// Agents share one table and so update in turn; a long lookahead keeps their sampling interleaved.
const TABLE_LOOKAHEAD: usize = 1000;

/// A cohort of named agents with operators of one type, at round 0.
pub fn cohort<O: Operator>(routine: &Routine, agents: Vec<(String, O)>) -> Box<dyn Cohort> {
    Box::new(Learner::new(routine, agents))
}

/// The stream that drives the named agent's sampling.
pub fn agent_stream(routine: &Routine, name: &str) -> Stream {
    keyed_stream(routine.seed, &["agent", name])
}

struct Member<O> {
    operator: O,
    stream: Stream,
}

struct Learner<O> {
    names: Vec<String>,
    members: Vec<Member<O>>,
    bench: Workbench,
}

/// Everything but the agents. Nothing here outlives a round, except as a cache.
struct Workbench {
    routine: Routine,
    wave: usize,
    /// How many agents' updates are interleaved.
    lanes: usize,
    lookahead: usize,
    /// `lookahead` samples for each agent of the wave.
    samples: Vec<Sample>,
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
        let member = |(name, operator): (String, O)| {
            let stream = agent_stream(routine, &name);
            (name, Member { operator, stream })
        };
        let (names, members): (Vec<_>, Vec<_>) = agents.into_iter().map(member).unzip();
        let on_demand = members.iter().any(|member| member.operator.samples_on_demand());
        let bench = Workbench::new(routine, members.len(), O::TABULAR, on_demand);
        Self { names, members, bench }
    }
}

impl<O: Operator> Cohort for Learner<O> {
    fn members(&self) -> usize {
        self.members.len()
    }

    fn run(&mut self, order: &Order, uploads: &mut [Upload]) -> Result<(), Fault> {
        self.bench.open_round(order);
        let mut first = 0;
        for neighbours in order.asked.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(WAVE)) {
            let end = first + neighbours.len();
            while neighbours[0] && first < end {
                let wave = first..end.min(first + self.bench.wave);
                let (members, uploads) = (&mut self.members[wave.clone()], &mut uploads[wave.clone()]);
                self.bench.run_wave(&order.for_agents(wave.clone()), members, uploads);
                for (member, name) in members.iter_mut().zip(&self.names[wave.clone()]) {
                    member.operator.take_fault().map_or(Ok(()), |fault| Err(fault.at_agent(name)))?;
                }
                first = wave.end;
            }
            first = end;
        }
        Ok(())
    }

    fn save(&mut self, member: usize) -> Result<AgentState, Fault> {
        let Member { operator, stream } = &mut self.members[member];
        let position = operator.save().map_err(|fault| fault.at_agent(&self.names[member]))?;
        let bytes = postcard::to_stdvec(&(stream, &position)).map_err(Fault::failed)?;
        Ok(AgentState { bytes, complete: position.is_some() })
    }

    fn restore(&mut self, member: usize, state: &AgentState) -> Result<(), Fault> {
        let (stream, position): (Stream, Option<Vec<u8>>) =
            postcard::from_bytes(&state.bytes).map_err(|_| Fault::failed("an agent's saved state is damaged"))?;
        self.bench.table_round = None;
        self.members[member].stream = stream;
        let restored = position.map_or(Ok(()), |position| self.members[member].operator.restore(&position));
        restored.map_err(|fault| fault.at_agent(&self.names[member]))
    }
}

impl Workbench {
    fn new(routine: &Routine, agents: usize, tabular: bool, on_demand: bool) -> Self {
        let (shape, newton) = (routine.shape, routine.method == Method::Newton);
        let (wave, lanes, lookahead) = match (on_demand, tabular) {
            (false, true) => (WAVE.min(agents), 1, TABLE_LOOKAHEAD),
            (false, false) if !newton => {
                let lanes = (CACHED_NUMBERS / shape.dim()).clamp(1, WAVE).min(agents);
                (lanes, lanes, 1)
            }
            _ => (1, 1, 1),
        };
        let lookahead = lookahead.min(routine.local_steps as usize);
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
            lookahead,
            samples: vec![Sample::default(); wave * lookahead],
            broadcast: Matrix::zeros(if tabular { 0 } else { shape.outputs }, width),
            table_round: None,
            extras: Matrix::zeros(if newton || routine.corrects_drift() { thetas.rows() } else { 0 }, width),
            inverse_scale: Matrix::from_rows(&inverse_scale, shape.width),
            ridge: Matrix::from_rows(&ridge, shape.width),
            steps: Vec::new(),
            jacobian: Matrix::zeros(if newton { shape.dim() } else { 0 }, shape.outputs * thetas.stride()),
            ledger: Ledger::new(if tabular { shape.dim() } else { 0 }),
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

    fn run_wave<O: Operator>(&mut self, order: &Order, members: &mut [Member<O>], uploads: &mut [Upload]) {
        let wave = members.len();
        if O::TABULAR {
            draw(members, &mut self.samples, self.lookahead, self.lookahead, self.thetas.padded());
        }
        self.extras.fill_from(order.corrections);
        for first in (0..wave).step_by(self.lanes) {
            let lanes = first..wave.min(first + self.lanes);
            self.step(order, &mut members[lanes.clone()], &mut uploads[lanes], first);
            self.collect(order, &mut uploads[first]);
        }
    }

    fn step<O: Operator>(&mut self, order: &Order, members: &mut [Member<O>], uploads: &mut [Upload], first: usize) {
        let (routine, ridge) = (&self.routine, self.ridge.padded());
        let steps = Steps {
            members,
            uploads,
            samples: &mut self.samples[first * self.lookahead..],
            lookahead: self.lookahead,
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
                self.ledger.drain(upload, |j| std::mem::take(&mut sums[j]) * per_step);
            } else {
                upload.values.clear();
                upload.values.extend(self.extras.iter().flatten().map(|sum| sum * per_step));
                self.extras.padded_mut().fill(0.0);
            }
            self.collect_jacobian(order.wants_jacobian, per_step, &mut upload.jacobian);
        } else if tabular {
            let table = &mut self.thetas.padded_mut()[..order.theta.len()];
            self.ledger.drain(upload, |j| std::mem::replace(&mut table[j], order.theta[j]) - order.theta[j]);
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
