//! Partitions by name, and the choice among them.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// How Hive and Spark write a null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const SUGGESTIONS: usize = 6;

/// A partition as its directories spell it, such as `ds=1/hh=02`. A table with none has one, unnamed.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition(Vec<String>);

fn decode(escaped: &str) -> String {
    percent_decode_str(escaped).decode_utf8().map_or_else(|_| escaped.to_owned(), String::from)
}

impl Partition {
    /// The partition in the directory `name` below this one, if that is a `key=value`.
    pub fn below(&self, name: &str) -> Option<Self> {
        let is_level = name.split_once('=').is_some_and(|(key, _)| !key.is_empty());
        is_level.then(|| Self(self.0.iter().cloned().chain([name.to_owned()]).collect()))
    }

    pub fn is_unnamed(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one is the other, or holds it.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own == other)
    }

    /// Its directory in a table.
    pub fn within(&self, table: &Path) -> PathBuf {
        self.0.iter().fold(table.to_owned(), |path, level| path.join(level))
    }

    fn levels(&self) -> impl Iterator<Item = (String, String)> {
        self.0
            .iter()
            .filter_map(|level| level.split_once('='))
            .map(|(key, value)| (decode(key), decode(value)))
    }

    pub fn keys(&self) -> Vec<String> {
        self.levels().map(|(key, _)| key).collect()
    }

    /// The partition columns and their values.
    pub fn columns(&self) -> Vec<(String, Option<String>)> {
        self.levels().map(|(key, value)| (key, Some(value).filter(|value| value != NULL))).collect()
    }
}

impl Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join("/"))
    }
}

/// A choice of partitions: `ds=1`, `ds=1/hh=02` or the range `ds=20240901..20240930`.
/// Keys that it does not name may have any value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    text: String,
    terms: Vec<(String, String)>,
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let term = |level: &str| match level.split_once('=') {
            // Two unset shell variables would otherwise choose every partition.
            Some((key, value)) if !key.is_empty() && value != ".." => {
                Ok((decode(key), value.to_owned()))
            }
            _ => Err(Error::Refused(format!(
                "`{text}` is not a partition; write ds=1, ds=1/hh=02 or ds=1..30"
            ))),
        };
        let terms = text.trim_end_matches('/').split('/').map(term).collect::<Result<_>>()?;
        Ok(Self { text: text.to_owned(), terms })
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Selector {
    pub(crate) fn matches(&self, partition: &Partition) -> bool {
        let holds = |(key, wanted): &(String, String)| {
            partition
                .levels()
                .any(|(name, value)| name.eq_ignore_ascii_case(key) && is_wanted(&value, wanted))
        };
        self.terms.iter().all(holds)
    }

    /// Why it matches none of `all`, which are in order.
    fn absent(&self, place: &str, all: &[&Partition]) -> Error {
        let names: Vec<_> = all
            .iter()
            .filter(|partition| !partition.is_unnamed())
            .map(ToString::to_string)
            .collect();
        let after = names.partition_point(|name| *name < self.text);
        let first =
            after.saturating_sub(SUGGESTIONS / 2).min(names.len().saturating_sub(SUGGESTIONS));
        let near = names[first..names.len().min(first + SUGGESTIONS)].join(", ");
        let message = match names.len() {
            0 => format!("no partition {self}; the table has no partitions"),
            1..=SUGGESTIONS => format!("no partition {self}; the table has {near}"),
            count => format!("no partition {self}; the nearest of its {count} are {near}"),
        };
        Error::Table { place: place.to_owned(), message }
    }
}

fn is_wanted(value: &str, wanted: &str) -> bool {
    let within = |(first, last): (&str, &str)| {
        (first.is_empty() || order(value, &decode(first)).is_ge())
            && (last.is_empty() || order(value, &decode(last)).is_le())
    };
    value == wanted
        || value == decode(wanted)
        || (value != NULL && wanted.split_once("..").is_some_and(within))
}

/// As numbers if both are, so that 9 comes before 10.
fn order(a: &str, b: &str) -> Ordering {
    match (a.parse::<i128>(), b.parse::<i128>()) {
        (Ok(a), Ok(b)) => a.cmp(&b),
        _ => a.cmp(b),
    }
}

/// The positions in `all` that any selector matches; with no selectors, every one. Each must match something.
pub fn select(place: &str, all: &[&Partition], selectors: &[Selector]) -> Result<Vec<usize>> {
    if let Some(idle) =
        selectors.iter().find(|selector| !all.iter().any(|partition| selector.matches(partition)))
    {
        return Err(idle.absent(place, all));
    }
    let chosen = |partition| {
        selectors.is_empty() || selectors.iter().any(|selector| selector.matches(partition))
    };
    Ok((0..all.len()).filter(|&index| chosen(all[index])).collect())
}
