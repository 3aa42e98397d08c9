//! When two cells count as equal.

use std::ops::Range;

use crate::column::GROUP_SEPARATOR;
use crate::inspect::cells::{Cell, Cells};

const VALUES: u8 = GROUP_SEPARATOR as u8;
const ELEMENTS: u8 = b';';
/// What may stand between the numbers of a joined text or a merged string.
const SEPARATORS: [char; 8] = [GROUP_SEPARATOR, ';', ':', ',', '\x02', '\x03', '\x04', '\x05'];

#[derive(Clone, Copy)]
pub struct Likeness {
    /// How far floats may differ: absolutely up to 1, and relatively beyond.
    pub tolerance: f64,
    /// False if a table is a text file, in which `1.0` is `1`, and nothing has several spellings.
    pub is_typed: bool,
}

impl Likeness {
    pub fn equal(self, a: &Cell, b: &Cell) -> bool {
        use Cell::*;
        match (a, b) {
            (Null, Null) => true,
            (Int(a), Int(b)) => a == b,
            (Float(a), Float(b)) => self.near(f64::from(*a), f64::from(*b)),
            (Double(a), Double(b)) => self.near(*a, *b),
            (Float(a), Double(b)) | (Double(b), Float(a)) => {
                self.near(f64::from(*a), f64::from(*b as f32))
            }
            (Int(a), Float(b)) | (Float(b), Int(a)) => {
                self.near(f64::from(*a as f32), f64::from(*b))
            }
            (Int(a), Double(b)) | (Double(b), Int(a)) => self.near(*a as f64, *b),
            (Text(a), Text(b)) if a == b => true,
            (List(a, i), List(b, j)) => {
                i.len() == j.len()
                    && i.clone().zip(j.clone()).all(|(i, j)| self.equal(&a.get(i), &b.get(j)))
            }
            (Map(a, i), Map(b, j)) => self.same_entries(&entries(a, i), &entries(b, j)),
            (Struct(a, i), Struct(b, j)) => {
                a.len() == b.len()
                    && a.iter().zip(*b).all(|(a, b)| self.equal(&a.get(*i), &b.get(*j)))
            }
            (Null, other) | (other, Null) => !self.is_typed && is_nothing(other),
            (Text(text), other) | (other, Text(text)) => self.spells(text, other),
            _ => false,
        }
    }

    fn near(self, a: f64, b: f64) -> bool {
        let gap = (a - b).abs();
        a == b
            || (a.is_nan() && b.is_nan())
            || (gap.is_finite() && gap <= self.tolerance * a.abs().max(b.abs()).max(1.0))
    }

    /// Whether the text is the cell as CSV has it.
    fn spells(self, bytes: &[u8], cell: &Cell) -> bool {
        let Ok(text) = std::str::from_utf8(bytes) else { return false };
        match cell {
            Cell::Int(_) | Cell::Float(_) | Cell::Double(_) => match (text.parse(), text.parse()) {
                (Ok(integer), _) => self.equal(&Cell::Int(integer), cell),
                (_, Ok(number)) => self.equal(&Cell::Double(number), cell),
                _ => text.parse().is_ok_and(|flag: bool| self.equal(&Cell::Int(flag.into()), cell)),
            },
            Cell::Text(other) if self.tolerance > 0.0 || !self.is_typed => {
                std::str::from_utf8(other).is_ok_and(|other| self.same_but_for_floats(text, other))
            }
            Cell::List(_, range) | Cell::Map(_, range) if range.is_empty() => text.is_empty(),
            Cell::List(items, range) => [VALUES, ELEMENTS].into_iter().any(|separator| {
                let mut pieces = bytes.split(|&byte| byte == separator);
                let mut fits =
                    |at| pieces.next().is_some_and(|p| self.equal(&Cell::Text(p), &items.get(at)));
                (separator == ELEMENTS || !items.is_nested())
                    && range.clone().all(&mut fits)
                    && pieces.next().is_none()
            }),
            Cell::Map(pair, range) => {
                let pairs = text
                    .split(GROUP_SEPARATOR)
                    .map(|entry| entry.rsplit_once(':').unwrap_or((entry, "")));
                let written: Vec<_> =
                    pairs.map(|(k, v)| [k, v].map(|t| Cell::Text(t.as_bytes()))).collect();
                self.same_entries(&written, &entries(pair, range))
            }
            _ => false,
        }
    }

    /// Only a piece with a point is taken for a float, so that the ids `007` and `7` still differ.
    fn same_but_for_floats(self, a: &str, b: &str) -> bool {
        let same_piece = |(a, b): (&str, &str)| match (a.parse(), b.parse()) {
            (Ok(x), Ok(y)) if a.contains('.') || b.contains('.') => self.near(x, y),
            _ => a == b,
        };
        a.matches(SEPARATORS).eq(b.matches(SEPARATORS))
            && a.split(SEPARATORS).zip(b.split(SEPARATORS)).all(same_piece)
    }

    /// A map's order does not count.
    fn same_entries(self, a: &[[Cell; 2]], b: &[[Cell; 2]]) -> bool {
        let exact = Self { tolerance: 0.0, ..self };
        let same =
            |a: &[Cell; 2], b: &[Cell; 2]| exact.equal(&a[0], &b[0]) && self.equal(&a[1], &b[1]);
        let within = |a: &[_], b: &[_]| a.iter().all(|a| b.iter().any(|b| same(a, b)));
        a.len() == b.len()
            && (a.iter().zip(b).all(|(a, b)| same(a, b)) || (within(a, b) && within(b, a)))
    }
}

fn entries<'a>([keys, values]: &'a [Cells; 2], range: &Range<usize>) -> Vec<[Cell<'a>; 2]> {
    range.clone().map(|at| [keys.get(at), values.get(at)]).collect()
}

/// Whether a text file would have an empty field for the cell.
fn is_nothing(cell: &Cell) -> bool {
    match cell {
        Cell::Text(text) => text.is_empty() || *text == b"\\N",
        Cell::List(items, range) if range.len() == 1 => is_nothing(&items.get(range.start)),
        Cell::List(_, range) | Cell::Map(_, range) => range.is_empty(),
        other => matches!(other, Cell::Null),
    }
}
