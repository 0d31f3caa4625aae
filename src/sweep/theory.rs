use fedsa_analysis::Root;
use fedsa_common::Plan;
use serde::{Deserialize, Serialize};
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Theory {
    pub limit_squared_error: Option<f64>,
    pub mixing_time: Option<f64>,
}
pub(super) struct Theorist;
impl Theorist {
    pub fn new(_: f64) -> Self {
        Self
    }
    pub fn predict(&self, _: &crate::Study, _: &Root, _: &Plan, _: &mut [super::cell::Point]) -> Theory {
        Theory::default()
    }
}
pub fn squared_error(root: &Root, theta: &[f64]) -> f64 {
    root.relative_error(theta).powi(2)
}
