//! A run into a MaxCompute table: one upload, and one commit, for each partition.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use arrow_schema::Schema;

use super::{Event, PartitionReport, Run, flow};
use crate::Result;
use crate::odps::{Address, Description, Encoding, Fault, Layout, Partition};
use crate::table::tunnel::{TrialSink, TunnelSink, exact, levels};
use crate::table::{Compression, Input, Link, Location, Member, Sink, Source, Union};

/// What the rest of a run needs at least. The upload's blocks get two fifths of the remainder.
const SPARED_MB: usize = 64;
const LEAST_BLOCKS_MB: usize = 4;

impl Run<'_> {
    /// Lends `work` a link to MaxCompute, whose waits become events.
    pub(super) fn linked<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &Link) -> Result<T>,
    ) -> Result<T> {
        let (sender, notices) = mpsc::channel();
        let (observe, sender) = (self.observe, Arc::new(sender));
        // Connections outlive a failed run by a moment, and must not keep the relay waiting.
        let weak = Arc::downgrade(&sender);
        let notify =
            move |why: &str| drop(weak.upgrade().map(|sender| sender.send(why.to_owned())));
        let link = Link::new(self.job.connections, self.job.cancel.clone(), notify);
        std::thread::scope(|scope| {
            let _open = sender;
            scope.spawn(move || {
                notices.iter().for_each(|why: String| observe(Event::Waiting(&why)))
            });
            let outcome = work(self, &link);
            link.close();
            outcome
        })
    }

    pub(super) fn write_tunnel(
        &mut self,
        output: &Address,
        link: &Link,
    ) -> Result<Vec<PartitionReport>> {
        let at = |fault: Fault| fault.at(output);
        if let Location::Odps(input) = Location::input(&self.job.input)?
            && input.table.is(&output.table)
        {
            return Err(at(Fault::lasting("this table is the input; choose another output")));
        }
        let client = link.client(output)?;
        let (input, given) = self.find_input(output, link)?;
        let opened = input.open(&self.job.text, &self.effort)?;
        let plan = self.pipeline.bind(&opened.whole.schema())?;
        opened.whole.check(plan.inputs())?;

        let mut existing = client.describe_if_present(&output.table).map_err(at)?;
        let drop_first = existing.take_if(|_| self.job.force_delete_output_table).is_some();
        let mut targets = BTreeMap::<Partition, Vec<Member>>::new();
        for (partition, source) in input.partitions.iter().zip(opened.partitions) {
            let own = levels(&partition.name);
            let member = Member { source: Box::new(source), constants: Vec::new() };
            targets
                .entry(target(&given, own, existing.as_ref()).map_err(at)?)
                .or_default()
                .push(member);
        }
        let targets: Vec<_> = targets
            .into_iter()
            .map(|(partition, members)| (partition, Union::new(input.place.clone(), members)))
            .collect();
        let memory_mb = (self.job.memory_mb.saturating_sub(SPARED_MB) / 5 * 2).max(LEAST_BLOCKS_MB);
        let (memory, schema) = (memory_mb.saturating_mul(1 << 20), plan.output_schema());
        let first = &targets[0].0;
        let table = match existing {
            Some(table) => table,
            None => {
                let wanted = Description::holding(schema, first).map_err(at)?;
                if drop_first {
                    self.try_out(&targets, output, schema, &wanted, memory)?;
                }
                let created = client.create(&output.table, &wanted, drop_first);
                created.map_err(|fault| fault.at(&output.table))?
            }
        };
        table.locate(first).and_then(|first| Layout::new(schema, &first, &table)).map_err(at)?;

        (self.observe)(Event::Started { rows: opened.whole.rows() });
        let encoding = match self.job.compression {
            Compression::Snappy => Encoding::Lz4,
            Compression::Zstd => Encoding::Deflate,
            Compression::None => Encoding::Plain,
        };
        let upload = |(partition, source): &(Partition, Union)| {
            let name = partition.path_below(&output.partition);
            (self.observe)(Event::Partition(&name));
            let address = output.table.at(&table.locate(partition).map_err(at)?);
            let mut sink =
                TunnelSink::open(&client, &address, schema, source.rows(), encoding, memory)?;
            let rows = self.pour(source, Sink::Rows(&mut sink))?;
            Ok(PartitionReport { name, rows, skipped: false })
        };
        targets.iter().map(upload).collect()
    }

    /// The input, and the partition values that are given for the output. `--partition` gives
    /// them if the input has no partitions to choose among.
    fn find_input(&self, output: &Address, link: &Link) -> Result<(Input, Partition)> {
        let path = &self.job.input;
        if let [only] = &self.job.partitions[..]
            && let Some(given) = exact(only)
            && output.partition.levels().is_empty()
            && !Input::has_partitions(path, link)?
        {
            return Ok((Input::find_over(link, path, &[])?, given));
        }
        Ok((Input::find_over(link, path, &self.job.partitions)?, output.partition.clone()))
    }

    /// Does all but upload. A drop cannot be undone, and an upload needs the new table, so this is
    /// how a bad row is met while the old table still stands.
    fn try_out(
        &self,
        targets: &[(Partition, Union)],
        output: &Address,
        schema: &Schema,
        table: &Description,
        memory: usize,
    ) -> Result<()> {
        (self.observe)(Event::Waiting("Trying every row before the table is dropped"));
        targets.iter().try_for_each(|(partition, source)| {
            let mut sink = TrialSink::new(output.table.at(partition), schema, table, memory)?;
            flow::run(self.pipeline, source, Sink::Rows(&mut sink), &self.limits()).map(drop)
        })
    }
}

/// Where the rows of the input's partition `own` go. With no values `given`, they keep their
/// partition, so that one hour never replaces a day. Otherwise `own` fills in the table's other keys.
fn target(
    given: &Partition,
    own: Result<Partition, Fault>,
    table: Option<&Description>,
) -> Result<Partition, Fault> {
    if given.levels().is_empty() {
        return own;
    }
    let keys = table.into_iter().flat_map(|table| &table.partition_keys);
    let missing: Vec<_> = keys.filter(|key| given.get(&key.name).is_none()).collect();
    if missing.is_empty() {
        return Ok(given.clone());
    }
    let own = own?;
    let filled = missing.iter().filter_map(|key| Some((key.name.as_str(), own.get(&key.name)?)));
    Partition::new(given.levels().iter().map(|(key, value)| (&**key, &**value)).chain(filled))
}
