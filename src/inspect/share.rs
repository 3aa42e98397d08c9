//! Some of a plan's columns, read and computed apart from the others.

use arrow_array::{ArrayRef, RecordBatch};

use crate::table::{Batches, Columns, Cost, Selection};
use crate::{Error, Part, Plan, Result};

pub struct Share {
    pub part: Part,
    /// The part's inputs, as positions among the plan's.
    inputs: Vec<usize>,
}

impl Share {
    pub fn new(plan: &Plan, columns: &[usize]) -> Self {
        let part = plan.part(columns);
        let place = |input| plan.inputs().partition_point(|other| other < input);
        Self { inputs: part.inputs().iter().map(place).collect(), part }
    }

    /// The part's inputs, from a batch of the plan's.
    pub fn arrays(&self, batch: &RecordBatch) -> Vec<ArrayRef> {
        self.inputs.iter().map(|&input| batch.column(input).clone()).collect()
    }

    /// The part's inputs, in batches of about `bytes`, from a split of the plan's.
    pub fn read(&self, split: &dyn Columns, bytes: usize) -> Result<Batches<'static>> {
        const MOST_ROWS: usize = 1 << 15;
        let cost: Cost = self.inputs.iter().map(|&input| split.cost(input)).sum();
        split.read(&Selection {
            columns: self.inputs.clone(),
            rows: 0..split.rows(),
            batch_rows: cost.rows_within(bytes, split.rows()).min(MOST_ROWS),
            batch_bytes: 2 * bytes,
        })
    }
}

/// Gives a batch to `compute`, in halves for as long as that finds no room. The batch follows
/// `before` rows of `place`, by which a bad value is located.
pub fn in_slices(
    (arrays, rows): (&[ArrayRef], usize),
    (place, before): (&str, u64),
    compute: &mut impl FnMut(&[ArrayRef], usize) -> Result<()>,
) -> Result<()> {
    match compute(arrays, rows) {
        Err(Error::NoRoom { .. }) if rows > 1 => {
            [0..rows / 2, rows / 2..rows].into_iter().try_for_each(|half| {
                let arrays: Vec<_> =
                    arrays.iter().map(|a| a.slice(half.start, half.len())).collect();
                in_slices((&arrays, half.len()), (place, before + half.start as u64), compute)
            })
        }
        Err(Error::Value(mut value)) => {
            (value.file, value.row) = (Some(place.to_owned()), value.row + before);
            Err(Error::Value(value))
        }
        outcome => outcome,
    }
}

/// Counts the rows of each place, as messages do.
#[derive(Default)]
pub struct Position {
    place: String,
    rows: u64,
}

impl Position {
    /// Passes `rows` rows of `place`, and tells how many of its rows came before them.
    pub fn advance(&mut self, place: &str, rows: usize) -> u64 {
        if self.place != place {
            *self = Self { place: place.to_owned(), rows: 0 };
        }
        self.rows += rows as u64;
        self.rows - rows as u64
    }
}
