//! The one spelling of each label.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::number::{Mark, respell};
use crate::text::trim;

/// The spelling under which tables store a label.
///
/// `3.0`, `+3` and `3e+00` are `3`, `0.50` is `0.5`, and `TRUE` is `true`. Digits alone are never changed, so `007`
/// is not `7`, and an id of any length stays exact.
pub fn canonical_label(label: &str) -> String {
    canonical(label, Mark::Point, false).1.into_owned()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Integer,
    Fraction,
    /// An integer so large that this spelling of it has probably lost digits.
    Rounded,
}

/// `1,000` and `12e3` may be a cell of a grid and a hash, so they count as numbers only `among_numbers`.
pub(crate) fn canonical(label: &str, mark: Mark, among_numbers: bool) -> (Kind, Cow<'_, str>) {
    let label = trim(label);
    if let Some((kind, number)) = number(label, mark, among_numbers) {
        return (kind, number.map_or(label.into(), Cow::Owned));
    }
    let text = match ["true", "false"].into_iter().find(|word| label.eq_ignore_ascii_case(word)) {
        Some(word) => word.into(),
        None if label.contains('\r') || !is_nfc(label) => {
            label.replace("\r\n", "\n").replace('\r', "\n").nfc().collect()
        }
        None => label.into(),
    };
    (Kind::Text, text)
}

/// The kind of number that a label is, and its new spelling if it gets one.
fn number(label: &str, mark: Mark, among_numbers: bool) -> Option<(Kind, Option<String>)> {
    /// Above this, a float no longer tells neighbouring integers apart.
    const EXACT_FLOATS: f64 = (1u64 << 53) as f64;
    /// From here on, spreadsheets save an integer as `1.23457E+11`.
    const SPREADSHEET_ROUNDS: f64 = 1e11;

    let mut plain = Vec::new();
    // An East Asian keyboard types 12 as １２.
    let is_full_width = label.chars().all(|letter| matches!(letter, '０'..='９' | '－' | '．'));
    let label: Cow<str> = if is_full_width { label.nfkc().collect() } else { label.into() };
    let spelling = respell(label.as_bytes(), mark, &mut plain)?;
    let plain = String::from_utf8(plain).ok()?;
    let unsigned = plain.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, ""));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let bare_exponent = whole == mantissa && exponent.starts_with(|first: char| first.is_ascii_digit());
    let padded = whole.len() > 1 && whole.starts_with('0');
    if spelling.percent || padded || ((spelling.grouped || bare_exponent) && !among_numbers) {
        return None;
    }
    if whole == unsigned {
        return Some((Kind::Integer, Some(if whole == "0" { whole.to_owned() } else { plain })));
    }
    // Adding zero turns −0 into 0.
    let value = plain.parse::<f64>().ok().filter(|value| value.is_finite())? + 0.0;
    let unwritten_digits = exponent.parse().is_ok_and(|exponent: usize| exponent > fraction.len());
    Some(if value.abs() >= EXACT_FLOATS || (unwritten_digits && value.abs() >= SPREADSHEET_ROUNDS) {
        (Kind::Rounded, None)
    } else if value.fract() == 0.0 {
        (Kind::Integer, Some(value.to_string()))
    } else {
        (Kind::Fraction, Some(value.to_string()))
    })
}
