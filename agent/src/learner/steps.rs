//! The innermost loop, compiled for each operator, rule, instruction set and short row length.

use std::hint::cold_path;

use fedsa_common::simd::{Kernel, Rows, Simd, WithSimd, arch, plain};
use fedsa_common::{BLOCK, Descent, Dice, Draws, Operator, Sample, Shape, Upload};

use super::ledger::{Entries, Ledger};
use super::rules::{Push, Rule};
use super::sampling::{STRETCH, WAVE, Wave};

/// Between rows longer than this, one agent's sample is too far from the next for their waits on memory to overlap.
const LONG_ROW: usize = 8 * BLOCK;

/// A round's local steps and their sizes.
#[derive(Clone, Copy)]
pub(super) struct Schedule<'a> {
    pub count: usize,
    pub constant: f64,
    pub varying: &'a [f64],
}

impl Schedule<'_> {
    #[inline(always)]
    fn step(self, t: usize) -> f64 {
        self.varying.get(t).copied().unwrap_or(self.constant)
    }

    /// How many samples are drawn at once for a table.
    pub fn lookahead(count: usize, draws: Draws) -> usize {
        if draws == Draws::OnDemand { 1 } else { count.min(STRETCH) }
    }
}

/// One round of the agents that are interleaved, each in its own lane.
pub(super) struct Steps<'a, O> {
    pub wave: Wave<'a, O>,
    pub uploads: &'a mut [Upload],
    /// For a table, its one lane's first samples, and room for more.
    pub stretches: &'a mut [[Sample; STRETCH]],
    pub schedule: Schedule<'a>,
    pub shape: Shape,
    pub broadcast: &'a [f64],
    pub thetas: &'a mut [f64],
    pub ledger: &'a mut Ledger,
}

impl<O: Operator> Steps<'_, O> {
    pub fn take<R: Rule>(self, rule: R) {
        if const { O::TABULAR } {
            return self.take_on_table(rule);
        }
        let blocks = if self.shape.outputs == 1 { self.shape.width.div_ceil(BLOCK) } else { 0 };
        match blocks {
            1 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 1>(self, rule)),
            2 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 2>(self, rule)),
            4 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 4>(self, rule)),
            8 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 8>(self, rule)),
            16 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 16>(self, rule)),
            _ => arch().dispatch(Unrolled::<_, _, 0>(self, rule)),
        }
    }

    #[inline(never)]
    fn take_plainly<R: Rule>(self, rule: R) {
        let kernel = plain(self.shape.width);
        self.take_with(kernel, rule);
    }

    /// Agents share a table, so they step one after the other, on samples that were drawn together.
    fn take_on_table<R: Rule>(self, mut rule: R) {
        let Self { mut wave, stretches, schedule, thetas, ledger, .. } = self;
        let lookahead = Schedule::lookahead(schedule.count, wave.draws);
        for start in (0..schedule.count).step_by(lookahead) {
            let count = lookahead.min(schedule.count - start);
            if start > 0 {
                wave.draw(stretches, count, thetas);
            }
            let (operator, samples) = (&mut wave.operators[0], stretches[0][..count].iter());
            // A constant step gets a loop of its own, in which it stays in a register.
            if let Some(steps @ [_, ..]) = schedule.varying.get(start..) {
                follow(&mut rule, operator, samples.zip(steps.iter().copied()), thetas, ledger);
            } else {
                let step = schedule.constant;
                follow(&mut rule, operator, samples.map(move |sample| (sample, step)), thetas, ledger);
            }
        }
    }

    #[inline(always)]
    fn take_with<K: Kernel, R: Rule>(self, kernel: K, mut rule: R) {
        let Self { mut wave, uploads, schedule, shape, broadcast, thetas, ledger, .. } = self;
        // Sizes that are known at compile time make the loops over them disappear.
        let outputs = if K::IS_UNROLLED { 1 } else { shape.outputs };
        let (lanes, lane_length) = (wave.operators.len().min(WAVE), outputs * kernel.stride());
        let (mut wave, thetas) = (wave.part(0..lanes), &mut thetas[..lanes * lane_length]);
        for theta in thetas.chunks_exact_mut(lane_length) {
            theta.copy_from_slice(&broadcast[..lane_length]);
        }

        let (mut samples, mut scores, mut entries) = ([Sample::default(); WAVE], [0.0; WAVE], ledger.open(0));
        wave.sample(thetas, &mut samples);
        let (mut upcoming, mut words) = (samples, [0; WAVE]);
        let samples_apart = kernel.stride() > LONG_ROW && wave.draws != Draws::OnDemand;
        for t in 0..schedule.count {
            let (step, goes_on) = (schedule.step(t), t + 1 < schedule.count);
            let (sampled, rolled) = (goes_on && samples_apart, goes_on && !samples_apart && wave.roll(&mut words));
            if sampled {
                wave.sample(&[], &mut upcoming);
            }
            if O::SCORED {
                score(kernel, wave.operators, &samples, thetas, &mut scores);
            }
            for (lane, theta) in (0..lanes).zip(thetas.chunks_exact_mut(lane_length)) {
                let (operator, sample, score) = (&mut wave.operators[lane], &mut samples[lane], scores[lane]);
                descend(kernel, &mut rule, operator, &mut entries, Turn { lane, step, sample, score, theta });
                // Sampling is integer work, which is free while the update waits for its sums.
                if sampled {
                    *sample = upcoming[lane];
                } else if rolled {
                    *sample = operator.sample(Dice::new(Some(words[lane]), &mut wave.streams[lane]), theta);
                } else {
                    cold_path();
                    if !goes_on {
                        continue;
                    }
                    *sample = operator.sample(Dice::new(None, &mut wave.streams[lane]), theta);
                }
                if kernel.stride() > 2 * BLOCK {
                    operator.prefetch(kernel, sample);
                }
            }
        }

        if R::MOVES_THETA {
            for (upload, theta) in uploads.iter_mut().zip(thetas.chunks_exact(lane_length)) {
                // Each row's padding is overwritten by the next row, and the last one's is cut off.
                upload.values.resize((outputs - 1) * shape.width + kernel.stride(), 0.0);
                for output in 0..outputs {
                    let rows = [kernel.row(theta, output), kernel.row(broadcast, output)];
                    kernel.update(
                        &mut upload.values[output * shape.width..],
                        rows,
                        #[inline(always)]
                        |_, [new, old]| new - old,
                    );
                }
                upload.values.truncate(outputs * shape.width);
            }
        }
    }
}

/// Each lane's linked score.
#[inline(always)]
fn score<K: Kernel, O: Operator>(
    kernel: K,
    operators: &[O],
    samples: &[Sample; WAVE],
    thetas: &[f64],
    scores: &mut [f64; WAVE],
) {
    const TOGETHER: usize = 4;
    let (groups, rest) = scores[..operators.len()].as_chunks_mut::<TOGETHER>();
    for (group, scores) in groups.iter_mut().enumerate() {
        let mut pairs: [[&[f64]; 2]; TOGETHER] = [[&[]; 2]; TOGETHER];
        for (lane, pair) in (group * TOGETHER..).zip(&mut pairs) {
            *pair = [operators[lane].scored_row(kernel, &samples[lane]), kernel.row(thetas, lane)];
        }
        *scores = kernel.sums(
            pairs,
            #[inline(always)]
            |[row, theta]| row * theta,
        );
    }
    for (lane, score) in (groups.len() * TOGETHER..).zip(rest) {
        *score = kernel.dot(operators[lane].scored_row(kernel, &samples[lane]), kernel.row(thetas, lane));
    }
    // Whole blocks go through vector registers, which would only delay a lone agent.
    let (blocks, rest) = scores[..operators.len()].as_chunks_mut::<BLOCK>();
    for scores in blocks {
        operators[0].link(scores);
    }
    for score in rest {
        operators[0].link(std::slice::from_mut(score));
    }
}

/// One agent's steps on a table. As a function of its own, it may keep what it reads from its arguments in registers.
#[inline(never)]
fn follow<'a, R: Rule, O: Operator>(
    rule: &mut R,
    operator: &mut O,
    steps: impl Iterator<Item = (&'a Sample, f64)>,
    table: &mut [f64],
    ledger: &mut Ledger,
) {
    let mut entries = ledger.open(table.len());
    for (sample, step) in steps {
        descend(plain(0), rule, operator, &mut entries, Turn { lane: 0, step, sample, score: 0.0, theta: table });
    }
    entries.close();
}

/// One agent at one local step.
struct Turn<'a> {
    lane: usize,
    step: f64,
    sample: &'a Sample,
    score: f64,
    theta: &'a mut [f64],
}

#[inline(always)]
fn descend<K: Kernel, R: Rule, O: Operator>(
    kernel: K,
    rule: &mut R,
    operator: &mut O,
    entries: &mut Entries,
    turn: Turn,
) {
    let Turn { lane, step, sample, score, theta } = turn;
    let size = if R::CAPS_STEPS { operator.size(sample) } else { 0.0 };
    match operator.descent(kernel, theta, sample, score) {
        Descent::Row { error, direction } => {
            rule.push_row(kernel, theta, lane, Push { step, error, direction, size, penalised: O::PENALISED })
        }
        Descent::Rows { errors, direction } => {
            for (output, &error) in errors.iter().enumerate() {
                let (theta, row) = (kernel.row_mut(theta, output), lane * errors.len() + output);
                rule.push_row(kernel, theta, row, Push { step, error, direction, size, penalised: O::PENALISED });
            }
        }
        Descent::Entry { error } => {
            entries.visit(sample);
            rule.push_entry(theta, sample.row as usize, step, error);
        }
        Descent::Trace { error, trace } => {
            // A coordinate joins the trace when it is visited, so only those from earlier rounds need a mark.
            let is_first = entries.is_empty();
            entries.visit(sample);
            if is_first {
                trace.iter().for_each(|&(index, _)| entries.touch(index));
            }
            for &(index, weight) in trace {
                rule.push_entry(theta, index as usize, step, error * weight);
            }
        }
    }
    rule.observe(kernel, operator, theta, sample);
}

/// Steps on a θ of one row of `BLOCKS` blocks, or of any shape if that is 0.
struct Unrolled<'a, O, R, const BLOCKS: usize>(Steps<'a, O>, R);

impl<O: Operator, R: Rule, const BLOCKS: usize> WithSimd for Unrolled<'_, O, R, BLOCKS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::F64_LANES == 1 } {
            // Without vector registers, unrolling would only lengthen the build.
            return self.0.take_plainly(self.1);
        }
        let kernel = Rows::<S, BLOCKS>::new(simd, self.0.shape.width);
        self.0.take_with(kernel, self.1);
    }
}
