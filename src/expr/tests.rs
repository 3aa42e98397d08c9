use fastrand::Rng;

use super::*;
use crate::column::Offsets;

const NAMES: [&str; 3] = ["a", "b", "price"];

fn column(rows: &[Vec<f64>]) -> Vectors {
    Vectors {
        values: rows.concat().into(),
        cells: Offsets::from_lengths(rows.iter().map(Vec::len)),
    }
}

/// With a = [1, 2, 3], b = [2, 4, 7], price = 10 and NaN for padding.
fn value(text: &str) -> Vec<f64> {
    let variables =
        [vec![1.0, 2.0, 3.0], vec![2.0, 4.0, 7.0], vec![10.0]].map(|row| column(&[row]));
    Formula::parse(text, &NAMES).unwrap().evaluate(&variables, 1, f64::NAN).values.to_vec()
}

fn error(text: &str) -> String {
    Formula::parse(text, &NAMES).unwrap_err()
}

#[test]
fn scalars_have_their_documented_values() {
    let nan = f64::NAN;
    #[rustfmt::skip]
    let cases = [
        ("1 + 2 * 3", 7.0), ("8 - 4 - 2", 2.0), ("-2^2", -4.0), ("2^3^2", 512.0), ("2^-1", 0.5),
        ("-7 % 3", -1.0), ("mod(7, -3)", 1.0), ("1 | 2 & 2", 3.0), ("4 & 5 == 5", 0.0), ("1 || 0 && 0", 1.0),
        ("3 > 2 > 1", 0.0), ("!0 + !5", 1.0), ("0 ? 1 : 0 ? 2 : 3", 3.0), ("1 ? 0 ? 4 : 5 : 6", 5.0),
        (".5 + 1e-1 + 2.", 2.6), ("t = price * 2, 7, price = t + 1, t + price", 41.0), ("t = 3", 3.0),
        ("cos(_pi) + ln(_e) + log(_e)", 1.0), ("round(-2.5)", -3.0), ("rint(-2.5)", -2.0),
        ("roundp(1.2345, 2)", 1.23), ("sign(-3)", -1.0), ("sigmoid(0)", 0.5), ("isnan(0/0)", 1.0),
        ("min(1, 0/0)", nan), ("max(0/0, 1)", nan), ("avg(1, 2, 6)", 3.0), ("len(a) + len(1)", 4.0),
        ("reduce_min(b) + reduce_max(b)", 9.0), ("reduce_mean(a)", 2.0), ("reduce_prod(b)", 56.0),
        ("squared_norm(a)", 14.0), ("l2_norm(a)^2", 14.0), ("dot(a, b)", 31.0), ("dot(a, 2)", 12.0),
        ("euclid_dist(a, b)^2", 21.0), ("corr(a, b)", 0.993399267798783), ("corr(a, 0.1)", nan),
        ("variance(a)", 2.0 / 3.0), ("std_dev(a)^2", 2.0 / 3.0), ("pop_variance(b)", 19.0 / 3.0),
        ("pop_std_dev(a)", 1.0), ("pop_variance(price)", nan), ("haversine(0, 0, 180, 0) / _pi", 6371.0),
        ("sphere_dist(10, 0, 70, 90) / _pi", 3185.5),
    ];
    for (text, expected) in cases {
        let [found] = value(text)[..] else { panic!("{text} is no scalar") };
        assert!(
            (found - expected).abs() < 1e-9 || found.is_nan() && expected.is_nan(),
            "{text}: {found}"
        );
    }
}

#[test]
fn errors_quote_the_text_and_point_into_it() {
    assert_eq!(
        error("a + (b"),
        "in the formula `a + (b` at position 7: expected `)`, found the end"
    );
    for (text, expected) in [
        ("", "position 1: expected a number, a name or `(`, found the end"),
        ("a b", "position 3: expected an operator, found `b`"),
        ("1 + prcie", "position 5: unknown variable `prcie`; did you mean `price`?"),
        ("weight", "unknown variable `weight`"),
        ("t = t", "position 5: unknown variable `t`"),
        ("SQRT(a)", "unknown function `SQRT`; did you mean `sqrt`?"),
        ("sin(a, b)", "`sin` takes 1 argument, not 2"),
        ("min()", "`min` takes at least 1 argument, not 0"),
        ("min(a,)", "found `)`"),
        ("a ＋ 1", "position 3: expected an operator, found `＋`"),
    ] {
        assert!(error(text).ends_with(expected), "{}", error(text));
    }
}

#[test]
fn length_is_free_and_nesting_is_limited() {
    assert_eq!(value(&vec!["price"; 100_000].join("+")), [1e6]);
    assert_eq!(value(&format!("{}5", "0 ? 1 : ".repeat(10_000))), [5.0]);
    for (open, close) in
        [("(", ")"), ("-", ""), ("1^", ""), ("1||1&&1|1&1==1+0*abs(", ")"), ("1?", ":0")]
    {
        let nest = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(value(&nest(200)), [1.0]);
        assert!(error(&nest(201)).ends_with("nested more than 200 deep"));
    }
}

#[test]
fn each_row_draws_its_own_number() {
    let formula = Formula::parse("rnd()", &[]).unwrap();
    let values = formula.evaluate(&[], 100, 0.0).values;
    assert!(formula.is_random() && !formula.reduces());
    assert!(
        values.iter().all(|x| (0.0..1.0).contains(x)) && values.iter().any(|&x| x != values[0])
    );
    let formula = Formula::parse("len(a)", &NAMES).unwrap();
    assert!(formula.reduces() && !formula.is_random());
}

/// A random formula, and its value in each row, worked out one row at a time.
fn model(
    rng: &mut Rng,
    depth: u32,
    inputs: &[Vec<Vec<f64>>],
    fill: f64,
) -> (String, Vec<Vec<f64>>) {
    type Form = (&'static str, usize, fn(&[f64]) -> f64, bool);
    let forms: [Form; 10] = [
        ("(-#)", 1, |x| -x[0], false),
        ("(# - #)", 2, |x| x[0] - x[1], false),
        ("(# / #)", 2, |x| x[0] / x[1], false),
        ("(# <= #)", 2, |x| f64::from(x[0] <= x[1]), false),
        ("(# ? # : #)", 3, |x| if x[0] == 0.0 { x[2] } else { x[1] }, false),
        ("sum(#, #, #)", 3, |x| x[0] + x[1] + x[2], false),
        ("avg(#, #, #, #)", 4, |x| (x[0] + x[1] + x[2] + x[3]) / 4.0, false),
        ("reduce_sum(#)", 1, |x| x[0], true),
        ("len(#)", 1, |_| 1.0, true),
        ("dot(#, #)", 2, |x| x[0] * x[1], true),
    ];
    let rows = inputs[0].len();
    if depth == 0 || rng.u8(..5) == 0 {
        let pick = rng.usize(..5);
        return match inputs.get(pick) {
            Some(input) => (NAMES[pick].into(), input.clone()),
            None => (pick.to_string(), vec![vec![pick as f64]; rows]),
        };
    }
    let (pattern, count, function, sums) = forms[rng.usize(..forms.len())];
    let parts: Vec<_> = (0..count).map(|_| model(rng, depth - 1, inputs, fill)).collect();
    let row = |row: usize| {
        let length = parts.iter().map(|part| part.1[row].len()).max().unwrap();
        let at =
            |v: &[f64], at: usize| if v.len() == 1 { v[0] } else { *v.get(at).unwrap_or(&fill) };
        let arguments = |i| parts.iter().map(|part| at(&part.1[row], i)).collect::<Vec<_>>();
        let values = (0..length).map(|i| function(&arguments(i)));
        if sums { vec![values.sum()] } else { values.collect() }
    };
    let text = parts.iter().fold(pattern.to_owned(), |text, part| text.replacen('#', &part.0, 1));
    (text, (0..rows).map(row).collect())
}

#[test]
fn columns_agree_with_a_row_by_row_model() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let rows = rng.choice([0, 1, 3, 130]).unwrap();
        let fill = rng.choice([f64::NAN, 0.0, 9.0]).unwrap();
        let inputs = NAMES.map(|_| {
            let longest = rng.choice([1, 1, 4]).unwrap();
            let vector =
                |_| (0..rng.usize(1..=longest)).map(|_| f64::from(rng.i8(-3..4))).collect();
            (0..rows).map(vector).collect::<Vec<Vec<f64>>>()
        });
        let (text, expected) = model(&mut rng, 3, &inputs, fill);
        let variables = inputs.map(|input| column(&input));
        let found = Formula::parse(&text, &NAMES).unwrap().evaluate(&variables, rows, fill);
        let found: Vec<_> = found.cells.ranges().map(|cell| &found.values[cell]).collect();
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{text}");
    }
}

#[test]
fn any_text_is_evaluated_or_refused() {
    let tokens: Vec<_> =
        "a a b 1 2.5 1e . ( ( ) ) , ? : = == - + * ^ ! & | min( dot( len( rnd() t 中 \t"
            .split(' ')
            .collect();
    let variables = [vec![1.0, 2.0], vec![3.0, 4.0, 5.0], vec![6.0]].map(|row| column(&[row]));
    let mut rng = Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..30_000 {
        let text: String = (0..rng.usize(..9)).map(|_| tokens[rng.usize(..tokens.len())]).collect();
        match Formula::parse(&text, &NAMES) {
            Ok(formula) => accepted += formula.evaluate(&variables, 1, 0.0).cells.len(),
            Err(message) => {
                assert!(message.contains(&format!("`{text}` at position")), "{message}")
            }
        }
    }
    assert!(accepted > 500, "{accepted}");
}
