//! The partitions and files in a directory.

use std::path::{Path, PathBuf};

use super::{Format, Partition};
use crate::{Error, Result};

pub struct Entry {
    pub name: String,
    pub path: PathBuf,
    /// Links are followed.
    pub is_directory: bool,
}

/// Everything in a directory, in name order.
pub fn entries(directory: &Path) -> Result<Vec<Entry>> {
    let entry = |entry: std::fs::DirEntry| {
        let (kind, path) = (entry.file_type()?, entry.path());
        let is_directory = if kind.is_symlink() { path.is_dir() } else { kind.is_dir() };
        Ok(Entry { name: entry.file_name().to_string_lossy().into_owned(), path, is_directory })
    };
    let entries =
        directory.read_dir().and_then(|entries| entries.map(|found| entry(found?)).collect());
    let mut entries: Vec<Entry> = entries.map_err(|error| Error::file(directory, error))?;
    entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(entries)
}

/// Whether a name is one that readers of tables pass over, such as `_SUCCESS`.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// A directory's partitions, found from names alone, so that a fault in one does not touch the others.
#[derive(Default)]
pub struct Listing {
    /// In order, each with its directory.
    pub partitions: Vec<(Partition, PathBuf)>,
    /// Tables that lie beside partitions and so in none, each with the partition above it.
    pub strays: Vec<(Partition, PathBuf)>,
}

impl Listing {
    pub fn of(directory: &Path) -> Result<Self> {
        let mut listing = Self::default();
        listing.add(Partition::default(), directory)?;
        // An empty `ds=2` in a table of `ds` and `hh` is no partition.
        let depth = listing
            .partitions
            .iter()
            .map(|(partition, _)| partition.keys().len())
            .max()
            .unwrap_or(0);
        let is_empty = |directory| data_files(directory).is_ok_and(|files| files.is_empty());
        listing.partitions.retain(|(partition, directory)| {
            partition.keys().len() == depth || !is_empty(directory.clone())
        });
        Ok(listing)
    }

    fn add(&mut self, partition: Partition, directory: &Path) -> Result<()> {
        let (mut is_leaf, mut others) = (true, Vec::new());
        for entry in entries(directory)?.into_iter().filter(|entry| !is_hidden(&entry.name)) {
            match partition.below(&entry.name).filter(|_| entry.is_directory) {
                Some(below) => {
                    is_leaf = false;
                    self.add(below, &entry.path)?;
                }
                None => others.push(entry),
            }
        }
        if is_leaf {
            self.partitions.push((partition, directory.to_owned()));
        } else {
            let tables = others
                .into_iter()
                .filter(|entry| !entry.is_directory && Format::of(&entry.path).is_some());
            self.strays.extend(tables.map(|entry| (partition.clone(), entry.path)));
        }
        Ok(())
    }
}

/// The files in and below a directory that are not hidden, in name order.
pub fn data_files(directory: PathBuf) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in entries(&directory)?.into_iter().filter(|entry| !is_hidden(&entry.name)) {
        if entry.is_directory {
            files.extend(data_files(entry.path)?)
        } else {
            files.push(entry.path)
        }
    }
    Ok(files)
}
