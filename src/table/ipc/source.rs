//! An Arrow IPC file or stream as a table: finding its messages.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use arrow_array::Array;
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{read_dictionary, read_footer_length};
use arrow_ipc::{Block, MessageHeader, root_as_footer, root_as_message};
use arrow_schema::{ArrowError, Schema, SchemaRef};

use super::batch::{Batch, Shared};
use super::{CONTINUATION, MAGIC};
use crate::Result;
use crate::table::disk::{InputFile, shared};
use crate::table::{Request, Rows, Source, Split, Splits, guarded};

pub(super) type ArrowResult<T> = Result<T, ArrowError>;

/// An Arrow IPC file or stream.
pub struct IpcSource {
    file: Arc<InputFile>,
    schema: SchemaRef,
    rows: u64,
}

impl IpcSource {
    /// Reads the schema and counts the rows, which also shows that the file is whole.
    pub fn open(path: &Path) -> Result<Self> {
        let file = Arc::new(InputFile::new(path)?);
        let (schema, rows) = with_messages(&file, |schema, messages| {
            let mut rows = 0;
            while let Some(message) = messages.next()? {
                let batch = message.header()?.header_as_record_batch();
                let count = u32::try_from(batch.map_or(0, |batch| batch.length()));
                rows += u64::from(count.map_err(|_| corrupt("a batch has an impossible length"))?);
            }
            Ok((schema, rows))
        })?;
        Ok(Self { file, schema: shared(Schema::new(schema.fields)), rows })
    }
}

fn with_messages<T>(
    file: &InputFile,
    read: impl FnOnce(Schema, &mut Messages) -> ArrowResult<T>,
) -> Result<T> {
    guarded(&file.place, || {
        Messages::start(file.open()?, file.len)
            .and_then(|(schema, mut messages)| read(schema, &mut messages))
            .map_err(|cause| file.error(format!("this is not a whole Arrow file ({cause})")))
    })
}

impl Source for IpcSource {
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
        let file = &self.file;
        // The schema is read again for its dictionary ids, which equal schemas need not share.
        let (schema, mut messages) =
            Messages::start(file.open()?, file.len).map_err(|cause| file.error(cause))?;
        let mut shared = Arc::new(Shared {
            file: file.clone(),
            schema: Arc::new(schema),
            columns: request.columns.clone().into(),
            dictionaries: HashMap::new(),
            bytes: 0,
        });
        let mut next = move || -> ArrowResult<Option<Split>> {
            while let Some(message) = messages.next()? {
                let header = message.header()?;
                let Some(dictionary) = header.header_as_dictionary_batch() else {
                    let rows =
                        Rows::Columns(Arc::new(Batch::new(&shared, message, &messages.file)?));
                    return Ok(Some(Split { place: file.place.clone(), rows }));
                };
                let body = Buffer::from(messages.bytes(message.body, message.body_len)?);
                let Shared { schema, dictionaries, bytes, .. } = Arc::make_mut(&mut shared);
                read_dictionary(&body, dictionary, schema, dictionaries, &header.version())?;
                *bytes = dictionaries
                    .values()
                    .map(|d| d.to_data().get_slice_memory_size())
                    .sum::<ArrowResult<_>>()?;
            }
            Ok(None)
        };
        Ok(Box::new(std::iter::from_fn(move || {
            guarded(&file.place, || next().map_err(|cause| file.error(cause))).transpose()
        })))
    }
}

pub(super) fn corrupt(cause: impl ToString) -> ArrowError {
    ArrowError::IpcError(cause.to_string())
}

/// A message's header, and where its body is.
pub(super) struct Message {
    header: Vec<u8>,
    pub body: u64,
    pub body_len: u64,
}

impl Message {
    pub fn header(&self) -> ArrowResult<arrow_ipc::Message<'_>> {
        root_as_message(&self.header).map_err(corrupt)
    }
}

/// The dictionaries and batches of a file, in the order in which they apply.
struct Messages {
    file: File,
    len: u64,
    /// Where a file's footer says that they are. A stream has each right after the last.
    listed: Option<std::vec::IntoIter<u64>>,
    offset: u64,
}

impl Messages {
    fn start(file: File, len: u64) -> ArrowResult<(Schema, Self)> {
        let mut messages = Self { file, len, listed: None, offset: 0 };
        let no_schema = || corrupt("it has no schema");
        if messages.bytes(0, MAGIC.len() as u64)? != MAGIC {
            let first = messages.read(0)?.ok_or_else(no_schema)?;
            let schema = first.header()?.header_as_schema().ok_or_else(no_schema)?;
            return Ok((try_fb_to_schema(schema)?, messages));
        }
        let mut trailer = [0; 10];
        let end = len.saturating_sub(trailer.len() as u64);
        messages.file.read_exact_at(&mut trailer, end)?;
        let footer_len = read_footer_length(trailer)? as u64;
        let footer = messages.bytes(end.saturating_sub(footer_len), footer_len)?;
        let footer = root_as_footer(&footer).map_err(corrupt)?;
        let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
        let offsets: Vec<u64> = blocks.map(|block: &Block| block.offset() as u64).collect();
        messages.listed = Some(offsets.into_iter());
        Ok((try_fb_to_schema(footer.schema().ok_or_else(no_schema)?)?, messages))
    }

    fn next(&mut self) -> ArrowResult<Option<Message>> {
        let message = match self.listed.as_mut().map(Iterator::next) {
            Some(None) => None,
            Some(Some(offset)) => {
                Some(self.read(offset)?.ok_or_else(|| corrupt("a batch is gone"))?)
            }
            None => self.read(self.offset)?,
        };
        match message.as_ref().map(Message::header).transpose()?.map(|h| h.header_type()) {
            None | Some(MessageHeader::RecordBatch | MessageHeader::DictionaryBatch) => Ok(message),
            Some(_) => Err(corrupt("a message is not a batch")),
        }
    }

    /// The message at `offset`, or `None` at the marker that ends a stream. A stream without that
    /// marker is refused, since nothing else tells it from one that was cut between batches.
    fn read(&mut self, mut offset: u64) -> ArrowResult<Option<Message>> {
        let mut word = self.bytes(offset, 4)?;
        if word == CONTINUATION {
            offset += 4;
            word = self.bytes(offset, 4)?;
        }
        let header_len = u64::from(u32::from_le_bytes([word[0], word[1], word[2], word[3]]));
        if header_len == 0 {
            return Ok(None);
        }
        let (header, body) = (self.bytes(offset + 4, header_len)?, offset + 4 + header_len);
        let body_len = root_as_message(&header).map_err(corrupt)?.bodyLength() as u64;
        self.offset = self.end_of(body, body_len)?;
        Ok(Some(Message { header, body, body_len }))
    }

    fn end_of(&self, start: u64, len: u64) -> ArrowResult<u64> {
        start
            .checked_add(len)
            .filter(|&end| end <= self.len)
            .ok_or_else(|| corrupt("it ends early"))
    }

    fn bytes(&self, start: u64, len: u64) -> ArrowResult<Vec<u8>> {
        self.end_of(start, len)?;
        let mut bytes = vec![0; len as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }
}
