//! Binding features to a schema: every type, and every error that depends on no value.

use std::sync::Arc;

use arrow_schema::{Field, Schema};

use super::bound::Bound;
use super::columns::Names;
use super::feature::{Feature, FeatureInput, Logic};
use super::plan::{Origin, Plan, Planned};
use super::program::{Action, Program};
use super::{Binning, Pipeline, graph, load, merged};
use crate::Problem;
use crate::column::{Content, Door, Elements, Layout, Leaf, Read, Shape};
use crate::config::{Domain, Sequence};
use crate::finish::Finish;
use crate::ops::{Rebin, Scope};

/// Features with mistakes of their own, and their readers, are passed over.
pub fn bind(pipeline: &Pipeline, schema: &Schema) -> Result<Plan, Vec<Problem>> {
    let (features, settings) = (&pipeline.features, &pipeline.settings);
    let mut binder = Binder {
        pipeline,
        schema,
        names: Names::new(schema, &pipeline.aliases),
        program: Program::new(settings.dialect, settings.bad_values_fail),
        results: vec![None; features.len()],
        problems: Vec::new(),
    };
    let mut written = vec![None; features.len()];
    for &at in &pipeline.order {
        if let Some(logic) = &features[at].logic {
            written[at] = binder.feature(at, logic).filter(|_| features[at].written);
        }
    }
    let mut written: Vec<(usize, Computed)> =
        (0..).zip(written).filter_map(|(at, one)| Some((at, one?))).collect();
    if !pipeline.options.merged {
        written.sort_by_key(|&(at, _)| &features[at].name);
    }
    let mut columns = binder.reserves();
    if !binder.problems.is_empty() {
        return Err(binder.problems);
    }
    let bundles = graph::components(&load::sources(features));
    columns.extend(written.into_iter().map(|(at, Computed { step, layout, content })| Planned {
        field: Arc::new(Field::new(&features[at].name, layout.data_type(), true)),
        content,
        inputs: Vec::new(),
        sequence_delim: features[at].sequence.as_ref().map(|sequence| sequence.delimiter.clone()),
        bundle: bundles[at],
        feature: Some(at),
        origin: Origin::Step(step),
    }));
    Ok(Plan::new(
        binder.program,
        columns,
        pipeline.options.merged.then(|| merged::separators(settings)),
    ))
}

/// A step that computes a feature.
#[derive(Clone, Copy)]
struct Computed {
    step: usize,
    layout: Layout,
    content: Content,
}

/// Where an input's cells come from.
#[derive(Clone)]
struct Feed {
    tap: Tap,
    shape: Shape,
    /// The column or feature, for messages.
    name: String,
}

#[derive(Clone)]
enum Tap {
    Column(usize),
    /// These attributes of a packed column.
    Packed(usize, Vec<String>),
    Step(usize),
}

struct Binder<'p> {
    pipeline: &'p Pipeline,
    schema: &'p Schema,
    names: Names<'p>,
    program: Program,
    /// Each feature as its readers see it.
    results: Vec<Option<Computed>>,
    problems: Vec<Problem>,
}

impl Binder<'_> {
    fn reject<T>(
        &mut self,
        feature: Option<&Feature>,
        key: Option<&str>,
        message: String,
    ) -> Option<T> {
        let (feature, key) = (feature.map(|feature| feature.name.clone()), key.map(str::to_owned));
        self.problems.push(Problem { feature, key, message });
        None
    }

    /// Adds a feature's steps, and gives the one that is written.
    fn feature(&mut self, at: usize, logic: &Arc<Logic>) -> Option<Computed> {
        let feature = &self.pipeline.features[at];
        let binning = self.pipeline.options.binning;
        let optional_bins = logic.recipe.bins.as_ref().is_some_and(|bins| !bins.always_apply());
        if binning == Binning::Only {
            let column = self.names.find(&feature.name, Domain::Bare).and_then(|found| {
                self.column(
                    found.ok_or_else(|| self.names.absent(&feature.name, std::iter::empty()))?,
                )
            });
            let feed = column.map_or_else(|why| self.reject(Some(feature), None, why), Some)?;
            return self.rebin(at, logic, feed, optional_bins);
        }
        let feeds: Vec<_> = feature.inputs.iter().map(|input| self.feed(feature, input)).collect();
        let feeds: Vec<Feed> = feeds.into_iter().collect::<Option<_>>()?;
        let binned = !(binning == Binning::Off && feature.written && optional_bins);
        let split = |input: &FeatureInput| match feature.scope {
            Scope::Elements => input.is_sequence,
            Scope::Zipped | Scope::Sequences => feature.is_sequence(),
            Scope::Cells => false,
        };
        let split = feature.inputs.iter().map(split).collect();
        let computed = self.compute(at, logic.clone(), feature.scope, &feeds, split, binned)?;
        // Readers see buckets, so that binning the output later gives what one run would.
        self.results[at] = if binned {
            Some(computed)
        } else {
            self.rebin(at, logic, self.result(at, computed), true)
        };
        Some(computed)
    }

    fn result(&self, at: usize, computed: Computed) -> Feed {
        Feed {
            tap: Tap::Step(computed.step),
            shape: computed.layout.shape(),
            name: self.pipeline.features[at].name.clone(),
        }
    }

    /// Bins a feature's finished values. With `bins` false they have been binned if they ever are.
    fn rebin(&mut self, at: usize, logic: &Logic, feed: Feed, bins: bool) -> Option<Computed> {
        let feature = &self.pipeline.features[at];
        let shape = if feature.is_sequence() { feed.shape.element() } else { feed.shape.clone() };
        // Where the type follows from an input, the finished column has that type.
        let mut signature = logic.built.signature.clone();
        let _ = logic.built.kernel.adapt(&mut signature, &vec![shape; feature.inputs.len()]);
        let unbinned = Finish::new(&logic.recipe.bins_only(), &signature.output, !bins).ok()?;
        signature.output.value_type = unbinned.layout(false).value_type;
        let logic =
            Logic { built: Rebin::build(&signature.output), recipe: logic.recipe.bins_only() };
        self.compute(
            at,
            Arc::new(logic),
            Scope::Elements,
            &[feed],
            vec![feature.is_sequence()],
            bins,
        )
    }

    fn feed(&mut self, feature: &Feature, input: &FeatureInput) -> Option<Feed> {
        let source = &input.source;
        if let Some(at) = input.feature {
            return Some(self.result(at, self.results[at]?));
        }
        if source.domain == Domain::Const {
            let tap = Tap::Step(self.program.step(Action::Constant(source.name.clone()), []));
            return Some(Feed { tap, shape: Shape::scalar(Leaf::Text), name: source.to_string() });
        }
        self.find(feature, input)
            .map_or_else(|why| self.reject(Some(feature), Some(source.key), why), Some)
    }

    fn find(&self, feature: &Feature, input: &FeatureInput) -> Result<Feed, String> {
        let source = &input.source;
        if let Some(position) = self.names.find(&input.column, source.domain)? {
            return self.column(position);
        }
        let group = feature.sequence.as_ref().and_then(|sequence| sequence.group.as_ref());
        if let Some(group) = group.filter(|_| input.is_sequence && source.domain != Domain::Feature)
            && let Some(position) = self.names.find(&group.packed_column, Domain::User)?
        {
            let packed = self.column(position)?;
            if !matches!(
                packed.shape,
                Shape { leaf: Leaf::Text | Leaf::Null, depth: 0 | 1, lane: None }
            ) {
                return Err(format!(
                    "{}, and the column `{}` is not packed text",
                    self.names.absent(&input.column, std::iter::empty()),
                    packed.name
                ));
            }
            let qualified = source.domain.name().map(|domain| format!("{domain}__{}", source.name));
            let tap =
                Tap::Packed(position, qualified.into_iter().chain([source.name.clone()]).collect());
            return Ok(Feed {
                tap,
                shape: Shape { depth: 1, ..Shape::scalar(Leaf::Text) },
                ..packed
            });
        }
        let features = self.pipeline.features.iter().filter(|_| source.domain == Domain::Feature);
        let absent =
            self.names.absent(&input.column, features.map(|feature| feature.name.as_str()));
        Err(if source.domain == Domain::Feature {
            format!("no feature is named `{}`, and {absent}", source.name)
        } else {
            absent
        })
    }

    fn column(&self, position: usize) -> Result<Feed, String> {
        let (name, data_type) =
            (self.names.name(position), self.schema.field(position).data_type());
        let shape = Shape::of(data_type).ok_or_else(|| {
            format!("the column `{name}` has the type {data_type}, which no feature can read")
        })?;
        Ok(Feed { tap: Tap::Column(position), shape, name: name.to_owned() })
    }

    /// `split` says which inputs are cut into elements.
    fn compute(
        &mut self,
        at: usize,
        logic: Arc<Logic>,
        scope: Scope,
        feeds: &[Feed],
        split: Vec<bool>,
        binned: bool,
    ) -> Option<Computed> {
        let feature = &self.pipeline.features[at];
        let is_rebin = logic.recipe.is_bins_only();
        let shape = |(feed, &split): (&Feed, _)| {
            if split { feed.shape.element() } else { feed.shape.clone() }
        };
        let shapes: Vec<Shape> = feeds.iter().zip(&split).map(shape).collect();
        let mut signature = logic.built.signature.clone();
        let refused = logic
            .built
            .kernel
            .adapt(&mut signature, &shapes)
            .err()
            .map(|misfit| (misfit.input, misfit.message));
        let stray_map = || {
            (0..shapes.len())
                .find(|&input| shapes[input].lane.is_some() && !signature.reads[input].maps)
        };
        if let Some((input, why)) =
            refused.or_else(|| Some((stray_map()?, "this feature takes no map".into())))
        {
            let key = feature.inputs.get(input).filter(|_| !is_rebin).map(|input| input.source.key);
            let Feed { name, shape, .. } = &feeds[input];
            return self.reject(Some(feature), key, format!("`{name}` is {shape}, but {why}"));
        }
        signature.output.gbk &= !self.pipeline.options.merged;
        let finish = Finish::new(&logic.recipe, &signature.output, binned);
        let finish = finish
            .map_or_else(|why| self.reject(Some(feature), Some("default_value"), why), Some)?;
        let limits = feature.sequence.as_ref().map(|sequence| Elements {
            delimiter: sequence.delimiter.clone(),
            limit: if is_rebin { usize::MAX } else { sequence.limit },
            at_least_one: logic.recipe.has_default(),
        });
        let is_whole = matches!(scope, Scope::Sequences | Scope::Cells);
        let elements =
            limits.clone().map(|limits| if is_whole { limits.unlimited() } else { limits });
        let mut from = Vec::new();
        for ((feed, &read), split) in feeds.iter().zip(&signature.reads).zip(split) {
            let mut step = self.cells(feed, read, feature.sequence.as_ref());
            let mut shape = feed.shape.clone();
            if let Some(elements) = elements.clone().filter(|_| split) {
                step = self.program.step(Action::Elements(elements, shape.clone()), [step]);
                shape = shape.element();
            } else if shape.depth > 0 && !(scope == Scope::Cells && feature.is_sequence()) {
                step = self.program.step(Action::Flatten(shape.clone()), [step]);
            }
            from.push(self.program.step(Action::Values(read, shape), [step]));
        }
        let (layout, content) = (finish.layout(feature.is_sequence()), finish.content());
        let names = feeds.iter().map(|feed| feed.name.clone()).collect();
        let observed = !is_rebin || self.pipeline.options.binning == Binning::Only;
        let name = feature.name.clone();
        self.program.bounds.push(Bound {
            feature: at,
            name,
            names,
            logic,
            scope,
            signature,
            shapes,
            finish,
            limits,
            observed,
        });
        Some(Computed {
            step: self.program.step(Action::Feature(self.program.bounds.len() - 1), from),
            layout,
            content,
        })
    }

    /// The step that gives a feed's cells.
    fn cells(&mut self, feed: &Feed, read: Read, sequence: Option<&Sequence>) -> usize {
        let door =
            Door { seconds: read.want.is_numeric() && feed.shape.holds_time(), gbk: read.gbk };
        match &feed.tap {
            Tap::Step(step) => *step,
            Tap::Column(position) => self.program.step(Action::Input(*position, door), []),
            Tap::Packed(position, names) => {
                let sequence = sequence.expect("only a group has a packed column");
                let delimiter = sequence
                    .group
                    .as_ref()
                    .map(|group| group.attribute_delimiter.clone())
                    .unwrap_or_default();
                let shape =
                    Shape::of(self.schema.field(*position).data_type()).expect("it was checked");
                let elements = Elements {
                    delimiter: sequence.delimiter.clone(),
                    limit: usize::MAX,
                    at_least_one: false,
                };
                let actions = [
                    Action::Elements(elements, shape),
                    Action::Attributes(delimiter),
                    Action::Attribute(names.clone()),
                ];
                let column = self.program.step(Action::Input(*position, door), []);
                actions.into_iter().fold(column, |step, action| self.program.step(action, [step]))
            }
        }
    }

    /// In the order of the input.
    fn reserves(&mut self) -> Vec<Planned> {
        let Pipeline { reserves, features, options, .. } = self.pipeline;
        let taken: std::collections::HashSet<&str> = match options.merged {
            true => [merged::COLUMN].into(),
            false => features
                .iter()
                .filter(|feature| feature.written)
                .map(|feature| feature.name.as_str())
                .collect(),
        };
        let mut positions = std::collections::BTreeSet::new();
        for name in reserves {
            let found = self.names.find(name, Domain::Bare).and_then(|found| match found {
                None => Err(self.names.absent(name, std::iter::empty())),
                Some(at) if taken.contains(self.names.name(at)) => Err(format!(
                    "the output would have two columns named `{}`; rename the feature",
                    self.names.name(at)
                )),
                Some(at) => Ok(at),
            });
            positions
                .extend(found.map_or_else(|why| self.reject(None, Some("reserves"), why), Some));
        }
        let reserve = |at: usize| Planned {
            field: self.schema.fields()[at].clone(),
            content: Content::Reserve,
            inputs: vec![at],
            sequence_delim: None,
            bundle: features.len() + at,
            feature: None,
            origin: Origin::Input(at),
        };
        positions.into_iter().map(reserve).collect()
    }
}
