//! From a config's entries to features and their graph, with every mistake noted on the way.

use std::collections::HashMap;
use std::sync::Arc;

use super::feature::{Feature, FeatureInput, Logic};
use super::{Binning, Options, graph};
use crate::Problem;
use crate::column::{Leaf, Shape};
use crate::config::{
    COMMON_KEYS, Common, Domain, Entry, Key, Outline, Problems, SEQUENCE_FIELDS, SEQUENCE_KEYS,
    Source, misspelt_keys, suggestion,
};
use crate::finish::{self, Finish, Recipe};
use crate::ops::{self, Operator, Scope, Setup};
use crate::resources::Resources;

/// The features in file order, and their positions with sources first.
pub fn features(
    outline: &Outline,
    options: &Options,
    resources: &Resources,
    problems: &Problems,
) -> (Vec<Feature>, Vec<usize>) {
    let drafts: Vec<Draft> =
        outline.entries.iter().map(|entry| Draft::read(entry, outline)).collect();
    let mut features: Vec<Feature> = drafts.iter().map(Draft::feature).collect();
    link(&drafts, &mut features);
    let sources = sources(&features);
    let (order, cycles) = graph::order(&sources);
    for cycle in &cycles {
        let names: Vec<String> =
            cycle.iter().chain(&cycle[..1]).map(|&at| format!("`{}`", features[at].name)).collect();
        problems.error(
            drafts[cycle[0]]
                .entry
                .keys
                .problem(None, format!("a cycle: {}", names.join(" reads "))),
        );
    }
    select(&mut features, options, problems);
    let written: Vec<usize> = (0..features.len()).filter(|&at| features[at].written).collect();
    let read = |at: usize| if options.binning == Binning::Only { &[][..] } else { &sources[at] };
    graph::reachable(written, read).into_iter().for_each(|at| features[at].needed = true);
    let known: Vec<&Key> = ops::all_keys().collect();
    for (draft, feature) in drafts.iter().zip(&mut features) {
        draft.check_keys(&known);
        let logic = draft.build(feature, outline, feature.needed.then_some(resources));
        feature.logic = logic.filter(|_| feature.needed).map(Arc::new);
    }
    warn_of_trainers_bins(&features, options, problems);
    cycles.iter().flatten().for_each(|&at| features[at].logic = None);
    (features, order)
}

/// The features that each one reads.
pub fn sources(features: &[Feature]) -> Vec<Vec<usize>> {
    features
        .iter()
        .map(|feature| feature.inputs.iter().filter_map(|input| input.feature).collect())
        .collect()
}

/// What is known of an entry before the graph is.
struct Draft<'e, 'c> {
    entry: &'e Entry<'c>,
    operator: Option<&'static Operator>,
    common: Common,
    /// Absent if one is wrong.
    sources: Option<Vec<Source>>,
}

impl<'e, 'c> Draft<'e, 'c> {
    fn read(entry: &'e Entry<'c>, outline: &Outline) -> Self {
        let operator = entry.kind.as_ref().and_then(|kind| ops::find(kind, &entry.keys));
        let sources = operator.and_then(|operator| {
            let each: Vec<_> =
                operator.inputs.iter().map(|key| Source::read(&entry.keys, key)).collect();
            Some(each.into_iter().collect::<Option<Vec<_>>>()?.concat())
        });
        Self { entry, operator, common: entry.common(outline.separator), sources }
    }

    fn feature(&self) -> Feature {
        let scope = self.operator.map_or(Scope::Elements, |operator| operator.scope);
        let is_sequence = self.entry.is_sequence()
            || scope == Scope::Zipped
            || (scope == Scope::Sequences && self.entry.has_sequence_keys());
        let sequence = self.entry.sequence();
        if scope == Scope::Sequences && !is_sequence {
            self.entry.warn_of_sequence_keys();
        }
        Feature {
            name: self.entry.name.clone(),
            operator: self.operator.map_or("", |operator| operator.name),
            inputs: Vec::new(),
            stub: self.common.stub,
            written: !self.common.stub,
            needed: false,
            json: self.entry.keys.json.clone(),
            sequence: is_sequence.then_some(sequence),
            scope,
            logic: None,
        }
    }

    fn check_keys(&self, known: &[&Key]) {
        let (keys, Some(operator)) = (&self.entry.keys, self.operator) else { return };
        let used =
            [COMMON_KEYS, SEQUENCE_KEYS, finish::KEYS, operator.inputs, operator.keys].concat();
        // A custom operator has keys of its own, which featgen cannot know.
        let is_custom = self.entry.kind.as_deref() == Some(ops::CUSTOM);
        for typo in misspelt_keys(keys, &used, known) {
            if is_custom { keys.problems.warn(typo) } else { keys.problems.error(typo) }
        }
        if keys.json.get("fit").is_some() {
            keys.problems.error(
                keys.problem(Some("fit"), "the config is not fitted yet; run `featgen fit` first"),
            );
        }
    }

    fn build(
        &self,
        feature: &Feature,
        outline: &Outline,
        resources: Option<&Resources>,
    ) -> Option<Logic> {
        let mut keys = self.entry.keys.clone();
        keys.resources = resources;
        let own_keys = self.operator.into_iter().flat_map(|operator| operator.keys);
        let own_vocab_file = own_keys.into_iter().any(|key| key.names == finish::VOCAB_FILE.names);
        let recipe = Recipe::read(&keys, &self.common, &outline.settings, own_vocab_file);
        // Fitting may supply keys that the operator requires.
        let sources = self.sources.as_deref().filter(|_| keys.json.get("fit").is_none())?;
        let built = (self.operator?.build)(&Setup {
            keys: &keys,
            common: &self.common,
            settings: &outline.settings,
            name: &self.entry.own_name,
            sources,
            sequence: feature.sequence.as_ref(),
            bins: recipe.bins.as_deref(),
            file_separator: outline.separator,
        })?;
        if let Ok(signature) = built.adapted(&vec![Shape::scalar(Leaf::Null); sources.len()])
            && let Err(why) = Finish::new(&recipe, &signature.output, false)
        {
            keys.problems.error(keys.problem(Some("default_value"), why));
            return None;
        }
        Some(Logic { built, recipe })
    }
}

/// Resolves each input: the feature or column that it names, and whether it is a sequence.
fn link(drafts: &[Draft], features: &mut [Feature]) {
    let mut positions = HashMap::new();
    for (at, draft) in drafts.iter().enumerate() {
        if *positions.entry(draft.entry.name.as_str()).or_insert(at) != at {
            let keys = &draft.entry.keys;
            keys.problems.error(keys.problem(None, "another feature has the same name"));
        }
    }
    for (at, draft) in drafts.iter().enumerate() {
        let (Some(sources), sequence) = (&draft.sources, features[at].sequence.as_ref()) else {
            continue;
        };
        let group = sequence.and_then(|sequence| sequence.group.as_ref());
        let input = |source: &Source| {
            let sibling = group
                .and_then(|group| positions.get(&*group.member(&source.name)))
                .filter(|&&s| s != at);
            let feature = sibling
                .or(positions.get(&*source.name))
                .copied()
                .filter(|_| source.domain == Domain::Feature);
            let is_sequence = sequence.is_some_and(|sequence| match &sequence.fields {
                _ if source.domain == Domain::Const => false,
                _ if feature.is_some_and(|source| features[source].is_sequence()) => true,
                Some(fields) => fields.contains(&source.name),
                None => sources.len() == 1 || source.domain == Domain::Item,
            });
            let column = group
                .filter(|_| is_sequence)
                .map_or(source.name.clone(), |group| group.member(&source.name));
            FeatureInput { source: source.clone(), feature, is_sequence, column }
        };
        features[at].inputs = sources.iter().map(input).collect();
        check_sequence_inputs(draft, &features[at]);
    }
}

fn check_sequence_inputs(draft: &Draft, feature: &Feature) {
    let (keys, Some(sequence)) = (&draft.entry.keys, &feature.sequence) else { return };
    if feature.scope == Scope::Elements && !feature.inputs.iter().any(|input| input.is_sequence) {
        keys.reject::<()>(
            &SEQUENCE_FIELDS,
            "no input is a sequence; list those that are under this key",
        );
        return;
    }
    let names = || feature.inputs.iter().map(|input| input.source.name.as_str());
    for field in sequence.fields.iter().flatten().filter(|field| names().all(|name| name != *field))
    {
        let hint = suggestion(field, names()).unwrap_or_default();
        keys.warn(&SEQUENCE_FIELDS, format!("`{field}` is not one of the inputs{hint}"));
    }
}

/// Leaves written only the features that the options name.
fn select(features: &mut [Feature], options: &Options, problems: &Problems) {
    let reject = |message| {
        problems.error(Problem { feature: None, key: Some("--features".into()), message })
    };
    let mut chosen = vec![options.features.is_empty(); features.len()];
    for pattern in &options.features {
        let glob = globset::Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
        let fits = |f: &Feature| {
            f.name == *pattern || glob.as_ref().is_some_and(|glob| glob.is_match(&f.name))
        };
        let found: Vec<usize> =
            (0..features.len()).filter(|&at| features[at].written && fits(&features[at])).collect();
        if found.is_empty() {
            let hint = match features.iter().any(fits) {
                true => Some("; a stub is not written".into()),
                false => suggestion(pattern, features.iter().map(|feature| feature.name.as_str())),
            };
            reject(format!("no feature matches `{pattern}`{}", hint.unwrap_or_default()));
        }
        found.into_iter().for_each(|at| chosen[at] = true);
    }
    features.iter_mut().zip(chosen).for_each(|(feature, chosen)| feature.written &= chosen);
}

/// In a file that a trainer shares, it is the trainer that hashes and bins, and would do so again.
fn warn_of_trainers_bins(features: &[Feature], options: &Options, problems: &Problems) {
    let is_for_trainer = |feature: &&Feature| {
        let has = |keys: &[&str]| keys.iter().any(|key| feature.json.get(key).is_some());
        feature.written
            && has(&["embedding_dim", "embedding_dimension", "gen_key_type"])
            && has(&["hash_bucket_size", "boundaries"])
    };
    if let Some(first) =
        features.iter().find(is_for_trainer).filter(|_| options.binning == Binning::On)
    {
        let message = format!(
            "features such as `{}` have a trainer's keys beside their binning. If the trainer reads this \
             file and bins them itself, use --no-bucketize, or they are binned twice",
            first.name
        );
        problems.warn(Problem { feature: None, key: None, message });
    }
}
