//! `slice_feature`.

use super::selection::{Selection, items, picked};
use super::{
    Batch, Built, Example, Failure, INPUT, Kernel, Misfit, Operator, Scope, Setup, Signature,
};
use crate::column::{CellsBuilder, Column, Shape, ValueType};
use crate::config::{Form, Key};

const SLICE: Key =
    Key::new(&["slice"], Form::Text, "An index such as `-1`, or a range such as `2:` or `0:10:2`.")
        .required();

pub const OPERATOR: Operator = Operator {
    name: "slice_feature",
    help: "Picks values as Python does; negative numbers count from the end. In a sequence it picks elements, \
           and `sequence_length` applies afterwards. The type is that of the values by default.",
    inputs: &[&INPUT],
    keys: &[&SLICE],
    examples: &[Example {
        keys: r#"{"expression": "user:items", "slice": "-2:"}"#,
        row: r#"{"items": ["a", "b", "c"]}"#,
        result: r#"["b", "c"]"#,
    }],
    scope: Scope::Sequences,
    build,
};

#[derive(Clone, Copy)]
enum Picks {
    Index(i64),
    Range { start: Option<i64>, stop: Option<i64>, step: i64 },
}

impl Picks {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let part = |part: &str| {
            Some(part.trim()).filter(|part| !part.is_empty()).map(str::parse).transpose()
        };
        match bare.split(':').map(part).collect::<Result<Vec<Option<i64>>, _>>().as_deref() {
            Ok(&[Some(index)]) => Ok(Self::Index(index)),
            Ok([_, _, Some(0)]) => Err("the step may not be 0"),
            Ok(&[start, stop] | &[start, stop, None]) => Ok(Self::Range { start, stop, step: 1 }),
            Ok(&[start, stop, Some(step)]) => Ok(Self::Range { start, stop, step }),
            _ => Err("expected start:stop:step, or one index"),
        }
    }

    /// The positions picked among `length`.
    fn among(self, length: i64) -> impl Iterator<Item = i64> {
        let absolute = |at: i64| if at < 0 { at + length } else { at };
        let (start, stop, step) = match self {
            Self::Index(index) if (0..length).contains(&absolute(index)) => {
                (absolute(index), absolute(index) + 1, 1)
            }
            Self::Index(_) => (0, 0, 1),
            Self::Range { start, stop, step } => {
                let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
                let (first, last) = if step > 0 { (low, high) } else { (high, low) };
                let bound =
                    |at: Option<i64>, absent| at.map_or(absent, |at| absolute(at).clamp(low, high));
                (bound(start, first), bound(stop, last), step)
            }
        };
        let positions = std::iter::successors(Some(start), move |at| at.checked_add(step));
        positions.take_while(move |&at| if step > 0 { at < stop } else { at > stop })
    }
}

struct Slice(Selection, Picks);

fn build(setup: &Setup) -> Option<Built> {
    let text = setup.keys.filled_text(&SLICE)?;
    let picks = Picks::parse(&text)
        .map_or_else(|why| setup.keys.reject(&SLICE, format!("`{text}`: {why}")), Some)?;
    let is_scalar = setup.sequence.is_some() || matches!(picks, Picks::Index(_));
    let selection = Selection::new(setup);
    let read = selection.read(setup);
    Some(Built::new(
        Slice(selection, picks),
        [read],
        setup.output(ValueType::String, usize::from(is_scalar)),
    ))
}

impl Kernel for Slice {
    fn adapt(&self, signature: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        self.0.adapt(signature, shapes);
        Ok(())
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let mut picks = CellsBuilder::new(batch.rows);
        for row in 0..batch.rows {
            let items = items(&batch.inputs[0], row);
            picks.cell(self.1.among(items.len() as i64).map(|at| items.start as u32 + at as u32));
        }
        Ok(picked(&batch.inputs[0], picks))
    }
}
