//! Markdown from the descriptions of operators and keys.

use serde_json::Value;

use super::{entry, operators};
use crate::config::{Form, Key};
use crate::ops::Operator;

/// A longer entry is written with one key a line.
const LONGEST_LINE: usize = 110;

const INTRODUCTION: &str = "\
# Operators

Each operator also takes the [keys that all share](fg-json.md#a-feature), and works on [sequences](fg-json.md#sequences).
[compatibility.md](compatibility.md) says what is known to match PyFG. Every example here runs as a test.
";

/// Every operator of this version with its keys and examples, as a Markdown page.
pub fn operator_reference() -> String {
    let link = |(operator, _): (&Operator, _)| {
        format!("[`{}`](#{})", operator.name, operator.name.to_lowercase())
    };
    let links: Vec<String> = operators().map(link).collect();
    let sections: String = operators().map(section).collect();
    format!("{INTRODUCTION}\n{}\n{sections}", links.join(" ·\n"))
}

fn section((operator, library): (&Operator, Option<&str>)) -> String {
    let mut text = format!("\n## `{}`\n\n{}\n\n", operator.name, operator.help);
    if let Some(library) = library {
        text += &format!(
            "This `operator_name` of a `custom_feature` is built in. Leave out `operator_lib_file`, or name \
             PyFG's `{library}.so` there; the file is not opened.\n\n"
        );
    }
    text += &table(&[operator.inputs, operator.keys].concat());
    for example in operator.examples {
        let entry = compact(&entry(operator, library.is_some(), example));
        text +=
            &format!("\n```json\n{entry}\n```\n\n`{}` gives `{}`.\n", example.row, example.result);
    }
    text
}

/// An object's keys, filled into lines.
fn compact(object: &Value) -> String {
    let mut lines = vec![String::new()];
    for (key, value) in object.as_object().unwrap() {
        let pair = format!(" \"{key}\": {value},");
        match lines.last_mut().filter(|line| line.len() + pair.len() <= LONGEST_LINE) {
            Some(line) => *line += &pair,
            None => lines.push(pair),
        }
    }
    format!("{{{}}}", lines.join("\n").trim_start().trim_end_matches(','))
}

pub fn table(keys: &[&Key]) -> String {
    let row = |key: &&Key| {
        let required = if key.required { ", required" } else { "" };
        let (names, help) = (key.names.join("` or `"), key.help.replace('|', "\\|"));
        format!("| `{names}` | {}{required} | {help} |\n", takes(key.form))
    };
    format!("| Key | Takes | Meaning |\n|---|---|---|\n{}", String::from_iter(keys.iter().map(row)))
}

fn takes(form: Form) -> &'static str {
    match form {
        Form::Flag => "true or false",
        Form::Flags => "a list of true or false",
        Form::Count => "a count",
        Form::Counts => "a list of counts",
        Form::Integer => "an integer",
        Form::Number => "a number",
        Form::Numbers => "a list of numbers",
        Form::Text => "text",
        Form::Texts => "a list of texts",
        Form::Character => "a character",
        Form::File => "a file",
        Form::Object => "an object",
        Form::Input | Form::InputOrAll => "an input",
        Form::Inputs => "a list of inputs",
        Form::Entries => "a list of objects",
    }
}
