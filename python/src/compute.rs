//! Calling the engine without the GIL, and coming back often enough for Ctrl-C.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;
use featgen::{Error, Pipeline, Plan, Planned};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::utf8;

/// The rows for each thread in the first round.
const FIRST_ROWS: usize = 8192;
/// Threads idle at the end of a round, so rounds grow until they take this long.
const SHORTEST_ROUND: Duration = Duration::from_millis(100);
const GROWTH: usize = 4;

/// The features of all batches, with signals handled between rounds. `read` are the positions of
/// the columns that features read.
pub fn batches(
    py: Python,
    pipeline: &Pipeline,
    threads: usize,
    schema: &Schema,
    read: &[usize],
    mut batches: impl Iterator<Item = PyResult<RecordBatch>> + Send,
) -> PyResult<Vec<RecordBatch>> {
    let (mut results, mut rest) = (Vec::new(), None);
    let (mut done, mut quota) = (0, FIRST_ROWS * threads);
    loop {
        let start = Instant::now();
        let (rows, mut computed) = py.detach(|| {
            let (rows, round) = take_rows(&mut rest, &mut batches, quota)?;
            let checked = utf8::check_batches(&round, read, done, threads);
            PyResult::Ok((rows, checked.and_then(|()| pipeline.transform_batches(schema, &round))))
        })?;
        if let Err(Error::Value(value)) = &mut computed {
            value.row += done as u64;
        }
        results.extend(computed.or_raise(py)?);
        if rows < quota {
            return Ok(results);
        }
        py.check_signals()?;
        done += rows;
        if start.elapsed() < SHORTEST_ROUND {
            quota *= GROWTH;
        }
    }
}

/// Up to `quota` rows, and how many. What is left of a batch waits in `rest`.
fn take_rows(
    rest: &mut Option<RecordBatch>,
    batches: &mut impl Iterator<Item = PyResult<RecordBatch>>,
    quota: usize,
) -> PyResult<(usize, Vec<RecordBatch>)> {
    let (mut rows, mut round) = (0, Vec::new());
    while rows < quota
        && let Some(batch) = rest.take().map(Ok).or_else(|| batches.next())
    {
        let (mut batch, room) = (batch?, quota - rows);
        if batch.num_rows() > room {
            *rest = Some(batch.slice(room, batch.num_rows() - room));
            batch = batch.slice(0, room);
        }
        rows += batch.num_rows();
        round.push(batch);
    }
    Ok((rows, round))
}

/// The plan's columns from arrays of different lengths, on the caller's thread.
///
/// Each has as many rows as its own inputs, among which one of a single row is repeated. One that
/// has no inputs has as many as the longest array.
pub fn uneven(plan: &Plan, schema: &Schema, arrays: &[ArrayRef]) -> featgen::Result<Vec<ArrayRef>> {
    let mut named = arrays.iter().zip(schema.fields());
    named.try_for_each(|(array, field)| utf8::check(array, field.name(), 0))?;
    let mut alike = BTreeMap::<usize, Vec<usize>>::new();
    for (place, column) in plan.columns().iter().enumerate() {
        alike.entry(rows_of(column, schema, arrays)?).or_default().push(place);
    }
    let mut columns = vec![None; plan.columns().len()];
    for (rows, places) in alike {
        let part = plan.part(&places);
        let inputs: Vec<ArrayRef> = part.inputs().iter().map(|&at| arrays[at].clone()).collect();
        let computed = part.run(&inputs, rows, usize::MAX)?.columns;
        places.into_iter().zip(computed).for_each(|(place, array)| columns[place] = Some(array));
    }
    Ok(columns.into_iter().flatten().collect())
}

fn rows_of(column: &Planned, schema: &Schema, arrays: &[ArrayRef]) -> featgen::Result<usize> {
    if column.inputs.is_empty() {
        return Ok(arrays.iter().map(|array| array.len()).max().unwrap_or(1));
    }
    let mut long = column.inputs.iter().filter(|&&at| arrays[at].len() != 1);
    let Some(&first) = long.next() else { return Ok(1) };
    let Some(&other) = long.find(|&&at| arrays[at].len() != arrays[first].len()) else {
        return Ok(arrays[first].len());
    };
    let [first, other] = [first, other]
        .map(|at| format!("`{}` has {} rows", schema.field(at).name(), arrays[at].len()));
    Err(Error::Refused(format!(
        "feature `{}`: {first} and {other}; only a column of one row is repeated",
        column.field.name()
    )))
}
