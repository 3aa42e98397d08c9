//! Comparing rows that belong together, and counting what differs.

use arrow_array::RecordBatch;
use serde_json::Value;

use super::likeness::Likeness;
use super::{ColumnDiff, Diff, Example, Unmatched};
use crate::inspect::cells::Cells;
use crate::{Error, Result};

/// From this many rows on, it pays to try Arrow's comparison of whole buffers first.
const LONG_RUN: usize = 32;

/// A batch of one table, with the keys first and then the columns that are compared.
pub struct Rows {
    pub batch: RecordBatch,
    pub cells: Vec<Cells>,
    /// How many rows came before.
    pub before: u64,
}

impl Rows {
    pub fn new(batch: RecordBatch, before: u64) -> Result<Self> {
        let columns = batch.columns().iter().zip(batch.schema_ref().fields());
        let cells = columns.map(|(array, field)| {
            let refused =
                |cause| format!("the column `{}` cannot be compared: {cause}", field.name());
            Cells::new(array).map_err(|cause| Error::Refused(refused(cause)))
        });
        Ok(Self { cells: cells.collect::<Result<_>>()?, batch, before })
    }

    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }
}

pub struct Tally {
    pub diff: Diff,
    pub keys: usize,
    pub likeness: Likeness,
    pub examples: usize,
    /// For each row of a run, whether it differs.
    pub differs: Vec<bool>,
}

impl Tally {
    /// Compares `count` consecutive rows of the expected table with as many of the actual.
    pub fn compare(&mut self, [(a, i), (b, j)]: [(&Rows, usize); 2], count: usize) {
        self.differs.clear();
        self.differs.resize(count, false);
        for (ColumnDiff { differing, examples, .. }, at) in
            self.diff.columns.iter_mut().zip(self.keys..)
        {
            let run = |rows: &Rows, start| rows.batch.column(at).slice(start, count).to_data();
            if count >= LONG_RUN && run(a, i) == run(b, j) {
                continue;
            }
            for row in 0..count {
                let (expected, actual) = (a.cells[at].get(i + row), b.cells[at].get(j + row));
                if self.likeness.equal(&expected, &actual) {
                    continue;
                }
                *differing += 1;
                self.differs[row] = true;
                if examples.len() < self.examples {
                    let (expected, actual) = (expected.json(), actual.json());
                    examples.push(Example { row: name(a, i + row, self.keys), expected, actual });
                }
            }
        }
        self.diff.compared_rows += count as u64;
        self.diff.differing_rows += self.differs.iter().filter(|&&differs| differs).count() as u64;
    }

    /// Notes a row that only one table has: 0 the expected, 1 the actual.
    pub fn unmatched(&mut self, side: usize, rows: &Rows, row: usize) {
        let Diff { only_expected, only_actual, .. } = &mut self.diff;
        let Unmatched { rows: count, examples, .. } =
            if side == 0 { only_expected } else { only_actual };
        *count += 1;
        if examples.len() < self.examples {
            examples.push(name(rows, row, self.keys));
        }
    }
}

/// A row's keys by their names, or without keys its number from 1.
fn name(rows: &Rows, row: usize, keys: usize) -> Value {
    let key =
        |at: usize| (rows.batch.schema_ref().field(at).name(), rows.cells[at].get(row).json());
    if keys == 0 { (rows.before + row as u64 + 1).into() } else { (0..keys).map(key).collect() }
}
