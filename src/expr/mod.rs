//! Formulas: muParser's language with more functions, evaluated a whole column at a time.

mod functions;
mod parser;
#[cfg(test)]
mod tests;
mod vectors;

use functions::Function;
pub use vectors::Vectors;
use vectors::{Operand, Operands};

/// A parsed formula.
///
/// It is a program for a stack, so that no length of formula needs recursion. The stack starts with the
/// variables, and each step of the formula leaves its value on it for the later ones to load.
#[derive(Debug, Clone)]
pub struct Formula {
    program: Vec<Instruction>,
}

#[derive(Debug, Clone, Copy)]
enum Instruction {
    Number(f64),
    /// Pushes what is at this height of the stack.
    Load(usize),
    /// Replaces this many operands with the function's result.
    Call(&'static Function, usize),
}

impl Formula {
    /// The error quotes the whole text and says where the fault is.
    pub fn parse(text: &str, variables: &[&str]) -> Result<Self, String> {
        parser::parse(text, variables).map(|program| Self { program })
    }

    /// Whether equal inputs may give different results.
    pub fn is_random(&self) -> bool {
        self.functions().any(Function::is_random)
    }

    /// Whether it reduces whole vectors, so that a value's result depends on its neighbours.
    pub fn reduces(&self) -> bool {
        self.functions().any(Function::reduces)
    }

    fn functions(&self) -> impl Iterator<Item = &Function> {
        self.program.iter().filter_map(|instruction| match instruction {
            Instruction::Call(function, _) => Some(*function),
            _ => None,
        })
    }

    /// Takes the variables in the order given to [`Self::parse`], each with `rows` vectors, none of them
    /// empty. `fill` pads a vector that is shorter than another operand.
    pub fn evaluate(&self, variables: &[Vectors], rows: usize, fill: f64) -> Vectors {
        let mut stack: Vec<_> = variables.iter().cloned().map(Operand::Column).collect();
        for instruction in &self.program {
            let value = match *instruction {
                Instruction::Number(number) => Operand::Constant(number),
                Instruction::Load(height) => stack[height].clone(),
                Instruction::Call(function, count) => {
                    let first = stack.len() - count;
                    let value = function.apply(Operands { list: &mut stack[first..], rows, fill });
                    stack.truncate(first);
                    value
                }
            };
            stack.push(value);
        }
        stack.pop().expect("a formula has at least one step").into_vectors(rows)
    }
}
