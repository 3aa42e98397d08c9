//! Values grouped into cells, and the ways to rearrange them.

use std::sync::Arc;

use super::values::take;
use super::{Offsets, Values};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum State<'a> {
    Present,
    /// Holds a position and no value.
    Missing,
    /// This text is not the number that was wanted. It fails the run only if it reaches a result.
    Bad(&'a str),
}

/// Cloning shares everything.
#[derive(Debug, Clone)]
pub struct Cells<'a> {
    pub values: Values<'a>,
    pub offsets: Offsets,
    /// One for each value; `None` if all are present, as they nearly always are.
    pub states: Option<Arc<Vec<State<'a>>>>,
    /// One cell for each value: the values of a map whose keys these are, or weights.
    pub lane: Option<Arc<Cells<'a>>>,
    /// No text holds white space or a control character, so there is nothing to trim or split.
    pub(super) plain: bool,
}

impl<'a> Cells<'a> {
    pub fn new(values: impl Into<Values<'a>>, offsets: Offsets) -> Self {
        Self { values: values.into(), offsets, states: None, lane: None, plain: false }
    }

    /// One cell for each value.
    pub fn single(values: impl Into<Values<'a>>) -> Self {
        let values = values.into();
        let offsets = Offsets::Single(values.len());
        Self::new(values, offsets)
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    #[inline]
    pub fn state(&self, at: usize) -> State<'a> {
        self.states.as_ref().map_or(State::Present, |states| states[at])
    }

    pub fn set_state(&mut self, at: usize, state: State<'a>) {
        let present = || Arc::new(vec![State::Present; self.values.len()]);
        Arc::make_mut(self.states.get_or_insert_with(present))[at] = state;
    }

    /// Other values in the same places.
    pub fn with_values(&self, values: impl Into<Values<'a>>) -> Self {
        Self { values: values.into(), plain: false, ..self.clone() }
    }

    pub fn with_lane(self, lane: Cells<'a>) -> Self {
        Self { lane: Some(Arc::new(lane)), ..self }
    }

    /// The same values in other cells.
    pub fn regrouped(&self, offsets: Offsets) -> Self {
        Self { offsets, ..self.clone() }
    }

    /// One cell for each group of cells.
    pub fn flattened(&self, groups: &Offsets) -> Self {
        self.regrouped(self.offsets.within(groups))
    }

    /// The values at `positions`, in new cells.
    pub fn select(&self, positions: &[u32], offsets: Offsets) -> Self {
        Self {
            values: self.values.take(positions),
            offsets,
            states: self.states.as_ref().map(|states| Arc::new(take(states, positions))),
            lane: self.lane.as_ref().map(|lane| Arc::new(lane.take(positions))),
            plain: self.plain,
        }
    }

    /// The chosen cells.
    pub fn take(&self, cells: &[u32]) -> Self {
        if self.offsets.is_single() {
            return self.select(cells, Offsets::Single(cells.len()));
        }
        let (positions, offsets) = self.offsets.take(cells);
        self.select(&positions, offsets)
    }

    /// The values whose positions pass, in the same cells.
    pub fn retain(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let total = self.values.len();
        let (mut positions, mut kept_before) = (vec![0; total], vec![0; total + 1]);
        let mut kept = 0;
        for at in 0..total {
            positions[kept] = at as u32;
            kept += usize::from(keep(at));
            kept_before[at + 1] = kept as u32;
        }
        self.select(&positions[..kept], Offsets::from_ends(kept_before).within(&self.offsets))
    }

    /// Without the missing values. Bad ones stay, to be judged later.
    pub fn without_missing(&self) -> Self {
        match (&self.states, &self.lane, &self.values) {
            (None, _, values) if !values.has_blanks() => return self.clone(),
            // Null texts are in every table, so they get a pass of their own, with no branch.
            (None, None, Values::Text(texts)) => {
                let (mut kept, mut count) = (vec![""; texts.len()], 0);
                let ends = texts.iter().map(|&text| {
                    kept[count] = text;
                    count += usize::from(!text.is_empty());
                    count as u32
                });
                let ends =
                    Offsets::Varied(std::iter::once(0).chain(ends).collect::<Vec<_>>().into());
                kept.truncate(count);
                return Self { plain: self.plain, ..Self::new(kept, ends.within(&self.offsets)) };
            }
            _ => {}
        }
        let mut kept = self.retain(|at| match self.state(at) {
            State::Present => !self.values.is_blank(at),
            state => state != State::Missing,
        });
        kept.states.take_if(|states| states.iter().all(|&state| state == State::Present));
        kept
    }

    /// Exactly one value in each cell: its first, or a missing one.
    pub fn padded(&self) -> Self {
        if self.offsets.is_single() {
            return self.clone();
        }
        let mut padded = Self::single(self.firsts());
        for (cell, range) in self.offsets.ranges().enumerate() {
            let state = if range.is_empty() { State::Missing } else { self.state(range.start) };
            if state != State::Present {
                padded.set_state(cell, state);
            }
        }
        padded
    }

    /// The first value of each cell, or a blank one.
    pub fn firsts(&self) -> Values<'a> {
        match &self.offsets {
            Offsets::Single(_) => self.values.clone(),
            Offsets::Varied(ends) => self.values.firsts(ends, None),
        }
    }

    /// One more cell at the end, an empty one.
    pub fn with_empty_cell(&self) -> Self {
        self.regrouped(self.offsets.with_empty_group())
    }
}

/// Collects values cell by cell.
pub struct CellsBuilder<T> {
    pub values: Vec<T>,
    ends: Vec<u32>,
}

impl<T> CellsBuilder<T> {
    pub fn new(cells: usize) -> Self {
        let mut ends = Vec::with_capacity(cells + 1);
        ends.push(0);
        Self { values: Vec::with_capacity(cells), ends }
    }

    #[inline]
    pub fn push(&mut self, value: T) {
        self.values.push(value);
    }

    #[inline]
    pub fn end_cell(&mut self) {
        self.ends.push(self.values.len() as u32);
    }

    /// Adds a whole cell.
    #[inline]
    pub fn cell(&mut self, values: impl IntoIterator<Item = T>) {
        self.values.extend(values);
        self.end_cell();
    }

    pub fn into_parts(self) -> (Vec<T>, Offsets) {
        (self.values, Offsets::from_ends(self.ends))
    }

    pub fn finish<'a>(self) -> Cells<'a>
    where
        Values<'a>: From<Vec<T>>,
    {
        let (values, offsets) = self.into_parts();
        Cells::new(values, offsets)
    }
}

impl CellsBuilder<u32> {
    /// The values of `from` at the positions collected.
    pub fn select<'a>(self, from: &Cells<'a>) -> Cells<'a> {
        let (positions, offsets) = self.into_parts();
        from.select(&positions, offsets)
    }
}
