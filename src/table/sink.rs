//! What every table that can be written offers.

use std::sync::Arc;

use arrow_array::RecordBatch;

use crate::Result;

/// A table that is written row by row. One that is dropped unfinished abandons its output.
pub trait RowSink {
    /// What turns batches into bytes, on any thread and in any order.
    fn encoder(&self) -> Encoder;

    /// Appends the next rows. It may block on I/O.
    fn write(&mut self, rows: Encoded) -> Result<()>;

    /// The most that the sink holds at once, which comes out of the memory budget.
    fn buffer_bytes(&self) -> usize {
        0
    }

    /// Completes the output, even if no rows came.
    fn finish(&mut self) -> Result<()>;
}

/// Appends to a buffer the bytes of a batch, which has exactly the output's schema and is not empty.
pub type Encoder = Arc<dyn Fn(&RecordBatch, &mut Vec<u8>) -> Result<()> + Send + Sync>;

/// Consecutive rows as an [`Encoder`] left them: one or more batches, end to end.
#[derive(Debug, Default)]
pub struct Encoded {
    /// What the encoder appended.
    pub bytes: Vec<u8>,
    /// How many rows that is.
    pub rows: usize,
}
