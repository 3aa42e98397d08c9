//! The hidden directory in which a run writes, and the swap that publishes from it.
//!
//! `.featgen-ID/` belongs to whoever holds `.featgen-ID.lock`, which is made first and removed last.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::lock::Lock;
use crate::{Error, Result};

/// What the names of stages and locks start with.
pub const PREFIX: &str = ".featgen-";
const DRAFT: &str = "new";
/// Between the two renames that stand in for an exchange: the old result, and a link to its place.
const DISPLACED: &str = "old";
const ORIGIN: &str = "old.place";

pub struct Stage {
    directory: PathBuf,
    lock: Lock,
}

impl Stage {
    /// A stage in `home`, which is first cleared of what dead runs left.
    pub fn new(home: &Path) -> Result<Self> {
        let create = || {
            fs::create_dir_all(home)?;
            let directory =
                home.join(format!("{PREFIX}{}-{:016x}", std::process::id(), fastrand::u64(..)));
            let lock = Lock::acquire(&directory.with_extension("lock"))?;
            clear_litter(home, lock.owner());
            // Private, as the output may be.
            DirBuilder::new().mode(0o700).create(&directory)?;
            io::Result::Ok(Self { directory, lock })
        };
        create().map_err(|error| Error::file(home, format!("cannot write here: {error}")))
    }

    /// Where to write the file or directory that is to be published.
    pub fn draft(&self) -> PathBuf {
        self.directory.join(DRAFT)
    }

    /// Makes an error that is about the draft speak of what the draft is for.
    pub fn blame(&self, error: Error, output: &Path) -> Error {
        match error {
            Error::Table { place, message } if Path::new(&place).starts_with(&self.directory) => {
                Error::file(output, format!("cannot be written: {message}"))
            }
            other => other,
        }
    }

    /// Puts `draft`, whose files are synced, in place of `target`. What was there stays in the stage.
    pub fn swap(&self, draft: &Path, target: &Path) -> io::Result<()> {
        sync_directories(draft)?;
        let made = target.ancestors().skip(1).take_while(|parent| !parent.exists()).count();
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        let old = target.metadata().ok();
        if let Some(old) = &old {
            fs::set_permissions(draft, old.permissions())?;
        }
        if old.is_some_and(|old| old.is_dir()) {
            match renameat_with(CWD, draft, CWD, target, RenameFlags::EXCHANGE) {
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                    self.swap_by_two_renames(draft, target)?
                }
                exchanged => exchanged?,
            }
        } else {
            fs::rename(draft, target)?;
        }
        target.ancestors().skip(1).take(made + 1).try_for_each(sync)
    }

    /// For file systems with no exchange, such as NFS.
    fn swap_by_two_renames(&self, draft: &Path, target: &Path) -> io::Result<()> {
        self.displace(target)?;
        fs::rename(draft, target)?;
        fs::remove_file(self.directory.join(ORIGIN))
    }

    fn displace(&self, target: &Path) -> io::Result<()> {
        symlink(target, self.directory.join(ORIGIN))?;
        sync(&self.directory)?;
        fs::rename(target, self.directory.join(DISPLACED))
    }

    /// Deletes what a swap left, ready for another draft.
    pub fn clear(&self) -> io::Result<()> {
        [DRAFT, DISPLACED]
            .map(|name| self.directory.join(name))
            .iter()
            .filter(|path| path.exists())
            .try_for_each(fs::remove_dir_all)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // What cannot be removed or put back now is left for the next run.
        self.lock.stays = dismantle(&self.directory).is_err() && self.directory.exists();
    }
}

/// Removes a stage, after putting back a result that it had moved away and not replaced.
fn dismantle(stage: &Path) -> io::Result<()> {
    if let Ok(place) = stage.join(ORIGIN).read_link() {
        if !place.exists() {
            fs::rename(stage.join(DISPLACED), place)?;
        }
        fs::remove_file(stage.join(ORIGIN))?;
    }
    fs::remove_dir_all(stage)
}

/// Litter that cannot be cleared, or is another user's, does no harm to this run.
fn clear_litter(home: &Path, user: Option<u32>) {
    for entry in home.read_dir().into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if name.to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(".lock"))
            && entry
                .metadata()
                .is_ok_and(|metadata| metadata.is_file() && Some(metadata.uid()) == user)
            && let Some(lock) = Lock::if_abandoned(&path)
        {
            drop(Stage { directory: path.with_extension(""), lock });
        }
    }
}

fn sync(directory: &Path) -> io::Result<()> {
    match File::open(directory).and_then(|directory| directory.sync_all()) {
        // Some file systems cannot sync a directory, and a drop box cannot be opened.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::InvalidInput
                    | io::ErrorKind::Unsupported
                    | io::ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        synced => synced,
    }
}

fn sync_directories(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return Ok(());
    }
    path.read_dir()?.try_for_each(|entry| sync_directories(&entry?.path()))?;
    sync(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(directory: &Path, text: &str) {
        fs::create_dir(directory).unwrap();
        fs::write(directory.join("part"), text).unwrap();
    }

    #[test]
    fn two_renames_replace_a_directory() {
        let home = tempfile::tempdir().unwrap();
        let (target, stage) = (home.path().join("out"), Stage::new(home.path()).unwrap());
        result(&target, "old");
        result(&stage.draft(), "new");
        stage.swap_by_two_renames(&stage.draft(), &target).unwrap();
        drop(stage);
        assert_eq!(fs::read_to_string(target.join("part")).unwrap(), "new");
        assert_eq!(home.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn the_next_run_puts_back_what_a_run_displaced_before_it_died() {
        let home = tempfile::tempdir().unwrap();
        let (target, stage) = (home.path().join("out"), Stage::new(home.path()).unwrap());
        result(&target, "old");
        stage.displace(&target).unwrap();
        // A dead run's stage is one whose lock nobody holds.
        let dead = home.path().join(format!("{PREFIX}dead"));
        fs::rename(&stage.directory, &dead).unwrap();
        fs::write(dead.with_extension("lock"), "").unwrap();
        drop(stage);
        assert!(!target.exists());

        drop(Stage::new(home.path()).unwrap());
        assert_eq!(fs::read_to_string(target.join("part")).unwrap(), "old");
        assert_eq!(home.path().read_dir().unwrap().count(), 1);
    }
}
