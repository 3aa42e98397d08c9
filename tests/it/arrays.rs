//! Arrow arrays from JSON and back, and the same values in other layouts.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, ListArray, MapArray, NullArray, RecordBatch, StringArray, StructArray,
    UInt32Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use arrow_select::take::take;
use featgen::{Config, Options, Pipeline};
use serde_json::{Value, json};

/// `kind` is like `int64` or `list<map<string,float32>>`. A map is a list of pairs.
pub fn array(kind: &str, cells: &[Value]) -> ArrayRef {
    let Some((head, inner)) = kind.strip_suffix('>').and_then(|kind| kind.split_once('<')) else {
        let text = |cell: &Value| {
            (!cell.is_null()).then(|| cell.as_str().map_or(cell.to_string(), str::to_owned))
        };
        let data_type = match kind {
            "null" => return Arc::new(NullArray::new(cells.len())),
            "string" => DataType::Utf8,
            "bool" => DataType::Boolean,
            "int32" => DataType::Int32,
            "int64" => DataType::Int64,
            "float32" => DataType::Float32,
            "float64" => DataType::Float64,
            other => other.parse().unwrap(),
        };
        return cast(&StringArray::from_iter(cells.iter().map(text)), &data_type).unwrap();
    };
    let items = |cell: &Value| cell.as_array().cloned().unwrap_or_default();
    let ends = OffsetBuffer::from_lengths(cells.iter().map(|cell| items(cell).len()));
    let nulls = Some(cells.iter().map(|cell| !cell.is_null()).collect());
    let items: Vec<Value> = cells.iter().flat_map(items).collect();
    let field = |name, array: &dyn Array, nullable| {
        Arc::new(Field::new(name, array.data_type().clone(), nullable))
    };
    if head == "list" {
        let items = array(inner, &items);
        return Arc::new(ListArray::new(field("item", &items, true), ends, items, nulls));
    }
    let (key, value) = inner.split_once(',').unwrap();
    let side =
        |kind, at: usize| array(kind, &Vec::from_iter(items.iter().map(|pair| pair[at].clone())));
    let (keys, values) = (side(key, 0), side(value, 1));
    let pairs = StructArray::from(vec![
        (field("key", &keys, false), keys),
        (field("value", &values, true), values),
    ]);
    Arc::new(MapArray::new(field("entries", &pairs, false), ends, pairs, nulls, false))
}

/// From `{"name": {"type": ..., "values": [...]}}`.
pub fn batch(columns: &Value) -> RecordBatch {
    let column = |(name, column): (&String, &Value)| {
        (
            name.clone(),
            array(column["type"].as_str().unwrap(), column["values"].as_array().unwrap()),
            true,
        )
    };
    RecordBatch::try_from_iter_with_nullable(columns.as_object().unwrap().iter().map(column))
        .unwrap()
}

/// Each cell as JSON. A float that is not finite is text.
pub fn cells(array: &dyn Array) -> Vec<Value> {
    let cell = |row: usize| match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::List(_) => cells(&array.as_list::<i32>().value(row)).into(),
        DataType::Map(..) => {
            let pairs = array.as_map().value(row);
            cells(pairs.column(0))
                .into_iter()
                .zip(cells(pairs.column(1)))
                .map(|pair| json!(pair))
                .collect()
        }
        number if number.is_integer() => cast(&array.slice(row, 1), &DataType::Int64)
            .unwrap()
            .as_primitive::<Int64Type>()
            .value(0)
            .into(),
        number if number.is_floating() => {
            match cast(&array.slice(row, 1), &DataType::Float64)
                .unwrap()
                .as_primitive::<Float64Type>()
                .value(0)
            {
                finite if finite.is_finite() => finite.into(),
                other => other.to_string().to_lowercase().into(),
            }
        }
        _ => arrow_cast::display::array_value_to_string(array, row).unwrap().into(),
    };
    (0..array.len()).map(cell).collect()
}

pub fn pipeline(features: Value, options: Options) -> Pipeline {
    Pipeline::new(&Config::from_json(json!({"features": features})), options).unwrap()
}

/// The chosen rows.
pub fn rows(batch: &RecordBatch, rows: impl IntoIterator<Item = usize>) -> RecordBatch {
    let rows = UInt32Array::from_iter_values(rows.into_iter().map(|row| row as u32));
    with_arrays(batch, |array| take(array, &rows, None).unwrap())
}

fn with_arrays(batch: &RecordBatch, change: impl Fn(&ArrayRef) -> ArrayRef) -> RecordBatch {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    RecordBatch::try_from_iter_with_nullable(
        columns.map(|(field, array)| (field.name(), change(array), true)),
    )
    .unwrap()
}

/// The same rows in each of Arrow's other layouts.
pub fn layouts(batch: &RecordBatch) -> Vec<(&'static str, RecordBatch)> {
    fn retyped(of: &DataType, text: &DataType, list: fn(Arc<Field>) -> DataType) -> DataType {
        match of {
            DataType::Utf8 => text.clone(),
            DataType::List(item) => {
                list(Arc::new(Field::new_list_field(retyped(item.data_type(), text, list), true)))
            }
            other => other.clone(),
        }
    }
    let keyed = |values: &DataType| {
        DataType::Dictionary(Box::new(DataType::Int32), Box::new(values.clone()))
    };
    let recast = |text: DataType, list| {
        with_arrays(batch, |array| cast(array, &retyped(array.data_type(), &text, list)).unwrap())
    };
    let keyed_numbers = |array: &ArrayRef| match array.data_type() {
        number if number.is_numeric() => cast(array, &keyed(number)).unwrap(),
        _ => array.clone(),
    };
    let count = batch.num_rows();
    vec![
        ("plain", batch.clone()),
        (
            "sliced",
            rows(batch, (0..count).rev().chain(0..count).chain(0..count)).slice(count, count),
        ),
        ("large", recast(DataType::LargeUtf8, DataType::LargeList)),
        ("view", recast(DataType::Utf8View, DataType::ListView)),
        ("binary", recast(DataType::Binary, DataType::List)),
        ("dictionary", with_arrays(&recast(keyed(&DataType::Utf8), DataType::List), keyed_numbers)),
    ]
}
