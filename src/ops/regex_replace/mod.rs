//! `regex_replace_feature`, and PyFG's custom operator `RegexReplace`.

mod re2;

use regex::{CaptureLocations, Regex, RegexBuilder};

use super::texts::{self, Rewrite};
use super::{Built, Example, INPUT, Operator, Scope, Setup};
use crate::column::Want;
use crate::config::{Form, Key, Keys, parse};

const PATTERN: Key = Key::new(
    &["regex_pattern", "regex_patten"],
    Form::Texts,
    "A pattern, or a list of alternatives, whose groups are numbered across the list.",
)
.required();
const REPLACEMENT: Key = Key::new(
    &["replacement"],
    Form::Text,
    "Empty by default. `\\1` to `\\9` are groups, `\\0` is the match and `\\\\` a backslash; `$` is ordinary.",
);
const REPLACE_ALL: Key =
    Key::new(&["replace_all"], Form::Flag, "True by default; false replaces the first match only.");
const ICASE: Key = Key::new(&["icase"], Form::Flag, "Ignores case.");

pub const OPERATOR: Operator = Operator {
    name: "regex_replace_feature",
    help: "Replaces the matches of a pattern in a text, or in each text of a list. The syntax is \
           [RE2's](https://github.com/google/re2/wiki/Syntax): `\\d`, `\\w`, `\\s` and `\\b` know only ASCII, and \
           there is no look-around. In a sequence, an element is split into values first. By default a list of \
           strings.",
    inputs: &[&INPUT],
    keys: &[&PATTERN, &REPLACEMENT, &REPLACE_ALL, &ICASE],
    examples: &[Example {
        keys: r#"{"expression": "item:title", "regex_pattern": "(\\d+) ?gb", "replacement": "\\1G", "icase": true, "value_dimension": 1}"#,
        row: r#"{"title": "phone 8 GB 256gb"}"#,
        result: r#""phone 8G 256G""#,
    }],
    scope: Scope::Elements,
    build,
};

pub const OFFICIAL: Operator = Operator {
    name: "RegexReplace",
    help: "The same as `regex_replace_feature`.",
    examples: &[Example {
        keys: r#"{"expression": ["item:path"], "regex_pattern": ["\\|", "/"], "replacement": " "}"#,
        row: r#"{"path": "home|garden/tools"}"#,
        result: r#"["home garden tools"]"#,
    }],
    ..OPERATOR
};

struct Replacer {
    regex: Regex,
    /// The replacement: texts, each followed by a group, and then `tail`.
    parts: Vec<(String, usize)>,
    tail: String,
    all: bool,
}

fn build(setup: &Setup) -> Option<Built> {
    let keys = setup.keys;
    let (regex, all) = (compile(keys), keys.flag(&REPLACE_ALL).unwrap_or(true));
    let replacement = keys.text(&REPLACEMENT).unwrap_or_default();
    let groups = regex.as_ref().map_or(usize::MAX, Regex::captures_len);
    let (parts, tail) = template(&replacement, groups)
        .map_or_else(|why| keys.reject(&REPLACEMENT, format!("`{replacement}`: {why}")), Some)?;
    let mut built = texts::rewriter(Replacer { regex: regex?, parts, tail, all }, setup, 0);
    if setup.sequence.is_some() {
        built.signature.reads = vec![setup.values(Want::Text)];
    }
    Some(built)
}

fn compile(keys: &Keys) -> Option<Regex> {
    let ignores_case = keys.flag(&ICASE).unwrap_or(false);
    let patterns = keys.list(&PATTERN, parse::text)?;
    if patterns.is_empty() {
        return keys.reject(&PATTERN, "the list has no pattern");
    }
    let alternative = |pattern: &String| match re2::translate(pattern) {
        Ok(translated) => Some(format!("(?:{translated})")),
        Err(why) => keys.reject(&PATTERN, format!("`{pattern}`: {why}")),
    };
    let alternatives: Vec<_> = patterns.iter().map(alternative).collect();
    let whole = alternatives.into_iter().collect::<Option<Vec<_>>>()?.join("|");
    RegexBuilder::new(&whole).case_insensitive(ignores_case).build().ok().or_else(|| {
        let why = re2::check(&whole).err().unwrap_or_else(|| "it is too large".into());
        keys.reject(&PATTERN, format!("`{}`: {why}", patterns.join("|")))
    })
}

/// Takes a replacement apart. The whole match counts among the `groups`.
fn template(mut rest: &str, groups: usize) -> Result<(Vec<(String, usize)>, String), String> {
    let (mut parts, mut text) = (Vec::new(), String::new());
    while let Some((before, after)) = rest.split_once('\\') {
        text.push_str(before);
        match after.bytes().next() {
            Some(b'\\') => text.push('\\'),
            Some(digit @ b'0'..=b'9') => match usize::from(digit - b'0') {
                group if group < groups => parts.push((std::mem::take(&mut text), group)),
                group => return Err(format!("the pattern has no group {group}")),
            },
            _ => return Err("a backslash must be followed by a digit or another backslash".into()),
        }
        rest = &after[1..];
    }
    Ok((parts, text + rest))
}

impl Rewrite for Replacer {
    type Scratch = CaptureLocations;

    fn scratch(&self) -> CaptureLocations {
        self.regex.capture_locations()
    }

    fn rewrite(&self, text: &str, groups: &mut CaptureLocations, output: &mut String, room: usize) {
        let (mut from, mut last_end) = (0, None);
        while from <= text.len() && output.len() <= room {
            let found = match self.parts.is_empty() {
                true => self.regex.find_at(text, from),
                false => self.regex.captures_read_at(groups, text, from),
            };
            let Some(found) = found else { break };
            // As in RE2, a match of nothing does not count where the last match ended.
            if last_end == Some(found.end()) {
                from += text[from..].chars().next().map_or(1, char::len_utf8);
                continue;
            }
            output.push_str(&text[last_end.unwrap_or(0)..found.start()]);
            for (before, group) in &self.parts {
                if output.len() <= room {
                    output.push_str(before);
                    output
                        .push_str(groups.get(*group).map_or("", |(start, end)| &text[start..end]));
                }
            }
            output.push_str(&self.tail);
            last_end = Some(found.end());
            from = if self.all { found.end() } else { usize::MAX };
        }
        output.push_str(&text[last_end.unwrap_or(0)..]);
    }
}
