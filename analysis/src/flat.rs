//! The directions along which F does not change, and in which θ therefore has no error.

use fedsa_problems::sparse::{Budget, Unsolved, dot, norm};

use crate::dense::{Dense, add_scaled, spectral};

/// An eigenvalue of a Gram matrix below this share of the largest is rounding.
const ROUNDING: f64 = 1e-13;

/// A subspace of θ, where θ is `outputs` rows end to end.
#[derive(Clone, Debug, Default)]
pub struct Flat {
    /// Past one, adding the same to every row is flat too.
    pub outputs: usize,
    /// Orthonormal directions that are flat within each row.
    pub directions: Dense,
}

impl Flat {
    /// The null space of a Gram matrix, of which the lower triangle is read. It does not depend on the columns' units.
    pub fn of_gram(mut gram: Dense, outputs: usize, budget: &Budget) -> Result<Self, Unsolved> {
        let width = gram.columns();
        let unit = |j: usize| if gram.row(j)[j] > 0.0 { gram.row(j)[j].sqrt().recip() } else { 1.0 };
        let units: Vec<f64> = (0..width).map(unit).collect();
        for (row, own) in gram.iter_mut().zip(&units) {
            row.iter_mut().zip(&units).for_each(|(value, other)| *value = *value * own * other);
        }
        budget.spend(spectral(width))?;
        let values = gram.eigenvalues()?;
        let count = values.partition_point(|&value| value <= ROUNDING * values[width - 1]);
        let mut flat = Self { outputs: 1, directions: Dense::zeros(0, width) };
        if count > 0 {
            budget.spend(2.0 * spectral(width))?;
            for vector in gram.eigenvectors()?.iter().take(count) {
                flat.extend(vector.iter().zip(&units).map(|(value, unit)| value * unit).collect());
            }
        }
        Ok(Self { outputs, ..flat })
    }

    fn extend(&mut self, mut direction: Vec<f64>) {
        // A second pass removes the rounding of the first.
        (0..2).for_each(|_| self.remove_from(&mut direction));
        let length = norm(&direction);
        direction.iter_mut().for_each(|value| *value /= length);
        self.directions.push_row(&direction);
    }

    /// Whether no direction is flat.
    pub fn is_empty(&self) -> bool {
        self.outputs <= 1 && self.directions.rows() == 0
    }

    /// Takes a vector's flat part out of it.
    pub fn remove_from(&self, vector: &mut [f64]) {
        let width = vector.len() / self.outputs.max(1);
        for j in (0..width).filter(|_| self.outputs > 1) {
            let mean = vector.iter().skip(j).step_by(width).sum::<f64>() / self.outputs as f64;
            vector.iter_mut().skip(j).step_by(width).for_each(|value| *value -= mean);
        }
        for row in vector.chunks_exact_mut(width) {
            self.directions.iter().for_each(|direction| add_scaled(row, -dot(row, direction), direction));
        }
    }

    /// The orthogonal projector onto the flat directions.
    pub fn projector(&self, dim: usize) -> Dense {
        let mut projector = Dense::identity(dim);
        projector.iter_mut().for_each(|row| self.remove_from(row));
        projector.scale(-1.0);
        projector.add_to_diagonal(1.0);
        projector
    }
}
