//! Where cells and rows begin and end.
//!
//! CSV libraries copy every cell and accept broken quoting. Here a cell is a range of the block,
//! and a quote that is left open is an error, since it would swallow the rows after it.

use std::ops::Range;

use memchr::{memchr, memchr3};

use crate::table::text::blocks::whole_lines;

#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub quoting: bool,
    /// Whether a space after a delimiter belongs to it.
    pub spaced: bool,
}

/// A cell's text within a block, without the quotes around it.
#[derive(Debug, Clone)]
pub struct Cell {
    pub range: Range<usize>,
    /// Whether it holds doubled quotes.
    pub escaped: bool,
}

impl Cell {
    /// Appends the text that the cell stands for.
    pub fn unescape(&self, bytes: &[u8], out: &mut Vec<u8>) {
        let mut rest = &bytes[self.range.clone()];
        while let Some(quote) = memchr(b'"', rest).filter(|_| self.escaped) {
            out.extend_from_slice(&rest[..=quote]);
            rest = &rest[quote + 2..];
        }
        out.extend_from_slice(rest);
    }
}

/// Broken quoting, in the cell that starts at this offset.
#[derive(Debug)]
pub struct BadQuote(pub usize);

impl BadQuote {
    pub const CAUSE: &str = "a cell starts with a quote and does not end with one; \
        if the file is whole and its quotes are ordinary text, pass --no-quoting";
}

fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The quoted cell that opens at `open`, if it is closed.
fn quoted(bytes: &[u8], open: usize) -> Option<Cell> {
    let (mut from, mut escaped) = (open + 1, false);
    loop {
        let quote = from + memchr(b'"', &bytes[from..])?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(Cell { range: open + 1..quote, escaped });
        }
        (from, escaped) = (quote + 2, true);
    }
}

impl Dialect {
    /// The start of the first line from `at` on that is not blank.
    pub fn next_row(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        for (offset, &byte) in bytes.iter().enumerate().skip(at) {
            if ends_line(byte) {
                at = offset + 1;
            } else if byte == self.delimiter || !matches!(byte, b' ' | b'\t') {
                return Some(at);
            }
        }
        None
    }

    /// Whether the row at `at` has nothing but delimiters and spaces.
    pub fn is_bare(self, bytes: &[u8], at: usize) -> bool {
        let filler = |byte: &&u8| **byte == self.delimiter || matches!(byte, b' ' | b'\t');
        bytes[at..].iter().find(|byte| !filler(byte)).is_none_or(|&byte| ends_line(byte))
    }

    /// Visits the cells of the row at `at` with their positions. Gives their number and the row's end.
    #[inline]
    pub fn row(
        self,
        bytes: &[u8],
        mut at: usize,
        mut visit: impl FnMut(usize, Cell),
    ) -> Result<(usize, usize), BadQuote> {
        let mut cells = 0;
        loop {
            let end = if self.quoting && bytes.get(at) == Some(&b'"') {
                let cell = quoted(bytes, at).ok_or(BadQuote(at))?;
                let end = cell.range.end + 1;
                if bytes.get(end).is_some_and(|&byte| byte != self.delimiter && !ends_line(byte)) {
                    return Err(BadQuote(at));
                }
                visit(cells, cell);
                end
            } else {
                let end = memchr3(self.delimiter, b'\n', b'\r', &bytes[at..])
                    .map_or(bytes.len(), |length| at + length);
                visit(cells, Cell { range: at..end, escaped: false });
                end
            };
            cells += 1;
            if bytes.get(end) != Some(&self.delimiter) {
                return Ok((cells, end));
            }
            at = end + 1 + usize::from(self.spaced && bytes.get(end + 1) == Some(&b' '));
        }
    }

    /// How many of `bytes` are whole rows. Only quotes are visited, so this keeps ahead of many workers.
    pub fn whole_rows(self, bytes: &[u8]) -> usize {
        let (mut whole, mut unquoted, mut from) = (0, 0, 0);
        loop {
            let quote = if self.quoting {
                memchr(b'"', &bytes[from..]).map(|length| from + length)
            } else {
                None
            };
            if let Some(quote) = quote.filter(|&quote| !self.starts_cell(&bytes[..quote])) {
                from = quote + 1;
                continue;
            }
            // With the quote, so that a carriage return before it is known to be a whole line end.
            let lines = whole_lines(&bytes[unquoted..quote.map_or(bytes.len(), |quote| quote + 1)]);
            if lines > 0 {
                whole = unquoted + lines;
            }
            let Some(cell) = quote.and_then(|open| quoted(bytes, open)) else { return whole };
            from = cell.range.end + 1;
            unquoted = from;
        }
    }

    fn starts_cell(self, before: &[u8]) -> bool {
        match *before {
            [] => true,
            [.., delimiter, b' '] if self.spaced => delimiter == self.delimiter,
            [.., last] => last == self.delimiter || ends_line(last),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cells of each row, up to the first fault.
    fn parse(dialect: Dialect, bytes: &[u8]) -> (Vec<Vec<Vec<u8>>>, bool) {
        let (mut rows, mut at) = (Vec::new(), 0);
        while let Some(start) = dialect.next_row(bytes, at) {
            let mut row = Vec::new();
            let found =
                dialect.row(bytes, start, |_, cell| cell.unescape(bytes, row.push_mut(Vec::new())));
            let Ok((_, end)) = found else { return (rows, false) };
            rows.push(row);
            at = end;
        }
        (rows, true)
    }

    #[test]
    fn a_cut_after_whole_rows_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let dialect =
                Dialect { delimiter: b',', quoting: random.u8(..8) > 0, spaced: random.bool() };
            let bytes: Vec<u8> =
                (0..random.usize(..24)).map(|_| b"aa,,\"\"\n\r "[random.usize(..9)]).collect();
            let cut = dialect.whole_rows(&bytes[..random.usize(..=bytes.len())]);
            let (mut rows, mut sound) = parse(dialect, &bytes[..cut]);
            if sound {
                let (more, rest_sound) = parse(dialect, &bytes[cut..]);
                rows.extend(more);
                sound = rest_sound;
            }
            assert_eq!(
                (rows, sound),
                parse(dialect, &bytes),
                "{:?} cut at {cut}",
                bytes.escape_ascii().to_string()
            );
        }
    }
}
