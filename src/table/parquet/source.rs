//! A Parquet file as a table: its footer, and what its row groups will cost to read.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};

use super::decode::Decoder;
use super::pages::largest_pages;
use crate::Result;
use crate::table::disk::{InputFile, shared};
use crate::table::guard::{guarded, guarded_batches};
use crate::table::weight::VALUE_BYTES;
use crate::table::{Batches, Columns, Cost, Request, Rows, Selection, Source, Split, Splits};

/// A chunk up to this size is taken to be one page, which spares reading its page headers.
const SMALL_CHUNK: usize = 1 << 20;

/// What a column's reader holds beside its pages.
const READER_BYTES: usize = 8 << 10;

/// A Parquet file.
pub struct ParquetSource {
    file: Arc<InputFile>,
    schema: SchemaRef,
    rows: u64,
}

impl ParquetSource {
    /// Reads the schema. The footer is not kept, since a table can have thousands.
    pub fn open(path: &Path) -> Result<Self> {
        let file = Arc::new(InputFile::new(path)?);
        guarded(&file.place, || {
            let metadata = read_footer(&file)?;
            let whole = metadata.file_metadata();
            let schema = parquet_to_arrow_schema(whole.schema_descr(), whole.key_value_metadata());
            let fields = schema.map_err(|cause| file.error(cause))?.fields;
            let rows = metadata.row_groups().iter().map(|group| group.num_rows());
            let rows = rows.map(|rows| u64::try_from(rows).ok()).sum::<Option<u64>>();
            match rows.filter(|&rows| Ok(rows) == u64::try_from(whole.num_rows())) {
                Some(rows) => {
                    Ok(Self { file: file.clone(), schema: shared(Schema::new(fields)), rows })
                }
                None => Err(file.error("corrupt data (the footer's row counts disagree)")),
            }
        })
    }
}

fn read_footer(file: &InputFile) -> Result<ParquetMetaData> {
    let options =
        ParquetMetaDataOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let reader = ParquetMetaDataReader::new().with_metadata_options(Some(options));
    let footer = reader.parse_and_finish(&file.open()?);
    footer.map_err(|cause| file.error(format!("this is not a whole Parquet file ({cause})")))
}

impl Source for ParquetSource {
    fn place(&self) -> String {
        self.file.place.to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> Option<u64> {
        Some(self.rows)
    }

    fn splits(&self, request: &Request) -> Result<Splits<'_>> {
        let place = &self.file.place;
        let footer = Arc::new(guarded(place, || Footer::read(self, &request.columns))?);
        let file = Arc::new(self.file.open()?);
        Ok(Box::new((0..footer.metadata.num_row_groups()).map(move |index| {
            let group = guarded(place, || RowGroup::new(&footer, index, &file))?;
            Ok(Split { place: place.clone(), rows: Rows::Columns(Arc::new(group)) })
        })))
    }
}

/// What the row groups of a file share.
pub(super) struct Footer {
    pub file: Arc<InputFile>,
    pub schema: SchemaRef,
    pub metadata: ParquetMetaData,
    /// The requested columns.
    pub columns: Vec<Column>,
    bytes: usize,
}

/// Where a file has a column.
pub(super) struct Column {
    /// Its position in the Arrow schema.
    pub field: usize,
    /// Its position among the top-level fields of the Parquet schema.
    pub root: usize,
    pub leaves: Range<usize>,
}

impl Footer {
    fn read(source: &ParquetSource, requested: &[usize]) -> Result<Self> {
        let metadata = read_footer(&source.file)?;
        let descriptor = metadata.file_metadata().schema_descr();
        // A group with no leaves has no Arrow field, so the fields are counted off by their leaves.
        let mut all: Vec<(usize, Range<usize>)> = Vec::new();
        for leaf in 0..descriptor.num_columns() {
            let root = descriptor.get_column_root_idx(leaf);
            match all.last_mut() {
                Some((last, leaves)) if *last == root => leaves.end += 1,
                _ => all.push((root, leaf..leaf + 1)),
            }
        }
        let columns = requested.iter().map(|&field| {
            let (root, leaves) = all[field].clone();
            Column { field, root, leaves }
        });
        let (file, schema) = (source.file.clone(), source.schema.clone());
        Ok(Self {
            file,
            schema,
            columns: columns.collect(),
            bytes: metadata.memory_size(),
            metadata,
        })
    }
}

struct RowGroup {
    footer: Arc<Footer>,
    index: usize,
    costs: Vec<Cost>,
}

impl RowGroup {
    fn new(footer: &Arc<Footer>, index: usize, file: &Arc<File>) -> Result<Self> {
        let group = footer.metadata.row_group(index);
        let cost = |leaf| {
            let chunk = group.column(leaf);
            chunk_cost(file, footer.file.len, chunk, group.num_rows() as usize).map_err(|cause| {
                footer.file.error(format!("column `{}`: {cause}", chunk.column_path().string()))
            })
        };
        let costs = footer.columns.iter().map(|column| column.leaves.clone().map(cost).sum());
        Ok(Self { footer: footer.clone(), index, costs: costs.collect::<Result<_>>()? })
    }
}

fn chunk_cost(
    file: &Arc<File>,
    file_len: u64,
    chunk: &ColumnChunkMetaData,
    rows: usize,
) -> parquet::errors::Result<Cost> {
    let (start, stored) = chunk.byte_range();
    if start.saturating_add(stored) > file_len {
        return Err(parquet::errors::ParquetError::EOF("it ends past the file".to_owned()));
    }
    let size = |count: i64| count.clamp(0, 1 << 48) as usize;
    let (stored, expanded) = (stored as usize, size(chunk.uncompressed_size()));
    let text = match chunk.column_type() {
        Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => {
            chunk.unencoded_byte_array_data_bytes().map_or(expanded, size)
        }
        _ => 0,
    };
    // A dictionary is copied as it is decoded, and a batch can lie across two pages.
    let pages = if expanded.max(stored) <= SMALL_CHUNK {
        expanded + expanded / 2
    } else {
        let (dictionary, page) = largest_pages(file, chunk, rows)?;
        2 * dictionary + (2 * page).min(expanded.max(page)) + page.max(dictionary).min(stored)
    };
    Ok(Cost {
        bytes: text + VALUE_BYTES * size(chunk.num_values()),
        buffer: pages + READER_BYTES,
        // The header of a page of lists need not say how many rows it holds.
        sequential: chunk.column_descr().max_rep_level() > 0,
    })
}

impl Columns for RowGroup {
    fn rows(&self) -> usize {
        self.footer.metadata.row_group(self.index).num_rows() as usize
    }

    fn cost(&self, column: usize) -> Cost {
        self.costs[column]
    }

    fn shared_bytes(&self) -> usize {
        self.footer.bytes
    }

    fn read(&self, selection: &Selection) -> Result<Batches<'static>> {
        let place = &self.footer.file.place;
        let cost = selection.columns.iter().map(|&column| self.costs[column]).sum();
        let decoder = guarded(place, || Decoder::new(&self.footer, self.index, selection, cost))?;
        Ok(guarded_batches(place.clone(), Box::new(decoder)))
    }
}
