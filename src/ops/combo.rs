//! `combo_feature`.

use std::ops::Range;

use super::{Batch, Built, Example, Failure, Kernel, Operator, Scope, Setup};
use crate::column::{Cells, Column, Mark, Offsets, TextWriter, ValueType, Want};
use crate::config::{Form, Key, parse};

const INPUTS: Key = Key::new(&["expression"], Form::Inputs, "The inputs to cross.").required();
const PRUNE_LIMIT: Key =
    Key::new(&["pruneLimit"], Form::Counts, "For each input, the most values to use.");
const PRUNE_RIGHT: Key = Key::new(
    &["pruneRight"],
    Form::Flags,
    "For each input, true (the default) to keep its first values and false to keep its last.",
);
const NEED_SORT: Key =
    Key::new(&["needSort"], Form::Flag, "Sorts the parts of each tuple by their bytes.");

const MOST_TUPLES: usize = 1_000_000;
const TOO_MANY: &str = "the cross has over 1,000,000 values in one cell; limit it with `value_dimension` or `pruneLimit`";

pub const OPERATOR: Operator = Operator {
    name: "combo_feature",
    help: "Every combination of one value from each input, written `a_b` and ordered by the first input, then the \
           second. An empty input leaves none. One cell may hold at most 1,000,000 combinations.",
    inputs: &[&INPUTS],
    keys: &[&PRUNE_LIMIT, &PRUNE_RIGHT, &NEED_SORT],
    examples: &[Example {
        keys: r#"{"expression": ["user:tags", "item:size"]}"#,
        row: r#"{"tags": ["a", "b"], "size": [1, 2]}"#,
        result: r#"["a_1", "a_2", "b_1", "b_2"]"#,
    }],
    scope: Scope::Elements,
    build,
};

struct Combo {
    /// For each input, how many values to use and whether those are the first.
    prunes: Vec<(usize, bool)>,
    sort: bool,
}

fn build(setup: &Setup) -> Option<Built> {
    let limits = setup.keys.list(&PRUNE_LIMIT, parse::count).unwrap_or_default();
    let sides = setup.keys.list(&PRUNE_RIGHT, parse::flag).unwrap_or_default();
    let prune = |at| {
        (limits.get(at).copied().unwrap_or(usize::MAX), sides.get(at).copied().unwrap_or(true))
    };
    let inputs = setup.sources.len();
    let sort = setup.keys.flag(&NEED_SORT).unwrap_or(false);
    let combo = Combo { prunes: (0..inputs).map(prune).collect(), sort };
    Some(Built::new(
        combo,
        vec![setup.values(Want::Text); inputs],
        setup.output(ValueType::String, 0),
    ))
}

impl Combo {
    /// The positions of the values that one input gives to a row.
    #[inline]
    fn used(&self, inputs: &[Column], input: usize, row: usize) -> Range<usize> {
        let (range, (limit, first)) = (inputs[input].range(row), self.prunes[input]);
        let length = range.len().min(limit);
        if first { range.start..range.start + length } else { range.end - length..range.end }
    }

    /// How many tuples each row has, and how many bytes they take.
    fn measure(&self, batch: &mut Batch) -> (Vec<usize>, usize) {
        let mut tuples = vec![1usize; batch.rows];
        for input in 0..batch.inputs.len() {
            for (row, tuples) in tuples.iter_mut().enumerate() {
                *tuples = tuples.saturating_mul(self.used(batch.inputs, input, row).len());
            }
        }
        let limit = if batch.output.dimension == 0 { usize::MAX } else { batch.output.dimension };
        let mut bytes = 0;
        // A row with one tuple is no larger than its inputs.
        for (row, tuples) in tuples.iter_mut().enumerate().filter(|(_, tuples)| **tuples > 1) {
            if *tuples > limit {
                *tuples = limit;
                batch.marks.set(row, Mark::CUT);
            }
            if *tuples > MOST_TUPLES {
                *tuples = 0;
                batch.marks.refuse(row, 0, TOO_MANY);
            }
            let mean = |input: &Column| {
                input.cells.values.bytes(input.range(row)) / input.range(row).len()
            };
            if *tuples > 1 {
                bytes += *tuples * batch.inputs.iter().map(mean).sum::<usize>();
            }
        }
        (tuples, bytes)
    }
}

/// The usual cross, of inputs with at most one value in a row.
fn single_tuples<'a>(batch: &Batch<'a, '_>) -> Cells<'a> {
    let by_row = |input: &Column<'a>| match &input.index {
        Some(index) => input.cells.firsts().take(index),
        None => input.cells.firsts(),
    };
    let values: Vec<_> = batch.inputs.iter().map(by_row).collect();
    let texts: Vec<&[&str]> = values.iter().map(|values| values.texts()).collect();
    let mut complete = vec![true; batch.rows];
    texts.iter().for_each(|texts| {
        complete.iter_mut().zip(*texts).for_each(|(all, text)| *all &= !text.is_empty())
    });
    let offsets = Offsets::from_lengths(complete.iter().map(|&complete| complete.into()));
    let mut writer = TextWriter::with_capacity(batch.rows, 12 * texts.len() * batch.rows);
    (0..batch.rows)
        .filter(|&row| complete[row])
        .for_each(|row| writer.join(texts.iter().map(|texts| texts[row])));
    Cells::new(writer.finish(batch.context.arena), offsets)
}

impl Kernel for Combo {
    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let is_single = |(input, (limit, _)): (&Column, &(usize, bool))| {
            input.cells.offsets.longest() <= 1 && *limit > 0
        };
        if !self.sort && batch.inputs.iter().zip(&self.prunes).all(is_single) {
            return Ok(single_tuples(batch).into());
        }
        let (tuples, bytes) = self.measure(batch);
        batch.reserve(2 * bytes)?;
        let offsets = Offsets::from_lengths(tuples.iter().copied());
        let inputs = batch.inputs;
        let texts: Vec<&[&str]> = inputs.iter().map(|input| input.cells.values.texts()).collect();
        let mut writer =
            TextWriter::with_capacity(offsets.total(), 12 * inputs.len() * offsets.total());
        let mut parts = vec![""; inputs.len()];
        for (row, &tuples) in tuples.iter().enumerate() {
            for tuple in 0..tuples {
                // The tuple's number has one digit for each input.
                let mut rest = tuple;
                for (input, part) in parts.iter_mut().enumerate().rev() {
                    let used = self.used(inputs, input, row);
                    let digit = if rest == 0 { 0 } else { rest % used.len() };
                    rest = if rest == 0 { 0 } else { rest / used.len() };
                    *part = texts[input][used.start + digit];
                }
                if self.sort {
                    parts.sort_unstable();
                }
                writer.join(parts.iter().copied());
            }
        }
        Ok(Cells::new(writer.finish(batch.context.arena), offsets).into())
    }
}
