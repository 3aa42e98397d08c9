//! Any Arrow cell as one text, with FG's separators between its parts.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, OffsetSizeTrait};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;

use super::number::write_float;

/// What stands between the parts of a cell.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Separators {
    /// Between the values of a cell that is not a sequence.
    pub value: String,
    /// Between the elements of a sequence; `None` if the column is not one.
    pub sequence: Option<String>,
    /// Between the values within an element.
    pub element: String,
    /// Between a key and its value.
    pub weight: String,
    /// Further texts that no value may hold, such as what stands between cells.
    pub reserved: Vec<String>,
}

/// Writes the cells of one array.
pub struct Joiner<'a> {
    root: Box<Node<'a>>,
    /// The separators that the array's type uses, and the reserved ones.
    forbidden: Vec<String>,
    /// Which bytes one of them starts with.
    suspect: [bool; 256],
}

struct Node<'a> {
    nulls: Option<NullBuffer>,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Int(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Text(&'a arrow_array::StringArray),
    Other(ArrayFormatter<'a>),
    Keyed(Vec<usize>, Box<Node<'a>>),
    List(Box<dyn Fn(usize) -> Range<usize> + 'a>, String, Box<Node<'a>>),
    Pair(Box<Node<'a>>, String, Box<Node<'a>>),
}

impl<'a> Joiner<'a> {
    /// Fails for a type that has no text form.
    pub fn new(array: &'a dyn Array, separators: &Separators) -> Result<Self, String> {
        let levels = match &separators.sequence {
            Some(sequence) => vec![sequence, &separators.element],
            None => vec![&separators.value],
        };
        let mut forbidden = separators.reserved.clone();
        let root = Node::new(array, &levels, &separators.weight, &mut forbidden)?;
        forbidden.retain(|text| !text.is_empty());
        let mut suspect = [false; 256];
        forbidden.iter().for_each(|text| suspect[usize::from(text.as_bytes()[0])] = true);
        Ok(Self { root, forbidden, suspect })
    }

    /// Appends a row's text. A separator inside a value is written as a space, and gives `false`.
    pub fn write(&self, row: usize, out: &mut String) -> bool {
        self.write_node(&self.root, row, out)
    }

    fn write_node(&self, node: &Node, row: usize, out: &mut String) -> bool {
        if node.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return true;
        }
        let start = out.len();
        match &node.kind {
            Kind::Int(values) => out.push_str(itoa::Buffer::new().format(values[row])),
            Kind::Float(values) => write_float(out, values[row], false),
            Kind::Double(values) => write_float(out, values[row], false),
            Kind::Text(texts) => {
                out.push_str(texts.value(row));
                return self.clean(out, start);
            }
            Kind::Other(values) => {
                return values.value(row).write(out).is_ok() & self.clean(out, start);
            }
            Kind::Keyed(keys, values) => return self.write_node(values, keys[row], out),
            Kind::Pair(key, separator, value) => {
                let key_intact = self.write_node(key, row, out);
                out.push_str(separator);
                return key_intact & self.write_node(value, row, out);
            }
            Kind::List(range, separator, items) => {
                let mut intact = true;
                for (at, item) in range(row).enumerate() {
                    if at > 0 {
                        out.push_str(separator);
                    }
                    intact &= self.write_node(items, item, out);
                }
                return intact;
            }
        }
        true
    }

    /// Replaces separators in the value that starts at `start`.
    fn clean(&self, out: &mut String, start: usize) -> bool {
        if !out.as_bytes()[start..].iter().any(|&byte| self.suspect[usize::from(byte)]) {
            return true;
        }
        let value = out.split_off(start);
        let cleaned =
            self.forbidden.iter().fold(value.clone(), |text, part| text.replace(part, " "));
        out.push_str(&cleaned);
        !self.forbidden.iter().any(|part| value.contains(part))
    }
}

impl<'a> Node<'a> {
    fn new(
        array: &'a dyn Array,
        levels: &[&String],
        weight: &str,
        used: &mut Vec<String>,
    ) -> Result<Box<Self>, String> {
        fn ranges<'a, O: OffsetSizeTrait>(
            ends: &'a [O],
        ) -> Box<dyn Fn(usize) -> Range<usize> + 'a> {
            Box::new(|row| ends[row].as_usize()..ends[row + 1].as_usize())
        }
        let unwritable = || format!("{} cannot be written as text", array.data_type());
        let mut list = |ranges, items: &'a dyn Array| -> Result<Kind<'a>, String> {
            let (separator, inner) = levels.split_first().ok_or_else(unwritable)?;
            used.push(separator.to_string());
            Ok(Kind::List(ranges, separator.to_string(), Node::new(items, inner, weight, used)?))
        };
        let kind = match array.data_type() {
            DataType::Int64 => Kind::Int(array.as_primitive::<Int64Type>().values()),
            DataType::Float32 => Kind::Float(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Kind::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Utf8 => Kind::Text(array.as_string()),
            DataType::List(_) => list(
                ranges(array.as_list::<i32>().value_offsets()),
                array.as_list::<i32>().values(),
            )?,
            DataType::LargeList(_) => list(
                ranges(array.as_list::<i64>().value_offsets()),
                array.as_list::<i64>().values(),
            )?,
            &DataType::FixedSizeList(_, size) => {
                let range = move |row| row * size as usize..(row + 1) * size as usize;
                list(Box::new(range), array.as_fixed_size_list().values())?
            }
            DataType::Map(..) => {
                let (map, (separator, inner)) =
                    (array.as_map(), levels.split_first().ok_or_else(unwritable)?);
                used.push(separator.to_string());
                let keys = Node::new(map.keys(), &[], weight, used)?;
                let values = Node::new(map.values(), inner, weight, used)?;
                let pair = Node { nulls: None, kind: Kind::Pair(keys, weight.to_owned(), values) };
                Kind::List(ranges(map.value_offsets()), separator.to_string(), Box::new(pair))
            }
            DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
                let keyed = array.as_any_dictionary();
                Kind::Keyed(
                    keyed.normalized_keys(),
                    Node::new(keyed.values(), levels, weight, used)?,
                )
            }
            nested if nested.is_nested() => return Err(unwritable()),
            _ => Kind::Other(
                ArrayFormatter::try_new(array, &FormatOptions::new())
                    .map_err(|error| error.to_string())?,
            ),
        };
        Ok(Box::new(Self { nulls: array.logical_nulls(), kind }))
    }
}
