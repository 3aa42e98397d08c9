//! `overlap_feature`.

use std::hash::Hash;

use super::terms::{Measure, Pair};
use super::{Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature};
use crate::column::{
    Cells, CellsBuilder, Column, Leaf, Shape, TextWriter, ValueType, Values, Want,
};
use crate::config::{Form, Key};

const QUERY: Key = Key::new(&["query"], Form::Input, "The terms Q.").required();
const TITLE: Key = Key::new(&["title"], Form::Input, "The terms T.").required();
const METHOD: Key = Key::new(&["method"], Form::Text, "What to compute; see above.").required();

const TOO_MANY: &str =
    "the query and the title have over 1,000 distinct terms in common, too many to pair";

pub const OPERATOR: Operator = Operator {
    name: "overlap_feature",
    help: "Compares two lists of terms. C is how many terms of Q occur in T.\n\n\
           | `method` | Result |\n|---|---|\n\
           | `query_common_ratio`, `title_common_ratio` | C over the length of Q, or of T (at most 1) |\n\
           | `is_equal`, `is_contain` | 1 if Q is T, or occurs in T without gaps; else 0 |\n\
           | `index_of` | Where Q first occurs in T, from 0; else -1 |\n\
           | `proximity_min_cover` | The length of the shortest stretch of T with every term of Q; else 0 |\n\
           | `proximity_min_dist`, `proximity_max_dist`, `proximity_avg_dist` | Over all pairs of distinct common \
           terms (at most 1,000 terms), how near the two come in T; with no pair, T's length plus 1 |\n\
           | `common_word`, `diff_word` | The terms of Q that are, or are not, in T, joined with `_` |\n\
           | `common_word_divided`, `diff_word_divided` | The same as a list |\n\n\
           If Q or T is empty, a default takes the place of the result.",
    inputs: &[&QUERY, &TITLE],
    keys: &[&METHOD],
    examples: &[Example {
        keys: r#"{"query": "user:query", "title": "item:title", "separator": " ", "method": "query_common_ratio"}"#,
        row: r#"{"query": "red hat", "title": "warm wool hat"}"#,
        result: "0.5",
    }],
    scope: Scope::Elements,
    build,
};

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Number(Measure),
    Words { common: bool, joined: bool },
}

const METHODS: &[(&str, Method)] = &[
    ("query_common_ratio", Method::Number(Measure::QueryRatio)),
    ("title_common_ratio", Method::Number(Measure::TitleRatio)),
    ("is_equal", Method::Number(Measure::IsEqual)),
    ("is_contain", Method::Number(Measure::IsContain)),
    ("index_of", Method::Number(Measure::IndexOf)),
    ("proximity_min_cover", Method::Number(Measure::Cover)),
    ("proximity_min_dist", Method::Number(Measure::MinDistance)),
    ("proximity_max_dist", Method::Number(Measure::MaxDistance)),
    ("proximity_avg_dist", Method::Number(Measure::MeanDistance)),
    ("common_word", Method::Words { common: true, joined: true }),
    ("diff_word", Method::Words { common: false, joined: true }),
    ("common_word_divided", Method::Words { common: true, joined: false }),
    ("diff_word_divided", Method::Words { common: false, joined: false }),
];

struct Overlap {
    method: Method,
    has_default: bool,
}

fn build(setup: &Setup) -> Option<Built> {
    let method = setup.keys.choice(&METHOD, METHODS)?;
    let output = match method {
        Method::Number(_) => setup.numbers(1),
        Method::Words { joined, .. } => setup.output(ValueType::String, usize::from(joined)),
    };
    Some(Built::new(
        Overlap { method, has_default: setup.has_default() },
        [setup.values(Want::Text); 2],
        output,
    ))
}

impl Kernel for Overlap {
    /// Integers are equal exactly if their texts are, so token ids need no spelling.
    fn adapt(&self, signature: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        let is_integer =
            |shape: &Shape| matches!(shape.leaf, Leaf::Number(number) if number.is_integer());
        if matches!(self.method, Method::Number(_)) && shapes.iter().all(is_integer) {
            signature.reads.iter_mut().for_each(|read| read.want = Want::Digits);
        }
        Ok(())
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let (query, title) = (&batch.inputs[0].cells.values, &batch.inputs[1].cells.values);
        Ok(match (self.method, query, title) {
            (Method::Number(measure), Values::Int(query), Values::Int(title)) => {
                self.numbers(measure, query, title, batch)
            }
            // Unsigned integers of 64 bits come as digits.
            (Method::Number(measure), ..) => {
                let [query, title] = [0, 1].map(|at| batch.inputs[at].cells.to_text(batch.context));
                self.numbers(measure, query.values.texts(), title.values.texts(), batch)
            }
            (Method::Words { common, joined }, ..) => self.words(common, joined, batch),
        }
        .into())
    }
}

impl Overlap {
    fn numbers<'a, K: Copy + Eq + Hash>(
        &self,
        measure: Measure,
        queries: &[K],
        titles: &[K],
        batch: &mut Batch<'a, '_>,
    ) -> Cells<'a> {
        let (mut results, mut pair) = (CellsBuilder::new(batch.rows), Pair::default());
        for row in 0..batch.rows {
            let (query, title) =
                (&queries[batch.inputs[0].range(row)], &titles[batch.inputs[1].range(row)]);
            if !(self.has_default && (query.is_empty() || title.is_empty())) {
                match pair.measure(measure, query, title) {
                    Some(number) => results.push(number),
                    None => batch.marks.refuse(row, 0, TOO_MANY),
                }
            }
            results.end_cell();
        }
        results.finish()
    }

    fn words<'a>(&self, common: bool, joined: bool, batch: &Batch<'a, '_>) -> Cells<'a> {
        let (mut words, mut pair) = (CellsBuilder::new(batch.rows), Pair::default());
        for row in 0..batch.rows {
            let (query, title) = (batch.inputs[0].texts(row), batch.inputs[1].texts(row));
            let query = if self.has_default && title.is_empty() { &[] } else { query };
            pair.number(query, title);
            let counted = query.iter().zip(pair.counts());
            words.cell(counted.filter(|&(_, count)| (count > 0) == common).map(|(word, _)| *word));
        }
        let words = words.finish();
        if !joined {
            return words;
        }
        let (mut writer, mut filled) = (TextWriter::default(), CellsBuilder::new(batch.rows));
        for range in words.offsets.ranges() {
            filled.cell(
                (!range.is_empty())
                    .then(|| writer.join(words.values.texts()[range].iter().copied())),
            );
        }
        Cells::new(writer.finish(batch.context.arena), filled.into_parts().1)
    }
}
