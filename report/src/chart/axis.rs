//! The range of an axis, and round values to mark along it.

use std::ops::RangeInclusive;

use super::{Axis, Scale};
use crate::format::{self, exponent};

/// Beyond this, the width of a padded linear range would overflow.
const LARGEST: f64 = 1e307;
/// The share of the data's range that is left free at each end.
const PADDING: f64 = 0.05;
const MOST_TICKS: f64 = 7.0;
/// Powers of ten of the tick labels that are written out in full.
const PLAIN: RangeInclusive<i32> = -3..=5;

impl Scale {
    pub(super) fn shows(self, value: f64) -> bool {
        value.abs() <= LARGEST && (self == Self::Linear || value > 0.0)
    }

    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.max(0.0).log10(),
        }
    }
}

/// A labelled value: `text`, then `power` raised if there is one.
pub(super) struct Tick {
    pub value: f64,
    pub text: String,
    pub power: Option<i32>,
}

impl Tick {
    /// `digits` × 10^`power`, either in full or as a multiple of a power of ten.
    fn new(digits: i64, power: i32, plain: bool) -> Self {
        // Parsing gives the nearest float at any power, which multiplying does not.
        let value: f64 = format!("{digits}e{power}").parse().unwrap_or(f64::NAN);
        let scientific = format!("{value:e}");
        let (text, power) = match scientific.split_once('e') {
            Some((mantissa, power)) if !plain && digits != 0 => {
                (if mantissa == "1" { "10".to_owned() } else { format!("{mantissa}×10") }, power.parse().ok())
            }
            _ if power >= 0 || digits == 0 => (format::number(value), None),
            _ => (format!("{value:.*}", power.unsigned_abs() as usize), None),
        };
        Self { value, text: text.replace('-', "−"), power }
    }

    /// The label's length, in full-size characters.
    pub fn length(&self) -> f64 {
        self.text.chars().count() as f64 + self.power.map_or(0.0, |power| 0.75 * power.to_string().len() as f64)
    }
}

/// An axis fitted to data.
pub(super) struct Ruler {
    scale: Scale,
    /// The ends, after the scale is applied.
    low: f64,
    high: f64,
    pub ticks: Vec<Tick>,
}

impl Ruler {
    /// Covers those of `values` that the axis can show. With none, it has no ticks.
    pub fn fit(axis: &Axis, values: impl Iterator<Item = f64>) -> Self {
        let scale = axis.scale;
        let (least, most) = values
            .filter(|&value| scale.shows(value))
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), value| (least.min(value), most.max(value)));
        if least > most {
            return Self { scale, low: 0.0, high: 1.0, ticks: Vec::new() };
        }
        let (low, high) = (scale.apply(least), scale.apply(most));
        let size = least.abs().max(most.abs());
        let flat = most - least <= size * 1e-9;
        let padding = match scale {
            Scale::Log if flat => 0.5,
            Scale::Linear if size < 1.0 / LARGEST => 1.0,
            Scale::Linear if flat => size * 0.5,
            _ => (high - low) * PADDING,
        };
        let mut ruler = Self { scale, low: low - padding, high: high + padding, ticks: Vec::new() };
        ruler.ticks = match scale {
            Scale::Linear => even_ticks(ruler.low, ruler.high, axis.whole),
            Scale::Log => ruler.log_ticks(axis.whole),
        };
        ruler
    }

    /// Where `value` lies, from 0 to 1. Values beyond an end lie at that end.
    pub fn fraction(&self, value: f64) -> f64 {
        ((self.scale.apply(value) - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// The unlabelled 2, 3, … 9 of each decade, on a log axis that has room for them.
    pub fn minor_ticks(&self) -> Vec<f64> {
        if self.scale == Scale::Linear || self.ticks.is_empty() || self.high - self.low > MOST_TICKS {
            return Vec::new();
        }
        self.multiples(&[2, 3, 4, 5, 6, 7, 8, 9]).map(|(digit, power)| digit as f64 * 10f64.powi(power)).collect()
    }

    /// Each digit × 10^power that lies on a log axis.
    fn multiples(&self, digits: &[i64]) -> impl Iterator<Item = (i64, i32)> {
        (self.low.floor() as i32..=self.high.floor() as i32)
            .flat_map(move |power| digits.iter().map(move |&digit| (digit, power)))
            .filter(|&(digit, power)| (self.low..=self.high).contains(&((digit as f64).log10() + f64::from(power))))
    }

    fn log_ticks(&self, whole: bool) -> Vec<Tick> {
        let decades = self.high - self.low;
        let stride = if decades > MOST_TICKS { round_step(decades / MOST_TICKS) } else { (1, 0) };
        let stride = stride.0 as i32 * 10i32.pow(stride.1.unsigned_abs());
        let digits: &[i64] = if decades > 2.3 { &[1] } else { &[1, 2, 5] };
        let marked: Vec<_> =
            self.multiples(digits).filter(|&(_, power)| power % stride == 0 && (power >= 0 || !whole)).collect();
        if marked.len() < 3 && decades < 1.5 {
            return even_ticks(10f64.powf(self.low), 10f64.powf(self.high), whole);
        }
        let plain = marked.iter().all(|(_, power)| (-2..=4).contains(power));
        let ticks = marked.into_iter().map(|(digit, power)| Tick::new(digit, power, plain));
        ticks.filter(|tick| tick.value.is_normal()).collect()
    }
}

/// The least of 1, 2 and 5 times a power of ten that is at least `size`, as that digit and power.
fn round_step(size: f64) -> (i64, i32) {
    let power = exponent(size);
    let leading = 10f64.powf(size.log10() - f64::from(power));
    [1, 2, 5].into_iter().find(|&digit| digit as f64 >= leading).map_or((1, power + 1), |digit| (digit, power))
}

fn even_ticks(low: f64, high: f64, whole: bool) -> Vec<Tick> {
    let least_step = if whole { 1.0 } else { f64::MIN_POSITIVE };
    let (digit, power) = round_step(((high - low) / MOST_TICKS).max(least_step));
    let step = Tick::new(digit, power, false).value;
    let plain = PLAIN.contains(&exponent(low.abs().max(high.abs())));
    ((low / step).ceil() as i64..=(high / step).floor() as i64)
        .map(|multiple| Tick::new(multiple * digit, power, plain))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, low: f64, high: f64) -> String {
        let label = |tick: &Tick| tick.power.map_or(tick.text.clone(), |power| format!("{}^{power}", tick.text));
        Ruler::fit(&axis, [low, high].into_iter()).ticks.iter().map(label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn linear_ticks_are_round_and_distinct() {
        let linear = |low, high| labels(Axis::linear(""), low, high);
        assert_eq!(linear(-0.2, 0.8), "−0.2 0 0.2 0.4 0.6 0.8");
        assert_eq!(linear(0.0, 2000.0), "0 500 1,000 1,500 2,000");
        assert_eq!(linear(100.001, 100.004), "100.0010 100.0015 100.0020 100.0025 100.0030 100.0035 100.0040");
        assert_eq!(linear(-1e300, 1e300), "−1×10^300 −5×10^299 0 5×10^299 10^300");
        assert_eq!(linear(0.0, 0.0), "−1.0 −0.5 0 0.5 1.0");
        assert_eq!(labels(Axis::linear("").whole(), 1.0, 2.0), "1 2");
    }

    #[test]
    fn log_ticks_suit_the_number_of_decades() {
        let log = |low, high| labels(Axis::log(""), low, high);
        assert_eq!(log(1.0, 2000.0), "1 10 100 1,000");
        assert_eq!(log(1e-4, 0.5), "10^-4 10^-3 10^-2 10^-1");
        assert_eq!(log(1.0, 50.0), "1 2 5 10 20 50");
        assert_eq!(log(0.3, 0.4), "0.30 0.32 0.34 0.36 0.38 0.40");
        assert_eq!(log(1e-300, 1e300), "10^-300 10^-200 10^-100 10^0 10^100 10^200 10^300");
    }
}
