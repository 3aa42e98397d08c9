//! Directories in and out: choosing partitions, uniting files, keeping a schema and resuming.

use std::fs;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Int16Array, Int64Array, LargeStringArray, StringArray,
};
use serde_json::{Value, json};

use crate::disk::{columns, copying, names, rows, snapshot, write_parquet};
use crate::support::{Outcome, Sandbox};

const RUN: &str = "run --config fg.json --input in --output out";

/// Each partition has one row, whose `id` is its position.
fn table(partitions: &[&str], reserves: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_config(&copying(reserves));
    for (id, partition) in partitions.iter().enumerate() {
        sandbox.write(&format!("in/{partition}/a.csv"), format!("id,label\n{id},1\n"));
    }
    sandbox
}

fn texts(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

#[test]
fn partitions_are_chosen_by_name_prefix_and_range() {
    let all = ["ds=10/hh=01", "ds=11/hh=02", "ds=9/hh=01", "ds=9/hh=02"];
    for (flags, chosen) in [
        ("", &[0, 1, 2, 3][..]),
        ("--partition ds=9", &[2, 3]),
        ("--partition ds=9/hh=02", &[3]),
        ("--partition hh=01", &[0, 2]),
        ("--partition ds=9..10", &[0, 2, 3]),
        ("--partition ds=10..", &[0, 1]),
        ("--partition ds=11 --partition ds=9/hh=01 --partition ds=11/hh=02", &[1, 2]),
    ] {
        let sandbox = table(&all, &["ds", "hh"]);
        sandbox.ok(&format!("{RUN} {flags}"));
        let row = |&id: &usize| format!("{},{id}", all[id][3..].replace("/hh=", ","));
        assert_eq!(rows(&sandbox.path("out")), chosen.iter().map(row).collect::<Vec<_>>());
        for &id in chosen {
            let found = names(&sandbox.path("out").join(all[id]));
            assert_eq!(found, ["_SUCCESS", "_featgen.json", "part-00000.parquet"]);
        }
    }
}

#[test]
fn other_partitions_are_neither_read_nor_written() {
    let sandbox = table(&["ds=1", "ds=2"], &[]);
    sandbox.ok(RUN);
    let before = snapshot(&sandbox.path("out/ds=1"));
    sandbox.write("in/ds=1/broken.parquet", "PAR1");
    sandbox.write("in/ds=2/a.csv", "id\nnew\n");
    sandbox.ok(&format!("{RUN} --partition ds=2"));
    assert_eq!(snapshot(&sandbox.path("out/ds=1")), before);
    assert_eq!(rows(&sandbox.path("out")), ["0", "new"]);
}

#[test]
fn features_read_partition_values_decoded() {
    let sandbox = Sandbox::with_config(&copying(&["n"]));
    sandbox.write("in/id=__HIVE_DEFAULT_PARTITION__/a.csv", "n\n1\n");
    sandbox.write("in/id=a%2Fb%3A%E4%B8%8A/a.csv", "n\n2\n");
    sandbox.ok(RUN);
    assert_eq!(rows(&sandbox.path("out")), ["1,", "2,a/b:上"]);
    assert_eq!(names(&sandbox.path("out")), names(&sandbox.path("in")));
    sandbox.ok("run --config fg.json --input in --output one.csv --partition id=a%2Fb:上");
    assert_eq!(sandbox.read("one.csv"), "n,f\n2,a/b:上\n");
}

#[test]
fn a_missing_partition_lists_those_near_it() {
    let days: Vec<_> = (10..30).filter(|&day| day != 20).map(|day| format!("ds={day}")).collect();
    let sandbox = table(&days.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    let flags = "--partition ds=10 --partition ds=20";
    let outcome = sandbox.fails(&format!("{RUN} {flags}"), &["no partition ds=20", "ds=19, ds=21"]);
    assert!(!outcome.stderr.contains("ds=29"));
    sandbox.fails(&format!("{RUN} --partition ds=40..50"), &["ds=40..50", "ds=29"]);
    assert_eq!(Outcome::of(&mut sandbox.command(&format!("{RUN} --partition 20"))).status, Some(2));
    assert_eq!(names(&sandbox.path(".")), ["fg.json", "in"]);
}

#[test]
fn an_empty_partition_has_the_full_schema() {
    let sandbox = table(&["ds=1"], &["label"]);
    sandbox.write("in/ds=2/_SUCCESS", "");
    sandbox.write("in/ds=3/a.csv", "id,label\n");
    for flags in ["--partition ds=2", "--partition ds=3", ""] {
        sandbox.ok(&format!("{RUN} {flags}"));
    }
    for empty in ["out/ds=2/part-00000.parquet", "out/ds=3/part-00000.parquet"] {
        assert_eq!(columns(&sandbox.path(empty)), ["label Utf8", "f Utf8"]);
        assert!(rows(&sandbox.path(empty)).is_empty());
    }
}

#[test]
fn files_come_in_name_order_and_match_by_column_name() {
    let sandbox = Sandbox::with_config(&copying(&["label", "tag"]));
    let words: DictionaryArray<Int8Type> = ["y"].into_iter().collect();
    let b: [(_, ArrayRef); 4] = [
        ("tag", Arc::new(words)),
        ("extra", texts(&["-"])),
        ("id", Arc::new(LargeStringArray::from(vec!["b"]))),
        ("label", Arc::new(Int64Array::from(vec![1 << 40]))),
    ];
    write_parquet(&sandbox, "in/b.parquet", &b);
    let label = Arc::new(Int16Array::from(vec![None]));
    write_parquet(
        &sandbox,
        "in/a",
        &[("id", texts(&["a"])), ("label", label), ("tag", texts(&["x"]))],
    );
    sandbox.write("in/c.jsonl", r#"{"label": 3, "tag": "z", "id": "c"}"#);
    for hidden in ["in/_SUCCESS", "in/.b.parquet.crc", "in/_temporary/0.csv"] {
        sandbox.write(hidden, "junk");
    }
    sandbox.ok(RUN);
    assert_eq!(rows(&sandbox.path("out")), [",x,a", "1099511627776,y,b", "3,z,c"]);
    let part = sandbox.path("out/part-00000.parquet");
    assert_eq!(columns(&part), ["label Int64", "tag Utf8", "f Utf8"]);

    sandbox.write("in/d.jsonl", r#"{"label": 3, "tag": "z"}"#);
    sandbox.write("in/d.csv", "id,tag\nd,z\n");
    sandbox.fails(RUN, &["d.csv", "`label`"]);
    sandbox.write("in/d.csv", "id,tag,label\nd,z,4\n");
    sandbox.fails(RUN, &["d.csv", "`label`", "Int16"]);
}

#[test]
fn a_file_beside_partitions_is_not_passed_over() {
    let sandbox = table(&["ds=1"], &[]);
    sandbox.write("in/late.csv", "id\n7\n");
    sandbox.fails(RUN, &["late.csv", "beside partitions"]);
}

#[test]
fn a_table_keeps_its_schema_unless_it_is_dropped() {
    let sandbox = table(&["ds=1", "ds=2", "ds=3"], &["label"]);
    sandbox.ok(&format!("{RUN} --partition ds=1..2"));
    let before = snapshot(&sandbox.path("out"));
    // Computing would fail on this row, so the refusals come before it.
    sandbox.write("in/ds=3/a.csv", format!("id,label\n{}1\n", "1,1\n".repeat(20)));
    let third = format!("{RUN} --partition ds=3");
    let typed = format!("{third} --column-type label=int64");
    sandbox.fails(
        &typed,
        &["ds=1", "`label` is string there and int64", "--force-delete-output-table"],
    );
    sandbox.fails("run --config fg.json --input in/ds=3 --output out", &["partitions by ds"]);
    sandbox.write("fg.json", copying(&[]).to_string());
    sandbox.fails(&third, &["lacks the column `label`"]);
    sandbox.fails(RUN, &["lacks the column `label`"]);

    sandbox.fails(&format!("{RUN} --force-delete-output-table"), &["line 22"]);
    assert_eq!(snapshot(&sandbox.path("out")), before);
    sandbox.ok(&format!("{RUN} --partition ds=2 --force-delete-output-table"));
    assert_eq!(names(&sandbox.path("out")), ["ds=2"]);
    assert_eq!(rows(&sandbox.path("out")), ["1"]);
    assert_eq!(names(&sandbox.path(".")), ["fg.json", "in", "out"]);
}

#[test]
fn reserves_follow_the_table_in_order_and_width() {
    let sandbox = Sandbox::with_config(&copying(&["label", "id"]));
    let (wide, narrow) = (Arc::new(Int64Array::from(vec![1])), Arc::new(Int16Array::from(vec![2])));
    write_parquet(&sandbox, "in/ds=1/a.parquet", &[("label", wide), ("id", texts(&["a"]))]);
    write_parquet(&sandbox, "in/ds=2/a.parquet", &[("id", texts(&["b"])), ("label", narrow)]);
    sandbox.ok(&format!("{RUN} --partition ds=1"));
    sandbox.ok(&format!("{RUN} --partition ds=2"));
    assert_eq!(rows(&sandbox.path("out")), ["1,a,a", "2,b,b"]);
    assert_eq!(columns(&sandbox.path("out/ds=2/part-00000.parquet"))[0], "label Int64");
}

#[test]
fn resuming_skips_what_is_current_and_only_that() {
    use std::os::unix::fs::MetadataExt;
    let sandbox = table(&["ds=1", "ds=2"], &[]);
    let mut config = copying(&[]);
    config["features"][0]["vocab_file"] = json!("words.txt");
    config["features"][0]["default_bucketize_value"] = json!(9);
    sandbox.write("fg.json", config.to_string());
    sandbox.write("words.txt", "0\n1\n");
    // A new directory is made while the old one exists, so it has another number.
    let rewritten = |flags: &str| {
        let inode = |name: &str| sandbox.path(name).metadata().ok().map(|found| found.ino());
        let before = ["out/ds=1", "out/ds=2"].map(|name| (name, inode(name)));
        sandbox.ok(&format!("{RUN} --resume {flags}"));
        before.map(|(name, before)| inode(name) != before)
    };
    assert_eq!(rewritten("--partition ds=1"), [true, false]);
    assert_eq!(rewritten(""), [false, true]);
    assert_eq!(rewritten("--threads 3 --memory 512 --batch-size 7"), [false, false]);

    // The same size and time of modification, as after `cp -p`.
    let file = sandbox.path("in/ds=2/a.csv");
    let modified = file.metadata().unwrap().modified().unwrap();
    sandbox.write("in/ds=2/a.csv", "id,label\n0,1\n");
    fs::File::open(file).unwrap().set_modified(modified).unwrap();
    assert_eq!(rewritten(""), [false, true]);
    sandbox.write("in/ds=1/b.csv", "id\n1\n");
    assert_eq!(rewritten(""), [true, false]);
    fs::remove_file(sandbox.path("out/ds=1/_SUCCESS")).unwrap();
    sandbox.write("out/ds=2/part-00000.parquet", "cut");
    assert_eq!(rewritten(""), [true, true]);
    assert_eq!(rows(&sandbox.path("out")), ["0", "1", "0"]);

    sandbox.write("words.txt", "1\n0\n");
    assert_eq!(rewritten(""), [true, true]);
    assert_eq!(rows(&sandbox.path("out")), ["1", "0", "1"]);
    config["features"][0]["default_bucketize_value"] = json!(8);
    sandbox.write("fg.json", config.to_string());
    assert_eq!(rewritten(""), [true, true]);
    for option in ["--compression zstd", "--no-quoting", "--fg-setting DISABLE_STRING_TRIM=1"] {
        assert_eq!([rewritten(option), rewritten("")], [[true, true]; 2], "{option}");
    }
    let mut command = sandbox.command(&format!("{RUN} --resume"));
    let outcome = Outcome::of(command.env("USE_FARM_HASH_TO_BUCKETIZE", "true"));
    assert!(outcome.stderr.contains("Wrote 3 rows"), "{}", outcome.stderr);
}

#[test]
fn a_manifest_of_version_1_is_understood() {
    let sample = include_str!("../manifests/version-1.json");
    let sandbox = Sandbox::with_config(&copying(&["label", "price", "tags", "counts"]));
    let row = r#"{"id": "a", "label": 1, "price": 0.5, "tags": ["x"], "counts": {"k": 2}}"#;
    sandbox.write("in/ds=1/a.jsonl", row);
    sandbox.write("in/ds=2/a.jsonl", row);
    sandbox.write("out/ds=1/_featgen.json", sample);
    sandbox.write("out/ds=1/part-00000.parquet", "");
    let second = format!("{RUN} --partition ds=2");
    sandbox.fails(&format!("{second} --column-type label=double"), &["`label` is int64 there"]);
    sandbox.ok(&second);
    sandbox.ok(&format!("{RUN} --resume"));
    assert_eq!(rows(&sandbox.path("out")), ["1,0.5,[x],{k: 2},a"; 2]);

    let mut newer: Value = serde_json::from_str(sample).unwrap();
    newer["added_later"] = json!(true);
    sandbox.write("out/ds=1/_featgen.json", newer.to_string());
    sandbox.ok(RUN);
    newer["manifest_version"] = json!(2);
    sandbox.write("out/ds=1/_featgen.json", newer.to_string());
    sandbox.fails(RUN, &["ds=1", "needs a newer featgen"]);
}

#[test]
fn a_range_with_no_ends_is_refused() {
    assert!("ds=..".parse::<featgen::Selector>().is_err());
    assert!("ds=1..".parse::<featgen::Selector>().is_ok());
}
