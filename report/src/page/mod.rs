//! The parts of a report page: one HTML file with no script and no outside resource, light and dark.
//!
//! Every `&str` is shown as text, and cut if it is very long. The page's security policy allows only its own style
//! sheet, so `style` attributes in added markup have no effect.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, PreEscaped};
pub use maud::{Markup, html};
use sha2::{Digest, Sha256};

use crate::chart::Chart;
use crate::format::counted;
use crate::text::{clip, clip_lines};
use crate::{Cell, grid};

/// The most rows that a [`table`] shows.
pub const TABLE_ROWS: usize = 2000;
/// The rows that a [`table`] shows without scrolling.
pub(crate) const ROWS_IN_VIEW: usize = 13;
const TABLE_COLUMNS: usize = 20;
const NOTICES: usize = 20;
/// Longest texts, in characters.
const LABEL: usize = 80;
const SENTENCES: usize = 2000;
/// The longest block of code, in bytes.
const CODE: usize = 200_000;

/// With `\n` line ends in any checkout, as that is the text whose hash a browser checks.
static STYLE: LazyLock<String> = LazyLock::new(|| include_str!("page.css").replace('\r', ""));

/// The Content-Security-Policy that every page carries, for a server to send as a header too.
pub fn content_security_policy() -> String {
    let hash = STANDARD.encode(Sha256::digest(STYLE.as_bytes()));
    format!("default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'")
}

/// A whole HTML file around `body`. With `refresh_seconds` it reloads itself that often.
pub fn document(title: &str, refresh_seconds: Option<u32>, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(content_security_policy());
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some(seconds) = refresh_seconds { meta http-equiv="refresh" content=(seconds); }
                title { (clip(title, LABEL)) " · fedsa" }
                style { (PreEscaped(STYLE.as_str())) }
            }
            body { main { (body) } }
        }
    };
    page.into_string()
}

/// What a colour says about a badge or a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// All is well.
    Good,
    /// Worth knowing.
    Info,
    /// A reason for doubt.
    Warning,
    /// Something failed.
    Bad,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Bad => "bad",
        }
    }
}

/// The top of a page: what kind of page it is, its name with [`badge`]s beside it, and a line of description.
pub fn header(kind: &str, name: &str, badges: Markup, description: &str) -> Markup {
    html! {
        header {
            p.kind { "fedsa " (clip(kind, LABEL)) }
            div.title { h1 { (clip(name, LABEL)) } (badges) }
            (remark(description))
        }
    }
}

/// A word or two on a coloured ground.
pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span.badge.(tone.class()) { (clip(text, 2 * LABEL)) } }
}

/// A box that holds `messages` under a heading; nothing if there are none.
pub fn notice(tone: Tone, heading: &str, messages: &[impl AsRef<str>]) -> Markup {
    html! {
        @if !messages.is_empty() {
            div.notice.(tone.class()) role="note" {
                strong { (clip(heading, LABEL)) }
                @for message in messages.iter().take(NOTICES) {
                    p { (clip_lines(&shortened(message.as_ref(), SENTENCES), usize::MAX, usize::MAX)) }
                }
                @if messages.len() > NOTICES { p { "… and " (messages.len() - NOTICES) " more." } }
            }
        }
    }
}

/// A headline number.
#[derive(Clone, Debug, Default)]
pub struct Headline {
    /// What it measures.
    pub label: &'static str,
    /// The number, formatted.
    pub value: String,
    /// A few words under it.
    pub detail: String,
}

/// A row of headline numbers.
pub fn headlines(numbers: &[Headline]) -> Markup {
    html! {
        dl.headlines {
            @for number in numbers {
                div {
                    dt { (number.label) }
                    dd.value { (clip(&number.value, LABEL)) }
                    dd { (clip(&number.detail, LABEL)) }
                }
            }
        }
    }
}

/// `content` under a heading.
pub fn section(heading: &str, content: Markup) -> Markup {
    html! { section { h2 { (clip(heading, LABEL)) } (content) } }
}

/// A paragraph of small print.
pub fn remark(text: &str) -> Markup {
    html! { p.remark { (clip(text, SENTENCES)) } }
}

/// A chart under its title, with a caption that also counts any points that it cannot show.
pub fn figure(chart: &Chart, caption: &str) -> Markup {
    let left_out = chart.points_left_out() as u64;
    html! {
        figure {
            h3 { (clip(&chart.title, LABEL)) }
            (chart.inline())
            figcaption {
                (clip(caption, SENTENCES))
                @if left_out > 0 {
                    " Left out: " (counted(left_out, "point")) " (not finite, or not positive on a log axis)."
                }
            }
        }
    }
}

/// Figures or sections side by side, or one under another on a narrow screen.
pub fn side_by_side(parts: impl IntoIterator<Item = Markup>) -> Markup {
    html! { div.columns { @for part in parts { (part) } } }
}

/// A table that scrolls under its header. It says how many of `total_rows`, and of the columns, it leaves out.
pub fn table(headers: &[impl AsRef<str>], rows: &[Vec<Cell>], total_rows: usize) -> Markup {
    let shown = rows.len().min(TABLE_ROWS);
    let columns = grid::columns(&headers[..headers.len().min(TABLE_COLUMNS)], &rows[..shown], LABEL);
    let left_out = grid::left_out(total_rows.max(rows.len()) - shown, headers.len() - columns.len());
    let rows_shown = counted(shown as u64, "row");
    html! {
        div.table tabindex="0" {
            table {
                thead { tr { @for column in &columns { th.text[!column.numeric] scope="col" { (column.header) } } } }
                tbody {
                    @for row in 0..shown {
                        tr { @for column in &columns { td.text[!column.numeric] { (column.cells[row]) } } }
                    }
                }
            }
        }
        @if let Some(more) = left_out {
            (remark(&format!("{rows_shown} here, and {more} in the output folder's files.")))
        } @else if shown > ROWS_IN_VIEW {
            (remark(&format!("{rows_shown}.")))
        }
    }
}

/// Text to copy, such as a command or a spec.
pub fn code(text: &str) -> Markup {
    html! {
        pre tabindex="0" { code { (shortened(text, CODE)) } }
        @if text.len() > CODE { (remark("Cut short here. The files in the output folder have all of it.")) }
    }
}

fn shortened(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    format!("{kept}{}", if kept.len() < text.len() { "…" } else { "" })
}

/// Names and their values, in small print at the foot of a page.
pub fn footer(facts: &[(&str, &str)]) -> Markup {
    html! {
        footer {
            @for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
                span { (clip(name, LABEL)) " " code { (clip(value, LABEL)) } }
            }
        }
    }
}
