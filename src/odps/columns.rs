//! A table's columns, and how a batch's columns are matched with them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;

use super::fault::{Fault, Outcome};
use super::name::Partition;
use super::types::{arrow_type, holds, sql_type};

/// The field metadata that keeps a type which Arrow cannot tell from another, such as VARCHAR(10).
const DECLARED: &str = "maxcompute.type";
const MOST_DIFFERENCES_SHOWN: usize = 20;

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub declared: String,
}

impl Column {
    /// The column as the tunnel carries it.
    pub(crate) fn field(&self) -> Outcome<Field> {
        let Self { name, declared } = self;
        let refusal = || {
            format!(
                "column `{name}` is {declared}, which the tunnel has no agreed form for; cast it in SQL"
            )
        };
        let field =
            Field::new(name, arrow_type(declared).ok_or_else(|| Fault::lasting(refusal()))?, true);
        let is_plain = sql_type(field.data_type()).is_some_and(|plain| holds(declared, &plain));
        Ok(if is_plain {
            field
        } else {
            field.with_metadata(HashMap::from([(DECLARED.to_owned(), declared.clone())]))
        })
    }

    /// As [`Self::field`], but a column that cannot be read matters only to those who read it.
    pub(crate) fn field_or_null(&self) -> Field {
        self.field().unwrap_or_else(|_| Field::new(&self.name, DataType::Null, true))
    }

    fn holding(field: &Field) -> Outcome<Self> {
        let (name, data_type) = (field.name(), field.data_type());
        let plain = sql_type(data_type);
        let plain = plain.ok_or_else(|| {
            Fault::lasting(format!("column `{name}`: MaxCompute has no type for {data_type}"))
        })?;
        // Metadata may come from any file and goes into SQL, so it must be a type and nothing more.
        let is_type = |text: &&String| {
            text.bytes().all(|c| c.is_ascii_alphanumeric() || b"_<>(),: ".contains(&c))
        };
        let kept = field
            .metadata()
            .get(DECLARED)
            .filter(is_type)
            .filter(|kept| arrow_type(kept) == arrow_type(&plain));
        Ok(Self { name: name.clone(), declared: kept.cloned().unwrap_or(plain) })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub(crate) struct Description {
    pub columns: Vec<Column>,
    #[serde(default, rename = "partitionKeys")]
    pub partition_keys: Vec<Column>,
}

impl Description {
    /// The table that would hold batches of `schema` in `partition`.
    pub(crate) fn holding(schema: &Schema, partition: &Partition) -> Outcome<Self> {
        let mut seen = HashMap::new();
        for name in schema.fields().iter().map(|field| field.name()) {
            if let Some(other) = seen.insert(name.to_lowercase(), name) {
                return Err(Fault::lasting(format!(
                    "`{other}` and `{name}` are one column to MaxCompute, which ignores case"
                )));
            }
        }
        let stored = schema.fields().iter().filter(|field| partition.get(field.name()).is_none());
        let key =
            |(name, _): &(String, _)| Column { name: name.clone(), declared: "STRING".into() };
        Ok(Self {
            columns: stored.map(|field| Column::holding(field)).collect::<Outcome<_>>()?,
            partition_keys: partition.levels().iter().map(key).collect(),
        })
    }

    /// Refuses a partition that names a column by which the table is not partitioned.
    pub(crate) fn check_keys(&self, partition: &Partition) -> Outcome<()> {
        let is_key =
            |name: &str| self.partition_keys.iter().any(|key| key.name.eq_ignore_ascii_case(name));
        let stranger = partition.levels().iter().find(|(name, _)| !is_key(name));
        stranger.map_or(Ok(()), |(name, _)| {
            Err(self.partitioned_otherwise(&format!("so `{name}` cannot be given")))
        })
    }

    /// `partition` in the table's order, which is how the tunnel wants it. It must have every level.
    pub(crate) fn locate(&self, partition: &Partition) -> Outcome<Partition> {
        self.check_keys(partition)?;
        let level = |Column { name, .. }: &Column| match partition.get(name) {
            Some(value) => Ok((name.clone(), value)),
            None => Err(self.partitioned_otherwise(&format!("and no value is given for `{name}`"))),
        };
        Partition::new(self.partition_keys.iter().map(level).collect::<Outcome<Vec<_>>>()?)
    }

    /// The values that `partition` has for the table's first keys.
    pub(crate) fn prefix(&self, partition: &Partition) -> Partition {
        let keys = self.partition_keys.iter();
        Partition::new(keys.map_while(|key| Some((&key.name, partition.get(&key.name)?))))
            .unwrap_or_default()
    }

    fn partitioned_otherwise(&self, consequence: &str) -> Fault {
        let keys: Vec<_> =
            self.partition_keys.iter().map(|key| format!("`{}`", key.name)).collect();
        let how = if keys.is_empty() {
            "not partitioned".to_owned()
        } else {
            format!("partitioned by {}", keys.join(", "))
        };
        Fault::lasting(format!("the table is {how}, {consequence}"))
    }
}

/// Turns batches into exactly what a table expects. The tunnel matches columns by position and checks nothing.
pub(crate) struct Layout {
    schema: SchemaRef,
    /// For each of the table's columns, its place in a batch.
    places: Vec<usize>,
    /// The places of columns that the partition stands for, and their values.
    implied: Vec<(usize, String)>,
}

impl Layout {
    /// Fails with every difference between `schema` and the table that could lose a value.
    pub(crate) fn new(
        schema: &Schema,
        partition: &Partition,
        table: &Description,
    ) -> Outcome<Self> {
        let ours = Description::holding(schema, partition)?.columns;
        let mut unmatched: HashMap<_, _> =
            ours.iter().map(|column| (column.name.to_lowercase(), column)).collect();
        let (mut places, mut differences) = (Vec::new(), Vec::new());
        for Column { name, declared } in &table.columns {
            match unmatched.remove(&name.to_lowercase()) {
                None => differences.push(format!("`{name}` is in the table but not in the output")),
                Some(own) if holds(declared, &own.declared) => {
                    places.extend(schema.index_of(&own.name))
                }
                Some(own) => differences.push(format!(
                    "`{name}` is {declared} in the table but {} in the output",
                    own.declared
                )),
            }
        }
        let extra =
            ours.iter().filter(|column| unmatched.contains_key(&column.name.to_lowercase()));
        differences.extend(
            extra.map(|column| format!("`{}` is in the output but not in the table", column.name)),
        );
        if differences.is_empty() {
            let fields = table.columns.iter().map(Column::field).collect::<Outcome<Vec<_>>>()?;
            let implied = schema.fields().iter().enumerate();
            let implied = implied.filter_map(|(place, field)| {
                Some((place, partition.get(field.name())?.to_owned()))
            });
            return Ok(Self {
                schema: Arc::new(Schema::new(fields)),
                places,
                implied: implied.collect(),
            });
        }
        if differences.len() > MOST_DIFFERENCES_SHOWN {
            let hidden = differences.split_off(MOST_DIFFERENCES_SHOWN);
            differences.push(format!("and {} more", hidden.len()));
        }
        let remedy =
            "Alter the table, or drop it and all its partitions with --force-delete-output-table";
        Err(Fault::lasting(format!(
            "the table does not fit the output:\n  {}\n{remedy}",
            differences.join("\n  ")
        )))
    }

    pub(crate) fn apply(&self, batch: &RecordBatch) -> Outcome<RecordBatch> {
        for (place, value) in &self.implied {
            let text = cast(batch.column(*place), &DataType::Utf8).map_err(Fault::lasting)?;
            if let Some(other) = text.as_string::<i32>().iter().find(|own| *own != Some(value)) {
                let (name, other) =
                    (batch.schema_ref().field(*place).name(), other.unwrap_or("null"));
                return Err(Fault::lasting(format!(
                    "column `{name}` holds `{other}`, which the partition {name}={value} would replace; rename the column or leave it out"
                )));
            }
        }
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let columns = self.schema.fields().iter().zip(&self.places).map(|(field, &place)| {
            cast_with_options(batch.column(place), field.data_type(), &strict)
                .map_err(|error| Fault::lasting(format!("column `{}`: {error}", field.name())))
        });
        RecordBatch::try_new(self.schema.clone(), columns.collect::<Outcome<_>>()?)
            .map_err(Fault::lasting)
    }
}
