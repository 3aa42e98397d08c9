//! Where an input's cells come from.

use super::columns::Names;
use super::feature::FeatureInput;
use super::program::{Action, Program};
use crate::column::{Door, Elements, Leaf, Read, Shape};
use crate::config::{Domain, Sequence};

#[derive(Clone)]
pub struct Feed {
    tap: Tap,
    pub shape: Shape,
    /// The column or feature, for messages.
    pub name: String,
}

#[derive(Clone)]
enum Tap {
    /// A column, and what unpacks the input from it.
    Column(usize, Vec<Action>),
    Step(usize),
}

impl Feed {
    pub fn step(step: usize, shape: Shape, name: String) -> Self {
        Self { tap: Tap::Step(step), shape, name }
    }

    /// The column with this name, if there is one.
    pub fn column(names: &Names, name: &str, domain: Domain) -> Result<Option<Self>, String> {
        let Some(position) = names.find(name, domain)? else { return Ok(None) };
        let (name, data_type) = (names.field(position).name(), names.field(position).data_type());
        let shape = Shape::of(data_type).ok_or_else(|| {
            format!("the column `{name}` has the type {data_type}, which no feature can read")
        })?;
        Ok(Some(Self { tap: Tap::Column(position, Vec::new()), shape, name: name.clone() }))
    }

    /// The input as an attribute of its group's packed column, if there is such a column.
    pub fn packed(
        names: &Names,
        input: &FeatureInput,
        sequence: Option<&Sequence>,
    ) -> Result<Option<Self>, String> {
        let source = &input.source;
        let Some(Sequence { delimiter, group: Some(group), .. }) =
            sequence.filter(|_| input.is_sequence && source.domain != Domain::Feature)
        else {
            return Ok(None);
        };
        let Some(Self { tap: Tap::Column(position, _), shape, name }) =
            Self::column(names, &group.packed_column, Domain::User)?
        else {
            return Ok(None);
        };
        if !matches!(shape, Shape { leaf: Leaf::Text | Leaf::Null, depth: 0 | 1, lane: None }) {
            return Err(format!(
                "{}, and the column `{name}` is not packed text",
                names.absent(&input.column, [])
            ));
        }
        let qualified = source.domain.name().map(|domain| format!("{domain}__{}", source.name));
        let unpack = vec![
            Action::Elements(Elements::all(delimiter), shape),
            Action::Attributes(group.attribute_delimiter.clone()),
            Action::Attribute(qualified.into_iter().chain([source.name.clone()]).collect()),
        ];
        Ok(Some(Self {
            tap: Tap::Column(position, unpack),
            shape: Shape { depth: 1, ..Shape::scalar(Leaf::Text) },
            name,
        }))
    }

    /// Adds the steps that read the cells, or the `elements` of each, and gives the last. Without
    /// `nested`, a list of lists is read as one list.
    pub fn read(
        &self,
        program: &mut Program,
        read: Read,
        elements: Option<&Elements>,
        nested: bool,
    ) -> usize {
        let door =
            Door { seconds: read.want.is_numeric() && self.shape.holds_time(), gbk: read.gbk };
        let (first, mut actions) = match &self.tap {
            Tap::Step(step) => (*step, Vec::new()),
            Tap::Column(position, unpack) => {
                (program.step(Action::Input(*position, door), []), unpack.clone())
            }
        };
        let mut shape = self.shape.clone();
        if let Some(elements) = elements {
            actions.push(Action::Elements(elements.clone(), shape.clone()));
            shape = shape.element();
        } else if shape.depth > 0 && !nested {
            actions.push(Action::Flatten(shape.clone()));
        }
        actions.push(Action::Values(read, shape));
        actions.into_iter().fold(first, |step, action| program.step(action, [step]))
    }
}
