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
    let (cause, remedy) = wrong_character(line, &code)
        .or_else(|| wrong_structure(line, &code, message))
        .or_else(|| code.split_once('=').and_then(|(key, value)| wrong_assignment(key.trim(), value.trim())))
        .unwrap_or_else(|| {
            let remedy = "a spec is TOML: `key = value` lines under [table] headings, with text in quotes";
            (format!("cannot read {}: {message}", quoted(line.trim())), remedy)
        });
    place.error(cause, remedy)
}

/// A cause and its remedy.
type Advice = Option<(String, &'static str)>;

fn wrong_character(line: &str, code: &str) -> Advice {
    let is_odd = |c: &char| !matches!(c, ' ' | '\t') && (c.is_whitespace() || is_unprintable(*c));
    Some(if line.contains('\0') || code.contains(char::REPLACEMENT_CHARACTER) {
        ("this is not UTF-8 text".into(), "save the spec as plain text in UTF-8")
    } else if line.contains('\r') {
        ("lines end in a bare carriage return".into(), "save the spec with Unix or Windows line endings")
    } else if let Some(c) = code.chars().find(|c| "“”„‘’‚«»".contains(*c)) {
        (format!("{c} is a curly quote"), "use straight quotes (\")")
    } else if let Some(c) = code.chars().find(is_odd) {
        let cause = format!("the line holds an invisible character or a special space (U+{:04X})", c as u32);
        (cause, "type the line again with ordinary spaces")
    } else if let Some(c) = code.chars().find(|c| "−–—".contains(*c)) {
        (format!("{c} is a typographic dash"), "use a plain minus (-)")
    } else {
        return None;
    })
}

fn wrong_structure(line: &str, code: &str, message: &str) -> Advice {
    let (shown, code) = (quoted(line.trim()), code.trim());
    Some(if message.contains("duplicate key") {
        let remedy = "give each key and [table] once; every agent starts with [[agents]], in double brackets";
        (format!("{shown} repeats an earlier key"), remedy)
    } else if message.contains("recurs") {
        (format!("tables and lists nest more than {} deep", limits::NESTING), "check the brackets and dots")
    } else if line.contains('\\') && code.contains('"') {
        ("a backslash in double quotes starts an escape".into(), BACKSLASH_REMEDY)
    } else if message.contains("array") {
        (
            format!("a list here or on an earlier line is broken: {message}"),
            "part its items with commas and end it with ]",
        )
    } else if code.starts_with("```") {
        ("this line is a Markdown fence".into(), "remove it and the one that closes it")
    } else if code.starts_with([';', '%']) || code.starts_with("//") || code.contains(" //") {
        (format!("{shown} has a comment that is not TOML's"), "start a comment with #")
    } else if code.contains('=') {
        return (code.ends_with([';', ',']) && !code.contains(['[', '{']))
            .then(|| (format!("{shown} ends in a stray mark"), "remove it"));
    } else if code.contains(':') || code.starts_with('{') {
        ("this looks like YAML or JSON, but a spec is TOML".into(), "write `key = value`")
    } else {
        return None;
    })
}

fn wrong_assignment(key: &str, value: &str) -> Advice {
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.\"'".contains(c));
    let has_decimal_comma = |pair: &[u8]| matches!(pair, [b'0'..=b'9', b',', b'0'..=b'9']);
    Some(if !is_word(key) {
        (format!("{} is not a key", quoted(key)), "keys are plain words such as `local_steps`; others need quotes")
    } else if matches!(value, "" | "None" | "null" | "NULL" | "NA") {
        (format!("{} has no value", quoted(key)), "give one, or remove the line for the default")
    } else if value.ends_with(')') || (value.contains(", ") && !value.contains(['[', '{'])) {
        (format!("{} has a list that is not in square brackets", quoted(key)), "write it like [0, 1]")
    } else if looks_like_a_number(value) {
        (format!("{} is not a TOML number", quoted(value)), NUMBER_REMEDY)
    } else if value.starts_with('{') && value.as_bytes().windows(3).any(has_decimal_comma) {
        (format!("a number in {} has a comma", quoted(key)), NUMBER_REMEDY)
    } else if !value.contains(['"', '\'', '[', '{', '=']) {
        (format!("{} is neither a number nor quoted text", quoted(value)), "put text in \"quotes\"")
    } else {
        return None;
    })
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
