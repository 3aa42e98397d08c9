//! A directory OUT: featgen's results and nothing else, all with one schema and one set of keys.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::Access;

use super::lock::Lock;
use super::manifest::{self, Column, Manifest};
use super::stage::{PREFIX, Stage};
use super::{digest, resolve};
use crate::table::{Entry, Partition, entries};
use crate::{Error, Result};

pub struct Table {
    /// As the user wrote it.
    pub path: PathBuf,
    root: PathBuf,
    /// Where the stage and the lock are.
    home: PathBuf,
    pub stage: Stage,
}

/// A result that is in the table.
pub struct Stored {
    pub partition: Partition,
    pub directory: PathBuf,
    /// Less its columns.
    pub manifest: Manifest,
    /// Shared, since there may be thousands of partitions with over a thousand columns each.
    columns: Rc<Vec<Column>>,
}

impl Table {
    /// `whole` tells that the directory itself is to be replaced, and not partitions in it.
    pub fn open(path: &Path, whole: bool) -> Result<Self> {
        let root = resolve(path)?;
        if root.exists() && !root.is_dir() {
            return Err(Error::file(
                path,
                "this is a file; an output with no ending is a directory",
            ));
        }
        // Beside the table, drafts are out of sight even of readers that take hidden files.
        let home = match root.parent().filter(|parent| !root.exists() || can_move(parent, &root)) {
            Some(parent) => parent.to_owned(),
            None if !whole => root.clone(),
            None => {
                let cause = "it is a mount point or in a read-only directory, so it cannot be replaced as a whole";
                return Err(Error::file(path, format!("{cause}; write to a directory inside it")));
            }
        };
        Ok(Self { path: path.to_owned(), stage: Stage::new(&home)?, root, home })
    }

    /// Held to look at the table and to swap, but not while computing.
    fn lock(&self) -> Result<Lock> {
        let name = digest(self.root.file_name().unwrap_or_default().as_encoded_bytes());
        let path = self.home.join(format!("{PREFIX}table-{}.lock", &name[..16]));
        Lock::acquire(&path)
            .map_err(|error| Error::file(&self.path, format!("cannot be locked: {error}")))
    }

    /// All of the results in the table. Anything else in it is an error.
    pub fn stored(&self) -> Result<Vec<Stored>> {
        let _lock = self.lock()?;
        self.survey(&Partition::default(), usize::MAX)
    }

    /// Refuses a partition that would differ from those `stored`.
    pub fn admit(
        &self,
        partition: &Partition,
        columns: &[Column],
        stored: &[Stored],
    ) -> Result<()> {
        let keys = |partition: &Partition| match partition.is_unnamed() {
            true => "no partitions".to_owned(),
            false => format!("partitions by {}", partition.keys().join("/")),
        };
        let clash = |other: &Stored| {
            if other.partition.keys() != partition.keys() {
                return Some(format!(
                    "it has {}, and this run has {}",
                    keys(&other.partition),
                    keys(partition)
                ));
            }
            let which = if partition.is_unnamed() {
                "it".to_owned()
            } else {
                format!("its partition {}", other.partition)
            };
            difference(&other.columns, columns)
                .map(|difference| format!("{which} has another schema: {difference}"))
        };
        let advice =
            "choose another output, or drop all that it holds with --force-delete-output-table";
        stored
            .iter()
            .find_map(clash)
            .map_or(Ok(()), |cause| Err(Error::file(&self.path, format!("{cause}; {advice}"))))
    }

    /// Publishes the stage's draft as one partition.
    pub fn replace_partition(&self, partition: &Partition, columns: &[Column]) -> Result<()> {
        let lock = self.lock()?;
        // Another run may have published meanwhile. All agree with each other, so one stands for the rest.
        let mut stored = self.survey(partition, usize::MAX)?;
        stored.extend(self.survey(&Partition::default(), 1)?);
        self.admit(partition, columns, &stored)?;
        self.swap(partition, lock)
    }

    /// Publishes the stage's draft as the whole table.
    pub fn replace_all(&self) -> Result<()> {
        let lock = self.lock()?;
        self.survey(&Partition::default(), usize::MAX)?;
        self.swap(&Partition::default(), lock)
    }

    fn swap(&self, partition: &Partition, lock: Lock) -> Result<()> {
        let swapped = self.stage.swap(&self.stage.draft(), &partition.within(&self.root));
        drop(lock);
        swapped
            .and_then(|()| self.stage.clear())
            .map_err(|error| Error::file(&partition.within(&self.path), error))
    }

    /// The first `most` results at or below a partition.
    fn survey(&self, partition: &Partition, most: usize) -> Result<Vec<Stored>> {
        let mut stored = Vec::new();
        if partition.within(&self.root).exists() {
            self.collect(partition, most, &mut stored)?;
        }
        Ok(stored)
    }

    fn collect(&self, partition: &Partition, most: usize, stored: &mut Vec<Stored>) -> Result<()> {
        let refuse = |cause: String| {
            let rule = "featgen replaces only its own results, so choose another output or clear this one yourself";
            Error::file(&partition.within(&self.path), format!("{cause}; {rule}"))
        };
        let foreign = |entry: &Entry| {
            refuse(format!("it holds `{}`, which featgen did not write", entry.name))
        };
        let directory = partition.within(&self.root);
        let mut entries = entries(&directory)?;
        entries.retain(|entry| !entry.name.starts_with(PREFIX) && !is_the_systems(entry));
        let Some(file) = entries.iter().find(|entry| entry.name == manifest::NAME) else {
            for entry in &entries {
                if stored.len() < most {
                    let below = partition.below(&entry.name).filter(|_| entry.is_directory);
                    self.collect(&below.ok_or_else(|| foreign(entry))?, most, stored)?;
                }
            }
            return Ok(());
        };
        let mut manifest = Manifest::read(&file.path).map_err(refuse)?;
        let is_ours = |name: &str| {
            [manifest::NAME, manifest::SUCCESS].contains(&name)
                || manifest.files.iter().any(|part| part.name == name)
        };
        if let Some(entry) =
            entries.iter().find(|entry| entry.is_directory || !is_ours(&entry.name))
        {
            return Err(foreign(entry));
        }
        let columns = std::mem::take(&mut manifest.columns);
        let columns = stored
            .last()
            .map(|last| last.columns.clone())
            .filter(|last| **last == columns)
            .unwrap_or_else(|| columns.into());
        stored.push(Stored { partition: partition.clone(), directory, manifest, columns });
        Ok(())
    }
}

/// What macOS and a fresh disk put in a directory unasked.
fn is_the_systems(entry: &Entry) -> bool {
    entry.name == ".DS_Store"
        || (entry.name == "lost+found"
            && entry.path.read_dir().map_or(true, |mut found| found.next().is_none()))
}

/// Whether something made in `parent` can be renamed into `child`.
fn can_move(parent: &Path, child: &Path) -> bool {
    let device = |path: &Path| path.metadata().map(|directory| directory.dev()).ok();
    // A bind mount keeps the device, but Linux reports it before it looks for the file.
    let absent = format!("{PREFIX}absent");
    let crosses = || {
        std::fs::rename(parent.join(&absent), child.join(&absent))
            .is_err_and(|error| error.kind() == std::io::ErrorKind::CrossesDevices)
    };
    rustix::fs::access(parent, Access::WRITE_OK).is_ok()
        && device(parent) == device(child)
        && !crosses()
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
