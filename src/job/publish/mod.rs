//! Putting a result in place, whole or not at all, and never over what is not featgen's.

mod contents;
mod lock;
mod manifest;
mod stage;
mod table;

use std::path::{Path, PathBuf};

pub use contents::Stored;
pub use manifest::{Column, Manifest, Recipe, Stamp};
pub use stage::Stage;
pub use table::Table;

use crate::table::{Input, is_hidden};
use crate::{Error, Result};

/// Where a path leads once links are followed, though its last parts may not exist yet.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).map_err(|error| Error::file(path, error))?;
    match (absolute.canonicalize(), absolute.parent(), absolute.file_name()) {
        (Ok(real), ..) => Ok(real),
        (Err(error), Some(parent), Some(name)) if error.kind() == std::io::ErrorKind::NotFound => {
            let real = resolve(parent)?.join(name);
            real.read_link()
                .map_or(Ok(real.clone()), |target| resolve(&real.with_file_name(target)))
        }
        (Err(error), ..) => Err(Error::file(path, error)),
    }
}

/// Refuses an output that would replace the input, or be read as part of it by the next run.
pub fn keep_apart(input_path: &Path, input: &Input, output_path: &Path) -> Result<()> {
    let (source, output) = (resolve(input_path)?, resolve(output_path)?);
    let refuse =
        |cause: String| Err(Error::file(output_path, format!("{cause}; choose another output")));
    if source == output {
        return refuse("this is the input".into());
    }
    if let Ok(below) = output.strip_prefix(&source)
        && !below.iter().any(|name| is_hidden(&name.to_string_lossy()))
    {
        return refuse(format!("it lies inside the input, {}", input.place));
    }
    let files =
        input.partitions.iter().flat_map(|partition| &partition.files).map(PathBuf::as_path);
    for path in files.chain([input_path]) {
        if resolve(path)?.starts_with(&output) {
            return refuse(format!("it holds the input, {}", path.display()));
        }
    }
    Ok(())
}

/// Hexadecimal SHA-256.
fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
