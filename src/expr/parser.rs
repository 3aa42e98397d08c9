//! From a formula's text to its program, by precedence climbing.

use std::collections::HashMap;
use std::f64::consts;

use super::Instruction;
use super::functions::{BINARY, CHOOSE, Function, NAMED, NEGATE, NOT, POWER};

/// Bounds the parser's recursion.
const MAX_DEPTH: usize = 200;

const CONSTANTS: [(&str, f64); 2] = [("_pi", consts::PI), ("_e", consts::E)];

type Parsed<T = ()> = Result<T, String>;

pub fn parse(text: &str, variables: &[&str]) -> Parsed<Vec<Instruction>> {
    let names = variables.iter().enumerate().rev().map(|(height, &name)| (name, height)).collect();
    let mut parser = Parser { text, rest: text.trim_start(), names, depth: 0, program: Vec::new() };
    for height in variables.len().. {
        parser.step(height)?;
        if !parser.take(",") {
            break;
        }
    }
    if parser.rest.is_empty() { Ok(parser.program) } else { Err(parser.unexpected("an operator")) }
}

struct Parser<'a> {
    text: &'a str,
    /// What is still to be read, from the start of a token.
    rest: &'a str,
    /// Where on the stack each variable and temporary is.
    names: HashMap<&'a str, usize>,
    depth: usize,
    program: Vec<Instruction>,
}

impl<'a> Parser<'a> {
    /// A step leaves its value at `height` on the stack.
    fn step(&mut self, height: usize) -> Parsed {
        let start = self.rest;
        let name = self.advance();
        let defines = is_name(name) && self.take("=");
        if !defines {
            self.rest = start;
        }
        self.conditional()?;
        if defines {
            self.names.insert(name, height);
        }
        Ok(())
    }

    /// A chain `a ? b : c ? d : e` is read in a loop, so that its length does not count as nesting.
    fn conditional(&mut self) -> Parsed {
        let mut choices = 0;
        self.binary(0)?;
        while self.take("?") {
            self.nested(Self::conditional)?;
            self.expect(":")?;
            self.binary(0)?;
            choices += 1;
        }
        self.program.extend(std::iter::repeat_n(Instruction::Call(&CHOOSE, 3), choices));
        Ok(())
    }

    /// Reads operands joined by operators that bind more tightly than `outer`.
    fn binary(&mut self, outer: u8) -> Parsed {
        self.unary()?;
        loop {
            let token = self.peek();
            let found =
                BINARY.iter().find(|(level, operator)| *level > outer && operator.name == token);
            let Some((level, operator)) = found else { return Ok(()) };
            self.advance();
            self.binary(*level)?;
            self.program.push(Instruction::Call(operator, 2));
        }
    }

    fn unary(&mut self) -> Parsed {
        let operator = match self.peek() {
            "-" => Some(&NEGATE),
            "!" => Some(&NOT),
            "+" => None,
            _ => return self.power(),
        };
        self.advance();
        self.nested(Self::unary)?;
        self.program.extend(operator.map(|operator| Instruction::Call(operator, 1)));
        Ok(())
    }

    fn power(&mut self) -> Parsed {
        self.atom()?;
        if self.take("^") {
            self.nested(Self::unary)?;
            self.program.push(Instruction::Call(&POWER, 2));
        }
        Ok(())
    }

    fn atom(&mut self) -> Parsed {
        let (start, token) = (self.rest, self.peek());
        if self.take("(") {
            self.nested(Self::conditional)?;
            return self.expect(")");
        }
        let instruction = if is_name(token) {
            self.advance();
            if self.take("(") { self.call(token, start)? } else { self.value_of(token, start)? }
        } else {
            let number = token.parse().map_err(|_| self.unexpected("a number, a name or `(`"))?;
            self.advance();
            Instruction::Number(number)
        };
        self.program.push(instruction);
        Ok(())
    }

    fn value_of(&self, name: &str, start: &str) -> Parsed<Instruction> {
        if let Some(&height) = self.names.get(name) {
            return Ok(Instruction::Load(height));
        }
        let constant = CONSTANTS.iter().find(|constant| constant.0 == name);
        constant.map(|constant| Instruction::Number(constant.1)).ok_or_else(|| {
            let known = self.names.keys().copied().chain(CONSTANTS.map(|constant| constant.0));
            self.fault(start, &format!("unknown variable `{name}`{}", suggestion(name, known)))
        })
    }

    fn call(&mut self, name: &str, start: &str) -> Parsed<Instruction> {
        let function: &Function =
            NAMED.iter().find(|function| function.name == name).ok_or_else(|| {
                let known = NAMED.iter().map(|function| function.name);
                self.fault(start, &format!("unknown function `{name}`{}", suggestion(name, known)))
            })?;
        let mut count = 0;
        while if count == 0 { self.peek() != ")" } else { self.take(",") } {
            self.nested(Self::conditional)?;
            count += 1;
        }
        self.expect(")")?;
        let wanted = match function.arguments {
            None if count == 0 => "at least 1 argument".to_owned(),
            Some(1) if count != 1 => "1 argument".to_owned(),
            Some(wanted) if count != wanted => format!("{wanted} arguments"),
            _ => return Ok(Instruction::Call(function, count)),
        };
        Err(self.fault(start, &format!("`{name}` takes {wanted}, not {count}")))
    }

    fn nested(&mut self, read: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return Err(self.fault(self.rest, &format!("nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        read(self)?;
        self.depth -= 1;
        Ok(())
    }

    /// The next token, or `""` at the end.
    fn peek(&self) -> &'a str {
        let rest = self.rest;
        let length = if is_name(rest) {
            rest.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
        } else if rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            fast_float2::parse_partial::<f64, _>(rest).map_or(1, |(_, length)| length)
        } else if ["||", "&&", "<=", ">=", "==", "!="].iter().any(|pair| rest.starts_with(pair)) {
            2
        } else {
            rest.chars().next().map_or(0, char::len_utf8)
        };
        &rest[..length]
    }

    fn advance(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        token
    }

    fn take(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, token: &str) -> Parsed {
        if self.take(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> String {
        let found = match self.peek() {
            "" => "the end".to_owned(),
            token => format!("`{token}`"),
        };
        self.fault(self.rest, &format!("expected {wanted}, found {found}"))
    }

    /// `rest` is the text from the fault onward.
    fn fault(&self, rest: &str, message: &str) -> String {
        let position = self.text[..self.text.len() - rest.len()].chars().count() + 1;
        format!("in the formula `{}` at position {position}: {message}", self.text)
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

/// Names the nearest known name, if one is close enough to be what was meant.
fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let lower = name.to_lowercase();
    let distances = known.map(|known| (strsim::osa_distance(&lower, &known.to_lowercase()), known));
    match distances.min() {
        Some((distance, nearest)) if distance <= (name.len() / 3).min(2) => {
            format!("; did you mean `{nearest}`?")
        }
        _ => String::new(),
    }
}
