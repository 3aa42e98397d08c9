//! A lock file that is there only while it is held, or until its dead holder is noticed.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The system releases it when its process dies, however that happens.
pub struct Lock {
    path: PathBuf,
    file: File,
    /// Leaves the file behind, as a dead holder would.
    pub stays: bool,
}

impl Lock {
    /// Waits for the lock.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        loop {
            let file = match OpenOptions::new().append(true).create(true).open(path) {
                // Another user's lock file can be locked without being written to.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    File::open(path).or(Err(error))?
                }
                opened => opened?,
            };
            file.lock()?;
            if let Some(lock) = Self::if_still_at(path, file) {
                return Ok(lock);
            }
        }
    }

    /// The lock, if its file exists and nobody holds it.
    pub fn if_abandoned(path: &Path) -> Option<Self> {
        let file = OpenOptions::new().append(true).open(path).ok()?;
        file.try_lock().ok()?;
        Self::if_still_at(path, file)
    }

    /// A holder removes the file before it lets go, so whoever waited on that file has locked nothing.
    fn if_still_at(path: &Path, file: File) -> Option<Self> {
        let (held, named) = (file.metadata().ok()?, path.metadata().ok()?);
        (held.ino() == named.ino()).then(|| Self { path: path.to_owned(), file, stays: false })
    }

    /// The user who made the file.
    pub fn owner(&self) -> Option<u32> {
        self.file.metadata().ok().map(|metadata| metadata.uid())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if !self.stays {
            // If this fails, the next holder uses the file.
            let _ = fs::remove_file(&self.path);
        }
    }
}
