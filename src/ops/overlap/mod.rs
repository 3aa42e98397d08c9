//! `overlap_feature`.

mod proximity;

use super::terms::{Term, Titles};
use super::{Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature};
use crate::column::{
    Cells, CellsBuilder, Column, Leaf, Shape, TextWriter, ValueType, Values, Want,
};
use crate::config::{Form, Key};
use proximity::{Nearness, Proximity};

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

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    QueryRatio,
    TitleRatio,
    IsEqual,
    IsContain,
    IndexOf,
    Near(Nearness),
}

const METHODS: &[(&str, Method)] = &[
    ("query_common_ratio", Method::Number(Measure::QueryRatio)),
    ("title_common_ratio", Method::Number(Measure::TitleRatio)),
    ("is_equal", Method::Number(Measure::IsEqual)),
    ("is_contain", Method::Number(Measure::IsContain)),
    ("index_of", Method::Number(Measure::IndexOf)),
    ("proximity_min_cover", Method::Number(Measure::Near(Nearness::Cover))),
    ("proximity_min_dist", Method::Number(Measure::Near(Nearness::Least))),
    ("proximity_max_dist", Method::Number(Measure::Near(Nearness::Greatest))),
    ("proximity_avg_dist", Method::Number(Measure::Near(Nearness::Mean))),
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
    fn numbers<'a, K: Term>(
        &self,
        measure: Measure,
        queries: &[K],
        titles: &[K],
        batch: &mut Batch<'a, '_>,
    ) -> Cells<'a> {
        let (mut results, mut proximity) = (CellsBuilder::new(batch.rows), Proximity::default());
        let mut titles = Titles::new(&batch.inputs[1], titles);
        let ratio = |counts: &[usize], length: usize| {
            let common = counts.iter().filter(|&&count| count > 0).count();
            Some(common.min(length) as f64 / length.max(1) as f64)
        };
        for row in 0..batch.rows {
            let (query, title) = (&queries[batch.inputs[0].range(row)], titles.title(row));
            if !(self.has_default && (query.is_empty() || title.is_empty())) {
                let number = match measure {
                    Measure::QueryRatio => ratio(titles.counts(row, query), query.len()),
                    Measure::TitleRatio => ratio(titles.counts(row, query), title.len()),
                    Measure::IsEqual => Some(f64::from(!query.is_empty() && query == title)),
                    Measure::IsContain => Some(f64::from(titles.index_of(row, query).is_some())),
                    Measure::IndexOf => {
                        Some(titles.index_of(row, query).map_or(-1.0, |at| at as f64))
                    }
                    Measure::Near(nearness) => proximity.measure(nearness, query, title),
                };
                match number {
                    Some(number) => results.push(number),
                    None => batch.marks.refuse(row, 0, TOO_MANY),
                }
            }
            results.end_cell();
        }
        results.finish()
    }

    fn words<'a>(&self, common: bool, joined: bool, batch: &Batch<'a, '_>) -> Cells<'a> {
        let mut words = CellsBuilder::new(batch.rows);
        let mut titles = Titles::new(&batch.inputs[1], batch.inputs[1].cells.values.texts());
        for row in 0..batch.rows {
            let (query, title) = (batch.inputs[0].texts(row), batch.inputs[1].texts(row));
            let query = if self.has_default && title.is_empty() { &[] } else { query };
            let counted = query.iter().zip(titles.counts(row, query));
            words.cell(counted.filter(|&(_, &count)| (count > 0) == common).map(|(word, _)| *word));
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
