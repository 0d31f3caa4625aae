//! Step sizes over time.

use crate::{Clock, Step};

impl Step {
    /// The step in `round` at local step `t` of `local_steps`.
    #[inline]
    pub fn at(&self, round: u64, t: u32, local_steps: u32) -> f64 {
        let time = match self.clock {
            Clock::RoundPlusStep => round as f64 + f64::from(t),
            Clock::Round => round as f64,
            Clock::Sample => round as f64 * f64::from(local_steps) + f64::from(t),
        };
        match self.decay {
            0.0 => self.alpha,
            1.0 => self.alpha / (time + self.offset),
            decay => self.alpha / libm::pow(time + self.offset, decay),
        }
    }

    /// Whether the local steps of one round differ in size.
    pub fn varies_within_a_round(&self) -> bool {
        self.decay != 0.0 && self.clock != Clock::Round
    }
}

/// The step when none is given: geometric decay from `first` to `first · shrink` over `rounds`.
pub fn automatic_step(first: f64, shrink: f64, round: u64, rounds: u64) -> f64 {
    first * libm::exp(libm::log(shrink) * (round as f64 / rounds as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_clock_counts_its_own_time() {
        let at = |clock| Step { alpha: 6.0, decay: 1.0, offset: 1.0, clock }.at(2, 3, 10);
        assert_eq!([at(Clock::RoundPlusStep), at(Clock::Round), at(Clock::Sample)], [1.0, 2.0, 0.25]);
    }

    #[test]
    fn the_automatic_step_decays_geometrically() {
        assert_eq!(automatic_step(2.0, 0.01, 0, 100), 2.0);
        assert!((automatic_step(2.0, 0.01, 50, 100) - 0.2).abs() < 1e-15);
    }
}
