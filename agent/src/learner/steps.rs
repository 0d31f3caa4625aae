//! The innermost loop, compiled for each operator, rule, instruction set and short row length.

use fedsa_common::simd::{Arch, Kernel, Rows, Simd, WithSimd, arch};
use fedsa_common::{BLOCK, Descent, Operator, Sample, Shape};

use super::Member;
use super::ledger::Ledger;
use super::rules::{Push, Rule};

/// The step at each of a stretch of local steps.
#[derive(Clone, Copy)]
pub(super) struct Schedule<'a> {
    pub constant: f64,
    pub varying: &'a [f64],
}

/// A stretch of local steps whose samples are drawn.
pub(super) struct Steps<'a, O> {
    pub members: &'a mut [Member<O>],
    /// Step by step, `wave` samples, of which the members' begin at `first`.
    pub samples: &'a [Sample],
    pub first: usize,
    pub wave: usize,
    pub schedule: Schedule<'a>,
    pub shape: Shape,
    pub thetas: &'a mut [f64],
    pub ledger: &'a mut Ledger,
}

impl<O: Operator> Steps<'_, O> {
    pub fn take<R: Rule>(self, rule: R) {
        if const { O::TABULAR } {
            return Arch::Scalar.dispatch(Unrolled::<_, _, 0>(self, rule));
        }
        match self.shape.width.div_ceil(BLOCK) {
            1 if const { R::UNROLLED } => arch().dispatch(Unrolled::<_, _, 1>(self, rule)),
            2 if const { R::UNROLLED } => arch().dispatch(Unrolled::<_, _, 2>(self, rule)),
            _ => arch().dispatch(Unrolled::<_, _, 0>(self, rule)),
        }
    }

    #[inline(always)]
    fn take_with<K: Kernel, R: Rule>(self, kernel: K, mut rule: R) {
        let Self { members, samples, first, wave, schedule, shape, thetas, ledger } = self;
        // With one lane known at compile time, a table's inner loop disappears.
        let members = if O::TABULAR { &mut members[..1] } else { members };
        let lane_length = if O::TABULAR { thetas.len() } else { shape.outputs * kernel.stride() };
        let mut entries = ledger.open();
        for (t, samples) in samples.chunks_exact(wave).enumerate() {
            let step = schedule.varying.get(t).copied().unwrap_or(schedule.constant);
            let lanes = members.iter_mut().zip(&samples[first..]).zip(thetas.chunks_exact_mut(lane_length));
            for (lane, ((Member { operator, .. }, sample), theta)) in lanes.enumerate() {
                let size = if R::CAPS_STEPS { operator.size(sample) } else { 0.0 };
                match operator.descent(kernel, theta, sample) {
                    Descent::Row { error, direction } => {
                        rule.push_row(kernel, theta, lane, Push { step, error, direction, size });
                    }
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
        }
        entries.close();
    }
}

/// Steps on rows of `BLOCKS` blocks, or of any length if that is 0.
struct Unrolled<'a, O, R, const BLOCKS: usize>(Steps<'a, O>, R);

impl<O: Operator, R: Rule, const BLOCKS: usize> WithSimd for Unrolled<'_, O, R, BLOCKS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let kernel = Rows::<S, BLOCKS>::new(simd, self.0.shape.width);
        self.0.take_with(kernel, self.1);
    }
}
