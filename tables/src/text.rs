//! Names and words: how they are compared, and how they survive a spreadsheet.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// The form in which column names are compared.
///
/// Letter case and surrounding space are dropped, and `Mean Radius`, `mean_radius`, `mean-radius` and R's
/// `mean.radius` agree. Separators are never removed, so `x1_11` and `x11_1` stay apart.
pub fn column_key(name: &str) -> String {
    let letters: Vec<char> = trim(name).nfc().flat_map(char::to_lowercase).collect();
    let mut key = String::with_capacity(name.len());
    for (index, &letter) in letters.iter().enumerate() {
        let joins_words = matches!(letter, '.' | '-')
            && key.ends_with(char::is_alphabetic)
            && letters.get(index + 1).is_some_and(|next| next.is_alphabetic());
        if !(joins_words || letter == '_' || letter.is_whitespace()) {
            key.push(letter);
        } else if !key.ends_with('_') {
            key.push('_');
        }
    }
    key
}

/// Makes a label or a name safe in a CSV that a spreadsheet opens. The reader undoes it.
///
/// Text that would run as a formula, or read back as an empty cell or a comment, gets a leading `'`.
/// Numbers such as `-3` do not.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    if needs_guard(text) { format!("'{text}").into() } else { text.into() }
}

/// The inverse of [`spreadsheet_text`].
pub(crate) fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(text)
}

fn needs_guard(text: &str) -> bool {
    // Looking past apostrophes guards text that merely looks guarded, so that it too reads back.
    let text = text.trim_start_matches('\'');
    let is_number = text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok();
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_number;
    let is_no_label =
        text.starts_with("# ") || is_missing_label(text.as_bytes()) || is_spreadsheet_error(text.as_bytes());
    is_formula || is_no_label || text.starts_with(['\t', '\r', '\n'])
}

/// Removes surrounding space, with the invisible kinds that pasting and joining files leave.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}'))
}

/// [`trim`] for a cell, which is nearly always ASCII at both ends.
pub(crate) fn trim_bytes(cell: &[u8]) -> &[u8] {
    let cell = cell.trim_ascii();
    if cell.first().is_none_or(u8::is_ascii_graphic) && cell.last().is_none_or(u8::is_ascii_graphic) {
        return cell;
    }
    str::from_utf8(cell).map_or(cell, |text| trim(text).as_bytes())
}

pub(crate) fn is_one_of(cell: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// The words that programs write for an empty cell. `None`, `null` and `Na` are not among them, as they are fair labels.
pub(crate) fn is_missing_label(cell: &[u8]) -> bool {
    matches!(cell, b"NA" | b"NaN" | b"nan" | b"N/A" | b"n/a" | b"#N/A" | b"<NA>" | b"NULL" | b"\\N")
}

/// What a spreadsheet saves in place of a formula that failed.
pub(crate) fn is_spreadsheet_error(cell: &[u8]) -> bool {
    matches!(cell, b"#DIV/0!" | b"#VALUE!" | b"#REF!" | b"#NAME?" | b"#NUM!" | b"#NULL!" | b"#SPILL!")
}

pub(crate) fn is_missing_number(cell: &[u8]) -> bool {
    is_missing_label(cell) || is_one_of(cell, &["", "na", "nan", "-nan", "n/a", "null", "none", "?"])
}

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing takes time in the product of the lengths.
    let short_key = |text: &str| column_key(text).chars().take(64).collect::<String>();
    let key = short_key(name);
    candidates
        .map(|candidate| (strsim::jaro_winkler(&key, &short_key(candidate)), candidate))
        .filter(|&(likeness, _)| likeness > 0.8)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
}
