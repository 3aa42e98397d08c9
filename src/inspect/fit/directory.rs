//! The directory that a fit writes: built out of sight, and swapped in whole.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Form;
use crate::inspect::entries::Entry;
use crate::job::publish::{Stage, resolve};
use crate::{Error, Result, finish, ops};

const CONFIG: &str = "fg.json";
/// Says what was learned and lists the files, by which an earlier fit is known.
const RECORD: &str = "_fit.json";
/// Where custom operators' libraries are looked for too.
const LIBRARIES: &str = "custom_fg_lib";

pub struct Directory {
    name: PathBuf,
    target: PathBuf,
    stage: Stage,
}

impl Directory {
    /// Only an earlier fit is replaced, and not if that holds the config or anything added since.
    pub fn new(name: &Path, config: &Path) -> Result<Self> {
        let target = resolve(name)?;
        if resolve(config)?.starts_with(&target) {
            return Err(holds(name, "the config"));
        }
        check_ours(name, &target)?;
        let stage = Stage::new(target.parent().unwrap_or(&target))?;
        fs::create_dir(stage.draft()).map_err(|cause| Error::file(name, cause))?;
        Ok(Self { name: name.into(), target, stage })
    }

    /// Where the files are meanwhile.
    pub fn draft(&self) -> PathBuf {
        self.stage.draft()
    }

    /// Copies the files that a feature names, from the directory of its config. One from outside
    /// that directory stays where it is, and is named by its whole path.
    pub fn adopt_files(&self, entry: &mut Entry, home: &Path) -> Result<()> {
        let keys = ops::all_keys().chain(finish::KEYS.iter().copied());
        for key in keys.filter(|key| key.form == Form::File).flat_map(|key| key.names) {
            let name = PathBuf::from(entry.text(&[key]));
            let is_replaced = |real: PathBuf| real.starts_with(&self.target);
            if home.join(&name).canonicalize().is_ok_and(is_replaced) {
                return Err(holds(
                    &self.name,
                    &format!("{}, which the config reads", name.display()),
                ));
            }
            if name.is_relative() && name.components().any(|part| part == Component::ParentDir) {
                entry.set(key, resolve(&home.join(name))?.to_string_lossy());
            } else if name.is_relative()
                && let Some(name) = [Path::new(LIBRARIES).join(&name), name]
                    .into_iter()
                    .rfind(|n| home.join(n).is_file())
                && !self.draft().join(&name).exists()
            {
                let copy = |file: &mut dyn Write| {
                    io::copy(&mut File::open(home.join(&name))?, file).map(drop)
                };
                self.create(&name, copy).map_err(|cause| Error::file(&home.join(&name), cause))?;
            }
        }
        Ok(())
    }

    /// Writes a file of words and numbers for a feature, and gives its name.
    pub fn add<'w>(
        &self,
        feature: &str,
        kind: &str,
        mut lines: impl Iterator<Item = (&'w str, u64)>,
    ) -> Result<String, String> {
        const LONGEST_STEM: usize = 60;
        let plain = |c: char| if c.is_alphanumeric() { c } else { '_' };
        let stem: String = feature.chars().take(LONGEST_STEM).map(plain).collect();
        let mut name = format!("{stem}.{kind}.txt");
        for number in 2.. {
            if !self.draft().join(&name).exists() {
                break;
            }
            name = format!("{stem}.{number}.{kind}.txt");
        }
        self.create(name.as_ref(), |file| {
            lines.try_for_each(|(word, n)| writeln!(file, "{word} {n}"))
        })
        .map_err(|cause| format!("cannot write {}: {cause}", self.name.join(&name).display()))?;
        Ok(name)
    }

    fn create(
        &self,
        name: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let path = self.draft().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let mut file = BufWriter::new(File::create(path)?);
        write(&mut file)?;
        file.into_inner()?.sync_all()
    }

    pub fn publish(self, config: &Value, learned: &impl Serialize) -> Result<()> {
        // A fit takes long enough for files to have been added.
        check_ours(&self.name, &self.target)?;
        let write =
            |name: &str, json: &Value| self.create(name.as_ref(), |f| writeln!(f, "{json:#}"));
        let publish = || {
            write(CONFIG, config)?;
            let mut files = files(&self.draft(), "")?;
            files.insert(RECORD.into());
            write(RECORD, &json!({"files": files, "fit": learned}))?;
            self.stage.swap(&self.draft(), &self.target)
        };
        publish().map_err(|cause| Error::file(&self.name, cause))
    }
}

/// Fails if the directory has a file that its record does not list.
fn check_ours(name: &Path, target: &Path) -> Result<()> {
    if !target.exists() {
        return Ok(());
    }
    let record = fs::read(target.join(RECORD)).unwrap_or_default();
    let record: Value = serde_json::from_slice(&record).unwrap_or_default();
    let listed =
        |file: &String| record["files"].as_array().is_some_and(|all| all.contains(&json!(file)));
    let files = files(target, "").map_err(|cause| Error::file(name, cause))?;
    let other = files.iter().find(|file| !listed(file));
    other.map_or(Ok(()), |other| Err(holds(name, &format!("{other}, which no fit wrote"))))
}

fn holds(name: &Path, what: &str) -> Error {
    Error::file(name, format!("it holds {what}; choose another output"))
}

/// The names of all files below a directory, each after `prefix`.
fn files(directory: &Path, prefix: &str) -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        match entry.file_type()?.is_dir() {
            true => names.extend(files(&entry.path(), &format!("{name}/"))?),
            false => names.extend([name]),
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_added_during_the_fit_is_kept() {
        let home = tempfile::tempdir().unwrap();
        let out = home.path().join("out");
        let directory = Directory::new(&out, &home.path().join(CONFIG)).unwrap();
        fs::create_dir(&out).unwrap();
        fs::write(out.join("notes.txt"), "mine").unwrap();
        let error = directory.publish(&json!({}), &()).unwrap_err();
        assert!(error.to_string().contains("notes.txt, which no fit wrote"), "{error}");
        assert_eq!(fs::read_to_string(out.join("notes.txt")).unwrap(), "mine");
    }
}
