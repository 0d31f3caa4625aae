//! Plain text for terminals.

use fedsa_common::text::printable_chars;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::Cell;
use crate::grid::{self, Column};

const GAP: &str = "  ";

/// `text` on one line, with anything that could steer a terminal or reorder the line spelled out, as in `\u{1b}`.
pub fn printable(text: &str) -> String {
    printable_chars(text).collect()
}

/// [`printable`] text of at most `width` terminal columns, ending in `…` if it was cut.
pub fn clip(text: &str, width: usize) -> String {
    let mut clipped = String::new();
    let (mut used, mut before_ellipsis) = (0, 0);
    for c in printable_chars(text) {
        // Combining marks count too, or a run of them would have no bound.
        used += c.width().unwrap_or(1).max(1);
        if used > width {
            clipped.truncate(before_ellipsis);
            clipped.push('…');
            break;
        }
        clipped.push(c);
        if used < width {
            before_ellipsis = clipped.len();
        }
    }
    clipped
}

/// A header line and a line per row, in aligned columns: text on the left, numbers on the right.
///
/// Text is made [`printable`], and nothing is left out.
pub fn table(headers: &[impl AsRef<str>], rows: &[Vec<Cell>]) -> String {
    aligned(&grid::columns(headers, rows, usize::MAX)).into_iter().map(|line| line + "\n").collect()
}

/// The lines of a table no wider than `width`, then a line on the rows and columns that are left out, if any are.
pub(crate) fn table_within(headers: &[String], rows: &[Vec<Cell>], total_rows: usize, width: usize) -> Vec<String> {
    let mut columns = grid::columns(&headers[..headers.len().min(width)], rows, width / 3);
    let mut used = 0;
    columns.retain(|column| {
        used += column_width(column) + GAP.len();
        used <= width + GAP.len()
    });
    let left_out = grid::left_out(total_rows.saturating_sub(rows.len()), headers.len() - columns.len());
    aligned(&columns).into_iter().chain(left_out.map(|more| format!("… {more}"))).collect()
}

fn column_width(column: &Column) -> usize {
    column.cells.iter().map(|cell| cell.width()).fold(column.header.width(), usize::max)
}

fn aligned(columns: &[Column]) -> Vec<String> {
    let mut lines = vec![String::new(); columns.first().map_or(0, |column| column.cells.len() + 1)];
    for column in columns {
        let width = column_width(column);
        for (line, cell) in lines.iter_mut().zip([&column.header].into_iter().chain(&column.cells)) {
            let padding = " ".repeat(width - cell.width());
            line.extend(if column.numeric { [&padding, cell.as_str(), GAP] } else { [cell.as_str(), &padding, GAP] });
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}

/// `text` after `label`, wrapped to `width` under a hanging indent and cut to `max_lines`.
pub fn paragraph(label: &str, text: &str, width: usize, max_lines: usize) -> Vec<String> {
    let indent = " ".repeat(label.width());
    let options = textwrap::Options::new(width).initial_indent(label).subsequent_indent(&indent);
    let text = clip_lines(text, max_lines + 1, width * (max_lines + 1));
    let mut lines: Vec<String> = textwrap::wrap(&text, options).into_iter().map(String::from).collect();
    if lines.len() > max_lines {
        lines.truncate(max_lines);
        if let Some(last) = lines.last_mut() {
            *last = clip(&format!("{last} …"), width);
        }
    }
    lines
}

/// The first `max_lines` lines of `text`, each clipped to `width`.
pub(crate) fn clip_lines(text: &str, max_lines: usize, width: usize) -> String {
    text.lines().take(max_lines).map(|line| clip(line, width)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}é\\"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é\");
    }

    #[test]
    fn clipping_counts_terminal_columns() {
        assert_eq!(["abcde", "abcdef", "東京都庁"].map(|text| clip(text, 5)), ["abcde", "abcd…", "東京…"]);
    }

    #[test]
    fn columns_line_up_with_wide_characters_and_short_rows() {
        let rows = [vec!["東京".into(), 1.5.into()], vec!["a".into(), (-12.25).into()], vec!["b".into()]];
        assert_eq!(table(&["site", "value"], &rows), "site   value\n東京    1.50\na     -12.25\nb\n");
    }

    #[test]
    fn a_narrow_table_says_what_it_left_out() {
        let headers = ["first", "second", "third", "fourth"].map(String::from);
        let lines = table_within(&headers, &[vec![1.0.into(); 4]], 3, 20);
        assert_eq!(lines, ["first  second  third", "    1       1      1", "… 2 more rows and 1 more column"]);
    }

    #[test]
    fn a_long_paragraph_is_wrapped_and_cut() {
        assert_eq!(paragraph("x: ", "one two three four five six", 14, 2), ["x: one two", "   three four…"]);
    }
}
