//! Appending short texts and numbers. Each is stored at a fixed width and then cut to its length,
//! which saves a call and a branch that cannot be predicted.

use wide::u8x16;

use crate::Result;

const LANES: usize = 16;

/// A text, with whatever follows it in memory.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    ahead: &'a [u8],
    len: usize,
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::first(text.len(), text.as_bytes())
    }
}

impl<'a> Text<'a> {
    #[inline]
    pub fn first(len: usize, ahead: &'a [u8]) -> Self {
        Self { ahead, len }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.ahead[..self.len]
    }

    /// Appends it up to the first byte that `stops` marks, and gives that byte and the rest.
    #[inline(always)]
    pub fn append_until(
        self,
        out: &mut Vec<u8>,
        stops: impl Fn(u8x16) -> u8x16,
    ) -> Option<(u8, Self)> {
        let (start, mut at) = (out.len(), 0);
        loop {
            let rest = &self.ahead[at..];
            let lanes = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
            out.extend_from_slice(&lanes);
            let plain =
                (stops(u8x16::from_array(lanes)).to_bitmask() | 1 << LANES).trailing_zeros();
            at += plain as usize;
            if at >= self.len {
                out.truncate(start + self.len);
                return None;
            }
            if plain < LANES as u32 {
                out.truncate(start + at);
                return Some((
                    self.ahead[at],
                    Self::first(self.len - at - 1, &self.ahead[at + 1..]),
                ));
            }
        }
    }
}

fn padded(bytes: &[u8]) -> [u8; LANES] {
    let mut lanes = [0; LANES];
    lanes[..bytes.len()].copy_from_slice(bytes);
    lanes
}

/// A text that is appended again and again.
pub struct Constant {
    chunks: Vec<[u8; LANES]>,
    len: usize,
}

impl Constant {
    pub fn new(bytes: &[u8]) -> Self {
        Self { chunks: bytes.chunks(LANES).map(padded).collect(), len: bytes.len() }
    }

    #[inline]
    pub fn append(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.len;
        self.chunks.iter().for_each(|chunk| out.extend_from_slice(chunk));
        out.truncate(end);
    }
}

#[inline(always)]
pub fn append_integer(number: i64, out: &mut Vec<u8>) {
    let small @ ..100_000_000 = number.cast_unsigned() else {
        return out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    };
    // Each step halves the lanes of one word, dividing them all by one multiplication.
    let fours = (small / 10_000) | ((small % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    let digits = tens | ((twos - 10 * tens) << 8);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let text = (digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros);
    out.extend_from_slice(&text.to_le_bytes());
    out.truncate(out.len() - zeros as usize);
}

/// Appends a line for each row. The first sixteenth tells how much room the rest need.
#[inline]
pub fn append_lines(
    rows: usize,
    out: &mut Vec<u8>,
    mut line: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let start = out.len();
    for row in 0..rows {
        if row == rows / 16 {
            out.reserve(17 * (out.len() - start));
        }
        line(row, out)?;
        out.push(b'\n');
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_their_digits() {
        let edges = (0..19).flat_map(|power| [-1, 0, 1].map(|step| 10_i64.pow(power) + step));
        // Every value of the upper four digits, and of the lower four.
        let halves = (0..10_000).flat_map(|half| [half, half * 10_001]);
        for number in edges.chain(halves).flat_map(|n| [n, -n]).chain([i64::MIN, i64::MAX]) {
            let mut out = b"x".to_vec();
            append_integer(number, &mut out);
            assert_eq!(out, format!("x{number}").as_bytes());
        }
    }

    #[test]
    fn a_text_is_appended_up_to_its_first_stop() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..5_000 {
            let byte = |random: &mut fastrand::Rng| if random.u8(..20) == 0 { 0 } else { b'a' };
            let ahead: Vec<u8> = (0..random.usize(..70)).map(|_| byte(&mut random)).collect();
            let (text, mut out) = (Text::first(random.usize(..=ahead.len()), &ahead), Vec::new());
            let stop = text.append_until(&mut out, |lanes| lanes.simd_eq(u8x16::splat(0)));
            let mut expected = text.bytes().splitn(2, |&byte| byte == 0);
            assert_eq!(Some(&out[..]), expected.next());
            assert_eq!(stop.map(|(_, rest)| rest.bytes()), expected.next());
        }
    }
}
