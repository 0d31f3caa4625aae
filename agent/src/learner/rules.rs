//! What each method does with one sample's descent.

use std::hint::cold_path;

use fedsa_common::simd::Kernel;
use fedsa_common::{Matrix, Operator, Sample};

/// One sample's descent on one row of θ: `error · direction`.
pub(super) struct Push<'a> {
    pub step: f64,
    pub error: f64,
    pub direction: &'a [f64],
    /// The sample's size, for a rule that caps steps.
    pub size: f64,
    /// [`Operator::PENALISED`], which spares other operators a test in every step.
    pub penalised: bool,
}

pub(super) trait Rule {
    /// Whether the upload is θ's change. Only then are short rows worth code of their own.
    const MOVES_THETA: bool = true;
    const CAPS_STEPS: bool = false;

    /// Acts on `theta`, which is row number `row` over all lanes.
    fn push_row<K: Kernel>(&mut self, kernel: K, theta: &mut [f64], row: usize, push: Push);

    /// Acts on one coordinate of a table.
    fn push_entry(&mut self, table: &mut [f64], index: usize, step: f64, descent: f64);

    /// Called after each sample.
    #[inline(always)]
    fn observe<K: Kernel, O: Operator>(&mut self, _: K, _: &O, _theta: &[f64], _: &Sample) {}
}

/// Algorithm 1, equation (3): θ ← θ − α·F(θ; X).
pub(super) struct Plain<'a> {
    pub ridge: &'a [f64],
}

impl Rule for Plain<'_> {
    #[inline(always)]
    fn push_row<K: Kernel>(&mut self, kernel: K, theta: &mut [f64], _: usize, push: Push) {
        let gain = push.step * push.error;
        if !push.penalised || self.ridge.is_empty() {
            kernel.add_scaled(theta, gain, push.direction);
        } else {
            kernel.update(
                theta,
                [push.direction, self.ridge],
                #[inline(always)]
                |theta, [x, ridge]| theta - ridge * push.step * theta + x * gain,
            );
        }
    }

    #[inline(always)]
    fn push_entry(&mut self, table: &mut [f64], index: usize, step: f64, descent: f64) {
        table[index] += step * descent;
    }
}

/// θ_j −= min(α, 1/(T·size))·f_j/G_j + α·(r_j·θ_j/G_j − c_j), after SCAFFOLD and SCAFFLSA. In a table, θ_j += a_j·δ·z_j.
pub(super) struct Corrected<'a> {
    /// r_j/G_j.
    pub ridge: &'a [f64],
    pub inverse_scale: &'a [f64],
    pub corrections: &'a [f64],
    pub trace_length: f64,
    pub coordinate_steps: &'a [f64],
}

impl Rule for Corrected<'_> {
    const CAPS_STEPS: bool = true;

    #[inline(always)]
    fn push_row<K: Kernel>(&mut self, kernel: K, theta: &mut [f64], row: usize, push: Push) {
        let Push { step, error, direction, size, .. } = push;
        let reach = self.trace_length * size;
        let capped = if step * reach > 1.0 {
            // Only while steps are large, so a jump beats dividing every time.
            cold_path();
            1.0 / reach
        } else {
            step
        };
        let gain = error * capped;
        let (inverse_scale, correction) = (self.inverse_scale, kernel.row(self.corrections, row));
        if !push.penalised || self.ridge.is_empty() {
            kernel.update(
                theta,
                [direction, inverse_scale, correction],
                #[inline(always)]
                |theta, [x, inverse, correction]| theta + correction * step + x * inverse * gain,
            );
        } else {
            kernel.update(
                theta,
                [direction, inverse_scale, correction, self.ridge],
                #[inline(always)]
                |theta, [x, inverse, correction, ridge]| {
                    theta + (correction - ridge * theta) * step + x * inverse * gain
                },
            );
        }
    }

    #[inline(always)]
    fn push_entry(&mut self, table: &mut [f64], index: usize, _: f64, descent: f64) {
        table[index] += self.coordinate_steps[index] * descent;
    }
}

/// `newton`: θ stays put while F and its Jacobian are summed.
pub(super) struct Probe<'a> {
    pub ridge: &'a [f64],
    pub sums: &'a mut [f64],
    pub jacobian: Option<&'a mut Matrix>,
}

impl Rule for Probe<'_> {
    const MOVES_THETA: bool = false;

    #[inline(always)]
    fn push_row<K: Kernel>(&mut self, kernel: K, theta: &mut [f64], row: usize, push: Push) {
        let sums = kernel.row_mut(self.sums, row);
        kernel.add_scaled(sums, -push.error, push.direction);
        if !self.ridge.is_empty() {
            kernel.update(
                sums,
                [self.ridge, theta],
                #[inline(always)]
                |sum, [ridge, theta]| sum + ridge * theta,
            );
        }
    }

    #[inline(always)]
    fn push_entry(&mut self, _: &mut [f64], index: usize, _: f64, descent: f64) {
        self.sums[index] -= descent;
    }

    #[inline(always)]
    fn observe<K: Kernel, O: Operator>(&mut self, kernel: K, operator: &O, theta: &[f64], sample: &Sample) {
        if let Some(jacobian) = &mut self.jacobian {
            operator.add_jacobian(kernel, theta, sample, jacobian);
        }
    }
}
