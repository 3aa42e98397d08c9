//! Finding the input column that a name stands for.

use std::collections::HashMap;

use arrow_schema::Schema;

use crate::config::{Domain, suggestion};

pub struct Names<'s> {
    schema: &'s Schema,
    aliases: &'s HashMap<String, String>,
    /// By name in lower case, since MaxCompute folds its columns' names.
    positions: HashMap<String, Vec<usize>>,
}

impl<'s> Names<'s> {
    pub fn new(schema: &'s Schema, aliases: &'s HashMap<String, String>) -> Self {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (at, field) in schema.fields().iter().enumerate() {
            positions.entry(field.name().to_ascii_lowercase()).or_default().push(at);
        }
        Self { schema, aliases, positions }
    }

    /// The column's position, if there is one. Fails if there are two that fit equally well.
    pub fn find(&self, name: &str, domain: Domain) -> Result<Option<usize>, String> {
        let qualified = domain.name().map(|domain| format!("{domain}__{name}"));
        let candidates =
            [Some(name), self.aliases.get(name).map(String::as_str), qualified.as_deref()];
        for exact in [true, false] {
            for name in candidates.into_iter().flatten() {
                let alike =
                    self.positions.get(&name.to_ascii_lowercase()).into_iter().flatten().copied();
                let mut fitting = alike.filter(|&at| !exact || self.name(at) == name);
                match (fitting.next(), fitting.next()) {
                    (Some(a), Some(b)) => {
                        let [a, b] = [a, b].map(|at| self.name(at));
                        return Err(format!(
                            "`{name}` could be the column `{a}` or the column `{b}`"
                        ));
                    }
                    (Some(only), None) => return Ok(Some(only)),
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    pub fn name(&self, position: usize) -> &'s str {
        self.schema.field(position).name()
    }

    /// Says that there is no such column, and offers a near one or one of `others`.
    pub fn absent<'o>(&self, name: &str, others: impl Iterator<Item = &'o str>) -> String
    where
        's: 'o,
    {
        let columns = self.schema.fields().iter().map(|field| field.name().as_str());
        let alias = self
            .aliases
            .get(name)
            .map(|alias| format!(" nor its alias `{alias}`"))
            .unwrap_or_default();
        format!(
            "the input has no column `{name}`{alias}{}",
            suggestion(name, columns.chain(others)).unwrap_or_default()
        )
    }
}
