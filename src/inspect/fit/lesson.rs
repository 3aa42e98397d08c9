//! From what was gathered to the keys and files that PyFG reads.

use std::cmp::Reverse;

use serde::Serialize;
use serde_json::{Map, Value};

use super::counter::{Commonest, Counter};
use super::directory::Directory;
use super::goal::Goal;
use super::learner::{Gathered, Learner, Moments, SKETCH_SIZE};
use crate::config::parse;
use crate::inspect::cells::shortest;
use crate::inspect::entries::Entry;

/// How far a boundary's rank may be from the one asked for, at 99% confidence.
pub const RANK_ERROR: f64 = 0.002;
const UNKNOWN_BUCKET: &str = "default_bucketize_value";
const NO_VALUES: &str = "no row has a value to learn from";

/// What one feature has learned.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Lesson {
    /// Equal boundaries are one, so there may be fewer buckets than were asked for.
    Quantiles {
        values: u64,
        buckets: usize,
        rank_error: f64,
    },
    Normalizer {
        values: u64,
        normalizer: String,
    },
    /// `covered` of the values are among the words.
    Vocabulary {
        values: u64,
        covered: u64,
        words: usize,
        distinct: u64,
    },
    Bm25 {
        documents: u64,
        avg_doc_length: f64,
        terms: usize,
    },
}

impl Learner {
    /// Writes what it has learned into its feature's entry, in at most `room` bytes.
    pub fn teach(
        self,
        entry: &mut Entry,
        directory: &Directory,
        room: usize,
    ) -> Result<Lesson, String> {
        let commonest = |counter: Counter, size, min_count| {
            let found = counter.commonest(size, min_count, room).map_err(|e| e.to_string())?;
            found.ok_or("its words do not fit in --memory; give more".to_owned())
        };
        match (self.gathered, self.goal) {
            (Gathered::Quantiles(sketch, are_floats), Goal::Quantiles(buckets)) => {
                let ranks: Vec<f64> = (1..buckets).map(|at| at as f64 / buckets as f64).collect();
                let mut boundaries = sketch.at(&ranks).ok_or(NO_VALUES)?;
                boundaries.dedup();
                if are_floats {
                    boundaries.iter_mut().for_each(|bound| *bound = shortest(*bound as f32));
                }
                let (values, buckets) = (sketch.count(), boundaries.len() + 1);
                let rank_error = if values <= SKETCH_SIZE.into() { 0.0 } else { RANK_ERROR };
                entry.set("boundaries", boundaries);
                Ok(Lesson::Quantiles { values, buckets, rank_error })
            }
            (Gathered::Moments(moments), goal) => {
                let normalizer = normalizer(&moments, goal)?;
                entry.set("normalizer", normalizer.as_str());
                Ok(Lesson::Normalizer { values: moments.count, normalizer })
            }
            (Gathered::Words(counter, values), Goal::Vocabulary { size, min_count }) => {
                let Commonest { words, distinct } = commonest(counter, size, min_count)?;
                if words.is_empty() {
                    let rare = format!("no word occurs {min_count} times; lower `min_count`");
                    return Err(if values == 0 { NO_VALUES.into() } else { rare });
                }
                let (covered, kept) = (words.iter().map(|(count, _)| count.0).sum(), words.len());
                vocabulary(words, entry, directory)?;
                Ok(Lesson::Vocabulary { values, covered, words: kept, distinct })
            }
            (Gathered::Documents { documents: 0, .. }, _) => Err(NO_VALUES.into()),
            (Gathered::Documents { terms, documents, length }, _) => {
                let words = commonest(terms, usize::MAX, 1)?.words;
                let (terms, avg_doc_length) = (words.len(), length as f64 / documents as f64);
                entry.set("document_number", documents);
                entry.set("avg_doc_length", avg_doc_length);
                let counted = || words.iter().map(|(count, word)| (&**word, count.0));
                if counted().any(|(word, _)| fits_a_line(word)) {
                    let lines = counted().filter(|(word, _)| fits_a_line(word));
                    entry.set("term_doc_freq_file", directory.add(&entry.name, "terms", lines)?);
                }
                let others = object(counted().filter(|(word, _)| !fits_a_line(word)));
                if !others.is_empty() {
                    entry.set("term_doc_freq_dict", others);
                }
                Ok(Lesson::Bm25 { documents, avg_doc_length, terms })
            }
            _ => unreachable!("what is gathered follows from the goal"),
        }
    }
}

fn normalizer(moments: &Moments, goal: Goal) -> Result<String, String> {
    let Moments { count, mean, squares, least, most } = *moments;
    let deviation = (squares / count as f64).sqrt();
    match goal {
        _ if count == 0 => Err(NO_VALUES.into()),
        _ if least == most => Err(format!("every value is {least}, which cannot be normalized")),
        Goal::Minmax => Ok(format!("method=minmax,min={least},max={most}")),
        _ if !deviation.is_normal() => Err("the values' spread is beyond a double".into()),
        _ => Ok(format!("method=zscore,mean={mean},standard_deviation={deviation}")),
    }
}

/// Numbers the words from 0, around the bucket that the feature keeps for unknown ones.
fn vocabulary(
    words: Vec<(Reverse<u64>, Box<str>)>,
    entry: &mut Entry,
    directory: &Directory,
) -> Result<(), String> {
    let unknown = entry.get(&[UNKNOWN_BUCKET]).and_then(|bucket| parse::integer(bucket).ok());
    let buckets = (0..).filter(|&bucket| Some(bucket as i64) != unknown);
    let numbered = words.iter().map(|(_, word)| &**word).zip(buckets);
    if words.iter().all(|(_, word)| fits_a_line(word)) && !entry.is_model("vocab_file") {
        entry.set("vocab_file", directory.add(&entry.name, "vocab", numbered)?);
    } else {
        entry.set("vocab_dict", object(numbered));
    }
    if unknown.is_none() {
        entry.set(UNKNOWN_BUCKET, words.len());
    }
    Ok(())
}

/// Whether every reader takes `WORD NUMBER` apart rightly. Other words go into the config itself.
fn fits_a_line(word: &str) -> bool {
    !word.is_empty()
        && !word.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}')
}

fn object<'w>(pairs: impl Iterator<Item = (&'w str, u64)>) -> Map<String, Value> {
    pairs.map(|(word, number)| (word.to_owned(), number.into())).collect()
}
