//! `overlap_feature`.

use std::hash::Hash;

use super::{Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature};
use crate::column::{
    Cells, CellsBuilder, Column, Distinct, Leaf, Shape, TextWriter, ValueType, Values, Want,
};
use crate::config::{Form, Key};

const QUERY: Key = Key::new(&["query"], Form::Input, "The terms Q.").required();
const TITLE: Key = Key::new(&["title"], Form::Input, "The terms T.").required();
const METHOD: Key = Key::new(&["method"], Form::Text, "What to compute; see above.").required();

/// The distances of all pairs take time in proportion to this.
const MOST_PAIRED_TERMS: usize = 1000;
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
    Cover,
    MinDistance,
    MaxDistance,
    MeanDistance,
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
            words.cell(
                query
                    .iter()
                    .zip(&pair.query)
                    .filter(|(_, term)| pair.in_title[**term] == common)
                    .map(|(word, _)| *word),
            );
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

/// One query and one title, with the query's distinct terms numbered.
struct Pair<K> {
    terms: Distinct<K>,
    query: Vec<usize>,
    /// The position and number of each term of the title that the query has.
    hits: Vec<(usize, usize)>,
    in_title: Vec<bool>,
    scratch: Vec<usize>,
}

impl<K> Default for Pair<K> {
    fn default() -> Self {
        Self {
            terms: Distinct::default(),
            query: vec![],
            hits: vec![],
            in_title: vec![],
            scratch: vec![],
        }
    }
}

impl<K: Copy + Eq + Hash> Pair<K> {
    fn number(&mut self, query: &[K], title: &[K]) {
        self.terms.clear();
        self.query.clear();
        self.query.extend(query.iter().map(|&term| self.terms.insert(term)));
        self.hits.clear();
        self.hits.extend(
            title.iter().enumerate().filter_map(|(at, &term)| Some((at, self.terms.find(term)?))),
        );
        self.in_title.clear();
        self.in_title.resize(self.terms.keys().len(), false);
        self.hits.iter().for_each(|&(_, term)| self.in_title[term] = true);
    }

    /// `None` past the limit of terms.
    fn measure(&mut self, measure: Measure, query: &[K], title: &[K]) -> Option<f64> {
        match measure {
            Measure::IsEqual => return Some(f64::from(!query.is_empty() && query == title)),
            Measure::IsContain => return Some(f64::from(self.index_of(query, title).is_some())),
            Measure::IndexOf => {
                return Some(self.index_of(query, title).map_or(-1.0, |at| at as f64));
            }
            _ => self.number(query, title),
        }
        let common = || self.query.iter().filter(|&&term| self.in_title[term]).count() as f64;
        let far = title.len() as f64 + 1.0;
        Some(match measure {
            Measure::QueryRatio => common() / query.len().max(1) as f64,
            Measure::TitleRatio => (common() / title.len().max(1) as f64).min(1.0),
            Measure::Cover => self.cover().unwrap_or(0) as f64,
            Measure::MinDistance => {
                let neighbours = self.hits.windows(2).filter(|two| two[0].1 != two[1].1);
                neighbours.map(|two| two[1].0 - two[0].0).min().map_or(far, |least| least as f64)
            }
            _ => match self.distances()? {
                [] => far,
                all if measure == Measure::MaxDistance => {
                    all.iter().fold(0, |most, &one| one.max(most)) as f64
                }
                all => all.iter().sum::<usize>() as f64 / all.len() as f64,
            },
        })
    }

    /// By Knuth, Morris and Pratt, so that repeated terms do not make it quadratic.
    fn index_of(&mut self, query: &[K], title: &[K]) -> Option<usize> {
        let advance = |borders: &[usize], mut matched: usize, term: K| {
            while matched > 0 && query[matched] != term {
                matched = borders[matched - 1];
            }
            matched + usize::from(query[matched] == term)
        };
        let borders = &mut self.scratch;
        borders.clear();
        borders.push(0);
        for &term in query.get(1..)? {
            borders.push(advance(borders, borders[borders.len() - 1], term));
        }
        let mut matched = 0;
        let end = title.iter().position(|&term| {
            matched = advance(borders, matched, term);
            matched == query.len()
        })?;
        Some(end + 1 - query.len())
    }

    fn cover(&mut self) -> Option<usize> {
        let counts = &mut self.scratch;
        counts.clear();
        counts.resize(self.in_title.len(), 0);
        let (mut lacking, mut first) = (counts.len(), 0);
        let windows = self.hits.iter().filter_map(|&(end, term)| {
            lacking -= usize::from(counts[term] == 0);
            counts[term] += 1;
            while counts[self.hits[first].1] > 1 {
                counts[self.hits[first].1] -= 1;
                first += 1;
            }
            (lacking == 0).then(|| end + 1 - self.hits[first].0)
        });
        windows.min()
    }

    /// For each pair of common terms, the least distance between them.
    fn distances(&mut self) -> Option<&[usize]> {
        // Each common term in order of appearance, with where it was last seen.
        let mut seen: Vec<(usize, usize)> = Vec::new();
        let least = &mut self.scratch;
        least.clear();
        for &(at, term) in &self.hits {
            let own = seen.iter().position(|&(other, _)| other == term).unwrap_or(seen.len());
            if own == seen.len() {
                seen.push((term, at));
                least.resize(own * (own + 1) / 2, usize::MAX);
            }
            if seen.len() > MOST_PAIRED_TERMS {
                return None;
            }
            seen[own].1 = at;
            for (other, &(_, last)) in seen.iter().enumerate().filter(|&(other, _)| other != own) {
                let (low, high) = (own.min(other), own.max(other));
                let pair = &mut least[high * (high - 1) / 2 + low];
                *pair = (at - last).min(*pair);
            }
        }
        Some(least)
    }
}
