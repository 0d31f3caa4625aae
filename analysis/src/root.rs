//! θ*, and distances from it.

use fedsa_problems::sparse::{Unsolved, norm};

use crate::flat::Flat;

/// A root this much shorter than the problem's own numbers is zero but for rounding.
const ROUNDING: f64 = 1e-14;

/// A root of a mean operator, in training coordinates.
#[derive(Clone, Debug)]
pub struct Root {
    pub theta: Vec<f64>,
    /// The tabular coordinates that no agent ever visits, in order. They keep their initial values.
    pub unvisited: Vec<u32>,
    pub(crate) flat: Flat,
    length: f64,
}

impl Root {
    /// `magnitude` is the size of the numbers that `theta` was computed from.
    pub(crate) fn new(theta: Vec<f64>, unvisited: Vec<u32>, flat: Flat, magnitude: f64) -> Self {
        let mut root = Self { theta, unvisited, flat, length: 0.0 };
        let length = root.distance(&vec![0.0; root.theta.len()]);
        root.length = if length > ROUNDING * magnitude { length } else { 0.0 };
        root
    }

    /// ‖θ − θ*‖, leaving out unvisited coordinates and the directions along which F does not change.
    pub fn distance(&self, theta: &[f64]) -> f64 {
        let difference = |(own, other): (&f64, &f64)| other - own;
        if self.flat.is_empty() {
            let ends = self.unvisited.iter().map(|&gap| gap as usize).chain([self.theta.len()]);
            let mut begin = 0;
            let squares = ends.map(|end| {
                let run = std::mem::replace(&mut begin, end + 1)..end;
                self.theta[run.clone()].iter().zip(&theta[run]).map(|pair| difference(pair).powi(2)).sum::<f64>()
            });
            return squares.sum::<f64>().abs().sqrt();
        }
        let mut error: Vec<f64> = self.theta.iter().zip(theta).map(difference).collect();
        self.flat.remove_from(&mut error);
        norm(&error)
    }

    /// ‖θ*‖, in the same terms.
    pub fn length(&self) -> f64 {
        self.length
    }

    /// `distance` as a share of ‖θ*‖, or itself if θ* = 0.
    pub fn relative(&self, distance: f64) -> f64 {
        if self.length > 0.0 { distance / self.length } else { distance }
    }

    /// ‖θ − θ*‖/‖θ*‖, or ‖θ‖ if θ* = 0.
    pub fn relative_error(&self, theta: &[f64]) -> f64 {
        self.relative(self.distance(theta))
    }
}

/// Why there is no exact answer to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoRoot {
    #[error("the exact answer is too costly to compute")]
    TooCostly,
    /// Logistic regression without a penalty, on classes that a hyperplane separates, wholly or but for ties.
    #[error(
        "the classes are separable, so without a penalty the weights grow for ever and no root exists; set `l2` above 0"
    )]
    Separable,
    /// ε-greedy behaviour moves the problem as θ moves.
    #[error("{0}")]
    Moving(&'static str),
    #[error("no root was found: {0}")]
    NotFound(String),
}

impl NoRoot {
    pub(crate) fn because(cause: &str) -> Self {
        Self::NotFound(cause.into())
    }
}

impl From<Unsolved> for NoRoot {
    fn from(why: Unsolved) -> Self {
        match why {
            Unsolved::TooCostly => Self::TooCostly,
            Unsolved::Stalled => Self::because("the equations are too close to singular to solve"),
        }
    }
}
