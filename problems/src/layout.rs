//! What each coordinate of θ means.

use fedsa_common::Shape;
use serde::{Deserialize, Serialize};

use crate::decision::{Basis, Vocabulary};
use crate::regression::Design;

/// The meaning of θ, which every agent is sent before the first round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Decision(Vocabulary),
    Regression(Design),
    /// The weights of a Fourier basis over a live environment's observations.
    Fourier(Basis),
    /// Coordinates that are only numbered.
    Numbered {
        dim: usize,
    },
}

impl Layout {
    /// How the coordinates are arranged.
    pub fn shape(&self) -> Shape {
        match self {
            Self::Decision(vocabulary) => vocabulary.shape(),
            Self::Regression(design) => design.shape(),
            Self::Fourier(basis) => basis.shape(),
            Self::Numbered { dim } => Shape::dense(*dim),
        }
    }

    /// Whether a layout from another process or from a file holds together.
    pub fn is_sound(&self) -> bool {
        match self {
            Self::Decision(vocabulary) => vocabulary.is_sound(),
            Self::Fourier(basis) => basis.is_sound(),
            Self::Regression(_) | Self::Numbered { .. } => true,
        }
    }

    /// A name for each coordinate.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Decision(vocabulary) if vocabulary.features.is_empty() => {
                let name = |row| match vocabulary.labels(row) {
                    (state, Some(action)) => [state, "/", action].concat(),
                    (state, None) => state.into(),
                };
                (0..vocabulary.rows() as u32).map(name).collect()
            }
            Self::Decision(vocabulary) => vocabulary.features.clone(),
            Self::Regression(design) if design.shape().outputs > 1 => {
                let terms = design.terms();
                design
                    .classes
                    .iter()
                    .flat_map(|class| terms.iter().map(move |term| format!("{class}/{term}")))
                    .collect()
            }
            Self::Regression(design) => design.terms(),
            Self::Fourier(basis) => basis.names(),
            Self::Numbered { dim } => (0..*dim).map(|coordinate| coordinate.to_string()).collect(),
        }
    }

    /// From training coordinates to those that users see; a linear map. They differ only for a regression.
    pub fn to_output(&self, theta: &[f64]) -> Vec<f64> {
        if let Self::Regression(design) = self { design.to_output(theta) } else { theta.to_vec() }
    }

    /// The way back.
    pub fn to_training(&self, output: &[f64]) -> Vec<f64> {
        if let Self::Regression(design) = self { design.to_training(output) } else { output.to_vec() }
    }
}
