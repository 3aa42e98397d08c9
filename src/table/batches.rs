//! Reading a table on the calling thread, for commands that look at rows.

use std::iter::once;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::types::conformed;
use super::{Batches, Columns, Cost, Request, Rows, Selection, Source, Split, guarded};
use crate::{Error, Result};

/// The size that batches aim to stay under.
const BATCH_BYTES: usize = 16 << 20;

/// The rows of some columns, given in ascending order, in batches of exactly their types.
pub fn batches<'a>(
    source: &'a dyn Source,
    columns: &[usize],
    max_rows: usize,
) -> Result<Batches<'a>> {
    let at = |place: &str, cause: arrow_schema::ArrowError| Error::Table {
        place: place.to_owned(),
        message: cause.to_string(),
    };
    let schema = Arc::new(source.schema().project(columns).map_err(|e| at(&source.place(), e))?);
    let (width, max_rows) = (columns.len(), max_rows.max(1));
    let request = Request {
        columns: columns.to_vec(),
        chunk_bytes: BATCH_BYTES / 4,
        buffer_bytes: 4 * BATCH_BYTES,
    };
    Ok(Box::new(source.splits(&request)?.flat_map(move |split| {
        or_error(split.and_then(|Split { place, rows }| {
            let decoded = match rows {
                Rows::Chunk(chunk) => slices(guarded(&place, chunk.decode)?, max_rows),
                Rows::Columns(columns) => read_all(&columns, width, max_rows)?,
            };
            let schema = schema.clone();
            Ok(Box::new(decoded.map(move |batch| {
                let batch = batch?;
                conformed(batch.columns(), batch.num_rows(), &schema).map_err(|e| at(&place, e))
            })) as Batches)
        }))
    })))
}

fn or_error(batches: Result<Batches>) -> Batches {
    batches.unwrap_or_else(|error| Box::new(once(Err(error))))
}

fn slices(batch: RecordBatch, max_rows: usize) -> Batches<'static> {
    let rows = batch.num_rows();
    let starts = (0..rows).step_by(max_rows);
    Box::new(starts.map(move |start| Ok(batch.slice(start, max_rows.min(rows - start)))))
}

fn read_all(columns: &Arc<dyn Columns>, width: usize, max_rows: usize) -> Result<Batches<'static>> {
    let cost: Cost = (0..width).map(|column| columns.cost(column)).sum();
    columns.read(&Selection {
        columns: (0..width).collect(),
        rows: 0..columns.rows(),
        batch_rows: cost.rows_within(BATCH_BYTES, columns.rows()).min(max_rows),
        batch_bytes: 2 * BATCH_BYTES,
    })
}
