//! What masks and slices share: both pick values of a cell, or elements of a sequence.

use std::ops::Range;

use super::{Setup, Signature};
use crate::column::{CellsBuilder, Column, Read, Shape, ValueType, Want};

/// Passes on the values of the first input, in their own type unless the config has another.
pub struct Selection {
    value_type: Option<ValueType>,
}

impl Selection {
    pub fn new(setup: &Setup) -> Self {
        Self { value_type: setup.stated_type() }
    }

    /// Within an element nothing is picked, so missing values keep no position there.
    pub fn read(&self, setup: &Setup) -> Read {
        let read = setup.values(self.value_type.map_or(Want::Any, Want::for_type));
        if setup.sequence.is_some() { read } else { read.with_positions() }
    }

    pub fn adapt(&self, signature: &mut Signature, shapes: &[Shape]) {
        signature.output.value_type = self.value_type.unwrap_or(shapes[0].value_type());
    }
}

/// What there is to pick from in a row.
pub fn items(column: &Column, row: usize) -> Range<usize> {
    if column.steps.is_some() { column.elements(row) } else { column.range(row) }
}

/// The picked items of each row.
pub fn picked<'a>(column: &Column<'a>, picks: CellsBuilder<u32>) -> Column<'a> {
    if column.steps.is_none() {
        return picks.select(&column.cells).without_missing().into();
    }
    let (elements, steps) = picks.into_parts();
    Column::sequence(column.cells.take(&elements), steps)
}
