//! Rewrites a pattern from RE2's syntax into that of the `regex` crate, where the two read a text differently.

use std::fmt::Write;

pub fn translate(pattern: &str) -> Result<String, String> {
    let mut translator = Translator { rest: pattern, output: String::new() };
    while !translator.rest.is_empty() {
        translator.item()?;
    }
    check(&translator.output).map(|()| translator.output)
}

/// Says what is wrong with a translated pattern, without quoting what the user did not write.
pub fn check(translated: &str) -> Result<(), String> {
    regex_syntax::parse(translated).map(drop).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })
}

struct Translator<'a> {
    rest: &'a str,
    output: String,
}

impl Translator<'_> {
    fn item(&mut self) -> Result<(), String> {
        if self.take(r"\Q") {
            let quoted;
            (quoted, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            quoted.chars().for_each(|character| self.literal(character));
        } else if self.take(r"\b") {
            self.output.push_str(r"(?-u:\b)");
        } else if self.take(r"\B") {
            self.output.push_str(r"(?-u:\B)");
        } else if self.rest.starts_with(r"\A") || self.rest.starts_with(r"\z") {
            self.copy(2);
        } else if self.take("[") {
            self.class()?;
        } else if self.rest.starts_with('\\')
            || self.rest.starts_with('{') && !starts_with_count(self.rest)
        {
            if !self.named_class() {
                self.character()?;
            }
        } else {
            self.copy(self.rest.ceil_char_boundary(1));
        }
        Ok(())
    }

    /// RE2 has no nested classes and no `&&`, `--` or `~~`, so every member is written as an escape.
    fn class(&mut self) -> Result<(), String> {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.output.push_str(opening);
        loop {
            if self.rest.is_empty() {
                return Err("unclosed character class".into());
            } else if let Some((name, _)) =
                self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]"))
            {
                if regex_syntax::ast::ClassAsciiKind::from_name(
                    name.strip_prefix('^').unwrap_or(name),
                )
                .is_none()
                {
                    return Err(format!("unknown character class `[:{name}:]`"));
                }
                self.copy(name.len() + 4);
            } else if !self.named_class() {
                self.character()?;
                if !self.rest.starts_with("-]") && self.take("-") {
                    self.output.push('-');
                    self.character()?;
                }
            }
            if self.take("]") {
                self.output.push(']');
                return Ok(());
            }
        }
    }

    /// Reads `\d`, `\p{Han}` or the like, if that is next.
    fn named_class(&mut self) -> bool {
        let [b'\\', letter, ..] = *self.rest.as_bytes() else { return false };
        let mut negated = letter.is_ascii_uppercase();
        let mut rest = &self.rest[self.rest.ceil_char_boundary(2)..];
        let members = match letter.to_ascii_lowercase() {
            b'd' => "0-9".to_owned(),
            b'w' => "0-9A-Za-z_".to_owned(),
            b's' => r"\t\n\f\r\x20".to_owned(),
            b'p' => {
                let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
                let name;
                (name, rest) = braced.unwrap_or(rest.split_at(rest.ceil_char_boundary(1)));
                negated ^= name.starts_with('^');
                format!(r"\p{{{}}}", name.strip_prefix('^').unwrap_or(name))
            }
            _ => return false,
        };
        self.rest = rest;
        self.output.extend([if negated { "[^" } else { "[" }, &members, "]"]);
        true
    }

    /// Reads one character, plain or escaped.
    fn character(&mut self) -> Result<(), String> {
        let is_escaped = self.take(r"\");
        let first = self.rest.chars().next().ok_or("the pattern ends too soon")?;
        let digits =
            self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        let (character, length) = match first {
            _ if !is_escaped || first.is_ascii() && !first.is_ascii_alphanumeric() => {
                (Some(first), first.len_utf8())
            }
            'a' => (Some('\x07'), 1),
            'f' => (Some('\x0c'), 1),
            'n' => (Some('\n'), 1),
            'r' => (Some('\r'), 1),
            't' => (Some('\t'), 1),
            'v' => (Some('\x0b'), 1),
            // One digit alone would be a backreference.
            _ if first == '0' || digits > 1 => (from_digits(&self.rest[..digits], 8), digits),
            'x' => match self.rest.strip_prefix("x{").and_then(|rest| rest.split_once('}')) {
                Some((digits, _)) => (from_digits(digits, 16), digits.len() + 3),
                None => (self.rest.get(1..3).and_then(|digits| from_digits(digits, 16)), 3),
            },
            'u' => return Err(r"RE2 writes a code point as `\x{4e00}`, not `\u4e00`".into()),
            _ => (None, 0),
        };
        self.literal(character.ok_or_else(|| format!(r"invalid escape `\{first}`"))?);
        self.rest = &self.rest[length..];
        Ok(())
    }

    fn literal(&mut self, character: char) {
        write!(self.output, r"\x{{{:x}}}", u32::from(character)).expect("a string takes any text");
    }

    fn copy(&mut self, length: usize) {
        self.output.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }
}

fn from_digits(digits: &str, radix: u32) -> Option<char> {
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}

/// Whether the text starts like `{2}`, `{2,}` or `{2,5}`. RE2 takes any other brace literally.
fn starts_with_count(text: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok_and(|number| number.to_string() == text);
    let Some((inside, _)) = text[1..].split_once('}') else { return false };
    let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
    is_number(least) && (most.is_empty() || is_number(most))
}
