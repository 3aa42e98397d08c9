//! Any IN, opened: the one way in which commands get at rows.

use std::iter::repeat_n;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::directory::{Listing, data_files};
use super::partition::select;
use super::text::{CsvSource, JsonSource, Spellings, TextFile};
use super::tunnel::TunnelTable;
use super::{
    Format, IpcSource, Link, Location, Member, ParquetSource, Partition, Selector, Source,
    TextOptions, Union,
};
use crate::{Error, Result};

/// What opening may use: JSON Lines is read whole to find its types.
#[derive(Clone, Copy)]
pub struct Effort<'a> {
    /// At least 1.
    pub threads: usize,
    pub cancel: Option<&'a AtomicBool>,
}

impl Effort<'_> {
    pub fn check(&self) -> Result<()> {
        match self.cancel {
            Some(cancel) if cancel.load(Ordering::Relaxed) => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }
}

/// The chosen partitions of a table, listed but not yet opened.
pub struct Input {
    pub place: String,
    /// In order. A file, or a directory without partitions, is one unnamed partition.
    pub partitions: Vec<InputPartition>,
    /// A file from elsewhere in the table, to give empty partitions a schema.
    model: Option<InputPartition>,
    /// The table, if it is in MaxCompute. Its partitions then have no files.
    remote: Option<TunnelTable>,
}

#[derive(Clone)]
pub struct InputPartition {
    pub name: Partition,
    pub files: Vec<PathBuf>,
}

/// Partitions under one schema.
pub struct Opened {
    /// The rows of them all.
    pub whole: Union,
    /// The rows of each.
    pub partitions: Vec<Union>,
}

impl Input {
    /// Lists the partitions at `path` that `selectors` choose; with none, all of them.
    /// MaxCompute is reached over `link`.
    pub fn find_over(link: &Link, path: &Path, selectors: &[Selector]) -> Result<Self> {
        let place = path.display().to_string();
        match Location::input(path)? {
            Location::Odps(address) => {
                let table = TunnelTable::open(address, link)?;
                let names = table.partitions(selectors)?.into_iter();
                let partitions =
                    names.map(|name| InputPartition { name, files: Vec::new() }).collect();
                Ok(Self { place, partitions, model: None, remote: Some(table) })
            }
            Location::Directory(directory) => Self::in_directory(place, &directory, selectors),
            Location::File(file, _) => {
                let name = Partition::default();
                select(&place, &[&name], selectors)?;
                Ok(Self {
                    place,
                    partitions: vec![InputPartition { name, files: vec![file] }],
                    model: None,
                    remote: None,
                })
            }
        }
    }

    /// Whether there are partitions at `path` to choose among.
    pub fn has_partitions(path: &Path, link: &Link) -> Result<bool> {
        Ok(match Location::input(path)? {
            Location::Odps(address) => TunnelTable::open(address, link)?.has_partitions(),
            Location::Directory(directory) => {
                Listing::of(&directory)?.partitions.iter().any(|(name, _)| !name.is_unnamed())
            }
            Location::File(..) => false,
        })
    }

    fn in_directory(place: String, directory: &Path, selectors: &[Selector]) -> Result<Self> {
        let Listing { partitions: all, strays } = Listing::of(directory)?;
        let chosen =
            select(&place, &all.iter().map(|(name, _)| name).collect::<Vec<_>>(), selectors)?;
        let is_claimed = |above| {
            selectors.is_empty() || selectors.iter().any(|selector| selector.matches(above))
        };
        if let Some((_, stray)) = strays.iter().find(|(above, _)| is_claimed(above)) {
            return Err(Error::file(
                stray,
                "it lies beside partitions and is in none; move it, or start its name with _",
            ));
        }
        let first = &all[chosen[0]].0;
        if let Some((odd, _)) =
            chosen.iter().map(|&index| &all[index]).find(|(name, _)| name.keys() != first.keys())
        {
            return Err(Error::file(
                directory,
                format!("the partitions {first} and {odd} have different keys"),
            ));
        }
        let list = |(name, directory): &(Partition, PathBuf)| {
            data_files(directory.clone()).map(|files| InputPartition { name: name.clone(), files })
        };
        let partitions: Vec<_> =
            chosen.iter().map(|&index| list(&all[index])).collect::<Result<_>>()?;
        // The table as it was at the time is the best guess, so earlier partitions come first.
        let mut model = None;
        if partitions.iter().any(|partition| partition.files.is_empty()) {
            let (earlier, later) = all.split_at(chosen[chosen.len() - 1]);
            model = earlier
                .iter()
                .rev()
                .chain(later)
                .flat_map(list)
                .find(|other| !other.files.is_empty());
            model
                .as_mut()
                .ok_or_else(|| Error::file(directory, "there are no files to read"))?
                .files
                .truncate(1);
        }
        Ok(Self { place, partitions, model, remote: None })
    }

    /// Reads the schemas of all the files and unites them.
    pub fn open(&self, options: &TextOptions, effort: &Effort) -> Result<Opened> {
        let is_empty = self.partitions.iter().all(|partition| partition.files.is_empty());
        let listed = || self.partitions.iter().chain(self.model.iter().filter(|_| is_empty));
        let count = |partition: &InputPartition| match self.remote {
            Some(_) => 1,
            None => partition.files.len(),
        };
        let sources = match &self.remote {
            Some(table) => table.sources(listed().map(|partition| &partition.name))?,
            None => open_files(listed().flat_map(|partition| &partition.files), options, effort)?,
        };
        let names = listed().flat_map(|partition| repeat_n(&partition.name, count(partition)));
        let members = sources
            .into_iter()
            .zip(names)
            .map(|(source, name)| Member { source, constants: name.columns() });
        let union = Union::new(self.place.clone(), members.collect());

        let mut end = 0;
        let slice = |partition: &InputPartition| {
            end += count(partition);
            union.slice(end - count(partition)..end)
        };
        let partitions = self.partitions.iter().map(slice).collect();
        Ok(Opened { whole: union.slice(0..end), partitions })
    }
}

fn open_files<'a>(
    files: impl Iterator<Item = &'a PathBuf>,
    options: &TextOptions,
    effort: &Effort,
) -> Result<Vec<Box<dyn Source>>> {
    let (mut sources, mut json_files, mut json_places) =
        (Vec::<Box<dyn Source>>::new(), Vec::new(), Vec::new());
    let (mut text_schemas, mut spellings) = (Vec::new(), Spellings::default());
    for (index, path) in files.enumerate() {
        effort.check()?;
        match Format::to_read(path)? {
            Format::Parquet => sources.push(Box::new(ParquetSource::open(path)?)),
            Format::Arrow => sources.push(Box::new(IpcSource::open(path)?)),
            Format::Csv(delimiter, codec) => {
                let source = CsvSource::open(
                    &TextFile::open(path.clone(), codec)?,
                    delimiter,
                    options,
                    &mut spellings,
                )?;
                text_schemas.push(source.schema());
                sources.push(Box::new(source));
            }
            Format::JsonLines(codec) => {
                json_files.push(TextFile::open(path.clone(), codec)?);
                json_places.push(index);
            }
        }
    }
    for (index, source) in
        json_places.into_iter().zip(JsonSource::open_all(json_files, options, effort)?)
    {
        text_schemas.push(source.schema());
        sources.insert(index, Box::new(source));
    }
    let is_known = |name| {
        text_schemas
            .iter()
            .flat_map(|schema| schema.fields())
            .any(|field| field.name().eq_ignore_ascii_case(name))
    };
    match options.column_types.iter().find(|(name, _)| !is_known(name)) {
        Some((name, _)) => Err(Error::Refused(format!(
            "--column-type: no CSV or JSON Lines input has a column `{name}`"
        ))),
        None => Ok(sources),
    }
}
