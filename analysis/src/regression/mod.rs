//! Least squares, logistic and softmax regression.

mod fit;
mod root;
mod scores;

pub use fit::{Depth, Fit, pass_work};
pub use root::root;
pub use scores::evaluate;
