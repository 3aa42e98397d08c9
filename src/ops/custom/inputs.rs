//! A feature's inputs as the Arrow arrays that its operator asked for.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;

use crate::column::{
    Cells, Column, Context, Elements, Layout, Leaf, Offsets, Read, Shape, Split, State, ValueType,
    Values, Want,
};
use crate::ops::{Batch, Failure, Setup};

/// The header's `FeatgenReading`.
pub enum Input {
    AsIs,
    One(ValueType),
    Values(ValueType),
    Elements(ValueType, Elements),
}

/// Bad values in order, each with the position of the cell that holds it.
type Bad<'a> = Vec<(usize, State<'a>)>;

impl Input {
    pub fn new(reading: u8, sequence: Option<Elements>) -> Result<Self, String> {
        const TYPES: [ValueType; 3] = [ValueType::String, ValueType::Int64, ValueType::Double];
        Ok(match (usize::from(reading), sequence) {
            (0, _) => Self::AsIs,
            (code @ 1..=3, _) => Self::One(TYPES[code - 1]),
            (code @ 4..=6, None) => Self::Values(TYPES[code - 4]),
            (code @ 4..=6, Some(limits)) => Self::Elements(TYPES[code - 4], limits.unlimited()),
            _ => return Err(format!("asked for the unknown reading {reading}")),
        })
    }

    pub fn read(&self, setup: &Setup) -> Read {
        match *self {
            Self::AsIs => Read::new(Want::Any, Split::Later).or_map(),
            Self::Values(wanted) => setup.values(Want::for_type(wanted)).with_positions(),
            Self::One(wanted) | Self::Elements(wanted, _) => {
                Read::new(Want::for_type(wanted), Split::Later)
            }
        }
    }

    /// The error completes "the operator ...".
    pub fn check(&self, shape: &Shape) -> Result<(), &'static str> {
        match self {
            Self::AsIs => Ok(()),
            _ if shape.lane.is_some() => Err("takes no map"),
            Self::One(_) if shape.depth > 0 => Err("takes one value a row"),
            Self::Elements(..) if shape.depth > 1 => Err("takes one value an element"),
            _ => Ok(()),
        }
    }

    /// The batch's input at this position, with nulls for its bad values, and the rows that have those.
    pub fn export<'a>(
        &self,
        at: usize,
        batch: &Batch<'a, '_>,
    ) -> Result<(ArrayRef, Bad<'a>), Failure> {
        let (column, shape, context) = (&batch.inputs[at], &batch.shapes[at], batch.context);
        let of = |value_type, depth| Shape { leaf: Leaf::Number(value_type), depth, lane: None };
        let (column, cell) = match self {
            Self::AsIs if column.steps.is_some() => (column.clone(), shape.element()),
            // Outside a sequence, two levels have become one.
            Self::AsIs => {
                let depth = shape.depth.min(shape.lane.is_none().into());
                (column.clone(), Shape { depth, ..shape.clone() })
            }
            Self::One(wanted) => (column.clone(), of(*wanted, 0)),
            Self::Values(wanted) => (column.clone(), of(*wanted, 1)),
            Self::Elements(wanted, elements) => {
                (trimmed(elements.of(column, shape), context), of(*wanted, 0))
            }
        };
        batch.reserve(column.dense_bytes_over(batch.room))?;
        let Column { cells, steps, .. } = column.dense();
        let exported = array(&cells, &cell, context);
        Ok(match steps {
            Some(steps) => lists(exported, &steps),
            None => exported,
        })
    }
}

fn trimmed<'a>(elements: Column<'a>, context: Context<'a>) -> Column<'a> {
    let Values::Text(texts) = &elements.cells.values else { return elements };
    let texts: Vec<&str> = texts.iter().map(|text| context.trim(text)).collect();
    elements.with_cells(elements.cells.with_values(texts))
}

/// One row for each cell.
fn array<'a>(cells: &Cells<'a>, shape: &Shape, context: Context<'a>) -> (ArrayRef, Bad<'a>) {
    let each = || Offsets::Single(cells.values.len());
    match (&cells.lane, &shape.lane) {
        (Some(lane), Some(lane_shape)) => {
            let keys = Cells::new(cells.to_text(context).values, each());
            let (values, bad) = array(lane, lane_shape, context);
            let field = |name, array: ArrayRef, nullable| {
                (Arc::new(Field::new(name, array.data_type().clone(), nullable)), array)
            };
            let keys = field("key", plain(keys, ValueType::String), false);
            let pairs = StructArray::from(vec![keys, field("value", values, true)]);
            let entries = Field::new_struct("entries", pairs.fields().clone(), false).into();
            let maps = MapArray::new(entries, ends(&cells.offsets), pairs, None, false);
            (Arc::new(maps), grouped(bad, &cells.offsets))
        }
        _ if shape.depth > 0 => {
            lists(array(&cells.regrouped(each()), &shape.element(), context), &cells.offsets)
        }
        _ => scalars(cells, shape.value_type(), context),
    }
}

fn scalars<'a>(cells: &Cells<'a>, wanted: ValueType, context: Context<'a>) -> (ArrayRef, Bad<'a>) {
    let wanted = if wanted.is_integer() { ValueType::Int64 } else { wanted };
    let cells = cells.without_missing().to_type(wanted, context);
    let Some(states) = &cells.states else { return (plain(cells, wanted), Vec::new()) };
    let bad = states.iter().copied().enumerate().filter(|(_, s)| matches!(s, State::Bad(_)));
    let present = cells.retain(|at| states[at] == State::Present);
    (plain(present, wanted), grouped(bad.collect(), &cells.offsets))
}

fn plain(cells: Cells, value_type: ValueType) -> ArrayRef {
    let layout = Layout { value_type, list: false, weighted: false, sequence: false, gbk: false };
    Column::from(cells).to_arrow(&layout.data_type())
}

fn lists<'a>((items, bad): (ArrayRef, Bad<'a>), groups: &Offsets) -> (ArrayRef, Bad<'a>) {
    let item = Field::new_list_field(items.data_type().clone(), true).into();
    (Arc::new(ListArray::new(item, ends(groups), items, None)), grouped(bad, groups))
}

fn ends(groups: &Offsets) -> OffsetBuffer<i32> {
    OffsetBuffer::new((0..=groups.len()).map(|group| groups.start(group) as i32).collect())
}

/// From positions in a run to the groups that hold them.
fn grouped<'a>(mut bad: Bad<'a>, groups: &Offsets) -> Bad<'a> {
    let mut group = 0;
    for (at, _) in &mut bad {
        while groups.start(group + 1) <= *at {
            group += 1;
        }
        *at = group;
    }
    bad
}
