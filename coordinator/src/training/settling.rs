//! How far the answer is from where the run is heading, judged without θ*.

use fedsa_common::{Method, Plan};
use serde::{Deserialize, Serialize};

use super::norm;

/// A run without a tolerance is called unsettled above this estimated error.
pub const FAR_FROM_SETTLED: f64 = 0.1;

/// Drift that shows no slowing counts as this many times what was seen. Stopping on it would be a wrong answer, while
/// the verdict on a fixed budget is only advice and should not cry wolf at noise.
const BLIND_DRIFT_WHEN_STOPPING: f64 = 100.0;
const BLIND_DRIFT_WHEN_ADVISING: f64 = 8.0;
/// Algorithm 1's bias shrinks with its step, which looks just like drift.
const BLIND_DRIFT_UNDER_BIAS: f64 = 1.0;

/// Past this many coordinates an evenly spaced subset stands for all, which bounds the memory.
pub(super) fn stride(dim: usize) -> usize {
    dim.div_ceil(1 << 14) | 1
}

#[derive(Serialize, Deserialize)]
struct Window {
    /// Its middle, in steps taken.
    time: f64,
    mean: Vec<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Settling {
    /// The last three, oldest first.
    windows: Vec<Window>,
    /// The mean over the first half of the current tail.
    early_tail: Vec<f64>,
    estimate: Option<f64>,
}

impl Settling {
    pub fn note_window(&mut self, time: f64, mean: Vec<f64>) {
        if self.windows.len() == 3 {
            self.windows.remove(0);
        }
        self.windows.push(Window { time, mean });
    }

    pub fn note_early_tail(&mut self, mean: Vec<f64>) {
        self.early_tail = mean;
    }

    pub fn estimate(&self) -> Option<f64> {
        self.estimate
    }

    /// Estimates the relative error of `answer`. It is never under `floor`.
    pub fn judge(&mut self, answer: &[f64], plan: &Plan, floor: f64, advising: bool) -> Option<f64> {
        let [old, middle, new] = &self.windows[..] else { return None };
        let (noise, geometry) = (distance(answer, &self.early_tail), &plan.geometry);
        let error = if advising {
            let biased = plan.routine.method == Method::LocalSa;
            noise.max(drift_to_come(
                old,
                middle,
                new,
                if biased { BLIND_DRIFT_UNDER_BIAS } else { BLIND_DRIFT_WHEN_ADVISING },
            ))
        } else {
            // Any one difference can be small by luck, so three must agree.
            let spread = distance(&new.mean, &middle.mean).max(distance(&middle.mean, &old.mean) / 2.0);
            noise.max(spread).max(drift_to_come(old, middle, new, BLIND_DRIFT_WHEN_STOPPING))
        };
        let relative = match norm(answer.iter().copied()) {
            // With no reward at all the root is 0, and the error is absolute.
            _ if geometry.magnitude == 0.0 => error,
            // θ̄ has not moved because no reward was met yet.
            0.0 => 1.0,
            size => error / size.min(geometry.yardstick.unwrap_or(size)),
        };
        self.estimate = Some(relative.max(floor));
        self.estimate
    }
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    norm(a.iter().zip(b).map(|(a, b)| a - b))
}

/// How much further θ̄ will travel along its recent direction, if its speed keeps decaying exponentially.
fn drift_to_come(old: &Window, middle: &Window, new: &Window, blind: f64) -> f64 {
    let first = distance(&middle.mean, &old.mean);
    let steps = old.mean.iter().zip(&middle.mean).zip(&new.mean);
    let second = steps.map(|((old, middle), new)| (middle - old) * (new - middle)).sum::<f64>() / first;
    if second.is_nan() || second <= 0.0 {
        return 0.0;
    }
    let (first_time, second_time) = (middle.time - old.time, new.time - middle.time);
    let slowing = (second / second_time) / (first / first_time);
    let decay_rate = -libm::log(slowing) / ((first_time + second_time) / 2.0);
    let to_come = second / libm::expm1(decay_rate * second_time);
    if decay_rate > 0.0 { to_come.min(blind * second) } else { blind * second }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_come(path: impl Fn(f64) -> f64) -> f64 {
        let [old, middle, new] = [1.0, 2.0, 4.0].map(|time| Window { time, mean: vec![path(time)] });
        drift_to_come(&old, &middle, &new, BLIND_DRIFT_WHEN_STOPPING)
    }

    #[test]
    fn a_slow_approach_counts_by_the_way_left_and_not_by_its_speed() {
        let path = |time: f64| 1.0 - 0.5 * (-0.01 * time).exp();
        assert!((to_come(path) / (1.0 - path(4.0)) - 1.0).abs() < 0.05);
    }

    #[test]
    fn rest_and_wandering_are_not_drift_but_a_straight_line_is() {
        assert_eq!([to_come(|_| 3.0), to_come(|time| (time - 2.0).abs()), to_come(|time| time)], [0.0, 0.0, 200.0]);
    }
}
