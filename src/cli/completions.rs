//! `featgen completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Command;
use super::terminal::emit;
use crate::Result;

const EXAMPLES: &str = "\
Examples:
  featgen completions bash > ~/.local/share/bash-completion/completions/featgen
  featgen completions fish > ~/.config/fish/completions/featgen.fish";

/// Print the script with which a shell completes featgen's commands and flags
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "featgen", &mut script);
        emit(&script).map(|()| 0)
    }
}
