//! A directory OUT: partitions with one schema and one set of keys, replaced under a lock.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::contents::Contents;
use super::lock::Lock;
use super::manifest::Column;
use super::stage::{PREFIX, Stage};
use super::{digest, resolve};
use crate::table::Partition;
use crate::{Error, Result};

pub struct Table {
    /// As the user wrote it.
    path: PathBuf,
    root: PathBuf,
    /// Where the stage and the lock are.
    home: PathBuf,
    pub stage: Stage,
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

    pub fn contents(&self) -> Result<Contents<'_>> {
        let _lock = self.lock()?;
        self.survey(&Partition::default())
    }

    /// Publishes the stage's draft as one partition.
    pub fn replace_partition(&self, partition: &Partition, columns: &[Column]) -> Result<()> {
        let lock = self.lock()?;
        // Another run may have published meanwhile. All agree with each other, so one stands for the rest.
        let mut contents = self.survey(partition)?;
        contents.add(&Partition::default(), contents.stored.len() + 1)?;
        contents.check_ours(partition)?;
        contents.admit(partition, columns)?;
        self.swap(partition, lock)
    }

    /// Publishes the stage's draft as the whole table.
    pub fn replace_all(&self) -> Result<()> {
        let (lock, whole) = (self.lock()?, Partition::default());
        self.survey(&whole)?.check_ours(&whole)?;
        self.swap(&whole, lock)
    }

    fn swap(&self, partition: &Partition, lock: Lock) -> Result<()> {
        let swapped = self.stage.swap(&self.stage.draft(), &partition.within(&self.root));
        drop(lock);
        swapped
            .and_then(|()| self.stage.clear())
            .map_err(|error| Error::file(&partition.within(&self.path), error))
    }

    fn survey(&self, partition: &Partition) -> Result<Contents<'_>> {
        let mut contents = Contents::new(&self.path, &self.root);
        contents.add(partition, usize::MAX).map(|()| contents)
    }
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
