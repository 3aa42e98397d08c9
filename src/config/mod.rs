//! The structure of `fg.json`: its top level, the keys that all features share, and the settings.

mod entry;
mod keys;
mod settings;
mod source;
mod typos;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde_json::Value;

#[cfg(test)]
pub use entry::GROUP_KEYS;
pub use entry::{
    COMMON_KEYS, Common, Entry, FEATURE_TYPE, SEQUENCE_FIELDS, SEQUENCE_KEYS, Sequence,
    VALUE_DIMENSION,
};
pub use keys::{Form, Key, Keys, Problems, parse};
pub use settings::{HashFunction, Settings};
pub use source::{Domain, Source};
pub use typos::{misspelt_keys, suggestion};

use crate::column::GROUP_SEPARATOR;
use crate::resources::{self, Origin};
use crate::{Error, Result};

const FEATURES: Key = Key::new(&["features"], Form::Entries, "The features and sequence groups.");
const RESERVES: Key = Key::new(
    &["reserves"],
    Form::Texts,
    "Input columns that are copied to the output as they are.",
);
const INPUT_ALIAS: Key = Key::new(
    &["input_alias"],
    Form::Object,
    "For a name that features use, the input column that it stands for.",
);
const SETTINGS: Key = Key::new(&["settings"], Form::Object, "Settings, by their names.");
const MULTI_VAL_SEP: Key = Key::new(
    &["multi_val_sep"],
    Form::Character,
    "The default `separator` of every feature. It also separates the entries of a lookup's map.",
);
pub const TOP_KEYS: &[&Key] = &[&FEATURES, &RESERVES, &INPUT_ALIAS, &SETTINGS, &MULTI_VAL_SEP];

/// An `fg.json`, and where the files that it names are.
///
/// Loading checks the JSON syntax only. [`Pipeline::new`](crate::Pipeline::new) reports all other
/// mistakes together.
#[derive(Debug, Clone)]
pub struct Config {
    json: Value,
    origin: Origin,
}

impl Config {
    /// Reads an `fg.json`. The files that it names are looked for beside it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::file(path, cause))?;
        let text = resources::text(&bytes).map_err(|cause| Error::file(path, cause))?;
        let json = serde_json::from_str(text)
            .map_err(|cause| Error::file(path, format!("not valid JSON: {cause}")))?;
        Ok(Self::from_json(json).with_directory(path.parent().unwrap_or(path)))
    }

    /// Takes a parsed `fg.json`. The files that it names are looked for in the working directory.
    pub fn from_json(json: Value) -> Self {
        Self { json, origin: Origin::Directory(PathBuf::new()) }
    }

    /// Looks for the files that the config names in this directory.
    pub fn with_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { origin: Origin::Directory(directory.into()), ..self }
    }

    /// Supplies the contents of the files that the config names, so that none is read from disk.
    pub fn with_files(self, files: impl IntoIterator<Item = (String, Bytes)>) -> Self {
        Self { origin: Origin::Memory(files.into_iter().collect()), ..self }
    }

    /// The config as it was written.
    pub fn json(&self) -> &Value {
        &self.json
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }
}

/// The top level of a config, with its groups unfolded.
pub struct Outline<'c> {
    pub entries: Vec<Entry<'c>>,
    pub reserves: Vec<String>,
    pub aliases: HashMap<String, String>,
    pub settings: Settings,
    /// The default `separator`.
    pub separator: char,
}

impl<'c> Outline<'c> {
    /// `overrides` are settings that win over the file's.
    pub fn read(
        config: &'c Config,
        overrides: &[(String, String)],
        problems: &'c Problems,
    ) -> Self {
        let keys = Keys::new(&config.json, None, problems);
        misspelt_keys(&keys, TOP_KEYS, &[]).into_iter().for_each(|typo| problems.error(typo));
        let texts = |key| keys.object(key, parse::text).unwrap_or_default();
        Self {
            settings: Settings::resolve(overrides, &texts(&SETTINGS), problems),
            separator: keys.character(&MULTI_VAL_SEP).unwrap_or(GROUP_SEPARATOR),
            entries: Entry::unfold(&keys),
            reserves: keys.list(&RESERVES, parse::text).unwrap_or_default(),
            aliases: texts(&INPUT_ALIAS).into_iter().collect(),
        }
    }
}
