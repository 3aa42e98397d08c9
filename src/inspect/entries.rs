//! A config's features as JSON, for the commands that run a variant of it.

use serde_json::{Map, Value};

use crate::Config;
use crate::resources::Origin;

/// One feature's keys.
pub struct Entry<'j> {
    /// The output name.
    pub name: String,
    pub in_group: bool,
    pub keys: &'j mut Map<String, Value>,
}

/// In a config that loads, these match [`Pipeline::features`](crate::Pipeline::features) one to one.
pub fn entries(config: &mut Value) -> Vec<Entry<'_>> {
    let mut found = Vec::new();
    for json in members(config) {
        if json["feature_type"].as_str().is_none_or(|kind| kind == "sequence_feature") {
            let group = format!("{}__", text(&json["sequence_name"]));
            found.extend(members(json).filter_map(|json| Entry::new(json, &group)));
        } else {
            found.extend(Entry::new(json, ""));
        }
    }
    found
}

fn members(json: &mut Value) -> impl Iterator<Item = &mut Value> {
    json.get_mut("features").and_then(Value::as_array_mut).into_iter().flatten()
}

fn text(value: &Value) -> String {
    crate::config::parse::text(value).unwrap_or_default()
}

impl<'j> Entry<'j> {
    fn new(json: &'j mut Value, group: &str) -> Option<Self> {
        let name = format!("{group}{}", text(&json["feature_name"]));
        Some(Self { name, in_group: !group.is_empty(), keys: json.as_object_mut()? })
    }

    /// The value of the first of these spellings that is present.
    pub fn get(&self, spellings: &[&str]) -> Option<&Value> {
        spellings.iter().find_map(|&key| self.keys.get(key).filter(|value| !value.is_null()))
    }

    /// Empty if the key is absent.
    pub fn text(&self, spellings: &[&str]) -> String {
        self.get(spellings).map(text).unwrap_or_default()
    }

    /// Whether the key holds anything: to FG an empty text, list or object, or a size of 0, is absent.
    pub fn has(&self, key: &str) -> bool {
        self.get(&[key]).is_some_and(|value| match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(items) => !items.is_empty(),
            other => !matches!(text(other).as_str(), "" | "0"),
        })
    }

    /// The `feature_type`, less any `sequence_` before it.
    pub fn kind(&self) -> String {
        self.text(&["feature_type"]).trim_start_matches("sequence_").to_owned()
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.keys.insert(key.to_owned(), value.into());
    }
}

/// The config with no reserves, and with all but the features at the `written` positions as stubs,
/// so that only the columns and files of those are needed.
pub fn narrowed(config: &Config, written: impl Fn(usize) -> bool) -> Config {
    let mut json = config.json().clone();
    for (at, mut entry) in entries(&mut json).into_iter().enumerate() {
        entry.set("stub_type", !written(at));
    }
    json.as_object_mut().map(|top| top.remove("reserves"));
    match config.origin().clone() {
        Origin::Directory(directory) => Config::from_json(json).with_directory(directory),
        Origin::Memory(files) => Config::from_json(json).with_files(files),
    }
}
