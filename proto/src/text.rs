//! Text for terminals and logs.

use std::time::Duration;

use fedsa_common::text::printable_chars;

const LONGEST: usize = 8 << 10;

/// `text` on one line, with whatever could steer a terminal spelled out, and cut to 8 KiB.
pub fn printable(text: &str) -> String {
    let (mut characters, mut shown) = (printable_chars(text), String::new());
    while shown.len() < LONGEST {
        let Some(character) = characters.next() else { return shown };
        shown.push(character);
    }
    shown.extend(characters.next().map(|_| '…'));
    shown
}

/// A duration as a flag would give it, such as `10m` or `1s 500ms`.
pub fn spoken(duration: Duration) -> impl std::fmt::Display {
    humantime::format_duration(duration)
}
