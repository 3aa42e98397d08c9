//! Types before data: what is known of a column from a schema or a config alone.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};

/// The type of a feature's values before binning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ValueType {
    String,
    Float,
    Double,
    Int32,
    Int64,
}

impl ValueType {
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int32 | Self::Int64)
    }
}

/// What a column of the output holds, which is a hint for its encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// A copy of an input column.
    Reserve,
    /// Large integers in no order.
    Hashes,
    /// Small integers.
    Buckets,
    /// Numbers that are not binned.
    Numbers,
    /// Text that is not binned.
    Text,
}

/// The innermost type of an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Leaf {
    /// Arrow's null type, which suits every operator.
    Null,
    Text,
    Number(ValueType),
    /// A date or timestamp, which is read as text or as a number, whichever is wanted.
    Time,
}

/// An input's type, less its physical layout.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    /// For a map, that of its keys.
    pub leaf: Leaf,
    /// How many lists are around the values or the map.
    pub depth: u8,
    /// The values of a map.
    pub lane: Option<Box<Shape>>,
}

impl Shape {
    pub const fn scalar(leaf: Leaf) -> Self {
        Self { leaf, depth: 0, lane: None }
    }

    /// `None` if featgen cannot read the type.
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        let number = |value_type| Some(Self::scalar(Leaf::Number(value_type)));
        match data_type {
            Null => Some(Self::scalar(Leaf::Null)),
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView
            | FixedSizeBinary(_) => Some(Self::scalar(Leaf::Text)),
            Boolean | Int8 | Int16 | Int32 | UInt8 | UInt16 => number(ValueType::Int32),
            Int64 | UInt32 | UInt64 => number(ValueType::Int64),
            Float16 | Float32 => number(ValueType::Float),
            Float64 | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => {
                number(ValueType::Double)
            }
            Date32 | Date64 | Timestamp(..) => Some(Self::scalar(Leaf::Time)),
            Dictionary(_, values) => Self::of(values),
            List(item)
            | LargeList(item)
            | ListView(item)
            | LargeListView(item)
            | FixedSizeList(item, _) => {
                let item = Self::of(item.data_type()).filter(|item| item.levels() < 2)?;
                Some(Self { depth: item.depth + 1, ..item })
            }
            Map(entries, _) => {
                let Struct(fields) = entries.data_type() else { return None };
                let key = Self::of(fields.first()?.data_type()).filter(|key| key.levels() == 0)?;
                let is_shallow =
                    |value: &Self| value.lane.as_ref().is_none_or(|inner| inner.lane.is_none());
                let value = Self::of(fields.get(1)?.data_type())
                    .filter(is_shallow)
                    .filter(|value| value.levels() < 2)?;
                Some(Self { lane: Some(Box::new(value)), ..key })
            }
            _ => None,
        }
    }

    /// A map counts as one level of grouping, as a list does.
    fn levels(&self) -> u8 {
        self.depth + u8::from(self.lane.is_some())
    }

    /// Whether a cell is one string, in which separators stand for lists.
    pub fn is_joined_text(&self) -> bool {
        *self == Self::scalar(Leaf::Text)
    }

    pub fn holds_time(&self) -> bool {
        self.lane.as_ref().map_or(self.leaf == Leaf::Time, |lane| lane.holds_time())
    }

    /// The shape of one element, when the column is read as a sequence.
    pub fn element(&self) -> Self {
        Self { depth: self.depth.saturating_sub(1), ..self.clone() }
    }

    /// The type in which these values are kept when an operator passes them on.
    pub fn value_type(&self) -> ValueType {
        match self.leaf {
            Leaf::Number(value_type) => value_type,
            Leaf::Null | Leaf::Text | Leaf::Time => ValueType::String,
        }
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&"a list of ".repeat(self.depth.into()))?;
        match (&self.lane, self.leaf) {
            (Some(values), _) => write!(f, "a map of {values}"),
            (None, Leaf::Null) => f.write_str("nulls"),
            (None, Leaf::Text) => f.write_str("text"),
            (None, Leaf::Number(_)) => f.write_str("numbers"),
            (None, Leaf::Time) => f.write_str("times"),
        }
    }
}

/// A feature's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub value_type: ValueType,
    /// A cell is a list of values.
    pub list: bool,
    /// A cell is a map from values to weights, whatever `list` says.
    pub weighted: bool,
    /// A row is a list of cells.
    pub sequence: bool,
    /// Text is written as binary, in GBK.
    pub gbk: bool,
}

impl Layout {
    pub fn data_type(self) -> DataType {
        let cell = match self.leaf_type() {
            leaf if self.weighted => DataType::Map(entries_field(leaf), false),
            leaf if self.list => DataType::List(item_field(leaf)),
            leaf => leaf,
        };
        if self.sequence { DataType::List(item_field(cell)) } else { cell }
    }

    pub fn shape(self) -> Shape {
        Shape::of(&self.data_type()).expect("every feature can be read")
    }

    fn leaf_type(self) -> DataType {
        match self.value_type {
            ValueType::String if self.gbk => DataType::Binary,
            ValueType::String => DataType::Utf8,
            ValueType::Float => DataType::Float32,
            ValueType::Double => DataType::Float64,
            ValueType::Int32 => DataType::Int32,
            ValueType::Int64 => DataType::Int64,
        }
    }
}

fn item_field(item: DataType) -> FieldRef {
    Arc::new(Field::new_list_field(item, true))
}

fn entries_field(key: DataType) -> FieldRef {
    let fields = vec![Field::new("key", key, false), Field::new("value", DataType::Float32, true)];
    Arc::new(Field::new_struct("entries", fields, false))
}
