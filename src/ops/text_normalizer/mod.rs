//! `text_normalizer`.

mod steps;

use bytes::Bytes;

use super::{Built, Example, INPUT, Operator, Scope, Setup, texts};
use crate::column::scan::lines;
use crate::config::{Form, Key};
use crate::resources;
use steps::{CharacterSet, HALF_WIDTH, LOWER_CASE, SIMPLIFY, STOP_CHARACTERS, Steps};

const PARAMETER: Key = Key::new(
    &["parameter"],
    Form::Count,
    "The sum of the steps' bits. 0 or absent means 60, which is 4 + 8 + 16 + 32.",
);
const STOP_CHAR_FILE: Key = Key::new(
    &["stop_char_file"],
    Form::File,
    "One character a line, in UTF-8 or GBK. These replace the built-in stop characters.",
);
const REMOVE_SPACE: Key =
    Key::new(&["remove_space"], Form::Flag, "Removes every space, as the last step.");
const MAX_LENGTH: Key = Key::new(
    &["max_length"],
    Form::Count,
    "Texts over this length are left as they are. An ASCII character counts 1 and any other 2.",
);
const IS_GBK_INPUT: Key =
    Key::new(&["is_gbk_input"], Form::Flag, "A binary column is read as GBK, not UTF-8.");
const IS_GBK_OUTPUT: Key = Key::new(
    &["is_gbk_output"],
    Form::Flag,
    "Gives a binary column of GBK bytes, in which other characters are `?`.",
);

pub const OPERATOR: Operator = Operator {
    name: "text_normalizer",
    help: "Cleans up a text, or each text of a list. `parameter` chooses the steps, which run in this order:\n\n\
           | Bit | Step |\n|---|---|\n\
           | 8 | Full-width letters, digits, signs and spaces become ASCII |\n\
           | 16 | Traditional Chinese becomes simplified, character by character, by OpenCC's table |\n\
           | 4 | ASCII letters become lower case |\n\
           | 2 | ASCII letters become upper case, unless 4 is set |\n\
           | 32 | Each stop character becomes a space; by default, Unicode's punctuation and symbols |\n\
           | 512 | Each Chinese character gets a space on both sides |\n\n\
           32 and 512 also trim the text and squeeze repeated spaces. A text that becomes \
           empty is no result. PyFG's tables for 16 and 32 are not published, so rare characters may differ.",
    inputs: &[&INPUT],
    keys: &[&PARAMETER, &STOP_CHAR_FILE, &REMOVE_SPACE, &MAX_LENGTH, &IS_GBK_INPUT, &IS_GBK_OUTPUT],
    examples: &[
        Example {
            keys: r#"{"expression": "item:title"}"#,
            row: r#"{"title": "ＮＥＷ！ Red/Blue 連衣裙"}"#,
            result: r#""new red blue 连衣裙""#,
        },
        Example {
            keys: r#"{"expression": "user:query", "parameter": 516}"#,
            row: r#"{"query": "USB充电器"}"#,
            result: r#""usb 充 电 器""#,
        },
    ],
    scope: Scope::Elements,
    build,
};

fn build(setup: &Setup) -> Option<Built> {
    let keys = setup.keys;
    let flag = |key| keys.flag(key).unwrap_or(false);
    let bits = keys.count(&PARAMETER).filter(|&bits| bits > 0);
    let bits = bits.unwrap_or(LOWER_CASE | HALF_WIDTH | SIMPLIFY | STOP_CHARACTERS);
    let stops = keys.file(&STOP_CHAR_FILE, stop_characters);
    let max_length = keys.count(&MAX_LENGTH).filter(|&length| length > 0);
    let steps = Steps::new(bits, stops.as_deref().cloned(), flag(&REMOVE_SPACE), max_length);
    let mut built = texts::rewriter(steps, setup, 1);
    built.signature.reads[0].gbk = flag(&IS_GBK_INPUT);
    built.signature.output.gbk = flag(&IS_GBK_OUTPUT);
    Some(built)
}

fn stop_characters(bytes: Bytes) -> Result<CharacterSet, String> {
    let gbk = || encoding_rs::GBK.decode_without_bom_handling_and_without_replacement(&bytes);
    let text = resources::text(&bytes).ok().map(Into::into).or_else(gbk);
    let text = text.ok_or("the file is neither UTF-8 nor GBK")?;
    let character = |(line, number): (&str, usize)| {
        let character = line.parse().or_else(|_| line.trim_ascii().parse::<char>());
        let is_blank = character.is_err() && line.trim_ascii().is_empty();
        (!is_blank).then(|| character.map_err(|_| format!("line {number} is not one character")))
    };
    lines(&text).zip(1..).filter_map(character).collect()
}
