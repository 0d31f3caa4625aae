//! Least squares, logistic and softmax regression.

mod fit;
mod root;
mod scores;

pub use fit::{Depth, Fit};
pub use root::root;
pub use scores::evaluate;
