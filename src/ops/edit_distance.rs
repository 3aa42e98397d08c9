//! PyFG's custom operator `EditDistance`.

use rapidfuzz::HashableChar;
use rapidfuzz::distance::levenshtein;

use super::{
    Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature, texts,
};
use crate::column::{CellsBuilder, Column, Shape};
use crate::config::{Form, Key};

const INPUTS: Key = Key::new(&["expression"], Form::Inputs, "The two texts.").required();
const ENCODING: Key = Key::new(
    &["encoding"],
    Form::Text,
    "`utf-8` counts characters. `latin`, the default, counts bytes.",
);

/// The time is in proportion to the product of the lengths, so one of them is bounded.
const LONGEST: usize = 10_000;
const TOO_LONG: &str = "both texts are longer than 10,000, too long for an edit distance";

pub const OPERATOR: Operator = Operator {
    name: "EditDistance",
    help: "The fewest insertions, deletions and replacements that turn one text into the other. If a text is empty \
           the result is the default, or else the other's length. The shorter text may be at most 10,000 long. By \
           default a list of one float.",
    inputs: &[&INPUTS],
    keys: &[&ENCODING],
    examples: &[Example {
        keys: r#"{"expression": ["user:query", "item:title"], "encoding": "utf-8", "value_dimension": 1}"#,
        row: r#"{"query": "cafe bar", "title": "café bars"}"#,
        result: "2.0",
    }],
    scope: Scope::Elements,
    build,
};

struct EditDistance {
    by_character: bool,
    has_default: bool,
}

fn build(setup: &Setup) -> Option<Built> {
    let encodings = [("utf-8", true), ("utf8", true), ("latin", false), ("", false)];
    let by_character = setup.keys.choice(&ENCODING, &encodings).unwrap_or(false);
    if setup.sources.len() != 2 {
        return setup
            .keys
            .reject(&INPUTS, format!("it takes 2 inputs, not {}", setup.sources.len()));
    }
    let kernel = EditDistance { by_character, has_default: setup.has_default() };
    Some(Built::new(kernel, [texts::WHOLE; 2], setup.numbers(0)))
}

impl Kernel for EditDistance {
    fn adapt(&self, _: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        let message = "an edit distance takes single texts, as `value_dimension` 1 gives".into();
        let list = shapes.iter().position(|shape| shape.depth > 0);
        list.map_or(Ok(()), |input| Err(Misfit { input, message }))
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let mut results = CellsBuilder::new(batch.rows);
        for row in 0..batch.rows {
            let [a, b] = [0, 1].map(|at| *batch.inputs[at].texts(row).first().unwrap_or(&""));
            if !(self.has_default && (a.is_empty() || b.is_empty())) {
                let edits = match self.by_character && !(a.is_ascii() && b.is_ascii()) {
                    true => distance(a.chars(), b.chars()),
                    false => distance(a.bytes(), b.bytes()),
                };
                match edits {
                    Some(edits) => results.push(edits as f64),
                    None => batch.marks.refuse(row, 0, TOO_LONG),
                }
            }
            results.end_cell();
        }
        Ok(results.finish().into())
    }
}

/// `None` past the limit.
fn distance<I>(a: I, b: I) -> Option<usize>
where
    I: DoubleEndedIterator<Item: HashableChar + PartialEq + Copy> + Clone,
{
    let lengths = (a.clone().count(), b.clone().count());
    let (short, long) = if lengths.0 <= lengths.1 { (a, b) } else { (b, a) };
    match lengths.0.min(lengths.1) {
        ..=64 => Some(levenshtein::distance(short, long)),
        // Left to itself, the library would make its table, of 32 bytes a unit, for the longer text.
        65..=LONGEST => Some(levenshtein::BatchComparator::new(short).distance(long)),
        _ => None,
    }
}
