//! What the tests share.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A scratch directory in which to run the binary.
pub struct Sandbox(TempDir);

/// How a command ended.
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With this as its `fg.json`.
    pub fn with_config(config: &Value) -> Self {
        let sandbox = Self::new();
        sandbox.write("fg.json", config.to_string());
        sandbox
    }

    /// A path in it, whose directory exists.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The binary with these arguments, which are split at spaces. It sees no variables of ours.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_featgen"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env_clear().env("HOME", self.0.path());
        command
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Outcome {
        let outcome = Outcome::of(&mut self.command(arguments));
        assert_eq!(outcome.status, Some(0), "featgen {arguments}\n{}", outcome.stderr);
        outcome
    }

    /// Runs a command that must fail with a message that has all of `words`.
    #[track_caller]
    pub fn fails(&self, arguments: &str, words: &[&str]) -> Outcome {
        let outcome = Outcome::of(&mut self.command(arguments));
        assert_eq!(outcome.status, Some(1), "featgen {arguments}\n{}", outcome.stderr);
        for word in words {
            assert!(outcome.stderr.contains(word), "no {word:?} in: {}", outcome.stderr);
        }
        outcome
    }
}

impl Outcome {
    /// Runs the command, which must not panic.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(!stderr.contains("panicked") && !stderr.contains("a fault in featgen"), "{stderr}");
        Self { status: output.status.code(), stdout, stderr }
    }
}
