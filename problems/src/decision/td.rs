//! TD(λ), equation (38): F = −δ·z, with δ = r + γ·φ(s′)ᵀθ − φ(s)ᵀθ and z ← γλ·z + φ(s).

use fedsa_common::simd::Kernel;
use fedsa_common::{Descent, Dice, Draws, Fault, Matrix, Operator, Sample};

use super::trajectory::Trajectory;
use super::{DecisionTask, FeatureRows};
use crate::refusal::{decode, encode, ensure_fit};

/// A table's trace forgets entries below this, which moves the root by about as little.
const FAINTEST_TRACE: f64 = 1e-7;

/// How much of the trace survives from one step to the next.
struct Fading {
    /// γλ.
    rate: f64,
    /// The rate, or 0 just after a break in the trajectory.
    next: f64,
}

impl Fading {
    fn new(task: &DecisionTask) -> Self {
        Self { rate: task.discount * task.lambda, next: 0.0 }
    }

    #[inline(always)]
    fn advance(&mut self, sample: &Sample) -> f64 {
        std::mem::replace(&mut self.next, if sample.ends_trace { 0.0 } else { self.rate })
    }
}

/// Without `TRACED`, λ must be 0.
pub(crate) struct FeatureTd<const TRACED: bool = true> {
    trajectory: Trajectory,
    pub(super) features: FeatureRows,
    discount: f64,
    fading: Fading,
    trace: Matrix,
}

impl<const TRACED: bool> FeatureTd<TRACED> {
    pub fn new(task: &DecisionTask, features: &FeatureRows) -> Self {
        let (fading, features) = (Fading::new(task), features.clone());
        let trace = Matrix::zeros(usize::from(fading.rate > 0.0), features.matrix.width());
        Self { trajectory: task.trajectory(), features, discount: task.discount, fading, trace }
    }
}

impl<const TRACED: bool> Operator for FeatureTd<TRACED> {
    fn draws(&self) -> Draws {
        self.trajectory.draws()
    }

    #[inline(always)]
    fn sample(&mut self, dice: Dice, _: &[f64]) -> Sample {
        self.trajectory.step(dice)
    }

    #[inline(always)]
    fn prefetch<K: Kernel>(&self, kernel: K, sample: &Sample) {
        self.features.matrix.prefetch(sample.next as usize, kernel.stride());
    }

    #[inline(always)]
    fn descent<K: Kernel>(&mut self, kernel: K, theta: &[f64], sample: &Sample, _: f64) -> Descent<'_> {
        let (rows, discount) = (self.features.matrix.padded(), self.discount);
        let (here, next) = (kernel.row(rows, sample.row as usize), kernel.row(rows, sample.next as usize));
        let error = sample.target
            + kernel.sum(
                [theta, here, next],
                #[inline(always)]
                |[theta, here, next]| theta * (next * discount - here),
            );
        if !TRACED || self.trace.rows() == 0 {
            return Descent::Row { error, direction: here };
        }
        let kept = self.fading.advance(sample);
        kernel.update(
            self.trace.padded_mut(),
            [here],
            #[inline(always)]
            |trace, [here]| trace * kept + here,
        );
        Descent::Row { error, direction: self.trace.padded() }
    }

    #[inline(always)]
    fn size(&self, sample: &Sample) -> f64 {
        self.features.sizes[sample.row as usize]
    }

    #[inline(always)]
    fn add_jacobian<K: Kernel>(&self, kernel: K, _: &[f64], sample: &Sample, jacobian: &mut Matrix) {
        let rows = self.features.matrix.padded();
        let (here, next) = (kernel.row(rows, sample.row as usize), kernel.row(rows, sample.next as usize));
        let trace = if self.trace.rows() == 0 { here } else { self.trace.padded() };
        add_difference(kernel, jacobian, trace, [here, next], self.discount);
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        encode(&(self.trajectory.position(), self.fading.next, self.trace.padded()))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        let (position, kept, trace): (u64, f64, Vec<f64>) = decode(saved)?;
        ensure_fit(trace.len() == self.trace.padded().len())?;
        self.trace.padded_mut().copy_from_slice(&trace);
        self.fading.next = kept;
        self.trajectory.move_to(position)
    }
}

/// jacobian += z·(φ − γφ′)ᵀ.
#[inline(always)]
pub(super) fn add_difference<K: Kernel>(
    kernel: K,
    jacobian: &mut Matrix,
    trace: &[f64],
    rows: [&[f64]; 2],
    discount: f64,
) {
    for (sums, &z) in jacobian.padded_mut().chunks_exact_mut(kernel.stride()).zip(trace) {
        if z != 0.0 {
            kernel.update(
                sums,
                rows,
                #[inline(always)]
                |sum, [here, next]| sum + (here - next * discount) * z,
            );
        }
    }
}

/// The same for a table, where φ and φ′ pick one coordinate each.
#[inline(always)]
pub(super) fn add_entry_difference(jacobian: &mut Matrix, (row, z): (u32, f64), [here, next]: [u32; 2], discount: f64) {
    let sums = jacobian.padded_row_mut(row as usize);
    sums[here as usize] += z;
    sums[next as usize] -= discount * z;
}

pub(crate) struct TableTd {
    trajectory: Trajectory,
    discount: f64,
    fading: Fading,
    trace: Vec<(u32, f64)>,
    rows: u32,
}

impl TableTd {
    pub fn new(task: &DecisionTask) -> Self {
        let (trajectory, fading) = (task.trajectory(), Fading::new(task));
        Self { trajectory, discount: task.discount, fading, trace: Vec::new(), rows: task.rows }
    }
}

impl Operator for TableTd {
    const TABULAR: bool = true;

    fn draws(&self) -> Draws {
        self.trajectory.draws()
    }

    #[inline(always)]
    fn sample(&mut self, dice: Dice, _: &[f64]) -> Sample {
        self.trajectory.step(dice)
    }

    #[inline(always)]
    fn descent<K: Kernel>(&mut self, _: K, table: &[f64], sample: &Sample, _: f64) -> Descent<'_> {
        let error = sample.target + self.discount * table[sample.next as usize] - table[sample.row as usize];
        if self.fading.rate == 0.0 {
            return Descent::Entry { error };
        }
        let (kept, mut own, mut length) = (self.fading.advance(sample), 1.0, 0);
        // The visited entry moves to the end, so each coordinate stands in the trace once. `retain_mut` would stall on
        // moving each entry that it had just changed.
        let entries = &mut self.trace[..];
        for position in 0..entries.len() {
            let (row, weight) = (entries[position].0, entries[position].1 * kept);
            entries[length] = (row, weight);
            own = if row == sample.row { 1.0 + weight } else { own };
            length += usize::from(row != sample.row && weight > FAINTEST_TRACE);
        }
        self.trace.truncate(length);
        self.trace.push((sample.row, own));
        Descent::Trace { error, trace: &self.trace }
    }

    #[inline(always)]
    fn add_jacobian<K: Kernel>(&self, _: K, _: &[f64], sample: &Sample, jacobian: &mut Matrix) {
        let visited = [(sample.row, 1.0)];
        for &entry in if self.trace.is_empty() { &visited[..] } else { &self.trace } {
            add_entry_difference(jacobian, entry, [sample.row, sample.next], self.discount);
        }
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        encode(&(self.trajectory.position(), self.fading.next, &self.trace))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        let (position, kept, trace): (u64, f64, Vec<(u32, f64)>) = decode(saved)?;
        ensure_fit(trace.iter().all(|&(row, _)| row < self.rows))?;
        (self.fading.next, self.trace) = (kept, trace);
        self.trajectory.move_to(position)
    }
}
