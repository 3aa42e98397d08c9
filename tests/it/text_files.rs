//! CSV, TSV and JSON Lines as people have them, and as featgen writes them.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::disk::{columns, copying, fixture, rows};
use crate::support::Sandbox;

fn sample(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

fn quick_start() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("fg.json", sample("fg.json"));
    sandbox
}

/// The JSON Lines that a file gives.
#[track_caller]
fn features(sandbox: &Sandbox, name: &str, contents: impl AsRef<[u8]>, flags: &str) -> String {
    sandbox.write(name, contents);
    sandbox.ok(&format!("run --config fg.json --input {name} --output out.jsonl {flags}"));
    sandbox.read("out.jsonl")
}

/// The message must name the file.
#[track_caller]
fn rejected(sandbox: &Sandbox, name: &str, contents: impl AsRef<[u8]>, words: &[&str]) {
    sandbox.write(name, contents);
    let run = format!("run --config fg.json --input {name} --output never.parquet");
    sandbox.fails(&run, &[&[name], words].concat());
    assert!(!sandbox.path("never.parquet").exists());
}

/// The quick start's CSV with another delimiter, and with every cell quoted or only those that need it.
fn delimited(delimiter: &str, quote_all: bool) -> String {
    let quote = |cell: &str| match cell.replace('\0', ",") {
        cell if quote_all || cell.contains(delimiter.trim_end_matches(' ')) => {
            format!("\"{cell}\"")
        }
        cell => cell,
    };
    let line = |line: &str| line.split(',').map(quote).collect::<Vec<_>>().join(delimiter) + "\n";
    sample("clicks.csv")
        .replace('"', "")
        .replace("4,kestra:1", "4\0kestra:1")
        .lines()
        .map(line)
        .collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    member.write_all(text.as_bytes()).unwrap();
    member.finish().unwrap()
}

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

/// The ways of saving that apply to any text file, each with the ending that it adds.
fn savings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let plain = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replacen('\n', "\r\n", 3),
        text.trim_end().to_owned(),
        format!("\n \n{}\n", text.replace('\n', "\n\n  \r\n")),
    ];
    let (start, end) = text.split_at(100);
    let packed =
        [(".gz", [gzip(start), gzip(end)].concat()), (".zst", zstd(&format!("\u{feff}{text}")))];
    plain.into_iter().map(|text| ("", text.into_bytes())).chain(packed).collect()
}

#[test]
fn the_quick_start_is_the_same_in_every_form() {
    let (sandbox, typed) = (quick_start(), "--column-type clicked=int64");
    let expected = features(&sandbox, "a.csv", sample("clicks.csv"), typed);
    let first: Value = serde_json::from_str(expected.lines().next().unwrap()).unwrap();
    let found =
        ["clicked", "age_group", "clicks_on_brand", "discount", "tags"].map(|key| &first[key]);
    assert_eq!(json!(found), json!([1, 2, 12.0, 0.25, ["outdoor", "sale"]]));
    assert_eq!(expected.lines().count(), 12);

    std::os::unix::fs::symlink(fixture("clicks"), sandbox.path("clicks")).unwrap();
    sandbox.ok("run --config fg.json --input clicks --output parquet.jsonl");
    assert_eq!(sandbox.read("parquet.jsonl"), expected);
    for name in ["clicks.csv", "clicks.jsonl"] {
        for (ending, contents) in savings(&sample(name)) {
            assert_eq!(features(&sandbox, &format!("{name}{ending}"), contents, typed), expected);
        }
    }
    sandbox.write("fg.json", format!("\u{feff}{}", sample("fg.json").replace('\n', "\r\n")));
    assert_eq!(features(&sandbox, "A.JSONL", sample("clicks.jsonl"), ""), expected);
}

#[test]
fn ordinary_variants_of_csv_change_nothing() {
    let (sandbox, csv) = (quick_start(), sample("clicks.csv"));
    let expected = features(&sandbox, "a.csv", &csv, "");
    let (header, body) = csv.split_once('\n').unwrap();
    let with_header = |header: String| format!("{header}\n{body}");
    let with_index = body.lines().enumerate().map(|(row, line)| format!("{row},{line}\n"));
    for (contents, flags) in [
        (delimited(";", false), ""),
        (delimited("\t", false), ""),
        (delimited("|", false), ""),
        (delimited(", ", false), ""),
        (delimited(",", true), ""),
        (format!("sep=;\r\n{}", delimited(";", true)), ""),
        (delimited("\u{1}", false), "--delimiter \\x01"),
        (with_header(header.replace(',', " ,")), ""),
        (with_header(header.to_uppercase()), ""),
        (csv.replace('\n', ",\n"), ""),
        (format!(",{header}\n{}", with_index.collect::<String>()), ""),
        (format!("{csv}{}\n", ",".repeat(16)), "--empty-rows skip"),
    ] {
        assert_eq!(features(&sandbox, "a.csv", &contents, flags), expected, "{contents}");
    }
    assert_eq!(features(&sandbox, "a.tsv", delimited("\t", false), ""), expected);
}

#[test]
fn what_is_ambiguous_in_csv_is_named_with_its_place() {
    let (sandbox, csv) = (quick_start(), sample("clicks.csv"));
    let commas = ",".repeat(15);
    for (contents, words) in [
        (format!("Clicks\n{csv}"), &["title"][..]),
        (format!("# Exported today\n# By us\n\n{csv}"), &["line 4", "title"]),
        (format!("Clicks, September\n{csv}"), &["title"]),
        (format!("Clicks,{commas}\n,{commas}\n{csv}"), &["line 1", "title"]),
        (format!("Request,Label{commas}\n{csv}"), &["line 1", "title"]),
        (csv.replace("1299.99", "1299,99"), &["line 12", "18 cells", "decimal comma"]),
        (delimited(";", false).replace("89.5", "89,5"), &["row 1", "`price`", "89,5"]),
        (csv[..csv.len() - 40].to_owned(), &["line 13", "cut short"]),
        (csv.replace("alpine", "\"alpine"), &["line 12", "quote"]),
        (format!("{csv},{commas}\n"), &["line 14", "--empty-rows"]),
        (format!("{csv}\u{feff}{csv}"), &["line 14", "header is there again"]),
        (csv.replacen("item_id", "price", 1), &["`price`"]),
        ("a;b\tc\n".into(), &["--delimiter"]),
        (String::new(), &["empty"]),
        ("\u{feff}\r\n".into(), &["empty"]),
    ] {
        rejected(&sandbox, "a.csv", contents, words);
    }
}

#[test]
fn unreadable_text_is_named_with_its_place() {
    let sandbox = quick_start();
    for (name, line) in [("clicks.csv", "line 6"), ("clicks.jsonl", "line 5")] {
        let text = sample(name);
        let latin1: Vec<u8> = text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect();
        rejected(&sandbox, name, latin1, &[line, "0xE3", "UTF-8"]);
        let utf16 =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        rejected(&sandbox, name, utf16, &["UTF-16"]);
        for (ending, packed) in [("gz", gzip(&text)), ("zst", zstd(&text))] {
            for length in [0, 5, packed.len() / 2, packed.len() - 1] {
                rejected(&sandbox, &format!("{name}.{ending}"), &packed[..length], &[]);
            }
            rejected(&sandbox, &format!("{name}.{ending}"), &text, &[]);
        }
    }
}

#[test]
fn a_broken_json_line_is_named() {
    let sandbox = Sandbox::with_config(&copying(&[]));
    let deep = format!("{{\"id\": {}", "[".repeat(100_000));
    for (line, cause) in [
        (r#"{"id": "b"#, "not JSON"),
        (r#"{"id": "b",}"#, "byte 12: trailing comma"),
        (r#"{"id": "b"{"id": "c"}"#, "byte 11"),
        (r#"{"id": }"#, "byte 8"),
        (r#"{"id": "b"} {"id": "c"}"#, "not JSON"),
        (r#"[{"id": "b"}]"#, "array"),
        ("// a note", "not a JSON object"),
        (r#"{"id": "b", "id": "c"}"#, "twice"),
        (r#"{"id": ["b"]}"#, "a list"),
        (&deep, "recursion"),
    ] {
        rejected(&sandbox, "a.jsonl", format!("{{\"id\": \"a\"}}\n\n{line}\n"), &["line 3", cause]);
    }
    rejected(&sandbox, "a.jsonl", "\n", &["empty"]);
}

#[test]
fn csv_cells_are_text_until_they_are_given_a_type() {
    let sandbox = Sandbox::with_config(&copying(&["n"]));
    let csv = "id,n\n007,1\n18446744073709551615, 2.0 \n1e3,\n\"a \"\"b\"\",\nc\",NULL\n";
    sandbox.write("a.csv", csv);
    let run = "run --config fg.json --input a.csv --output a.parquet";
    sandbox.ok(run);
    let expected = ["1,007", " 2.0 ,18446744073709551615", ",1e3", "NULL,a \"b\",\nc"];
    assert_eq!(rows(&sandbox.path("a.parquet")), expected);
    for (name, kind, two) in
        [("int32", "Int32", "2"), ("uint64", "UInt64", "2"), ("float", "Float32", "2.0")]
    {
        sandbox.ok(&format!("{run} --column-type n={name}"));
        assert_eq!(columns(&sandbox.path("a.parquet"))[0], format!("n {kind}"));
        let found = rows(&sandbox.path("a.parquet"));
        assert!(found[1].starts_with(&format!("{two},")) && found[3].starts_with(','), "{found:?}");
    }
    for bad in ["2.5", "3000000000", "\"2,5\"", "two"] {
        sandbox.write("a.csv", format!("{csv}x,{bad}\n"));
        sandbox.fails(&format!("{run} --column-type n=int32"), &["a.csv, line 7", "`n`", bad]);
    }
    sandbox.fails(&format!("{run} --column-type m=int32"), &["`m`"]);
}

#[test]
fn json_types_come_from_every_row_and_keep_every_digit() {
    let sandbox = Sandbox::with_config(&copying(&["big", "price", "mixed", "价", "list", "map"]));
    let early =
        r#"{"id": 9007199254740993, "big": 1, "price": 2, "mixed": 3, "list": [], "map": {}}"#;
    let late = concat!(
        r#"{"map": {"\u00e9": [1]}, "list": [[0.5], null], "mixed": "x", "price": 2.5, "\u4ef7": true, "#,
        r#""big": 18446744073709551615, "id": -9223372036854775808}"#
    );
    let text = format!("{}{late}\n{{\"价\": false}}", format!("{early}\n").repeat(5000));
    let found = features(&sandbox, "a.jsonl", text, "");
    assert_eq!(
        found.lines().skip(4999).collect::<Vec<_>>(),
        [
            r#"{"big":1,"price":2.0,"mixed":"3","list":[],"map":{},"价":null,"f":"9007199254740993"}"#,
            concat!(
                r#"{"big":18446744073709551615,"price":2.5,"mixed":"x","list":[[0.5],null],"#,
                r#""map":{"é":[1]},"价":true,"f":"-9223372036854775808"}"#
            ),
            r#"{"big":null,"price":null,"mixed":null,"list":null,"map":null,"价":false,"f":null}"#,
        ]
    );
}

#[test]
fn any_text_survives_every_format_over_many_blocks() {
    let sandbox = Sandbox::with_config(&copying(&["id", "a,\"b"]));
    let mut random = fastrand::Rng::with_seed(7);
    let letters: Vec<char> = "abcdefgh,;\t\"\\\n\r =é上\0\u{1d}\u{7f}".chars().collect();
    let mut text = || {
        let (length, kinds) = (random.usize(..40), [8, letters.len()][random.usize(..2)]);
        let text: String = (0..length).map(|_| letters[random.usize(..kinds)]).collect();
        (length > 0).then_some(text)
    };
    let lines = (0..6000).map(|row| json!({"id": (row % 2 == 0).then_some("x"), "a,\"b": text()}));
    let original: Vec<Value> = lines.collect();
    sandbox.write("a.jsonl", original.iter().map(|row| format!("{row}\n")).collect::<String>());
    let names = ["a.jsonl", "b.csv", "c.tsv.gz", "d.jsonl.zst", "e.arrow", "f.csv.zst", "g.jsonl"];
    for pair in names.windows(2) {
        let limits = "--memory 64 --threads 3";
        sandbox
            .ok(&format!("run --config fg.json --input {} --output {} {limits}", pair[0], pair[1]));
    }
    let last = sandbox.read("g.jsonl");
    assert_eq!(last.lines().count(), original.len());
    for (line, expected) in last.lines().zip(original) {
        let found: Value = serde_json::from_str(line).unwrap();
        assert_eq!([&found["id"], &found["a,\"b"]], [&expected["id"], &expected["a,\"b"]]);
    }
}

#[test]
fn text_output_can_be_binned_later() {
    let sandbox = Sandbox::new();
    let mut config: Value = serde_json::from_str(&sample("fg.json")).unwrap();
    config["features"].as_array_mut().unwrap().extend([
        json!({"feature_name": "weighted", "feature_type": "id_feature", "expression": "user:brand_clicks",
            "weighted": true, "hash_bucket_size": 1000}),
        json!({"feature_name": "vector", "feature_type": "raw_feature", "expression": "user:recent_prices",
            "separator": ";", "value_dimension": 0, "boundaries": [12.5, 59.9]}),
        json!({"feature_name": "steps", "feature_type": "sequence_raw_feature", "expression": "user:recent_prices",
            "sequence_length": 3, "default_value": "0", "boundaries": [12.5, 59.9]}),
        json!({"feature_name": "nested", "feature_type": "sequence_id_feature", "expression": "item:title",
            "sequence_length": 5, "sequence_delim": " ", "separator": "a", "value_dimension": 0,
            "hash_bucket_size": 1000}),
    ]);
    sandbox.write("fg.json", config.to_string());
    let expected = features(&sandbox, "a.csv", sample("clicks.csv"), "");
    for name in ["plain.csv", "plain.tsv", "plain.jsonl"] {
        sandbox.ok(&format!("run --config fg.json --input a.csv --output {name} --no-bucketize"));
        assert_eq!(
            features(&sandbox, name, sandbox.read(name), "--bucketize-only"),
            expected,
            "{name}"
        );
    }
}

#[test]
fn lists_and_maps_read_back_from_csv() {
    let sandbox = quick_start();
    let expected = features(&sandbox, "a.jsonl", sample("clicks.jsonl"), "");
    let csv = sample("clicks.csv");
    // A list that is only reserved is not known to be a sequence.
    let mut all = copying(&csv.lines().next().unwrap().split(',').collect::<Vec<_>>());
    all["features"][0]["expression"] = json!("item:item_id");
    sandbox.write("all.json", all.to_string());
    sandbox.ok("run --config all.json --input a.jsonl --output b.csv");
    let written = sandbox.read("b.csv");
    assert!(written.contains(",fernly:12\u{1d}orbo:3,") && written.contains(",outdoor\u{1d}sale,"));
    let config = sample("fg.json")
        .replace(r#""sequence_length": 3"#, r#""sequence_length": 3, "sequence_delim": "\u001d""#);
    sandbox.write("fg.json", config);
    assert_eq!(features(&sandbox, "b.csv", written, "--column-type clicked=int64"), expected);

    sandbox.write("a.jsonl", sample("clicks.jsonl").replace("gift\"", "a\\u001db\""));
    sandbox.fails(
        "run --config all.json --input a.jsonl --output b.csv",
        &["row 6", "`tags`", "separator"],
    );
}
