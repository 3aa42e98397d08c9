//! Finding separators in short texts, sixteen bytes at a time. Pieces here are a few
//! bytes long, so one comparison finds several, where `memchr` would start again for each.

use wide::u8x16;

use super::GROUP_SEPARATOR;

const LANES: usize = 16;

#[inline]
fn load(bytes: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(bytes[at..at + LANES].try_into().expect("the slice has that length"))
}

/// White space as C's `isspace` has it.
#[inline]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[inline]
pub fn trim(text: &str) -> &str {
    match (text.as_bytes().first(), text.as_bytes().last()) {
        (Some(b'!'..), Some(b'!'..)) => text,
        _ => text.trim_matches(|c: char| c.is_ascii() && is_space(c as u8)),
    }
}

/// The lines of a file, whose ends may also be those of old Macs, which Excel still writes.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let end = if text.contains('\n') { '\n' } else { '\r' };
    text.split_terminator(end).map(|line| line.strip_suffix('\r').unwrap_or(line))
}

/// At most eight bytes as a little-endian word. The loads overlap, as a loop would end unpredictably.
#[inline(always)]
pub fn short_word(bytes: &[u8]) -> u64 {
    let one = |at: usize| u64::from(bytes[at]) << (8 * at);
    let four = |four: &[u8; 4]| u64::from(u32::from_le_bytes(*four));
    match (bytes.first_chunk(), bytes.last_chunk(), bytes.len()) {
        (Some(first), Some(last), length) => four(first) | four(last) << (8 * (length - 4)),
        (_, _, 0) => 0,
        (_, _, length) => one(0) | one(length / 2) | one(length - 1),
    }
}

/// Equality that spares short texts a call.
#[inline]
pub fn same(a: &str, b: &str) -> bool {
    match a.len() {
        length if length != b.len() => false,
        ..=8 => short_word(a.as_bytes()) == short_word(b.as_bytes()),
        _ => a == b,
    }
}

/// The first position from `from` on of the byte `a` or `b`.
#[inline]
pub fn find(bytes: &[u8], mut from: usize, a: u8, b: u8) -> Option<usize> {
    let (a, b) = (u8x16::splat(a), u8x16::splat(b));
    let Some(last) = bytes.len().checked_sub(LANES) else {
        let hits = short_hits(bytes, |block| block.simd_eq(a) | block.simd_eq(b)) >> from;
        return (hits != 0).then(|| from + hits.trailing_zeros() as usize);
    };
    while from < bytes.len() {
        let hits = hits(bytes, from, last, a, b);
        if hits != 0 {
            return Some(from + hits.trailing_zeros() as usize);
        }
        from += LANES;
    }
    None
}

/// A bit for each of the bytes from `from` on that is `a` or `b`. The `last` block overlaps the one
/// before it.
#[inline]
fn hits(bytes: &[u8], from: usize, last: usize, a: u8x16, b: u8x16) -> u32 {
    let block = load(bytes, from.min(last));
    (block.simd_eq(a) | block.simd_eq(b)).to_bitmask() >> (from - from.min(last))
}

/// A bit for each of fewer than sixteen bytes that passes a test.
#[inline(always)]
fn short_hits(bytes: &[u8], test: impl Fn(u8x16) -> u8x16) -> u32 {
    let (low, high) = match bytes.split_first_chunk() {
        Some((low, high)) => (u64::from_le_bytes(*low), short_word(high)),
        None => (short_word(bytes), 0),
    };
    let block = u8x16::from_array((u128::from(high) << 64 | u128::from(low)).to_le_bytes());
    test(block).to_bitmask() & ((1 << bytes.len()) - 1)
}

/// Whether the text has neither white space nor a control character.
#[inline]
pub(super) fn is_plain(bytes: &[u8]) -> bool {
    let unusual = |block: u8x16| block.min(u8x16::splat(b' ')).simd_eq(block);
    let Some(last) = bytes.last_chunk() else { return short_hits(bytes, unusual) == 0 };
    bytes
        .as_chunks()
        .0
        .iter()
        .chain([last])
        .all(|&block| unusual(u8x16::from_array(block)).to_bitmask() == 0)
}

/// Calls `found` with the position of each byte that is `a` or `b`, in order.
#[inline]
fn each_position(bytes: &[u8], a: u8, b: u8, mut found: impl FnMut(usize)) {
    let (a, b) = (u8x16::splat(a), u8x16::splat(b));
    let Some(last) = bytes.len().checked_sub(LANES) else {
        return each_bit(
            short_hits(bytes, |block| block.simd_eq(a) | block.simd_eq(b)).into(),
            found,
        );
    };
    // Four blocks share a mask, as the end of each mask's loop is a branch that cannot be predicted.
    for start in (0..bytes.len()).step_by(4 * LANES) {
        let mut mask = 0;
        for from in (start..bytes.len().min(start + 4 * LANES)).step_by(LANES) {
            mask |= u64::from(hits(bytes, from, last, a, b)) << (from - start);
        }
        each_bit(mask, |bit| found(start + bit));
    }
}

#[inline]
fn each_bit(mut mask: u64, mut found: impl FnMut(usize)) {
    while mask != 0 {
        found(mask.trailing_zeros() as usize);
        mask &= mask - 1;
    }
}

/// What stands between the pieces of a text.
#[derive(Debug, Clone, Copy)]
pub struct Delimiter<'d> {
    text: &'d str,
    /// An ASCII byte that serves as well.
    other: Option<u8>,
}

impl<'d> Delimiter<'d> {
    /// `text` is not empty.
    pub const fn exactly(text: &'d str) -> Self {
        Self { text, other: None }
    }

    /// A separator of values, which adds to FG's own.
    pub const fn or_group_separator(text: &'d str) -> Self {
        Self { text, other: Some(GROUP_SEPARATOR as u8) }
    }

    /// Calls `piece` with each piece, empty ones too.
    #[inline]
    pub fn split<'a>(self, text: &'a str, mut piece: impl FnMut(&'a str)) {
        let (bytes, own) = (text.as_bytes(), self.text.as_bytes());
        let (first, other) = (own[0], self.other.unwrap_or(own[0]));
        let mut start = 0;
        if own.len() == 1 {
            each_position(bytes, first, other, |at| {
                // SAFETY: positions rise, and hold ASCII, so both ends are boundaries. Checking them
                // for each piece of a sequence would be much of the cost of splitting it.
                piece(unsafe { text.get_unchecked(start..at) });
                start = at + 1;
            });
        } else {
            each_position(bytes, first, other, |at| {
                if let Some(width) = self.width_at(bytes, at).filter(|_| at >= start) {
                    piece(&text[start..at]);
                    start = at + width;
                }
            });
        }
        piece(&text[start..]);
    }

    /// The length of the delimiter that starts at `at`, if one does.
    #[inline]
    fn width_at(self, bytes: &[u8], at: usize) -> Option<usize> {
        let own = self.text.as_bytes();
        if bytes[at] == own[0] && (own.len() == 1 || bytes[at..].starts_with(own)) {
            return Some(own.len());
        }
        (Some(bytes[at]) == self.other).then_some(1)
    }

    /// The piece that holds the byte at `at`. The delimiter is one character.
    #[inline]
    pub fn piece_around(self, bytes: &[u8], at: usize) -> std::ops::Range<usize> {
        let start =
            (0..at).rev().find_map(|from| Some(from + self.width_at(bytes, from)?)).unwrap_or(0);
        let first = self.text.as_bytes()[0];
        let mut end = at;
        while let Some(found) = find(bytes, end, first, self.other.unwrap_or(first)) {
            if self.width_at(bytes, found).is_some() {
                return start.min(found)..found;
            }
            end = found + 1;
        }
        start..bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_words_are_padded_with_zeros() {
        for length in 0..=8 {
            assert_eq!(
                short_word(&b"\xff2345678"[..length]).to_le_bytes()[..],
                [&b"\xff2345678"[..length], &[0; 8][length..]].concat()
            );
        }
    }

    #[test]
    fn lines_end_in_any_of_the_three_ways() {
        for text in ["a\n\nb c", "a\r\n\r\nb c\r\n", "a\r\rb c\r"] {
            assert_eq!(Vec::from_iter(lines(text)), ["a", "", "b c"]);
        }
    }

    #[test]
    fn splitting_agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = ['a', 'b', ';', '|', '，', '中', GROUP_SEPARATOR];
        for _ in 0..3000 {
            let text: String =
                (0..random.usize(..90)).map(|_| alphabet[random.usize(..7)]).collect();
            let pieces = |delimiter: Delimiter| {
                let mut pieces = Vec::new();
                delimiter.split(&text, |piece| pieces.push(piece));
                pieces
            };
            for own in [";", "||", "，", "a;"] {
                assert_eq!(pieces(Delimiter::exactly(own)), text.split(own).collect::<Vec<_>>());
            }
            let expected: Vec<_> = text.split(['，', GROUP_SEPARATOR]).collect();
            assert_eq!(pieces(Delimiter::or_group_separator("，")), expected);
        }
    }
}
