//! `bm25_feature`.

use std::sync::Arc;

use bytes::Bytes;

use super::terms::Titles;
use super::{Batch, Built, Example, Failure, Kernel, Operator, Scope, Setup};
use crate::column::scan::lines;
use crate::column::{CellsBuilder, Column, Want};
use crate::config::{Form, Key, Keys, parse};
use crate::resources::{self, Resource, Words};

const QUERY: Key = Key::new(&["query"], Form::Input, "The terms to look for.").required();
const DOCUMENT: Key = Key::new(&["document"], Form::Input, "The document's terms.").required();
const DOCUMENT_NUMBER: Key =
    Key::new(&["document_number"], Form::Number, "N, how many documents there are.").required();
const AVERAGE_LENGTH: Key = Key::new(
    &["avg_doc_length", "average_doc_length"],
    Form::Number,
    "avgdl, the mean number of terms in a document.",
)
.required();
const K1: Key = Key::new(&["k1"], Form::Number, "From 0; 1.2 by default.");
const B: Key = Key::new(&["b"], Form::Number, "From 0 to 1; 0.75 by default.");
const COUNTS: Key = Key::new(
    &["term_doc_freq_dict"],
    Form::Object,
    "For each term, n: how many documents have it. It wins over the file. One of the two is required.",
);
const COUNTS_FILE: Key =
    Key::new(&["term_doc_freq_file"], Form::File, "On each line a term, white space and its n.");

pub const OPERATOR: Operator = Operator {
    name: "bm25_feature",
    help: "How well a document matches a query. Each term of the query that occurs f times among the document's dl \
           terms adds\n\n\
           `ln((N - n + 0.5) / (n + 0.5)) * f * (k1 + 1) / (f + k1 * (1 - b + b * dl / avgdl))`\n\n\
           n is 0 for a term that is not listed, and at most N. A term in over half of the documents adds less than \
           0. An empty query or document scores 0, unless there is a default.",
    inputs: &[&QUERY, &DOCUMENT],
    keys: &[&DOCUMENT_NUMBER, &AVERAGE_LENGTH, &K1, &B, &COUNTS, &COUNTS_FILE],
    examples: &[Example {
        keys: r#"{"query": "user:query", "document": "item:title", "separator": " ", "document_number": 100, "avg_doc_length": 3, "term_doc_freq_dict": {"hat": 10, "red": 30}}"#,
        row: r#"{"query": "red hat", "title": "warm wool hat"}"#,
        result: "2.1539745",
    }],
    scope: Scope::Elements,
    build,
};

struct Bm25 {
    documents: f64,
    average_length: f64,
    k1: f64,
    b: f64,
    listed: Words,
    file: Option<Arc<CountFile>>,
    has_default: bool,
}

struct CountFile(Words);

impl CountFile {
    fn parse(bytes: Bytes) -> Result<Self, String> {
        let is_negative = |line: &str| {
            line.split_ascii_whitespace().next_back().is_some_and(|count| count.starts_with('-'))
        };
        let words = Words::from_lines(bytes.clone(), true)?;
        match lines(resources::text(&bytes)?).position(is_negative) {
            Some(at) => Err(format!("line {} has a count below 0", at + 1)),
            None => Ok(Self(words)),
        }
    }
}

impl Resource for CountFile {
    fn memory(&self) -> usize {
        self.0.memory()
    }
}

fn build(setup: &Setup) -> Option<Built> {
    let keys = setup.keys;
    let [documents, average_length] =
        [&DOCUMENT_NUMBER, &AVERAGE_LENGTH].map(|key| number(keys, key, "above 0", |n| n > 0.0));
    let k1 = number(keys, &K1, "from 0", |k1| k1 >= 0.0).unwrap_or(1.2);
    let b = number(keys, &B, "from 0 to 1", |b| (0.0..=1.0).contains(&b)).unwrap_or(0.75);
    let listed = keys.object(&COUNTS, |count| Ok(parse::count(count)? as i64));
    let file = keys.file(&COUNTS_FILE, CountFile::parse);
    if !keys.has(&COUNTS) && keys.filled_text(&COUNTS_FILE).is_none() {
        return keys.reject(&COUNTS_FILE, "this key or `term_doc_freq_dict` is required");
    }
    let kernel = Bm25 {
        documents: documents?,
        average_length: average_length?,
        k1,
        b,
        listed: Words::from_pairs(&listed.unwrap_or_default()),
        file,
        has_default: setup.has_default(),
    };
    Some(Built::new(kernel, [setup.values(Want::Text); 2], setup.numbers(1)))
}

fn number(keys: &Keys, key: &Key, range: &str, fits: fn(f64) -> bool) -> Option<f64> {
    keys.get(key, |value| {
        let number = parse::number(value).ok().filter(|&n| n.is_finite() && fits(n));
        number.ok_or_else(|| parse::expected(&format!("a number {range}"), value))
    })
}

impl Bm25 {
    fn idf(&self, term: &str) -> f64 {
        let count = self.listed.get(term).or_else(|| self.file.as_ref()?.0.get(term));
        let count = (count.unwrap_or(0) as f64).min(self.documents);
        ((self.documents - count + 0.5) / (count + 0.5)).ln()
    }
}

impl Kernel for Bm25 {
    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let (queries, documents) = (&batch.inputs[0], &batch.inputs[1]);
        // A query serves many rows, and most of its terms are in few of them.
        let mut idfs = vec![None; queries.cells.values.len()];
        let mut results = CellsBuilder::new(batch.rows);
        let mut titles = Titles::new(documents, documents.cells.values.texts());
        for row in 0..batch.rows {
            let (query, document) = (queries.texts(row), documents.texts(row));
            let length = self.b * document.len() as f64 / self.average_length;
            let damping = self.k1 * (1.0 - self.b + length);
            let mut score = 0.0;
            let terms = query.iter().zip(&mut idfs[queries.range(row)]);
            for ((term, idf), &count) in
                terms.zip(titles.counts(row, query)).filter(|&(_, &count)| count > 0)
            {
                let (idf, count) = (*idf.get_or_insert_with(|| self.idf(term)), count as f64);
                score += idf * count * (self.k1 + 1.0) / (count + damping);
            }
            let is_empty = query.is_empty() || document.is_empty();
            results.cell((!(is_empty && self.has_default)).then_some(score));
        }
        Ok(results.finish().into())
    }
}
