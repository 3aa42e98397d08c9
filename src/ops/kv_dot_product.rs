//! `kv_dot_product`.

use super::maps::one_level;
use super::{Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature};
use crate::column::{CellsBuilder, Column, Distinct, Shape, Want};
use crate::config::{Form, Key};
use crate::finish::weights;

const QUERY: Key =
    Key::new(&["query"], Form::Input, "A map, or values like `key:weight`.").required();
const DOCUMENT: Key = Key::new(&["document"], Form::Input, "Another such input.").required();
const KV_DELIMITER: Key =
    Key::new(&["kv_delimiter"], Form::Character, "Stands in place of the colon.");

pub const OPERATOR: Operator = Operator {
    name: "kv_dot_product",
    help: "The dot product of two sparse vectors, in which a key with no weight counts 1. An empty vector gives \
           0, unless there is a default.",
    inputs: &[&QUERY, &DOCUMENT],
    keys: &[&KV_DELIMITER],
    examples: &[Example {
        keys: r#"{"query": "user:likes", "document": "item:tags", "separator": ","}"#,
        row: r#"{"likes": "tea:0.5,jazz:2", "tags": "jazz:3,tea,golf:9"}"#,
        result: "6.5",
    }],
    scope: Scope::Elements,
    build,
};

struct DotProduct {
    delimiter: char,
    has_default: bool,
}

fn build(setup: &Setup) -> Option<Built> {
    let delimiter = setup.keys.character(&KV_DELIMITER).unwrap_or(':');
    let kernel = DotProduct { delimiter, has_default: setup.has_default() };
    Some(Built::new(kernel, [setup.values(Want::Text).or_map(); 2], setup.numbers(1)))
}

impl Kernel for DotProduct {
    fn adapt(&self, _: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        one_level(shapes)
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let sides = [0, 1].map(|side| {
            let input = &batch.inputs[side];
            input.with_cells(weights::split(
                &input.cells,
                &batch.shapes[side],
                self.delimiter,
                batch.context,
            ))
        });
        let weights = sides
            .each_ref()
            .map(|side| side.cells.lane.as_ref().expect("just split").values.doubles());
        let (mut keys, mut places) = (Distinct::default(), Vec::new());
        let mut results = CellsBuilder::new(batch.rows);
        for row in 0..batch.rows {
            keys.clear();
            places.clear();
            // Where each key of the query last stands on either side.
            for (at, &key) in sides[0].range(row).zip(sides[0].texts(row)) {
                let number = keys.insert(key);
                places.resize(keys.keys().len(), (at, None));
                places[number].0 = at;
            }
            for (at, &key) in sides[1].range(row).zip(sides[1].texts(row)) {
                keys.find(key).into_iter().for_each(|number| places[number].1 = Some(at));
            }
            let mut sum = 0.0;
            for pair in places.iter().filter_map(|&(query, document)| Some([query, document?])) {
                if (0..2)
                    .all(|side| batch.marks.accept(sides[side].cells.state(pair[side]), row, side))
                {
                    sum += weights[0][pair[0]] * weights[1][pair[1]];
                }
            }
            let is_empty = sides.iter().any(|side| side.range(row).is_empty());
            results.cell((!(is_empty && self.has_default)).then_some(sum));
        }
        Ok(results.finish().into())
    }
}
