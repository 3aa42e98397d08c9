//! The examples in the docs and in `--help`. The `console` blocks of the docs are the snapshots of
//! what each command prints; `FEATGEN_BLESS=1` rewrites them.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::support::{Outcome, Sandbox};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a line of shell, with standard error in its place among standard output.
fn shell(sandbox: &Sandbox, line: &str) -> Outcome {
    let binaries = Path::new(env!("CARGO_BIN_EXE_featgen")).parent().unwrap().display();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("exec 2>&1; {line}")]).current_dir(sandbox.path("."));
    command.env_clear().env("PATH", format!("{binaries}:/usr/bin:/bin"));
    Outcome::of(command.env("HOME", sandbox.path(".")))
}

fn keep_true(page: &str) {
    let (sandbox, path) = (Sandbox::new(), Path::new(ROOT).join(page));
    std::os::unix::fs::symlink(Path::new(ROOT).join("fixtures"), sandbox.path("fixtures")).unwrap();
    let (written, timing) =
        (fs::read_to_string(&path).unwrap(), Regex::new(r" in \S+ s \(.* rows/s\)").unwrap());
    let (mut actual, mut block) = (String::new(), "");
    for line in written.lines() {
        block = line.strip_prefix("```").unwrap_or(block);
        match (block, line.strip_prefix("$ ")) {
            ("console", Some(command)) => {
                let printed = shell(&sandbox, command).stdout;
                actual +=
                    &format!("{line}\n{}", timing.replace_all(&printed, " in … s (… rows/s)"));
            }
            ("console", None) if !line.starts_with("```") => {}
            _ => actual += &format!("{line}\n"),
        }
        if block == "sh" && line.starts_with("featgen ") {
            assert_eq!(shell(&sandbox, line).status, Some(0), "{line}");
        }
    }
    if std::env::var_os("FEATGEN_BLESS").is_some() {
        return fs::write(path, actual).unwrap();
    }
    for (number, (written, actual)) in (1..).zip(written.lines().zip(actual.lines())) {
        assert_eq!(written, actual, "{page}:{number}; FEATGEN_BLESS=1 rewrites the page");
    }
    assert_eq!(written, actual);
}

#[test]
fn the_guide_shows_what_its_commands_print() {
    keep_true("docs/guide.md");
}

#[test]
fn the_reference_shows_what_its_commands_print() {
    keep_true("docs/commands.md");
}

#[test]
fn every_command_has_examples_that_work() {
    let sandbox = Sandbox::new();
    let run = "featgen run --config fg.json --input clicks.csv --output";
    let setup = format!(
        "cp -R '{ROOT}/fixtures/.' . && mkdir -p .local/share/bash-completion/completions .config/fish/completions \
         && {run} expected.parquet && {run} expected.csv && {run} actual.parquet"
    );
    assert_eq!(shell(&sandbox, &setup).status, Some(0));
    for command in ["run", "check", "schema", "debug", "bench", "diff", "fit", "completions"] {
        let help = sandbox.ok(&format!("{command} --help")).stdout;
        let examples = help.split_once("Examples:\n").unwrap().1.lines();
        let local =
            examples.filter(|line| line.starts_with("  featgen ") && !line.contains("odps://"));
        let outcomes: Vec<_> = local.map(|line| (line, shell(&sandbox, line))).collect();
        assert!(!outcomes.is_empty(), "{command}");
        for (line, outcome) in outcomes {
            assert_eq!(outcome.status, Some(0), "{line}\n{}", outcome.stdout);
        }
    }
    assert!(sandbox.read(".config/fish/completions/featgen.fish").contains("-l tolerance"));
}
