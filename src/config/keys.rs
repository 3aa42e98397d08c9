//! Reading the keys of one JSON object. A mistake is noted and reading goes on, so that one pass
//! finds them all.

use std::cell::RefCell;
use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::suggestion;
use crate::Problem;
use crate::resources::{Resource, Resources};

/// A key's description, from which it is read, checked for typos and documented.
#[derive(Debug)]
pub struct Key {
    /// Its spellings. If several are present, the first wins.
    pub names: &'static [&'static str],
    pub form: Form,
    pub required: bool,
    pub help: &'static str,
}

impl Key {
    pub const fn new(names: &'static [&'static str], form: Form, help: &'static str) -> Self {
        Self { names, form, required: false, help }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }
}

/// What kind of value a key takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Flag,
    Flags,
    /// An integer from 0.
    Count,
    Counts,
    Integer,
    Number,
    Numbers,
    Text,
    Texts,
    Character,
    File,
    Object,
    /// `DOMAIN:NAME`.
    Input,
    /// The same, or the bare word `ALL`.
    InputOrAll,
    Inputs,
    /// A list of features.
    Entries,
}

/// The mistakes and warnings found so far.
#[derive(Default)]
pub struct Problems {
    errors: RefCell<Vec<Problem>>,
    warnings: RefCell<Vec<Problem>>,
}

impl Problems {
    pub fn error(&self, problem: Problem) {
        self.errors.borrow_mut().push(problem);
    }

    pub fn warn(&self, problem: Problem) {
        self.warnings.borrow_mut().push(problem);
    }

    /// The errors and the warnings, each without repeats.
    pub fn take(&self) -> (Vec<Problem>, Vec<Problem>) {
        let distinct = |mut problems: Vec<Problem>| {
            let mut seen = std::collections::HashSet::new();
            problems.retain(|problem| seen.insert(problem.to_string()));
            problems
        };
        (distinct(self.errors.take()), distinct(self.warnings.take()))
    }
}

/// Every getter gives `None` for a key that is absent, null or wrong.
#[derive(Clone)]
pub struct Keys<'c> {
    pub json: &'c Value,
    pub problems: &'c Problems,
    feature: Option<String>,
    /// `None` if the feature is not needed, so that its files need not exist.
    pub resources: Option<&'c Resources>,
}

impl<'c> Keys<'c> {
    pub fn new(json: &'c Value, feature: Option<String>, problems: &'c Problems) -> Self {
        Self { json, problems, feature, resources: None }
    }

    fn find(&self, key: &Key) -> Option<(&'static str, &'c Value)> {
        let present = |&name| Some((name, self.json.get(name).filter(|value| !value.is_null())?));
        key.names.iter().find_map(present)
    }

    pub fn has(&self, key: &Key) -> bool {
        self.find(key).is_some()
    }

    /// The key as the file spells it.
    pub fn spelling(&self, key: &Key) -> &'static str {
        self.find(key).map_or(key.names[0], |(name, _)| name)
    }

    pub fn problem(&self, key: Option<&str>, message: impl Display) -> Problem {
        let (feature, key) = (self.feature.clone(), key.map(str::to_owned));
        Problem { feature, key, message: message.to_string() }
    }

    /// Notes a mistake in a key, and gives `None` for the caller to return.
    pub fn reject<T>(&self, key: &Key, message: impl Display) -> Option<T> {
        self.problems.error(self.problem(Some(self.spelling(key)), message));
        None
    }

    pub fn warn(&self, key: &Key, message: impl Display) {
        self.problems.warn(self.problem(Some(self.spelling(key)), message));
    }

    pub fn get<T>(
        &self,
        key: &Key,
        parse: impl FnOnce(&'c Value) -> Result<T, String>,
    ) -> Option<T> {
        match self.find(key).map(|(_, value)| parse(value)) {
            Some(Ok(parsed)) => Some(parsed),
            Some(Err(message)) => self.reject(key, message),
            None if key.required => self.reject(key, "this key is required"),
            None => None,
        }
    }

    pub fn flag(&self, key: &Key) -> Option<bool> {
        self.get(key, parse::flag)
    }

    pub fn count(&self, key: &Key) -> Option<usize> {
        self.get(key, parse::count)
    }

    pub fn integer(&self, key: &Key) -> Option<i64> {
        self.get(key, parse::integer)
    }

    pub fn number(&self, key: &Key) -> Option<f64> {
        self.get(key, parse::number)
    }

    pub fn text(&self, key: &Key) -> Option<String> {
        self.get(key, parse::text)
    }

    /// An empty text counts as absent.
    pub fn filled_text(&self, key: &Key) -> Option<String> {
        match self.text(key)? {
            text if !text.is_empty() => Some(text),
            _ if key.required => self.reject(key, "this key may not be empty"),
            _ => None,
        }
    }

    pub fn character(&self, key: &Key) -> Option<char> {
        let text = self.filled_text(key)?;
        text.parse().ok().or_else(|| self.reject(key, format!("{text:?} is not one character")))
    }

    /// One of several words, in any case.
    pub fn choice<T: Copy>(&self, key: &Key, choices: &[(&str, T)]) -> Option<T> {
        let word = self.text(key)?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word));
        chosen.map(|&(_, choice)| choice).or_else(|| {
            let names = choices.iter().map(|&(name, _)| name).filter(|name| !name.is_empty());
            let hint = suggestion(&word, names.clone()).unwrap_or_else(|| {
                format!("; use one of {}", names.collect::<Vec<_>>().join(", "))
            });
            self.reject(key, format!("unknown value `{word}`{hint}"))
        })
    }

    /// A list, or one bare item.
    pub fn list<T>(&self, key: &Key, item: impl Fn(&Value) -> Result<T, String>) -> Option<Vec<T>> {
        self.get(key, |value| match value {
            Value::Array(items) => items.iter().map(item).collect(),
            one => Ok(vec![item(one)?]),
        })
    }

    pub fn object<T>(
        &self,
        key: &Key,
        item: impl Fn(&Value) -> Result<T, String>,
    ) -> Option<Vec<(String, T)>> {
        self.get(key, |value| {
            let entries = value.as_object().ok_or_else(|| parse::expected("an object", value))?;
            let entry = |(name, value): (&String, _)| match item(value) {
                Ok(parsed) => Ok((name.clone(), parsed)),
                Err(message) => Err(format!("at {name:?}: {message}")),
            };
            entries.iter().map(entry).collect()
        })
    }

    /// What `parse` makes of the file that the key names, shared with other features.
    pub fn file<T: Resource>(
        &self,
        key: &Key,
        parse: impl FnOnce(Bytes) -> Result<T, String>,
    ) -> Option<Arc<T>> {
        let name = self.filled_text(key)?;
        self.resources?.load(&name, parse).map_or_else(|message| self.reject(key, message), Some)
    }
}

/// JSON values as the types that keys take. Numbers and booleans may be quoted.
pub mod parse {
    use serde_json::Value;

    pub fn expected(what: &str, found: &Value) -> String {
        let found = found.to_string();
        let shown: String = found.chars().take(60).collect();
        format!(
            "expected {what}, found {shown}{}",
            if shown.len() < found.len() { "..." } else { "" }
        )
    }

    pub fn text(value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(expected("a string", value)),
        }
    }

    pub fn flag(value: &Value) -> Result<bool, String> {
        let word = text(value).unwrap_or_default().to_ascii_lowercase();
        word.parse().map_err(|_| expected("true or false", value))
    }

    pub fn number(value: &Value) -> Result<f64, String> {
        let quoted = || value.as_str()?.trim().parse().ok();
        value.as_f64().or_else(quoted).ok_or_else(|| expected("a number", value))
    }

    pub fn integer(value: &Value) -> Result<i64, String> {
        let exact = text(value).ok().and_then(|text| text.trim().parse().ok());
        let is_whole = |n: &f64| n.fract() == 0.0 && n.abs() < crate::column::number::EXACT_LIMIT;
        let whole = || number(value).ok().filter(is_whole).map(|number| number as i64);
        exact.or_else(whole).ok_or_else(|| expected("an integer of at most 63 bits", value))
    }

    pub fn count(value: &Value) -> Result<usize, String> {
        integer(value)?.try_into().map_err(|_| expected("an integer from 0", value))
    }

    /// A word of a vocabulary. A number is spelled as a feature would spell it.
    pub fn word(value: &Value) -> Result<String, String> {
        let Some(float) = value.as_f64().filter(|_| value.is_f64()) else { return text(value) };
        let mut word = String::new();
        crate::column::number::write_float(&mut word, float, false);
        Ok(word)
    }
}
