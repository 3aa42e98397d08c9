//! From a cell to the elements of a sequence, and back.

use super::scan::{Delimiter, is_plain};
use super::{Cells, CellsBuilder, Column, Context, Offsets, Shape};

/// How a column is cut into elements.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Elements {
    pub delimiter: String,
    /// How many of the first elements are kept.
    pub limit: usize,
    /// An empty sequence gets one empty element, for the default to fill.
    pub at_least_one: bool,
}

impl Elements {
    pub fn all(delimiter: &str) -> Self {
        Self { delimiter: delimiter.to_owned(), limit: usize::MAX, at_least_one: false }
    }

    pub fn unlimited(self) -> Self {
        Self::all(&self.delimiter)
    }

    pub fn of<'a>(&self, column: &Column<'a>, shape: &Shape) -> Column<'a> {
        let cells = &column.cells;
        let elements = match &column.steps {
            Some(steps) => self.clip(cells, steps),
            None if shape.is_joined_text() => self.split(cells),
            None if cells.lane.is_some() => {
                let filled = (0..cells.len() as u32)
                    .filter(|&cell| !cells.offsets.range(cell as usize).is_empty());
                let steps =
                    Offsets::from_lengths(cells.offsets.ranges().map(|map| map.len().min(1)));
                self.clip(&cells.take(&filled.collect::<Vec<_>>()), &steps)
            }
            None => {
                let cells = if shape.depth == 0 { cells.without_missing() } else { cells.clone() };
                self.clip(&cells.regrouped(Offsets::Single(cells.values.len())), &cells.offsets)
            }
        };
        Column { index: column.index.clone(), ..elements }
    }

    /// Applies the limits to elements that are already apart.
    pub fn clip<'a>(&self, elements: &Cells<'a>, steps: &Offsets) -> Column<'a> {
        let fits = |length: usize| length <= self.limit && (length > 0 || !self.at_least_one);
        if steps.ranges().all(|range| fits(range.len())) {
            return Column::sequence(elements.clone(), steps.clone());
        }
        let (mut kept, mut shortened) = (CellsBuilder::new(steps.len()), Vec::new());
        for (row, range) in steps.ranges().enumerate() {
            if range.len() > self.limit {
                shortened.push(row as u32);
            } else if range.is_empty() && self.at_least_one {
                kept.push(elements.len() as u32);
            }
            kept.cell(range.take(self.limit).map(|cell| cell as u32));
        }
        let (kept, steps) = kept.into_parts();
        Column { shortened, ..Column::sequence(elements.with_empty_cell().take(&kept), steps) }
    }

    fn split<'a>(&self, cells: &Cells<'a>) -> Column<'a> {
        let texts = cells.firsts();
        let delimiter = Delimiter::exactly(&self.delimiter);
        // A guess that spares most of the copying of a growing vector.
        let guess = texts.texts().iter().map(|text| (text.len() / 4).min(self.limit) + 1).sum();
        let (mut pieces, mut ends) = (Vec::with_capacity(guess), Vec::with_capacity(guess));
        let (mut plain, mut shortened) = (true, Vec::new());
        ends.push(0);
        let steps = Offsets::from_lengths(texts.texts().iter().enumerate().map(|(row, text)| {
            let start = pieces.len();
            if text.is_empty() {
                ends.extend(self.at_least_one.then_some(start as u32));
                return self.at_least_one.into();
            }
            plain = plain && (cells.plain || is_plain(text.as_bytes()));
            delimiter.split(text, |piece| pieces.push(piece));
            if pieces.len() - start > self.limit {
                pieces.truncate(start + self.limit);
                shortened.push(row as u32);
            }
            ends.extend(start as u32 + 1..pieces.len() as u32 + 1);
            pieces.len() - start
        }));
        let elements = Cells { plain, ..Cells::new(pieces, Offsets::from_ends(ends)) };
        Column { shortened, ..Column::sequence(elements, steps) }
    }
}

impl Column<'_> {
    /// A sequence as one list of values for each row.
    pub fn flattened(&self, shape: &Shape) -> Self {
        let Some(steps) = &self.steps else { return self.clone() };
        // An element without a value is a null in the list, and keeps its position as one.
        let scalars = shape.depth == 1 && shape.lane.is_none();
        let elements = if scalars { self.cells.padded() } else { self.cells.clone() };
        Self { index: self.index.clone(), ..elements.flattened(steps).into() }
    }
}

/// The elements of a packed sequence as maps from attribute to value.
pub fn attributes<'a>(elements: &Cells<'a>, delimiter: &str, context: Context<'a>) -> Cells<'a> {
    let (mut names, mut values) = (CellsBuilder::new(elements.len()), Vec::new());
    for element in elements.firsts().texts() {
        Delimiter::exactly(delimiter).split(element, |attribute| {
            if let Some((name, value)) = attribute.split_once(':') {
                names.push(context.trim(name));
                values.push(value);
            }
        });
        names.end_cell();
    }
    names.finish().with_lane(Cells::single(values))
}

/// From each element's attributes, the value of the first of `names` that it has.
pub fn attribute<'a>(attributes: &Cells<'a>, names: &[String]) -> Cells<'a> {
    let lane = attributes.lane.as_ref().expect("attributes have values");
    let (found, values) = (attributes.values.texts(), lane.values.texts());
    let value = |element: std::ops::Range<usize>| {
        let at = names.iter().find_map(|name| element.clone().rfind(|&at| found[at] == name));
        at.map_or("", |at| values[at])
    };
    Cells::single(attributes.offsets.ranges().map(value).collect::<Vec<_>>())
}
