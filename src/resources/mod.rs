//! The files that a config names. Each is read once, and parsed once for each use it is put to.

mod words;

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

pub use words::Words;

/// Where a config's files are.
#[derive(Debug, Clone)]
pub enum Origin {
    /// Relative names start from this directory.
    Directory(PathBuf),
    /// The files' contents by name, for a worker that has no disk in common with its driver.
    Memory(BTreeMap<String, Bytes>),
}

/// What is made from a file.
pub trait Resource: Send + Sync + 'static {
    /// About how many bytes it holds, besides the file's own.
    fn memory(&self) -> usize;
}

/// The files that one pipeline has read.
pub struct Resources {
    origin: Origin,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    files: BTreeMap<String, Bytes>,
    parsed: HashMap<(String, TypeId), Arc<dyn Any + Send + Sync>>,
    memory: usize,
}

impl Resources {
    pub(crate) fn new(origin: Origin) -> Self {
        Self { origin, loaded: Mutex::default() }
    }

    /// Every file that was read, by its name in the config, in name order.
    pub fn files(&self) -> Vec<(String, Bytes)> {
        self.loaded().files.clone().into_iter().collect()
    }

    /// About how many bytes the files, and what was made from them, hold.
    pub fn memory(&self) -> usize {
        self.loaded().memory
    }

    /// What `parse` makes of a file. Those who ask for the same type and name share the result.
    pub(crate) fn load<T: Resource>(
        &self,
        name: &str,
        parse: impl FnOnce(Bytes) -> Result<T, String>,
    ) -> Result<Arc<T>, String> {
        let key = (name.to_owned(), TypeId::of::<T>());
        if let Some(known) = self.loaded().parsed.get(&key) {
            return Ok(known.clone().downcast().expect("the key holds the type"));
        }
        let parsed = Arc::new(parse(self.read(name)?).map_err(|cause| format!("{name}: {cause}"))?);
        let mut loaded = self.loaded();
        loaded.memory += parsed.memory();
        loaded.parsed.insert(key, parsed.clone());
        Ok(parsed)
    }

    /// One read, not a mapping: a file that is overwritten under a long run must not change buckets.
    pub(crate) fn read(&self, name: &str) -> Result<Bytes, String> {
        self.read_at(name, |directory| Ok(directory.join(name)))
    }

    /// Reads a file from beside the config, or else from a directory `below` there, or else from
    /// `elsewhere`. Wherever it was, it is known by `name` from then on.
    pub(crate) fn search(
        &self,
        name: &str,
        below: &str,
        elsewhere: Option<&Path>,
    ) -> Result<Bytes, String> {
        self.read_at(name, |directory| {
            let places = [Some(directory), Some(&directory.join(below)), elsewhere]
                .map(|place| Some(place?.join(name)));
            let mut places: Vec<PathBuf> = places.into_iter().flatten().collect();
            places.dedup();
            places.iter().find(|path| path.exists()).cloned().ok_or_else(|| {
                let tried: Vec<_> = places.iter().map(|path| path.display().to_string()).collect();
                format!("cannot find {name}; tried {}", tried.join(", "))
            })
        })
    }

    fn read_at(
        &self,
        name: &str,
        locate: impl FnOnce(&Path) -> Result<PathBuf, String>,
    ) -> Result<Bytes, String> {
        let mut loaded = self.loaded();
        if let Some(known) = loaded.files.get(name) {
            return Ok(known.clone());
        }
        let bytes = match &self.origin {
            Origin::Directory(directory) => read_file(&locate(directory)?, name)?,
            Origin::Memory(files) => files
                .get(name)
                .ok_or_else(|| format!("{name} is not among the files given"))?
                .clone(),
        };
        loaded.memory += bytes.len();
        loaded.files.insert(name.to_owned(), bytes.clone());
        Ok(bytes)
    }

    fn loaded(&self) -> std::sync::MutexGuard<'_, Loaded> {
        self.loaded.lock().expect("nothing panics under the lock")
    }
}

fn read_file(path: &Path, name: &str) -> Result<Bytes, String> {
    std::fs::read(path).map(Bytes::from).map_err(|cause| match path == Path::new(name) {
        true => format!("cannot read {name}: {cause}"),
        false => format!("cannot read {name} (at {}): {cause}", path.display()),
    })
}

/// A file's text, without a byte order mark.
pub fn text(bytes: &[u8]) -> Result<&str, String> {
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
        format!("line {line} is not UTF-8; save the file as UTF-8")
    })?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}
