//! When two cells count as equal.

use std::ops::Range;

use crate::column::GROUP_SEPARATOR;
use crate::inspect::cells::{Cell, Cells, shortest};

const VALUES: u8 = GROUP_SEPARATOR as u8;
const ELEMENTS: u8 = b';';
/// What may stand between the numbers of a joined text or a merged string.
const SEPARATORS: [char; 8] = [GROUP_SEPARATOR, ';', ':', ',', '\x02', '\x03', '\x04', '\x05'];

#[derive(Clone, Copy)]
pub struct Likeness {
    /// How far floats may differ: absolutely up to 1, and relatively beyond.
    pub tolerance: f64,
    /// Then null and the empty values cannot be told apart.
    pub one_is_csv: bool,
    /// Then neither says whether `1.10` is text or the number `1.1`.
    pub both_are_csv: bool,
}

impl Likeness {
    pub fn equal(self, a: &Cell, b: &Cell) -> bool {
        use Cell::*;
        match (a, b) {
            (Null, Null) => true,
            (Int(a), b @ (Int(_) | Float(_) | Double(_)))
            | (b @ (Float(_) | Double(_)), Int(a)) => self.is_integer((*a).into(), b),
            (Float(a), Float(b)) => self.near(f64::from(*a), f64::from(*b)),
            (Double(a), Double(b)) => self.near(*a, *b),
            (Float(a), Double(b)) | (Double(b), Float(a)) => {
                self.near(f64::from(*a), f64::from(*b as f32))
            }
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
            (Null, other) | (other, Null) => self.one_is_csv && is_nothing(other),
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

    /// The integer is not rounded, so that an id which has been through a float is found out.
    fn is_integer(self, integer: i128, cell: &Cell) -> bool {
        let is = |number: f64| {
            self.near(integer as f64, number) && (self.tolerance > 0.0 || number as i128 == integer)
        };
        match *cell {
            Cell::Int(other) => integer == other.into(),
            Cell::Float(number) => is(number.into()) || is(shortest(number)),
            Cell::Double(number) => is(number),
            _ => false,
        }
    }

    /// Whether the text is the cell as CSV has it.
    fn spells(self, bytes: &[u8], cell: &Cell) -> bool {
        let Ok(text) = std::str::from_utf8(bytes) else { return false };
        match cell {
            Cell::Int(_) | Cell::Float(_) | Cell::Double(_) => match (text.parse(), text.parse()) {
                // `007` is an id, and no way to write 7.
                (Ok(_), _) if text.len() > 1 && text.starts_with('0') => false,
                (Ok(integer), _) => self.is_integer(integer, cell),
                (_, Ok(number)) => self.equal(&Cell::Double(number), cell),
                _ => text.parse().is_ok_and(|flag: bool| self.equal(&Cell::Int(flag.into()), cell)),
            },
            Cell::Text(other) if self.tolerance > 0.0 || self.both_are_csv => {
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
        let float = |piece: &str| piece.parse().ok().filter(|_| piece.contains('.'));
        let same_piece = |(a, b): (&str, &str)| match (float(a), float(b)) {
            (Some(number), _) => self.spells(b.as_bytes(), &Cell::Double(number)),
            (_, Some(number)) => self.spells(a.as_bytes(), &Cell::Double(number)),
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

/// Whether CSV would have an empty field for the cell.
fn is_nothing(cell: &Cell) -> bool {
    match cell {
        Cell::Text(text) => text.is_empty() || *text == b"\\N",
        Cell::List(items, range) if range.len() == 1 => is_nothing(&items.get(range.start)),
        Cell::List(_, range) | Cell::Map(_, range) => range.is_empty(),
        other => matches!(other, Cell::Null),
    }
}
