//! Computing batches that are in memory, cut by rows and by features.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;

use super::plan::Origin;
use super::{Part, Pipeline, Plan};
use crate::{Error, Result};

/// Few enough that a feature's working set stays in the cache.
const SLICE_ROWS: usize = 8192;
/// About how many columns are computed together.
const SHARE_COLUMNS: usize = 8;
/// Fewer cells than this take less time than waking a thread.
const FEWEST_PARALLEL_CELLS: usize = 8192;

impl Pipeline {
    /// The features of every row of a batch.
    pub fn transform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let plan = self.bind(batch.schema_ref())?;
        match &self.transform_with(&plan, std::slice::from_ref(batch))?[..] {
            [only] => Ok(only.clone()),
            slices => arrow_select::concat::concat_batches(plan.output_schema(), slices).map_err(
                |cause| Error::Refused(format!("the result does not fit one batch: {cause}")),
            ),
        }
    }

    /// The features of every row of a table, in batches of the size that suits the engine. This
    /// spares the copy that [`Self::transform`] makes of a long result.
    pub fn transform_batches(
        &self,
        schema: &Schema,
        batches: &[RecordBatch],
    ) -> Result<Vec<RecordBatch>> {
        if batches.iter().any(|batch| batch.schema_ref().fields() != schema.fields()) {
            return Err(Error::Refused("a batch does not have its table's schema".into()));
        }
        self.transform_with(&*self.bind(schema)?, batches)
    }

    fn transform_with(&self, plan: &Plan, batches: &[RecordBatch]) -> Result<Vec<RecordBatch>> {
        let (mut slices, mut before) = (Vec::new(), 0);
        for batch in batches {
            let (rows, count) = (batch.num_rows(), batch.num_rows().div_ceil(SLICE_ROWS));
            slices.extend((0..count).map(|at| Slice {
                batch,
                rows: rows * at / count..rows * (at + 1) / count,
                before,
            }));
            before += rows;
        }
        let parallel = before * plan.columns().len() >= FEWEST_PARALLEL_CELLS;
        let results =
            self.workers.map(&slices, parallel, |slice| self.compute(plan, slice, parallel));
        Ok(results.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    /// One batch, or more if one would outgrow Arrow's offsets.
    fn compute(&self, plan: &Plan, slice: &Slice, parallel: bool) -> Result<Vec<RecordBatch>> {
        let Range { start, end } = slice.rows;
        let shares = plan.shares.get_or_init(|| shares(plan));
        let results = self.workers.map(shares, parallel, |(_, part)| {
            part.run(&slice.arrays(part), end - start, usize::MAX)
        });
        let assembled = results.into_iter().collect::<Result<Vec<_>>>().and_then(|results| {
            let mut columns = vec![None; plan.columns().len()];
            for ((places, _), computed) in shares.iter().zip(results) {
                places
                    .iter()
                    .zip(computed.columns)
                    .for_each(|(&place, array)| columns[place] = Some(array));
            }
            plan.assemble(columns.into_iter().flatten().collect(), end - start)
        });
        match assembled {
            Ok(batch) => Ok(vec![batch]),
            Err(Error::NoRoom { .. }) if end - start > 1 => {
                let half = |rows| self.compute(plan, &Slice { rows, ..*slice }, parallel);
                Ok([half(start..start.midpoint(end))?, half(start.midpoint(end)..end)?].concat())
            }
            Err(Error::Value(mut value)) => {
                value.row += (slice.before + start) as u64;
                Err(Error::Value(value))
            }
            Err(error) => Err(error),
        }
    }
}

struct Slice<'b> {
    batch: &'b RecordBatch,
    rows: Range<usize>,
    /// The rows of the batches before this one.
    before: usize,
}

impl Slice<'_> {
    fn arrays(&self, part: &Part) -> Vec<ArrayRef> {
        let is_whole = self.rows.len() == self.batch.num_rows();
        let array = |array: &ArrayRef| {
            if is_whole { array.clone() } else { array.slice(self.rows.start, self.rows.len()) }
        };
        part.inputs().iter().map(|&input| array(self.batch.column(input))).collect()
    }
}

/// Divides the columns so that those with the same first input, the map or the sequence, stay together.
fn shares(plan: &Plan) -> Vec<(Vec<usize>, Part)> {
    let columns = plan.columns();
    let mut leads = std::collections::HashMap::new();
    for column in columns {
        leads.entry(column.bundle).or_insert_with(|| match column.origin {
            Origin::Input(position) => Some(position),
            Origin::Step(step) => plan.program.first_input(step),
        });
    }
    let lead = |&at: &usize| {
        (leads[&columns[at].bundle], leads[&columns[at].bundle].map_or(columns[at].bundle, |_| 0))
    };
    let mut order: Vec<usize> = (0..columns.len()).collect();
    order.sort_by_key(lead);
    let mut shares: Vec<Vec<usize>> = Vec::new();
    for alike in order.chunk_by(|a, b| lead(a) == lead(b)) {
        match shares.last_mut().filter(|last| last.len() + alike.len() <= SHARE_COLUMNS) {
            Some(last) => last.extend(alike),
            None => shares.push(alike.to_vec()),
        }
    }
    shares.into_iter().map(|places| (places.clone(), plan.part(&places))).collect()
}
