//! The innermost loop, compiled for each operator, rule, instruction set and short row length.

use fedsa_common::simd::{Arch, Kernel, Rows, Simd, WithSimd, arch};
use fedsa_common::{BLOCK, Descent, Operator, Sample, Shape, Upload};

use super::Member;
use super::ledger::{Entries, Ledger};
use super::rules::{Push, Rule};

/// A round's local steps and their sizes.
#[derive(Clone, Copy)]
pub(super) struct Schedule<'a> {
    pub count: usize,
    pub constant: f64,
    pub varying: &'a [f64],
}

/// One sample from each member. Kept out of the loop below, so that it is compiled once per operator.
#[inline(never)]
pub(super) fn draw<O: Operator>(members: &mut [Member<O>], samples: &mut [Sample], theta: &[f64]) {
    for (member, sample) in members.iter_mut().zip(samples) {
        *sample = member.operator.sample(&mut member.stream, theta);
    }
}

/// One round of the agents that are interleaved, each in its own lane.
pub(super) struct Steps<'a, O> {
    pub members: &'a mut [Member<O>],
    pub uploads: &'a mut [Upload],
    /// Room for `lookahead` steps' samples, `wave` apart. A table's first ones are drawn already.
    pub samples: &'a mut [Sample],
    pub wave: usize,
    pub lookahead: usize,
    pub schedule: Schedule<'a>,
    pub shape: Shape,
    pub broadcast: &'a [f64],
    pub thetas: &'a mut [f64],
    pub ledger: &'a mut Ledger,
}

impl<O: Operator> Steps<'_, O> {
    pub fn take<R: Rule>(self, rule: R) {
        if const { O::TABULAR } {
            return Arch::Scalar.dispatch(Unrolled::<_, _, 0>(self, rule));
        }
        match (self.shape.outputs, self.shape.width.div_ceil(BLOCK)) {
            (1, 1) if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 1>(self, rule)),
            (1, 2) if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 2>(self, rule)),
            _ => arch().dispatch(Unrolled::<_, _, 0>(self, rule)),
        }
    }

    #[inline(always)]
    fn take_with<K: Kernel, R: Rule>(self, kernel: K, mut rule: R) {
        let Self { members, uploads, samples, wave, lookahead, schedule, shape, broadcast, thetas, ledger } = self;
        // Sizes that are known at compile time make the loops over them disappear.
        let (members, lookahead) = if O::TABULAR { (&mut members[..1], lookahead) } else { (members, 1) };
        let outputs = if K::IS_UNROLLED { 1 } else { shape.outputs };
        let lane_length = if O::TABULAR { thetas.len() } else { outputs * kernel.stride() };
        let thetas = &mut thetas[..members.len() * lane_length];
        if !O::TABULAR {
            for theta in thetas.chunks_exact_mut(lane_length) {
                theta.copy_from_slice(&broadcast[..lane_length]);
            }
        }

        let (mut entries, mut start) = (ledger.open(), 0);
        while start < schedule.count {
            let ahead = lookahead.min(schedule.count - start);
            if start > 0 || !O::TABULAR {
                (0..ahead).for_each(|t| draw(members, &mut samples[t * wave..], thetas));
            }
            for t in 0..ahead {
                let step = schedule.varying.get(start + t).copied().unwrap_or(schedule.constant);
                let samples = &samples[t * wave..][..members.len()];
                for ((member, sample), theta) in members.iter_mut().zip(samples).zip(thetas.chunks_exact(lane_length)) {
                    member.operator.score(kernel, theta, sample);
                }
                members.iter_mut().for_each(
                    #[inline(always)]
                    |member| member.operator.link(),
                );
                let lanes = members.iter_mut().zip(samples).zip(thetas.chunks_exact_mut(lane_length));
                for (lane, ((member, sample), theta)) in lanes.enumerate() {
                    descend(kernel, &mut rule, &mut member.operator, &mut entries, Turn { lane, step, sample, theta });
                }
            }
            start += ahead;
        }
        entries.close();

        if !O::TABULAR && R::MOVES_THETA {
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

/// One agent at one local step.
struct Turn<'a> {
    lane: usize,
    step: f64,
    sample: &'a Sample,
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
    let Turn { lane, step, sample, theta } = turn;
    let size = if R::CAPS_STEPS { operator.size(sample) } else { 0.0 };
    match operator.descent(kernel, theta, sample) {
        Descent::Row { error, direction } => rule.push_row(kernel, theta, lane, Push { step, error, direction, size }),
        Descent::Rows { errors, direction } => {
            for (output, &error) in errors.iter().enumerate() {
                let (theta, row) = (kernel.row_mut(theta, output), lane * errors.len() + output);
                rule.push_row(kernel, theta, row, Push { step, error, direction, size });
            }
        }
        Descent::Entry { error } => {
            entries.visit(sample);
            rule.push_entry(theta, sample.row as usize, step, error);
        }
        Descent::Trace { error, trace } => {
            entries.visit(sample);
            for &(index, weight) in trace {
                entries.touch(index);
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
        let kernel = Rows::<S, BLOCKS>::new(simd, self.0.shape.width);
        self.0.take_with(kernel, self.1);
    }
}
