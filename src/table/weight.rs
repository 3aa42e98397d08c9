//! The size of an array's values with every repeat written out, which is what work on them costs.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait};
use arrow_schema::DataType;

/// What each value counts for, beside its text.
pub const VALUE_BYTES: usize = 8;

/// Dictionary entries up to this long all count as the longest, which spares a pass over the keys.
const SHORT_ENTRY: usize = 32;

/// The weight of the rows of `array`, not of the buffers that it is a slice of.
pub fn weight(array: &dyn Array) -> usize {
    let inside = match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets()),
        DataType::LargeUtf8 => span(array.as_string::<i64>().value_offsets()),
        DataType::Binary => span(array.as_binary::<i32>().value_offsets()),
        DataType::LargeBinary => span(array.as_binary::<i64>().value_offsets()),
        DataType::Utf8View => lengths(array.as_string_view().views()),
        DataType::BinaryView => lengths(array.as_binary_view().views()),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            elements(list.values(), list.value_offsets())
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            elements(list.values(), list.value_offsets())
        }
        DataType::Map(..) => {
            let map = array.as_map();
            elements(map.keys(), map.value_offsets()) + elements(map.values(), map.value_offsets())
        }
        DataType::FixedSizeList(..) => weight(array.as_fixed_size_list().values()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|a| weight(a)).sum(),
        DataType::Dictionary(..) => repeated(array),
        _ => 0,
    };
    inside + VALUE_BYTES * array.len()
}

fn span<O: OffsetSizeTrait>(offsets: &[O]) -> usize {
    (offsets[offsets.len() - 1] - offsets[0]).as_usize()
}

fn lengths(views: &[u128]) -> usize {
    views.iter().map(|&view| view as u32 as usize).sum()
}

fn elements<O: OffsetSizeTrait>(values: &ArrayRef, offsets: &[O]) -> usize {
    weight(&values.slice(offsets[0].as_usize(), span(offsets)))
}

fn repeated(array: &dyn Array) -> usize {
    let dictionary = array.as_any_dictionary();
    let entries = dictionary.values();
    let Some(text) = entries.as_string_opt::<i32>().filter(|text| !text.is_empty()) else {
        return weight(entries) / entries.len().max(1) * array.len();
    };
    let offsets = text.value_offsets();
    if entries.len() <= array.len() {
        let sizes = offsets[1..].iter().zip(offsets).map(|(end, start)| end - start);
        let longest = sizes.max().unwrap_or(0) as usize;
        if longest <= SHORT_ENTRY {
            return longest * array.len();
        }
    }
    dictionary.normalized_keys().into_iter().map(|key| span(&offsets[key..key + 2])).sum()
}
