//! The graph of features: loaded from a config, bound to a schema, and run on batches.

mod bind;
mod columns;
mod ending;
mod feature;
mod feed;
mod frame;
mod graph;
mod lift;
mod load;
mod merged;
mod observer;
mod operation;
mod options;
mod part;
mod plan;
mod program;
mod transform;
mod workers;

use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use arrow_schema::{Fields, Schema};

pub use feature::{Feature, FeatureInput};
pub use observer::{Observer, Work};
pub use options::{Binning, Options};
pub use part::{Computed, Part};
pub use plan::{Plan, Planned};
use workers::Workers;

use crate::config::{Config, Outline, Problems, Settings};
use crate::resources::Resources;
use crate::{Error, Problem, Result};

/// How many schemas' plans are kept.
const MOST_PLANS: usize = 16;

/// A loaded config, with its resources. It can be shared between threads.
pub struct Pipeline {
    config: Config,
    options: Options,
    settings: Settings,
    resources: Resources,
    features: Vec<Feature>,
    /// The features' positions, with sources before their readers.
    order: Vec<usize>,
    reserves: Vec<String>,
    aliases: HashMap<String, String>,
    warnings: Vec<Problem>,
    plans: RwLock<Vec<(Fields, Arc<Plan>)>>,
    workers: Workers,
}

/// What [`Pipeline::check`] found.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Checked {
    /// What would stop a run.
    pub errors: Vec<Problem>,
    /// What would not, but may be unintended.
    pub warnings: Vec<Problem>,
}

impl Pipeline {
    /// Loads the features and their files. The error lists every mistake in the config.
    pub fn new(config: &Config, options: Options) -> Result<Self> {
        match Self::load(config, options) {
            (pipeline, errors) if errors.is_empty() => Ok(pipeline),
            (_, errors) => Err(Error::Config(errors)),
        }
    }

    /// Every mistake in a config, and with a schema also those of its sound features against that.
    pub fn check(config: &Config, options: Options, schema: Option<&Schema>) -> Checked {
        let (pipeline, mut errors) = Self::load(config, options);
        errors.extend(
            schema.and_then(|schema| bind::bind(&pipeline, schema).err()).into_iter().flatten(),
        );
        Checked { errors, warnings: pipeline.warnings }
    }

    fn load(config: &Config, options: Options) -> (Self, Vec<Problem>) {
        let (problems, resources) = (Problems::default(), Resources::new(config.origin().clone()));
        let outline = Outline::read(config, &options.settings, &problems);
        let (features, order) = load::features(&outline, &options, &resources, &problems);
        let Outline { reserves, aliases, settings, .. } = outline;
        let (mut errors, warnings) = problems.take();
        let positions: HashMap<&str, usize> =
            features.iter().map(|f| f.name.as_str()).zip(0..).collect();
        errors.sort_by_key(|error| {
            error.feature.as_deref().and_then(|name| positions.get(name).copied())
        });
        let (workers, plans, config) =
            (Workers::new(options.thread_count()), RwLock::default(), config.clone());
        (
            Self {
                config,
                options,
                settings,
                resources,
                features,
                order,
                reserves,
                aliases,
                warnings,
                plans,
                workers,
            },
            errors,
        )
    }

    /// The config that it was loaded from.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The options that it was loaded with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The files that it has read.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// What in the config may be unintended.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// Every feature of the config in file order, with those of a group in its place.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// The names of the columns that are copied to the output.
    pub fn reserves(&self) -> &[String] {
        &self.reserves
    }

    /// The plan for inputs of this schema. The error lists every column that is absent or unfit.
    pub fn bind(&self, schema: &Schema) -> Result<Arc<Plan>> {
        // The locks are only tried: one that a fork caught held would never be released.
        let known = |plans: &[(Fields, Arc<Plan>)]| {
            Some(plans.iter().rfind(|(fields, _)| fields == schema.fields())?.1.clone())
        };
        if let Some(plan) = self.plans.try_read().ok().and_then(|plans| known(&plans)) {
            return Ok(plan);
        }
        let plan = Arc::new(bind::bind(self, schema).map_err(Error::Config)?);
        if let Ok(mut plans) = self.plans.try_write() {
            plans.push((schema.fields().clone(), plan.clone()));
            if plans.len() > MOST_PLANS {
                plans.remove(0);
            }
        }
        Ok(plan)
    }
}
