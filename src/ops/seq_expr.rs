//! PyFG's custom operator `SeqExpr`.

use super::expr::Expr;
use super::{Built, Example, Operator, Scope, Setup};
use crate::config::{Form, Key};

const INPUTS: Key = Key::new(&["expression"], Form::Inputs, "The inputs.").required();
const FORMULA: Key = Key::new(
    &["formula"],
    Form::Text,
    "A formula of the inputs' names, or `spherical_distance` or `manhattan_distance`: the kilometres \
     between two points, from the four inputs longitude, latitude, longitude, latitude.",
)
.required();

const COORDINATES: [&str; 4] = ["x1", "y1", "x2", "y2"];
const DISTANCES: [(&str, &str); 2] = [
    ("spherical_distance", "haversine(x1, y1, x2, y2)"),
    ("manhattan_distance", "haversine(x1, y1, x2, y1) + haversine(x2, y1, x2, y2)"),
];

pub const OPERATOR: Operator = Operator {
    name: "SeqExpr",
    help: "A [formula](formulas.md) for each element of a sequence. All inputs count as sequences; one \
           of length 1 serves for every element.",
    inputs: &[&INPUTS],
    keys: &[&FORMULA],
    examples: &[Example {
        keys: r#"{"formula": "now - then", "expression": ["user:now", "user:then"]}"#,
        row: r#"{"now": 100, "then": "90;40"}"#,
        result: "[10.0, 60.0]",
    }],
    scope: Scope::Zipped,
    build,
};

fn build(setup: &Setup) -> Option<Built> {
    let text = setup.keys.filled_text(&FORMULA)?;
    let names: Vec<&str> = setup.sources.iter().map(|source| source.name.as_str()).collect();
    let (text, names) = match DISTANCES.iter().find(|(name, _)| *name == text.trim()) {
        Some(&(_, formula)) if names.len() == COORDINATES.len() => (formula, &COORDINATES[..]),
        Some((name, _)) => {
            return setup
                .keys
                .reject(&FORMULA, format!("`{name}` takes 4 inputs, not {}", names.len()));
        }
        None => (text.as_str(), &names[..]),
    };
    Expr::build(setup, &FORMULA, text, names, f64::NAN, setup.numbers(1))
}
