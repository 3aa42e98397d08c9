//! Binding features to a schema: every type, and every error that depends on no value.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow_schema::{Field, Schema};

use super::columns::Names;
use super::ending::Ending;
use super::feature::{Feature, FeatureInput, Logic};
use super::feed::Feed;
use super::operation::Operation;
use super::plan::{Origin, Plan, Planned};
use super::program::{Action, Program};
use super::{Binning, Pipeline, graph, load, merged};
use crate::Problem;
use crate::column::{Content, Elements, Layout, Leaf, Shape};
use crate::config::Domain;
use crate::finish::Finish;
use crate::ops::{Misfit, Rebin, Scope};

/// Features with mistakes of their own, and their readers, are passed over.
pub fn bind(pipeline: &Pipeline, schema: &Schema) -> Result<Plan, Vec<Problem>> {
    let Pipeline { features, settings, options, .. } = pipeline;
    let mut binder = Binder {
        pipeline,
        names: Names::new(schema, &pipeline.aliases),
        program: Program::new(
            features.iter().map(|feature| feature.name.clone()).collect(),
            settings.dialect,
        ),
        results: vec![None; features.len()],
        problems: Vec::new(),
    };
    let bound = pipeline
        .order
        .iter()
        .filter_map(|&at| Some((at, binder.feature(at, features[at].logic.as_ref()?)?)));
    let mut written: Vec<(usize, Bound)> = bound.filter(|&(at, _)| features[at].written).collect();
    written.sort_by_key(|&(at, _)| ((!options.merged).then_some(&features[at].name), at));
    let mut columns = binder.reserves();
    if let Some(last) = binder.problems.last_mut() {
        last.message.extend(binder.names.hint());
        return Err(binder.problems);
    }
    let bundles = graph::components(&load::sources(features));
    columns.extend(written.into_iter().map(|(at, Bound { step, layout, content })| Planned {
        field: Arc::new(Field::new(&features[at].name, layout.data_type(), true)),
        content,
        inputs: Vec::new(),
        sequence_delim: features[at].sequence.as_ref().map(|sequence| sequence.delimiter.clone()),
        bundle: bundles[at],
        feature: Some(at),
        origin: Origin::Step(step),
    }));
    Ok(Plan::new(binder.program, columns, options.merged.then(|| merged::separators(settings))))
}

/// The step that gives a feature.
#[derive(Clone, Copy)]
struct Bound {
    step: usize,
    layout: Layout,
    content: Content,
}

struct Binder<'p> {
    pipeline: &'p Pipeline,
    names: Names<'p>,
    program: Program,
    /// Each feature as its readers see it.
    results: Vec<Option<Bound>>,
    problems: Vec<Problem>,
}

impl Binder<'_> {
    fn note<T>(
        &mut self,
        feature: Option<&Feature>,
        key: Option<&str>,
        outcome: Result<T, String>,
    ) -> Option<T> {
        let problem = |message| Problem {
            feature: feature.map(|feature| feature.name.clone()),
            key: key.map(str::to_owned),
            message,
        };
        outcome.map_err(|message| self.problems.push(problem(message))).ok()
    }

    /// Adds a feature's steps, and gives the one that is written.
    fn feature(&mut self, at: usize, logic: &Arc<Logic>) -> Option<Bound> {
        let (feature, binning) = (&self.pipeline.features[at], self.pipeline.options.binning);
        let optional_bins = logic.recipe.bins.as_ref().is_some_and(|bins| !bins.always_apply());
        if binning == Binning::Only {
            if optional_bins && logic.built.signature.output.gbk {
                let why = "GBK lacks some characters, so the text that was written cannot be binned later";
                return self.note(Some(feature), Some("is_gbk_output"), Err(why.into()));
            }
            let column = Feed::column(&self.names, &feature.name, Domain::Bare);
            let column =
                column.and_then(|found| found.ok_or_else(|| self.names.absent(&feature.name, [])));
            let feed = self.note(Some(feature), None, column)?;
            return self.rebin(at, logic, feed, optional_bins);
        }
        let feeds: Vec<_> = feature.inputs.iter().map(|input| self.feed(feature, input)).collect();
        let feeds: Vec<_> = feeds.into_iter().collect::<Option<_>>()?;
        let binned = !(binning == Binning::Off && feature.written && optional_bins);
        let bound = self.add(at, logic.clone(), feature.scope, &feeds, binned)?;
        // Readers see buckets, so that binning the output later gives what one run would.
        self.results[at] =
            if binned { Some(bound) } else { self.rebin(at, logic, self.result(at, bound), true) };
        Some(bound)
    }

    fn result(&self, at: usize, bound: Bound) -> Feed {
        Feed::step(bound.step, bound.layout.shape(), self.pipeline.features[at].name.clone())
    }

    /// Bins a feature's finished values. With `bins` false they have been binned if they ever are.
    fn rebin(&mut self, at: usize, logic: &Logic, feed: Feed, bins: bool) -> Option<Bound> {
        let (feature, recipe) = (&self.pipeline.features[at], logic.recipe.bins_only());
        let shape = if feature.is_sequence() { feed.shape.element() } else { feed.shape.clone() };
        // Where the type follows from an input, the finished column has that type.
        let mut signature = logic.built.signature.clone();
        let _ = logic.built.kernel.adapt(&mut signature, &vec![shape; feature.inputs.len()]);
        signature.output.value_type =
            Finish::new(&recipe, &signature.output, !bins).ok()?.layout(false).value_type;
        let logic = Arc::new(Logic { built: Rebin::build(&signature.output), recipe });
        self.add(at, logic, Scope::Elements, &[(feed, feature.is_sequence())], bins)
    }

    /// An input's cells, and whether they are cut into elements.
    fn feed(&mut self, feature: &Feature, input: &FeatureInput) -> Option<(Feed, bool)> {
        let source = &input.source;
        let feed = match input.feature {
            Some(at) => self.result(at, self.results[at]?),
            None if source.domain == Domain::Const => {
                let step = self.program.step(Action::Constant(source.name.clone()), []);
                Feed::step(step, Shape::scalar(Leaf::Text), source.to_string())
            }
            None => self.note(Some(feature), Some(source.key), self.column(feature, input))?,
        };
        let is_split = match feature.scope {
            Scope::Elements => input.is_sequence,
            Scope::Zipped | Scope::Sequences => feature.is_sequence(),
            Scope::Cells => false,
        };
        Some((feed, is_split))
    }

    fn column(&self, feature: &Feature, input: &FeatureInput) -> Result<Feed, String> {
        let (names, source) = (&self.names, &input.source);
        let found = match Feed::column(names, &input.column, source.domain)? {
            None => Feed::packed(names, input, feature.sequence.as_ref())?,
            found => found,
        };
        found.ok_or_else(|| match source.domain {
            Domain::Feature => {
                let features = self.pipeline.features.iter().map(|feature| feature.name.as_str());
                format!(
                    "no feature is named `{}`, and {}",
                    source.name,
                    names.absent(&input.column, features)
                )
            }
            _ => names.absent(&input.column, []),
        })
    }

    fn add(
        &mut self,
        at: usize,
        logic: Arc<Logic>,
        scope: Scope,
        feeds: &[(Feed, bool)],
        binned: bool,
    ) -> Option<Bound> {
        let Pipeline { features, options, settings, .. } = self.pipeline;
        let (feature, is_rebin) = (&features[at], logic.recipe.is_bins_only());
        let shape = |(feed, is_split): &(Feed, bool)| {
            if *is_split { feed.shape.element() } else { feed.shape.clone() }
        };
        let shapes: Vec<Shape> = feeds.iter().map(shape).collect();
        let mut signature = match logic.built.adapted(&shapes) {
            Ok(signature) => signature,
            Err(Misfit { input, message }) => {
                let key =
                    feature.inputs.get(input).filter(|_| !is_rebin).map(|input| input.source.key);
                let Feed { name, shape, .. } = &feeds[input].0;
                return self.note(
                    Some(feature),
                    key,
                    Err(format!("`{name}` is {shape}, but {message}")),
                );
            }
        };
        signature.output.gbk &= !options.merged;
        let finish = self.note(
            Some(feature),
            Some("default_value"),
            Finish::new(&logic.recipe, &signature.output, binned),
        )?;
        let (layout, content) = (finish.layout(feature.is_sequence()), finish.content());

        let all = feature.sequence.as_ref().map(|sequence| Elements::all(&sequence.delimiter));
        let limits =
            feature.sequence.as_ref().zip(all.clone()).map(|(sequence, all)| match is_rebin {
                true => all,
                false => Elements {
                    limit: sequence.limit,
                    at_least_one: logic.recipe.has_default(),
                    ..all
                },
            });
        // What picks elements must see them all; the limits apply to its result.
        let elements = if scope == Scope::Sequences { &all } else { &limits };
        let nested = scope == Scope::Cells && feature.is_sequence();
        let reads = feeds.iter().zip(&signature.reads);
        let from = reads.map(|((feed, is_split), &read)| {
            feed.read(&mut self.program, read, elements.as_ref().filter(|_| *is_split), nested)
        });
        let from = from.collect();
        let ending = Ending {
            feature: at,
            inputs: feeds.iter().map(|(feed, _)| feed.name.clone()).collect(),
            finish,
            fatal: Ending::fatal_marks(settings.bad_values_fail),
            observed: !is_rebin || options.binning == Binning::Only,
        };
        let step = self.program.feature(
            Operation { logic, scope, signature, shapes, limits },
            ending,
            from,
        );
        Some(Bound { step, layout, content })
    }

    /// In the order of the input.
    fn reserves(&mut self) -> Vec<Planned> {
        let Pipeline { reserves, features, options, .. } = self.pipeline;
        let taken: HashSet<&str> = match options.merged {
            true => [merged::COLUMN].into(),
            false => features
                .iter()
                .filter(|feature| feature.written)
                .map(|feature| feature.name.as_str())
                .collect(),
        };
        let mut fields = BTreeMap::new();
        for name in reserves {
            let found = self.names.find(name, Domain::Bare).and_then(|found| {
                let position = found.ok_or_else(|| self.names.absent(name, []))?;
                let field = self.names.field(position);
                // The letter case of a day's header must not change the output's schema.
                let name =
                    if field.name().eq_ignore_ascii_case(name) { name } else { field.name() };
                match taken.contains(name.as_str()) {
                    true => Err(format!(
                        "the output would have two columns named `{name}`; rename the feature"
                    )),
                    false => Ok((position, Arc::new(field.clone().with_name(name)))),
                }
            });
            fields.extend(self.note(None, Some("reserves"), found));
        }
        let reserve = |(position, field)| Planned {
            field,
            content: Content::Reserve,
            inputs: vec![position],
            sequence_delim: None,
            bundle: features.len() + position,
            feature: None,
            origin: Origin::Input(position),
        };
        fields.into_iter().map(reserve).collect()
    }
}
