//! Arrow types with their layouts set aside, and arrays brought to one type.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};

/// The one spelling of a type, whatever its layout, inner names and nullability.
pub fn logical_type(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        Dictionary(_, values) => logical_type(values),
        RunEndEncoded(_, values) => logical_type(values.data_type()),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => list_of(item),
        FixedSizeList(item, _) => list_of(item),
        Map(entries, _) => match logical_type(entries.data_type()) {
            Struct(pair) if pair.len() == 2 => {
                let key = Field::new("key", pair[0].data_type().clone(), false);
                let value = Field::new("value", pair[1].data_type().clone(), true);
                Map(Arc::new(Field::new_struct("entries", vec![key, value], false)), false)
            }
            _ => data_type.clone(),
        },
        Struct(fields) => Struct(
            fields
                .iter()
                .map(|f| Field::new(f.name(), logical_type(f.data_type()), true))
                .collect(),
        ),
        other => other.clone(),
    }
}

fn list_of(item: &Field) -> DataType {
    DataType::new_list(logical_type(item.data_type()), true)
}

/// The fields directly inside a type.
pub fn children(data_type: &DataType) -> Vec<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) => vec![item],
        Struct(fields) => fields.iter().collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        RunEndEncoded(ends, values) => vec![ends, values],
        _ => Vec::new(),
    }
}

/// A type with each of its leaves replaced, in order. A dictionary is a leaf.
pub fn map_leaves(data_type: &DataType, leaf: &mut impl FnMut(&DataType) -> DataType) -> DataType {
    use DataType::*;
    let mut inside = |field: &FieldRef| {
        Arc::new(Field::clone(field).with_data_type(map_leaves(field.data_type(), leaf)))
    };
    match data_type {
        List(item) => List(inside(item)),
        LargeList(item) => LargeList(inside(item)),
        ListView(item) => ListView(inside(item)),
        LargeListView(item) => LargeListView(inside(item)),
        FixedSizeList(item, size) => FixedSizeList(inside(item), *size),
        Map(entries, sorted) => Map(inside(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(inside).collect()),
        other => leaf(other),
    }
}

/// The type that holds the values of both, if they differ only in layout and integer widths.
/// Floats are never widened, since that changes the text that they hash as.
pub fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    if a == b { Some(a.clone()) } else { widest(&logical_type(a), &logical_type(b)) }
}

fn widest(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let inside = |a: &FieldRef, b: &FieldRef| {
        let data_type = widest(a.data_type(), b.data_type())?;
        (a.name() == b.name()).then(|| Arc::new(Field::clone(a).with_data_type(data_type)))
    };
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (List(a), List(b)) => inside(a, b).map(List),
        (Map(a, _), Map(b, _)) => inside(a, b).map(|entries| Map(entries, false)),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            a.iter().zip(b).map(|(a, b)| inside(a, b)).collect::<Option<_>>().map(Struct)
        }
        _ if a.is_unsigned_integer() && b.is_unsigned_integer() => {
            Some(if a.primitive_width() > b.primitive_width() { a } else { b }.clone())
        }
        _ if a.is_integer() && b.is_integer() => {
            let signed_width = |t: &DataType| {
                t.primitive_width().map(|width| width << usize::from(t.is_unsigned_integer()))
            };
            Some(match signed_width(a).max(signed_width(b))? {
                2 => Int16,
                4 => Int32,
                _ => Int64,
            })
        }
        _ => None,
    }
}

/// The array as exactly this type. A value that does not fit is an error, never a null.
pub fn conform(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    if array.data_type() == data_type {
        return Ok(array.clone());
    }
    cast_with_options(array, data_type, &CastOptions { safe: false, ..CastOptions::default() })
}

/// A batch of exactly this schema.
pub fn conformed(
    columns: &[ArrayRef],
    rows: usize,
    schema: &SchemaRef,
) -> Result<RecordBatch, ArrowError> {
    let pairs = columns.iter().zip(schema.fields());
    let columns = pairs.map(|(array, field)| conform(array, field.data_type()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)
}

/// A batch of columns that are known by position alone.
pub fn unnamed(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch, ArrowError> {
    let fields = columns.iter().map(|array| Field::new("", array.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema, columns, &options)
}

#[cfg(test)]
mod tests {
    use super::DataType::{self, *};
    use super::common_type;

    #[test]
    fn only_layouts_and_integer_widths_may_differ() {
        let list = |item| DataType::new_list(item, true);
        let words = Dictionary(Box::new(Int8), Box::new(Utf8));
        for (a, b, common) in [
            (LargeUtf8, LargeUtf8, Some(LargeUtf8)),
            (words, Utf8View, Some(Utf8)),
            (Int8, Int64, Some(Int64)),
            (UInt8, Int8, Some(Int16)),
            (UInt32, Int16, Some(Int64)),
            (UInt16, UInt64, Some(UInt64)),
            (Null, Float32, Some(Float32)),
            (DataType::new_large_list(Int32, false), list(Int64), Some(list(Int64))),
            (Float32, Float64, None),
            (Int64, Utf8, None),
            (list(Utf8), Utf8, None),
        ] {
            assert_eq!(common_type(&a, &b), common, "{a} and {b}");
            assert_eq!(common_type(&b, &a), common, "{b} and {a}");
        }
    }
}
