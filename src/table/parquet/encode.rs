//! Encoding some columns of one row group, each in the way that suits what it holds.

use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{FieldRef, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowWriterOptions, PageKey, PageStore, PageStoreArgs,
    PageStoreFactory, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression as Codec, Encoding, Type, ZstdLevel};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::schema::types::ColumnDescriptor;

use super::repeats::writable;
use crate::table::{Compression, Spool, Spooled};
use crate::{Error, Result};

/// Pages this large compress as well as any, and are still in the cache when that is done.
const PAGE_BYTES: usize = 256 << 10;

/// A page of lists has no limit on its values, and until it ends each code takes 8 bytes.
const LIST_PAGE_BYTES: usize = 64 << 10;

/// The most that a dictionary of text takes before its chunk goes on without it.
const DICTIONARY_BYTES: usize = 512 << 10;

/// How a table is written as Parquet.
#[derive(Debug)]
pub struct ParquetFormat {
    pub(super) schema: SchemaRef,
    reserves: usize,
    compression: Compression,
    place: Arc<Path>,
    pages: Arc<SpooledPages>,
}

/// The encoded chunks of one column, one for each of its leaves.
pub struct ColumnChunks {
    pub(super) column: usize,
    pub(super) leaves: Vec<ArrowColumnChunk>,
}

impl ParquetFormat {
    /// The most that the encoder of a column holds beside its finished pages.
    pub const ENCODER_BYTES: usize = 4 * PAGE_BYTES + 2 * DICTIONARY_BYTES;

    /// The first `reserves` columns are copies of inputs. Finished pages wait in `spool`.
    pub fn new(
        place: &Path,
        schema: SchemaRef,
        reserves: usize,
        compression: Compression,
        spool: Arc<Spool>,
    ) -> Self {
        let pages = Arc::new(SpooledPages { spool, pages: Vec::new() });
        Self { schema, reserves, compression, place: place.into(), pages }
    }

    /// Starts the chunks of these columns for one row group.
    pub fn encoder(&self, columns: &[usize]) -> Result<ColumnEncoder> {
        self.try_encoder(columns).map_err(|cause| write_error(&self.place, cause))
    }

    fn try_encoder(&self, columns: &[usize]) -> ParquetResult<ColumnEncoder> {
        let schema = Arc::new(self.schema.project(columns)?);
        let descriptor = ArrowSchemaConverter::new().convert(&schema)?;
        let mut properties = self.properties();
        let mut leaves = vec![0; columns.len()];
        for (index, leaf) in descriptor.columns().iter().enumerate() {
            let root = descriptor.get_column_root_idx(index);
            properties = tuned(properties, leaf, columns[root] < self.reserves);
            leaves[root] += 1;
        }
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_parquet_schema(descriptor)
            .with_skip_arrow_metadata(true)
            .with_page_store_factory(self.pages.clone());
        // The crate makes writers for all of a file's columns, so these get a file of their own.
        let file = ArrowWriter::try_new_with_options(io::sink(), schema.clone(), options)?;
        let mut writers = file.into_serialized_writer()?.1.create_column_writers(0)?.into_iter();
        let columns =
            columns.iter().zip(schema.fields()).zip(leaves).map(|((&at, field), count)| {
                (at, field.clone(), writers.by_ref().take(count).collect())
            });
        Ok(ColumnEncoder { place: self.place.clone(), columns: columns.collect() })
    }

    pub(super) fn properties(&self) -> WriterPropertiesBuilder {
        WriterProperties::builder()
            .set_compression(match self.compression {
                Compression::Snappy => Codec::SNAPPY,
                Compression::Zstd => Codec::ZSTD(ZstdLevel::default()),
                Compression::None => Codec::UNCOMPRESSED,
            })
            .set_data_page_size_limit(PAGE_BYTES)
            .set_data_page_row_count_limit(1 << 16)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_write_batch_size(4096)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
    }
}

/// Readers filter on reserves and never on features, so only reserves get statistics. Integers are
/// delta-packed, which is several times as fast as a dictionary and about as small.
fn tuned(
    properties: WriterPropertiesBuilder,
    leaf: &ColumnDescriptor,
    is_reserve: bool,
) -> WriterPropertiesBuilder {
    let path = || leaf.path().clone();
    let properties = match leaf.max_rep_level() {
        0 => properties,
        _ => properties.set_column_data_page_size_limit(path(), LIST_PAGE_BYTES),
    };
    match leaf.physical_type() {
        _ if is_reserve => {
            properties.set_column_statistics_enabled(path(), EnabledStatistics::Chunk)
        }
        Type::INT32 | Type::INT64 => properties
            .set_column_dictionary_enabled(path(), false)
            .set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED),
        Type::FLOAT | Type::DOUBLE => properties.set_column_dictionary_enabled(path(), false),
        _ => properties,
    }
}

/// The crate wraps a failed write in words that mean nothing to a user.
pub(super) fn write_error(place: &Path, cause: ParquetError) -> Error {
    match cause {
        ParquetError::External(cause) => Error::file(place, cause),
        other => Error::file(place, other),
    }
}

/// Encodes some columns of one row group, on any thread.
pub struct ColumnEncoder {
    place: Arc<Path>,
    columns: Vec<(usize, FieldRef, Vec<ArrowColumnWriter>)>,
}

impl ColumnEncoder {
    /// Appends rows: an array for each column, in any layout of its type.
    pub fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let written = self.columns.iter_mut().zip(arrays).try_for_each(|(column, array)| {
            let (_, field, writers) = column;
            let leaves = compute_leaves(field, &writable(array, field.data_type())?)?;
            writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))
        });
        written.map_err(|cause| write_error(&self.place, cause))
    }

    /// Ends the chunks.
    pub fn finish(self) -> Result<Vec<ColumnChunks>> {
        let chunks = self.columns.into_iter().map(|(column, _, writers)| {
            let leaves = writers.into_iter().map(ArrowColumnWriter::close);
            Ok(ColumnChunks { column, leaves: leaves.collect::<ParquetResult<_>>()? })
        });
        chunks.collect::<ParquetResult<_>>().map_err(|cause| write_error(&self.place, cause))
    }
}

/// The finished pages of a chunk.
#[derive(Debug)]
struct SpooledPages {
    spool: Arc<Spool>,
    pages: Vec<Option<Spooled>>,
}

impl PageStoreFactory for SpooledPages {
    fn create(&self, _: &PageStoreArgs<'_>) -> ParquetResult<Box<dyn PageStore>> {
        Ok(Box::new(Self { spool: self.spool.clone(), pages: Vec::new() }))
    }
}

impl PageStore for SpooledPages {
    fn put(&mut self, page: Bytes) -> ParquetResult<PageKey> {
        self.pages.push(Some(self.spool.keep(page)?));
        Ok(PageKey::new(self.pages.len() as u64 - 1))
    }

    fn take(&mut self, key: PageKey) -> ParquetResult<Bytes> {
        let page = self.pages[key.get() as usize].take();
        Ok(page
            .ok_or_else(|| ParquetError::General("a page was taken twice".to_owned()))?
            .take()?)
    }
}
