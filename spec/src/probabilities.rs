//! The one rule for probabilities that were rounded when they were written down.

/// However many entries there are, a sum this far from 1 is more likely a missing or repeated entry than rounding.
const MOST_ROUNDING: f64 = 0.045;
const FINEST_DECIMALS: i32 = 6;

/// Scales probabilities to sum to 1, if the way that they were rounded explains why they do not.
///
/// Each non-zero entry may be off by what its last decimal hides, so 0.33 or 0.333 three times passes and 0.3 three
/// times does not. A sum within 1e-12 of 1 leaves every bit alone.
///
/// # Errors
///
/// The sum, with `row` untouched, if rounding does not explain it or an entry is negative or not finite.
pub fn normalise(row: &mut [f64]) -> Result<(), f64> {
    let sum: f64 = row.iter().sum();
    let gap = (sum - 1.0).abs();
    if !sum.is_finite() || row.iter().any(|&p| p < 0.0) {
        return Err(sum);
    }
    if gap <= 1e-12 {
        return Ok(());
    }
    if gap > rounding(row).min(MOST_ROUNDING) + 1e-12 {
        return Err(sum);
    }
    row.iter_mut().for_each(|p| *p /= sum);
    Ok(())
}

/// How far rounding can have moved the sum.
fn rounding(row: &[f64]) -> f64 {
    let written = || row.iter().copied().filter(|&p| p > 0.0);
    if written().all(|p| has_decimals(p, 2)) {
        return written().count() as f64 * 0.005;
    }
    // Three quarters of a unit, as people also cut digits off: 0.166 six times.
    let decimals = |p| (3..FINEST_DECIMALS).find(|&n| has_decimals(p, n)).unwrap_or(FINEST_DECIMALS);
    written().map(|p| 0.75 / scale(decimals(p))).sum()
}

/// Allows for a trip through single precision.
fn has_decimals(p: f64, decimals: i32) -> bool {
    let scaled = p * scale(decimals);
    (scaled - scaled.round()).abs() <= 1e-7 * scaled
}

fn scale(decimals: i32) -> f64 {
    (0..decimals).map(|_| 10.0).product()
}
