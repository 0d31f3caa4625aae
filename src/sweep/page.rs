//! A sweep as a web page, and as the text that ends it in a terminal.

use fedsa_report::format::{count, counted, duration};
use fedsa_report::page::{self, Headline, Tone, html};
use fedsa_report::{Cell, text};
use serde_json::Value;

use super::figures::Figure;
use super::grid::Grid;
use super::tables::plain;
use super::{SettingSummary, SweepStatus, SweepSummary};

const PAGE_ROWS: usize = 500;
const TERMINAL_ROWS: usize = 40;

/// The first settings as a table, without the columns that would be empty.
fn table(summary: &SweepSummary, most: usize) -> (Vec<String>, Vec<Vec<Cell>>) {
    let settings = &summary.settings[..summary.settings.len().min(most)];
    let (mut headers, mut rows) = (Vec::new(), vec![Vec::new(); settings.len()]);
    let mut column = |header: &str, cell: &dyn Fn(&SettingSummary) -> Cell| {
        if settings.iter().any(|setting| cell(setting) != Cell::Empty) {
            headers.push(header.to_owned());
            rows.iter_mut().zip(settings).for_each(|(row, setting)| row.push(cell(setting)));
        }
    };
    for (position, key) in summary.keys.iter().enumerate() {
        column(key, &|setting| match &setting.values[position].1 {
            Value::Null => Cell::Empty,
            value => plain(value).into(),
        });
    }
    let end = |setting: &SettingSummary, end: usize| {
        setting.squared_error.and_then(|error| Some(error.interval?[end])).into()
    };
    column("diverged", &|setting| (summary.diverged > 0).then_some(setting.diverged as f64).into());
    column("MSE", &|setting| setting.squared_error.map(|error| error.mean).into());
    column("95% low", &|setting| end(setting, 0));
    column("95% high", &|setting| end(setting, 1));
    column("slope", &|setting| setting.slope.map_or(Cell::Empty, |slope| format!("{slope:+.2}").into()));
    column("predicted bias²", &|setting| setting.theory.limit_squared_error.into());
    column("bound (18)", &|setting| setting.theory.bound.into());
    let scores: std::collections::BTreeSet<&String> =
        settings.iter().flat_map(|setting| setting.scores.keys()).collect();
    scores
        .into_iter()
        .for_each(|name| column(name, &|setting| setting.scores.get(name).map(|score| score.mean).into()));
    (headers, rows)
}

fn size(summary: &SweepSummary) -> String {
    format!(
        "{} × {}",
        counted((summary.cells / summary.seeds) as u64, "setting"),
        counted(summary.seeds as u64, "seed")
    )
}

fn losses(summary: &SweepSummary) -> Option<String> {
    let (lost, cells) = (summary.diverged + summary.failed, counted(summary.cells as u64, "cell"));
    (lost > 0).then(|| {
        format!("Of {cells}, {} diverged and {} failed. The means leave them out.", summary.diverged, summary.failed)
    })
}

pub(super) fn text(summary: &SweepSummary) -> String {
    let (name, session) = (text::printable(&summary.name), summary.session);
    let mut lines = vec![format!("{name}: {}", size(summary))];
    if session.cells > 0 {
        lines[0] += &format!("; ran {} in {}", counted(session.cells as u64, "cell"), duration(session.seconds));
    }
    if summary.status == SweepStatus::Finished {
        let (headers, rows) = table(summary, TERMINAL_ROWS);
        lines.push(format!("\n{}", text::table(&headers, &rows).trim_end()));
        let more = summary.settings.len() - rows.len();
        lines.extend((more > 0).then(|| format!("… {}", counted(more as u64, "more setting"))));
        lines.extend(losses(summary).map(|losses| format!("\n{losses}")));
        lines.extend(summary.notes.iter().map(|note| text::printable(note)));
    } else {
        lines.push(format!(
            "{} of {} have ended.",
            count(summary.cells_done as u64),
            counted(summary.cells as u64, "cell")
        ));
    }
    lines.join("\n")
}

pub(super) fn report(grid: &Grid, summary: &SweepSummary, figures: &[Figure]) -> String {
    let (headers, rows) = table(summary, PAGE_ROWS);
    let headline = |label, value: usize, detail: String| Headline { label, value: count(value as u64), detail };
    let numbers = [
        headline("Settings", summary.settings.len(), counted(summary.keys.len() as u64, "varied key")),
        headline("Seeds", summary.seeds, "for each setting".into()),
        headline("Cells", summary.cells, "each a row of cells.csv".into()),
        headline("Diverged", summary.diverged, String::new()),
    ];
    let badge = match losses(summary) {
        None => page::badge(Tone::Good, "finished"),
        Some(_) => page::badge(
            Tone::Warning,
            &format!("{} without an answer", counted((summary.diverged + summary.failed) as u64, "cell")),
        ),
    };
    let notes: Vec<String> = losses(summary).into_iter().chain(summary.notes.iter().cloned()).collect();
    let figure = |figure: &Figure| {
        page::figure(&figure.chart, &format!("{} As a file: figures/{}.svg", figure.caption, figure.name))
    };
    let varied = if summary.keys.is_empty() { String::new() } else { format!(", varying {}", summary.keys.join(", ")) };
    let body = html! {
        (page::header("sweep", &summary.name, badge, &(size(summary) + &varied)))
        (page::notice(Tone::Warning, "Worth a look", &notes))
        (page::headlines(&numbers))
        @for section in figures.chunk_by(|a, b| a.section == b.section) {
            (page::section(section[0].section, html! {
                @for pair in section.chunks(2) {
                    // An empty half keeps a lone figure at the size of the others.
                    (page::side_by_side(pair.iter().map(figure).chain((pair.len() == 1).then(|| html! { div {} }))))
                }
            }))
        }
        (page::section("Settings", html! {
            (page::table(&headers, &rows, summary.settings.len()))
            (page::remark(
                "MSE is the mean over seeds of ‖θ − θ*‖² at the end. Under local-sa with a constant step, the predicted \
                 bias² is that distance for the point where the mean iterate settles; noise comes on top of it."
            ))
        }))
        (page::section("To repeat it", html! {
            (page::code(&summary.command))
            (page::remark("The first cell alone. cells.csv has each cell's command, and the digest that it gives."))
            (page::code(&grid.cell_command(0)))
            (page::remark("The first setting, with every default filled in."))
            (page::code(&grid.first_spec))
        }))
        (page::footer(&[("sweep", &summary.sweep), ("fedsa", env!("CARGO_PKG_VERSION"))]))
    };
    page::document(&summary.name, None, body)
}
