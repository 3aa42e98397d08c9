//! `match_feature`: a lookup in a map of two levels.

use super::lookup::{NEED_DISCRETE, NEED_WEIGHTING};
use super::maps::{Searches, Syntax, Way};
use super::{Batch, Built, Example, Failure, Kernel, Misfit, Operator, Scope, Setup, Signature};
use crate::column::scan::Delimiter;
use crate::column::{
    Cells, CellsBuilder, Column, Context, Dialect, Distinct, Leaf, Read, Shape, Split, TextWriter,
    ValueType, Want,
};
use crate::config::{Domain, Form, Key};
use crate::finish::{Output, weights};

const USER: Key = Key::new(
    &["user"],
    Form::Input,
    "Text like `c1^i1:v1,i2:v2|c2^i3:v3`, or a map whose values are the inner texts or maps.",
)
.required();
const CATEGORY: Key =
    Key::new(&["category"], Form::InputOrAll, "The outer keys, or `ALL`.").required();
const ITEM: Key = Key::new(&["item"], Form::InputOrAll, "The inner keys, or `ALL`.").required();
const MATCH_TYPE: Key = Key::new(
    &["match_type", "matchType"],
    Form::Text,
    "With `multihit`, `ALL` means every key. With `hit`, the default, it means the key `ALL`, or as the \
     category the first entry if there is no such key.",
);
const SHOW_CATEGORY: Key = Key::new(
    &["show_category", "showCategory"],
    Form::Flag,
    "Whether text has the category; by default only for `hit`.",
);
const SHOW_ITEM: Key = Key::new(
    &["show_item", "showItem"],
    Form::Flag,
    "Whether text has the item; by default only for `hit`.",
);

const ALL: &str = "ALL";
const MOST_PAIRS: usize = 1_000_000;
const TOO_MANY: &str =
    "there are over 1,000,000 pairs of a category and an item to look up in one row";

pub const OPERATOR: Operator = Operator {
    name: "match_feature",
    help: "Looks up each category, and within it each item. The result is the numbers found, or with \
           `need_discrete` the texts `NAME_CATEGORY_ITEM_VALUE`. `need_prefix` is true by default. \
           A row may ask for at most 1,000,000 pairs.",
    inputs: &[&USER, &CATEGORY, &ITEM],
    keys: &[&MATCH_TYPE, &NEED_DISCRETE, &NEED_WEIGHTING, &SHOW_CATEGORY, &SHOW_ITEM],
    examples: &[
        Example {
            keys: r#"{"user": "user:buys", "category": "item:kind", "item": "item:brand"}"#,
            row: r#"{"buys": "shoes^acme:2,apex:5|hats^acme:1", "kind": "shoes", "brand": "apex"}"#,
            result: "5.0",
        },
        Example {
            keys: r#"{"user": "user:buys", "category": "ALL", "item": "item:brand", "match_type": "multihit", "need_discrete": true, "show_category": true}"#,
            row: r#"{"buys": "shoes^acme:2,apex:5|hats^acme:1", "brand": "acme"}"#,
            result: r#"["f_shoes_2", "f_hats_1"]"#,
        },
    ],
    scope: Scope::Elements,
    build,
};

#[derive(Debug)]
struct Match {
    /// Whether the category and the item stand for every key.
    every: [bool; 2],
    /// The category is `ALL`, and falls back on the first entry.
    or_first: bool,
    /// What a text starts with, and whether it goes on with the category and the item.
    label: Option<(Option<String>, [bool; 2])>,
}

fn build(setup: &Setup) -> Option<Built> {
    let keys = setup.keys;
    let multihit = keys.choice(&MATCH_TYPE, &[("hit", false), ("multihit", true)]).unwrap_or(false);
    let [discrete, weighted] =
        [&NEED_DISCRETE, &NEED_WEIGHTING].map(|key| keys.flag(key).unwrap_or(false));
    let shown = [&SHOW_CATEGORY, &SHOW_ITEM]
        .map(|key| keys.flag(key).unwrap_or(!multihit) && setup.takes_labels());
    let usual_type = if weighted || discrete { ValueType::String } else { ValueType::Float };
    let is_text = setup.stated_type().unwrap_or(usual_type) == ValueType::String;
    if discrete && !is_text {
        return keys.reject(&NEED_DISCRETE, "the result is text, but `value_type` is a number");
    }
    let is_all = |at: usize| {
        setup.sources.get(at).is_some_and(|s| s.domain == Domain::Const && s.name == ALL)
    };
    let prefix = (setup.common.need_prefix != Some(false) && setup.takes_labels())
        .then(|| setup.name.to_owned());
    let prefix = prefix.filter(|_| is_text);
    // A weight needs something to belong to.
    let shown =
        if weighted && prefix.is_none() && shown == [false; 2] { [false, true] } else { shown };
    let kernel = Match {
        every: [1, 2].map(|at| multihit && is_all(at)),
        or_first: !multihit && is_all(1),
        label: (is_text || weighted).then_some((prefix, shown)),
    };
    let dimension = usize::from(!multihit && !is_text && !weighted);
    let output = Output { weighted, prefix: None, ..setup.output(usual_type, dimension) };
    let reads = [
        Read::new(Want::Any, Split::Later).or_map(),
        setup.values(Want::Text),
        setup.values(Want::Text),
    ];
    Some(Built::new(kernel, reads, output))
}

/// A column of maps of two levels.
struct Nested<'a> {
    cells: Cells<'a>,
    outer: Syntax<'a>,
    inner: Syntax<'a>,
}

impl<'a> Nested<'a> {
    fn new(cells: &Cells<'a>, context: Context<'a>) -> Self {
        let mut cells = cells.clone();
        if let Some(lane) = cells.lane.take() {
            let mut lane = lane.to_text(context);
            if let Some(values) = lane.lane.take() {
                lane = lane.with_lane(values.without_missing().to_text(context));
            }
            cells = cells.with_lane(lane);
        }
        let outer = Syntax { between: Delimiter::exactly("|"), mark: b'^', context };
        Self {
            cells,
            outer,
            inner: Syntax { between: Delimiter::or_group_separator(","), mark: b':', context },
        }
    }

    /// Calls `entry` with each category, item and value.
    fn each(&self, cell: usize, mut entry: impl FnMut(&'a str, &'a str, &'a str)) {
        for at in self.cells.offsets.range(cell) {
            let text = self.cells.values.texts()[at];
            let Some(lane) = &self.cells.lane else {
                self.outer.each(text, |category, items| {
                    self.inner.each(items, |i, v| entry(category, i, v))
                });
                continue;
            };
            for at in lane.offsets.range(at) {
                let inner = lane.values.texts()[at];
                match &lane.lane {
                    None => self.inner.each(inner, |item, value| entry(text, item, value)),
                    Some(values) => values
                        .offsets
                        .range(at)
                        .for_each(|v| entry(text, inner, values.values.texts()[v])),
                }
            }
        }
    }

    /// For maps that are text.
    #[inline]
    fn find(&self, cell: usize, category: &str, item: &str) -> Option<&'a str> {
        for mut text in
            self.cells.values.texts()[self.cells.offsets.range(cell)].iter().rev().copied()
        {
            while let Some((items, before)) = self.outer.last(text, category) {
                if let Some((value, _)) = self.inner.last(items, item) {
                    return Some(value);
                }
                text = before;
            }
        }
        None
    }
}

/// One map, taken apart.
#[derive(Default)]
struct Table<'a> {
    categories: Distinct<&'a str>,
    /// The pairs of each category.
    members: Vec<Vec<usize>>,
    pairs: Distinct<(usize, &'a str)>,
    values: Vec<&'a str>,
}

impl<'a> Table<'a> {
    fn fill(&mut self, maps: &Nested<'a>, cell: usize) {
        self.members.iter_mut().take(self.categories.keys().len()).for_each(Vec::clear);
        self.categories.clear();
        self.pairs.clear();
        self.values.clear();
        maps.each(cell, |category, item, value| {
            let category = self.categories.insert(category);
            let pair = self.pairs.insert((category, item));
            self.members.resize_with(self.members.len().max(category + 1), Vec::new);
            if pair == self.values.len() {
                self.members[category].push(pair);
                self.values.push(value);
            }
            self.values[pair] = value;
        });
    }
}

/// The category, the item and the value.
type Hit<'a> = [&'a str; 3];

impl Match {
    fn hits<'a>(
        &self,
        maps: &Nested<'a>,
        batch: &mut Batch<'a, '_>,
    ) -> Result<CellsBuilder<Hit<'a>>, Failure> {
        let can_scan = maps.cells.lane.is_none() && self.every == [false; 2] && !self.or_first;
        let (mut searches, mut table, mut tabled) = (Searches::default(), Table::default(), None);
        let mut hits = CellsBuilder::new(batch.rows);
        for row in 0..batch.rows {
            let cell = batch.inputs[0].distinct_row(row);
            let (categories, items) = (batch.inputs[1].texts(row), batch.inputs[2].texts(row));
            if categories.len().max(items.len()) <= 1
                && can_scan
                && searches.next(cell) == Way::Scan
            {
                let pair = categories.first().zip(items.first());
                hits.cell(pair.and_then(|(&category, &item)| {
                    Some([category, item, maps.find(cell, category, item)?])
                }));
                continue;
            }
            if tabled.replace(cell) != Some(cell) {
                table.fill(maps, cell);
            }
            let mut categories = if self.every[0] { table.categories.keys() } else { categories };
            if categories.len().saturating_mul(items.len()) > MOST_PAIRS {
                batch.marks.refuse(row, 2, TOO_MANY);
                categories = &[];
            }
            for &category in categories {
                self.hits_in(&table, category, items, &mut hits.values);
                batch.reserve(hits.values.len() * 2 * size_of::<Hit>())?;
            }
            hits.end_cell();
        }
        Ok(hits)
    }

    fn hits_in<'a>(
        &self,
        table: &Table<'a>,
        category: &'a str,
        items: &[&'a str],
        hits: &mut Vec<Hit<'a>>,
    ) {
        let first = (self.or_first && !table.values.is_empty()).then_some(0);
        let Some(number) = table.categories.find(category).or(first) else { return };
        let hit = |pair: usize| [category, table.pairs.keys()[pair].1, table.values[pair]];
        if self.every[1] {
            hits.extend(table.members[number].iter().copied().map(hit));
        } else {
            hits.extend(items.iter().filter_map(|&item| table.pairs.find((number, item))).map(hit));
        }
    }
}

impl Kernel for Match {
    fn identity(&self) -> Option<String> {
        Some(format!("{self:?}"))
    }

    fn adapt(&self, _: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        let inner = shapes[0].lane.as_deref().unwrap_or(&shapes[0]);
        if inner.lane.is_some() || matches!(inner.leaf, Leaf::Text | Leaf::Null) {
            return Ok(());
        }
        Err(Misfit {
            input: 0,
            message: "a match needs a map of two levels, or text like `c^i:v`".into(),
        })
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        // A map's numbers pass through text, and must keep their digits if they stay numbers.
        let round = batch.context.dialect.round && self.label.is_some() && !batch.output.weighted;
        let context =
            Context { dialect: Dialect { round, ..batch.context.dialect }, ..batch.context };
        let (hits, rows) =
            self.hits(&Nested::new(&batch.inputs[0].cells, context), batch)?.into_parts();
        let values: Vec<&str> = hits.iter().map(|hit| hit[2]).collect();
        let Some((prefix, [category, item])) = &self.label else {
            return Ok(Cells::new(values, rows).into());
        };
        let shown = [*category, *item, !batch.output.weighted];
        batch.reserve(2 * hits.iter().flatten().map(|part| part.len()).sum::<usize>())?;
        let mut writer = TextWriter::default();
        for hit in &hits {
            let parts = hit.iter().zip(shown).filter_map(|(&part, shown)| shown.then_some(part));
            writer.join(prefix.as_deref().into_iter().chain(parts));
        }
        let labels = Cells::new(writer.finish(context.arena), rows);
        Ok(if batch.output.weighted {
            weights::attach(&labels, &Cells::single(values))
        } else {
            labels
        }
        .into())
    }
}
