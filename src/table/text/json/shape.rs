//! The kinds of value that a column has been seen to hold, and the type that holds them all.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};
use jiter::{Jiter, Peek};

use super::lines::Fault;

const BOOLEAN: u8 = 1;
/// An integer from 0 to 2^63 - 1.
const NATURAL: u8 = 1 << 1;
const NEGATIVE: u8 = 1 << 2;
/// An integer from 2^63 to 2^64 - 1.
const UNSIGNED: u8 = 1 << 3;
/// An integer that a double would round, with one of the three above.
const LONG: u8 = 1 << 4;
const FLOAT: u8 = 1 << 5;
/// A string, or an integer of more than 64 bits.
const TEXT: u8 = 1 << 6;

/// Deeper values are passed over, and are an error if their column is read.
const MAX_DEPTH: usize = 16;

#[derive(Debug, Default, Clone)]
pub struct Shape {
    scalars: u8,
    items: Option<Box<Shape>>,
    entries: Option<Box<Shape>>,
}

impl Shape {
    /// Takes in the value that starts with `peek`.
    #[inline]
    pub fn observe(&mut self, parser: &mut Jiter, peek: Peek, depth: usize) -> Result<(), Fault> {
        match peek {
            Peek::Null => parser.known_null()?,
            Peek::True | Peek::False => self.scalars |= parser.known_bool(peek).map(|_| BOOLEAN)?,
            Peek::String => self.scalars |= parser.known_bytes().map(|_| TEXT)?,
            Peek::Array | Peek::Object if depth == MAX_DEPTH => {
                self.scalars |= parser.known_skip(peek).map(|()| TEXT)?
            }
            Peek::Array => {
                let (items, mut next) = (self.items.get_or_insert_default(), parser.known_array()?);
                while let Some(peek) = next {
                    items.observe(parser, peek, depth + 1)?;
                    next = parser.array_step()?;
                }
            }
            Peek::Object => {
                let (entries, mut more) =
                    (self.entries.get_or_insert_default(), parser.next_object_bytes()?.is_some());
                while more {
                    let peek = parser.peek()?;
                    entries.observe(parser, peek, depth + 1)?;
                    more = parser.next_key_bytes()?.is_some();
                }
            }
            _ => self.scalars |= number_kind(parser.known_number_bytes(peek)?),
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        self.scalars |= other.scalars;
        for (mine, theirs) in [(&mut self.items, other.items), (&mut self.entries, other.entries)] {
            if let Some(theirs) = theirs {
                mine.get_or_insert_default().merge(*theirs);
            }
        }
    }

    /// Scalars that no other type holds exactly are text, as written. So is a mixture of scalars,
    /// lists and objects, which then fails only if it is read.
    pub fn data_type(&self) -> DataType {
        let only = |kinds: u8| self.scalars & !kinds == 0;
        match (self.scalars, &self.items, &self.entries) {
            (0, None, None) => DataType::Null,
            (0, Some(items), None) => DataType::new_list(items.data_type(), true),
            (0, None, Some(entries)) => DataType::Map(map_entries(entries.data_type()), false),
            (BOOLEAN, None, None) => DataType::Boolean,
            (_, None, None) if only(NATURAL | NEGATIVE | LONG) => DataType::Int64,
            (_, None, None) if only(NATURAL | UNSIGNED | LONG) => DataType::UInt64,
            (_, None, None) if only(NATURAL | NEGATIVE | FLOAT) => DataType::Float64,
            _ => DataType::Utf8,
        }
    }
}

fn map_entries(values: DataType) -> FieldRef {
    let pair = vec![Field::new("key", DataType::Utf8, false), Field::new("value", values, true)];
    Arc::new(Field::new_struct("entries", pair, false))
}

fn number_kind(number: &[u8]) -> u8 {
    let (sign, digits) =
        number.strip_prefix(b"-").map_or((NATURAL, number), |digits| (NEGATIVE, digits));
    if !digits.iter().all(u8::is_ascii_digit) {
        return FLOAT;
    }
    if digits.len() <= f64::DIGITS as usize {
        return sign;
    }
    match str::from_utf8(number).ok().and_then(|number| number.parse::<i128>().ok()) {
        Some(value) if value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => sign,
        Some(value) if i64::try_from(value).is_ok() => sign | LONG,
        Some(value) if u64::try_from(value).is_ok() => UNSIGNED | LONG,
        _ => TEXT,
    }
}
