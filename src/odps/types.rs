//! MaxCompute's types, and the Arrow layout in which the tunnel carries each.

use std::sync::Arc;

use arrow_schema::DataType::{self, *};
use arrow_schema::TimeUnit::{Millisecond, Nanosecond, Second};
use arrow_schema::{Field, Fields};

const UTC: &str = "+00:00";
const MOST_DIGITS: u8 = 38;

/// The Arrow form of a MaxCompute type, such as `map<string,float>`.
///
/// `None` where the vendor's clients disagree or have none, as for the legacy `decimal`.
pub fn arrow_type(name: &str) -> Option<DataType> {
    let name = name.trim();
    let (head, arguments) = match name.split_once(['<', '(']) {
        Some((head, rest)) => {
            (head.trim_end(), split_outermost(rest.strip_suffix(['>', ')'])?, ','))
        }
        None => (name, Vec::new()),
    };
    Some(match (head.to_lowercase().as_str(), &arguments[..]) {
        ("boolean", []) => Boolean,
        ("tinyint", []) => Int8,
        ("smallint", []) => Int16,
        ("int", []) => Int32,
        ("bigint", []) => Int64,
        ("float", []) => Float32,
        ("double", []) => Float64,
        ("string" | "json", []) => Utf8,
        ("varchar" | "char", [length]) if length.parse::<u32>().is_ok() => Utf8,
        ("binary", []) => Binary,
        ("date", []) => Date32,
        ("datetime", []) => Timestamp(Millisecond, Some(UTC.into())),
        ("timestamp", []) => Timestamp(Nanosecond, Some(UTC.into())),
        ("timestamp_ntz", []) => Timestamp(Nanosecond, None),
        ("decimal", [digits, scale]) => {
            Decimal128(digits.parse().ok().filter(|&d| d <= MOST_DIGITS)?, scale.parse().ok()?)
        }
        ("array", [element]) => DataType::new_list(arrow_type(element)?, true),
        ("map", [key, value]) => {
            let pair = vec![
                Field::new("key", arrow_type(key)?, false),
                Field::new("value", arrow_type(value)?, true),
            ];
            Map(Arc::new(Field::new_struct("entries", pair, false)), false)
        }
        ("struct", [_, ..]) => {
            Struct(arguments.iter().map(|field| struct_field(field)).collect::<Option<Fields>>()?)
        }
        _ => return None,
    })
}

fn struct_field(text: &str) -> Option<Field> {
    let [name, kind] = split_outermost(text, ':')[..] else { return None };
    let unquoted = name.strip_prefix('`').and_then(|name| name.strip_suffix('`'));
    if unquoted.is_none() && name.contains(['<', '>', '(', ')']) {
        return None;
    }
    Some(Field::new(
        unquoted.map_or_else(|| name.to_owned(), |name| name.replace("``", "`")),
        arrow_type(kind)?,
        true,
    ))
}

/// Splits at each `separator` that is outside brackets and backquotes.
fn split_outermost(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    let splits = |c| {
        match c {
            '`' => quoted = !quoted,
            '<' | '(' if !quoted => depth += 1,
            '>' | ')' if !quoted => depth -= 1,
            _ => {}
        }
        c == separator && depth == 0 && !quoted
    };
    text.split(splits).map(str::trim).collect()
}

/// The narrowest MaxCompute type that holds every value of an Arrow type, if there is one.
pub fn sql_type(data_type: &DataType) -> Option<String> {
    let name = match data_type {
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 | UInt8 => "SMALLINT",
        Int32 | UInt16 => "INT",
        Int64 | UInt32 => "BIGINT",
        UInt64 => "DECIMAL(20,0)",
        Float16 | Float32 => "FLOAT",
        Float64 => "DOUBLE",
        Utf8 | LargeUtf8 | Utf8View | Null => "STRING",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "BINARY",
        Date32 | Date64 => "DATE",
        Timestamp(Second | Millisecond, _) => "DATETIME",
        Timestamp(_, Some(_)) => "TIMESTAMP",
        Timestamp(_, None) => "TIMESTAMP_NTZ",
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits, scale) => {
            return (*digits <= MOST_DIGITS && *scale >= 0)
                .then(|| format!("DECIMAL({digits},{scale})"));
        }
        Dictionary(_, values) => return sql_type(values),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => {
            return Some(format!("ARRAY<{}>", sql_type(item.data_type())?));
        }
        Map(entries, _) => {
            let Struct(pair) = entries.data_type() else { return None };
            return Some(format!(
                "MAP<{},{}>",
                sql_type(pair.first()?.data_type())?,
                sql_type(pair.get(1)?.data_type())?
            ));
        }
        Struct(fields) if !fields.is_empty() => {
            let field = |field: &Arc<Field>| {
                Some(format!("{}:{}", quoted(field.name()), sql_type(field.data_type())?))
            };
            return Some(format!(
                "STRUCT<{}>",
                fields.iter().map(field).collect::<Option<Vec<_>>>()?.join(",")
            ));
        }
        _ => return None,
    };
    Some(name.to_owned())
}

pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Whether a column declared as `wide` keeps every value of one declared as `narrow`.
pub(super) fn holds(wide: &str, narrow: &str) -> bool {
    let [wide, narrow] = [wide, narrow].map(|name| name.to_lowercase().replace(' ', ""));
    // These share STRING's layout, but would cut, pad or reject some text.
    let picky =
        ["char(", "json>", "json,"].iter().any(|mark| wide.contains(mark)) || wide == "json";
    match (arrow_type(&wide), arrow_type(&narrow)) {
        (Some(to), Some(from)) => wide == narrow || !picky && widens(&from, &to),
        _ => false,
    }
}

fn widens(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (Int8, Int16) | (Int8 | Int16, Int32 | Float32) | (Int8 | Int16 | Int32, Int64) => true,
        (Int8 | Int16 | Int32 | Float32, Float64) => true,
        (Timestamp(from, _), Timestamp(to, _)) => from <= to,
        (Decimal128(digits, scale), Decimal128(to_digits, to_scale)) => {
            scale <= to_scale
                && i16::from(*digits) - i16::from(*scale)
                    <= i16::from(*to_digits) - i16::from(*to_scale)
        }
        (List(from), List(to)) | (Map(from, _), Map(to, _)) => {
            widens(from.data_type(), to.data_type())
        }
        (Struct(from), Struct(to)) => {
            let alike = |(a, b): (&Arc<Field>, &Arc<Field>)| {
                a.name() == b.name() && widens(a.data_type(), b.data_type())
            };
            from.len() == to.len() && from.iter().zip(to).all(alike)
        }
        _ => from == to,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_the_trip_through_arrow() {
        for (given, written) in [
            ("map< string , Array<FLOAT> >", "MAP<STRING,ARRAY<FLOAT>>"),
            (
                "struct<a:decimal(10, 0),`b,:<``c`:struct<d:datetime>>",
                "STRUCT<`a`:DECIMAL(10,0),`b,:<``c`:STRUCT<`d`:DATETIME>>",
            ),
            ("varchar(10)", "STRING"),
            ("timestamp_ntz", "TIMESTAMP_NTZ"),
        ] {
            assert_eq!(sql_type(&arrow_type(given).unwrap()).unwrap(), written);
        }
        for disputed in [
            "decimal",
            "decimal(54,18)",
            "array<decimal>",
            "interval_day_time",
            "map<string>",
            "array<int",
        ] {
            assert_eq!(arrow_type(disputed), None, "{disputed}");
        }
    }

    #[test]
    fn only_lossless_changes_of_type_are_allowed() {
        for (narrow, wide) in [
            ("INT", "bigint"),
            ("ARRAY<FLOAT>", "array<double>"),
            ("MAP<STRING,INT>", "map<string, double>"),
            ("DECIMAL(10,2)", "decimal(12,4)"),
            ("varchar(3)", "string"),
            ("DATETIME", "timestamp"),
        ] {
            assert!(
                holds(wide, narrow) && holds(narrow, narrow) && !holds(narrow, wide),
                "{narrow} in {wide}"
            );
        }
        for (from, to) in [
            ("BIGINT", "double"),
            ("BIGINT", "string"),
            ("STRUCT<a:INT,b:INT>", "struct<b:int,a:int>"),
        ] {
            assert!(!holds(to, from), "{from} in {to}");
        }
    }
}
