//! The user's F(θ; X), in the form that the local-step loop runs.

use fedsa_common::simd::Kernel;
use fedsa_common::{Descent, Dice, Draws, Fault, Matrix, Operator, Sample, Stream};

use super::{Shared, UserCode, lock};

/// An operator that is seen one sample at a time. Each local step is θ ← θ − α·F(θ; X), with α from `[step]`.
pub trait SampleOperator: UserCode {
    /// Draws the next X and writes F(θ; X) into `value`, which arrives as zeros.
    ///
    /// `stream` is the agent's own. It is saved for you, so an operator with no other state can save no bytes.
    fn sample(&mut self, theta: &[f64], stream: &mut Stream, value: &mut [f64]) -> Result<(), Fault>;
}

/// A [`SampleOperator`] as an [`Operator`].
pub struct CustomOperator {
    code: Shared<dyn SampleOperator>,
    value: Matrix,
    fault: Option<Fault>,
}

impl CustomOperator {
    /// For a θ of `dim` coordinates.
    pub fn new(code: Shared<dyn SampleOperator>, dim: usize) -> Self {
        Self { code, value: Matrix::zeros(1, dim), fault: None }
    }
}

impl Operator for CustomOperator {
    fn draws(&self) -> Draws {
        Draws::OnDemand
    }

    fn sample(&mut self, dice: Dice, theta: &[f64]) -> Sample {
        if self.fault.is_none() {
            let value = self.value.row_mut(0);
            value.fill(0.0);
            self.fault = lock(&self.code).sample(&theta[..value.len()], dice.into_stream(), value).err();
        }
        Sample::default()
    }

    #[inline(always)]
    fn descent<K: Kernel>(&mut self, _: K, _: &[f64], _: &Sample, _: f64) -> Descent<'_> {
        Descent::Row { error: -1.0, direction: self.value.padded() }
    }

    fn add_jacobian<K: Kernel>(&self, _: K, _: &[f64], _: &Sample, _: &mut Matrix) {
        unreachable!("kind `custom` has only method `local-sa`");
    }

    fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        lock(&self.code).save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        lock(&self.code).restore(saved)
    }
}
