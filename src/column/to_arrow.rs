//! The door back to Arrow.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{
    ArrayRef, BinaryArray, DictionaryArray, Float32Array, Float64Array, Int32Array, Int64Array,
    ListArray, MapArray, StringArray, StructArray, UInt32Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use arrow_select::take::take;

use super::scan::short_word;
use super::{Cells, Column, Offsets, Values};

/// From this many texts on, copying a row at once beats copying each.
const LONG_LIST: usize = 4;

impl Column<'_> {
    /// The array of a [`super::Layout`]'s type. The caller has checked [`Self::dense_bytes_over`]
    /// against Arrow's 32-bit offsets.
    pub fn to_arrow(&self, data_type: &DataType) -> ArrayRef {
        let is_long = self.cells.values.len() >= LONG_LIST * self.distinct_rows();
        match &self.index {
            Some(index) if !data_type.is_nested() => scalars(&self.cells, Some(index), data_type),
            Some(index) if is_long && self.cells.values.is_text() => {
                let rows = UInt32Array::new(index.clone(), None);
                take(&self.distinct(data_type), &rows, None).expect("the size was checked")
            }
            _ => self.dense().distinct(data_type),
        }
    }

    /// The same, but text and lists with an index come as a dictionary.
    pub fn to_arrow_with_repeats(&self, data_type: &DataType) -> ArrayRef {
        match self.index.as_ref().filter(|_| data_type.is_nested() || *data_type == DataType::Utf8)
        {
            Some(index) => Arc::new(DictionaryArray::new(
                UInt32Array::new(index.clone(), None),
                self.distinct(data_type),
            )),
            None => self.to_arrow(data_type),
        }
    }

    /// The array of the distinct rows.
    fn distinct(&self, data_type: &DataType) -> ArrayRef {
        match (&self.steps, data_type) {
            (Some(steps), DataType::List(item)) => {
                let elements = cells(&self.cells, item.data_type());
                Arc::new(ListArray::new(item.clone(), offsets(steps), elements, None))
            }
            _ => cells(&self.cells, data_type),
        }
    }
}

fn cells(cells: &Cells, data_type: &DataType) -> ArrayRef {
    match data_type {
        DataType::List(item) => {
            let values = values(&cells.values, None, item.data_type());
            Arc::new(ListArray::new(item.clone(), offsets(&cells.offsets), values, None))
        }
        DataType::Map(entries, _) => {
            let (DataType::Struct(fields), Some(lane)) = (entries.data_type(), &cells.lane) else {
                unreachable!("a weighted feature has weights")
            };
            let keys = values(&cells.values, None, fields[0].data_type());
            let columns = vec![keys, self::cells(lane, fields[1].data_type())];
            let pairs = StructArray::new(fields.clone(), columns, None);
            Arc::new(MapArray::new(entries.clone(), offsets(&cells.offsets), pairs, None, false))
        }
        _ => scalars(cells, None, data_type),
    }
}

/// Each cell's one value, or null.
fn scalars(cells: &Cells, index: Option<&[u32]>, data_type: &DataType) -> ArrayRef {
    let firsts = cells.firsts();
    let nulls = match &cells.offsets {
        Offsets::Single(_) => None,
        Offsets::Varied(ends) => {
            let valid: Vec<u8> =
                ends.iter().zip(&ends[1..]).map(|(start, end)| u8::from(start < end)).collect();
            Some(packed(&match index {
                Some(index) => super::values::take(&valid, index),
                None => valid,
            }))
        }
    };
    let firsts = index.map_or(firsts.clone(), |index| firsts.take(index));
    values(&firsts, nulls.filter(|nulls| nulls.null_count() > 0), data_type)
}

/// From a byte for each row, 0 or 1, eight at a time.
fn packed(valid: &[u8]) -> NullBuffer {
    let bits = |bytes: &[u8]| (short_word(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    let (whole, rest) = valid.as_chunks::<8>();
    let bytes: Vec<u8> = whole.iter().map(|eight| bits(eight)).chain([bits(rest)]).collect();
    NullBuffer::new(BooleanBuffer::new(bytes.into(), 0, valid.len()))
}

fn values(values: &Values, nulls: Option<NullBuffer>, data_type: &DataType) -> ArrayRef {
    match (values, data_type) {
        (Values::Int(values), DataType::Int32) => {
            Arc::new(Int32Array::new(values.iter().map(|&value| value as i32).collect(), nulls))
        }
        (Values::Int(values), _) => Arc::new(Int64Array::new(values.clone(), nulls)),
        (Values::Float(values), _) => Arc::new(Float32Array::new(values.clone(), nulls)),
        (Values::Double(values), _) => Arc::new(Float64Array::new(values.clone(), nulls)),
        (Values::Text(texts), DataType::Binary) => {
            let (ends, bytes, _) =
                BinaryArray::from_iter_values(texts.iter().map(gbk)).into_parts();
            Arc::new(BinaryArray::new(ends, bytes, nulls))
        }
        (Values::Text(texts), _) => {
            let mut builder = StringBuilder::with_capacity(
                texts.len(),
                texts.iter().map(|text| text.len()).sum(),
            );
            texts.iter().for_each(|text| builder.append_value(text));
            let (ends, bytes, _) = builder.finish().into_parts();
            // SAFETY: these are a valid array's parts, and `nulls` has a bit for each text. Checking
            // the UTF-8 again would cost a third as much as the copy.
            Arc::new(unsafe { StringArray::new_unchecked(ends, bytes, nulls) })
        }
    }
}

/// With `?` for what GBK lacks.
fn gbk(text: &&str) -> Vec<u8> {
    let mut encoder = encoding_rs::GBK.new_encoder();
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len() + 4), *text);
    while !rest.is_empty() {
        bytes.reserve(rest.len() + 4);
        let (result, read) =
            encoder.encode_from_utf8_to_vec_without_replacement(rest, &mut bytes, false);
        if let encoding_rs::EncoderResult::Unmappable(_) = result {
            bytes.push(b'?');
        }
        rest = &rest[read..];
    }
    bytes
}

fn offsets(offsets: &Offsets) -> OffsetBuffer<i32> {
    OffsetBuffer::new(match offsets {
        Offsets::Single(groups) => (0..=*groups as i32).collect(),
        Offsets::Varied(ends) => ends.inner().clone().into(),
    })
}
