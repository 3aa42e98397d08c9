//! From a cell to its values: splitting, trimming, parsing and what counts as missing.

use super::scan::{Delimiter, is_plain};
use super::{Cells, CellsBuilder, Context, GROUP_SEPARATOR, Leaf, Shape, State, ValueType, Values};

/// How an operator reads one input. Equal reads of one column are done once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Read {
    pub want: Want,
    pub split: Split,
    /// Missing values keep their positions, as [`State::Missing`]. Otherwise they are dropped.
    pub positions: bool,
    /// A map column is accepted: its keys come as text, its values in the lane.
    pub maps: bool,
    /// A binary column is GBK.
    pub gbk: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Want {
    /// The column's own type.
    Any,
    Text,
    /// Numbers in their own type, and text parsed to doubles.
    Numbers,
    /// Numbers, but with text left unparsed, because a double would round a large integer.
    Digits,
}

impl Want {
    /// What keeps all that a feature of this type needs.
    pub fn for_type(value_type: ValueType) -> Self {
        match value_type {
            ValueType::String => Self::Any,
            ValueType::Float | ValueType::Double => Self::Numbers,
            ValueType::Int32 | ValueType::Int64 => Self::Digits,
        }
    }

    /// The same, for a feature whose values must be numbers.
    pub fn numbers_for(value_type: ValueType) -> Self {
        if value_type.is_integer() { Self::Digits } else { Self::Numbers }
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Numbers | Self::Digits)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Split {
    /// At this character and at FG's own separator; pieces are trimmed.
    At(char),
    /// A string is one text.
    Never,
    /// The operator takes a string apart itself, as a lookup does its map. Nothing is dropped.
    Later,
    /// The cell is an earlier run's result, in which a NaN is a value. Strings are split at FG's
    /// separator if this is true, and are not trimmed.
    Finished(bool),
}

impl Read {
    pub const fn new(want: Want, split: Split) -> Self {
        Self { want, split, positions: false, maps: false, gbk: false }
    }

    pub const fn with_positions(self) -> Self {
        Self { positions: true, ..self }
    }

    pub const fn or_map(self) -> Self {
        Self { maps: true, ..self }
    }

    pub fn apply<'a>(self, cells: &Cells<'a>, shape: &Shape, context: Context<'a>) -> Cells<'a> {
        if cells.lane.is_some() {
            let is_finished = matches!(self.split, Split::Finished(_));
            return if is_finished { cells.clone() } else { cells.to_text(context) };
        }
        let joined = shape.is_joined_text();
        let mut cells = match self.split {
            Split::Later => return cells.clone(),
            Split::Finished(_) if !cells.values.is_text() => {
                return cells.retain(|at| cells.state(at) == State::Present);
            }
            Split::Finished(true) if joined => self.pieces(cells, GROUP_SEPARATOR, |piece| piece),
            // The strings in a list are whole values, except where they must spell numbers.
            Split::At(separator)
                if joined || (self.want.is_numeric() && shape.leaf == Leaf::Text) =>
            {
                self.pieces(cells, separator, |piece| context.trim(piece))
            }
            _ => cells.clone(),
        };
        if self.want == Want::Numbers {
            // A value that is alone in its cell holds no position for another.
            let has_positions = self.positions && cells.offsets.longest() > 1;
            cells = if has_positions { cells } else { cells.without_missing() }.to_numbers();
        }
        cells = if self.positions { keep_positions(cells) } else { cells.without_missing() };
        if self.want == Want::Text { cells.to_text(context) } else { cells }
    }

    fn pieces<'a>(
        self,
        cells: &Cells<'a>,
        separator: char,
        trim: impl Fn(&'a str) -> &'a str,
    ) -> Cells<'a> {
        let Values::Text(texts) = &cells.values else { return cells.clone() };
        if separator <= ' ' && (cells.plain || texts.iter().all(|text| is_plain(text.as_bytes()))) {
            return cells.clone();
        }
        let separator = separator.to_string();
        let delimiter = Delimiter::or_group_separator(&separator);
        let mut pieces = CellsBuilder::new(cells.len());
        for range in cells.offsets.ranges() {
            for text in &texts[range] {
                delimiter.split(text, |piece| {
                    let piece = trim(piece);
                    if self.positions || !piece.is_empty() {
                        pieces.push(piece);
                    }
                });
            }
            pieces.end_cell();
        }
        pieces.finish()
    }
}

/// Marks blank values as missing, and empties the cells that hold nothing else.
fn keep_positions(mut cells: Cells) -> Cells {
    if cells.states.is_none() && !cells.values.has_blanks() {
        return cells;
    }
    if cells.offsets.longest() <= 1 {
        return cells.without_missing();
    }
    for at in 0..cells.values.len() {
        if cells.values.is_blank(at) && cells.state(at) == State::Present {
            cells.set_state(at, State::Missing);
        }
    }
    let mut kept = CellsBuilder::new(cells.len());
    for range in cells.offsets.ranges() {
        let empty = range.clone().all(|at| cells.state(at) == State::Missing);
        kept.cell(range.filter(|_| !empty).map(|at| at as u32));
    }
    let mut kept = kept.select(&cells);
    kept.states.take_if(|states| states.iter().all(|&state| state == State::Present));
    kept
}
