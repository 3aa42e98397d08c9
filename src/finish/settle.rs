//! Cutting each cell to its dimension, and filling in the default.

use std::ops::Range;

use super::{DefaultRule, Finish};
use crate::column::{Cells, CellsBuilder, Mark, Marks, Offsets, State, Values};

/// The default's values, converted and cut.
#[derive(Default)]
pub(super) struct Fallback {
    numbers: Option<Values<'static>>,
    texts: Vec<String>,
    weights: Vec<f64>,
}

impl Fallback {
    pub(super) fn of(cells: &Cells) -> Self {
        let weights = cells.lane.as_ref().map_or(Vec::new(), |lane| lane.values.doubles().to_vec());
        let (numbers, texts) = match &cells.values {
            Values::Int(values) => (Some(Values::Int(values.clone())), Vec::new()),
            Values::Float(values) => (Some(Values::Float(values.clone())), Vec::new()),
            Values::Double(values) => (Some(Values::Double(values.clone())), Vec::new()),
            Values::Text(texts) => (None, texts.iter().map(|&text| text.to_owned()).collect()),
        };
        Self { numbers, texts, weights }
    }

    fn len(&self) -> usize {
        self.numbers.as_ref().map_or(self.texts.len(), Values::len)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn values(&self) -> Values<'_> {
        let texts = || Vec::from_iter(self.texts.iter().map(String::as_str)).into();
        self.numbers.clone().unwrap_or_else(texts)
    }

    /// The values of `cells`, then those of the default, then a zero if one is wanted.
    fn after<'a>(&'a self, cells: &Cells<'a>, zero: bool) -> Cells<'a> {
        let mut values =
            if self.is_empty() { cells.values.clone() } else { cells.values.chain(&self.values()) };
        if zero {
            values = values.with_zero();
        }
        match &cells.lane {
            Some(lane) => {
                let weights = lane.values.chain(&self.weights.clone().into());
                Cells::single(values).with_lane(Cells::single(weights))
            }
            None => Cells::single(values),
        }
    }
}

impl Finish {
    /// The most values in a cell.
    fn limit(&self) -> usize {
        if self.output.uncut || self.output.dimension == 0 {
            usize::MAX
        } else {
            self.output.dimension
        }
    }

    /// The length to which a result is padded, if it is a vector.
    pub(super) fn vector_length(&self) -> Option<usize> {
        let output = &self.output;
        (output.default == DefaultRule::ByPosition && output.dimension >= 2)
            .then_some(output.dimension)
    }

    /// The most bytes that padding and defaults can add to this many cells.
    pub fn filled_bytes(&self, cells: usize) -> usize {
        let values = self.vector_length().unwrap_or(0).max(self.fallback.len());
        cells.saturating_mul(values).saturating_mul(size_of::<&str>())
    }

    /// Leaves only values that are present.
    pub(super) fn settle<'a>(&'a self, cells: Cells<'a>, marks: &mut Marks<'a>) -> Cells<'a> {
        if cells.states.is_some() || self.vector_length().is_some() {
            return self.settle_each(&cells, marks);
        }
        let Offsets::Varied(ends) = &cells.offsets else { return cells };
        let (longest, defaults) = (cells.offsets.longest(), self.fallback.len());
        let ranges = ends.iter().zip(&ends[1..]);
        if defaults == 0 && longest <= self.limit() {
            for (bits, (start, end)) in marks.bits(cells.len()).iter_mut().zip(ranges) {
                *bits |= Mark::EMPTY * u8::from(start == end);
            }
            return cells;
        }
        if defaults == 1 && cells.lane.is_none() && longest.min(self.limit()) <= 1 {
            for (bits, (start, end)) in marks.bits(cells.len()).iter_mut().zip(ranges) {
                *bits |= (Mark::DEFAULTED * u8::from(start == end))
                    | (Mark::CUT * u8::from(end - start > 1));
            }
            return Cells::single(cells.values.firsts(ends, Some(&self.fallback.values())));
        }
        self.settle_each(&cells, marks)
    }

    fn settle_each<'a>(&'a self, cells: &Cells<'a>, marks: &mut Marks<'a>) -> Cells<'a> {
        let positional =
            matches!(self.output.default, DefaultRule::ByPosition | DefaultRule::ForNan);
        let defaults = cells.values.len() as u32..(cells.values.len() + self.fallback.len()) as u32;
        let absent = if defaults.is_empty() { Mark::EMPTY } else { Mark::DEFAULTED };
        let mut kept = CellsBuilder::new(cells.len());
        marks.bits(cells.len());
        for (cell, range) in cells.offsets.ranges().enumerate() {
            let start = kept.values.len();
            let rest = match positional {
                true => self.keep_positions(cells, cell, defaults.clone(), &mut kept, marks),
                false => {
                    let mut rest = range;
                    while kept.values.len() - start < self.limit() {
                        let Some(at) = rest.next() else { break };
                        if marks.accept(cells.state(at), cell, 0) {
                            kept.push(at as u32);
                        }
                    }
                    rest
                }
            };
            if rest.into_iter().any(|at| cells.state(at) != State::Missing) {
                marks.set(cell, Mark::CUT);
            }
            if kept.values.len() == start {
                kept.values.extend(defaults.clone());
                marks.set(cell, absent);
            }
            kept.end_cell();
        }
        kept.select(&self.fallback.after(cells, positional))
    }

    /// Keeps a cell's values in place and fills the gaps. Gives the positions that were cut.
    fn keep_positions<'a>(
        &self,
        cells: &Cells<'a>,
        cell: usize,
        defaults: Range<u32>,
        kept: &mut CellsBuilder<u32>,
        marks: &mut Marks<'a>,
    ) -> Range<usize> {
        let range = cells.offsets.range(cell);
        let head = range.start..range.start + range.len().min(self.limit());
        let present = |at: usize| cells.state(at) == State::Present;
        let is_formula = self.output.default == DefaultRule::ForNan;
        // A scalar has no result without its first value, and a vector none without any.
        let deciding = if self.limit() == 1 { head.clone() } else { range.clone() };
        let has_result =
            deciding.clone().any(present) || (is_formula && self.limit() > 1 && !range.is_empty());
        let filler = |position: usize| {
            let position = if self.vector_length().is_some() { position as u32 } else { 0 };
            // The zero follows the default's values.
            defaults.end.min(defaults.start + position)
        };
        // A bad value that is cut counts only if a number in its place would have made a result.
        for (position, at) in if has_result { head.clone() } else { deciding }.enumerate() {
            let accepted = marks.accept(cells.state(at), cell, 0);
            if has_result {
                kept.push(if accepted { at as u32 } else { filler(position) });
            }
        }
        if let Some(length) = self.vector_length().filter(|_| has_result) {
            kept.values.extend((head.len()..length).map(filler));
        }
        head.end..range.end
    }
}
