//! What each operator and function computes.

use super::vectors::{Operand, Operands};

const EARTH_RADIUS_KM: f64 = 6371.0;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    /// `None` for one or more.
    pub arguments: Option<usize>,
    reduces: bool,
    kernel: fn(Operands) -> Operand,
}

impl Function {
    pub fn apply(&self, operands: Operands) -> Operand {
        (self.kernel)(operands)
    }

    pub fn is_random(&self) -> bool {
        self.name == "rnd"
    }

    pub fn reduces(&self) -> bool {
        self.reduces
    }
}

/// A function whose formula is compiled into its own copy of a loop, `map` or `reduce`.
macro_rules! function {
    ($name:literal, $loop:ident, $reduces:literal, |$($argument:ident),+| $result:expr) => {
        Function {
            name: $name,
            arguments: Some([$(stringify!($argument)),+].len()),
            reduces: $reduces,
            kernel: |operands| operands.$loop(|[$($argument),+]| f64::from($result)),
        }
    };
}

macro_rules! each {
    ($name:literal, $($closure:tt)+) => { function!($name, map, false, $($closure)+) };
}

macro_rules! whole {
    ($name:literal, $($closure:tt)+) => { function!($name, reduce, true, $($closure)+) };
}

const fn variadic(name: &'static str, kernel: fn(Operands) -> Operand) -> Function {
    Function { name, arguments: None, reduces: false, kernel }
}

pub static NEGATE: Function = each!("-", |x| -x);
pub static NOT: Function = each!("!", |x| x == 0.0);
pub static POWER: Function = each!("^", |x, y| if y == 2.0 { x * x } else { x.powf(y) });
pub static CHOOSE: Function = each!("?", |test, yes, no| if test != 0.0 { yes } else { no });

/// The operators that group to the left, each with how tightly it binds.
pub static BINARY: &[(u8, Function)] = &[
    (1, each!("||", |a, b| (a != 0.0) | (b != 0.0))),
    (2, each!("&&", |a, b| (a != 0.0) & (b != 0.0))),
    (3, each!("|", |a, b| (a as i64 | b as i64) as f64)),
    (4, each!("&", |a, b| (a as i64 & b as i64) as f64)),
    (5, each!("<", |a, b| a < b)),
    (5, each!("<=", |a, b| a <= b)),
    (5, each!(">", |a, b| a > b)),
    (5, each!(">=", |a, b| a >= b)),
    (5, each!("==", |a, b| a == b)),
    (5, each!("!=", |a, b| a != b)),
    (6, each!("+", |a, b| a + b)),
    (6, each!("-", |a, b| a - b)),
    (7, each!("*", |a, b| a * b)),
    (7, each!("/", |a, b| a / b)),
    (7, each!("%", |a, b| a % b)),
];

pub static NAMED: &[Function] = &[
    each!("sin", |x| x.sin()),
    each!("cos", |x| x.cos()),
    each!("tan", |x| x.tan()),
    each!("asin", |x| x.asin()),
    each!("acos", |x| x.acos()),
    each!("atan", |x| x.atan()),
    each!("sinh", |x| x.sinh()),
    each!("cosh", |x| x.cosh()),
    each!("tanh", |x| x.tanh()),
    each!("asinh", |x| x.asinh()),
    each!("acosh", |x| x.acosh()),
    each!("atanh", |x| x.atanh()),
    each!("exp", |x| x.exp()),
    each!("sqrt", |x| x.sqrt()),
    each!("abs", |x| x.abs()),
    each!("log2", |x| x.log2()),
    each!("log10", |x| x.log10()),
    each!("ln", |x| x.ln()),
    each!("log", |x| x.ln()),
    each!("sign", |x| i8::from(x > 0.0) - i8::from(x < 0.0)),
    each!("sigmoid", |x| 1.0 / (1.0 + (-x).exp())),
    each!("isnan", |x| x.is_nan()),
    each!("floor", |x| x.floor()),
    each!("ceil", |x| x.ceil()),
    each!("trunc", |x| x.trunc()),
    each!("round", |x| x.round()),
    each!("rint", |x| (x + 0.5).floor()),
    each!("roundp", |x, places| round_to(x, places)),
    each!("mod", |a, b| a % b),
    each!("haversine", |lng1, lat1, lng2, lat2| haversine(lng1, lat1, lng2, lat2)),
    each!("sphere_dist", |lng1, lat1, lng2, lat2| haversine(lng1, lat1, lng2, lat2)),
    variadic("min", |operands| operands.fold(least)),
    variadic("max", |operands| operands.fold(greatest)),
    variadic("sum", |operands| operands.fold(|a, b| a + b)),
    variadic("avg", average),
    Function {
        name: "rnd",
        arguments: Some(0),
        reduces: false,
        kernel: |operands| operands.generate(random_numbers()),
    },
    whole!("len", |v| v.len() as f64),
    whole!("reduce_min", |v| v.iter().copied().fold(f64::INFINITY, least)),
    whole!("reduce_max", |v| v.iter().copied().fold(f64::NEG_INFINITY, greatest)),
    whole!("reduce_sum", |v| v.iter().sum::<f64>()),
    whole!("reduce_mean", |v| mean(v)),
    whole!("reduce_prod", |v| v.iter().product::<f64>()),
    whole!("l2_norm", |v| sum_pairs(v, v, |a, b| a * b).sqrt()),
    whole!("squared_norm", |v| sum_pairs(v, v, |a, b| a * b)),
    whole!("dot", |a, b| sum_pairs(a, b, |a, b| a * b)),
    whole!("euclid_dist", |a, b| sum_pairs(a, b, |a, b| (a - b) * (a - b)).sqrt()),
    whole!("corr", |a, b| comoment(a, b) / (comoment(a, a).sqrt() * comoment(b, b).sqrt())),
    whole!("variance", |v| variance(v, v.len())),
    whole!("std_dev", |v| variance(v, v.len()).sqrt()),
    // The names suggest the reverse, but these are the two that PyFG divides by n - 1.
    whole!("pop_variance", |v| variance(v, v.len() - 1)),
    whole!("pop_std_dev", |v| variance(v, v.len() - 1).sqrt()),
];

/// The great-circle distance in kilometres between two points given in degrees.
fn haversine(lng1: f64, lat1: f64, lng2: f64, lat2: f64) -> f64 {
    let half_chord = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let parallels = lat1.to_radians().cos() * lat2.to_radians().cos();
    let squared = half_chord(lat2 - lat1) + parallels * half_chord(lng2 - lng1);
    // Rounding can pass 1 between antipodes.
    2.0 * EARTH_RADIUS_KM * squared.clamp(0.0, 1.0).sqrt().asin()
}

/// Seeded by the process as well, because a forked worker inherits its parent's generator.
fn random_numbers() -> impl FnMut() -> f64 {
    let mut generator = fastrand::Rng::with_seed(fastrand::u64(..) ^ u64::from(std::process::id()));
    move || generator.f64()
}

fn round_to(x: f64, places: f64) -> f64 {
    let scale = 10f64.powf(places);
    (x * scale).round() / scale
}

/// Unlike `f64::min`, this keeps a NaN.
fn least(a: f64, b: f64) -> f64 {
    if a < b || a.is_nan() { a } else { b }
}

fn greatest(a: f64, b: f64) -> f64 {
    if a > b || a.is_nan() { a } else { b }
}

fn average(operands: Operands) -> Operand {
    let Operands { rows, fill, .. } = operands;
    let count = operands.list.len() as f64;
    let sum = operands.fold(|a, b| a + b);
    Operands { list: &mut [sum], rows, fill }.map(|[sum]| sum / count)
}

fn mean(vector: &[f64]) -> f64 {
    vector.iter().sum::<f64>() / vector.len() as f64
}

fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| term(a, b)).sum()
}

/// The sum of the products of the deviations from the means.
fn comoment(a: &[f64], b: &[f64]) -> f64 {
    // The mean of equal numbers may be rounded away from them, and then they would seem to vary.
    let centre = |v: &[f64]| if v.iter().all(|&x| x == v[0]) { v[0] } else { mean(v) };
    let (centre_a, centre_b) = (centre(a), centre(b));
    sum_pairs(a, b, |a, b| (a - centre_a) * (b - centre_b))
}

fn variance(vector: &[f64], divisor: usize) -> f64 {
    comoment(vector, vector) / divisor as f64
}
