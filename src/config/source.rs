//! An input as a feature names it: `DOMAIN:NAME`.

use serde_json::Value;

use super::{Form, Key, Keys, parse, suggestion};

/// What stands before the colon of an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    /// A column of the user's.
    User,
    /// A column of the item's, which in a sequence has a value for each element.
    Item,
    /// A column of the request's.
    Context,
    /// Another feature, or else a column.
    Feature,
    /// The name itself, as text.
    Const,
    /// No domain was written.
    Bare,
}

const DOMAINS: [(&str, Domain); 5] = [
    ("user", Domain::User),
    ("item", Domain::Item),
    ("context", Domain::Context),
    ("feature", Domain::Feature),
    ("const", Domain::Const),
];

impl Domain {
    /// As a config spells it.
    pub fn name(self) -> Option<&'static str> {
        DOMAINS.iter().find(|&&(_, domain)| domain == self).map(|&(name, _)| name)
    }
}

/// An input as a feature names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// What stands before the colon.
    pub domain: Domain,
    /// What stands after it.
    pub name: String,
    /// The key that holds it, as the file spells it.
    pub key: &'static str,
}

impl Source {
    /// The inputs under one key.
    pub(crate) fn read(keys: &Keys, key: &Key) -> Option<Vec<Self>> {
        if !key.required && !keys.has(key) {
            return Some(Vec::new());
        }
        let sources = keys.list(key, |value| Self::parse(value, key.form, keys.spelling(key)))?;
        match (key.form, sources.len()) {
            (Form::Inputs, 0) if key.required => keys.reject(key, "the list has no inputs"),
            (Form::Inputs, _) | (_, 1) => Some(sources),
            (_, count) => keys.reject(key, format!("expected one input, found {count}")),
        }
    }

    fn parse(value: &Value, form: Form, key: &'static str) -> Result<Self, String> {
        let text =
            value.as_str().ok_or_else(|| parse::expected("an input like \"user:age\"", value))?;
        let (domain, name) = match text.split_once(':') {
            None if form == Form::InputOrAll && text == "ALL" => (Domain::Const, text),
            None => (Domain::Bare, text),
            Some((word, name)) => match DOMAINS.iter().find(|&&(known, _)| known == word) {
                Some(&(_, domain)) => (domain, name),
                None => {
                    let hint = suggestion(word, DOMAINS.map(|(known, _)| known))
                        .unwrap_or_else(|| "; use user, item, context, feature or const".into());
                    return Err(format!("unknown domain `{word}` in `{text}`{hint}"));
                }
            },
        };
        if name.is_empty() && domain != Domain::Const {
            return Err(format!("{text:?} names no input"));
        }
        Ok(Self { domain, name: name.to_owned(), key })
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.domain.name() {
            Some(domain) => write!(f, "{domain}:{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
