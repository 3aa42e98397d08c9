//! The `normalizer` key: a function applied to each number of a result.

use std::hint::select_unpredictable;
use std::sync::LazyLock;

use crate::column::{Cells, Offsets, Values};
use crate::config::{Form, Key, Keys, suggestion};
use crate::expr::{Formula, Vectors};

pub const NORMALIZER: Key = Key::new(
    &["normalizer"],
    Form::Text,
    "A function of each number, like `method=zscore,mean=0,standard_deviation=2`.",
);

/// Each method, with its parameters.
const METHODS: [(&str, &[&str]); 5] = [
    ("minmax", &["min", "max"]),
    ("zscore", &["mean", "standard_deviation"]),
    ("log10", &["threshold", "default"]),
    ("expression", &["expr"]),
    ("bound_regular", &["mean", "standard_deviation", "y_add", "y_min", "y_max", "log"]),
];

pub enum Normalizer {
    Linear(Linear),
    Log10 { threshold: f64, default: f64 },
    Formula(Formula),
    Bounded { floor: f64, add: f64, ceiling: f64, log: bool, score: Linear },
}

#[derive(Clone, Copy)]
pub struct Linear {
    origin: f64,
    unit: f64,
}

impl Linear {
    fn apply(self, x: f64) -> f64 {
        (x - self.origin) / self.unit
    }
}

impl Normalizer {
    pub fn read(keys: &Keys) -> Option<Self> {
        let text = keys.text(&NORMALIZER).filter(|text| !text.trim().is_empty())?;
        Self::parse(&text)
            .map_or_else(|why| keys.reject(&NORMALIZER, format!("`{text}`: {why}")), Some)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let pairs = pairs(text)?;
        let given = |name: &str| pairs.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1);
        let required = |name: &str| given(name).ok_or_else(|| format!("`{name}` is required"));
        let method = required("method")?;
        let Some((_, parameters)) = METHODS.iter().find(|known| known.0 == method) else {
            let hint = suggestion(method, METHODS.map(|known| known.0)).unwrap_or_default();
            return Err(format!("unknown method `{method}`{hint}"));
        };
        if let Some((name, _)) =
            pairs.iter().find(|(n, _)| *n != "method" && !parameters.contains(n))
        {
            return Err(format!(
                "unknown parameter `{name}`; {method} takes {}",
                parameters.join(", ")
            ));
        }
        let number = |name: &str| {
            let finite = required(name)?.parse().ok().filter(|number: &f64| number.is_finite());
            finite.ok_or_else(|| format!("`{name}` is not a number"))
        };
        let number_or = |name, absent| given(name).map_or(Ok(absent), |_| number(name));
        let check = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
        let score = || {
            let (origin, unit) = (number("mean")?, number("standard_deviation")?);
            check(unit != 0.0, "`standard_deviation` may not be 0")
                .map(|()| Linear { origin, unit })
        };
        Ok(match method {
            "minmax" => {
                let (min, max) = (number("min")?, number("max")?);
                check(min < max, "`min` must be less than `max`")?;
                Self::Linear(Linear { origin: min, unit: max - min })
            }
            "zscore" => Self::Linear(score()?),
            "log10" => {
                let threshold = number_or("threshold", 1.0)?;
                check(threshold > 0.0, "`threshold` must be above 0")?;
                Self::Log10 { threshold, default: number_or("default", 0.0)? }
            }
            "expression" => Self::Formula(Formula::parse(required("expr")?, &["x"])?),
            _ => Self::Bounded {
                floor: number("y_max")?,
                add: number("y_add")?,
                ceiling: number("y_min")?,
                log: (required("log")?.to_ascii_lowercase().parse())
                    .map_err(|_| "`log` is true or false")?,
                score: score()?,
            },
        })
    }

    pub fn is_random(&self) -> bool {
        matches!(self, Self::Formula(formula) if formula.is_random())
    }

    pub fn apply<'a>(&self, cells: &Cells<'a>) -> Cells<'a> {
        let cells = cells.to_numbers();
        let x = cells.values.doubles();
        cells.with_values(Values::Double(match *self {
            Self::Linear(linear) => x.iter().map(|&x| linear.apply(x)).collect(),
            Self::Log10 { threshold, default } => x
                .iter()
                .zip(logarithms(&x))
                .map(|(&x, log)| {
                    f64::from_bits(select_unpredictable(
                        x > threshold,
                        log.to_bits(),
                        default.to_bits(),
                    ))
                })
                .collect(),
            Self::Bounded { floor, add, ceiling, log, score } => {
                let bounded = x.iter().map(|&x| {
                    (x.clamp(floor, f64::INFINITY) + add).clamp(f64::NEG_INFINITY, ceiling)
                });
                bounded.map(|y| score.apply(if log { y.ln() } else { y })).collect()
            }
            Self::Formula(ref formula) => {
                let rows = x.len();
                formula
                    .evaluate(
                        &[Vectors { values: x, cells: Offsets::Single(rows) }],
                        rows,
                        f64::NAN,
                    )
                    .values
            }
        }))
    }
}

/// Most values are small counts, whose logarithms are looked up; the others are computed after them.
fn logarithms(values: &[f64]) -> Vec<f64> {
    const COUNTS: usize = 2048;
    static KNOWN: LazyLock<[f64; COUNTS]> =
        LazyLock::new(|| std::array::from_fn(|count| (count as f64).log10()));
    let (known, mut others, mut found) = (&*KNOWN, vec![0; values.len()], 0);
    let look_up = |(at, &value): (usize, &f64)| {
        let count = value as i32 as usize % COUNTS;
        others[found] = at as u32;
        found += usize::from(count as f64 != value);
        known[count]
    };
    let mut logarithms: Vec<f64> = values.iter().enumerate().map(look_up).collect();
    others[..found].iter().for_each(|&at| logarithms[at as usize] = values[at as usize].log10());
    logarithms
}

/// The `name=value` pairs. A formula holds commas, so `expr` takes the rest of the text.
fn pairs(text: &str) -> Result<Vec<(&str, &str)>, String> {
    let (mut pairs, mut rest) = (Vec::new(), text);
    while !rest.trim().is_empty() {
        let (pair, after) = rest.split_once(',').unwrap_or((rest, ""));
        match pair.split_once('=') {
            Some((name, _)) if name.trim() == "expr" => {
                pairs.push(("expr", rest[name.len() + 1..].trim()));
                break;
            }
            Some((name, value)) => pairs.push((name.trim(), value.trim())),
            None => return Err(format!("`{}` is not of the form name=value", pair.trim())),
        }
        rest = after;
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithms_are_those_of_the_standard_library() {
        let values = [0.0, 1.0, 1.5, 1000.0, 2047.0, 2048.0, 2049.0, 1e300, f64::INFINITY];
        assert_eq!(logarithms(&values), values.map(f64::log10));
    }

    #[test]
    fn random_texts_parse_or_say_why_not() {
        let parts = [
            "method",
            "=",
            ",",
            " ",
            "log10",
            "minmax",
            "expression",
            "expr",
            "x",
            "min",
            "max",
            "1",
            "é",
        ];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let tail: String =
                (0..random.usize(..9)).map(|_| parts[random.usize(..parts.len())]).collect();
            match Normalizer::parse(&format!("method={tail}")) {
                Ok(normalizer) => {
                    assert_eq!(normalizer.apply(&Cells::single(vec![2.0f64])).len(), 1)
                }
                Err(why) => assert!(!why.is_empty()),
            }
        }
    }
}
