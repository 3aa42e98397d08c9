//! Learning boundaries, vocabularies, normalizers and BM25 statistics, for features with a `fit` key.

mod counter;
mod directory;
mod goal;
mod learner;
mod lesson;
mod pass;

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::entries::{entries, narrowed};
use super::{Reading, Table};
use crate::column::ValueType;
use crate::table::Effort;
use crate::{Config, Error, Feature, Options, Pipeline, Problem, Result};
use directory::Directory;
use goal::Goal;
pub use lesson::Lesson;
use pass::Pass;

pub struct Fit<'a> {
    /// The `fg.json`.
    pub config: &'a Path,
    pub input: &'a Reading,
    pub output: &'a Path,
    /// Of these, the settings and the threads count.
    pub options: Options,
    /// In bytes.
    pub memory: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Fitted {
    pub rows: u64,
    pub passes: usize,
    /// In the order in which they were learned.
    pub features: Vec<FittedFeature>,
}

#[derive(Debug, Serialize)]
pub struct FittedFeature {
    pub name: String,
    #[serde(flatten)]
    pub lesson: Lesson,
}

/// A config on its way to being fitted.
struct Progress {
    json: Value,
    /// For each feature, what it has yet to learn, in order.
    goals: Vec<Vec<Goal>>,
}

impl Fit<'_> {
    pub fn run(&self) -> Result<Fitted> {
        let home = self.config.parent().unwrap_or(self.config);
        let mut progress = Progress::new(Config::from_file(self.config)?.json().clone())?;
        let outline =
            Outline::new(&Pipeline::new(&progress.config(home), self.options())?, &progress)?;
        let directory = Directory::new(self.output, self.config)?;
        let table = self.input.open_on(self.options.thread_count())?;
        // Features of later passes must not fail for a column's sake after the first has run.
        table.plan(
            &self.pipeline(&progress, &outline, home, |at| !progress.goals[at].is_empty())?,
        )?;
        entries(&mut progress.json).iter_mut().try_for_each(|e| directory.adopt_files(e, home))?;

        let mut fitted = Fitted::default();
        while progress.goals.iter().any(|goals| !goals.is_empty()) {
            self.pass(&mut progress, &outline, &table, &directory, &mut fitted)?;
        }
        Pipeline::new(&progress.config(&directory.draft()), self.options())?;
        directory.publish(&progress.json, &fitted).map(|()| fitted)
    }

    fn options(&self) -> Options {
        Options { settings: self.options.settings.clone(), threads: 1, ..Options::default() }
    }

    /// A pipeline that writes the `chosen` features, each as its next goal wants to see it.
    fn pipeline(
        &self,
        progress: &Progress,
        outline: &Outline,
        files: &Path,
        chosen: impl Fn(usize) -> bool,
    ) -> Result<Pipeline> {
        let mut json = progress.config(files).json().clone();
        for (at, mut entry) in
            entries(&mut json).into_iter().enumerate().filter(|(at, _)| chosen(*at))
        {
            progress.goals[at][0].expose(&mut entry, outline.is_sequence[at]);
        }
        let config = narrowed(&Config::from_json(json).with_directory(files), chosen);
        Pipeline::new(&config, self.options())
    }

    /// Every feature whose sources are fitted learns its next goal.
    fn pass(
        &self,
        progress: &mut Progress,
        outline: &Outline,
        table: &Table,
        directory: &Directory,
        fitted: &mut Fitted,
    ) -> Result<()> {
        let ready = outline.ready(&progress.goals);
        let pipeline = self.pipeline(progress, outline, &directory.draft(), |at| ready[at])?;
        let effort =
            Effort { threads: self.options.thread_count(), cancel: Some(&self.input.cancel) };
        let pass = Pass::new(&pipeline, effort, self.memory)?;
        let (rows, learners) = pass.run(&pipeline, table, |at| progress.goals[at][0])?;
        (fitted.rows, fitted.passes) = (rows, fitted.passes + 1);

        let (mut entries, mut problems) = (entries(&mut progress.json), Vec::new());
        for learner in learners {
            effort.check()?;
            let (entry, goal) =
                (&mut entries[learner.feature], progress.goals[learner.feature].remove(0));
            // These are empty, but an empty spelling could hide the one that is written.
            for key in goal.rivals() {
                if !entry.is_model(key) {
                    entry.keys.shift_remove(*key);
                }
            }
            match learner.teach(entry, directory, pass.result_room()) {
                Ok(lesson) => {
                    fitted.features.push(FittedFeature { name: entry.name.clone(), lesson })
                }
                Err(message) => problems.push(problem(&entry.name, message)),
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(Error::Config(problems)) }
    }
}

impl Progress {
    fn new(mut json: Value) -> Result<Self> {
        let mut problems = Vec::new();
        let goals = entries(&mut json).into_iter().map(|mut entry| {
            Goal::take(&mut entry)
                .map_err(|why| problems.push(problem(&entry.name, why)))
                .unwrap_or_default()
        });
        let goals: Vec<Vec<Goal>> = goals.collect();
        if problems.is_empty() { Ok(Self { json, goals }) } else { Err(Error::Config(problems)) }
    }

    /// The config with stand-ins for all that is yet to be learned.
    fn config(&self, files: &Path) -> Config {
        let mut json = self.json.clone();
        for (mut entry, goals) in entries(&mut json).into_iter().zip(&self.goals) {
            goals.iter().for_each(|goal| goal.stand_in(&mut entry));
            // A stub that nothing reads is fitted too, so it has to be loaded.
            if !goals.is_empty() {
                entry.set("stub_type", false);
            }
        }
        Config::from_json(json).with_directory(files)
    }
}

/// What the engine knows of each feature.
struct Outline {
    sources: Vec<Vec<usize>>,
    is_sequence: Vec<bool>,
}

impl Outline {
    fn new(pipeline: &Pipeline, progress: &Progress) -> Result<Self> {
        let features = pipeline.features();
        if progress.goals.iter().all(Vec::is_empty) {
            let example = r#""fit": {"quantiles": 32}"#;
            return Err(Error::Refused(format!(
                "no feature has a key like {example}, so there is nothing to learn"
            )));
        }
        let output =
            |feature: &Feature| Some(feature.logic.as_ref()?.built.signature.output.clone());
        let cannot_normalize = features.iter().zip(&progress.goals).filter(|(feature, goals)| {
            goals.iter().any(|goal| matches!(goal, Goal::Zscore | Goal::Minmax))
                && output(feature).is_some_and(|o| {
                    o.weighted || (!o.numeric && o.value_type == ValueType::String)
                })
        });
        let why = "a normalizer is for numbers, and this feature has text or weights; set its `value_type`";
        let problems: Vec<_> =
            cannot_normalize.map(|(feature, _)| problem(&feature.name, why.into())).collect();
        if !problems.is_empty() {
            return Err(Error::Config(problems));
        }
        let sources = |feature: &Feature| feature.inputs.iter().filter_map(|i| i.feature).collect();
        Ok(Self {
            sources: features.iter().map(sources).collect(),
            is_sequence: features.iter().map(Feature::is_sequence).collect(),
        })
    }

    /// The features that have a goal, and depend on none that has.
    fn ready(&self, goals: &[Vec<Goal>]) -> Vec<bool> {
        let mut readers = vec![Vec::new(); goals.len()];
        for (reader, sources) in self.sources.iter().enumerate() {
            sources.iter().for_each(|&source| readers[source].push(reader));
        }
        let mut ahead: Vec<usize> = (0..goals.len()).filter(|&at| !goals[at].is_empty()).collect();
        let mut waits = vec![false; goals.len()];
        while let Some(source) = ahead.pop() {
            ahead.extend(
                readers[source].iter().filter(|&&at| !std::mem::replace(&mut waits[at], true)),
            );
        }
        goals.iter().zip(waits).map(|(goals, waits)| !goals.is_empty() && !waits).collect()
    }
}

fn problem(feature: &str, message: String) -> Problem {
    Problem { feature: Some(feature.to_owned()), key: Some("fit".into()), message }
}
