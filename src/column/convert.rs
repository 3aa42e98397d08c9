//! Conversions between the types of values. A value that cannot convert becomes missing or bad.

use super::number::{parse_double, parse_integer, truncate, write_float};
use super::{Cells, Context, State, TextWriter, ValueType, Values};

impl<'a> Cells<'a> {
    pub fn to_type(&self, target: ValueType, context: Context<'a>) -> Self {
        match target {
            ValueType::String => self.to_text(context),
            ValueType::Float => self.to_floats(),
            ValueType::Double => self.to_doubles(),
            ValueType::Int64 => self.to_integers(context),
            ValueType::Int32 => {
                let wide = self.to_integers(context);
                let Values::Int(values) = &wide.values else { unreachable!("just converted") };
                wide.try_map(values, |value| match i32::try_from(value) {
                    Ok(_) => Ok(value),
                    Err(_) => Err(bad(value, context)),
                })
            }
        }
    }

    pub fn to_text(&self, context: Context<'a>) -> Self {
        fn write<'a, T: Copy>(
            values: &[T],
            context: Context<'a>,
            mut one: impl FnMut(&mut String, T),
        ) -> Vec<&'a str> {
            let mut writer = TextWriter::with_capacity(values.len(), 8 * values.len());
            for &value in values {
                one(&mut writer.text, value);
                writer.end();
            }
            writer.finish(context.arena)
        }
        let (mut digits, round) = (itoa::Buffer::new(), context.dialect.round);
        self.with_values(match &self.values {
            Values::Text(_) => return self.clone(),
            Values::Int(values) => write(values, context, |out, v| out.push_str(digits.format(v))),
            Values::Float(values) => write(values, context, |out, v| write_float(out, v, round)),
            Values::Double(values) => write(values, context, |out, v| write_float(out, v, round)),
        })
    }

    /// Text is parsed; numbers keep their type.
    pub fn to_numbers(&self) -> Self {
        match &self.values {
            Values::Text(texts) => self.try_map(texts, parse_double),
            _ => self.clone(),
        }
    }

    pub fn to_doubles(&self) -> Self {
        let numbers = self.to_numbers();
        numbers.with_values(Values::Double(numbers.values.doubles()))
    }

    fn to_floats(&self) -> Self {
        let numbers = self.to_numbers();
        let floats: Vec<f32> = match &numbers.values {
            Values::Int(values) => values.iter().map(|&value| value as f32).collect(),
            Values::Double(values) => values.iter().map(|&value| value as f32).collect(),
            _ => return numbers,
        };
        numbers.with_values(floats)
    }

    fn to_integers(&self, context: Context<'a>) -> Self {
        match &self.values {
            Values::Int(_) => self.clone(),
            Values::Text(texts) => self.try_map(texts, parse_integer),
            floats => {
                self.try_map(&floats.doubles(), |v| truncate(v).ok_or_else(|| bad(v, context)))
            }
        }
    }

    fn try_map<From: Copy, To: Default>(
        &self,
        values: &[From],
        convert: impl Fn(From) -> Result<To, State<'a>>,
    ) -> Self
    where
        Values<'a>: std::convert::From<Vec<To>>,
    {
        let mut failures = Vec::new();
        let converted = values.iter().enumerate().map(|(at, &value)| {
            convert(value).unwrap_or_else(|state| {
                failures.push((at, state));
                To::default()
            })
        });
        let mut result = self.with_values(converted.collect::<Vec<_>>());
        for (at, state) in failures {
            if self.state(at) == State::Present {
                result.set_state(at, state);
            }
        }
        result
    }
}

#[cold]
fn bad(number: impl std::fmt::Debug, context: Context<'_>) -> State<'_> {
    State::Bad(context.arena.alloc_str(&format!("{number:?}")))
}
