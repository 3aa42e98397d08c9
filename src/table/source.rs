//! What every table that can be read offers.

use std::iter::Sum;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::Result;

/// A table that can be read, any number of times. It is cheap to keep: it holds no open file.
pub trait Source: Send + Sync {
    /// The path or URL by which messages name it.
    fn place(&self) -> String;

    /// All of its columns.
    fn schema(&self) -> SchemaRef;

    /// How many rows it has, if that is known without reading them.
    fn rows(&self) -> Option<u64>;

    /// Fails unless these columns can be read.
    fn check(&self, _columns: &[usize]) -> Result<()> {
        Ok(())
    }

    /// Starts a pass over the rows.
    fn splits(&self, request: &Request) -> Result<Splits<'_>>;
}

/// What a pass over a [`Source`] is to read.
#[derive(Debug, Clone)]
pub struct Request {
    /// Ascending indices into the schema. With none, splits still tell how many rows they have.
    pub columns: Vec<usize>,
    /// The decoded size to aim at for a [`Chunk`], which holds at least one row regardless.
    pub chunk_bytes: usize,
    /// The most that the source may hold beside the splits that it has handed out.
    pub buffer_bytes: usize,
}

/// A table's splits in order. `next` may block on I/O, but leaves decoding to the split.
pub type Splits<'a> = Box<dyn Iterator<Item = Result<Split>> + 'a>;

/// Consecutive rows of a table.
pub struct Split {
    /// The file or table that holds them. Messages count rows from the first split of a place.
    pub place: Arc<str>,
    /// The rows, not yet decoded.
    pub rows: Rows,
}

/// The two ways in which rows are stored.
pub enum Rows {
    /// Row by row, so that all columns are decoded together, once.
    Chunk(Chunk),
    /// Column by column, so that threads can share the columns out.
    Columns(Arc<dyn Columns>),
}

/// Rows whose columns are read apart. A column is named by its position in the [`Request`].
pub trait Columns: Send + Sync {
    /// How many rows there are.
    fn rows(&self) -> usize;

    /// What it takes to read a column.
    fn cost(&self, column: usize) -> Cost;

    /// The memory held for all splits of this place together, such as a parsed footer.
    fn shared_bytes(&self) -> usize;

    /// Decodes some rows of some columns, in any layout of their types.
    fn read(&self, selection: &Selection) -> Result<Batches<'static>>;
}

/// Record batches in order.
pub type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// What to read of some [`Columns`].
#[derive(Debug, Clone)]
pub struct Selection {
    /// The columns, in the order in which they are wanted.
    pub columns: Vec<usize>,
    /// The rows.
    pub rows: Range<usize>,
    /// The most rows in one batch.
    pub batch_rows: usize,
    /// Batches get shorter where they would take more than this, beside [`Cost::buffer`].
    pub batch_bytes: usize,
}

/// What it takes to read one column, or several, of some [`Columns`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    /// About the size of all the values, with repeats written out.
    pub bytes: usize,
    /// What an open reader holds, however short its batches are.
    pub buffer: usize,
    /// Whether reading from some row means decoding those before it.
    pub sequential: bool,
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            bytes: a.bytes.saturating_add(b.bytes),
            buffer: a.buffer.saturating_add(b.buffer),
            sequential: a.sequential || b.sequential,
        })
    }
}

impl Cost {
    /// How many of the `rows` that cost this much fit in `bytes`: at least one.
    pub fn rows_within(&self, bytes: usize, rows: usize) -> usize {
        (bytes / self.bytes.div_ceil(rows.max(1)).max(1)).max(1)
    }
}

/// Rows that are decoded in one go.
pub struct Chunk {
    /// About what the chunk holds at its peak, raw and decoded.
    pub bytes: usize,
    /// Gives the requested columns in order, in any layout of their types.
    pub decode: Box<dyn FnOnce() -> Result<RecordBatch> + Send>,
}

impl Split {
    /// A split that is decoded in one go, and holds about `bytes` at its peak.
    pub fn chunk(
        place: Arc<str>,
        bytes: usize,
        decode: impl FnOnce() -> Result<RecordBatch> + Send + 'static,
    ) -> Self {
        Self { place, rows: Rows::Chunk(Chunk { bytes, decode: Box::new(decode) }) }
    }
}
