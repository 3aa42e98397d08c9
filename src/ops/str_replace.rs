//! `str_replace_feature`.

use aho_corasick::{AhoCorasick, MatchKind};
use bytes::Bytes;
use hashbrown::HashMap;

use super::texts::{self, Rewrite};
use super::{Built, Example, INPUT, Operator, Scope, Setup};
use crate::column::scan::lines;
use crate::config::{Form, Key, parse};
use crate::resources::{self, Resource};

const REPLACEMENTS: Key = Key::new(
    &["replacements"],
    Form::Object,
    "From old text to new. It wins over the file. One of the two is required.",
);
const REPLACE_FILE: Key = Key::new(
    &["replace_file"],
    Form::File,
    "On each line an old text, a tab and the new text, not trimmed. An old text alone is removed.",
);

pub const OPERATOR: Operator = Operator {
    name: "str_replace_feature",
    help: "Replaces fixed texts in a text, or in each text of a list. Where several match, the leftmost wins, and \
           of those the longest. New text is never replaced in its turn. By default a list \
           of strings.",
    inputs: &[&INPUT],
    keys: &[&REPLACEMENTS, &REPLACE_FILE],
    examples: &[Example {
        keys: r#"{"expression": "user:query", "replacements": {"tee": "t-shirt", "teen": "youth"}, "value_dimension": 1}"#,
        row: r#"{"query": "teen tee"}"#,
        result: r#""youth t-shirt""#,
    }],
    scope: Scope::Elements,
    build,
};

struct Replacer {
    old: AhoCorasick,
    /// The new texts one after another, and where each starts and the last ends.
    new: String,
    starts: Vec<usize>,
}

/// A `replace_file` that has been checked.
struct PairFile(Bytes);

impl PairFile {
    fn check(bytes: Bytes) -> Result<Self, String> {
        let faulty = lines(resources::text(&bytes)?).position(|line| line.starts_with('\t'));
        faulty.map_or(Ok(Self(bytes)), |at| Err(format!("line {} has no old text", at + 1)))
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        lines(resources::text(&self.0).unwrap_or_default()).filter_map(|line| {
            line.split_once('\t').or((!line.trim_ascii().is_empty()).then_some((line, "")))
        })
    }
}

impl Resource for PairFile {
    /// That of the automaton that is built from it.
    fn memory(&self) -> usize {
        16 * self.0.len()
    }
}

fn build(setup: &Setup) -> Option<Built> {
    let keys = setup.keys;
    let file = keys.file(&REPLACE_FILE, PairFile::check);
    let listed = keys.object(&REPLACEMENTS, parse::text).unwrap_or_default();
    if !keys.has(&REPLACEMENTS) && keys.filled_text(&REPLACE_FILE).is_none() {
        return keys.reject(&REPLACEMENTS, "this key or `replace_file` is required");
    }
    if listed.iter().any(|(old, _)| old.is_empty()) {
        return keys.reject(&REPLACEMENTS, "an old text may not be empty");
    }
    let listed = listed.iter().map(|(old, new)| (old.as_str(), new.as_str()));
    let pairs: HashMap<_, _> = file.iter().flat_map(|file| file.pairs()).chain(listed).collect();
    let old = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(pairs.keys());
    let old = old.map_or_else(|why| keys.reject(&REPLACE_FILE, why), Some)?;
    let (mut new, mut starts) = (String::new(), vec![0]);
    for text in pairs.values() {
        new.push_str(text);
        starts.push(new.len());
    }
    Some(texts::rewriter(Replacer { old, new, starts }, setup, 0))
}

impl Rewrite for Replacer {
    type Scratch = ();

    fn scratch(&self) {}

    fn rewrite(&self, text: &str, _: &mut (), output: &mut String, room: usize) {
        let mut copied = 0;
        for found in self.old.find_iter(text) {
            let pair = found.pattern().as_usize();
            output.push_str(&text[copied..found.start()]);
            output.push_str(&self.new[self.starts[pair]..self.starts[pair + 1]]);
            copied = found.end();
            if output.len() > room {
                return;
            }
        }
        output.push_str(&text[copied..]);
    }
}
