//! Least squares, logistic and softmax regression on rows that stay at their sites.

mod design;
mod link;
mod moments;
mod operator;
mod order;
mod summary;
mod task;

pub(crate) use design::agree;
pub use design::{Design, Predictor};
pub use link::{sigmoid, softmax};
pub use moments::Moments;
pub(crate) use operator::{SingleOutput, Softmax};
pub(crate) use summary::LocalData;
pub use summary::{ColumnSummary, DataSummary, Spread};
pub use task::{Loss, RegressionTask};
