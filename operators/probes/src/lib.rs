//! Operators that show what the host does, for its tests and benches.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use featgen_operator::arrow_array::cast::AsArray;
use featgen_operator::arrow_array::{Array, ArrayRef, Int64Array, StringArray};
use featgen_operator::{Feature, Operator, Reading, Result, export_operators};

/// Returns its first input, which it reads as its key `reading` says.
struct Echo(Reading);

impl Operator for Echo {
    fn create(feature: &Feature) -> Result<Self> {
        use Reading::*;
        let named = |reading: &Reading| feature.json["reading"] == format!("{reading:?}");
        let readings = [Text, Integer, Number, Texts, Integers, Numbers];
        Ok(Self(readings.into_iter().find(named).unwrap_or(AsIs)))
    }

    fn reading(&self, _input: usize) -> Reading {
        self.0
    }

    fn process(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
        Ok(inputs[0].clone())
    }
}

/// Spells out each cell of its first input, with the type of every value.
struct Spell(Echo);

fn spell(array: &dyn Array, row: usize) -> String {
    use featgen_operator::arrow_array::types::{Float32Type, Float64Type, Int64Type};
    let all = |items: &dyn Array, each: &dyn Fn(usize) -> String| {
        (0..items.len()).map(each).collect::<Vec<_>>().join(" ")
    };
    if array.is_null(row) {
        "null".into()
    } else if let Some(lists) = array.as_list_opt::<i32>() {
        let items = lists.value(row);
        format!("[{}]", all(&items, &|at| spell(&items, at)))
    } else if let Some(maps) = array.as_map_opt() {
        let pairs = maps.value(row);
        let pair = |at| format!("{}:{}", spell(pairs.column(0), at), spell(pairs.column(1), at));
        format!("{{{}}}", all(&pairs, &pair))
    } else if let Some(numbers) = array.as_primitive_opt::<Int64Type>() {
        format!("{}i64", numbers.value(row))
    } else if let Some(numbers) = array.as_primitive_opt::<Float32Type>() {
        format!("{}f32", numbers.value(row))
    } else if let Some(numbers) = array.as_primitive_opt::<Float64Type>() {
        format!("{}f64", numbers.value(row))
    } else {
        format!("'{}'", array.as_string::<i32>().value(row))
    }
}

impl Operator for Spell {
    fn create(feature: &Feature) -> Result<Self> {
        Echo::create(feature).map(Self)
    }

    fn reading(&self, input: usize) -> Reading {
        self.0.reading(input)
    }

    /// Each row is a list of one text, which suits a sequence too.
    fn process(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
        use featgen_operator::arrow_array::builder::{ListBuilder, StringBuilder};
        let mut lists = ListBuilder::new(StringBuilder::new());
        (0..inputs[0].len()).for_each(|row| lists.append_value([Some(spell(&inputs[0], row))]));
        Ok(Arc::new(lists.finish()))
    }
}

/// Returns its text, but panics at `panic`, and at creation if it has the key `panic`.
struct Panic;

impl Operator for Panic {
    fn create(feature: &Feature) -> Result<Self> {
        assert!(feature.json.get("panic").is_none(), "not today");
        Ok(Self)
    }

    fn process(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
        let texts: &StringArray = inputs[0].as_string();
        assert!(texts.iter().all(|text| text != Some("panic")), "the sky fell");
        Ok(inputs[0].clone())
    }
}

/// Waits until two calls with its `feature_name` have begun, and gives its instance's number.
struct Meet {
    name: String,
    number: i64,
}

impl Operator for Meet {
    fn create(feature: &Feature) -> Result<Self> {
        static CREATED: AtomicI64 = AtomicI64::new(0);
        let name = feature.json["feature_name"].to_string();
        Ok(Self { name, number: CREATED.fetch_add(1, Ordering::Relaxed) })
    }

    fn process(&self, inputs: &[ArrayRef]) -> Result<ArrayRef> {
        static BEGUN: Mutex<Vec<String>> = Mutex::new(Vec::new());
        BEGUN.lock()?.push(self.name.clone());
        for _ in 0..6000 {
            if BEGUN.lock()?.iter().filter(|&name| *name == self.name).count() > 1 {
                return Ok(Arc::new(Int64Array::from(vec![self.number; inputs[0].len()])));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err("no other call began".into())
    }
}

export_operators!(Echo, Spell, Panic, Meet);
