//! Binary files as Parquet and Arrow both need them.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::SystemTime;

use arrow_schema::{Schema, SchemaRef};

use crate::{Error, Result};

/// A file that is opened anew by each reader, so that thousands can wait without a descriptor.
#[derive(Debug)]
pub struct InputFile {
    pub place: Arc<str>,
    pub len: u64,
    path: PathBuf,
    modified: Option<SystemTime>,
}

impl InputFile {
    pub fn new(path: &Path) -> Result<Self> {
        let found = path.metadata().map_err(|cause| Error::file(path, cause))?;
        if found.len() == 0 {
            return Err(Error::file(path, "the file is empty"));
        }
        let (place, modified) = (path.display().to_string().into(), found.modified().ok());
        Ok(Self { place, len: found.len(), path: path.to_owned(), modified })
    }

    pub fn open(&self) -> Result<File> {
        let file = File::open(&self.path).map_err(|cause| self.error(cause))?;
        let found = file.metadata().map_err(|cause| self.error(cause))?;
        if (found.len(), found.modified().ok()) != (self.len, self.modified) {
            return Err(self.error("the file changed while it was being read"));
        }
        Ok(file)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::file(&self.path, cause)
    }
}

/// Shares one copy among files opened in a row: 1,000 schemas of 1,000 columns take 200 MB.
pub fn shared(schema: Schema) -> SchemaRef {
    static LAST: Mutex<Weak<Schema>> = Mutex::new(Weak::new());
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let schema = last.upgrade().filter(|last| **last == schema).unwrap_or_else(|| Arc::new(schema));
    *last = Arc::downgrade(&schema);
    schema
}

/// How much is written before the kernel is asked to start putting it on disk.
const WRITE_BEHIND: u64 = 8 << 20;

/// A new file that goes to disk while it is written, so that the final sync has little to do.
#[derive(Debug)]
pub struct OutputFile {
    file: io::BufWriter<File>,
    written: u64,
    started: u64,
}

impl OutputFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = io::BufWriter::with_capacity(1 << 18, File::create(path)?);
        Ok(Self { file, written: 0, started: 0 })
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_all()
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        if self.written - self.started >= WRITE_BEHIND {
            // This advice makes Linux start writing dirty pages, without waiting for them.
            #[cfg(target_os = "linux")]
            let _ = rustix::fs::fadvise(
                self.file.get_ref(),
                self.started,
                None,
                rustix::fs::Advice::DontNeed,
            );
            self.started = self.written;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
