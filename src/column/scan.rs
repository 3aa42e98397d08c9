//! Finding separators and keys in short texts, sixteen bytes at a time. Pieces here are a few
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
    match text.as_bytes() {
        [first, .., last] if *first > b' ' && *last > b' ' => text,
        _ => text.trim_matches(|c: char| c.is_ascii() && is_space(c as u8)),
    }
}

/// Whether the text has neither white space nor a control character.
#[inline]
pub(super) fn is_plain(bytes: &[u8]) -> bool {
    bytes
        .chunks(4096)
        .all(|chunk| chunk.iter().fold(u8::MAX, |least, &byte| least.min(byte)) > b' ')
}

/// Calls `found` with the position of each byte that is `a` or `b`, in order.
#[inline]
fn each_position(bytes: &[u8], a: u8, b: u8, mut found: impl FnMut(usize)) {
    let Some(last) = bytes.len().checked_sub(LANES) else {
        let hit = |mask: u32, &byte: &u8| mask << 1 | u32::from((byte == a) | (byte == b));
        return each_bit(bytes.iter().rfold(0, hit).into(), found);
    };
    let (a, b) = (u8x16::splat(a), u8x16::splat(b));
    // Four blocks share a mask, as the end of each mask's loop is a branch that cannot be predicted.
    for start in (0..bytes.len()).step_by(4 * LANES) {
        let mut mask = 0;
        for from in (start..bytes.len().min(start + 4 * LANES)).step_by(LANES) {
            // The last block overlaps the one before it.
            let at = from.min(last);
            let block = load(bytes, at);
            let hits = (block.simd_eq(a) | block.simd_eq(b)).to_bitmask() >> (from - at);
            mask |= u64::from(hits) << (from - start);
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
                piece(&text[start..at]);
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
    pub fn piece_around(self, text: &str, at: usize) -> std::ops::Range<usize> {
        let bytes = text.as_bytes();
        let after = |from| self.width_at(bytes, from).map(|width| from + width);
        let start = (0..at).rev().find_map(after).unwrap_or(0);
        let (first, other) =
            (self.text.as_bytes()[0], self.other.unwrap_or(self.text.as_bytes()[0]));
        let mut ends = memchr::memchr2_iter(first, other, &bytes[at..]).map(|end| at + end);
        let end = ends.find(|&end| self.width_at(bytes, end).is_some()).unwrap_or(bytes.len());
        start.min(end)..end
    }
}

/// The last position at which `key` might stand, followed by `mark` or by white space. Only the
/// key's first and last bytes are compared: the caller checks what it finds. `key` is not empty.
#[inline]
pub fn rfind_key(bytes: &[u8], key: &[u8], mark: u8) -> Option<usize> {
    let (length, first, last) = (key.len(), key[0], key[key.len() - 1]);
    let mut end = bytes.len().checked_sub(length)?;
    if end < LANES {
        let ends_key = |byte| (byte == mark) | (byte <= b' ');
        let fits = |&at: &usize| {
            (bytes[at] == first) & (bytes[at + length - 1] == last) & ends_key(bytes[at + length])
        };
        return (0..end).rfind(fits);
    }
    let [first, last, mark, space] = [first, last, mark, b' '].map(u8x16::splat);
    while end > 0 {
        // The first block overlaps the one after it, which had no hit.
        end = end.saturating_sub(LANES);
        let next = load(bytes, end + length);
        let ends_key = next.simd_eq(mark) | next.min(space).simd_eq(next);
        let same_ends =
            load(bytes, end).simd_eq(first) & load(bytes, end + length - 1).simd_eq(last);
        if let Some(bit) = (same_ends & ends_key).to_bitmask().checked_ilog2() {
            return Some(end + bit as usize);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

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
