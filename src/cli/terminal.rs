//! Text for people.

use std::fmt::Display;
use std::io::Write;

/// Writes a line to standard error. If that is closed, the work goes on.
pub fn say(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", visible(&message.to_string()));
}

/// Text with its control characters, other than line feeds, shown and not obeyed: U+001D as `␝`.
pub fn visible(text: &str) -> String {
    let show = |character: char| match character {
        '\n' => '\n',
        '\0'..='\x1f' => {
            char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(show).collect()
}

/// Such as `1 row` or `12,000 rows`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}
