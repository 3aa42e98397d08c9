//! Where cells and rows begin and end.
//!
//! CSV libraries copy every cell and accept broken quoting. Here a cell is a range of the block,
//! and a quote that is left open is an error, since it would swallow the rows after it.

use std::ops::Range;

use memchr::memchr;
use wide::u8x16;

use crate::table::text::blocks::whole_lines;

const WINDOW: usize = u64::BITS as usize;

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

    pub fn scanner(self, bytes: &[u8]) -> Scanner<'_> {
        let mut scanner = Scanner { dialect: self, bytes, window: 0, ends: 0 };
        scanner.look_at(0);
        scanner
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

/// Finds the cells of rows. Most are a few bytes long, so one comparison finds the ends of several.
pub struct Scanner<'b> {
    dialect: Dialect,
    bytes: &'b [u8],
    /// Which of the bytes from `window` on would end a cell that has no quotes.
    ends: u64,
    window: usize,
}

impl Scanner<'_> {
    /// Visits the cells of the row at `at` with their positions. Gives their number and the row's end.
    #[inline]
    pub fn row(
        &mut self,
        mut at: usize,
        mut visit: impl FnMut(usize, Cell),
    ) -> Result<(usize, usize), BadQuote> {
        let (Dialect { delimiter, quoting, spaced }, bytes) = (self.dialect, self.bytes);
        let mut cells = 0;
        loop {
            let (cell, end) = if bytes.get(at) == Some(&b'"') && quoting {
                let cell = quoted(bytes, at).ok_or(BadQuote(at))?;
                let end = cell.range.end + 1;
                if bytes.get(end).is_some_and(|&byte| byte != delimiter && !ends_line(byte)) {
                    return Err(BadQuote(at));
                }
                (cell, end)
            } else {
                let end = self.bare_end(at);
                (Cell { range: at..end, escaped: false }, end)
            };
            visit(cells, cell);
            cells += 1;
            if bytes.get(end) != Some(&delimiter) {
                return Ok((cells, end));
            }
            at = end + 1;
            if spaced && bytes.get(at) == Some(&b' ') {
                at += 1;
            }
        }
    }

    #[inline]
    fn bare_end(&mut self, at: usize) -> usize {
        let offset = at.wrapping_sub(self.window);
        if offset < WINDOW && self.ends >> offset != 0 {
            return at + (self.ends >> offset).trailing_zeros() as usize;
        }
        self.look_at(at);
        while self.ends == 0 {
            self.look_at(self.window + WINDOW);
        }
        self.window + self.ends.trailing_zeros() as usize
    }

    #[inline]
    fn look_at(&mut self, at: usize) {
        let mut padded;
        let window = match self.bytes[at..].first_chunk::<WINDOW>() {
            Some(whole) => whole,
            None => {
                padded = [b'\n'; WINDOW];
                padded[..self.bytes.len() - at].copy_from_slice(&self.bytes[at..]);
                &padded
            }
        };
        let [delimiter, feed, carriage] = [self.dialect.delimiter, b'\n', b'\r'].map(u8x16::splat);
        self.ends = window.as_chunks().0.iter().rfold(0, |ends, &lanes| {
            let lanes = u8x16::from_array(lanes);
            let hits = lanes.simd_eq(delimiter) | lanes.simd_eq(feed) | lanes.simd_eq(carriage);
            ends << 16 | u64::from(hits.to_bitmask())
        });
        self.window = at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cells of each row, up to the first fault.
    fn parse(dialect: Dialect, bytes: &[u8]) -> (Vec<Vec<Vec<u8>>>, bool) {
        let (mut rows, mut at, mut scanner) = (Vec::new(), 0, dialect.scanner(bytes));
        while let Some(start) = dialect.next_row(bytes, at) {
            let mut row = Vec::new();
            let found =
                scanner.row(start, |_, cell| cell.unescape(bytes, row.push_mut(Vec::new())));
            let Ok((_, end)) = found else { return (rows, false) };
            rows.push(row);
            at = end;
        }
        (rows, true)
    }

    #[test]
    fn cells_of_any_length_are_found_where_they_were_put() {
        let mut random = fastrand::Rng::with_seed(5);
        let dialect = Dialect { delimiter: b';', quoting: true, spaced: false };
        for _ in 0..500 {
            let longest = random.usize(1..200);
            let mut cell = || vec![random.u8(b'a'..=b'z'); random.usize(..=longest)];
            let rows: Vec<Vec<_>> = (0..6).map(|_| (0..5).map(|_| cell()).collect()).collect();
            let lines: Vec<_> = rows.iter().map(|row| row.join(&b';')).collect();
            let end = ["\n", "\r\n", "\r"][random.usize(..3)];
            assert_eq!(parse(dialect, &lines.join(end.as_bytes())), (rows, true));
        }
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
