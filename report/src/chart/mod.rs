//! Charts as SVG, for pages and for papers.
//!
//! A chart takes any numbers. Points that its axes cannot show (NaN, infinite, or not positive on a log axis) are left
//! out and counted, and a long series is thinned to what the picture can resolve.
//!
//! ```
//! use fedsa_report::chart::{Axis, Chart, Mark, Point, Series};
//!
//! let errors = [(1.0, 0.5), (10.0, 0.16), (100.0, 0.05)].map(|(x, y)| Point::new(x, y).within(0.8 * y, 1.2 * y));
//! let chart = Chart::new("Error", Axis::log("round"), Axis::log("relative error"))
//!     .with(Series::new("corrected", Mark::Line, errors));
//! assert!(chart.standalone().contains("corrected"));
//! ```

mod axis;
mod draw;
mod marks;
#[cfg(test)]
mod tests;

use maud::Markup;

/// How values are spaced along an axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// Equal differences take equal room.
    #[default]
    Linear,
    /// Equal ratios take equal room.
    Log,
}

/// An axis. Its range and ticks follow from the data.
#[derive(Clone, Debug, Default)]
pub struct Axis {
    /// What it measures.
    pub label: String,
    /// How values are spaced.
    pub scale: Scale,
    /// It counts something, so only whole numbers get a tick.
    pub whole: bool,
}

impl Axis {
    /// A linear axis.
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), scale: Scale::Linear, whole: false }
    }

    /// A logarithmic axis.
    pub fn log(label: impl Into<String>) -> Self {
        Self { scale: Scale::Log, ..Self::linear(label) }
    }

    /// The same axis with ticks at whole numbers only.
    pub fn whole(self) -> Self {
        Self { whole: true, ..self }
    }
}

/// A point of a series.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    /// The position along the horizontal axis.
    pub x: f64,
    /// The value there.
    pub y: f64,
    /// `[low, high]` around `y`: a band along a line, an error bar on a marker.
    pub range: Option<[f64; 2]>,
}

impl Point {
    /// A point with no range.
    pub fn new(x: f64, y: f64) -> Self {
        Self { x, y, range: None }
    }

    /// The same point with a range, such as a 95% interval.
    pub fn within(self, low: f64, high: f64) -> Self {
        Self { range: Some([low, high]), ..self }
    }
}

impl From<(f64, f64)> for Point {
    fn from((x, y): (f64, f64)) -> Self {
        Self::new(x, y)
    }
}

/// How a series is drawn. Lines join their points from left to right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mark {
    /// A solid line, with ranges as a band.
    #[default]
    Line,
    /// A dashed line, with ranges as a band: for bounds, fits and predictions.
    Dashed,
    /// Markers, with ranges as error bars.
    Scatter,
    /// Markers and error bars joined by a line.
    Joined,
}

/// The colour of a series, which also picks the shape of its markers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Colour {
    /// The palette's first for the first such series, and so on.
    #[default]
    Next,
    /// This one of the palette's [`COLOURS`], which repeat: for a fit in the colour of its data.
    Palette(usize),
    /// Grey, for a reference line.
    Neutral,
}

/// How many series a chart can tell apart by colour.
pub const COLOURS: usize = 8;

/// Points that are drawn alike.
#[derive(Clone, Debug, Default)]
pub struct Series {
    /// Its entry in the legend; empty for none.
    pub label: String,
    /// How it is drawn.
    pub mark: Mark,
    /// Its colour.
    pub colour: Colour,
    /// Its points, in any order.
    pub points: Vec<Point>,
}

impl Series {
    /// A series in the next colour, from [`Point`]s or `(x, y)` pairs.
    pub fn new(label: impl Into<String>, mark: Mark, points: impl IntoIterator<Item = impl Into<Point>>) -> Self {
        Self { label: label.into(), mark, colour: Colour::Next, points: points.into_iter().map(Into::into).collect() }
    }

    /// The same series in a chosen colour.
    pub fn coloured(self, colour: Colour) -> Self {
        Self { colour, ..self }
    }
}

/// Series on a pair of axes.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    /// The picture's name. It is not drawn, as a page or a paper sets its own caption.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The series, later ones on top.
    pub series: Vec<Series>,
}

impl Chart {
    /// A chart with no series yet.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, series: Vec::new() }
    }

    /// The same chart with one more series.
    pub fn with(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }

    /// An `<svg>` element that takes the width and the light or dark colours of a [`page`](crate::page).
    pub fn inline(&self) -> Markup {
        draw::svg(self, draw::Medium::Page)
    }

    /// An SVG file on white. It uses no style sheet, so editors and PDF converters show it as browsers do.
    pub fn standalone(&self) -> String {
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", draw::svg(self, draw::Medium::File).into_string())
    }

    /// How many points the axes cannot show.
    pub fn points_left_out(&self) -> usize {
        self.points().filter(|point| !self.shows(point)).count()
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn shows(&self, point: &Point) -> bool {
        self.x.scale.shows(point.x) && self.y.scale.shows(point.y)
    }
}
