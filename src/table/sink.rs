//! What every table that can be written offers.

use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;

use crate::Result;

/// Where rows are to go. Files are created or truncated, and are synced before they are closed.
pub enum Sink<'a> {
    /// One Parquet file.
    ParquetFile(&'a Path, Compression),
    /// One or more files named `part-00000.parquet` and so on, in a directory that exists.
    ParquetParts(&'a Path, Compression),
    /// One Arrow IPC file.
    Arrow(&'a Path),
    /// Anything that is written row by row.
    Rows(&'a mut dyn RowSink),
}

/// How Parquet output is compressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// Fast, and read by everything.
    #[default]
    Snappy,
    /// Smaller and slower.
    Zstd,
    /// Not at all.
    None,
}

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

/// One batch as an [`Encoder`] left it.
#[derive(Debug, Default)]
pub struct Encoded {
    /// What the encoder appended.
    pub bytes: Vec<u8>,
    /// How many rows that is.
    pub rows: usize,
}
