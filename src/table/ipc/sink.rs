//! An Arrow IPC file whose batches are encoded on any thread.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::{
    DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions, write_message,
};
use arrow_ipc::{Block, FooterBuilder, MetadataVersion};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use flatbuffers::FlatBufferBuilder;

use super::{CONTINUATION, MAGIC};
use crate::table::disk::OutputFile;
use crate::table::types::{conformed, map_leaves};
use crate::table::{Encoded, Encoder, RowSink};
use crate::{Error, Result};

/// The magic bytes are padded so that buffers stay aligned as the encoder aligns them.
const ALIGNMENT: usize = 64;

/// An Arrow IPC file. Dictionaries are written out, since a file allows a column only one.
pub struct IpcSink {
    path: PathBuf,
    schema: SchemaRef,
    file: OutputFile,
    blocks: Vec<Block>,
}

impl IpcSink {
    pub fn create(path: &Path, schema: &Schema) -> Result<Self> {
        let mut plain = |leaf: &DataType| match leaf {
            DataType::Dictionary(_, values) => (**values).clone(),
            other => other.clone(),
        };
        let fields = schema.fields().iter();
        let fields =
            fields.map(|f| Field::clone(f).with_data_type(map_leaves(f.data_type(), &mut plain)));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let start = || {
            let mut file = OutputFile::create(path)?;
            file.write_all(MAGIC)?;
            file.write_all(&[0; ALIGNMENT][MAGIC.len()..])?;
            let (options, mut none) = (IpcWriteOptions::default(), DictionaryTracker::new(true));
            let message = IpcDataGenerator::default()
                .schema_to_bytes_with_dictionary_tracker(&schema, &mut none, &options);
            write_message(&mut file, message, &options).map(|_| file)
        };
        let file = start().map_err(|cause| Error::file(path, cause))?;
        Ok(Self { path: path.to_owned(), schema, file, blocks: Vec::new() })
    }

    fn write_footer(&mut self) -> io::Result<()> {
        let mut buffer = FlatBufferBuilder::new();
        let schema = IpcSchemaEncoder::new().schema_to_fb_offset(&mut buffer, &self.schema);
        let dictionaries = buffer.create_vector::<Block>(&[]);
        let batches = buffer.create_vector(&self.blocks);
        let mut footer = FooterBuilder::new(&mut buffer);
        footer.add_version(MetadataVersion::V5);
        footer.add_schema(schema);
        footer.add_dictionaries(dictionaries);
        footer.add_recordBatches(batches);
        let footer = footer.finish();
        buffer.finish(footer, None);
        let (footer, end_of_stream) = (buffer.finished_data(), [CONTINUATION, [0; 4]].concat());
        for bytes in [&end_of_stream, footer, &(footer.len() as u32).to_le_bytes(), MAGIC] {
            self.file.write_all(bytes)?;
        }
        self.file.sync()
    }
}

impl RowSink for IpcSink {
    fn encoder(&self) -> Encoder {
        let (path, schema) = (self.path.clone(), self.schema.clone());
        Arc::new(move |batch, bytes| {
            let mut encode = || -> Result<_, ArrowError> {
                let batch = conformed(batch.columns(), batch.num_rows(), &schema)?;
                let (options, mut none) =
                    (IpcWriteOptions::default(), DictionaryTracker::new(true));
                let mut context = IpcWriteContext::default();
                let (_, message) = IpcDataGenerator::default().encode(
                    &batch,
                    &mut none,
                    &options,
                    &mut context,
                )?;
                bytes.reserve(message.ipc_message.len() + message.arrow_data.len() + 2 * ALIGNMENT);
                write_message(&mut *bytes, message, &options)
            };
            encode().map(drop).map_err(|cause| Error::file(&path, cause))
        })
    }

    fn write(&mut self, Encoded { bytes, .. }: Encoded) -> Result<()> {
        let header = 8 + i32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]);
        let body = bytes.len() as i64 - i64::from(header);
        self.blocks.push(Block::new(self.file.written() as i64, header, body));
        self.file.write_all(&bytes).map_err(|cause| Error::file(&self.path, cause))
    }

    fn finish(&mut self) -> Result<()> {
        self.write_footer().map_err(|cause| Error::file(&self.path, cause))
    }
}
