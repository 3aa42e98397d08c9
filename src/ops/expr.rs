//! `expr_feature`.

use super::{Batch, Built, Example, Failure, Kernel, Operator, Scope, Setup};
use crate::column::{Cells, Column, Offsets, State, ValueType, Values, Want};
use crate::config::{Form, Key};
use crate::expr::{Formula, Vectors};
use crate::finish::{DefaultRule, Output};

const FORMULA: Key = Key::new(&["expression"], Form::Text, "The formula.").required();
const VARIABLES: Key = Key::new(
    &["variables"],
    Form::Inputs,
    "The inputs. The formula knows each by its name, less the domain.",
);
const FILL_MISSING: Key = Key::new(
    &["fill_missing"],
    Form::Number,
    "Stands for missing values, and pads a vector that is shorter than another; NaN by default.",
);

pub const OPERATOR: Operator = Operator {
    name: "expr_feature",
    help: "A [formula](formulas.md) of the inputs, position by position; by default a list of floats. If an \
           input is empty there is no result. A NaN becomes the default's first number.",
    inputs: &[&VARIABLES],
    keys: &[&FORMULA, &FILL_MISSING],
    examples: &[
        Example {
            keys: r#"{"expression": "clicks / (views + 2)", "variables": ["item:clicks", "item:views"], "value_dimension": 1}"#,
            row: r#"{"clicks": 5, "views": 18}"#,
            result: "0.25",
        },
        Example {
            keys: r#"{"expression": "v / reduce_sum(v)", "variables": ["user:v"]}"#,
            row: r#"{"v": [1, 3]}"#,
            result: "[0.25, 0.75]",
        },
    ],
    scope: Scope::Elements,
    build,
};

pub(super) struct Expr {
    formula: Formula,
    fill: f64,
}

fn build(setup: &Setup) -> Option<Built> {
    let fill = setup.keys.number(&FILL_MISSING).unwrap_or(f64::NAN);
    let text = setup.keys.filled_text(&FORMULA)?;
    let names: Vec<&str> = setup.sources.iter().map(|source| source.name.as_str()).collect();
    // Unlike other numbers, a formula's are hashed as floats.
    let value_type = setup.common.value_type.unwrap_or(ValueType::Float);
    Expr::build(setup, &FORMULA, &text, &names, fill, Output { value_type, ..setup.numbers(0) })
}

impl Expr {
    /// `names` has one name for each input.
    pub(super) fn build(
        setup: &Setup,
        key: &Key,
        text: &str,
        names: &[&str],
        fill: f64,
        output: Output,
    ) -> Option<Built> {
        let mut named = hashbrown::HashMap::new();
        for (source, name) in setup.sources.iter().zip(names) {
            if let Some(other) =
                named.insert(name, source).filter(|other| other.domain != source.domain)
            {
                return setup
                    .keys
                    .reject(key, format!("`{name}` could be `{other}` or `{source}`"));
            }
        }
        let formula =
            Formula::parse(text, names).map_or_else(|why| setup.keys.reject(key, why), Some)?;
        let output = Output { default: DefaultRule::ForNan, ..output };
        let reads = vec![setup.values(Want::Numbers).with_positions(); names.len()];
        Some(Built::new(Self { formula, fill }, reads, output))
    }

    /// The rows in which every input has a value. Bad values that would reach a result are noted.
    fn complete_rows(&self, batch: &mut Batch) -> Vec<bool> {
        let mut complete = vec![true; batch.rows];
        let gappy =
            |input: &&Column| !input.cells.offsets.is_single() || input.cells.states.is_some();
        for input in batch.inputs.iter().filter(gappy) {
            complete
                .iter_mut()
                .enumerate()
                .for_each(|(row, all)| *all &= !input.range(row).is_empty());
        }
        let uncut = batch.output.dimension == 0 || self.formula.reduces();
        let judged = if uncut { usize::MAX } else { batch.output.dimension };
        let mut usable = complete.clone();
        for (position, input) in
            batch.inputs.iter().enumerate().filter(|(_, i)| i.cells.states.is_some())
        {
            for row in (0..batch.rows).filter(|&row| complete[row]) {
                let has_value = input.range(row).any(|at| input.cells.state(at) == State::Present);
                for at in input.range(row).take(if has_value { judged } else { usize::MAX }) {
                    batch.marks.accept(input.cells.state(at), row, position);
                }
                usable[row] &= has_value;
            }
        }
        usable
    }

    /// The input's vectors in these rows, or in all.
    fn vectors(&self, input: &Column, rows: Option<&[u32]>) -> Vectors {
        let mut values = input.cells.values.doubles();
        if let Some(states) = &input.cells.states {
            let filled = |(&value, &state)| if state == State::Present { value } else { self.fill };
            values = values.iter().zip(states.iter()).map(filled).collect();
        }
        let all = Cells::new(Values::Double(values), input.cells.offsets.clone());
        let cells = match rows {
            Some(rows) => all.take(&Vec::from_iter(
                rows.iter().map(|&row| input.distinct_row(row as usize) as u32),
            )),
            None => input.with_cells(all).dense().cells,
        };
        Vectors { values: cells.values.doubles(), cells: cells.offsets }
    }
}

impl Kernel for Expr {
    fn is_pure(&self) -> bool {
        !self.formula.is_random()
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let complete = self.complete_rows(batch);
        let kept = Offsets::from_lengths(complete.iter().map(|&complete| usize::from(complete)));
        let rows: Option<Vec<u32>> = (!kept.is_single())
            .then(|| (0..batch.rows as u32).filter(|&row| complete[row as usize]).collect());
        let variables: Vec<_> =
            batch.inputs.iter().map(|input| self.vectors(input, rows.as_deref())).collect();
        let Vectors { values, cells } = self.formula.evaluate(&variables, kept.total(), self.fill);
        Ok(Cells::new(Values::Double(values), cells.within(&kept)).into())
    }
}
