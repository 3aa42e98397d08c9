//! Text for people, and JSON for programs.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use indicatif::HumanCount;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::{Error, Result};

/// Writes a line to standard error. If that is closed, the work goes on.
pub fn say(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", visible(&message.to_string()));
}

/// Writes a result to standard output as it is. A reader that has gone away is no fault.
pub fn emit(bytes: &[u8]) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Refused(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Writes a result to standard output: as JSON, or as the lines that `text` gives.
pub fn present<T: Serialize>(
    result: &T,
    json: bool,
    text: impl FnOnce(&T) -> Vec<String>,
) -> Result<()> {
    let lines = match json {
        true => serde_json::to_string_pretty(result).expect("results have text keys") + "\n",
        false => text(result).iter().map(|line| one_line(line) + "\n").collect(),
    };
    emit(lines.as_bytes())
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

fn one_line(text: &str) -> String {
    visible(text).replace('\n', "␊")
}

/// Such as `1 row` or `12,000 rows`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// A share that reads as none or all only if it is.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole as f64 {
        _ if part == 0 => "0%".into(),
        _ if part == whole => "100%".into(),
        share if share < 0.1 => "<0.1%".into(),
        share => format!("{:.1}%", share.min(99.9)),
    }
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 4;
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), HumanCount(more as u64)),
    }
}

/// Indented lines with their cells aligned: to the right where `layout` has an `r`.
pub fn table<const N: usize>(
    layout: &str,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    /// A cell wider than this sticks out, so that it does not push every line apart.
    const WIDEST: usize = 48;
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|c| one_line(&c))).collect();
    let widest = |at: usize| rows.iter().map(|row| row[at].width()).filter(|&w| w <= WIDEST).max();
    let widths: [usize; N] = std::array::from_fn(|at| widest(at).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).zip(layout.chars()).map(|((cell, width), side)| {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if side == 'r' { format!("  {padding}{cell}") } else { format!("  {cell}{padding}") }
        });
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// A value much as JSON has it, but with its control characters left for [`visible`].
pub fn value(value: &serde_json::Value) -> String {
    use serde_json::Value::{Array, Object, String as Text};
    const LONGEST: usize = 240;
    fn whole(value: &serde_json::Value) -> String {
        let list = |items: Vec<String>| items.join(", ");
        match value {
            Text(text) => format!("\"{}\"", text.replace('"', "\\\"")),
            Array(items) => format!("[{}]", list(items.iter().map(whole).collect())),
            Object(map) => {
                let entries = map.iter().map(|(key, value)| format!("{key}: {}", whole(value)));
                format!("{{{}}}", list(entries.collect()))
            }
            other => other.to_string(),
        }
    }
    let text = whole(value);
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}… (--json has all)", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_and_control_characters_keep_columns_aligned() {
        let rows = [["上海", "1"], ["a\x1d\nbc", "22"]].map(|row| row.map(String::from));
        assert_eq!(table("lr", rows), ["  上海    1", "  a␝␊bc  22"]);
    }
}
