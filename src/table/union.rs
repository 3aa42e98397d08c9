//! Many files as one table, whose columns match by name.

use std::collections::HashMap;
use std::iter::once;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, RecordBatch, StringArray};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};

use super::types::{common_type, conform, logical_type, unnamed};
use super::weight::VALUE_BYTES;
use super::{Batches, Columns, Cost, Request, Rows, Selection, Source, Split, Splits};
use crate::{Error, Result};

/// One file of a [`Union`].
pub struct Member {
    /// Its rows.
    pub source: Box<dyn Source>,
    /// Text columns with one value throughout, such as partitions. The file's own columns win.
    pub constants: Vec<(String, Option<String>)>,
}

/// Tables end to end. It has every column that any of them has, nullable, in the type that holds
/// all its values. A column that is missing somewhere, or has no such type, cannot be read.
#[derive(Clone)]
pub struct Union {
    place: String,
    schema: SchemaRef,
    members: Arc<[Member]>,
    range: Range<usize>,
}

impl Union {
    /// Joins the members in order. `place` names the whole.
    pub fn new(place: String, members: Vec<Member>) -> Self {
        let mut fields: Vec<Field> = Vec::new();
        let mut positions: HashMap<String, usize> = HashMap::new();
        let mut add = |field: &Field| match positions.get(field.name()) {
            Some(&at) => {
                if let Some(common) = common_type(fields[at].data_type(), field.data_type()) {
                    fields[at].set_data_type(common);
                }
            }
            None => {
                positions.insert(field.name().clone(), fields.len());
                fields.push(field.clone().with_nullable(true));
            }
        };
        let mut last: Option<SchemaRef> = None;
        for Member { source, constants } in &members {
            let schema = source.schema();
            if !last.is_some_and(|last| Arc::ptr_eq(&last, &schema)) {
                schema.fields().iter().for_each(|field| add(field));
            }
            for (name, _) in constants.iter().filter(|(name, _)| schema.fields.find(name).is_none())
            {
                add(&Field::new(name, DataType::Utf8, true));
            }
            last = Some(schema);
        }
        let (schema, range) = (Arc::new(Schema::new(fields)), 0..members.len());
        Self { place, schema, members: members.into(), range }
    }

    /// Some of the members, under the schema of all.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let range = self.range.start + range.start..self.range.start + range.end;
        Self { range, ..self.clone() }
    }

    fn members(&self) -> &[Member] {
        &self.members[self.range.clone()]
    }

    /// The columns to ask of a member, and how they become the union's `columns`.
    fn mapping(&self, member: &Member, columns: &[usize]) -> Result<(Vec<usize>, Mapping)> {
        let (place, schema) = (member.source.place(), member.source.schema());
        let refuse = |message| Error::Table { place: place.clone(), message };
        let mut positions: HashMap<&str, Option<usize>> = HashMap::new();
        for (at, field) in schema.fields().iter().enumerate() {
            positions.entry(field.name()).and_modify(|twice| *twice = None).or_insert(Some(at));
        }
        let mut origins = Vec::with_capacity(columns.len());
        for field in columns.iter().map(|&column| &self.schema.fields[column]) {
            let name = field.name();
            let constant = member.constants.iter().find(|(key, _)| key == name);
            let (origin, found) = match (positions.get(name.as_str()), constant) {
                (Some(&Some(at)), _) => (Origin::Stored(at), schema.field(at).data_type()),
                (Some(None), _) => return Err(refuse(format!("two columns are named `{name}`"))),
                (None, Some((_, value))) => (Origin::Constant(value.clone()), &DataType::Utf8),
                (None, None) => {
                    let other = self.example(name);
                    return Err(refuse(format!("there is no column `{name}`{other}")));
                }
            };
            let wanted = logical_type(field.data_type());
            if common_type(found, &wanted).is_none_or(|common| common != wanted) {
                let (found, other) = (logical_type(found), self.example(name));
                return Err(refuse(format!("column `{name}` is {found}{other}")));
            }
            let widen = logical_type(found) != wanted;
            origins.push((origin, widen.then(|| field.clone())));
        }
        let mut stored: Vec<usize> = origins.iter().filter_map(|o| o.0.stored()).collect();
        stored.sort_unstable();
        for (origin, _) in &mut origins {
            if let Origin::Stored(at) = origin {
                *at = stored.partition_point(|earlier| earlier < at);
            }
        }
        Ok((stored, Mapping { place, origins }))
    }

    /// Where a column was first seen, as the end of a message.
    fn example(&self, name: &str) -> String {
        let first = self.members.iter().find_map(|Member { source, constants }| {
            let own = source.schema().fields.find(name).map(|(_, f)| logical_type(f.data_type()));
            let constant = constants.iter().any(|c| c.0 == name).then_some(DataType::Utf8);
            Some((source.place(), own.or(constant).filter(|found| !found.is_null())?))
        });
        first.map_or_else(String::new, |(place, found)| format!(", but {place} has it as {found}"))
    }

    fn member_splits<'a>(&self, member: &'a Member, request: &Request) -> Result<Splits<'a>> {
        let (columns, mapping) = self.mapping(member, &request.columns)?;
        let splits = member.source.splits(&Request { columns, ..request.clone() })?;
        if mapping.is_identity() {
            return Ok(splits);
        }
        let mapping = Arc::new(mapping);
        Ok(Box::new(splits.map(move |split| {
            let (Split { place, rows }, mapping) = (split?, mapping.clone());
            Ok(match rows {
                Rows::Chunk(chunk) => {
                    Split::chunk(place, chunk.bytes, move || mapping.apply(&(chunk.decode)()?))
                }
                Rows::Columns(inner) => {
                    Split { place, rows: Rows::Columns(Arc::new(Mapped { inner, mapping })) }
                }
            })
        })))
    }
}

impl Source for Union {
    fn place(&self) -> String {
        self.place.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> Option<u64> {
        let mut counts = self.members().iter().map(|member| member.source.rows());
        counts.try_fold(0, |sum: u64, rows| sum.checked_add(rows?))
    }

    fn check(&self, columns: &[usize]) -> Result<()> {
        let mut last: Option<(SchemaRef, Vec<&String>)> = None;
        for member in self.members() {
            let shape = (member.source.schema(), member.constants.iter().map(|c| &c.0).collect());
            if last.as_ref() != Some(&shape) {
                member.source.check(&self.mapping(member, columns)?.0)?;
            }
            last = Some(shape);
        }
        Ok(())
    }

    fn splits(&self, request: &Request) -> Result<Splits<'_>> {
        self.check(&request.columns)?;
        let request = request.clone();
        Ok(Box::new(self.members().iter().flat_map(move |member| {
            self.member_splits(member, &request).unwrap_or_else(|error| Box::new(once(Err(error))))
        })))
    }
}

#[derive(Clone)]
enum Origin {
    /// The position among the columns that are read.
    Stored(usize),
    Constant(Option<String>),
}

impl Origin {
    fn stored(&self) -> Option<usize> {
        match self {
            Self::Stored(at) => Some(*at),
            Self::Constant(_) => None,
        }
    }
}

/// For each column that is wanted, where a member has it, and the field to widen it to.
struct Mapping {
    place: String,
    origins: Vec<(Origin, Option<FieldRef>)>,
}

impl Mapping {
    fn is_identity(&self) -> bool {
        let mut origins = self.origins.iter().enumerate();
        origins.all(|(at, (origin, widen))| origin.stored() == Some(at) && widen.is_none())
    }

    fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let refuse = |message| Error::Table { place: self.place.clone(), message };
        let rows = batch.num_rows();
        let columns = self.origins.iter().map(|(origin, widen)| {
            let array = match origin {
                Origin::Stored(at) => batch.column(*at).clone(),
                Origin::Constant(value) => constant(value.as_deref(), rows),
            };
            let Some(field) = widen else { return Ok(array) };
            conform(&array, field.data_type()).map_err(|cause| {
                let name = field.name();
                refuse(format!("column `{name}` does not fit the other files' type: {cause}"))
            })
        });
        let columns = columns.collect::<Result<_>>()?;
        unnamed(columns, rows).map_err(|cause: ArrowError| refuse(cause.to_string()))
    }
}

fn constant(value: Option<&str>, rows: usize) -> ArrayRef {
    match value {
        Some(value) => {
            let entry = Arc::new(StringArray::from(vec![value]));
            Arc::new(DictionaryArray::new(Int32Array::from_value(0, rows), entry))
        }
        None => Arc::new(StringArray::new_null(rows)),
    }
}

struct Mapped {
    inner: Arc<dyn Columns>,
    mapping: Arc<Mapping>,
}

impl Columns for Mapped {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn cost(&self, column: usize) -> Cost {
        match self.mapping.origins[column].0.stored() {
            Some(at) => self.inner.cost(at),
            None => Cost { bytes: self.rows().saturating_mul(VALUE_BYTES), ..Cost::default() },
        }
    }

    fn shared_bytes(&self) -> usize {
        self.inner.shared_bytes() + size_of_val(&self.mapping.origins[..])
    }

    fn read(&self, selection: &Selection) -> Result<Batches<'static>> {
        let mut origins: Vec<_> =
            selection.columns.iter().map(|&column| self.mapping.origins[column].clone()).collect();
        let mut columns = Vec::new();
        for (origin, _) in &mut origins {
            if let Origin::Stored(at) = origin {
                columns.push(*at);
                *at = columns.len() - 1;
            }
        }
        let mapping = Mapping { place: self.mapping.place.clone(), origins };
        let batches = self.inner.read(&Selection { columns, ..selection.clone() })?;
        Ok(Box::new(batches.map(move |batch| mapping.apply(&batch?))))
    }
}
