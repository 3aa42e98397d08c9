//! `custom_feature`: the host of operators in shared libraries. `operators/featgen_operator.h` has
//! the rules that both sides keep.

mod inputs;
mod instance;
mod library;
mod result;

use std::ops::Range;

use arrow_array::{Array, ArrayRef, StructArray, UInt32Array, new_null_array};
use arrow_schema::{DataType, Field};

use super::{
    Batch, Built, Example, Failure, Kernel, Misfit, OFFICIAL, OPERATOR_LIB_FILE, OPERATOR_NAME,
    Operator, Scope, Setup, Signature,
};
use crate::column::{Cells, Column, Elements, Offsets, Shape};
use crate::config::{Form, Key, suggestion};
use inputs::Input;
use instance::{Description, Instances, Trouble};
use library::Library;
use result::Expected;

const INPUTS: Key =
    Key::new(&["expression"], Form::Inputs, "The inputs, in the operator's order.").required();
const THREAD_SAFE: Key = Key::new(
    &["is_op_thread_safe"],
    Form::Flag,
    "One instance of the operator serves all threads at once. By default each has its own.",
);

pub const OPERATOR: Operator = Operator {
    name: super::CUSTOM,
    help: "An operator of your own, from a shared library: see [custom-operators.md](custom-operators.md). It \
           gets all of the feature's keys. By default the result is a list of floats.",
    inputs: &[&INPUTS],
    keys: &[&OPERATOR_NAME, &OPERATOR_LIB_FILE, &THREAD_SAFE],
    examples: &[Example {
        keys: r#"{"operator_name": "Distinct", "operator_lib_file": "libdistinct.so", "expression": "user:seen", "value_type": "int64"}"#,
        row: r#"{"seen": [7, 7, 3, 7]}"#,
        result: "[7, 3]",
    }],
    scope: Scope::Cells,
    build,
};

struct Custom {
    /// The operator and its library, for messages.
    title: String,
    instances: Instances,
    inputs: Vec<Input>,
    expected: Expected,
    /// What is kept of a sequence that the operator returns.
    limits: Option<Elements>,
    bad_values_fail: bool,
    ignore_failures: bool,
}

fn build(setup: &Setup) -> Option<Built> {
    let (keys, settings) = (setup.keys, setup.settings);
    let (name, is_shared) = (keys.filled_text(&OPERATOR_NAME), keys.flag(&THREAD_SAFE));
    let name = name?;
    let Some(file) = keys.filled_text(&OPERATOR_LIB_FILE) else {
        let hint = suggestion(&name, OFFICIAL.iter().map(|(operator, _)| operator.name))
            .unwrap_or_else(|| "; name its library in `operator_lib_file`".into());
        return keys.reject(&OPERATOR_NAME, format!("no operator `{name}` is built in{hint}"));
    };
    let resources = keys.resources?;
    let elsewhere = settings.operator_directory.as_deref();
    let library = resources
        .search(&file, "custom_fg_lib", elsewhere)
        .and_then(|_| resources.load(&file, |bytes| Library::load(&bytes)))
        .map_or_else(|why| keys.reject(&OPERATOR_LIB_FILE, why), Some)?;
    let functions = library
        .operator(&name)
        .map_or_else(|why| keys.reject(&OPERATOR_NAME, format!("{file} {why}")), Some)?;

    let title = format!("`{name}` of {file}");
    let limits = setup.sequence.map(|sequence| Elements {
        delimiter: sequence.delimiter.clone(),
        limit: sequence.limit,
        at_least_one: setup.has_default(),
    });
    let created = Instances::new(functions, Description::of(setup), is_shared.unwrap_or(false))
        .and_then(|(instances, readings)| {
            let inputs = readings.into_iter().map(|reading| Input::new(reading, limits.clone()));
            Ok((instances, inputs.collect::<Result<Vec<_>, _>>()?))
        });
    let (instances, inputs) = created
        .inspect_err(|why| keys.problems.error(keys.problem(None, format!("{title} {why}"))))
        .ok()?;
    let reads: Vec<_> = inputs.iter().map(|input| input.read(setup)).collect();
    let kernel = Custom {
        title,
        instances,
        inputs,
        expected: Expected { sequence: limits.is_some(), text: setup.stated_type().is_some() },
        limits,
        bad_values_fail: settings.bad_values_fail,
        ignore_failures: settings.ignore_operator_failures,
    };
    Some(Built::new(kernel, reads, setup.numbers(0)))
}

impl Kernel for Custom {
    fn adapt(&self, _signature: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        self.inputs.iter().zip(shapes).enumerate().try_for_each(|(input, (wanted, shape))| {
            let misfit = |why| Misfit { input, message: format!("{} {why}", self.title) };
            wanted.check(shape).map_err(misfit)
        })
    }

    fn is_pure(&self) -> bool {
        false
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let (mut columns, mut bad) = (Vec::new(), Vec::new());
        for (at, input) in self.inputs.iter().enumerate() {
            let (array, states) = input.export(at, batch)?;
            bad.extend(states.into_iter().map(|(row, state)| (row, state, at)));
            let field = Field::new(at.to_string(), array.data_type().clone(), true);
            columns.push((field.into(), array));
        }
        let result = match batch.rows == 0 || (self.bad_values_fail && !bad.is_empty()) {
            true => self.nothing(batch.rows),
            false => self.compute(&StructArray::from(columns), batch)?,
        };
        // Marks belong to cells, which in a sequence are the elements that will be kept.
        let limited = self.limits.as_ref().zip(result.steps.as_ref()).filter(|_| !bad.is_empty());
        let kept = limited.map(|(limits, steps)| limits.clip(&result.cells, steps));
        for (row, state, input) in bad {
            if let Some(cell) = kept.as_ref().unwrap_or(&result).elements(row).next() {
                batch.marks.accept(state, cell, input);
            }
        }
        Ok(result)
    }
}

impl Custom {
    fn compute<'a>(
        &self,
        inputs: &StructArray,
        batch: &mut Batch<'a, '_>,
    ) -> Result<Column<'a>, Failure> {
        let array = match self.call(inputs, 0..batch.rows)? {
            Ok(array) => array,
            Err(_) if self.ignore_failures => self.salvage(inputs)?,
            Err(message) => {
                let (row, message) = self.blame(inputs, message)?;
                batch.marks.refuse(row, 0, batch.context.arena.alloc_str(&message));
                return Ok(self.nothing(batch.rows));
            }
        };
        Ok(self.expected.column(&array, batch.context.arena))
    }

    /// The inner error is the operator's own. The outer one is a breach of the interface, which no
    /// setting excuses.
    fn call(
        &self,
        inputs: &StructArray,
        rows: Range<usize>,
    ) -> Result<Result<ArrayRef, String>, Failure> {
        let inputs = match rows.len() == inputs.len() {
            true => inputs.to_data(),
            // A slice would still show the other rows' list items.
            false => {
                let rows = UInt32Array::from_iter_values(rows.start as u32..rows.end as u32);
                arrow_select::take::take(inputs, &rows, None).expect("they are its rows").to_data()
            }
        };
        let returned = self.instances.process(&inputs).and_then(|(array, schema)| {
            self.expected.import(array, &schema, inputs.len()).map_err(Trouble::Broken)
        });
        match returned {
            Ok(array) => Ok(Ok(array)),
            Err(Trouble::Failed(why)) => Ok(Err(format!("{} failed: {why}", self.title))),
            Err(Trouble::Broken(why)) => Err(Failure::Failed(format!("{} {why}", self.title))),
        }
    }

    /// The first row that fails by itself, and its message.
    fn blame(&self, inputs: &StructArray, message: String) -> Result<(usize, String), Failure> {
        let (mut rows, mut message) = (0..inputs.len(), message);
        'narrowing: while rows.len() > 1 {
            for half in halves(&rows) {
                if let Err(why) = self.call(inputs, half.clone())? {
                    (rows, message) = (half, why);
                    continue 'narrowing;
                }
            }
            return Err(Failure::Failed(message));
        }
        Ok((rows.start, message))
    }

    /// The result with nulls for just the rows that fail, so that it depends on no batch size.
    fn salvage(&self, inputs: &StructArray) -> Result<ArrayRef, Failure> {
        let all = 0..inputs.len();
        let (mut failing, mut pieces) = (vec![all], Vec::new());
        while let Some(rows) = failing.pop() {
            if rows.len() == 1 {
                pieces.push((rows.start, None));
                continue;
            }
            for half in halves(&rows) {
                match self.call(inputs, half.clone())? {
                    Ok(array) => pieces.push((half.start, Some(array))),
                    Err(_) => failing.push(half),
                }
            }
        }
        pieces.sort_unstable_by_key(|&(start, _)| start);
        let returned = pieces.iter().find_map(|(_, array)| array.as_ref().map(Array::data_type));
        let null = new_null_array(returned.unwrap_or(&DataType::Null), 1);
        let pieces: Vec<&dyn Array> =
            pieces.iter().map(|(_, array)| array.as_deref().unwrap_or(&null)).collect();
        arrow_select::concat::concat(&pieces).map_err(|cause| {
            Failure::Failed(format!("{} returned columns that do not join: {cause}", self.title))
        })
    }

    /// One empty cell for each row, which can bear the row's marks.
    fn nothing<'a>(&self, rows: usize) -> Column<'a> {
        let cells = Cells::new(Vec::<f64>::new(), Offsets::from_ends(vec![0; rows + 1]));
        Column { steps: self.limits.as_ref().map(|_| Offsets::Single(rows)), ..cells.into() }
    }
}

fn halves(rows: &Range<usize>) -> [Range<usize>; 2] {
    let middle = rows.start.midpoint(rows.end);
    [rows.start..middle, middle..rows.end]
}
