//! Text for terminals and logs.

use std::time::Duration;

const LONGEST: usize = 8 << 10;

/// `text` on one line, with whatever could steer a terminal spelled out, and cut to 8 KiB.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if shown.len() >= LONGEST {
            shown.push('…');
            break;
        } else if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A duration as a flag would give it, such as `10m` or `1s 500ms`.
pub fn spoken(duration: Duration) -> impl std::fmt::Display {
    humantime::format_duration(duration)
}
