//! Finding the input column that a name stands for.

use std::cell::Cell;
use std::collections::HashMap;

use arrow_schema::{Field, Schema};

use crate::config::{Domain, suggestion};

pub struct Names<'s> {
    schema: &'s Schema,
    aliases: &'s HashMap<String, String>,
    /// By name in lower case, since MaxCompute folds its columns' names.
    positions: HashMap<String, Vec<usize>>,
    found_any: Cell<bool>,
    /// A column was absent, with none like it.
    is_at_a_loss: Cell<bool>,
}

impl<'s> Names<'s> {
    pub fn new(schema: &'s Schema, aliases: &'s HashMap<String, String>) -> Self {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (at, field) in schema.fields().iter().enumerate() {
            positions.entry(field.name().to_ascii_lowercase()).or_default().push(at);
        }
        Self { schema, aliases, positions, found_any: false.into(), is_at_a_loss: false.into() }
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
                let mut fitting = alike.filter(|&at| !exact || self.field(at).name() == name);
                match (fitting.next(), fitting.next()) {
                    (Some(a), Some(b)) => {
                        let [a, b] = [a, b].map(|at| self.field(at).name());
                        return Err(format!(
                            "`{name}` could be the column `{a}` or the column `{b}`"
                        ));
                    }
                    (Some(only), None) => {
                        self.found_any.set(true);
                        return Ok(Some(only));
                    }
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    pub fn field(&self, position: usize) -> &'s Field {
        self.schema.field(position)
    }

    fn columns(&self) -> impl Iterator<Item = &'s str> + Clone + use<'s> {
        self.schema.fields().iter().map(|field| field.name().as_str())
    }

    /// Says that there is no such column, and offers a near one or one of `others`.
    pub fn absent<'o>(&self, name: &str, others: impl IntoIterator<Item = &'o str>) -> String
    where
        's: 'o,
    {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let respelled = self.columns().find(|column| letters(column) == letters(name));
        let near = respelled.map(|column| format!("; did you mean `{column}`?"));
        let near = near.or_else(|| {
            suggestion(name, self.columns().map(|column| -> &'o str { column }).chain(others))
        });
        self.is_at_a_loss.set(self.is_at_a_loss.get() || near.is_none());
        let alias = self.aliases.get(name).map(|alias| format!(" nor its alias `{alias}`"));
        format!(
            "the input has no column `{name}`{}{}",
            alias.unwrap_or_default(),
            near.unwrap_or_default()
        )
    }

    /// What the input has, if a column was absent with none like it.
    pub fn hint(&self) -> Option<String> {
        const MOST_SHOWN: usize = 8;
        let shown: Vec<String> =
            self.columns().take(MOST_SHOWN).map(|name| format!("`{name:.40}`")).collect();
        let more = match self.schema.fields().len() - shown.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let cause = if self.found_any.get() {
            ""
        } else {
            "; in a text file, is the header line missing, or a title above it?"
        };
        self.is_at_a_loss
            .get()
            .then(|| format!(" (the input's columns are {}{more}{cause})", shown.join(", ")))
    }
}
