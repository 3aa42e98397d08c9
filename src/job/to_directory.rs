//! A run into a directory: one result for each of the input's partitions.

use std::collections::BTreeMap;
use std::path::Path;

use super::publish::{Column, Manifest, Recipe, Stamp, Stored, Table, resolve};
use super::{Event, PartitionReport, Run};
use crate::column::Content;
use crate::table::{
    Input, InputPartition, ParquetSource, Partition, Sink, Source, Union, resemble,
};
use crate::{Error, Result};

impl Run<'_> {
    pub(super) fn write_directory(
        &mut self,
        mut input: Input,
        path: &Path,
    ) -> Result<Vec<PartitionReport>> {
        let force = self.job.force_delete_output_table;
        let table = Table::open(path, force || input.partitions[0].name.is_unnamed())?;
        let mut contents = table.contents()?;
        if force {
            contents.check_ours(&Partition::default())?;
            contents.stored.clear();
        }
        let recipe = Recipe::of(self.job, self.pipeline);

        let by_name: BTreeMap<_, _> =
            contents.stored.iter().map(|stored| (&stored.partition, stored)).collect();
        let (mut reports, mut pending) = (BTreeMap::new(), Vec::new());
        for partition in std::mem::take(&mut input.partitions) {
            let stamps = stamps(&partition)?;
            // The table as a whole is apart from the input, but a link in it may lead there.
            let place = partition.name.within(path);
            if resolve(&place).is_ok_and(|real| stamps.iter().any(|file| file.is_within(&real))) {
                return Err(Error::file(&place, "it holds the input; choose another output"));
            }
            contents.check_ours(&partition.name)?;
            let stored = by_name.get(&partition.name).filter(|_| self.job.resume);
            if let Some(Stored { manifest: Some(manifest), directory, .. }) = stored
                && (&manifest.recipe, &manifest.inputs) == (&recipe, &stamps)
                && manifest.is_whole(directory)
            {
                reports
                    .insert(partition.name.clone(), report(&partition.name, manifest.rows, true));
            } else {
                pending.push((partition.name.clone(), stamps));
                input.partitions.push(partition);
            }
        }
        if pending.is_empty() {
            return Ok(reports.into_values().collect());
        }

        let sources = self.sources(&input, contents.stored.first())?;
        let plan = self.pipeline.bind(&sources[0].schema())?;
        let columns = Column::all(plan.output_schema());
        contents.admit(&pending[0].0, &columns)?;
        drop(contents);

        (self.observe)(Event::Started { rows: sources.iter().map(Source::rows).sum() });
        for ((name, stamps), source) in pending.into_iter().zip(sources) {
            (self.observe)(Event::Partition(&name.to_string()));
            // With the force flag the draft is the whole new table; otherwise it is one partition.
            let draft = if force { name.within(&table.stage.draft()) } else { table.stage.draft() };
            let write = || {
                std::fs::create_dir_all(&draft).map_err(|error| Error::file(&draft, error))?;
                let rows = self.pour(&source, Sink::ParquetParts(&draft, self.job.compression))?;
                Manifest::new(rows, recipe.clone(), stamps, columns.clone())
                    .seal(&draft)
                    .map(|()| rows)
            };
            let rows = write().map_err(|error| table.stage.blame(error, &name.within(path)))?;
            if !force {
                table.replace_partition(&name, &columns)?;
            }
            reports.insert(name.clone(), report(&name, rows, false));
        }
        if force {
            table.replace_all()?;
        }
        Ok(reports.into_values().collect())
    }

    /// The input's partitions, checked, and with reserves as like those `stored` as they can be without loss.
    fn sources(&self, input: &Input, stored: Option<&Stored>) -> Result<Vec<Union>> {
        let opened = input.open(&self.job.text, &self.effort)?;
        let schema = opened.whole.schema();
        let plan = self.pipeline.bind(&schema)?;
        opened.whole.check(plan.inputs())?;
        // A damaged result is no guide, and may be the very one to replace.
        let sample = stored.and_then(|stored| stored.sample.as_ref());
        let Some(model) = sample.and_then(|part| ParquetSource::open(part).ok()) else {
            return Ok(opened.partitions);
        };
        let reserves = plan.columns().iter().filter(|column| column.content == Content::Reserve);
        let reserves: Vec<_> = reserves.flat_map(|column| column.inputs.iter().copied()).collect();
        Ok(resemble(opened.partitions, &reserves, &model.schema()))
    }
}

fn stamps(partition: &InputPartition) -> Result<Vec<Stamp>> {
    partition.files.iter().map(|file| Stamp::of(file)).collect()
}

fn report(name: &Partition, rows: u64, skipped: bool) -> PartitionReport {
    PartitionReport { name: name.to_string(), rows, skipped }
}
