//! What an IN or an OUT names, and the format that a file's ending stands for.

use std::path::{Path, PathBuf};

use super::text::Codec;
use crate::odps::Address;
use crate::{Error, Result};

const ENDINGS: &str =
    ".parquet, .arrow, .csv, .tsv or .jsonl, the last three also with .gz or .zst";

/// Where a table is.
#[derive(Debug, Clone)]
pub enum Location {
    File(PathBuf, Format),
    /// Files, in Hive partitions or not.
    Directory(PathBuf),
    /// A MaxCompute table, or some of its partitions.
    Odps(Address),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Arrow,
    /// With the delimiter that the ending suggests.
    Csv(u8, Codec),
    JsonLines(Codec),
}

impl Location {
    /// A table to read, which must exist.
    pub fn input(path: &Path) -> Result<Self> {
        if let Some(address) = address(path)? {
            return Ok(Self::Odps(address));
        }
        let kind = path.metadata().map_err(|error| Error::file(path, error))?.file_type();
        if kind.is_dir() {
            return Ok(Self::Directory(path.into()));
        }
        if !kind.is_file() {
            return Err(Error::file(
                path,
                "not a file or a directory; a pipe cannot be read twice",
            ));
        }
        Ok(Self::File(path.into(), Format::to_read(path)?))
    }

    /// A table to write. A name with no ending, or a partition's, is a directory.
    pub fn output(path: &Path) -> Result<Self> {
        if let Some(address) = address(path)? {
            return Ok(Self::Odps(address));
        }
        let is_partition =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
        let has_slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        match Format::of(path) {
            _ if path.as_os_str().is_empty() || path == "-" => {
                Err(Error::Refused("the output needs a path".into()))
            }
            _ if has_slash || path.is_dir() => Ok(Self::Directory(path.into())),
            Some(format) => Ok(Self::File(path.into(), format)),
            None if is_partition || path.extension().is_none() => Ok(Self::Directory(path.into())),
            None => Err(Error::file(
                path,
                format!("unknown ending; use {ENDINGS}, or end a directory's name with /"),
            )),
        }
    }
}

/// The MaxCompute table that `path` names, if it is a URL.
fn address(path: &Path) -> Result<Option<Address>> {
    let url = path.to_string_lossy();
    match url.split_once("://") {
        Some(("odps", _)) => Address::parse(&url).map(Some).map_err(|fault| fault.at(&url)),
        Some((scheme, _)) if !scheme.contains('/') => {
            Err(Error::file(path, format!("{scheme}:// is not supported")))
        }
        _ => Ok(None),
    }
}

impl Format {
    /// The format of a file with one of the endings that featgen writes.
    pub fn of(path: &Path) -> Option<Self> {
        let (ending, codec) = ending(path);
        match (ending.as_str(), codec) {
            ("parquet", Codec::Plain) => Some(Self::Parquet),
            ("arrow", Codec::Plain) => Some(Self::Arrow),
            ("csv", _) => Some(Self::Csv(b',', codec)),
            ("tsv", _) => Some(Self::Csv(b'\t', codec)),
            ("jsonl", _) => Some(Self::JsonLines(codec)),
            _ => None,
        }
    }

    /// Also knows the endings that other tools write: Hive gives Parquet none, Spark calls JSON Lines `.json`.
    pub fn to_read(path: &Path) -> Result<Self> {
        let (ending, codec) = ending(path);
        match (ending.as_str(), codec) {
            ("" | "pq" | "parq", Codec::Plain) => Ok(Self::Parquet),
            ("arrows" | "feather" | "ipc", Codec::Plain) => Ok(Self::Arrow),
            ("json" | "ndjson", _) => Ok(Self::JsonLines(codec)),
            _ => Self::of(path).ok_or_else(|| {
                Error::file(path, format!("unknown ending; featgen reads {ENDINGS}"))
            }),
        }
    }
}

/// A file's ending in lower case, before that of its compression.
fn ending(path: &Path) -> (String, Codec) {
    let last = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match last(path).as_str() {
        "gz" => (last(&path.with_extension("")), Codec::Gzip),
        "zst" => (last(&path.with_extension("")), Codec::Zstd),
        other => (other.to_owned(), Codec::Plain),
    }
}
