//! Making today's input look like the table that its reserves are copied into.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::types::{common_type, logical_type};
use super::{Member, Request, Source, Splits, Union};
use crate::Result;

/// The same `tables`, which share a schema, with their `columns` in the order that `model` has them
/// in, and in its types where that changes no value.
pub fn resemble(tables: Vec<Union>, columns: &[usize], model: &Schema) -> Vec<Union> {
    let Some(first) = tables.first() else { return tables };
    let (place, schema) = (first.place(), first.schema());
    let like = |stored: &Arc<Field>| {
        let own = columns
            .iter()
            .map(|&column| schema.field(column))
            .find(|own| own.name() == stored.name())?;
        let widens = is_widening(&logical_type(own.data_type()), &logical_type(stored.data_type()));
        Some(if widens { Field::clone(stored) } else { own.clone() })
    };
    // A union takes its order from its first member and widens the others to it.
    let lead = Empty(
        place.clone(),
        Arc::new(Schema::new(model.fields().iter().filter_map(like).collect::<Vec<_>>())),
    );
    let count = tables.len();
    let sources = tables.into_iter().map(|table| Box::new(table) as Box<dyn Source>);
    let members = [Box::new(lead) as _]
        .into_iter()
        .chain(sources)
        .map(|source| Member { source, constants: Vec::new() });
    let union = Union::new(place, members.collect());
    (1..=count).map(|member| union.slice(member..member + 1)).collect()
}

fn is_widening(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::List(from), DataType::List(to)) => is_widening(from.data_type(), to.data_type()),
        _ => {
            from.is_null()
                || (from.is_integer()
                    && to.is_integer()
                    && common_type(from, to).as_ref() == Some(to))
        }
    }
}

struct Empty(String, SchemaRef);

impl Source for Empty {
    fn place(&self) -> String {
        self.0.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.1.clone()
    }

    fn rows(&self) -> Option<u64> {
        Some(0)
    }

    fn splits(&self, _: &Request) -> Result<Splits<'_>> {
        Ok(Box::new(std::iter::empty()))
    }
}
