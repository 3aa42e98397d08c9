//! Numbers from text and back. Text that is hashed must be spelled exactly as FG spells it.

use std::fmt::{Display, Write};

use super::State;
use super::scan::{short_word, trim};

const NULL_SPELLINGS: [&str; 6] = ["", "\\N", "null", "none", "na", "n/a"];
const MOST_DECIMALS: usize = 6;
/// From here on a double no longer holds every integer.
pub const EXACT_LIMIT: f64 = (1u64 << 53) as f64;

/// The number that a text spells, or why there is none.
#[inline(always)]
pub fn parse_double(text: &str) -> Result<f64, State<'_>> {
    parse_short(text.as_bytes()).map_or_else(|| parse_long(text), Ok)
}

/// One to eight digits, one of which may be a point, all at once in a word. Most numbers in maps and
/// sequences are such, and a loop over their digits would end unpredictably.
#[inline(always)]
fn parse_short(bytes: &[u8]) -> Option<f64> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    const POINT: u64 = (b'.' ^ b'0') as u64;
    if !(1..=8).contains(&bytes.len()) {
        return None;
    }
    let word = (short_word(bytes) ^ (EACH * u64::from(b'0'))) << (8 * (8 - bytes.len()));
    // A 1 in the first byte that has the bit by which a point differs from every digit.
    let points = (word >> 4) & EACH;
    let point = points & points.wrapping_neg();
    let digits = word ^ (point * POINT);
    let above_nine = (digits.wrapping_add(EACH * (0x7f - 9)) | digits) & (EACH * 0x80);
    if (above_nine | (digits & (point * 0xff)) != 0) | (bytes == b".") {
        return None;
    }
    let whole = point.saturating_sub(1);
    let digits = (digits & !whole) | (digits & whole) << 8;
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let number = (fours as u32) * 10_000 + (fours >> 32) as u32;
    // Both are exact, so the quotient is rounded correctly.
    Some(
        f64::from(number)
            / [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7][point.leading_zeros() as usize / 8 % 8],
    )
}

fn parse_long(text: &str) -> Result<f64, State<'_>> {
    match fast_float2::parse::<f64, _>(text) {
        Ok(number) if !number.is_nan() => Ok(number),
        _ => parse_unusual(text),
    }
}

#[cold]
fn parse_unusual(text: &str) -> Result<f64, State<'_>> {
    let text = trim(text);
    match fast_float2::parse::<f64, _>(text) {
        Ok(number) if number.is_nan() => Err(State::Missing),
        Ok(number) => Ok(number),
        Err(_) if NULL_SPELLINGS.iter().any(|null| null.eq_ignore_ascii_case(text)) => {
            Err(State::Missing)
        }
        Err(_) => Err(State::Bad(text)),
    }
}

/// Exact if the text is an integer, so that large ids survive; otherwise truncated.
#[inline]
pub fn parse_integer(text: &str) -> Result<i64, State<'_>> {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    match trim(text).parse::<i64>() {
        Ok(integer) => Ok(integer),
        Err(error)
            if matches!(error.kind(), PosOverflow | NegOverflow) && !text.contains(['e', 'E']) =>
        {
            Err(State::Bad(text))
        }
        Err(_) => truncate(parse_double(text)?).ok_or(State::Bad(text)),
    }
}

/// Toward zero, if the result fits.
#[inline]
pub fn truncate(number: f64) -> Option<i64> {
    (i64::MIN as f64..-(i64::MIN as f64)).contains(&number).then_some(number as i64)
}

/// The shortest digits that read back at the number's own width, with no exponent and no `.0`.
pub fn write_float(out: &mut String, number: impl zmij::Float + Display + Into<f64>, round: bool) {
    let wide: f64 = number.into();
    if wide.is_nan() {
        return out.push_str("nan");
    }
    let start = out.len();
    let mut buffer = zmij::Buffer::new();
    match buffer.format(number) {
        digits if digits.contains('e') => write!(out, "{number}").expect("strings grow"),
        digits => out.push_str(digits),
    }
    if let Some(point) = out[start..].find('.') {
        if round && out.len() - (start + point + 1) > MOST_DECIMALS {
            out.truncate(start);
            write!(out, "{wide:.MOST_DECIMALS$}").expect("strings grow");
        }
        out.truncate(out.trim_end_matches('0').trim_end_matches('.').len());
    }
    if &out[start..] == "-0" {
        out.remove(start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(number: impl zmij::Float + Display + Into<f64>, round: bool) -> String {
        let mut out = "10".to_owned();
        write_float(&mut out, number, round);
        out[2..].to_owned()
    }

    #[test]
    fn floats_are_written_as_fg_writes_them() {
        let cases = [
            (5.0, "5"),
            (100.0, "100"),
            (-0.0, "0"),
            (-1e-9, "0"),
            (0.999_999_99, "1"),
            (0.123_456_78, "0.123457"),
            (1e-6, "0.000001"),
            (1e21, "1000000000000000000000"),
            (f64::NEG_INFINITY, "-inf"),
        ];
        for (number, expected) in cases {
            assert_eq!(text(number, true), expected);
        }
        assert_eq!(text(0.1f32, true), "0.1");
        assert_eq!(text(1.5e-9, false), "0.0000000015");
    }

    #[test]
    fn short_numbers_parse_as_long_ones_do() {
        let (mut random, alphabet) =
            (fastrand::Rng::with_seed(4), b"01234567890123456789..../:-+e \x1e!&\0");
        for _ in 0..100_000 {
            let text: String = (0..random.usize(..10))
                .map(|_| char::from(alphabet[random.usize(..alphabet.len())]))
                .collect();
            assert_eq!(parse_double(&text), parse_long(&text), "{text:?}");
        }
        assert_eq!(parse_short(b"1234.567"), Some(1234.567));
    }

    #[test]
    fn integers_are_exact_or_bad() {
        assert_eq!(parse_integer(" 9007199254740993 "), Ok(9_007_199_254_740_993));
        assert_eq!(parse_integer("-7.9"), Ok(-7));
        assert_eq!(parse_integer("1e3"), Ok(1000));
        assert_eq!(parse_integer("N/A"), Err(State::Missing));
        for bad in ["9223372036854775808", "-9223372036854775809", "inf", "1,5", "0x10", "1e"] {
            assert_eq!(parse_integer(bad), Err(State::Bad(bad)));
        }
    }
}
