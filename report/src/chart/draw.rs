//! Lays a chart out and writes its SVG.
//!
//! Colours are attributes, which need no style sheet. A page overrides them for its dark scheme through the classes.

use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::axis::{Ruler, Tick};
use super::marks::{Paths, Plot};
use super::{COLOURS, Chart, Colour, Mark, Series};
use crate::text::clip;

const WIDTH: f64 = 440.0;
const PLOT_TOP: f64 = 8.0;
const PLOT_BOTTOM: f64 = 244.0;
/// Where the axis's label ends and the legend begins.
const LEGEND_TOP: f64 = 288.0;
const LEGEND_ROW: f64 = 19.0;
const LEGEND_ENTRIES: usize = 24;
const FONT_SIZE: f64 = 13.0;
/// A generous mean, as the reader's font is unknown.
const CHARACTER_WIDTH: f64 = 7.2;

/// Okabe and Ito's colours for colour-blind readers, with Paul Tol's indigo and wine for their yellow and black.
const PALETTE: [&str; COLOURS] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255"];
const INK: &str = "#30363d";
const NEUTRAL: &str = "#6e7781";
const GRID: &str = "#e6e9ed";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Medium {
    Page,
    File,
}

/// A series and its place in the palette, which a neutral one lacks.
#[derive(Clone, Copy)]
struct Styled<'a> {
    series: &'a Series,
    colour: Option<usize>,
}

pub(super) fn svg(chart: &Chart, medium: Medium) -> Markup {
    let plot = lay_out(chart);
    let styled = assign_colours(&chart.series);
    let (legend, legend_rows) = legend(&styled, plot.left);
    let height = LEGEND_TOP + LEGEND_ROW * f64::from(legend_rows);
    let file = medium == Medium::File;
    let (middle, centre) = (plot.top.midpoint(plot.bottom), plot.left.midpoint(plot.right).round());
    html! {
        svg.chart xmlns=[file.then_some("http://www.w3.org/2000/svg")] viewBox={ "0 0 " (WIDTH) " " (height) }
            width=(WIDTH) height=(height) role="img" color=(INK) font-size=(FONT_SIZE)
            font-family="Helvetica, Arial, sans-serif" {
            title { (clip(&chart.title, 200)) }
            @if file { rect width=(WIDTH) height=(height) fill="#fff" {} }
            (axes(&plot))
            @for style in &styled {
                (style.draw(&Paths::of(style.series, style.shape(), chart, &plot)))
            }
            g fill="currentColor" text-anchor="middle" {
                text x=(centre) y=(PLOT_BOTTOM + 38.0) { (clip(&chart.x.label, 50)) }
                text transform={ "translate(13 " (middle) ") rotate(-90)" } { (clip(&chart.y.label, 36)) }
                @if plot.x.ticks.is_empty() && plot.y.ticks.is_empty() {
                    text x=(centre) y=(middle) { "Nothing to plot" }
                }
            }
            (legend)
        }
    }
}

fn lay_out(chart: &Chart) -> Plot {
    let shown = || chart.points().filter(|point| chart.shows(point));
    let x = Ruler::fit(&chart.x, shown().map(|point| point.x));
    let y = Ruler::fit(&chart.y, shown().flat_map(|point| point.range.into_iter().flatten().chain([point.y])));
    let left = (33.0 + widest(&y.ticks).max(3.0 * CHARACTER_WIDTH)).round();
    // The last label may hang over the end of the axis.
    let overhang = x.ticks.last().map_or(0.0, |tick| {
        tick.length() * CHARACTER_WIDTH / 2.0 - (1.0 - x.fraction(tick.value)) * (WIDTH - left) * 0.8
    });
    Plot { x, y, left, right: (WIDTH - overhang.max(8.0)).floor(), top: PLOT_TOP, bottom: PLOT_BOTTOM }
}

fn widest(ticks: &[Tick]) -> f64 {
    ticks.iter().map(Tick::length).fold(0.0, f64::max) * CHARACTER_WIDTH
}

fn axes(plot: &Plot) -> Markup {
    let &Plot { left, right, top, bottom, .. } = plot;
    let upright = |value: f64, length: f64| format!("M{:.1} {bottom}v{length}", plot.across(value));
    let level = |value: f64, length: f64| format!("M{left} {:.1}h{length}", plot.down(value));
    let at_ticks = |down: f64, across: f64| -> String {
        let uprights = plot.x.ticks.iter().map(|tick| upright(tick.value, down));
        uprights.chain(plot.y.ticks.iter().map(|tick| level(tick.value, across))).collect()
    };
    let minor = plot.x.minor_ticks().into_iter().map(|value| upright(value, 2.5));
    let minor: String = minor.chain(plot.y.minor_ticks().into_iter().map(|value| level(value, -2.5))).collect();
    // Where long labels would touch, only every second or third tick gets one.
    let gaps = plot.x.ticks.windows(2).map(|pair| plot.across(pair[1].value) - plot.across(pair[0].value));
    let stride = ((widest(&plot.x.ticks) + 4.0) / gaps.fold(WIDTH, f64::min)).ceil().max(1.0) as usize;
    html! {
        path.grid d=(at_ticks(top - bottom, right - left)) fill="none" stroke=(GRID) {}
        path.frame d={ "M" (left) " " (top) "V" (bottom) "H" (right) (at_ticks(4.5, -4.5)) (minor) }
            fill="none" stroke=(NEUTRAL) stroke-width="0.8" {}
        g fill="currentColor" text-anchor="middle" {
            @for tick in plot.x.ticks.iter().step_by(stride) {
                (tick_label(tick, plot.across(tick.value), bottom + 20.0))
            }
        }
        g fill="currentColor" text-anchor="end" {
            @for tick in &plot.y.ticks { (tick_label(tick, left - 8.0, plot.down(tick.value) + 4.5)) }
        }
    }
}

fn tick_label(tick: &Tick, x: f64, y: f64) -> Markup {
    html! {
        text x=(format!("{x:.1}")) y=(format!("{y:.1}")) {
            (tick.text)
            @if let Some(power) = tick.power {
                tspan dy="-5" font-size=(0.75 * FONT_SIZE) { (power.to_string().replace('-', "−")) }
            }
        }
    }
}

fn assign_colours(series: &[Series]) -> Vec<Styled<'_>> {
    let mut unused = 0..;
    let colour = |series| Styled {
        series,
        colour: match series.colour {
            Colour::Next => unused.next(),
            Colour::Palette(index) => Some(index),
            Colour::Neutral => None,
        },
    };
    series.iter().map(colour).collect()
}

impl Styled<'_> {
    fn shape(&self) -> usize {
        self.colour.unwrap_or(0)
    }

    fn draw(&self, paths: &Paths) -> Markup {
        let (class, colour) = match self.colour.map(|index| index % COLOURS) {
            Some(index) => (format!("series-{index}"), PALETTE[index]),
            None => ("neutral".to_owned(), NEUTRAL),
        };
        let (width, dashes) = match self.series.mark {
            Mark::Dashed => (1.2, Some("5 4")),
            // Once the colours repeat, dots keep lines apart.
            _ => (1.6, (self.shape() / COLOURS % 2 == 1).then_some("1.6 2")),
        };
        html! {
            g class=(class) color=(colour) fill="none" stroke-linejoin="round" {
                @if !paths.band.is_empty() { path d=(paths.band) fill="currentColor" fill-opacity="0.18" {} }
                @if !paths.line.is_empty() {
                    path d=(paths.line) stroke="currentColor" stroke-width=(width) stroke-dasharray=[dashes] {}
                }
                @if !paths.bars.is_empty() { path d=(paths.bars) stroke="currentColor" stroke-opacity="0.65" {} }
                @if !paths.markers.is_empty() { path d=(paths.markers) fill="currentColor" {} }
            }
        }
    }
}

/// The legend, in rows under the plot where it hides no data, and how many rows it takes.
fn legend(styled: &[Styled], left: f64) -> (Markup, u32) {
    const SWATCH: f64 = 26.0;
    let labelled: Vec<&Styled> = styled.iter().filter(|style| !style.series.label.is_empty()).collect();
    let room = ((WIDTH - left - SWATCH) / CHARACTER_WIDTH) as usize;
    let entries = labelled.iter().take(LEGEND_ENTRIES).map(|&style| (Some(style), clip(&style.series.label, room)));
    let more =
        (labelled.len() > LEGEND_ENTRIES).then(|| (None, format!("and {} more", labelled.len() - LEGEND_ENTRIES)));
    let (mut free, mut rows) = (WIDTH, 0);
    let mut place = |label: &str| {
        let width = SWATCH + (label.width() as f64 * CHARACTER_WIDTH).round();
        if free + width > WIDTH {
            (free, rows) = (left, rows + 1);
        }
        let x = free;
        free += width + 10.0;
        (x, LEGEND_TOP + LEGEND_ROW * (f64::from(rows) - 0.5))
    };
    let markup = html! {
        @for (style, label) in entries.chain(more) {
            @let (x, y) = place(&label);
            @if let Some(style) = style { (style.draw(&Paths::swatch(style.series, style.shape(), x + 10.0, y))) }
            text x=(x + SWATCH) y=(y + 4.5) fill="currentColor" { (label) }
        }
    };
    (markup, rows)
}
