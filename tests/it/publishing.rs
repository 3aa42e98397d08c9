//! Whatever happens to a run, each result is the old one or the new one, and nothing else is harmed.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Once;
use std::time::Duration;

use featgen::{Config, Event, Job, Report};

use crate::disk::{copying, names, rows, snapshot};
use crate::support::{Outcome, Sandbox};

const RUN: &str = "run --config fg.json --input in --output out";
const FORCE: &str = "--force-delete-output-table";
const ROWS: usize = 1500;

/// Two partitions, whose rows say which version of the input they are from.
fn with_input(version: &str) -> Sandbox {
    let sandbox = Sandbox::with_config(&copying(&[]));
    write_input(&sandbox, version);
    sandbox
}

fn ids(version: &str) -> Vec<String> {
    (0..ROWS).map(|row| format!("{version}{row}")).collect()
}

fn write_input(sandbox: &Sandbox, version: &str) {
    for name in ["in/ds=1/a.csv", "in/ds=2/a.csv"] {
        sandbox.write(name, format!("id\n{}\n", ids(version).join("\n")));
    }
}

/// The version of each partition of `out`, which must be whole.
fn versions(sandbox: &Sandbox) -> [&'static str; 2] {
    assert_eq!(names(&sandbox.path("out")), ["ds=1", "ds=2"]);
    ["out/ds=1", "out/ds=2"].map(|name| {
        let partition = sandbox.path(name);
        assert_eq!(names(&partition), ["_SUCCESS", "_featgen.json", "part-00000.parquet"]);
        let found = rows(&partition);
        ["old", "new"].into_iter().find(|version| ids(version) == found).expect("a whole result")
    })
}

fn litter(sandbox: &Sandbox) -> Vec<String> {
    names(&sandbox.path(".")).into_iter().filter(|name| name.starts_with('.')).collect()
}

fn spawn(sandbox: &Sandbox, arguments: &str) -> Child {
    sandbox.command(arguments).stderr(Stdio::null()).spawn().unwrap()
}

/// Starts a slow run, signals it once it has `reached` some point, and gives its exit status.
fn signalled(
    sandbox: &Sandbox,
    run: &str,
    signal: &str,
    reached: impl Fn() -> bool,
) -> Option<i32> {
    let mut child = spawn(sandbox, &format!("{run} --batch-size 1 --threads 1"));
    while child.try_wait().unwrap().is_none() {
        if reached() {
            let kill = format!("kill -{signal} {}", child.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
            break;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    child.wait().unwrap().code()
}

/// Whether a run's hidden directory has this in it.
fn staged(sandbox: &Sandbox, name: &str) -> bool {
    litter(sandbox).iter().any(|stage| sandbox.path(stage).join(name).exists())
}

#[test]
fn a_signal_at_any_moment_leaves_whole_partitions() {
    let sandbox = with_input("old");
    let first = sandbox.path("out/ds=1/_featgen.json");
    for (signal, status) in [("KILL", None), ("INT", Some(130)), ("TERM", Some(130))] {
        let mut stopped = 0;
        for (flags, draft) in [("", "."), ("", "new"), ("", "published"), (FORCE, "new/ds=2")] {
            write_input(&sandbox, "old");
            sandbox.ok(RUN);
            assert_eq!(litter(&sandbox), [""; 0], "the next run clears it");
            write_input(&sandbox, "new");
            let manifest = fs::read(&first).unwrap();
            let reached = || staged(&sandbox, draft) || fs::read(&first).unwrap() != manifest;
            let ended = signalled(&sandbox, &format!("{RUN} {flags}"), signal, reached);
            match versions(&sandbox) {
                ["new", "new"] => continue,
                ["new", "old"] => assert_ne!(flags, FORCE, "the table is replaced in one step"),
                found => assert_eq!(found, ["old", "old"]),
            }
            assert_eq!(ended, status);
            assert_eq!(litter(&sandbox).is_empty(), signal != "KILL");
            stopped += 1;
        }
        assert!(stopped > 0, "every run finished before {signal} reached it");
    }
}

#[test]
fn a_killed_run_leaves_a_whole_file() {
    let sandbox = with_input("new");
    for name in ["f.parquet", "f.arrow", "f.csv", "f.jsonl.gz"] {
        let run = format!("run --config fg.json --input in --output {name}");
        sandbox.write(name, "old");
        signalled(&sandbox, &run, "KILL", || staged(&sandbox, "."));
        let left = fs::read(sandbox.path(name)).unwrap();
        sandbox.ok(&format!("{run} --batch-size 1 --threads 1"));
        assert!(left == b"old" || left == fs::read(sandbox.path(name)).unwrap(), "{name}");
        assert_eq!(litter(&sandbox), [""; 0]);
    }
}

#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    let sandbox = with_input("old");
    for output in ["out", "f.parquet", "f.arrow", "f.csv", "f.jsonl.zst"] {
        let run = format!("run --config fg.json --input in --output {output}");
        sandbox.ok(&run);
        let before = snapshot(&sandbox.path("."));
        // Writes past one block fail, as they do when the disk fills.
        let mut limited = Command::new("sh");
        limited.args(["-c", &format!("ulimit -f 1; exec \"$0\" {run}")]);
        limited.arg(env!("CARGO_BIN_EXE_featgen")).current_dir(sandbox.path("."));
        let Outcome { status, stderr, .. } = Outcome::of(&mut limited);
        assert_eq!(status, Some(1), "{output}: {stderr}");
        assert!(stderr.starts_with(&format!("error: {output}")), "{stderr}");
        assert!(stderr.contains("too large") && !stderr.contains(".featgen-"), "{stderr}");
        assert_eq!(snapshot(&sandbox.path(".")), before);
    }
}

#[test]
fn a_corrupt_input_leaves_its_partition_as_it_was() {
    let sandbox = with_input("old");
    sandbox.ok(RUN);
    write_input(&sandbox, "new");
    sandbox.write("in/ds=2/b.csv", format!("id\n{}\n\"cut", ids("new").join("\n")));
    sandbox.fails(&format!("{RUN} {FORCE}"), &["b.csv, line 1502"]);
    assert_eq!(versions(&sandbox), ["old", "old"]);
    sandbox.fails(RUN, &["b.csv, line 1502"]);
    assert_eq!(versions(&sandbox), ["new", "old"]);
    assert_eq!(litter(&sandbox), [""; 0]);
}

#[test]
fn runs_at_once_all_succeed() {
    for _ in 0..3 {
        let sandbox = with_input("new");
        let flags =
            ["--partition ds=1", "--partition ds=2", "--partition ds=1", "", "--resume", FORCE];
        for mut child in flags.map(|flags| spawn(&sandbox, &format!("{RUN} {flags}"))) {
            assert!(child.wait().unwrap().success());
        }
        assert_eq!(versions(&sandbox), ["new", "new"]);
        assert_eq!(litter(&sandbox), [""; 0]);
    }
}

/// Writes `ds=1`, and does something else while its rows are in the draft.
fn overtaken(sandbox: &Sandbox, meanwhile: impl Fn() + Sync) -> featgen::Result<Report> {
    let config = Config::from_file(sandbox.path("fg.json")).unwrap();
    let mut job = Job::new(config, sandbox.path("in"), sandbox.path("out"));
    job.partitions.push("ds=1".parse().unwrap());
    let once = Once::new();
    job.run_observed(&|event| {
        if let Event::Rows(_) = event {
            once.call_once(&meanwhile);
        }
    })
}

#[test]
fn a_live_runs_draft_is_not_litter() {
    let sandbox = with_input("new");
    let other = || {
        let live = litter(&sandbox);
        sandbox.ok(RUN);
        assert_eq!((live.len(), litter(&sandbox)), (2, live));
    };
    overtaken(&sandbox, other).unwrap();
    assert_eq!(versions(&sandbox), ["new", "new"]);
}

#[test]
fn what_appears_during_a_run_is_judged_too() {
    let sandbox = with_input("new");
    let other = || drop(sandbox.ok(&format!("{RUN} --partition ds=2 --output-merged-str")));
    let error = overtaken(&sandbox, other).unwrap_err().to_string();
    assert!(error.contains("ds=2 has another schema"), "{error}");
    assert_eq!(names(&sandbox.path("out")), ["ds=2"]);

    let sandbox = with_input("new");
    let error = overtaken(&sandbox, || sandbox.write("out/ds=1/notes", "mine")).unwrap_err();
    assert!(error.to_string().contains("`notes`"), "{error}");
    assert_eq!(sandbox.read("out/ds=1/notes"), "mine");
}

#[track_caller]
fn refused(sandbox: &Sandbox, paths: &str, words: &[&str]) {
    let before = snapshot(&sandbox.path("."));
    for flag in ["", FORCE] {
        sandbox.fails(&format!("run --config fg.json {paths} {flag}"), words);
        assert_eq!(snapshot(&sandbox.path(".")), before);
    }
}

#[test]
fn the_input_is_never_the_output() {
    let sandbox = with_input("old");
    symlink("in", sandbox.path("link")).unwrap();
    refused(&sandbox, "--input in --output in", &["this is the input"]);
    refused(&sandbox, "--input in --output ./link/", &["this is the input"]);
    refused(&sandbox, "--input in/ds=1/a.csv --output link/ds=1/a.csv", &["this is the input"]);
    refused(&sandbox, "--input in/ds=1 --output in", &["holds the input"]);
    refused(&sandbox, "--input in --output in/ds=3", &["inside the input"]);

    // Nor where the input is featgen's own, and the two meet only in one partition.
    let mut config = copying(&["id"]);
    config["features"][0]["feature_name"] = "copy".into();
    sandbox.write("fg.json", config.to_string());
    sandbox.ok("run --config fg.json --input in --output made");
    refused(&sandbox, "--input made --output made --partition ds=1", &["this is the input"]);
    symlink("../made/ds=1", sandbox.path("view/ds=1")).unwrap();
    refused(&sandbox, "--input view --output made", &["holds the input"]);
    refused(&sandbox, "--input made --output view", &["holds the input"]);
}

#[test]
fn only_featgens_own_results_are_replaced() {
    for (file, cause) in [
        ("out/notes.txt", "`notes.txt`"),
        ("out/_SUCCESS", "`_SUCCESS`"),
        ("out/.git/HEAD", "`.git`"),
        ("out/ds=2/part-00001.parquet", "`part-00001.parquet`"),
        ("out/ds=2/old/a.csv", "`old`"),
        ("out/ds=2/_featgen.json", "not featgen's manifest"),
        ("out/ds=3/a.csv", "`a.csv`"),
    ] {
        let sandbox = with_input("old");
        sandbox.ok(RUN);
        write_input(&sandbox, "new");
        sandbox.write(file, "mine");
        refused(&sandbox, "--input in --output out", &[cause]);
    }
    let sandbox = with_input("old");
    sandbox.write("plain", "mine");
    refused(&sandbox, "--input in --output plain", &["this is a file"]);
    refused(&sandbox, "--input in --output f.xlsx", &["unknown ending"]);
}

#[test]
fn another_programs_partition_stays_and_sets_the_schema() {
    let sandbox = with_input("old");
    sandbox.ok(&format!("{RUN} --partition ds=1"));
    fs::remove_file(sandbox.path("out/ds=1/_featgen.json")).unwrap();
    let theirs = snapshot(&sandbox.path("out/ds=1"));
    refused(&sandbox, "--input in --output out", &["out/ds=1", "`_SUCCESS`"]);
    let second = format!("{RUN} --partition ds=2");
    sandbox.fails(&format!("{second} {FORCE}"), &["out/ds=1", "`_SUCCESS`"]);
    sandbox.fails(&format!("{second} --output-merged-str"), &["ds=1 has another schema"]);
    sandbox.ok(&second);
    assert_eq!(snapshot(&sandbox.path("out/ds=1")), theirs);
    assert_eq!(rows(&sandbox.path("out/ds=2")), ids("old"));
}

#[test]
fn a_new_result_keeps_the_old_ones_permissions_and_links() {
    let sandbox = with_input("old");
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    for (real, link, private) in [("real", "out", 0o700), ("real.parquet", "f.parquet", 0o600)] {
        let run = format!("run --config fg.json --input in/ds=1 --output {link}");
        symlink(real, sandbox.path(link)).unwrap();
        sandbox.ok(&run);
        fs::set_permissions(sandbox.path(real), PermissionsExt::from_mode(private)).unwrap();
        sandbox.ok(&run);
        assert!(sandbox.path(link).is_symlink());
        assert_eq!((mode(&sandbox.path(real)), rows(&sandbox.path(real))), (private, ids("old")));
    }
}
