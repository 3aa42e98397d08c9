//! The first rows of a table, still stored as they are, so that decoding them costs what it does.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use crate::Result;
use crate::table::{
    Batches, Columns, Cost, Request, Rows, Selection, Source, Split, Splits, guarded,
};

/// Chunks do not tell their rows until they are decoded, so they are limited by their bytes, and
/// a pass may read somewhat more rows than were asked for.
pub struct Head<'s> {
    source: &'s dyn Source,
    rows: usize,
    chunk_bytes: usize,
}

impl<'s> Head<'s> {
    pub fn new(source: &'s dyn Source, request: &Request, rows: usize) -> Result<Self> {
        let (mut seen, mut chunk_bytes) = (0, 0);
        let mut splits = source.splits(request)?;
        while seen < rows
            && let Some(split) = splits.next().transpose()?
        {
            seen += match split.rows {
                Rows::Columns(columns) => columns.rows(),
                Rows::Chunk(chunk) => {
                    chunk_bytes += chunk.bytes;
                    guarded(&split.place, chunk.decode)?.num_rows()
                }
            };
        }
        Ok(Self { source, rows, chunk_bytes })
    }
}

impl Source for Head<'_> {
    fn place(&self) -> String {
        self.source.place()
    }

    fn schema(&self) -> SchemaRef {
        self.source.schema()
    }

    fn rows(&self) -> Option<u64> {
        None
    }

    fn splits(&self, request: &Request) -> Result<Splits<'_>> {
        let (mut splits, mut rows, mut bytes) = (self.source.splits(request)?, 0, 0);
        Ok(Box::new(std::iter::from_fn(move || {
            if rows >= self.rows || (bytes > 0 && bytes >= self.chunk_bytes) {
                return None;
            }
            let mut split = splits.next()?;
            match &mut split {
                Ok(Split { rows: Rows::Chunk(chunk), .. }) => bytes += chunk.bytes,
                Ok(Split { rows: Rows::Columns(columns), .. }) => {
                    let kept = columns.rows().min(self.rows - rows);
                    *columns = Arc::new(FirstRows { columns: columns.clone(), rows: kept });
                    rows += kept;
                }
                Err(_) => {}
            }
            Some(split)
        })))
    }
}

struct FirstRows {
    columns: Arc<dyn Columns>,
    rows: usize,
}

impl Columns for FirstRows {
    fn rows(&self) -> usize {
        self.rows
    }

    fn cost(&self, column: usize) -> Cost {
        let cost = self.columns.cost(column);
        Cost { bytes: cost.bytes.div_ceil(self.columns.rows().max(1)) * self.rows, ..cost }
    }

    fn shared_bytes(&self) -> usize {
        self.columns.shared_bytes()
    }

    fn read(&self, selection: &Selection) -> Result<Batches<'static>> {
        self.columns.read(selection)
    }
}
