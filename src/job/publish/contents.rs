//! What a directory OUT holds: featgen's results, and what it must leave alone.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::manifest::{self, Column, Manifest};
use super::stage::PREFIX;
use crate::table::{Entry, Format, ParquetSource, Partition, Source, entries, is_hidden};
use crate::{Error, Result};

/// A partition that has a schema.
pub struct Stored {
    pub partition: Partition,
    pub directory: PathBuf,
    /// One of its Parquet files.
    pub sample: Option<PathBuf>,
    /// Less its columns. Another program's partition has none.
    pub manifest: Option<Manifest>,
    /// Shared, since there may be thousands of partitions with over a thousand columns each.
    pub(super) columns: Rc<Vec<Column>>,
}

/// Something that featgen did not write.
struct Foreign {
    partition: Partition,
    cause: String,
    /// Data of an unknown schema, beside which no partition can be added either.
    bars_all: bool,
}

pub struct Contents<'t> {
    /// As the user wrote it.
    path: &'t Path,
    root: &'t Path,
    pub stored: Vec<Stored>,
    foreign: Vec<Foreign>,
}

impl<'t> Contents<'t> {
    pub(super) fn new(path: &'t Path, root: &'t Path) -> Self {
        Self { path, root, stored: Vec::new(), foreign: Vec::new() }
    }

    /// Fails if anything in or above `target` is not featgen's.
    pub fn check_ours(&self, target: &Partition) -> Result<()> {
        let bars = |foreign: &&Foreign| foreign.bars_all || foreign.partition.overlaps(target);
        let Some(Foreign { partition, cause, .. }) = self.foreign.iter().find(bars) else {
            return Ok(());
        };
        let rule = "featgen replaces only its own results, \
            so choose another output or clear this one yourself";
        Err(Error::file(&partition.within(self.path), format!("{cause}; {rule}")))
    }

    /// Takes in what is at or below a partition, until `most` are stored.
    pub(super) fn add(&mut self, partition: &Partition, most: usize) -> Result<()> {
        let directory = partition.within(self.root);
        if self.stored.len() >= most || !directory.exists() {
            return Ok(());
        }
        let mut entries = entries(&directory)?;
        entries.retain(|entry| !entry.name.starts_with(PREFIX) && !is_the_systems(entry));
        if let Some(file) = entries.iter().find(|entry| entry.name == manifest::NAME) {
            match Manifest::read(&file.path) {
                Ok(manifest) => self.add_result(partition, manifest, &entries),
                Err(cause) => self.add_foreign(partition, cause, &entries),
            }
            return Ok(());
        }
        let below = |entry: &Entry| partition.below(&entry.name).filter(|_| entry.is_directory);
        if let Some(entry) = entries.iter().find(|entry| below(entry).is_none()) {
            self.add_foreign(partition, holds(entry), &entries);
        }
        entries.iter().filter_map(below).try_for_each(|partition| self.add(&partition, most))
    }

    fn add_result(&mut self, partition: &Partition, mut manifest: Manifest, entries: &[Entry]) {
        let is_part = |entry: &&Entry| manifest.files.iter().any(|part| part.name == entry.name);
        let is_ours = |entry: &&Entry| {
            !entry.is_directory
                && (is_part(entry) || [manifest::NAME, manifest::SUCCESS].contains(&&*entry.name))
        };
        self.foreign.extend(entries.iter().find(|entry| !is_ours(entry)).map(|entry| Foreign {
            partition: partition.clone(),
            cause: holds(entry),
            bars_all: false,
        }));
        let sample = entries.iter().find(is_part);
        self.store(partition, sample, std::mem::take(&mut manifest.columns), Some(manifest));
    }

    /// Another program's partition may stay beside featgen's, which then keep to its schema.
    fn add_foreign(&mut self, partition: &Partition, cause: String, entries: &[Entry]) {
        let sample = entries.iter().find(|entry| {
            !entry.is_directory && !is_hidden(&entry.name) && Format::to_read(&entry.path).is_ok()
        });
        let opened = sample.map(|sample| ParquetSource::open(&sample.path));
        let bars_all = matches!(opened, Some(Err(_)));
        self.foreign.push(Foreign { partition: partition.clone(), cause, bars_all });
        if let Some(Ok(source)) = opened {
            self.store(partition, sample, Column::all(&source.schema()), None);
        }
    }

    fn store(
        &mut self,
        partition: &Partition,
        sample: Option<&Entry>,
        columns: Vec<Column>,
        manifest: Option<Manifest>,
    ) {
        let last = self.stored.last().map(|last| last.columns.clone());
        self.stored.push(Stored {
            partition: partition.clone(),
            directory: partition.within(self.root),
            sample: sample.map(|entry| entry.path.clone()),
            manifest,
            columns: last.filter(|last| **last == columns).unwrap_or_else(|| columns.into()),
        });
    }

    /// Refuses a partition that would differ from those stored.
    pub fn admit(&self, partition: &Partition, columns: &[Column]) -> Result<()> {
        let keys = |partition: &Partition| match partition.is_unnamed() {
            true => "no partitions".to_owned(),
            false => format!("partitions by {}", partition.keys().join("/")),
        };
        let clash = |other: &Stored| {
            if other.partition.keys() != partition.keys() {
                let (theirs, ours) = (keys(&other.partition), keys(partition));
                return Some(format!("it has {theirs}, and this run has {ours}"));
            }
            let difference = difference(&other.columns, columns)?;
            Some(match partition.is_unnamed() {
                true => format!("it has another schema: {difference}"),
                false => {
                    format!("its partition {} has another schema: {difference}", other.partition)
                }
            })
        };
        let Some(cause) = self.stored.iter().find_map(clash) else { return Ok(()) };
        let force = match self.foreign.is_empty() {
            true => ", or drop all that it holds with --force-delete-output-table",
            false => "",
        };
        Err(Error::file(self.path, format!("{cause}; choose another output{force}")))
    }
}

fn holds(entry: &Entry) -> String {
    format!("it holds `{}`, which featgen did not write", entry.name)
}

/// What macOS and a fresh disk put in a directory unasked.
fn is_the_systems(entry: &Entry) -> bool {
    entry.name == ".DS_Store"
        || (entry.name == "lost+found"
            && entry.path.read_dir().map_or(true, |mut found| found.next().is_none()))
}

/// The first way in which the columns of a run differ from those stored.
fn difference(stored: &[Column], new: &[Column]) -> Option<String> {
    let lacks =
        |columns: &[Column], column: &Column| columns.iter().all(|other| other.name != column.name);
    let at = (0..stored.len().max(new.len())).find(|&at| stored.get(at) != new.get(at))?;
    Some(match (stored.get(at), new.get(at)) {
        (Some(old), _) if lacks(new, old) => format!("this run lacks the column `{}`", old.name),
        (_, Some(column)) if lacks(stored, column) => {
            format!("this run adds the column `{}`", column.name)
        }
        (Some(old), Some(column)) if old.name == column.name => {
            format!(
                "the column `{}` is {} there and {} in this run",
                old.name, old.type_name, column.type_name
            )
        }
        _ => format!("the order of the columns differs from column {} on", at + 1),
    })
}
