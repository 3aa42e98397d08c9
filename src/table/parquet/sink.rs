//! Putting encoded chunks into Parquet files, in order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use parquet::file::writer::SerializedFileWriter;

use super::encode::{ColumnChunks, ParquetFormat, write_error};
use crate::table::disk::OutputFile;
use crate::{Error, Result};

/// A part file is closed once it is this large.
const PART_BYTES: usize = 1 << 30;

/// What an open file holds for each chunk until it writes its footer, and while it does.
const CHUNK_RECORD_BYTES: usize = 1200;

/// One Parquet file, or a directory of them.
pub struct ParquetSink {
    format: Arc<ParquetFormat>,
    target: PathBuf,
    /// For a directory, the size of footer at which a part is closed.
    part_footer: Option<usize>,
    parts: usize,
    open: Option<(PathBuf, SerializedFileWriter<OutputFile>)>,
}

impl ParquetSink {
    /// Writes the one file `path`.
    pub fn file(format: Arc<ParquetFormat>, path: &Path) -> Self {
        Self { format, target: path.to_owned(), part_footer: None, parts: 0, open: None }
    }

    /// Writes parts into `directory`, the footer of each taking about `footer_bytes` at most.
    pub fn parts(format: Arc<ParquetFormat>, directory: &Path, footer_bytes: usize) -> Self {
        Self { part_footer: Some(footer_bytes), ..Self::file(format, directory) }
    }

    /// The memory held for the footer of the open file.
    pub fn footer_bytes(&self) -> usize {
        self.open.as_ref().map_or(0, |(_, writer)| {
            let chunks = writer.flushed_row_groups().len() * writer.schema_descr().num_columns();
            chunks * CHUNK_RECORD_BYTES
        })
    }

    /// Writes a row group, calling `more` for chunks, in any order, until it has every column.
    pub fn write(&mut self, mut more: impl FnMut() -> Result<Vec<ColumnChunks>>) -> Result<()> {
        let columns = self.format.schema.fields().len();
        let (path, writer) = self.open()?;
        let failed = |cause| write_error(path, cause);
        let mut group = writer.next_row_group().map_err(failed)?;
        let mut waiting = HashMap::new();
        for column in 0..columns {
            while !waiting.contains_key(&column) {
                waiting.extend(more()?.into_iter().map(|chunks| (chunks.column, chunks.leaves)));
            }
            for leaf in waiting.remove(&column).into_iter().flatten() {
                leaf.append_to_row_group(&mut group).map_err(failed)?;
            }
        }
        group.close().map_err(failed)?;
        let is_large = writer.bytes_written() >= PART_BYTES;
        if self.part_footer.is_some_and(|limit| is_large || self.footer_bytes() >= limit) {
            self.close()?;
        }
        Ok(())
    }

    /// Completes the output. With no rows it is one file that has the schema.
    pub fn finish(&mut self) -> Result<()> {
        if self.parts == 0 {
            self.open()?;
        }
        self.close()
    }

    fn open(&mut self) -> Result<&mut (PathBuf, SerializedFileWriter<OutputFile>)> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                let path = match self.part_footer {
                    Some(_) => self.target.join(part_name(self.parts)),
                    None => self.target.clone(),
                };
                self.parts += 1;
                let file = OutputFile::create(&path).map_err(|cause| Error::file(&path, cause))?;
                let (schema, properties) = (self.format.schema.clone(), self.format.properties());
                let writer = ArrowWriter::try_new(file, schema, Some(properties.build()))
                    .and_then(ArrowWriter::into_serialized_writer)
                    .map_err(|cause| write_error(&path, cause))?;
                (path, writer.0)
            }
        };
        Ok(self.open.insert(open))
    }

    fn close(&mut self) -> Result<()> {
        let Some((path, mut writer)) = self.open.take() else { return Ok(()) };
        writer.finish().map_err(|cause| write_error(&path, cause))?;
        writer.inner_mut().sync().map_err(|cause| Error::file(&path, cause))
    }
}

/// Names that sort in the order of their numbers, however many there are.
fn part_name(number: usize) -> String {
    match number {
        ..100_000 => format!("part-{number:05}.parquet"),
        _ => format!("part-x{number:010}.parquet"),
    }
}
