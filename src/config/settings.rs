//! Settings, resolved once so that no worker hashes differently from another.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Problems, suggestion};
use crate::Problem;
use crate::column::Dialect;

/// Every setting, with its default.
const DEFAULTS: [(&str, &str); 12] = [
    ("USE_FARM_HASH_TO_BUCKETIZE", "false"),
    ("USE_CITY_HASH_TO_BUCKETIZE", "false"),
    ("USE_MULTIPLICATIVE_HASH", "false"),
    ("ON_BAD_VALUE", "fail"),
    ("DISABLE_STRING_TRIM", "false"),
    ("DISABLE_FG_PRECISION", "false"),
    ("IGNORE_CUSTOM_OP_EXCEPTION", "false"),
    ("MONITOR_CUSTOM_OP_EVERY_N_SECONDS", "0"),
    ("FEATURE_OPERATOR_DIR", ""),
    ("MERGED_VALUE_SEP", "\\u0003"),
    ("MERGED_SEQUENCE_SEP", "\\u0003"),
    ("MERGED_ELEMENT_SEP", "\\u0004"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HashFunction {
    /// libstdc++'s `std::hash`.
    Standard,
    Farm,
    City,
}

/// The settings in force: the caller's, then the file's, then the environment's.
#[derive(Debug, Clone)]
pub struct Settings {
    values: BTreeMap<&'static str, String>,
    pub(crate) hash: HashFunction,
    pub(crate) dialect: Dialect,
    pub(crate) bad_values_fail: bool,
    pub(crate) ignore_operator_failures: bool,
    pub(crate) operator_directory: Option<PathBuf>,
    /// Between values, between elements, and between the values of an element.
    pub(crate) merged_separators: [String; 3],
}

impl Settings {
    pub(crate) fn resolve(
        overrides: &[(String, String)],
        in_file: &[(String, String)],
        problems: &Problems,
    ) -> Self {
        let reject = |name: &str, message: String| {
            problems.error(Problem { feature: None, key: Some(name.to_owned()), message });
        };
        let environment = |(name, default): (&'static str, &str)| {
            let set = std::env::var(name).ok().filter(|value| !value.is_empty());
            (name, set.unwrap_or_else(|| default.to_owned()))
        };
        let mut values = BTreeMap::from(DEFAULTS.map(environment));
        for (name, value) in in_file.iter().chain(overrides) {
            match values.get_mut(name.as_str()) {
                Some(slot) => slot.clone_from(value),
                None => {
                    let hint = suggestion(&name.to_uppercase(), values.keys().copied());
                    reject(name, format!("unknown setting{}", hint.unwrap_or_default()));
                }
            }
        }
        let either = |name: &str, yes: &[&str], no: &[&str]| {
            let value = values[name].to_ascii_lowercase();
            if !yes.contains(&&*value) && !no.contains(&&*value) {
                reject(name, format!("expected {} or {}, found `{}`", yes[0], no[0], values[name]));
            }
            yes.contains(&&*value)
        };
        let flag = |name| either(name, &["true", "1"], &["false", "0"]);
        if flag("USE_MULTIPLICATIVE_HASH") {
            let why =
                "not supported: its formula is unpublished, and a guess would give wrong buckets";
            reject("USE_MULTIPLICATIVE_HASH", why.into());
        }
        let separator = |name| {
            unescape(&values[name]).filter(|text| !text.is_empty()).unwrap_or_else(|| {
                reject(
                    name,
                    format!("expected a separator like ; or \\u001d, found `{}`", values[name]),
                );
                String::new()
            })
        };
        let directory = &values["FEATURE_OPERATOR_DIR"];
        Self {
            hash: match (flag("USE_FARM_HASH_TO_BUCKETIZE"), flag("USE_CITY_HASH_TO_BUCKETIZE")) {
                (true, _) => HashFunction::Farm,
                (false, true) => HashFunction::City,
                (false, false) => HashFunction::Standard,
            },
            dialect: Dialect {
                trim: !flag("DISABLE_STRING_TRIM"),
                round: !flag("DISABLE_FG_PRECISION"),
            },
            bad_values_fail: either("ON_BAD_VALUE", &["fail"], &["default"]),
            ignore_operator_failures: flag("IGNORE_CUSTOM_OP_EXCEPTION"),
            operator_directory: (!directory.is_empty()).then(|| directory.into()),
            merged_separators: ["MERGED_VALUE_SEP", "MERGED_SEQUENCE_SEP", "MERGED_ELEMENT_SEP"]
                .map(separator),
            values,
        }
    }

    /// Every setting and its value. Passed to another pipeline, they leave nothing to its environment.
    pub fn pairs(&self) -> Vec<(String, String)> {
        self.values.iter().map(|(&name, value)| (name.to_owned(), value.clone())).collect()
    }
}

impl serde::Serialize for Settings {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.values.serialize(serializer)
    }
}

/// Replaces each `\uXXXX`, as a shell makes control characters hard to type.
fn unescape(text: &str) -> Option<String> {
    let mut parts = text.split("\\u");
    let mut result = parts.next()?.to_owned();
    for part in parts {
        let (digits, rest) = part.split_at_checked(4)?;
        result.push(char::from_u32(u32::from_str_radix(digits, 16).ok()?)?);
        result.push_str(rest);
    }
    Some(result)
}
