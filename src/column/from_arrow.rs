//! The door from Arrow: every layout becomes a [`Column`], and no text is copied.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrowPrimitiveType, GenericStringArray, OffsetSizeTrait, PrimitiveArray,
    downcast_dictionary_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use bumpalo::Bump;
use chrono::DateTime;

use super::rows::{NULL, Rows};
use super::scan::is_plain;
use super::{Cells, Column, Index, Offsets, Values};

const SECONDS_A_DAY: i64 = 86_400;
/// Shorter texts cost less to process again than to compare.
const SHORTEST_RUN_TEXT: usize = 16;
/// How many rows show whether a column repeats in runs.
const RUN_SAMPLE: usize = 128;

/// The choices to be made on the way in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Door {
    /// Dates and timestamps are read as seconds, not as text.
    pub seconds: bool,
    /// Binary is GBK, not UTF-8.
    pub gbk: bool,
}

impl Door {
    /// Reads an array of a type that has a [`super::Shape`], keeping what repetition it has.
    pub fn read<'a>(self, array: &'a dyn Array, arena: &'a Bump) -> Column<'a> {
        let whole = |array: &'a dyn Array| self.rows(array, &Rows::Range(0..array.len()), arena);
        match array.as_any_dictionary_opt().filter(|keyed| keyed.values().len() <= array.len()) {
            Some(keyed) => {
                let mut column = whole(keyed.values());
                let null = column.distinct_rows() as u32;
                if keyed.keys().null_count() > 0 {
                    match &mut column.steps {
                        Some(steps) => *steps = steps.with_empty_group(),
                        None => column.cells = column.cells.with_empty_cell(),
                    }
                }
                Column { index: Some(dictionary_index(array, null)), ..column }
            }
            None => with_runs(whole(array)),
        }
    }

    fn rows<'a>(self, array: &'a dyn Array, rows: &Rows, arena: &'a Bump) -> Column<'a> {
        let list = |items: &'a dyn Array, (item_rows, offsets): (Rows, Offsets)| {
            let cells = self.rows(items, &item_rows, arena).cells;
            if is_grouped(items.data_type()) {
                Column::sequence(cells, offsets)
            } else {
                cells.padded().regrouped(offsets).into()
            }
        };
        match array.data_type() {
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                list(lists.values(), rows.within(array, lists.value_offsets()))
            }
            DataType::LargeList(_) => {
                let lists = array.as_list::<i64>();
                list(lists.values(), rows.within(array, lists.value_offsets()))
            }
            DataType::ListView(_) => {
                list(array.as_list_view::<i32>().values(), rows.viewed::<i32>(array))
            }
            DataType::LargeListView(_) => {
                list(array.as_list_view::<i64>().values(), rows.viewed::<i64>(array))
            }
            &DataType::FixedSizeList(_, size) => {
                let range = |row: usize| row * size as usize..(row + 1) * size as usize;
                list(array.as_fixed_size_list().values(), rows.children(array, range))
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let (entries, offsets) = rows.within(array, map.value_offsets());
                let keys = Self { seconds: false, ..self }.rows(map.keys(), &entries, arena).cells;
                let lane = self.rows(map.values(), &entries, arena).cells;
                keys.padded().regrouped(offsets).with_lane(lane).into()
            }
            DataType::Dictionary(..) => downcast_dictionary_array! {
                array => {
                    let keys = array.keys().values();
                    let entries = rows.map(array, NULL, |row| keys[row].as_usize());
                    self.rows(array.values(), &Rows::Listed(entries), arena)
                }
                _ => unreachable!("it is a dictionary"),
            },
            _ => self.scalars(array, rows, arena).into(),
        }
    }

    /// One cell for each row. A null is an empty text, or an empty cell among numbers.
    fn scalars<'a>(self, array: &'a dyn Array, rows: &Rows, arena: &'a Bump) -> Cells<'a> {
        macro_rules! texts {
            ($array:expr, $text:expr) => {{
                let typed = $array;
                Cells::single(rows.map(array, "", |row| -> &'a str { $text(typed.value(row)) }))
            }};
        }
        let decode = |bytes: &'a [u8]| {
            let encoding = if self.gbk { encoding_rs::GBK } else { encoding_rs::UTF_8 };
            match encoding.decode_without_bom_handling(bytes).0 {
                Cow::Borrowed(text) => text,
                Cow::Owned(text) => &*arena.alloc_str(&text),
            }
        };
        let time = |seconds: Cells<'a>, format| match self.seconds {
            true => seconds,
            false => time_texts(&seconds, format, arena),
        };
        const DATE: &str = "%Y-%m-%d";
        match array.data_type() {
            DataType::Null => Cells::single(vec![""; rows.len()]),
            DataType::Utf8 => strings(array.as_string::<i32>(), rows),
            DataType::LargeUtf8 => strings(array.as_string::<i64>(), rows),
            DataType::Utf8View => texts!(array.as_string_view(), |text| text),
            DataType::Binary => texts!(array.as_binary::<i32>(), decode),
            DataType::LargeBinary => texts!(array.as_binary::<i64>(), decode),
            DataType::BinaryView => texts!(array.as_binary_view(), decode),
            DataType::FixedSizeBinary(_) => texts!(array.as_fixed_size_binary(), decode),
            DataType::Boolean => {
                let flags = array.as_boolean();
                present(rows.map(array, None, |row| Some(i64::from(flags.value(row)))))
            }
            DataType::Int8 => numbers::<Int8Type, i64>(array, rows, Into::into),
            DataType::Int16 => numbers::<Int16Type, i64>(array, rows, Into::into),
            DataType::Int32 => numbers::<Int32Type, i64>(array, rows, Into::into),
            DataType::Int64 => numbers::<Int64Type, i64>(array, rows, Into::into),
            DataType::UInt8 => numbers::<UInt8Type, i64>(array, rows, Into::into),
            DataType::UInt16 => numbers::<UInt16Type, i64>(array, rows, Into::into),
            DataType::UInt32 => numbers::<UInt32Type, i64>(array, rows, Into::into),
            DataType::Float16 => numbers::<Float16Type, f32>(array, rows, Into::into),
            DataType::Float32 => numbers::<Float32Type, f32>(array, rows, Into::into),
            DataType::Float64 => numbers::<Float64Type, f64>(array, rows, Into::into),
            // These fit no type of ours, but their digits convert exactly to whatever is wanted.
            DataType::UInt64 => texts!(array.as_primitive::<UInt64Type>(), |value: u64| {
                &*arena.alloc_str(itoa::Buffer::new().format(value))
            }),
            DataType::Decimal32(..) => decimals::<Decimal32Type>(array, rows, arena),
            DataType::Decimal64(..) => decimals::<Decimal64Type>(array, rows, arena),
            DataType::Decimal128(..) => decimals::<Decimal128Type>(array, rows, arena),
            DataType::Decimal256(..) => decimals::<Decimal256Type>(array, rows, arena),
            DataType::Date32 => time(
                numbers::<Date32Type, _>(array, rows, |day| i64::from(day) * SECONDS_A_DAY),
                DATE,
            ),
            DataType::Date64 => time(seconds::<Date64Type>(array, rows, 1_000), DATE),
            DataType::Timestamp(unit, _) => {
                let seconds = match unit {
                    TimeUnit::Second => seconds::<TimestampSecondType>(array, rows, 1),
                    TimeUnit::Millisecond => {
                        seconds::<TimestampMillisecondType>(array, rows, 1_000)
                    }
                    TimeUnit::Microsecond => {
                        seconds::<TimestampMicrosecondType>(array, rows, 1_000_000)
                    }
                    TimeUnit::Nanosecond => {
                        seconds::<TimestampNanosecondType>(array, rows, 1_000_000_000)
                    }
                };
                time(seconds, "%Y-%m-%d %H:%M:%S")
            }
            other => unreachable!("binding refuses {other}"),
        }
    }
}

fn is_grouped(data_type: &DataType) -> bool {
    super::Shape::of(data_type).is_some_and(|shape| shape.depth > 0 || shape.lane.is_some())
}

fn dictionary_index(array: &dyn Array, null: u32) -> Index {
    downcast_dictionary_array! {
        array => {
            let mut index: Vec<u32> = array.keys().values().iter().map(|key| key.as_usize() as u32).collect();
            if let Some(nulls) = array.nulls() {
                (!nulls.inner()).set_indices().for_each(|row| index[row] = null);
            }
            index.into()
        }
        _ => unreachable!("it is a dictionary"),
    }
}

/// Long texts that repeat from row to row, as one user's do, are kept once for each run.
fn with_runs(column: Column) -> Column {
    let Cells { values: Values::Text(texts), offsets: Offsets::Single(_), lane: None, .. } =
        &column.cells
    else {
        return column;
    };
    let same = |a: &str, b: &str| std::ptr::eq(a, b) || a == b;
    let sample = &texts[..texts.len().min(RUN_SAMPLE)];
    let repeats = sample.windows(2).filter(|pair| same(pair[0], pair[1]));
    let saved: usize = repeats.map(|pair| pair[0].len()).sum();
    if column.steps.is_some() || 2 * saved <= SHORTEST_RUN_TEXT * sample.len() {
        return column;
    }
    let mut distinct = vec![texts[0]];
    let index = texts.iter().map(|&text| {
        if !same(text, distinct[distinct.len() - 1]) {
            distinct.push(text);
        }
        distinct.len() as u32 - 1
    });
    let index = Some(index.collect());
    Column { index, ..Cells { plain: column.cells.plain, ..Cells::single(distinct) }.into() }
}

fn strings<'a, O: OffsetSizeTrait>(array: &'a GenericStringArray<O>, rows: &Rows) -> Cells<'a> {
    let cells = Cells::single(rows.map(array, "", |row| array.value(row)));
    let Rows::Range(range) = rows else { return cells };
    let [start, end] = [range.start, range.end].map(|row| array.value_offsets()[row].as_usize());
    Cells { plain: is_plain(&array.value_data()[start..end]), ..cells }
}

fn numbers<'a, T: ArrowPrimitiveType, N: Clone>(
    array: &dyn Array,
    rows: &Rows,
    widen: impl Fn(T::Native) -> N,
) -> Cells<'a>
where
    Values<'a>: From<Vec<N>>,
{
    let values = array.as_primitive::<T>().values();
    let Rows::Range(range) = rows else {
        return present(rows.map(array, None, |row| Some(widen(values[row]))));
    };
    let values = &values[range.clone()];
    let nulls = array.nulls().map(|nulls| nulls.slice(range.start, range.len()));
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
        return Cells::single(values.iter().map(|&value| widen(value)).collect::<Vec<_>>());
    };
    let mut valid = Vec::with_capacity(values.len() - nulls.null_count());
    valid.extend(nulls.valid_indices().map(|row| widen(values[row])));
    Cells::new(valid, valid_offsets(&nulls))
}

fn valid_offsets(nulls: &NullBuffer) -> Offsets {
    let mut ends = vec![0; nulls.len() + 1];
    let mut end = 0;
    for (ends, bits) in ends[1..].chunks_mut(64).zip(nulls.inner().bit_chunks().iter_padded()) {
        for (bit, slot) in ends.iter_mut().enumerate() {
            end += (bits >> bit) as u32 & 1;
            *slot = end;
        }
    }
    Offsets::from_ends(ends)
}

fn present<'a, N>(values: Vec<Option<N>>) -> Cells<'a>
where
    Values<'a>: From<Vec<N>>,
{
    let offsets = Offsets::from_lengths(values.iter().map(|value| value.is_some().into()));
    Cells::new(values.into_iter().flatten().collect::<Vec<_>>(), offsets)
}

fn seconds<'a, T: ArrowPrimitiveType<Native = i64>>(
    array: &dyn Array,
    rows: &Rows,
    ticks_a_second: i64,
) -> Cells<'a> {
    numbers::<T, _>(array, rows, |ticks| ticks.div_euclid(ticks_a_second))
}

fn time_texts<'a>(seconds: &Cells<'a>, format: &str, arena: &'a Bump) -> Cells<'a> {
    let Values::Int(values) = &seconds.values else { unreachable!("seconds are whole") };
    let text = |&seconds: &i64| match DateTime::from_timestamp(seconds, 0) {
        Some(time) => bumpalo::format!(in arena, "{}", time.format(format)).into_bump_str(),
        // Beyond the calendar's 262,000 years, the number is all there is to tell.
        None => bumpalo::format!(in arena, "{}", seconds).into_bump_str(),
    };
    seconds.with_values(values.iter().map(text).collect::<Vec<_>>())
}

fn decimals<'a, T: DecimalType>(array: &dyn Array, rows: &Rows, arena: &'a Bump) -> Cells<'a> {
    let decimals: &PrimitiveArray<T> = array.as_primitive();
    Cells::single(rows.map(array, "", |row| {
        let digits: &str = arena.alloc_str(&decimals.value_as_string(row));
        if digits.contains('.') {
            digits.trim_end_matches('0').trim_end_matches('.')
        } else {
            digits
        }
    }))
}
