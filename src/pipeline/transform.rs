//! Computing batches that are in memory, cut by rows and by features.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;

use super::plan::Origin;
use super::{Computed, Part, Pipeline, Plan, Planned};
use crate::{Error, Result};

/// Few enough that a feature's working set stays in the cache.
const SLICE_ROWS: usize = 8192;
/// The most columns that are put together, unless they share their first input.
const SHARE_COLUMNS: usize = 8;
/// With few columns, shares are smaller so that there are about this many.
const FEWEST_SHARES: usize = 12;
/// Fewer values than this take less time than waking a thread.
const FEWEST_PARALLEL_VALUES: usize = 4096;
/// A guess at the values in a sequence, or in another list.
const HEAVY_VALUES: usize = 16;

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
        let shares = plan.shares.get_or_init(|| shares(plan));
        let is_heavy = |column: &&Planned| column.field.data_type().is_nested();
        let values =
            plan.columns().len() + HEAVY_VALUES * plan.columns().iter().filter(is_heavy).count();
        let parallel = before * values >= FEWEST_PARALLEL_VALUES;
        let mut batches = Vec::with_capacity(slices.len());
        // In rounds, so that a merged string's parts do not pile up.
        for slices in
            slices.chunks(if plan.is_merged() { self.workers.threads } else { usize::MAX })
        {
            let tasks: Vec<_> = slices
                .iter()
                .flat_map(|slice| shares.iter().map(move |(_, part)| (slice, part)))
                .collect();
            let mut results =
                self.workers.map(tasks, parallel, |(slice, part)| slice.run(part)).into_iter();
            let results = slices
                .iter()
                .map(|slice| (slice, results.by_ref().take(shares.len()).collect()))
                .collect();
            let assemble = |(slice, results): (&Slice, _)| slice.assemble(plan, shares, results);
            for assembled in self.workers.map(results, parallel && plan.is_merged(), assemble) {
                batches.extend(assembled?);
            }
        }
        Ok(batches)
    }
}

struct Slice<'b> {
    batch: &'b RecordBatch,
    rows: Range<usize>,
    /// The rows of the batches before this one.
    before: usize,
}

impl Slice<'_> {
    fn run(&self, part: &Part) -> Result<Computed> {
        let (start, rows) = (self.rows.start, self.rows.len());
        let array = |array: &ArrayRef| {
            if rows == array.len() { array.clone() } else { array.slice(start, rows) }
        };
        part.run(
            &Vec::from_iter(part.inputs().iter().map(|&input| array(self.batch.column(input)))),
            rows,
            usize::MAX,
        )
    }

    /// One batch from the shares' results, or more if one would outgrow Arrow's offsets.
    fn assemble(
        &self,
        plan: &Plan,
        shares: &[Share],
        results: Vec<Result<Computed>>,
    ) -> Result<Vec<RecordBatch>> {
        let Range { start, end } = self.rows;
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
                let half = |rows| {
                    let half = Slice { rows, ..*self };
                    half.assemble(
                        plan,
                        shares,
                        shares.iter().map(|(_, part)| half.run(part)).collect(),
                    )
                };
                Ok([half(start..start.midpoint(end))?, half(start.midpoint(end)..end)?].concat())
            }
            Err(Error::Value(mut value)) => {
                value.row += (self.before + start) as u64;
                Err(Error::Value(value))
            }
            Err(error) => Err(error),
        }
    }
}

/// Some of a plan's columns, and what computes them.
pub type Share = (Vec<usize>, Part);

/// Divides the columns so that those with the same first input, the map or the sequence, stay together.
fn shares(plan: &Plan) -> Vec<Share> {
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
    let most = SHARE_COLUMNS.min(columns.len() / FEWEST_SHARES);
    let mut shares: Vec<Vec<usize>> = Vec::new();
    for alike in order.chunk_by(|a, b| lead(a) == lead(b)) {
        match shares.last_mut().filter(|last| last.len() + alike.len() <= most) {
            Some(last) => last.extend(alike),
            None => shares.push(alike.to_vec()),
        }
    }
    shares.into_iter().map(|places| (places.clone(), plan.part(&places))).collect()
}
