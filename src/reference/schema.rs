//! The JSON Schema of `fg.json`. It accepts whatever featgen does, and so leaves unknown keys alone.

use serde_json::{Map, Value, json};

use super::operators;
use crate::config::{
    COMMON_KEYS, Form, GROUP_KEYS, Key, Problems, SEQUENCE_KEYS, Settings, TOP_KEYS,
};
use crate::finish;
use crate::ops::{CUSTOM, OPERATORS};

const FLAG: &str = "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee])$";
const NUMBER: &str = r"^\s*[-+]?([0-9.]+([eE][-+]?[0-9]+)?|[Nn][Aa][Nn]|[Ii][Nn][Ff][A-Za-z]*)\s*$";
const INPUT: &str = r"^([^:]+$|(user|item|context|feature):[\s\S]|const:)";

pub fn schema() -> Value {
    let mut definitions = Map::new();
    let mut object = |keys: &[&Key]| object(keys, &mut definitions);
    let types = |name: &str| [name.to_owned(), format!("sequence_{name}")];

    let mut feature = object(&[COMMON_KEYS, finish::KEYS, SEQUENCE_KEYS].concat());
    let all_types: Vec<String> =
        OPERATORS.iter().flat_map(|operator| types(operator.name)).collect();
    feature["properties"]["feature_type"]["enum"] = all_types.into();
    for (operator, library) in operators() {
        let kind = if library.is_some() { CUSTOM } else { operator.name };
        let mut chosen = json!({"properties": {"feature_type": {"enum": types(kind)}}, "required": ["feature_type"]});
        if let Some(library) = library {
            let file = json!({"pattern": format!("^$|(^|/){library}[^/]*$")});
            chosen["properties"]["operator_name"] = json!({"const": operator.name});
            chosen["properties"]["operator_lib_file"] = file;
            chosen["required"] = json!(["feature_type", "operator_name"]);
        }
        let mut keys = object(&[operator.inputs, operator.keys].concat());
        keys["description"] = operator.help.into();
        require(&mut feature, json!({"if": chosen, "then": keys}));
    }

    let mut group = object(GROUP_KEYS);
    group["properties"]["features"]["items"] = reference("feature");
    require(&mut group, json!({"required": ["features"]}));
    let is_group = json!({
        "properties": {"feature_type": {"enum": ["sequence_feature", null]}},
        "anyOf": [{"required": ["sequence_name"]}, {"required": ["features"]}],
    });

    let mut top = object(TOP_KEYS);
    top["properties"]["features"]["items"] =
        json!({"if": is_group, "then": reference("group"), "else": reference("feature")});
    top["properties"]["settings"]["propertyNames"] = json!({"enum": setting_names()});
    definitions.extend([("feature".into(), feature), ("group".into(), group)]);
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Generated. To write it again: FEATGEN_WRITE_DOCS=1 cargo test --lib reference",
        "title": "fg.json",
        "type": "object",
        "required": ["features"],
        "properties": top["properties"],
        "$defs": definitions,
    })
}

pub fn setting_names() -> Vec<String> {
    let settings = Settings::resolve(&[], &[], &Problems::default());
    settings.pairs().into_iter().map(|(name, _)| name).collect()
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/$defs/{name}")})
}

fn require(schema: &mut Value, rule: Value) {
    let rules = schema.as_object_mut().unwrap().entry("allOf").or_insert(json!([]));
    rules.as_array_mut().unwrap().push(rule);
}

/// An object with these keys, whose forms are added to the definitions.
fn object(keys: &[&Key], definitions: &mut Map<String, Value>) -> Value {
    let mut object = json!({"type": "object", "properties": {}});
    for key in keys {
        let form_name = format!("{:?}", key.form);
        for &name in key.names {
            object["properties"][name] = reference(&form_name);
            object["properties"][name]["description"] = key.help.into();
        }
        definitions.insert(form_name, form(key.form));
        let present = |name| json!({"required": [name]});
        match key.names {
            _ if !key.required => {}
            [name] => require(&mut object, present(name)),
            names => {
                require(&mut object, json!({"anyOf": Value::from_iter(names.iter().map(present))}))
            }
        }
    }
    object
}

/// Null stands for an absent key, numbers and flags may be quoted, and one item may stand for a list.
fn form(kind: Form) -> Value {
    let list = |item: Value| json!({"anyOf": [item, {"type": "array", "items": item}]});
    let input = json!({"type": ["string", "null"], "pattern": INPUT});
    match kind {
        Form::Flag => json!({"type": ["boolean", "string", "null"], "pattern": FLAG}),
        Form::Count => {
            json!({"type": ["integer", "string", "null"], "pattern": NUMBER, "minimum": 0})
        }
        Form::Integer => json!({"type": ["integer", "string", "null"], "pattern": NUMBER}),
        Form::Number => json!({"type": ["number", "string", "null"], "pattern": NUMBER}),
        Form::Text | Form::File => json!({"type": ["string", "number", "boolean", "null"]}),
        Form::Character => json!({"type": ["string", "integer", "null"], "maxLength": 1}),
        Form::Object => json!({"type": ["object", "null"]}),
        Form::Flags => list(form(Form::Flag)),
        Form::Counts => list(form(Form::Count)),
        Form::Texts => list(form(Form::Text)),
        // One string holds them with commas between.
        Form::Numbers => {
            json!({"type": ["array", "number", "string", "null"], "items": form(Form::Number)})
        }
        Form::Input | Form::InputOrAll => {
            json!({"anyOf": [input, {"type": "array", "items": input, "minItems": 1, "maxItems": 1}]})
        }
        Form::Inputs => list(input),
        Form::Entries => json!({"type": "array", "minItems": 1}),
    }
}
