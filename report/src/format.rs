//! Numbers as people read them.

use std::ops::Range;

/// Magnitudes that are written without an exponent.
const PLAIN: Range<f64> = 1e-3..1e7;

/// A whole number in full, and any other to four significant digits: `1,200`, `0.04217`, `3.100e-7`.
pub fn number(value: f64) -> String {
    if is_whole(value) {
        let sign = if value < 0.0 { "-" } else { "" };
        format!("{sign}{}", count(value.abs() as u64))
    } else {
        significant(value, 4)
    }
}

/// `value` to so many significant digits, with an exponent if it is very small or very large.
pub fn significant(value: f64, digits: usize) -> String {
    let after_first = digits.saturating_sub(1);
    if value == 0.0 {
        return "0".to_owned();
    }
    let scientific = format!("{value:.after_first$e}");
    // Rounding may carry into the next power of ten, which takes one decimal fewer.
    match scientific.parse::<f64>() {
        Ok(rounded) if PLAIN.contains(&rounded.abs()) => format!("{value:.*}", decimals(rounded, digits)),
        _ => scientific,
    }
}

/// A count with thousands separators: `1,234,567`.
pub fn count(value: u64) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", count(thousands), value % 1000),
    }
}

/// A count and a noun that takes an `s` in the plural: `1 agent`, `1,000 agents`.
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// A large amount in a few characters: `950`, `12.5k`, `3.20M`.
pub fn compact(value: f64) -> String {
    in_thousands(value, &["", "k", "M", "G", "T", "P"])
}

/// A size in decimal units: `512 B`, `1.28 MB`.
pub fn bytes(value: u64) -> String {
    in_thousands(value as f64, &[" B", " kB", " MB", " GB", " TB", " PB"])
}

/// A length of time: `310 µs`, `1.25 s`, `3 min 20 s`, `2 h 5 min`.
pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        _ if seconds == 0.0 => "0 s".to_owned(),
        0..60 => in_thousands(seconds * 1e6, &[" µs", " ms", " s"]),
        whole @ 60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", count(whole / 3600), whole % 3600 / 60),
    }
}

fn in_thousands(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let digits = if unit == 0 && is_whole(value) { number(value) } else { significant(value, 3) };
    format!("{digits}{}", units[unit])
}

fn is_whole(value: f64) -> bool {
    value.fract() == 0.0 && value.abs() < 1e15
}

/// The power of ten of the first digit.
pub(crate) fn exponent(value: f64) -> i32 {
    value.abs().log10().floor() as i32
}

fn decimals(value: f64, digits: usize) -> usize {
    (digits as i32 - 1 - exponent(value)).max(0) as usize
}

/// One way to write all the numbers of a column, so that their points line up where their sizes allow.
pub(crate) fn for_column(values: &[f64]) -> impl Fn(f64) -> String + use<> {
    let sizes = || values.iter().map(|value| value.abs()).filter(|size| size.is_normal());
    let (least, most) = (sizes().fold(f64::MAX, f64::min), sizes().fold(0.0, f64::max));
    let whole = sizes().all(is_whole);
    let shared = (!whole && PLAIN.contains(&most) && least >= 1e-5 && least >= most * 1e-4)
        .then(|| decimals(most, 4).max(decimals(least, 2)));
    move |value| match shared {
        Some(decimals) => format!("{:.decimals$}", value + 0.0),
        None if whole => number(value),
        None => significant(value, 4),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits_at_any_size() {
        let values = [0.0, -0.0, -1200.0, 0.042171, 9.99996, 123456.7, 3.1e-7, -1e300, f64::NAN, f64::NEG_INFINITY];
        let expected = ["0", "0", "-1,200", "0.04217", "10.00", "123457", "3.100e-7", "-1.000e300", "NaN", "-inf"];
        assert_eq!(values.map(number), expected);
    }

    #[test]
    fn amounts_take_the_nearest_unit() {
        assert_eq!([0, 512, 999_999, 1_280_000].map(bytes), ["0 B", "512 B", "1.00 MB", "1.28 MB"]);
        assert_eq!([950.0, 12_500.0, 0.25].map(compact), ["950", "12.5k", "0.250"]);
        let expected = ["0 s", "310 µs", "1.25 s", "1 min 0 s", "2 h 5 min"];
        assert_eq!([0.0, 310e-6, 1.25, 59.7, 7500.0].map(duration), expected);
        assert_eq!(count(1_002_003), "1,002,003");
    }

    #[test]
    fn a_column_shares_decimals_unless_that_would_hide_a_value() {
        let written = |values: [f64; 3]| values.map(for_column(&values));
        assert_eq!(written([12.5, -0.25, 3.0]), ["12.50", "-0.25", "3.00"]);
        assert_eq!(written([5000.5, 2e-6, 0.0]), ["5000", "2.000e-6", "0"]);
        assert_eq!(written([2000.0, 3.0, f64::NAN]), ["2,000", "3", "NaN"]);
    }
}
