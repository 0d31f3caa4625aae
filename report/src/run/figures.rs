//! The charts of a run's page.

use maud::Markup;

use crate::chart::{Axis, Chart, Colour, Mark, Point, Series};
use crate::page::figure;
use crate::{HistoryPoint, RunResult, RunView};

/// About as many markers as a reader can tell apart.
const DISTINCT_MARKERS: usize = 2000;
const CURVE_POINTS: usize = 4096;

/// Those charts that the run has the data for.
pub(super) fn figures(view: &RunView) -> Vec<Markup> {
    let mut figures = Vec::new();
    figures.extend(
        by_round(view.history, "Error", "relative error", |point| point.relative_error)
            .map(|chart| figure(&chart, "The distance from the exact answer, ‖θ − θ*‖ / ‖θ*‖.")),
    );
    figures.extend(
        by_round(view.history, "Update size", "update size", |point| Some(point.update_size))
            .map(|chart| figure(&chart, "How far each round moved the average.")),
    );
    let result = view.result;
    let intervals = if result.interval.is_some() { " With 95% intervals." } else { "" };
    let captioned = |chart: Chart, caption: &str| figure(&chart, &format!("{caption}{intervals}"));
    match &result.theta_star {
        _ if result.theta.is_empty() => {}
        Some(exact) => figures.extend([
            captioned(against_exact(result, exact), "A point for each coordinate; on the dashed line they agree."),
            captioned(differences(result, exact), "Where the remaining error lies."),
        ]),
        None => figures.push(captioned(learned(result), "The exact answer is not known to this run.")),
    }
    figures
}

fn by_round(
    history: &[HistoryPoint],
    title: &str,
    label: &str,
    value: fn(&HistoryPoint) -> Option<f64>,
) -> Option<Chart> {
    // Round 0 is the starting point, which has no place on a log axis.
    let rounds = history.iter().filter(|point| point.round > 0);
    let series = Series::new("", Mark::Line, rounds.filter_map(|point| Some((point.round as f64, value(point)?))));
    let chart = Chart::new(format!("{title} by round"), Axis::log("round").whole(), Axis::log(label));
    (!series.points.is_empty()).then(|| chart.with(series))
}

/// Coordinate `index` of θ and its interval, less `origin`, placed at `x`.
fn coordinate(result: &RunResult, index: usize, x: f64, origin: f64) -> Option<Point> {
    let interval = result.interval.as_ref().and_then(|intervals| intervals.get(index));
    Some(Point { x, y: result.theta.get(index)? - origin, range: interval.map(|ends| ends.map(|end| end - origin)) })
}

fn reference(ends: [(f64, f64); 2]) -> Series {
    Series::new("", Mark::Dashed, ends).coloured(Colour::Neutral)
}

fn against_exact(result: &RunResult, exact: &[f64]) -> Chart {
    let ends = [f64::min, f64::max].map(|pick| exact.iter().copied().fold(f64::NAN, pick));
    let points = exact.iter().enumerate().filter_map(|(index, &exact)| coordinate(result, index, exact, 0.0));
    Chart::new("Learned against exact", Axis::linear("exact"), Axis::linear("learned"))
        .with(reference(ends.map(|end| (end, end))))
        .with(Series::new("", Mark::Scatter, points))
}

fn differences(result: &RunResult, exact: &[f64]) -> Chart {
    let (axis, series) = along_coordinates(exact.len(), |index| coordinate(result, index, index as f64, exact[index]));
    let last = series.points.last().map_or(0.0, |point| point.x);
    Chart::new("Error by coordinate", axis, Axis::linear("learned − exact"))
        .with(reference([(-0.5, 0.0), (last + 0.5, 0.0)]))
        .with(series)
}

fn learned(result: &RunResult) -> Chart {
    let (axis, series) = along_coordinates(result.theta.len(), |index| coordinate(result, index, index as f64, 0.0));
    Chart::new("Learned values", axis, Axis::linear("learned")).with(series)
}

/// A marker for each coordinate or, where they would merge into a blot, a curve through them in rising order.
fn along_coordinates(count: usize, point: impl Fn(usize) -> Option<Point>) -> (Axis, Series) {
    if count <= DISTINCT_MARKERS {
        return (Axis::linear("coordinate").whole(), Series::new("", Mark::Scatter, (0..count).filter_map(point)));
    }
    let mut rising: Vec<usize> = (0..count).collect();
    let height = |&index: &usize| point(index).map_or(f64::NAN, |point| point.y);
    rising.sort_unstable_by(|a, b| height(a).total_cmp(&height(b)));
    // The curve only rises, so its ends and a few points for each pixel say it all.
    let (last, stride) = (count - 1, count.div_ceil(CURVE_POINTS));
    let ranks = (0..last).step_by(stride).chain([last]);
    let ranked = ranks.filter_map(|rank| Some(Point { x: 100.0 * rank as f64 / last as f64, ..point(rising[rank])? }));
    (Axis::linear("percentile of the coordinates"), Series::new("", Mark::Line, ranked))
}
