//! Every mistake in a config, alone or against an input.

use serde::Serialize;

use super::Table;
use super::dialect::{Difference, differences};
use super::entries::entries;
use crate::table::Source;
use crate::{Checked, Config, Options, Pipeline, Problem};

#[derive(Debug, Serialize)]
pub struct Verdict {
    /// How many features the config has, stubs included.
    pub features: usize,
    #[serde(flatten)]
    pub checked: Checked,
    pub older_dialect: Vec<Difference>,
}

pub fn check(config: &Config, options: &Options, table: Option<&Table>) -> Verdict {
    let schema = table.map(|table| table.rows.schema());
    let mut checked = Pipeline::check(config, options.clone(), schema.as_deref());
    // The files of one table may disagree about a column, which its schema does not show.
    if let Some(table) = table.filter(|_| checked.errors.is_empty())
        && let Err(error) = Pipeline::new(config, options.clone()).and_then(|p| table.plan(&p))
    {
        checked.errors.push(Problem { feature: None, key: None, message: error.to_string() });
    }
    Verdict {
        features: entries(&mut config.json().clone()).len(),
        checked,
        older_dialect: differences(config, schema.as_deref()),
    }
}
