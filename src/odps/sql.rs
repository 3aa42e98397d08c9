//! The statements that make and drop an output table.

use arrow_schema::Schema;

use super::account::variable;
use super::columns::{Column, Description};
use super::fault::{Fault, Outcome};
use super::name::{Address, Partition, TableName, plain_name};
use super::types::quoted;
use crate::Result;

const LIFECYCLE: &str = "ODPS_TABLE_LIFECYCLE";

/// The `CREATE TABLE IF NOT EXISTS` statement for a MaxCompute table that holds batches of `schema`.
///
/// `table` is `TABLE`, `PROJECT.TABLE`, `PROJECT.SCHEMA.TABLE` or an `odps://` address. The partition columns
/// are those of the address, or else `partition_keys`; they are STRING, and are left out of the other columns.
/// The variable `ODPS_TABLE_LIFECYCLE` adds a `LIFECYCLE`. Run the statement with `odps.sql.type.system.odps2`
/// and `odps.sql.decimal.odps2` set to `true`.
pub fn create_table_sql(table: &str, schema: &Schema, partition_keys: &[String]) -> Result<String> {
    let statement = || {
        let mut partition = Partition::new(partition_keys.iter().map(|key| (key, "any")))?;
        let name = if table.starts_with(Address::SCHEME) {
            let address = Address::parse(table)?;
            if !address.partition.levels().is_empty() {
                partition = address.partition;
            }
            full_name(&address.table)
        } else {
            let mut parts = table
                .splitn(3, '.')
                .map(|part| plain_name("table", part))
                .collect::<Outcome<Vec<_>>>()?;
            let last = quoted(parts.pop().unwrap_or_default());
            parts.into_iter().chain([last.as_str()]).collect::<Vec<_>>().join(".")
        };
        create(&name, &Description::holding(schema, &partition)?)
    };
    statement().map_err(|fault| fault.at(table))
}

pub(super) fn full_name(name: &TableName) -> String {
    let schema = name.schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
    format!("{}.{schema}{}", name.project, quoted(&name.table))
}

pub(super) fn create(name: &str, table: &Description) -> Outcome<String> {
    let list = |columns: &[Column], separator| {
        columns
            .iter()
            .map(|column| format!("{} {}", quoted(&column.name), column.declared))
            .collect::<Vec<_>>()
            .join(separator)
    };
    let mut sql =
        format!("CREATE TABLE IF NOT EXISTS {name} (\n  {}\n)", list(&table.columns, ",\n  "));
    if !table.partition_keys.is_empty() {
        sql += &format!("\nPARTITIONED BY ({})", list(&table.partition_keys, ", "));
    }
    if let Some(days) = variable(LIFECYCLE) {
        let mistake = |_| {
            Fault::lasting(format!("{LIFECYCLE} must be a number of days above 0, not `{days}`"))
        };
        sql += &format!("\nLIFECYCLE {}", days.parse::<std::num::NonZeroU32>().map_err(mistake)?);
    }
    Ok(sql + ";")
}

#[cfg(test)]
mod tests {
    use arrow_schema::{DataType, Field};

    use super::*;

    fn schema(names: &[&str]) -> Schema {
        Schema::new(
            names.iter().map(|name| Field::new(*name, DataType::Int64, true)).collect::<Vec<_>>(),
        )
    }

    #[test]
    fn names_are_quoted_and_partition_columns_set_apart() {
        let schema = schema(&["order", "a`); DROP", "DS"]);
        let expected = "CREATE TABLE IF NOT EXISTS p.s.`t` (\n  `order` BIGINT,\n  `a``); DROP` BIGINT\n)\nPARTITIONED BY (`ds` STRING);";
        assert_eq!(create_table_sql("p.s.t", &schema, &["ds".into()]).unwrap(), expected);
        assert_eq!(create_table_sql("odps://p/tables/s.t/ds=1", &schema, &[]).unwrap(), expected);
        assert!(create_table_sql("t; DROP TABLE u", &schema, &[]).is_err());
    }

    #[test]
    fn a_type_from_a_files_metadata_is_a_type_and_nothing_more() {
        let inner = Field::new("a>) LIFECYCLE 1 (<b", DataType::Int32, true);
        for (data_type, declared, written) in [
            (DataType::Utf8, "varchar(8)", "varchar(8)"),
            (DataType::Utf8, "varchar(8)) LIFECYCLE 1 (8)", "STRING"),
            (
                DataType::Struct(vec![inner].into()),
                "struct<a>) LIFECYCLE 1 (<b:int>",
                "STRUCT<`a>) LIFECYCLE 1 (<b`:INT>",
            ),
        ] {
            let metadata = [("maxcompute.type".to_owned(), declared.to_owned())];
            let field = Field::new("c", data_type, true)
                .with_metadata(std::collections::HashMap::from(metadata));
            assert_eq!(
                create_table_sql("t", &Schema::new(vec![field]), &[]).unwrap(),
                format!("CREATE TABLE IF NOT EXISTS `t` (\n  `c` {written}\n);")
            );
        }
    }

    #[test]
    fn names_that_differ_only_in_case_collide() {
        let error = create_table_sql("t", &schema(&["Age", "age"]), &[]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "t: `Age` and `age` are one column to MaxCompute, which ignores case"
        );
    }
}
