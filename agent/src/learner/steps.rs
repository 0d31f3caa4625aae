//! The innermost loop, compiled for each operator, rule, instruction set and short row length.

use fedsa_common::simd::{Kernel, Rows, Simd, WithSimd, arch, plain};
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

/// `count` samples from each member, into stretches of `lookahead`. The members take turns, so that each one's memory
/// reads are under way while the others work.
#[inline(never)]
pub(super) fn draw<O: Operator>(
    members: &mut [Member<O>],
    samples: &mut [Sample],
    lookahead: usize,
    count: usize,
    theta: &[f64],
) {
    for t in 0..count {
        let mut position = t;
        for member in members.iter_mut() {
            samples[position] = member.operator.sample(&mut member.stream, theta);
            position += lookahead;
        }
    }
}

/// One round of the agents that are interleaved, each in its own lane.
pub(super) struct Steps<'a, O> {
    pub members: &'a mut [Member<O>],
    pub uploads: &'a mut [Upload],
    /// Room for `lookahead` samples for each member. A table's first ones are drawn already.
    pub samples: &'a mut [Sample],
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
            return self.take_plainly(rule);
        }
        let blocks = if self.shape.outputs == 1 { self.shape.width.div_ceil(BLOCK) } else { 0 };
        match blocks {
            1 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 1>(self, rule)),
            2 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 2>(self, rule)),
            4 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 4>(self, rule)),
            8 if const { R::MOVES_THETA } => arch().dispatch(Unrolled::<_, _, 8>(self, rule)),
            _ => arch().dispatch(Unrolled::<_, _, 0>(self, rule)),
        }
    }

    #[inline(never)]
    fn take_plainly<R: Rule>(self, rule: R) {
        let kernel = plain(self.shape.width);
        self.take_with(kernel, rule);
    }

    #[inline(always)]
    fn take_with<K: Kernel, R: Rule>(self, kernel: K, mut rule: R) {
        let Self { members, uploads, samples, lookahead, schedule, shape, broadcast, thetas, ledger } = self;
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
            // A table's first stretch was drawn with its wave. Other operators draw on as they step, below.
            if O::TABULAR == (start > 0) {
                draw(members, samples, lookahead, ahead, thetas);
            }
            let (samples, steps) =
                (&mut samples[..ahead * members.len()], schedule.varying.get(start..).unwrap_or(&[]));
            for t in 0..ahead {
                let step = steps.get(t).copied().unwrap_or(schedule.constant);
                let (samples, draws_next) =
                    (&mut samples[t..][..members.len()], !O::TABULAR && start + 1 < schedule.count);
                for ((member, sample), theta) in members.iter_mut().zip(&*samples).zip(thetas.chunks_exact(lane_length))
                {
                    member.operator.score(kernel, theta, sample);
                }
                members.iter_mut().for_each(
                    #[inline(always)]
                    |member| member.operator.link(),
                );
                let lanes = members.iter_mut().zip(samples).zip(thetas.chunks_exact_mut(lane_length));
                for (lane, ((member, sample), theta)) in lanes.enumerate() {
                    descend(kernel, &mut rule, &mut member.operator, &mut entries, Turn { lane, step, sample, theta });
                    // Sampling is integer work, which is free while the update waits for its sums.
                    if draws_next {
                        *sample = member.operator.sample(&mut member.stream, theta);
                        if kernel.stride() > 2 * BLOCK {
                            member.operator.prefetch(sample);
                        }
                    }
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
        if const { S::F64_LANES == 1 } {
            // Without vector registers, unrolling would only lengthen the build.
            return self.0.take_plainly(self.1);
        }
        let kernel = Rows::<S, BLOCKS>::new(simd, self.0.shape.width);
        self.0.take_with(kernel, self.1);
    }
}
