//! What is agreed before the first round.

use serde::{Deserialize, Serialize};

use crate::{Fault, Method, Participation, Step};

/// How θ's coordinates are arranged: `outputs` rows of `width`, end to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The classes of a softmax, or the actions that share a basis; else 1.
    pub outputs: usize,
    pub width: usize,
    /// Whether a sample touches only a few coordinates, so that uploads and broadcasts are sparse.
    pub tabular: bool,
}

impl Shape {
    /// The most coordinates that θ may have.
    pub const MAX_DIM: usize = 100_000_000;
    /// The most that `newton` takes, as it sends d² numbers and spends d³ operations per round.
    pub const MAX_NEWTON_DIM: usize = 1024;

    /// One row of `width` coordinates, all touched by every sample.
    pub fn dense(width: usize) -> Self {
        Self { outputs: 1, width, tabular: false }
    }

    /// The number of coordinates, d.
    pub fn dim(&self) -> usize {
        self.outputs.saturating_mul(self.width)
    }
}

/// The part of the plan that agents follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routine {
    pub seed: u64,
    pub local_steps: u32,
    pub method: Method,
    /// The user's step. Without one, each order carries the round's step.
    pub step: Option<Step>,
    pub shape: Shape,
    /// G_j, the typical curvature of each of the `width` columns. Empty for tables and custom operators.
    pub scale: Vec<f64>,
    /// r_j, each column's l2 penalty. Empty if there is none.
    pub ridge: Vec<f64>,
    /// T, roughly how many steps a trace lasts.
    pub trace_length: f64,
}

impl Routine {
    /// The most local steps in a round.
    pub const MAX_LOCAL_STEPS: u32 = 10_000_000;

    /// Whether orders carry a drift correction for each agent.
    pub fn corrects_drift(&self) -> bool {
        self.method == Method::Corrected && !self.shape.tabular
    }

    /// Whether orders carry a step for each coordinate.
    pub fn steps_by_coordinate(&self) -> bool {
        self.method == Method::Corrected && self.shape.tabular
    }

    /// Refuses a routine that cannot be followed, wherever it came from.
    pub fn check(&self) -> Result<(), Fault> {
        let dim = self.shape.dim();
        if !(1..=Shape::MAX_DIM).contains(&dim) {
            return Err(Fault::bad_input(format!(
                "θ would have {dim} coordinates, but must have 1 to {}; use fewer features",
                Shape::MAX_DIM
            )));
        }
        if self.method == Method::Newton && dim > Shape::MAX_NEWTON_DIM {
            return Err(Fault::bad_input(format!(
                "method \"newton\" takes up to {} coordinates and this problem has {dim}; use method = \"corrected\", \
                 the default, which has no such limit",
                Shape::MAX_NEWTON_DIM
            )));
        }
        if !self.scale.iter().all(|scale| scale.is_normal() && *scale > 0.0) {
            return Err(Fault::bad_input("a feature is too large or too small to square; change its units"));
        }
        let fits = |column: &[f64]| column.is_empty() || column.len() == self.shape.width;
        let sound = fits(&self.scale)
            && fits(&self.ridge)
            && (1..=Self::MAX_LOCAL_STEPS).contains(&self.local_steps)
            && self.trace_length >= 1.0
            && (self.shape.outputs == 1 || !self.shape.tabular)
            && (!self.scale.is_empty() || !self.corrects_drift());
        if sound { Ok(()) } else { Err(Fault::failed("the plan contradicts itself")) }
    }
}

/// The kinds of operator, as far as the coordinator's rules tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    Td,
    QLearning,
    LeastSquares,
    Logistic,
    Linear,
    Custom,
}

/// The few numbers from which the coordinator picks steps and tells divergence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    pub family: Family,
    /// p: the columns, or the tabular coordinates that have actions.
    pub active: usize,
    /// For a table, the coordinates that some agent's chain can reach, in order.
    pub reachable: Vec<u32>,
    /// The largest discount.
    pub discount: Option<f64>,
    /// The mean over samples of κ·Σ φ_j²/G_j.
    pub mean_size: f64,
    /// U: the size of one reward or target. Infinite if unknown.
    pub magnitude: f64,
    /// Settling is judged relative to ‖θ‖, or to this if it is smaller, so that a large intercept hides nothing.
    pub yardstick: Option<f64>,
}

/// Everything that the coordinator trains from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub routine: Routine,
    pub geometry: Geometry,
    /// Names in bytewise order, which is the order of every sum over agents.
    pub agents: Vec<String>,
    /// w_i, summing to 1.
    pub weights: Vec<f64>,
    /// θ̄_0 in training coordinates. Empty means zeros.
    pub initial: Vec<f64>,
    pub rounds: Option<u64>,
    pub tolerance: Option<f64>,
    pub participation: Participation,
}
