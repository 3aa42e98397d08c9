//! The names of tables and partitions, and how each interface spells them.

use std::fmt::{self, Display};

use super::fault::{Fault, Outcome};

#[derive(Debug, Clone)]
pub(crate) struct TableName {
    pub(super) project: String,
    pub(super) schema: Option<String>,
    pub(super) table: String,
}

impl TableName {
    /// Case is not significant, and a table with no schema is in the one named `default`.
    pub(crate) fn is(&self, other: &Self) -> bool {
        let parts = |name: &Self| {
            [&name.project, name.schema.as_deref().unwrap_or("default"), &name.table]
                .map(str::to_lowercase)
        };
        parts(self) == parts(other)
    }

    pub(crate) fn at(&self, partition: &Partition) -> Address {
        Address { table: self.clone(), partition: partition.clone() }
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let schema = self.schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
        write!(f, "odps://{}/tables/{schema}{}", self.project, self.table)
    }
}

/// Values for none, some or all of a table's partition columns, whose names are in lower case.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Partition(Vec<(String, String)>);

impl Partition {
    pub(crate) fn new<K: AsRef<str>, V: AsRef<str>>(
        levels: impl IntoIterator<Item = (K, V)>,
    ) -> Outcome<Self> {
        let mut partition = Self::default();
        for (key, value) in levels {
            let (key, value) =
                (plain_name("partition column", key.as_ref())?.to_lowercase(), value.as_ref());
            // The tunnel's spelling has no escapes, and `&` would name a second partition.
            if value.is_empty() || value.contains([',', '=', '/', '\'', '"', '&', '\\']) {
                let rule = "cannot be empty or hold a quote, `,`, `=`, `/`, `\\` or `&`";
                return Err(Fault::lasting(format!("`{key}={value}`: a partition value {rule}")));
            }
            if partition.get(&key).is_some() {
                return Err(Fault::lasting(format!("the partition column `{key}` is given twice")));
            }
            partition.0.push((key, value.to_owned()));
        }
        Ok(partition)
    }

    pub(crate) fn levels(&self) -> &[(String, String)] {
        &self.0
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value.as_str())
    }

    /// The levels that `above` lacks, as in `ds=1/hh=02`.
    pub(crate) fn path_below(&self, above: &Self) -> String {
        let own = self.0.iter().filter(|(key, _)| above.get(key).is_none());
        own.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("/")
    }

    pub(super) fn for_service(&self) -> Option<String> {
        self.spelled("'")
    }

    pub(super) fn for_tunnel(&self) -> Option<String> {
        self.spelled("")
    }

    fn spelled(&self, quote: &str) -> Option<String> {
        let levels: Vec<_> =
            self.0.iter().map(|(key, value)| format!("{key}={quote}{value}{quote}")).collect();
        (!levels.is_empty()).then(|| levels.join(","))
    }
}

/// `odps://PROJECT/tables/[SCHEMA.]TABLE[/KEY=VALUE]...`
#[derive(Debug, Clone)]
pub(crate) struct Address {
    pub table: TableName,
    pub partition: Partition,
}

impl Address {
    pub(crate) const SCHEME: &str = "odps://";

    pub(crate) fn parse(url: &str) -> Outcome<Self> {
        let malformed =
            || Fault::lasting("expected odps://PROJECT/tables/[SCHEMA.]TABLE[/KEY=VALUE]...");
        let parts: Vec<_> = url
            .strip_prefix(Self::SCHEME)
            .ok_or_else(malformed)?
            .trim_end_matches('/')
            .split('/')
            .collect();
        let [project, "tables", table, levels @ ..] = &parts[..] else { return Err(malformed()) };
        let (schema, table) =
            table.split_once('.').map_or((None, *table), |(schema, table)| (Some(schema), table));
        let table = TableName {
            project: plain_name("project", project)?.to_owned(),
            schema: schema
                .map(|schema| plain_name("schema", schema))
                .transpose()?
                .map(str::to_owned),
            table: plain_name("table", table)?.to_owned(),
        };
        let levels: Option<Vec<_>> = levels.iter().map(|level| level.split_once('=')).collect();
        Ok(Self { table, partition: Partition::new(levels.ok_or_else(malformed)?)? })
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.table.fmt(f)?;
        self.partition.0.iter().try_for_each(|(key, value)| write!(f, "/{key}={value}"))
    }
}

/// These names go into paths and SQL as they are.
pub(super) fn plain_name<'a>(what: &str, name: &'a str) -> Outcome<&'a str> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(Fault::lasting(format!(
            "`{name}` is no {what} name, which has only letters, digits and `_`"
        )));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_and_written_alike() {
        for url in ["odps://p/tables/t", "odps://p/tables/s.t/ds=1/hh=a b+c"] {
            assert_eq!(Address::parse(url).unwrap().to_string(), url);
        }
        let table = |url| Address::parse(url).unwrap().table;
        assert!(table("odps://P/tables/default.T/ds=1/").is(&table("odps://p/tables/t")));
        assert!(!table("odps://p/tables/s.t").is(&table("odps://p/tables/t")));
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for rest in [
            "p",
            "p/t",
            "p/tables/",
            "p/tables/a.b.c",
            "p/tables/t;x",
            "p/tables/t/ds",
            "p/tables/t/ds=",
        ] {
            assert!(Address::parse(&format!("odps://{rest}")).is_err(), "{rest}");
        }
        for levels in ["ds='1'", "ds=1,hh=2", "ds=1&ds=2", "ds=1/DS=2"] {
            assert!(Address::parse(&format!("odps://p/tables/t/{levels}")).is_err(), "{levels}");
        }
    }
}
