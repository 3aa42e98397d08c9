//! A table to read, and its partitions under the names that a directory would give them.

use std::sync::Arc;

use super::{Link, TunnelSource};
use crate::Result;
use crate::odps::{self, Address, Client, Description, Fault};
use crate::table::partition::select;
use crate::table::{Partition, Selector, Source};

/// What Hive escapes in a directory's name, beside control characters.
const ESCAPED: &str = "\"#%'*/:=?\\{[]^";

pub(crate) struct TunnelTable {
    client: Arc<Client>,
    address: Address,
    description: Description,
}

impl TunnelTable {
    pub(crate) fn open(address: Address, link: &Link) -> Result<Self> {
        let client = link.client(&address)?;
        let description = (client.describe(&address.table))
            .and_then(|table| table.check_keys(&address.partition).map(|()| table))
            .map_err(|fault| fault.at(&address))?;
        Ok(Self { client, address, description })
    }

    pub(crate) fn has_partitions(&self) -> bool {
        !self.description.partition_keys.is_empty()
    }

    /// In order, the partitions that both the address and any of `selectors` choose.
    pub(crate) fn partitions(&self, selectors: &[Selector]) -> Result<Vec<Partition>> {
        let Address { table, partition: given } = &self.address;
        let known = match selectors {
            [only] if given.levels().is_empty() => exact(only).unwrap_or_default(),
            _ => given.clone(),
        };
        // A table may have 60,000 partitions. All are listed only to suggest some.
        let prefix = self.description.prefix(&known);
        let mut all = self.list(&prefix)?;
        if all.is_empty() && !prefix.levels().is_empty() {
            all = self.list(&odps::Partition::default())?;
        }
        if !given.levels().is_empty() {
            let selector = directory_name(given.levels()).to_string().parse()?;
            all = choose(&table.to_string(), &all, &[selector])?;
        }
        match choose(&self.address.to_string(), &all, selectors)? {
            none if none.is_empty() => Err(Fault::lasting("it has no partitions yet").at(table)),
            chosen => Ok(chosen),
        }
    }

    fn list(&self, prefix: &odps::Partition) -> Result<Vec<Partition>> {
        if !self.has_partitions() {
            return Ok(vec![Partition::default()]);
        }
        let listed = self.client.partitions(&self.address.table, prefix);
        let listed = listed.map_err(|fault| fault.at(&self.address))?;
        let mut all: Vec<_> = listed.iter().map(|levels| directory_name(levels)).collect();
        all.sort();
        Ok(all)
    }

    pub(crate) fn sources<'a>(
        &self,
        partitions: impl Iterator<Item = &'a Partition>,
    ) -> Result<Vec<Box<dyn Source>>> {
        let table = &self.address.table;
        let addresses = partitions.map(|name| levels(name).map(|levels| table.at(&levels)));
        let addresses = addresses.collect::<Result<_, _>>().map_err(|fault| fault.at(table))?;
        let sources = TunnelSource::each(&self.client, addresses, &self.description.columns);
        Ok(sources.into_iter().map(|source| Box::new(source) as _).collect())
    }
}

fn choose(place: &str, all: &[Partition], selectors: &[Selector]) -> Result<Vec<Partition>> {
    let chosen = select(place, &all.iter().collect::<Vec<_>>(), selectors)?;
    Ok(chosen.into_iter().map(|index| all[index].clone()).collect())
}

/// The values that a selector names, unless it names a range.
pub(crate) fn exact(selector: &Selector) -> Option<odps::Partition> {
    let text = selector.to_string();
    let mut names = text.split_terminator('/');
    let partition = names.try_fold(Partition::default(), |above, name| above.below(name))?;
    levels(&partition).ok().filter(|_| !text.contains(".."))
}

/// A directory's partition as MaxCompute has it.
pub(crate) fn levels(partition: &Partition) -> Result<odps::Partition, Fault> {
    let columns = partition.columns().into_iter();
    odps::Partition::new(columns.map(|(key, value)| (key, value.unwrap_or_default())))
}

fn directory_name(levels: &[(String, String)]) -> Partition {
    let escape = |c: char| match c.is_ascii_control() || ESCAPED.contains(c) {
        true => format!("%{:02X}", u32::from(c)),
        false => c.to_string(),
    };
    levels.iter().fold(Partition::default(), |above, (key, value)| {
        let [key, value] = [key, value].map(|text| text.chars().map(escape).collect::<String>());
        above.below(&format!("{key}={value}")).unwrap_or(above)
    })
}
