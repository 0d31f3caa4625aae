//! Which figures a sweep gets, and what is in them.

use std::collections::{BTreeMap, HashMap};

use fedsa_report::chart::{Axis, COLOURS, Chart, Colour, Mark, Point, Scale, Series};
use serde_json::Value;

use super::cell::ALONE;
use super::grid::Grid;
use super::statistics::log_slope;
use super::summary::CurvePoint;
use super::tables::plain;
use super::{Estimate, SettingSummary, SweepSummary};

/// The most figures of one kind. A larger grid has the rest in its tables.
const PANELS: usize = 6;
const ERROR: &str = "squared_error";
const ERROR_LABEL: &str = "mean squared error";
/// In the order of [`CurvePoint::spent`].
const SPENDINGS: [&str; 4] = ["rounds", "samples", "bytes", "seconds"];
const SCORES: [&str; 5] = ["return", "loss", "accuracy", "holdout_loss", "holdout_accuracy"];
/// A predicted limit this far below every measured error would only squash the figure.
const NEGLIGIBLE: f64 = 1e-4;

pub(super) struct Figure {
    /// The file's stem.
    pub name: String,
    pub section: &'static str,
    pub caption: String,
    pub chart: Chart,
}

/// The settings, in groups that differ only along `axis`.
fn groups(grid: &Grid, axis: usize) -> Vec<Vec<usize>> {
    let (mut groups, mut numbers) = (Vec::<Vec<usize>>::new(), HashMap::new());
    let stride: usize = grid.axes[axis + 1..].iter().map(|axis| axis.values.len()).product();
    for (number, &setting) in grid.settings.iter().enumerate() {
        let rest = setting.combination - stride * grid.position(setting, axis);
        if groups.len() < PANELS * COLOURS {
            numbers.entry(rest).or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
        }
        numbers.get(&rest).into_iter().for_each(|&group| groups[group].push(number));
    }
    groups
}

/// The curves that get drawn. The others are dropped as they come, so that memory stays flat.
pub(super) struct Curves {
    panels: Vec<Vec<usize>>,
    kept: BTreeMap<usize, Vec<CurvePoint>>,
}

impl Curves {
    pub fn new(grid: &Grid) -> Self {
        let spread = |group: Vec<usize>| {
            let lines = group.len().min(COLOURS);
            (0..lines).map(|line| group[line * (group.len() - 1) / (lines - 1).max(1)]).collect()
        };
        let panels: Vec<Vec<usize>> = match grid.settings.len() {
            few @ ..=COLOURS => vec![(0..few).collect()],
            _ => groups(grid, 0).into_iter().take(PANELS).map(spread).collect(),
        };
        Self { kept: panels.iter().flatten().map(|&setting| (setting, Vec::new())).collect(), panels }
    }

    pub fn offer(&mut self, setting: usize, curve: Vec<CurvePoint>) {
        self.kept.entry(setting).and_modify(|kept| *kept = curve);
    }
}

/// Words for the keys in which some settings differ, and for those that they share.
struct Naming<'a> {
    summary: &'a SweepSummary,
    differing: Vec<usize>,
    shared: String,
}

impl<'a> Naming<'a> {
    /// The keys of `skipped` are neither. Of keys that change together, the first speaks for all.
    fn new(grid: &Grid, summary: &'a SweepSummary, settings: &[usize], skipped: Option<usize>) -> Self {
        let columns = (0..grid.axes.len()).filter(|&axis| Some(axis) != skipped).flat_map(|axis| {
            let first = first_column(grid, axis);
            let values = &grid.axes[axis].values;
            let is_enough =
                values.iter().map(|values| &values[0]).collect::<std::collections::HashSet<_>>().len() == values.len();
            first..first + if is_enough { 1 } else { grid.axes[axis].keys.len() }
        });
        let value = |setting: usize, column: usize| &summary.settings[setting].values[column].1;
        let (differing, shared): (Vec<_>, Vec<_>) = columns
            .partition(|&column| settings.iter().any(|&setting| value(setting, column) != value(settings[0], column)));
        let mut naming = Self { summary, differing, shared: String::new() };
        naming.shared = naming.words(settings[0], &shared);
        naming
    }

    fn words(&self, setting: usize, columns: &[usize]) -> String {
        let word = |&column: &usize| match &self.summary.settings[setting].values[column] {
            (_, Value::Null) => None,
            (_, Value::String(text)) => Some(text.clone()),
            (key, number) => Some(format!("{} = {}", symbol(key, &self.summary.keys), plain(number))),
        };
        columns.iter().filter_map(word).collect::<Vec<_>>().join(", ")
    }

    fn label(&self, setting: usize, remarks: impl IntoIterator<Item = Option<String>>) -> String {
        let parts = [Some(self.words(setting, &self.differing))].into_iter().chain(remarks).flatten();
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }

    fn title(&self, subject: String) -> String {
        if self.shared.is_empty() { subject } else { format!("{subject}: {}", self.shared) }
    }
}

fn first_column(grid: &Grid, axis: usize) -> usize {
    grid.axes[..axis].iter().map(|axis| axis.keys.len()).sum()
}

/// The paper's symbol for a key, or its last part, unless that could mean another key too.
fn symbol<'a>(key: &'a str, keys: &[std::sync::Arc<str>]) -> &'a str {
    let last = |key: &str| key.rsplit('.').next().map_or(0, str::len);
    let short = &key[key.len() - last(key)..];
    match short {
        _ if short == "seed"
            || keys.iter().filter(|other| other[other.len() - last(other)..] == *short).count() > 1 =>
        {
            key
        }
        "alpha" => "α",
        "discount" => "γ",
        "lambda" => "λ",
        "local_steps" => "H",
        "rounds" => "K",
        "count" if key == "agents.count" => "N",
        _ => short,
    }
}

fn point(x: f64, estimate: Estimate) -> Point {
    Point { x, y: estimate.mean, range: estimate.interval }
}

fn slope_words(slope: Option<f64>) -> Option<String> {
    slope.map(|slope| format!("slope {:.2}", (slope * 100.0).round() / 100.0 + 0.0).replace('-', "−"))
}

fn lost_words(diverged: usize) -> Option<String> {
    (diverged > 0).then(|| format!("{diverged} diverged"))
}

/// Adds lines of theory in their settings' colours, under one entry in the legend.
fn add_theory(chart: &mut Chart, name: &str, lines: Vec<Vec<(f64, f64)>>) {
    let key = Series::new(name, Mark::Dashed, [(0.0, 0.0); 0]).coloured(Colour::Neutral);
    chart.series.extend(lines.iter().any(|line| !line.is_empty()).then_some(key));
    let drawn = lines.into_iter().enumerate().filter(|(_, line)| !line.is_empty());
    chart
        .series
        .extend(drawn.map(|(colour, line)| Series::new("", Mark::Dashed, line).coloured(Colour::Palette(colour))));
}

fn file_stem(subject: &str, against: &str, panel: usize, panels: usize) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    let against: String = against.chars().map(safe).take(80).collect();
    format!("{subject}-by-{against}{}", if panels > 1 { format!("-{}", panel + 1) } else { String::new() })
}

pub(super) fn draw(grid: &Grid, summary: &SweepSummary, curves: &Curves) -> Vec<Figure> {
    let mut figures = Vec::new();
    for measure in SCORES.into_iter().chain([ERROR]) {
        (0..grid.axes.len()).for_each(|axis| figures.extend(final_figures(grid, summary, axis, measure)));
    }
    for spending in 0..SPENDINGS.len() {
        figures.extend((0..curves.panels.len()).map(|panel| curve_figure(grid, summary, curves, panel, spending)));
    }
    figures.retain(|figure| figure.chart.series.iter().any(|series| !series.points.is_empty()));
    // Keys may differ only in characters that a file name cannot hold.
    let mut uses = HashMap::new();
    for figure in &mut figures {
        let earlier = *uses.entry(figure.name.to_lowercase()).and_modify(|earlier| *earlier += 1).or_insert(0);
        figure.name += &"+".repeat(earlier);
    }
    figures
}

fn curve_figure(grid: &Grid, summary: &SweepSummary, curves: &Curves, panel: usize, spending: usize) -> Figure {
    let (settings, against) = (&curves.panels[panel], SPENDINGS[spending]);
    let naming = Naming::new(grid, summary, settings, None);
    let mut chart =
        Chart::new(naming.title(format!("Error against {against}")), Axis::log(against), Axis::log(ERROR_LABEL));
    let shown = |setting: &usize| curves.kept[setting].iter().filter(|point| point.spent[0] > 0.0);
    for setting in settings {
        let SettingSummary { slope, diverged, .. } = summary.settings[*setting];
        let label = naming.label(*setting, [slope_words(slope.filter(|_| against != "seconds")), lost_words(diverged)]);
        chart.series.push(Series::new(
            label,
            Mark::Line,
            shown(setting).map(|at| point(at.spent[spending], at.squared_error)),
        ));
    }
    let bound = |setting| shown(setting).filter_map(|at| Some((at.spent[spending], at.bound?))).collect();
    add_theory(&mut chart, "bound (18)", settings.iter().map(bound).collect());
    let caption = "Mean over the seeds, with a 95% band. Slopes are fitted to the last tenfold of the rounds.".into();
    let name = file_stem("error", against, panel, curves.panels.len());
    Figure { name, section: "Along the way", caption, chart }
}

/// A key's values as an axis, if they are numbers.
struct Abscissa {
    axis: Axis,
    column: usize,
    /// A chance of staying put is shown as the mean length of a stay, which the mixing time is proportional to.
    is_stay: bool,
}

impl Abscissa {
    fn new(summary: &SweepSummary, column: usize) -> Option<Self> {
        let key = &*summary.keys[column];
        let values = || summary.settings.iter().map(|setting| &setting.values[column].1);
        let mut this = Self { axis: Axis::linear(key), column, is_stay: key.ends_with("garnet.stay") };
        let places = || summary.settings.iter().filter_map(|setting| this.place(setting));
        let (least, most) = (places().fold(f64::INFINITY, f64::min), places().fold(f64::NEG_INFINITY, f64::max));
        if least >= most || values().any(Value::is_string) {
            return None;
        }
        this.axis.scale =
            if least > 0.0 && most >= 4.0 * least && !key.ends_with("seed") { Scale::Log } else { Scale::Linear };
        this.axis.whole = values().all(Value::is_u64);
        match symbol(key, &summary.keys) {
            _ if this.is_stay => this.axis.label = "steps in one state, 1/(1 − stay)".into(),
            "N" => this.axis.label = "agents N".into(),
            "H" => this.axis.label = "local steps H".into(),
            "α" => this.axis.label = "step α".into(),
            short => this.axis.label = short.into(),
        }
        Some(this)
    }

    fn place(&self, setting: &SettingSummary) -> Option<f64> {
        setting.values[self.column].1.as_f64().map(|value| if self.is_stay { 1.0 / (1.0 - value) } else { value })
    }
}

/// The error or a score at the end, against one axis, with a line for each combination of the others.
fn final_figures(grid: &Grid, summary: &SweepSummary, axis: usize, measure: &str) -> Vec<Figure> {
    let Some(x) = Abscissa::new(summary, first_column(grid, axis)) else { return Vec::new() };
    let (subject, y) = match measure {
        ERROR => ("error", Axis::log(ERROR_LABEL)),
        _ => (measure, Axis::linear(format!("mean {}", measure.replace('_', " ")))),
    };
    let (key, groups) = (&summary.keys[x.column], groups(grid, axis));
    let panels = groups.len().div_ceil(COLOURS);
    // Nothing lies between two seeds.
    let mark = if key.ends_with("seed") { Mark::Scatter } else { Mark::Joined };
    let figure = |(panel, lines): (usize, &[Vec<usize>])| {
        let naming = Naming::new(grid, summary, &Vec::from_iter(lines.iter().map(|line| line[0])), Some(axis));
        let mut chart = Chart::new(naming.title(format!("Final {subject} against {key}")), x.axis.clone(), y.clone());
        let placed = |line: &[usize]| {
            Vec::from_iter(line.iter().map(|&setting| &summary.settings[setting]).flat_map(|setting| {
                // A setting that the key does not apply to is a level line across the others.
                let others = summary.settings.iter().take(if x.place(setting).is_some() { 0 } else { 1000 });
                let mut places = Vec::from_iter(others.chain([setting]).filter_map(|other| x.place(other)));
                places.sort_by(f64::total_cmp);
                places.dedup();
                places.into_iter().map(move |place| (place, setting))
            }))
        };
        let points = |line: &[usize], name: &str| -> Vec<Point> {
            let of = |setting: &SettingSummary| {
                if name == ERROR { setting.squared_error } else { setting.scores.get(name).copied() }
            };
            placed(line).into_iter().filter_map(|(place, setting)| Some(point(place, of(setting)?))).collect()
        };
        for (colour, line) in lines.iter().enumerate() {
            let diverged = line.iter().map(|&setting| summary.settings[setting].diverged).sum();
            let mut add = |name: &str, remark: Option<&str>, colour: usize, diverged: usize| {
                let points = points(line, name);
                let is_fitted = x.axis.scale == Scale::Log && measure == ERROR;
                let slope = log_slope(points.iter().map(|point| (point.x, point.y))).filter(|_| is_fitted);
                let label = naming.label(line[0], [remark.map(String::from), slope_words(slope), lost_words(diverged)]);
                let series = Series::new(label, mark, points).coloured(Colour::Palette(colour));
                chart.series.extend((!series.points.is_empty()).then_some(series));
            };
            add(measure, grid.alone.then_some("together"), colour, diverged);
            add(&format!("{ALONE}{measure}"), Some("alone"), lines.len() + colour, 0);
        }
        let optimum = |line: &Vec<usize>| {
            points(line, &format!("optimal_{measure}")).iter().map(|point| (point.x, point.y)).collect()
        };
        add_theory(&mut chart, "each task's own optimum", lines.iter().map(optimum).collect());
        if measure == ERROR {
            let least = chart
                .series
                .iter()
                .flat_map(|series| &series.points)
                .map(|point| point.y)
                .fold(f64::INFINITY, f64::min);
            let limit = |(place, setting): (f64, &SettingSummary)| {
                Some((place, setting.theory.limit_squared_error.filter(|&limit| limit > NEGLIGIBLE * least)?))
            };
            add_theory(
                &mut chart,
                "predicted bias²",
                lines.iter().map(|line| placed(line).into_iter().filter_map(limit).collect()).collect(),
            );
        }
        let caption = "Mean over the seeds, with 95% intervals.".into();
        Figure { name: file_stem(subject, key, panel, panels), section: "At the end", caption, chart }
    };
    groups.chunks(COLOURS).enumerate().map(figure).collect()
}
