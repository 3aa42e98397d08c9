//! `lookup_feature`.

use super::combiner::{COMBINER, Combiner};
use super::maps::{Finder, Joined, Keyed, Maps, Syntax, one_level};
use super::{Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature};
use crate::column::scan::Delimiter;
use crate::column::{
    Cells, CellsBuilder, Column, Leaf, Offsets, Read, Shape, Split, State, TextWriter, ValueType,
    Want,
};
use crate::config::{Form, Key};
use crate::finish::{Output, weights};

const MAP: Key = Key::new(
    &["map"],
    Form::Input,
    "A map column, a list of `key:value` strings, or one string of them separated by U+001D.",
)
.required();
const KEY: Key = Key::new(&["key"], Form::Input, "The keys to look up.").required();
pub(super) const NEED_DISCRETE: Key =
    Key::new(&["need_discrete", "needDiscrete"], Form::Flag, "Gives all that is found, as text.");
const NEED_KEY: Key =
    Key::new(&["need_key", "needKey"], Form::Flag, "Puts the key and `_` before each text value.");
pub(super) const NEED_WEIGHTING: Key = Key::new(
    &["need_weighting", "needWeighting"],
    Form::Flag,
    "Gives a map from what is found to its value, as a weight.",
);

pub const OPERATOR: Operator = Operator {
    name: "lookup_feature",
    help: "Looks up each key in a map. Of equal keys in the map the last wins. By default the numbers found are \
           summed into one float; with `value_dimension` 2 or more each is a vector written with commas, \
           and each position is combined by itself.",
    inputs: &[&MAP, &KEY],
    keys: &[&COMBINER, &NEED_DISCRETE, &NEED_KEY, &NEED_WEIGHTING],
    examples: &[
        Example {
            keys: r#"{"map": "user:clicks", "key": "item:tags", "combiner": "max"}"#,
            row: r#"{"clicks": {"tea": 3, "jazz": 7, "golf": 9}, "tags": ["jazz", "tea", "wool"]}"#,
            result: "7.0",
        },
        Example {
            keys: r#"{"map": "item:facts", "key": "const:colour", "need_discrete": true, "need_key": true}"#,
            row: r#"{"facts": "size:M\u001dcolour:red"}"#,
            result: r#"["colour_red"]"#,
        },
    ],
    scope: Scope::Elements,
    build,
};

#[derive(Debug)]
struct Lookup {
    /// `None` keeps all values.
    combiner: Option<Combiner>,
    need_key: bool,
    separator: String,
}

fn build(setup: &Setup) -> Option<Built> {
    let flag = |key| setup.keys.flag(key).unwrap_or(false);
    let (weighted, discrete, need_key) =
        (flag(&NEED_WEIGHTING), flag(&NEED_DISCRETE), flag(&NEED_KEY));
    let usual_type = if weighted || discrete { ValueType::String } else { ValueType::Float };
    let is_text = setup.stated_type().unwrap_or(usual_type) == ValueType::String;
    let combiner = Combiner::read(setup.keys).filter(|_| !(weighted || discrete || is_text));
    let output = setup.output(usual_type, usize::from(combiner.is_some()));
    let output = Output { weighted, uncut: combiner.is_none() && !weighted, ..output };
    let need_key = need_key && is_text && setup.takes_labels();
    let want = if is_text && !weighted { Want::Any } else { Want::Numbers };
    let reads = [Read::new(want, Split::Later).or_map(), setup.values(Want::Text)];
    Some(Built::new(
        Lookup { combiner, need_key, separator: setup.file_separator.into() },
        reads,
        output,
    ))
}

/// What the keys of each row found.
struct Found<'a> {
    /// The keys' positions, by row.
    keys: CellsBuilder<u32>,
    /// One row for each key.
    values: Column<'a>,
}

impl Kernel for Lookup {
    fn identity(&self) -> Option<String> {
        Some(format!("{self:?}"))
    }

    fn adapt(&self, _: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        if let (None, Leaf::Number(_) | Leaf::Time) = (&shapes[0].lane, shapes[0].leaf) {
            return Err(Misfit {
                input: 0,
                message: "a lookup needs a map, or text like `key:value`".into(),
            });
        }
        one_level(shapes)
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let (maps, keys, context) = (&batch.inputs[0].cells, &batch.inputs[1].cells, batch.context);
        let syntax =
            Syntax { between: Delimiter::or_group_separator(&self.separator), mark: b':', context };
        let found = if maps.lane.is_some() {
            search(Keyed::new(maps), batch)
        } else if batch.shapes[0].depth == 0 {
            search(Joined(maps.firsts().texts(), syntax), batch)
        } else {
            search(Keyed::new(&listed_entries(maps, syntax)), batch)
        };
        let (positions, rows) = found.keys.into_parts();
        batch.reserve(found.values.dense_bytes_over(batch.room))?;
        let values = found.values.dense().cells;
        Ok(match self.combiner {
            Some(combiner) if batch.output.dimension >= 2 => {
                combine_vectors(combiner, &values, &rows, batch)?
            }
            Some(combiner) => combiner.apply(&values.flattened(&rows), 1, batch),
            None if batch.output.weighted => {
                weights::attach(&keys.select(&positions, rows), &values)
            }
            None if self.need_key => {
                let (values, mut writer) = (values.to_text(context), TextWriter::default());
                for (&key, range) in positions.iter().zip(values.offsets.ranges()) {
                    let key = keys.values.texts()[key as usize];
                    values.values.texts()[range].iter().for_each(|value| writer.join([key, value]));
                }
                values.with_values(writer.finish(context.arena)).flattened(&rows)
            }
            None => values.flattened(&rows),
        }
        .into())
    }
}

/// Lists of `key:value` as maps.
fn listed_entries<'a>(lists: &Cells<'a>, syntax: Syntax<'a>) -> Cells<'a> {
    let entries = lists.values.texts().iter().map(|text| syntax.entry(text).unwrap_or_default());
    let (keys, values): (Vec<&str>, Vec<&str>) = entries.unzip();
    Cells::new(keys, lists.offsets.clone()).with_lane(Cells::single(values))
}

fn search<'a, M: Maps<'a>>(maps: M, batch: &Batch<'a, '_>) -> Found<'a> {
    let (map, key) = (&batch.inputs[0], &batch.inputs[1]);
    let (mut finder, texts) = (Finder::new(maps), key.cells.values.texts());
    let (mut keys, mut values) = (CellsBuilder::new(batch.rows), Vec::with_capacity(batch.rows));
    for row in 0..batch.rows {
        for at in key.range(row) {
            if let Some(value) = finder.find(map.distinct_row(row), texts[at]) {
                keys.push(at as u32);
                values.push(value);
            }
        }
        keys.end_cell();
    }
    Found { keys, values: finder.maps.column(values) }
}

/// Combines each position of a row's vectors by itself.
fn combine_vectors<'a>(
    combiner: Combiner,
    found: &Cells<'a>,
    rows: &Offsets,
    batch: &mut Batch<'a, '_>,
) -> Result<Cells<'a>, Failure> {
    let width = batch.output.dimension;
    batch.reserve(rows.len().saturating_mul(width).saturating_mul(24))?;
    let read = Read::new(Want::Digits, Split::At(',')).with_positions();
    let vectors = read.apply(found, &Shape::scalar(Leaf::Text), batch.context);
    let mut by_position = CellsBuilder::new(rows.len() * width);
    for row in rows.ranges() {
        for position in 0..width {
            let values =
                row.clone().filter_map(|vector| vectors.offsets.range(vector).nth(position));
            by_position
                .cell(values.filter(|&at| vectors.state(at) != State::Missing).map(|at| at as u32));
        }
    }
    let combined = combiner.apply(&by_position.select(&vectors), width, batch);
    let zero = combined.values.len() as u32;
    let mut result = CellsBuilder::new(rows.len());
    for row in 0..rows.len() {
        let positions = (row * width..(row + 1) * width).map(|cell| combined.offsets.range(cell));
        let has_result = positions.clone().any(|range| !range.is_empty());
        result.cell(
            positions
                .filter(|_| has_result)
                .map(|mut range| range.next().map_or(zero, |at| at as u32)),
        );
    }
    Ok(result.select(&Cells::single(combined.values.with_zero())))
}
