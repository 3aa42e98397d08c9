//! What an operator returned: checked, and then taken in.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{ArrayRef, make_array};
use arrow_schema::DataType;
use bumpalo::Bump;

use crate::column::{Cells, Column, Door, Offsets, State, Values};

/// What a feature can take from its operator.
pub struct Expected {
    pub sequence: bool,
    /// False if the config leaves the type at float, where text is surely a mistake.
    pub text: bool,
}

impl Expected {
    /// The error completes "the operator ...".
    pub fn import(
        &self,
        array: FFI_ArrowArray,
        schema: &FFI_ArrowSchema,
        rows: usize,
    ) -> Result<ArrayRef, String> {
        if array.is_released() || schema.release().is_none() {
            return Err("returned no column".into());
        }
        // Arrow asserts, where a pointer that it needs is null.
        let import = AssertUnwindSafe(|| {
            let data_type = DataType::try_from(schema).map_err(invalid)?;
            self.check_type(&data_type)?;
            if array.len() != rows {
                return Err(format!("returned {} rows for {rows}", array.len() as i64));
            }
            check_structure(&array, &data_type)?;
            // SAFETY: the structs have what the type needs. That the buffers are as long as they
            // say cannot be checked, and their contents are checked before any use.
            let data = unsafe { from_ffi_and_data_type(array, data_type) }.map_err(invalid)?;
            data.validate_full().map_err(invalid)?;
            Ok(make_array(data))
        });
        catch_unwind(import).unwrap_or_else(|_| Err(invalid("a part of it is missing")))
    }

    fn check_type(&self, returned: &DataType) -> Result<(), String> {
        use DataType::*;
        let (mut leaf, mut depth) = (returned, 0);
        while let List(item) = leaf {
            (leaf, depth) = (item.data_type(), depth + 1);
        }
        let why = match (leaf, depth) {
            (Utf8, _) if !self.text => {
                "the feature's values are floats unless it has a `value_type`"
            }
            (Int32 | Int64 | Float32 | Float64 | Utf8, _) => match (self.sequence, depth) {
                (true, 1 | 2) | (false, 0 | 1) => return Ok(()),
                (true, _) => "a sequence is a list of values, or a list of lists",
                (false, _) => "only a sequence can be a list of lists",
            },
            _ => "a result is Int32, Int64, Float32, Float64 or Utf8, or a List of them",
        };
        Err(format!("returned the wrong type, {returned}: {why}"))
    }

    /// Copies the values, so that the library gets its memory back at once. A NaN is a value.
    pub fn column<'a>(&self, array: &ArrayRef, arena: &'a Bump) -> Column<'a> {
        let Column { mut cells, mut steps, .. } = Door::default().read(array, arena).dense();
        if self.sequence && steps.is_none() {
            // The null type stands for rows that all failed.
            let lists = if array.data_type().is_nested() { cells } else { cells.without_missing() };
            cells = lists.regrouped(Offsets::Single(lists.values.len()));
            steps = Some(lists.offsets);
        }
        if cells.values.is_text() {
            cells = cells.without_missing();
        } else if cells.states.is_some() {
            cells = cells.retain(|at| cells.state(at) == State::Present);
        }
        let values = match cells.values {
            Values::Int(values) => Values::Int(values),
            Values::Float(values) => Values::Float(values),
            Values::Double(values) => Values::Double(values),
            Values::Text(texts) => {
                Vec::from_iter(texts.iter().map(|text| &*arena.alloc_str(text))).into()
            }
        };
        Column { steps, ..Cells::new(values, cells.offsets).into() }
    }
}

/// What Arrow's import would take on trust.
fn check_structure(array: &FFI_ArrowArray, data_type: &DataType) -> Result<(), String> {
    let (buffers, item) = match data_type {
        DataType::Utf8 => (3, None),
        DataType::List(item) => (2, Some(item.data_type())),
        _ => (2, None),
    };
    if array.num_buffers() != buffers || array.num_children() != usize::from(item.is_some()) {
        return Err(invalid(format!("the wrong number of buffers or children for {data_type}")));
    }
    if array.len().max(array.offset()) > i32::MAX as usize || array.is_released() {
        return Err(invalid("a length or offset is out of range, or a child was not filled"));
    }
    // Arrow reads the offsets of text before it looks whether they are there.
    if !array.is_empty() && array.buffer(1).is_null() {
        return Err(invalid("its values or offsets are NULL"));
    }
    if array.null_count_opt().is_some_and(|nulls| nulls > 0) && array.buffer(0).is_null() {
        return Err(invalid("it counts nulls but has no validity buffer"));
    }
    item.map_or(Ok(()), |item| check_structure(array.child(0), item))
}

fn invalid(cause: impl std::fmt::Display) -> String {
    format!("returned an invalid array: {cause}")
}
