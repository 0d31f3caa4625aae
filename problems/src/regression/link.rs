//! From scores to probabilities, with the same bits on every machine.
//!
//! The platform's `exp` is not portable, and `libm`'s branches on its argument's size, which took a third of a step.

use std::f64::consts::LN_2;

const PARTS: usize = 64;
/// 2^(i/64), summed from its series at compile time.
static ROOTS: [f64; PARTS] = {
    let (mut roots, mut i) = ([1.0; PARTS], 0);
    while i < PARTS {
        let mut term = 20;
        while term > 0 {
            roots[i] = 1.0 + roots[i] * (LN_2 * i as f64 / PARTS as f64) / term as f64;
            term -= 1;
        }
        i += 1;
    }
    roots
};

/// eˣ, with a relative error under 3e-16·(2 + |x|). It levels off beyond ±700, and keeps NaN.
#[inline(always)]
fn exp(x: f64) -> f64 {
    // Adding this rounds to a whole number, which then stands in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let scaled = x.clamp(-700.0, 700.0) * (PARTS as f64 / LN_2);
    let rounded = scaled + ROUNDER;
    let (whole, r) = (rounded.to_bits(), (scaled - (rounded - ROUNDER)) * (LN_2 / PARTS as f64));
    let power = f64::from_bits(ROOTS[whole as usize % PARTS].to_bits().wrapping_add((whole / PARTS as u64) << 52));
    let r2 = r * r;
    power * ((1.0 + r) + r2 * (0.5 + r * (1.0 / 6.0)) + r2 * r2 * (1.0 / 24.0 + r * (1.0 / 120.0)))
}

/// The probability of the positive class.
#[inline(always)]
pub fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + exp(-score))
}

/// Turns the classes' scores into their probabilities.
#[inline(always)]
pub fn softmax(scores: &mut [f64]) {
    let top = scores.iter().fold(f64::NEG_INFINITY, |top, &score| if score > top { score } else { top });
    scores.iter_mut().for_each(|score| *score = exp(*score - top));
    let inverse = 1.0 / scores.iter().sum::<f64>();
    scores.iter_mut().for_each(|score| *score *= inverse);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_as_accurate_as_stated() {
        for x in (-70_000..=70_000).map(|n| f64::from(n) / 100.003) {
            assert!((exp(x) / libm::exp(x) - 1.0).abs() < 3e-16 * (2.0 + x.abs()), "{x}");
        }
        assert_eq!(exp(0.0), 1.0);
    }

    #[test]
    fn extreme_scores_stay_probabilities() {
        assert!(sigmoid(1e9) == 1.0 && (0.0..1e-300).contains(&sigmoid(-1e9)) && sigmoid(f64::NAN).is_nan());
    }
}
