//! A series as SVG paths, thinned so that their length depends on the picture's size and not on the data's.

use std::collections::HashSet;

use super::axis::Ruler;
use super::{Chart, Mark, Series};

/// With more markers than this, they are drawn small and those that overlap are dropped.
const CROWD: usize = 300;

/// The plotting area, in pixels, and the axes along its sides.
pub(super) struct Plot {
    pub x: Ruler,
    pub y: Ruler,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

impl Plot {
    pub fn across(&self, x: f64) -> f64 {
        self.left + self.x.fraction(x) * (self.right - self.left)
    }

    pub fn down(&self, y: f64) -> f64 {
        self.bottom - self.y.fraction(y) * (self.bottom - self.top)
    }
}

/// A point in pixels.
#[derive(Clone, Copy)]
struct Spot {
    x: f64,
    y: f64,
    /// The top and the bottom of its range.
    range: Option<[f64; 2]>,
}

/// The path data of a series; a part that it lacks is empty.
#[derive(Default)]
pub(super) struct Paths {
    pub band: String,
    pub line: String,
    pub bars: String,
    pub markers: String,
}

impl Paths {
    pub fn of(series: &Series, shape: usize, chart: &Chart, plot: &Plot) -> Self {
        // A point with an x but no y to show stays as a gap, where a line breaks.
        let placed = series.points.iter().filter(|point| chart.x.scale.shows(point.x)).map(|point| {
            let x = plot.across(point.x);
            let range = point.range.filter(|ends| !ends.iter().any(|end| end.is_nan()));
            let range = range.map(|[low, high]| [plot.down(high), plot.down(low)]);
            (x, chart.shows(point).then(|| Spot { x, y: plot.down(point.y), range }))
        });
        let mut paths = Self::default();
        if matches!(series.mark, Mark::Scatter | Mark::Joined) {
            paths.add_markers(&placed.clone().filter_map(|(_, spot)| spot).collect::<Vec<_>>(), shape);
        }
        if series.mark != Mark::Scatter {
            for stretch in stretches(placed.collect()) {
                match stretch.as_slice() {
                    _ if series.mark == Mark::Joined => paths.add_line(&stretch),
                    [_] => paths.add_markers(&stretch, shape),
                    _ => {
                        paths.add_line(&stretch);
                        paths.add_band(&stretch);
                    }
                }
            }
        }
        paths
    }

    /// A sample of the series for the legend, centred on `x` and `y`.
    pub fn swatch(series: &Series, shape: usize, x: f64, y: f64) -> Self {
        let mut paths = Self::default();
        let ends = [x - 10.0, x + 10.0].map(|x| Spot { x, y, range: Some([y - 4.5, y + 4.5]) });
        if series.mark != Mark::Scatter {
            paths.add_line(&ends);
        }
        if matches!(series.mark, Mark::Scatter | Mark::Joined) {
            paths.add_markers(&[Spot { x, y, range: None }], shape);
        } else if series.points.iter().any(|point| point.range.is_some()) {
            paths.add_band(&ends);
        }
        paths
    }

    fn add_line(&mut self, spots: &[Spot]) {
        self.line += &polyline(spots.iter().map(|spot| (spot.x, spot.y)));
    }

    fn add_band(&mut self, spots: &[Spot]) {
        for banded in spots.split(|spot| spot.range.is_none()).filter(|banded| banded.len() > 1) {
            let edge = |side: usize| banded.iter().filter_map(move |spot| Some((spot.x, spot.range?[side])));
            self.band += &(polyline(edge(0).chain(edge(1).rev())) + "z");
        }
    }

    fn add_markers(&mut self, spots: &[Spot], shape: usize) {
        let crowded = spots.len() > CROWD;
        let (radius, cap) = if crowded { (1.8, 0.0) } else { (2.8, 2.5) };
        let outline = outline(shape, radius);
        let mut taken = HashSet::new();
        for &Spot { x, y, range } in spots {
            if crowded && !taken.insert([x, y].map(|pixels| (pixels / 2.5) as u16)) {
                continue;
            }
            self.markers += &format!("M{x:.1} {y:.1}{outline}");
            if let Some([top, bottom]) = range {
                self.bars += &format!("M{x:.1} {top:.1}V{bottom:.1}");
                for end in [top, bottom].into_iter().filter(|_| !crowded) {
                    self.bars += &format!("M{:.1} {end:.1}h{}", x - cap, 2.0 * cap);
                }
            }
        }
    }
}

/// The unbroken stretches of a line, with at most two spots in each column of pixels.
fn stretches(mut placed: Vec<(f64, Option<Spot>)>) -> Vec<Vec<Spot>> {
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let columns: Vec<Vec<Spot>> = placed
        .chunk_by(|a, b| a.0 as u16 == b.0 as u16)
        .map(|column| extremes(column.iter().filter_map(|&(_, spot)| spot)))
        .collect();
    columns.split(Vec::is_empty).map(<[_]>::concat).filter(|stretch| !stretch.is_empty()).collect()
}

/// The highest and the lowest spot from left to right, so that no spike is lost, with a range that covers all.
fn extremes(spots: impl Iterator<Item = Spot> + Clone) -> Vec<Spot> {
    let by_height = |a: &Spot, b: &Spot| a.y.total_cmp(&b.y);
    let range = spots.clone().filter_map(|spot| spot.range).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    let ends = spots.clone().min_by(by_height).into_iter().chain(spots.max_by(by_height));
    let mut kept: Vec<Spot> = ends.map(|spot| Spot { range, ..spot }).collect();
    kept.sort_by(|a, b| a.x.total_cmp(&b.x));
    kept.dedup_by(|a, b| (a.x, a.y) == (b.x, b.y));
    kept
}

fn polyline(corners: impl Iterator<Item = (f64, f64)>) -> String {
    corners.enumerate().map(|(index, (x, y))| format!("{}{x:.1} {y:.1}", if index == 0 { 'M' } else { 'L' })).collect()
}

/// A marker around the current point. Shapes keep series apart when printed in grey.
fn outline(shape: usize, radius: f64) -> String {
    let polygon = |corners: &[(f64, f64)]| {
        let mut from = (0.0, 0.0);
        let steps = corners.iter().enumerate().map(|(index, &(x, y))| {
            let (dx, dy) = ((x - from.0) * radius, (y - from.1) * radius);
            from = (x, y);
            format!("{}{dx:.1} {dy:.1}", if index == 0 { 'm' } else { 'l' })
        });
        steps.collect::<String>() + "z"
    };
    match shape % 5 {
        0 => format!("m-{radius} 0a{radius} {radius} 0 1 0 {0} 0a{radius} {radius} 0 1 0-{0} 0", 2.0 * radius),
        1 => polygon(&[(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)]),
        2 => polygon(&[(0.0, -1.4), (1.25, 0.8), (-1.25, 0.8)]),
        3 => polygon(&[(0.0, -1.3), (1.3, 0.0), (0.0, 1.3), (-1.3, 0.0)]),
        _ => polygon(&[(0.0, 1.4), (1.25, -0.8), (-1.25, -0.8)]),
    }
}
