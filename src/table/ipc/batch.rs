//! One record batch of an Arrow file. It can be larger than memory, so it is mapped, and a few
//! rows at a time are copied out and validated, after which their pages are let go.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_buffer::Buffer;
use arrow_data::transform::MutableArrayData;
use arrow_data::{ArrayData, UnsafeFlag, layout};
use arrow_ipc::reader::RecordBatchDecoder;
use arrow_schema::{DataType, SchemaRef};
use memmap2::{Mmap, MmapOptions, UncheckedAdvice};

use super::source::{ArrowResult, Message, corrupt};
use crate::Result;
use crate::table::disk::InputFile;
use crate::table::guard::{guarded, guarded_batches};
use crate::table::types::{children, unnamed};
use crate::table::weight::{VALUE_BYTES, weight};
use crate::table::{Batches, Columns, Cost, Selection};

/// What the kernel maps around each page that is touched, for a column's few buffers.
const MAPPED_AROUND: usize = 256 << 10;

/// How often pages are let go in a pass over the columns. A touch can map a whole 2 MB around it.
const RELEASES: usize = 8;

/// What the batches of a file share.
#[derive(Clone)]
pub struct Shared {
    pub file: Arc<InputFile>,
    pub schema: SchemaRef,
    /// The requested columns.
    pub columns: Arc<[usize]>,
    pub dictionaries: HashMap<i64, ArrayRef>,
    /// The size of the dictionaries.
    pub bytes: usize,
}

pub struct Batch {
    shared: Arc<Shared>,
    message: Message,
    rows: usize,
    costs: Vec<Cost>,
}

impl Batch {
    pub fn new(shared: &Arc<Shared>, message: Message, file: &File) -> ArrowResult<Self> {
        let batch = record_batch(&message)?;
        let (rows, is_compressed) = (batch.length() as usize, batch.compression().is_some());
        let mut buffers = batch.buffers().into_iter().flatten();
        let mut variadic = batch.variadicBufferCounts().into_iter().flatten();
        let mut costs = Vec::with_capacity(shared.columns.len());
        for (index, field) in shared.schema.fields().iter().enumerate() {
            let count = buffer_count(field.data_type(), &mut variadic);
            let own: Vec<_> = buffers.by_ref().take(count).collect();
            if shared.columns.get(costs.len()) != Some(&index) {
                continue;
            }
            let (mut stored, mut bytes) = (0, 0);
            for buffer in own {
                let mut size = buffer.length().to_le_bytes();
                if is_compressed && buffer.length() > 0 {
                    file.read_exact_at(&mut size, message.body + buffer.offset() as u64)?;
                }
                stored += buffer.length().clamp(0, 1 << 48) as usize;
                bytes += i64::from_le_bytes(size).max(buffer.length()).clamp(0, 1 << 48) as usize;
            }
            let buffer = if is_compressed { stored + bytes } else { bytes.min(MAPPED_AROUND) };
            let bytes = bytes.max(rows * VALUE_BYTES);
            costs.push(Cost { bytes, buffer, sequential: is_compressed });
        }
        Ok(Self { shared: shared.clone(), message, rows, costs })
    }

    fn open(&self, file: &File, selection: &Selection) -> ArrowResult<Slices> {
        let Message { body, body_len, .. } = self.message;
        // SAFETY: the map is only read. As with any mapped input, the file must not be written
        // meanwhile; that it has not been so far was checked when it was opened.
        let map =
            Arc::new(unsafe { MmapOptions::new().offset(body).len(body_len as usize).map(file)? });
        let start = NonNull::from(&map[..]).cast();
        // SAFETY: the buffer covers exactly the map, and keeps it alive.
        let body = unsafe { Buffer::from_custom_allocation(start, map.len(), map.clone()) };
        let mut unchecked = UnsafeFlag::new();
        // SAFETY: validation would touch every page at once. Here the sizes of the buffers are
        // checked below, the arrays are only measured and copied from, and each copy is validated.
        unsafe { unchecked.set(true) };
        let Shared { schema, columns, dictionaries, .. } = &*self.shared;
        let projection: Vec<usize> = selection.columns.iter().map(|&at| columns[at]).collect();
        let (header, version) = (record_batch(&self.message)?, self.message.header()?.version());
        let whole =
            RecordBatchDecoder::try_new(&body, header, schema.clone(), dictionaries, &version)?
                .with_projection(Some(&projection))
                .with_skip_validation(unchecked)
                .read_record_batch()?;
        let columns = releasing(&map, whole.columns(), |array| {
            let data = array.to_data();
            data.validate()?;
            if data.len() == self.rows { Ok(data) } else { Err(corrupt("a column lacks rows")) }
        });
        let columns = columns.collect::<ArrowResult<_>>()?;
        Ok(Slices { map, whole, columns, selection: selection.clone() })
    }
}

fn record_batch(message: &Message) -> ArrowResult<arrow_ipc::RecordBatch<'_>> {
    message.header()?.header_as_record_batch().ok_or_else(|| corrupt("a message is not a batch"))
}

/// How many buffers a message holds for a column of this type.
fn buffer_count(data_type: &DataType, variadic: &mut impl Iterator<Item = i64>) -> usize {
    let layout = layout(data_type);
    let extra = if layout.variadic { variadic.next().unwrap_or(0) as u32 as usize } else { 0 };
    let inside = children(data_type).into_iter().map(|f| buffer_count(f.data_type(), variadic));
    usize::from(layout.can_contain_null_mask) + layout.buffers.len() + extra + inside.sum::<usize>()
}

impl Columns for Batch {
    fn rows(&self) -> usize {
        self.rows
    }

    fn cost(&self, column: usize) -> Cost {
        self.costs[column]
    }

    fn shared_bytes(&self) -> usize {
        self.shared.bytes + 256 * self.shared.schema.fields().len()
    }

    fn read(&self, selection: &Selection) -> Result<Batches<'static>> {
        let file = self.shared.file.clone();
        let place = file.place.clone();
        let open = || self.open(&file.open()?, selection).map_err(|cause| file.error(cause));
        let slices = guarded(&place, open)?;
        let batches = slices.map(move |batch| batch.map_err(|cause| file.error(cause)));
        Ok(guarded_batches(place, Box::new(batches)))
    }
}

struct Slices {
    map: Arc<Mmap>,
    whole: RecordBatch,
    columns: Vec<ArrayData>,
    selection: Selection,
}

impl Iterator for Slices {
    type Item = ArrowResult<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let Selection { rows, batch_rows, batch_bytes, .. } = &mut self.selection;
        let (start, mut count) = (rows.start, rows.len().min(*batch_rows));
        if count == 0 {
            return None;
        }
        let weigh = |count| {
            releasing(&self.map, self.whole.columns(), |array| weight(&array.slice(start, count)))
                .fold(0, usize::saturating_add)
        };
        while count > 1 && weigh(count) > *batch_bytes {
            count /= 2;
        }
        rows.start += count;
        let copies = releasing(&self.map, &self.columns, |data| {
            let mut copy = MutableArrayData::try_new(vec![data], false, count)?;
            copy.try_extend(0, start, start + count)?;
            let copy = copy.freeze();
            validate(&copy).map(|()| make_array(copy))
        });
        Some(copies.collect::<ArrowResult<_>>().and_then(|columns| unnamed(columns, count)))
    }
}

/// Visits columns that lie in `map`, and leaves none of their pages in the process's memory.
fn releasing<C, T>(map: &Mmap, columns: &[C], visit: impl Fn(&C) -> T) -> impl Iterator<Item = T> {
    let step = columns.len().div_ceil(RELEASES);
    columns.iter().zip((0..columns.len()).rev()).map(move |(column, left)| {
        let result = visit(column);
        if left % step == 0 {
            // SAFETY: the map is a read-only view of a file, so dropped pages read back the same.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
        result
    })
}

/// Full validation, but for the entries of dictionaries, which had theirs when they were read.
fn validate(data: &ArrayData) -> ArrowResult<()> {
    data.validate_data()?;
    match data.data_type() {
        DataType::Dictionary(..) => Ok(()),
        _ => data.child_data().iter().try_for_each(validate),
    }
}
