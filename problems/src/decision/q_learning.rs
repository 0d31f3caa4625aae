//! Q-learning, equation (39): F = −(r + γ·max_a′ φ(s′,a′)ᵀθ − φ(s,a)ᵀθ)·φ(s,a).

use fedsa_common::simd::Kernel;
use fedsa_common::{Descent, Dice, Draws, Fault, Matrix, Operator, Sample};

use super::td::{add_difference, add_entry_difference};
use super::trajectory::Trajectory;
use super::{DecisionTask, FeatureRows, Menu};
use crate::refusal::{decode, encode};

pub(crate) struct TableQ {
    trajectory: Trajectory,
    menu: Menu,
    discount: f64,
}

impl TableQ {
    pub fn new(task: &DecisionTask, menu: &Menu) -> Self {
        Self { trajectory: task.trajectory(), menu: menu.clone(), discount: task.discount }
    }
}

impl Operator for TableQ {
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
        Descent::Entry {
            error: sample.target + self.discount * self.menu.max(sample.next, table) - table[sample.row as usize],
        }
    }

    #[inline(always)]
    fn add_jacobian<K: Kernel>(&self, _: K, table: &[f64], sample: &Sample, jacobian: &mut Matrix) {
        let (greedy, _) = self.menu.best(sample.next, |row| table[row as usize]);
        add_entry_difference(jacobian, (sample.row, 1.0), [sample.row, greedy], self.discount);
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        encode(&self.trajectory.position())
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        self.trajectory.move_to(decode(saved)?)
    }
}

pub(crate) struct FeatureQ {
    table: TableQ,
    pub(super) features: FeatureRows,
    /// The row that was best after the last sample.
    greedy: u32,
}

impl FeatureQ {
    pub fn new(task: &DecisionTask, menu: &Menu, features: &FeatureRows) -> Self {
        Self { table: TableQ::new(task, menu), features: features.clone(), greedy: 0 }
    }
}

impl Operator for FeatureQ {
    fn draws(&self) -> Draws {
        self.table.draws()
    }

    #[inline(always)]
    fn sample(&mut self, dice: Dice, theta: &[f64]) -> Sample {
        self.table.sample(dice, theta)
    }

    #[inline(always)]
    fn descent<K: Kernel>(&mut self, kernel: K, theta: &[f64], sample: &Sample, _: f64) -> Descent<'_> {
        let rows = self.features.matrix.padded();
        let (greedy, ahead) = self.table.menu.best(
            sample.next,
            #[inline(always)]
            |row| kernel.dot(kernel.row(rows, row as usize), theta),
        );
        self.greedy = greedy;
        let here = kernel.row(rows, sample.row as usize);
        Descent::Row { error: sample.target + self.table.discount * ahead - kernel.dot(here, theta), direction: here }
    }

    #[inline(always)]
    fn size(&self, sample: &Sample) -> f64 {
        self.features.sizes[sample.row as usize]
    }

    #[inline(always)]
    fn add_jacobian<K: Kernel>(&self, kernel: K, _: &[f64], sample: &Sample, jacobian: &mut Matrix) {
        let rows = self.features.matrix.padded();
        let (here, next) = (kernel.row(rows, sample.row as usize), kernel.row(rows, self.greedy as usize));
        add_difference(kernel, jacobian, here, [here, next], self.table.discount);
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.table.save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        self.table.restore(saved)
    }
}
