//! Finding a key in a map without building the map.

use std::ops::Range;

use hashbrown::HashMap;

use super::Misfit;
use crate::column::scan::{Delimiter, find, same};
use crate::column::{Cells, Column, Context, Shape, rfind_key};

/// After this many searches in one map, a hash table is cheaper than more of them.
const MOST_SEARCHES: usize = 32;

/// How a map is written as text.
#[derive(Clone, Copy)]
pub struct Syntax<'a> {
    pub between: Delimiter<'a>,
    /// The ASCII character after a key.
    pub mark: u8,
    pub context: Context<'a>,
}

impl<'a> Syntax<'a> {
    /// The key and the value, unless either the mark or the value is absent.
    #[inline]
    pub fn entry(self, text: &'a str) -> Option<(&'a str, &'a str)> {
        self.entry_at(text, 0..text.len())
    }

    #[inline(always)]
    fn entry_at(self, text: &'a str, piece: Range<usize>) -> Option<(&'a str, &'a str)> {
        let mark = find(&text.as_bytes()[..piece.end], piece.start, self.mark, self.mark)?;
        let (key, value) = (&text[piece.start..mark], &text[mark + 1..piece.end]);
        let (key, value) = (self.context.trim(key), self.context.trim(value));
        (!value.is_empty()).then_some((key, value))
    }

    pub fn each(self, text: &'a str, mut entry: impl FnMut(&'a str, &'a str)) {
        self.between
            .split(text, |piece| self.entry(piece).into_iter().for_each(|(k, v)| entry(k, v)));
    }

    /// The last value of a key that is not empty, and the text before its entry.
    #[inline(always)]
    pub fn last(self, mut text: &'a str, key: &str) -> Option<(&'a str, &'a str)> {
        loop {
            let found = rfind_key(text.as_bytes(), key.as_bytes(), self.mark)?;
            let piece = self.between.piece_around(text.as_bytes(), found);
            let entry = self.entry_at(text, piece.clone());
            // Stopping short of the delimiter's last character makes every turn shorten the text.
            text = &text[..text.floor_char_boundary(piece.start.saturating_sub(1))];
            if let Some((_, value)) = entry.filter(|entry| same(entry.0, key)) {
                return Some((value, text));
            }
        }
    }
}

/// Tells when the searches in one map have become many, so that their time stays linear.
#[derive(Default)]
pub struct Searches {
    map: usize,
    count: usize,
}

impl Searches {
    /// Counts one more search in a map, and tells how to do it.
    #[inline]
    pub fn next(&mut self, map: usize) -> Way {
        self.count = if map == self.map { self.count + 1 } else { 1 };
        self.map = map;
        match self.count.cmp(&MOST_SEARCHES) {
            std::cmp::Ordering::Less => Way::Scan,
            std::cmp::Ordering::Equal => Way::NewTable,
            std::cmp::Ordering::Greater => Way::SameTable,
        }
    }
}

#[derive(PartialEq, Eq)]
pub enum Way {
    Scan,
    NewTable,
    SameTable,
}

/// A column of maps, in one of the forms that they take.
pub trait Maps<'a> {
    type Value: Copy;

    /// The last value of a key in a cell.
    fn find(&self, cell: usize, key: &str) -> Option<Self::Value>;

    fn each(&self, cell: usize, entry: impl FnMut(&'a str, Self::Value));

    /// One row for each value that was found.
    fn column(&self, found: Vec<Self::Value>) -> Column<'a>;
}

/// Each cell is one text of entries.
pub struct Joined<'a, 'c>(pub &'c [&'a str], pub Syntax<'a>);

impl<'a> Maps<'a> for Joined<'a, '_> {
    type Value = &'a str;

    #[inline(always)]
    fn find(&self, cell: usize, key: &str) -> Option<&'a str> {
        Some(self.1.last(self.0[cell], key)?.0)
    }

    fn each(&self, cell: usize, entry: impl FnMut(&'a str, &'a str)) {
        self.1.each(self.0[cell], entry);
    }

    fn column(&self, found: Vec<&'a str>) -> Column<'a> {
        Cells::single(found).into()
    }
}

/// Each cell has keys, whose values are in the lane.
pub struct Keyed<'a, 'c> {
    cells: &'c Cells<'a>,
    keys: &'c [&'a str],
    lane: Cells<'a>,
}

impl<'a, 'c> Keyed<'a, 'c> {
    pub fn new(cells: &'c Cells<'a>) -> Self {
        let lane = cells.lane.as_ref().expect("a map has values").without_missing();
        Self { cells, keys: cells.values.texts(), lane }
    }

    #[inline]
    fn has_value(&self, at: usize) -> bool {
        !self.lane.offsets.range(at).is_empty()
    }
}

impl<'a> Maps<'a> for Keyed<'a, '_> {
    type Value = u32;

    #[inline]
    fn find(&self, cell: usize, key: &str) -> Option<u32> {
        // Keys often differ only at their ends.
        let is_key =
            |other: &str| other.as_bytes().last() == key.as_bytes().last() && same(other, key);
        self.cells
            .offsets
            .range(cell)
            .rfind(|&at| is_key(self.keys[at]) && self.has_value(at))
            .map(|at| at as u32)
    }

    fn each(&self, cell: usize, mut entry: impl FnMut(&'a str, u32)) {
        let filled = self.cells.offsets.range(cell).filter(|&at| self.has_value(at));
        filled.for_each(|at| entry(self.keys[at], at as u32));
    }

    fn column(&self, found: Vec<u32>) -> Column<'a> {
        Column { index: Some(found.into()), ..self.lane.clone().into() }
    }
}

/// Searches maps, with a table for one that is searched many times in a row.
pub struct Finder<'a, M: Maps<'a>> {
    pub maps: M,
    searches: Searches,
    table: HashMap<&'a str, M::Value>,
}

impl<'a, M: Maps<'a>> Finder<'a, M> {
    pub fn new(maps: M) -> Self {
        Self { maps, searches: Searches::default(), table: HashMap::new() }
    }

    #[inline]
    pub fn find(&mut self, cell: usize, key: &str) -> Option<M::Value> {
        match self.searches.next(cell) {
            Way::Scan => return self.maps.find(cell, key),
            Way::NewTable => {
                self.table = HashMap::new();
                self.maps.each(cell, |key, value| _ = self.table.insert(key, value));
            }
            Way::SameTable => {}
        }
        self.table.get(key).copied()
    }
}

/// Refuses a map of maps, whose inner keys would pass for its values.
pub fn one_level(shapes: &[Shape]) -> Result<(), Misfit> {
    match shapes
        .iter()
        .position(|shape| shape.lane.as_ref().is_some_and(|values| values.lane.is_some()))
    {
        Some(input) => {
            Err(Misfit { input, message: "a map of maps is for `match_feature`".into() })
        }
        None => Ok(()),
    }
}
