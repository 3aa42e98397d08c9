//! The tunnel's payload: Arrow record batch messages, with no schema before them and no marker after.

use std::collections::HashMap;
use std::io::{self, Read};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::read_record_batch;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_schema::{DataType, SchemaRef};

use super::fault::{Fault, Outcome};

const CONTINUATION: u32 = u32::MAX;
/// A length on the wire is not believed beyond this until its bytes arrive.
const LARGEST_RESERVATION: usize = 1 << 28;

/// Appends a batch's message to `out`.
pub(crate) fn encode(batch: &RecordBatch, out: &mut Vec<u8>) -> Outcome<()> {
    let start = out.len();
    let write = || {
        let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
        let mut writer = StreamWriter::try_new_with_options(out, batch.schema_ref(), options)?;
        writer.get_mut().truncate(start);
        writer.write(batch)
    };
    write().map_err(Fault::lasting)
}

/// The next batch and the bytes that it holds, or `None` at the end.
///
/// Arrow's `StreamReader` cannot serve: it reports a stream that breaks off, which is worth another attempt,
/// as it does a batch that is wrong, and it does not notice columns that the schema lacks.
pub(super) fn decode(
    payload: &mut impl Read,
    schema: &SchemaRef,
) -> Outcome<Option<(RecordBatch, usize)>> {
    let length = match word(payload)? {
        Some(CONTINUATION) => word(payload)?,
        legacy => legacy,
    };
    let Some(length @ 1..) = length else { return Ok(None) };
    let metadata = bytes(payload, length as usize)?;
    let message = arrow_ipc::root_as_message(&metadata).map_err(Fault::lasting)?;
    let header = message
        .header_as_record_batch()
        .ok_or_else(|| Fault::lasting("the tunnel sent no record batch"))?;
    let body = Buffer::from_vec(bytes(
        payload,
        usize::try_from(message.bodyLength()).map_err(Fault::lasting)?,
    )?);

    let expected: usize = schema.fields().iter().map(|field| nodes(field.data_type())).sum();
    if header.nodes().map_or(0, |nodes| nodes.len()) != expected {
        return Err(Fault::lasting("the tunnel sent other columns than those asked for"));
    }
    let read = |only| {
        read_record_batch(&body, header, schema.clone(), &HashMap::new(), only, &message.version())
    };
    let all: Vec<usize> = (0..schema.fields().len()).collect();
    let batch = read(None).map_err(|error| {
        match all.chunks(1).find(|column| read(Some(column)).is_err()) {
            Some(column) => {
                Fault::lasting(format!("column `{}`: {error}", schema.field(column[0]).name()))
            }
            None => Fault::lasting(error),
        }
    })?;
    Ok(Some((batch, body.len())))
}

fn nodes(data_type: &DataType) -> usize {
    1 + match data_type {
        DataType::List(inner) | DataType::Map(inner, _) => nodes(inner.data_type()),
        DataType::Struct(fields) => fields.iter().map(|field| nodes(field.data_type())).sum(),
        _ => 0,
    }
}

fn word(payload: &mut impl Read) -> io::Result<Option<u32>> {
    let mut word = Vec::with_capacity(4);
    payload.take(4).read_to_end(&mut word)?;
    Ok(word.try_into().ok().map(u32::from_le_bytes))
}

fn bytes(payload: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(LARGEST_RESERVATION));
    if payload.take(length as u64).read_to_end(&mut bytes)? < length {
        return Err(io::Error::other("the stream ends within a batch"));
    }
    Ok(bytes)
}
