//! One feature's entry: its name, its place in a group, and the keys that every operator has.

use serde_json::Value;

use super::{FEATURES, Form, Key, Keys, misspelt_keys, parse};
use crate::column::ValueType;

const FEATURE_NAME: Key =
    Key::new(&["feature_name"], Form::Text, "The name of the output column.").required();
pub const FEATURE_TYPE: Key = Key::new(&["feature_type"], Form::Text, "The operator.").required();
const VALUE_TYPE: Key = Key::new(
    &["value_type"],
    Form::Text,
    "The type before binning: `string`, `float`, `double`, `int32` or `int64`, in any case.",
);
pub const VALUE_DIMENSION: Key = Key::new(
    &["value_dimension", "value_dim"],
    Form::Count,
    "How many values to keep. 1 gives a scalar column, and 0 keeps all.",
);
const DEFAULT_VALUE: Key = Key::new(
    &["default_value"],
    Form::Text,
    "The result where there is none. It is binned, but neither normalized nor prefixed.",
);
const SEPARATOR: Key = Key::new(
    &["separator"],
    Form::Character,
    "A character that splits text into values, as U+001D always does.",
);
const NEED_PREFIX: Key = Key::new(
    &["need_prefix", "needPrefix"],
    Form::Flag,
    "Puts the feature's name and `_` before each text value.",
);
const STUB_TYPE: Key = Key::new(
    &["stub_type"],
    Form::Flag,
    "Other features can read this one, but it is not written.",
);
pub const COMMON_KEYS: &[&Key] = &[
    &FEATURE_NAME,
    &FEATURE_TYPE,
    &VALUE_TYPE,
    &VALUE_DIMENSION,
    &DEFAULT_VALUE,
    &SEPARATOR,
    &NEED_PREFIX,
    &STUB_TYPE,
];

const IS_SEQUENCE: Key =
    Key::new(&["is_sequence"], Form::Flag, "Applies the operator to each element of a sequence.");
const SEQUENCE_LENGTH: Key = Key::new(
    &["sequence_length"],
    Form::Count,
    "How many of the first elements to keep; 0 keeps all.",
);
const SEQUENCE_DELIM: Key =
    Key::new(&["sequence_delim"], Form::Text, "What stands between elements; `;` by default.");
pub const SEQUENCE_FIELDS: Key = Key::new(
    &["sequence_fields"],
    Form::Texts,
    "The inputs that are sequences. By default the only input, or else those from `item:`.",
);
pub const SEQUENCE_KEYS: &[&Key] =
    &[&IS_SEQUENCE, &SEQUENCE_LENGTH, &SEQUENCE_DELIM, &SEQUENCE_FIELDS];

const SEQUENCE_NAME: Key = Key::new(
    &["sequence_name"],
    Form::Text,
    "With `__`, it goes before the names of the group's features and sequence inputs.",
)
.required();
const SEQUENCE_COLUMN: Key = Key::new(
    &["sequence_column"],
    Form::Text,
    "The packed column, in which each element lists its attributes; `sequence_name` by default.",
);
const ATTRIBUTE_DELIM: Key = Key::new(
    &["attribute_delim"],
    Form::Text,
    "What stands between the attributes of a packed element; `#` by default.",
);
pub const GROUP_KEYS: &[&Key] = &[
    &SEQUENCE_NAME,
    &FEATURES,
    &SEQUENCE_LENGTH,
    &SEQUENCE_DELIM,
    &DEFAULT_VALUE,
    &SEQUENCE_COLUMN,
    &ATTRIBUTE_DELIM,
];

const VALUE_TYPES: &[(&str, ValueType)] = &[
    ("string", ValueType::String),
    ("float", ValueType::Float),
    ("double", ValueType::Double),
    ("int32", ValueType::Int32),
    ("int64", ValueType::Int64),
    ("float32", ValueType::Float),
    ("float64", ValueType::Double),
    ("int", ValueType::Int32),
    ("integer", ValueType::Int64),
    ("bigint", ValueType::Int64),
    ("long", ValueType::Int64),
];

pub struct Entry<'c> {
    /// The output name, which in a group starts with the group's.
    pub name: String,
    pub own_name: String,
    /// The `feature_type`, less any `sequence_` before it.
    pub kind: Option<String>,
    pub keys: Keys<'c>,
    /// The keys of the group that it is in.
    group: Option<Keys<'c>>,
    has_sequence_type: bool,
}

/// The keys that every operator has. `None` leaves the choice to the operator.
#[derive(Debug, Clone)]
pub struct Common {
    pub value_type: Option<ValueType>,
    pub dimension: Option<usize>,
    /// Empty if there is none.
    pub default: String,
    pub separator: char,
    pub need_prefix: Option<bool>,
    pub stub: bool,
}

#[derive(Debug, Clone)]
pub struct Sequence {
    /// How many elements are kept.
    pub limit: usize,
    pub delimiter: String,
    pub fields: Option<Vec<String>>,
    pub group: Option<Group>,
}

#[derive(Debug, Clone)]
pub struct Group {
    pub name: String,
    pub packed_column: String,
    pub attribute_delimiter: String,
}

impl Group {
    /// The full name of one of the group's features or columns.
    pub fn member(&self, name: &str) -> String {
        format!("{}__{name}", self.name)
    }
}

impl<'c> Entry<'c> {
    /// The features of a config in file order, with those of a group in its place.
    pub(super) fn unfold(top: &Keys<'c>) -> Vec<Self> {
        if !top.has(&FEATURES) {
            let why = "the top level has no such list; is this a trainer's config and not FG's?";
            top.reject::<()>(&FEATURES, why);
        }
        let mut entries = Vec::new();
        for (position, json) in members(top).iter().enumerate() {
            let place = format!("features[{position}]");
            if !is_group(json) {
                entries.extend(Self::new(json, place, None, top));
                continue;
            }
            let name = json["sequence_name"].as_str().filter(|name| !name.is_empty());
            let group =
                Keys::new(json, Some(name.map_or(place.clone(), str::to_owned)), top.problems);
            misspelt_keys(&group, GROUP_KEYS, &[]).into_iter().for_each(|t| top.problems.error(t));
            if !group.has(&FEATURES) {
                group.reject::<()>(&FEATURES, "this key is required");
            }
            for (position, json) in members(&group).iter().enumerate() {
                let place = format!("{place}.features[{position}]");
                entries.extend(Self::new(json, place, Some(&group), top));
            }
        }
        entries
    }

    fn new(
        json: &'c Value,
        place: String,
        group: Option<&Keys<'c>>,
        top: &Keys<'c>,
    ) -> Option<Self> {
        let unnamed = Keys::new(json, Some(place.clone()), top.problems);
        if !json.is_object() || is_group(json) {
            let nested = || "a group cannot hold another group".to_owned();
            let message =
                if json.is_object() { nested() } else { parse::expected("an object", json) };
            top.problems.error(unnamed.problem(None, message));
            return None;
        }
        let own_name = unnamed.filled_text(&FEATURE_NAME);
        let name = match (group.and_then(|group| group.filled_text(&SEQUENCE_NAME)), &own_name) {
            (Some(group), Some(own)) => format!("{group}__{own}"),
            (None, Some(own)) => own.clone(),
            (_, None) => place,
        };
        let keys = Keys::new(json, Some(name.clone()), top.problems);
        let written_kind = keys.text(&FEATURE_TYPE);
        let plain_kind = written_kind.as_ref().and_then(|kind| kind.strip_prefix("sequence_"));
        Some(Self {
            name,
            own_name: own_name.unwrap_or_default(),
            has_sequence_type: plain_kind.is_some(),
            kind: plain_kind.map(str::to_owned).or(written_kind),
            keys,
            group: group.cloned(),
        })
    }

    /// Where a key that a group may hand down is to be read. A null default says that there is none.
    fn holder(&self, key: &Key) -> &Keys<'c> {
        let has_own = self.keys.has(key)
            || (key.names == DEFAULT_VALUE.names && self.keys.json.get(key.names[0]).is_some());
        self.group.as_ref().filter(|_| !has_own).unwrap_or(&self.keys)
    }

    pub fn common(&self, default_separator: char) -> Common {
        let keys = &self.keys;
        Common {
            value_type: keys.choice(&VALUE_TYPE, VALUE_TYPES),
            dimension: keys.count(&VALUE_DIMENSION),
            default: self.holder(&DEFAULT_VALUE).text(&DEFAULT_VALUE).unwrap_or_default(),
            separator: keys.character(&SEPARATOR).unwrap_or(default_separator),
            need_prefix: keys.flag(&NEED_PREFIX),
            stub: keys.flag(&STUB_TYPE).unwrap_or(false),
        }
    }

    /// Whether the entry is written in one of the three forms of a sequence.
    pub fn is_sequence(&self) -> bool {
        self.keys.flag(&IS_SEQUENCE).unwrap_or(false)
            || self.has_sequence_type
            || self.group.is_some()
    }

    /// TorchEasyRec marks a mask over a sequence by these two keys alone.
    pub fn has_sequence_keys(&self) -> bool {
        self.keys.has(&SEQUENCE_LENGTH) && self.keys.has(&SEQUENCE_DELIM)
    }

    pub fn warn_of_sequence_keys(&self) {
        for key in [&SEQUENCE_LENGTH, &SEQUENCE_DELIM].into_iter().filter(|key| self.keys.has(key))
        {
            self.keys
                .warn(key, "it has no effect, as the feature is not a sequence; set `is_sequence`");
        }
    }

    pub fn sequence(&self) -> Sequence {
        let length = self.holder(&SEQUENCE_LENGTH).count(&SEQUENCE_LENGTH);
        let delimiter = self.holder(&SEQUENCE_DELIM).filled_text(&SEQUENCE_DELIM);
        let group = self.group.as_ref().map(|keys| {
            let name = keys.filled_text(&SEQUENCE_NAME).unwrap_or_default();
            Group {
                packed_column: keys.filled_text(&SEQUENCE_COLUMN).unwrap_or_else(|| name.clone()),
                attribute_delimiter: keys
                    .filled_text(&ATTRIBUTE_DELIM)
                    .unwrap_or_else(|| "#".into()),
                name,
            }
        });
        Sequence {
            limit: length.filter(|&length| length > 0).unwrap_or(usize::MAX),
            delimiter: delimiter.unwrap_or_else(|| ";".into()),
            fields: self
                .keys
                .list(&SEQUENCE_FIELDS, parse::text)
                .filter(|fields| !fields.is_empty()),
            group,
        }
    }
}

fn is_group(json: &Value) -> bool {
    match json["feature_type"].as_str() {
        Some(kind) => kind == "sequence_feature",
        None => json.get("sequence_name").is_some() || json.get("features").is_some(),
    }
}

fn members<'c>(keys: &Keys<'c>) -> &'c [Value] {
    let filled = |value: &'c Value| match value.as_array() {
        Some(list) if !list.is_empty() => Ok(list.as_slice()),
        _ => Err(parse::expected("a list of one or more features", value)),
    };
    keys.get(&FEATURES, filled).unwrap_or_default()
}
