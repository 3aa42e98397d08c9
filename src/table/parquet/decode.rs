//! Decoding some columns of one row group, each in the layout that costs least.

use std::fs::File;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Fields};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Encoding;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::pages::{Meter, PageBytes};
use super::source::Footer;
use crate::Result;
use crate::table::types::{logical_type, map_leaves, unnamed};
use crate::table::{Cost, Selection};

/// How much shorter batches get when one is too large, and longer when they have long been fine.
const BATCH_FACTOR: usize = 8;

/// How many shortened batches pass before longer ones are tried, which means seeking again.
const PATIENCE: usize = 1024;

/// The batches of a [`Selection`]. A footer gives only averages, so where the large cells of a
/// row group lie together, the decoder starts again from there with shorter batches.
pub struct Decoder {
    leaves: Leaves,
    levels: FieldLevels,
    selection: Selection,
    buffer: usize,
    batch_rows: usize,
    batches_read: usize,
    reader: Option<ParquetRecordBatchReader>,
}

impl Decoder {
    pub fn new(
        footer: &Arc<Footer>,
        group: usize,
        selection: &Selection,
        cost: Cost,
    ) -> Result<Self> {
        let columns = selection.columns.iter().map(|&column| &footer.columns[column]);
        let leaves = Leaves {
            footer: footer.clone(),
            file: Arc::new(footer.file.open()?),
            group,
            indices: columns.flat_map(|column| column.leaves.clone()).collect(),
            meter: Meter::new(0),
            seeks: false,
        };
        let levels = leaves.levels(&selection.columns).map_err(|cause| footer.file.error(cause))?;
        let (buffer, batch_rows) = (cost.buffer, selection.batch_rows);
        let selection = selection.clone();
        Ok(Self { leaves, levels, selection, buffer, batch_rows, batches_read: 0, reader: None })
    }

    fn open(&mut self) -> ParquetResult<ParquetRecordBatchReader> {
        let Selection { rows, batch_bytes, .. } = &self.selection;
        let limit = if self.batch_rows == 1 { usize::MAX } else { self.buffer + batch_bytes };
        self.leaves.meter = Meter::new(limit);
        self.leaves.seeks = rows.start > 0;
        self.batches_read = 0;
        let part = (rows.len() < self.leaves.num_rows())
            .then(|| vec![RowSelector::skip(rows.start), RowSelector::select(rows.len())].into());
        let batch_rows = self.batch_rows.min(rows.len());
        ParquetRecordBatchReader::try_new_with_row_groups(
            &self.levels,
            &self.leaves,
            batch_rows,
            part,
        )
    }

    fn next_batch(&mut self) -> ParquetResult<RecordBatch> {
        if self.leaves.indices.is_empty() {
            return Ok(unnamed(Vec::new(), self.batch_rows.min(self.selection.rows.len()))?);
        }
        if self.batches_read == PATIENCE && self.batch_rows < self.selection.batch_rows {
            self.batch_rows = (self.batch_rows * BATCH_FACTOR).min(self.selection.batch_rows);
            self.reader = None;
        }
        loop {
            let mut reader = match self.reader.take() {
                Some(reader) => reader,
                None => self.open()?,
            };
            let batch = reader.next().transpose();
            if self.leaves.meter.restart() {
                self.batch_rows = self.batch_rows.div_ceil(BATCH_FACTOR);
                continue;
            }
            self.reader = Some(reader);
            self.batches_read += 1;
            let promised = |batch: &RecordBatch| batch.num_rows() <= self.selection.rows.len();
            return batch?.filter(promised).ok_or_else(|| {
                ParquetError::General("the pages and the footer disagree on the rows".to_owned())
            });
        }
    }
}

impl Iterator for Decoder {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.selection.rows.is_empty() {
            return None;
        }
        let batch =
            self.next_batch().inspect(|batch| self.selection.rows.start += batch.num_rows());
        let Leaves { footer, group, .. } = &self.leaves;
        Some(batch.map_err(|cause| footer.file.error(format!("row group {}: {cause}", group + 1))))
    }
}

/// Some leaves of a row group, which the crate is shown as if they were all of it. A reader then
/// costs no more to open in a file of a thousand columns.
struct Leaves {
    footer: Arc<Footer>,
    file: Arc<File>,
    group: usize,
    indices: Vec<usize>,
    meter: Arc<Meter>,
    seeks: bool,
}

impl Leaves {
    fn row_group(&self) -> &RowGroupMetaData {
        self.footer.metadata.row_group(self.group)
    }

    fn levels(&self, columns: &[usize]) -> ParquetResult<FieldLevels> {
        let Footer { metadata, schema, .. } = &*self.footer;
        let columns = columns.iter().map(|&column| &self.footer.columns[column]);
        let roots = metadata.file_metadata().schema().get_fields();
        let roots = columns.clone().map(|column| roots[column.root].clone()).collect();
        let root = Type::group_type_builder("schema").with_fields(roots).build()?;
        let hints = columns.map(|column| {
            let field = schema.field(column.field);
            let mut chunks = self.row_group().columns()[column.leaves.clone()].iter();
            let mut layout = |leaf: &DataType| cheapest_layout(leaf, chunks.next());
            field.clone().with_data_type(map_leaves(field.data_type(), &mut layout))
        });
        let hints: Fields = hints.collect::<Vec<Field>>().into();
        let descriptor = SchemaDescriptor::new(Arc::new(root));
        parquet_to_arrow_field_levels(&descriptor, ProjectionMask::all(), Some(&hints))
    }
}

/// Text stays in its pages: as a dictionary if every page uses it, and otherwise as views. Asked
/// for a dictionary of other pages, the crate would hash every value to build one.
fn cheapest_layout(leaf: &DataType, chunk: Option<&ColumnChunkMetaData>) -> DataType {
    if logical_type(leaf) != DataType::Utf8 {
        return leaf.clone();
    }
    let is_coded = |e| matches!(e, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
    let all_coded = chunk.is_some_and(|chunk| match chunk.page_encoding_stats_mask() {
        Some(pages) => pages.encodings().all(is_coded),
        // The writers that leave these counts out choose one encoding for the whole chunk.
        None => chunk.encodings().any(is_coded),
    });
    if all_coded {
        DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
    } else {
        DataType::Utf8View
    }
}

impl RowGroups for Leaves {
    fn num_rows(&self) -> usize {
        self.row_group().num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let chunk = self.row_group().column(self.indices[leaf]);
        // Lists are decoded to be skipped, and those pages cannot be told from the ones kept.
        let skims = self.seeks && chunk.column_descr().max_rep_level() > 0;
        let meter = if skims { &Meter::new(usize::MAX) } else { &self.meter };
        let bytes = PageBytes::new(&self.file, chunk, meter);
        let pages = SerializedPageReader::new(bytes, chunk, self.num_rows(), None)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.row_group()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.footer.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
