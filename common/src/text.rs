//! Users' and peers' text, made safe to show.

/// Whether a character could steer a terminal, break or reorder a line, or spoil an XML document.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// The characters of `text`, with the unprintable ones spelled out, as in `\u{1b}`.
pub fn printable_chars(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(|c| {
        let hidden = is_unprintable(c);
        hidden.then(|| c.escape_default()).into_iter().flatten().chain((!hidden).then_some(c))
    })
}
