//! Encoded output that waits for its turn: in memory up to a limit, and past that on disk.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

/// What a buffer costs beside its bytes. Parquet gives each page header this much.
const OVERHEAD: usize = 1024;

/// Keeps bytes for any thread. Nobody can know beforehand how much a row group will encode to.
#[derive(Debug)]
pub struct Spool {
    limit: usize,
    held: AtomicUsize,
    directory: PathBuf,
    overflow: Mutex<Overflow>,
}

/// A nameless file, so that nothing is left behind however the process ends.
#[derive(Debug, Default)]
struct Overflow {
    file: Option<File>,
    end: u64,
    live: usize,
}

/// Bytes in a [`Spool`], which are released on drop.
#[derive(Debug)]
pub struct Spooled {
    spool: Arc<Spool>,
    len: usize,
    location: Location,
}

#[derive(Debug)]
enum Location {
    Memory(Bytes),
    Disk(u64),
}

impl Spool {
    /// A spool that holds `limit` bytes in memory, and the rest in `directory`.
    pub fn new(limit: usize, directory: &Path) -> Arc<Self> {
        let (held, overflow) = Default::default();
        Arc::new(Self { limit, held, directory: directory.to_owned(), overflow })
    }

    /// Whether more work had better wait than add to it.
    pub fn is_filling(&self) -> bool {
        self.held.load(Relaxed) > self.limit / 2
    }

    pub fn keep(self: &Arc<Self>, bytes: Bytes) -> io::Result<Spooled> {
        let len = bytes.len();
        let fits = |held| Some(held + len + OVERHEAD).filter(|&held| held <= self.limit);
        let location = if self.held.fetch_update(Relaxed, Relaxed, fits).is_ok() {
            Location::Memory(bytes)
        } else {
            Location::Disk(self.spill(&bytes).map_err(|cause| {
                let directory = self.directory.display();
                io::Error::new(cause.kind(), format!("a temporary file in {directory}: {cause}"))
            })?)
        };
        Ok(Spooled { spool: self.clone(), len, location })
    }

    fn spill(&self, bytes: &[u8]) -> io::Result<u64> {
        let overflow = &mut *self.overflow();
        let file = match &mut overflow.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.directory)?),
        };
        let start = overflow.end;
        file.write_all_at(bytes, start)?;
        overflow.end += bytes.len() as u64;
        overflow.live += 1;
        Ok(start)
    }

    fn overflow(&self) -> MutexGuard<'_, Overflow> {
        self.overflow.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Spooled {
    pub fn take(mut self) -> io::Result<Bytes> {
        match &mut self.location {
            Location::Memory(bytes) => Ok(std::mem::take(bytes)),
            Location::Disk(start) => {
                let mut bytes = vec![0; self.len];
                let overflow = self.spool.overflow();
                let file = overflow.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
                file.read_exact_at(&mut bytes, *start)?;
                Ok(bytes.into())
            }
        }
    }
}

impl Drop for Spooled {
    fn drop(&mut self) {
        if let Location::Memory(_) = self.location {
            self.spool.held.fetch_sub(self.len + OVERHEAD, Relaxed);
            return;
        }
        let mut overflow = self.spool.overflow();
        overflow.live -= 1;
        if overflow.live == 0 {
            overflow.end = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_back_from_memory_and_from_disk() {
        let spool = Spool::new(4 * OVERHEAD, &std::env::temp_dir());
        for _ in 0..2 {
            let pages: Vec<Bytes> = (0..9).map(|i| vec![i; 300 + i as usize].into()).collect();
            let kept: Vec<_> = pages.iter().map(|page| spool.keep(page.clone()).unwrap()).collect();
            assert!(spool.is_filling());
            assert_eq!(spool.overflow().live, 6);
            for (kept, page) in kept.into_iter().zip(pages).rev() {
                assert_eq!(kept.take().unwrap(), page);
            }
            assert_eq!((spool.held.load(Relaxed), spool.overflow().end), (0, 0));
        }
    }
}
