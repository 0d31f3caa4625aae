//! The few lines that end a run in a terminal.

use super::tables::{self, Detail};
use super::{NOT_EXACT, description, notes, rate, settling};
use crate::format::{bytes, compact, count, counted, duration, significant};
use crate::text::{clip, paragraph, table_within};
use crate::{AnswerTable, RunResult, RunView, Status};

const WIDTH: usize = 100;
const HEIGHT: usize = 35;
/// With more agents than this, their spread stands in for their rows.
const AGENT_ROWS: usize = 8;
const ANSWER_ROWS: usize = 16;
/// A table's lines besides its rows: a blank, a title, the header, and what is left out.
const TABLE_FRAME: usize = 4;
const INDENT: &str = "  ";

/// The run in at most 35 lines of 100 columns, with no control character but the line ends.
pub fn summary(view: &RunView) -> String {
    let result = view.result;
    let mut lines = vec![
        format!("{}: {} after {}", clip(&result.name, 50), result.status, counted(result.rounds, "round")),
        clip(&description(view).join(", "), WIDTH),
    ];
    lines.extend(result.message.iter().flat_map(|message| paragraph("cause: ", message, WIDTH, 4)));
    let closing = closing(result);
    // The answer of a run that diverged, and its scores, mean nothing.
    if result.status != Status::Diverged {
        let room = HEIGHT.saturating_sub(lines.len() + closing.len());
        let agents = agents(view, room / 2);
        lines.extend(answer(view, room.saturating_sub(agents.len())));
        lines.extend(agents);
    }
    lines.into_iter().chain(closing).map(|line| line + "\n").collect()
}

/// At most `room` lines of `table`.
fn titled(table: &AnswerTable, room: usize) -> Vec<String> {
    let rows = &table.rows[..table.rows.len().min(room.saturating_sub(TABLE_FRAME))];
    if rows.is_empty() {
        return Vec::new();
    }
    let lines = table_within(&table.columns, rows, table.total_rows.max(table.rows.len()), WIDTH - INDENT.len());
    let lines = lines.into_iter().map(|line| format!("{INDENT}{line}"));
    [String::new(), clip(&table.title, WIDTH)].into_iter().chain(lines).collect()
}

fn answer(view: &RunView, room: usize) -> Vec<String> {
    let room = room.min(ANSWER_ROWS + TABLE_FRAME);
    match view.answer {
        Some(answer) if answer.title == "Policy" || !tables::coordinates_add_to(answer, view.result) => {
            titled(answer, room)
        }
        _ => titled(&tables::coordinates(view.result, ANSWER_ROWS), room),
    }
}

fn agents(view: &RunView, room: usize) -> Vec<String> {
    let agents = tables::agents(view, Detail::Scores);
    if !agents.rows.iter().flatten().any(|cell| cell.number().is_some()) {
        Vec::new()
    } else if agents.rows.len() <= room.saturating_sub(TABLE_FRAME).clamp(3, AGENT_ROWS) {
        titled(&agents, AGENT_ROWS + TABLE_FRAME)
    } else {
        titled(&tables::spread(&agents), AGENT_ROWS + TABLE_FRAME)
    }
}

/// Accuracy, speed, notes and warnings. Warnings come last, next to the prompt, where they are seen.
fn closing(result: &RunResult) -> Vec<String> {
    let measured = |name: &str, value: Option<f64>| value.map(|value| format!("{name} {}", significant(value, 3)));
    let accuracy = match measured("relative error", result.relative_error) {
        Some(error) => [Some(error), None, settling(result)],
        None => [
            measured("estimated error", result.estimated_error),
            measured("residual", result.residual),
            settling(result),
        ],
    };
    let per_second = |amount: u64, unit: &str| rate(amount, result).map(|rate| format!("{} {unit}/s", compact(rate)));
    let speed = [
        Some(duration(result.seconds)),
        per_second(result.rounds, "rounds"),
        per_second(result.samples, "samples"),
        (result.bytes > 0).then(|| format!("{} of payload", bytes(result.bytes))),
    ];
    let mut lines = vec![String::new()];
    for (label, parts) in [("Accuracy  ", &accuracy[..]), ("Speed     ", &speed[..])] {
        let parts: Vec<&str> = parts.iter().flatten().map(String::as_str).collect();
        if !parts.is_empty() {
            lines.push(clip(&format!("{label}{}", parts.join(", ")), WIDTH));
        }
    }
    if !result.exact {
        lines.extend(paragraph("Not exact ", NOT_EXACT, WIDTH, 1));
    }
    lines.extend(messages("Note      ", &notes(result), 3));
    if !result.warnings.is_empty() {
        lines.push(String::new());
        lines.extend(messages("WARNING   ", &result.warnings, 8));
    }
    lines
}

/// As many `messages` as fit in `room` lines, then a line that counts the rest.
fn messages(label: &str, messages: &[String], room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let next = paragraph(label, message, WIDTH, room.min(4));
        if lines.len() + next.len() > room {
            lines.push(format!("{label}… and {} more in result.json", count((messages.len() - index) as u64)));
            break;
        }
        lines.extend(next);
    }
    lines
}
