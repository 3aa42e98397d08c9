//! `_featgen.json`: what made a result directory, and the proof that it is featgen's.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use arrow_schema::{DataType, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::digest;
use crate::job::Job;
use crate::table::{entries, logical_type};
use crate::{Error, Options, Pipeline, Result};

pub const NAME: &str = "_featgen.json";
pub const SUCCESS: &str = "_SUCCESS";
/// Raised only if an older featgen would misjudge a newer manifest. Keys may be added without that.
const VERSION: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    manifest_version: u64,
    pub rows: u64,
    pub files: Vec<Part>,
    pub recipe: Recipe,
    pub inputs: Vec<Stamp>,
    pub columns: Vec<Column>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub bytes: u64,
}

/// All that decides a result, other than the input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    featgen: String,
    config_sha256: String,
    resources_sha256: BTreeMap<String, String>,
    options: Value,
}

impl Recipe {
    pub fn of(job: &Job, pipeline: &Pipeline) -> Self {
        // Threads change no result, and the settings in force include those of the options.
        let settings = Vec::new();
        let mut options = json!(Options { threads: 0, settings, ..job.options.clone() });
        options["settings"] = json!(pipeline.settings());
        options["text"] = json!(job.text);
        options["compression"] = json!(job.compression);
        let resources =
            pipeline.resources().files().into_iter().map(|(name, bytes)| (name, digest(&bytes)));
        Self {
            featgen: env!("CARGO_PKG_VERSION").into(),
            config_sha256: digest(job.config.json().to_string().as_bytes()),
            resources_sha256: resources.collect(),
            options,
        }
    }
}

/// An input file as it was before it was read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    path: String,
    bytes: u64,
    modified: String,
    /// The inode's time, which moves even when a copy keeps the size and the time of modification.
    changed: String,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let found = path.canonicalize().and_then(|real| Ok((real.metadata()?, real)));
        let (file, real) = found.map_err(|error| Error::file(path, error))?;
        Ok(Self {
            path: real.display().to_string(),
            bytes: file.len(),
            modified: format!("{}.{:09}", file.mtime(), file.mtime_nsec()),
            changed: format!("{}.{:09}", file.ctime(), file.ctime_nsec()),
        })
    }

    /// Whether the file is in a directory, whose path has no links.
    pub fn is_within(&self, directory: &Path) -> bool {
        Path::new(&self.path).starts_with(directory)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

impl Column {
    pub fn all(schema: &Schema) -> Vec<Self> {
        let columns = schema.fields().iter();
        columns
            .map(|field| Self {
                name: field.name().clone(),
                type_name: type_name(field.data_type()),
            })
            .collect()
    }
}

/// Spelled here, as Arrow's own spelling of nested types changes between its versions.
fn type_name(data_type: &DataType) -> String {
    match &logical_type(data_type) {
        DataType::Utf8 => "string".into(),
        DataType::List(item) => format!("list<{}>", type_name(item.data_type())),
        DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
            format!("map<{},{}>", type_name(pair[0].data_type()), type_name(pair[1].data_type()))
        }
        DataType::Struct(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|field| format!("{}:{}", field.name(), type_name(field.data_type())))
                .collect();
            format!("struct<{}>", fields.join(","))
        }
        DataType::Timestamp(unit, zone) => {
            format!("timestamp({unit:?},{})", zone.as_deref().unwrap_or_default()).to_lowercase()
        }
        plain => format!("{plain:?}").to_lowercase().replace(' ', ""),
    }
}

impl Manifest {
    pub fn new(rows: u64, recipe: Recipe, inputs: Vec<Stamp>, columns: Vec<Column>) -> Self {
        Self { manifest_version: VERSION, rows, files: Vec::new(), recipe, inputs, columns }
    }

    /// The error is why the file is not a manifest that this version can trust.
    pub fn read(path: &Path) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            manifest_version: u64,
        }
        let bytes =
            fs::read(path).map_err(|error| format!("its {NAME} cannot be read ({error})"))?;
        let broken = |error| format!("its {NAME} is not featgen's manifest ({error})");
        match serde_json::from_slice::<Versioned>(&bytes).map_err(broken)?.manifest_version {
            ..=VERSION => serde_json::from_slice(&bytes).map_err(broken),
            newer => Err(format!("its {NAME} has version {newer} and needs a newer featgen")),
        }
    }

    /// Completes a directory of part files with this manifest, which lists them, and `_SUCCESS`.
    pub fn seal(mut self, directory: &Path) -> Result<()> {
        let parts = entries(directory)?;
        let write = || {
            for part in parts {
                self.files.push(Part { bytes: part.path.metadata()?.len(), name: part.name });
            }
            let mut file = File::create(directory.join(NAME))?;
            file.write_all((serde_json::to_string_pretty(&self)? + "\n").as_bytes())?;
            file.sync_all()?;
            File::create(directory.join(SUCCESS)).map(drop)
        };
        write().map_err(|error: io::Error| Error::file(directory, error))
    }

    /// Whether the directory still has every file that was published.
    pub fn is_whole(&self, directory: &Path) -> bool {
        let is_there = |part: &Part| {
            directory.join(&part.name).metadata().is_ok_and(|file| file.len() == part.bytes)
        };
        directory.join(SUCCESS).exists() && self.files.iter().all(is_there)
    }
}
