//! The local-step loop: every method on every operator goes through [`Learner::run`]. No I/O, no clock.
//!
//! One chain's steps wait for each other, so a processor is only kept busy by several. The learner therefore draws
//! samples for a wave of agents at a time, and then interleaves those agents' updates.

mod ledger;
mod rules;
mod steps;

use std::ops::Range;

use fedsa_common::{
    AgentState, Cohort, Fault, Matrix, Method, Operator, Order, Routine, Sample, Stream, Upload, keyed_stream,
};

use ledger::Ledger;
use rules::{Corrected, Plain, Probe};
use steps::{Schedule, Steps};

/// The most agents that are sampled together.
const WAVE: usize = 16;
/// Interleaved copies of θ hold at most this many numbers, to stay in the first-level cache.
const CACHED_NUMBERS: usize = 1024;
/// How far dense operators are sampled ahead.
const DENSE_LOOKAHEAD: usize = 32;
/// Agents share one table and so update in turn; a long lookahead keeps their sampling interleaved.
const TABLE_LOOKAHEAD: usize = 1024;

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
    /// Step by step, a sample for each agent of the wave.
    samples: Vec<Sample>,
    /// Each lane's θ. A table has one lane, and is put back to θ̄ after each agent.
    thetas: Matrix,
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
            (true, _) => (1, 1, 1),
            (false, true) => (WAVE.min(agents), 1, TABLE_LOOKAHEAD),
            (false, false) if newton => (1, 1, DENSE_LOOKAHEAD),
            (false, false) => {
                let lanes = (CACHED_NUMBERS / shape.dim()).clamp(1, WAVE).min(agents);
                (lanes, lanes, DENSE_LOOKAHEAD)
            }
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
        }
    }

    fn run_wave<O: Operator>(&mut self, order: &Order, members: &mut [Member<O>], uploads: &mut [Upload]) {
        let (wave, local_steps) = (members.len(), self.routine.local_steps as usize);
        if !O::TABULAR {
            self.load_lanes(order, wave);
        }
        self.draw(members, 0, wave, self.lookahead);
        for first in (0..wave).step_by(self.lanes) {
            let lanes = first..wave.min(first + self.lanes);
            let members = &mut members[lanes.clone()];
            for start in (0..local_steps).step_by(self.lookahead) {
                let times = start..local_steps.min(start + self.lookahead);
                if start > 0 {
                    self.draw(members, first, wave, times.len());
                }
                self.step(order, members, first, wave, times);
            }
            self.collect(order, &mut uploads[lanes]);
        }
    }

    fn load_lanes(&mut self, order: &Order, lanes: usize) {
        self.thetas.fill_from(order.theta);
        let lane_length = self.routine.shape.outputs * self.thetas.stride();
        for lane in 1..lanes {
            self.thetas.padded_mut().copy_within(..lane_length, lane * lane_length);
        }
        self.extras.fill_from(order.corrections);
    }

    /// Draws `count` samples for each of `members`, who stand at `first` in a wave of `wave`.
    #[inline(never)]
    fn draw<O: Operator>(&mut self, members: &mut [Member<O>], first: usize, wave: usize, count: usize) {
        let theta = self.thetas.padded();
        for samples in self.samples[..count * wave].chunks_exact_mut(wave) {
            for (member, sample) in members.iter_mut().zip(&mut samples[first..]) {
                *sample = member.operator.sample(&mut member.stream, theta);
            }
        }
    }

    fn step<O: Operator>(
        &mut self,
        order: &Order,
        members: &mut [Member<O>],
        first: usize,
        wave: usize,
        times: Range<usize>,
    ) {
        let (routine, ridge) = (&self.routine, self.ridge.padded());
        let steps = Steps {
            members,
            samples: &self.samples[..times.len() * wave],
            first,
            wave,
            schedule: Schedule { constant: order.step, varying: self.steps.get(times).unwrap_or(&[]) },
            shape: routine.shape,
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

    /// Writes each lane's upload, and leaves a table or a sum as it was before the lane ran.
    fn collect(&mut self, order: &Order, uploads: &mut [Upload]) {
        let (shape, newton) = (self.routine.shape, self.routine.method == Method::Newton);
        let per_step = 1.0 / f64::from(self.routine.local_steps);
        if shape.tabular && newton {
            let sums = self.extras.padded_mut();
            self.ledger.drain(&mut uploads[0], |j| std::mem::take(&mut sums[j]) * per_step);
        } else if shape.tabular {
            let table = &mut self.thetas.padded_mut()[..order.theta.len()];
            self.ledger.drain(&mut uploads[0], |j| std::mem::replace(&mut table[j], order.theta[j]) - order.theta[j]);
        } else if newton {
            uploads[0].values.clear();
            uploads[0].values.extend(self.extras.iter().flatten().map(|sum| sum * per_step));
            self.extras.padded_mut().fill(0.0);
        } else {
            let (thetas, stride) = (self.thetas.padded(), self.thetas.stride());
            for (lane, upload) in uploads.iter_mut().enumerate() {
                upload.values.resize(order.theta.len(), 0.0);
                for output in 0..shape.outputs {
                    let (local, start) = (&thetas[(lane * shape.outputs + output) * stride..], output * shape.width);
                    let changes = upload.values[start..start + shape.width].iter_mut();
                    changes
                        .zip(local.iter().zip(&order.theta[start..]))
                        .for_each(|(change, (new, old))| *change = new - old);
                }
            }
        }
        if newton {
            self.collect_jacobian(order.wants_jacobian, per_step, &mut uploads[0].jacobian);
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
