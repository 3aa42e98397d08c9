//! The shape that values have in flight. Arrow's many layouts are reduced to it at one door and
//! rebuilt at another. Text is borrowed from the input, or from the batch's arena if it was computed.

mod cells;
mod convert;
mod distinct;
mod from_arrow;
mod join;
mod key_search;
mod marks;
pub mod number;
mod offsets;
mod read;
mod rows;
pub mod scan;
mod sequence;
mod shape;
mod to_arrow;
mod values;

use arrow_buffer::ScalarBuffer;
use bumpalo::Bump;

pub use cells::{Cells, CellsBuilder, State};
pub use distinct::Distinct;
pub use from_arrow::Door;
pub use join::{Joiner, Separators};
pub use key_search::rfind_key;
pub use marks::{Counts, Mark, Marks};
pub use offsets::Offsets;
pub use read::{Read, Split, Want};
pub use sequence::{Elements, attribute, attributes};
pub use shape::{Content, Layout, Leaf, Shape, ValueType};
pub use values::{TextWriter, Values};

/// FG's separator between the values of one cell.
pub const GROUP_SEPARATOR: char = '\u{1d}';

/// For each row, which of a column's distinct rows it is.
pub type Index = ScalarBuffer<u32>;

/// The settings that change how text is read and written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    /// Pieces lose the white space around them.
    pub trim: bool,
    /// Floats keep at most six decimals when they become text.
    pub round: bool,
}

/// What every step of one batch shares.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub arena: &'a Bump,
    pub dialect: Dialect,
}

impl Context<'_> {
    #[inline]
    pub fn trim(self, text: &str) -> &str {
        if self.dialect.trim { scan::trim(text) } else { text }
    }
}

/// One input or result for a batch of rows.
#[derive(Clone)]
pub struct Column<'a> {
    pub cells: Cells<'a>,
    /// In a sequence each cell is an element, and this groups them into rows.
    pub steps: Option<Offsets>,
    /// If set, the fields above hold the distinct rows only.
    pub index: Option<Index>,
    /// The distinct rows whose sequences lost elements to `sequence_length`.
    pub shortened: Vec<u32>,
}

impl<'a> From<Cells<'a>> for Column<'a> {
    fn from(cells: Cells<'a>) -> Self {
        Self { cells, steps: None, index: None, shortened: Vec::new() }
    }
}

impl<'a> Column<'a> {
    pub fn sequence(cells: Cells<'a>, steps: Offsets) -> Self {
        Self { steps: Some(steps), ..cells.into() }
    }

    /// The same text in every row.
    pub fn constant(text: &'a str, rows: usize) -> Self {
        Self::from(Cells::single(vec![text])).repeated(rows)
    }

    /// The only row, `rows` times.
    pub fn repeated(self, rows: usize) -> Self {
        let row = self.distinct_row(0) as u32;
        Self { index: Some(vec![row; rows].into()), ..self }
    }

    /// The same rows with other cells.
    pub fn with_cells(&self, cells: Cells<'a>) -> Self {
        let (steps, index) = (self.steps.clone(), self.index.clone());
        Self { cells, steps, index, shortened: self.shortened.clone() }
    }

    pub fn distinct_rows(&self) -> usize {
        self.steps.as_ref().map_or(self.cells.len(), Offsets::len)
    }

    pub fn rows(&self) -> usize {
        self.index.as_ref().map_or(self.distinct_rows(), |index| index.len())
    }

    #[inline]
    pub fn distinct_row(&self, row: usize) -> usize {
        self.index.as_ref().map_or(row, |index| index[row] as usize)
    }

    /// The positions of a row's values. Not for sequences.
    #[inline]
    pub fn range(&self, row: usize) -> std::ops::Range<usize> {
        self.cells.offsets.range(self.distinct_row(row))
    }

    /// A row's values, of an input that was read as text. Not for sequences.
    #[inline]
    pub fn texts(&self, row: usize) -> &[&'a str] {
        &self.cells.values.texts()[self.range(row)]
    }

    /// The cells that are a row's elements; without a sequence, its one cell.
    #[inline]
    pub fn elements(&self, row: usize) -> std::ops::Range<usize> {
        let row = self.distinct_row(row);
        self.steps.as_ref().map_or(row..row + 1, |steps| steps.range(row))
    }

    /// The column with every row written out.
    pub fn dense(&self) -> Self {
        let Some(index) = &self.index else { return self.clone() };
        let Some(steps) = &self.steps else { return self.cells.take(index).into() };
        let (elements, steps) = steps.take(index);
        Self::sequence(self.cells.take(&elements), steps)
    }

    /// About how many bytes the column takes with every row written out, or 0 if a quick look
    /// shows that to be within `room`.
    pub fn dense_bytes_over(&self, room: usize) -> usize {
        let row_bytes = |row: usize| {
            let cells = self.steps.as_ref().map_or(row..row + 1, |steps| steps.range(row));
            let values = self.cells.offsets.start(cells.start)..self.cells.offsets.start(cells.end);
            size_of::<u32>() * cells.len() + self.cells.values.bytes(values)
        };
        let Some(index) = &self.index else {
            return self.cells.values.bytes(0..self.cells.values.len());
        };
        let cells = self.steps.as_ref().map_or(1, Offsets::longest);
        let longest =
            cells * (size_of::<u32>() + self.cells.offsets.longest() * self.cells.values.largest());
        if longest.saturating_mul(index.len()) <= room {
            return 0;
        }
        let distinct: Vec<usize> = (0..self.distinct_rows()).map(row_bytes).collect();
        index.iter().map(|&row| distinct[row as usize]).sum()
    }
}
