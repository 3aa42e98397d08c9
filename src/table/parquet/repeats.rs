//! Repeated values on their way to the encoder, which hashes each entry of a dictionary once.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, ListArray, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, Field};

use crate::table::types::{conform, logical_type};

/// The array in a layout that the encoder of a column of `data_type` takes, with its text uncopied.
pub fn writable(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    if logical_type(data_type) == DataType::Utf8 {
        return Ok(array.clone());
    }
    match array.as_dictionary_opt::<UInt32Type>() {
        Some(keyed) if keyed.values().data_type() == data_type && keyed.null_count() == 0 => {
            repeated(keyed.values(), keyed.keys().clone())
        }
        _ => conform(array, data_type),
    }
}

/// These `rows` of `distinct`. Lists are written out, and their items become keys.
fn repeated(distinct: &ArrayRef, rows: UInt32Array) -> Result<ArrayRef, ArrowError> {
    let Some(lists) = distinct.as_list_opt::<i32>().filter(|lists| lists.null_count() == 0) else {
        return Ok(Arc::new(DictionaryArray::try_new(rows, distinct.clone())?));
    };
    let starts = lists.value_offsets();
    let range = |&row: &u32| starts[row as usize] as u32..starts[row as usize + 1] as u32;
    let offsets = OffsetBuffer::from_lengths(rows.values().iter().map(|row| range(row).len()));
    let mut items = Vec::with_capacity(offsets[rows.len()] as usize);
    rows.values().iter().for_each(|row| items.extend(range(row)));
    let items = repeated(lists.values(), items.into())?;
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets, items, None)?))
}
