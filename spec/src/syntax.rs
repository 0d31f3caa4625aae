//! TOML text to a document, with advice on the slips that people make when typing it.

use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use crate::error::{Place, Result, SpecError, is_unprintable, quoted};
use crate::limits;
use crate::node::{Node, Value};

pub(crate) const BACKSLASH_REMEDY: &str = "write paths with `/`, or put the text in 'single quotes'";
pub(crate) const NUMBER_REMEDY: &str = "write numbers with a decimal point and no other mark, such as 0.95 or 10000";

pub(crate) fn check_size(bytes: usize, file: &str) -> Result<()> {
    if bytes > limits::SPEC_BYTES {
        let cause = format!("the spec is larger than {} MiB", limits::SPEC_BYTES >> 20);
        return Err(Place::Document(file.into()).error(cause, "give the TOML spec, and keep tables in their own files"));
    }
    Ok(())
}

pub(crate) fn document(text: &str, file: &str) -> Result<Node> {
    check_size(text.len(), file)?;
    let file: Arc<str> = file.into();
    let breaks: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_index = |offset| breaks.partition_point(|&end| end < offset);
    let locate = |offset| Place::Line { file: file.clone(), line: line_index(offset) + 1 };
    let whole = Place::Document(file.clone());
    match DeTable::parse(text) {
        Ok(table) => Node::from_toml(DeValue::Table(table.into_inner()), whole, &locate, 0),
        Err(error) => Err(match error.span() {
            Some(span) => {
                let line = text.split('\n').nth(line_index(span.start)).unwrap_or_default();
                explain(line, error.message(), &locate(span.start))
            }
            None => explain("", error.message(), &whole),
        }),
    }
}

/// The value of a `--set`: TOML, or else a bare string.
pub(crate) fn value(text: &str, place: &Place, depth: usize) -> Result<Node> {
    match DeValue::parse(text) {
        Ok(value) => Node::from_toml(value.into_inner(), place.clone(), &|_| place.clone(), depth),
        Err(error) if text.starts_with(['[', '{']) => Err(place.error(
            format!("{} is not a TOML list or table ({})", quoted(text), error.message()),
            r#"quote it for the shell, as in --set 'problem.start=["dock", "hall"]'"#,
        )),
        Err(_) => Ok(Node { value: Value::Text(text.into()), place: place.clone() }),
    }
}

/// Names the likely cause of a syntax error on `line`, where the parser's own words would not.
fn explain(line: &str, message: &str, place: &Place) -> SpecError {
    let line = line.trim_end_matches('\r');
    let code = outside_strings(line);
    let written = code.split_once('=').map(|(_, value)| value.trim());
    let value = written.unwrap_or_default();
    let is_odd = |c: &char| !matches!(c, ' ' | '\t') && (c.is_whitespace() || is_unprintable(*c));

    if line.contains('\0') || code.contains(char::REPLACEMENT_CHARACTER) {
        place.error("this is not UTF-8 text", "save the spec as plain text in UTF-8")
    } else if line.contains('\r') {
        place.error("lines end in a bare carriage return", "save the spec with Unix or Windows line endings")
    } else if message.contains("duplicate key") {
        let remedy = "give each key and [table] once; every agent starts with [[agents]], in double brackets";
        place.error(format!("{} repeats an earlier key", quoted(line.trim())), remedy)
    } else if message.contains("recurs") {
        place.error(format!("tables and lists nest more than {} deep", limits::NESTING), "check the brackets and dots")
    } else if let Some(c) = code.chars().find(|c| "“”„‘’‚«»".contains(*c)) {
        place.error(format!("{c} is a curly quote"), "use straight quotes (\")")
    } else if let Some(c) = code.chars().find(is_odd) {
        let cause = format!("the line holds an invisible character or a special space (U+{:04X})", c as u32);
        place.error(cause, "type the line again with ordinary spaces")
    } else if let Some(c) = code.chars().find(|c| "−–—".contains(*c)) {
        place.error(format!("{c} is a typographic dash"), "use a plain minus (-)")
    } else if line.contains('\\') && code.contains('"') {
        place.error("a backslash in double quotes starts an escape", BACKSLASH_REMEDY)
    } else if looks_like_a_number(value) {
        place.error(format!("{} is not a TOML number", quoted(value)), NUMBER_REMEDY)
    } else if matches!(value, "None" | "null" | "NULL" | "NA") || written == Some("") {
        place.error(format!("{} has no value", quoted(line.trim())), "give one, or remove the line for the default")
    } else if !value.is_empty() && !value.contains(['"', '\'', '[', '{', '=']) {
        place.error(format!("{} is neither a number nor quoted text", quoted(value)), "put text in \"quotes\"")
    } else if code.trim_start().starts_with([';', '/', '%']) {
        place.error(format!("{} is not TOML", quoted(line.trim())), "start a comment with #")
    } else if written.is_none() && (code.contains(':') || code.trim_start().starts_with('{')) {
        place.error("this looks like YAML or JSON, but a spec is TOML", "write `key = value`")
    } else {
        let remedy = "a spec is TOML: `key = value` lines under [table] headings, with quotes and brackets closed";
        place.error(format!("cannot read {}: {message}", quoted(line.trim())), remedy)
    }
}

/// The line without its comment and with its strings emptied.
fn outside_strings(line: &str) -> String {
    let mut open = None;
    let mut code = String::new();
    for c in line.chars() {
        match (open, c) {
            (None, '#') => break,
            (None, '"' | '\'') => open = Some(c),
            (None, _) => {}
            (Some(quote), _) if c == quote => open = None,
            // A string that opens straight and closes curly never ends.
            (Some(_), '”' | '’') if !line.trim_end().ends_with(['"', '\'']) => {}
            (Some(_), _) => continue,
        }
        code.push(c);
    }
    code
}

/// Such as `0,95`, `10 000`, `.5`, `95%` or `1/3`.
pub(crate) fn looks_like_a_number(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || ",. '%/*^+-eE".contains(c))
}
