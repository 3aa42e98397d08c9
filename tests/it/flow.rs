//! Parquet and Arrow through the real binary: the same rows in the same order however they are
//! stored and however the work is cut, and errors that name their place.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray, UInt64Array};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use featgen::{Config, Options, Pipeline};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};

/// A sandbox with tables in it.
struct Bench(Sandbox);

impl Bench {
    fn new(config: Value) -> Self {
        Self(Sandbox::with_config(&config))
    }

    fn parquet(&self, name: &str, table: &RecordBatch, properties: WriterPropertiesBuilder) {
        let file = File::create(self.0.path(name)).unwrap();
        let mut writer =
            ArrowWriter::try_new(file, table.schema(), Some(properties.build())).unwrap();
        writer.write(table).unwrap();
        writer.close().unwrap();
    }

    fn arrow(&self, name: &str, table: &RecordBatch, rows: usize) {
        let file = File::create(self.0.path(name)).unwrap();
        let mut writer = FileWriter::try_new(file, &table.schema()).unwrap();
        slices(table, rows).for_each(|batch| writer.write(&batch).unwrap());
        writer.finish().unwrap();
    }

    /// The output, or what was printed on failure.
    fn run(&self, input: &str, output: &str, flags: &str) -> Result<RecordBatch, String> {
        let arguments = format!("run --config fg.json --input {input} --output {output} {flags}");
        let Outcome { status, stderr, .. } = Outcome::of(&mut self.0.command(&arguments));
        match status {
            Some(0) => Ok(read(&self.0.path(output))),
            Some(1) => Err(stderr),
            _ => panic!("{arguments}: {status:?}: {stderr}"),
        }
    }

    /// What the engine gives for the whole table in one batch.
    fn expected(&self, table: &RecordBatch, merged: bool) -> RecordBatch {
        let config = Config::from_file(self.0.path("fg.json")).unwrap();
        let options = Options { merged, threads: 1, ..Options::default() };
        Pipeline::new(&config, options).unwrap().transform(table).unwrap()
    }
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|e| e.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|end| end == "parquet" || end == "arrow"));
    paths.sort();
    paths
}

fn read(path: &Path) -> RecordBatch {
    let (schema, batches): (_, Vec<_>) = if path.is_dir() {
        let parts: Vec<_> = files(path).iter().map(|part| read(part)).collect();
        (parts[0].schema(), parts)
    } else if path.extension().unwrap() == "arrow" {
        let reader = FileReader::try_new(File::open(path).unwrap(), None).unwrap();
        (reader.schema(), reader.map(Result::unwrap).collect())
    } else {
        let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
        (builder.schema().clone(), builder.build().unwrap().map(Result::unwrap).collect())
    };
    concat_batches(&schema, &batches).unwrap()
}

fn slices(table: &RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    let all = table.num_rows();
    (0..all).step_by(rows).map(move |start| table.slice(start, rows.min(all - start)))
}

fn groups_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_max_row_group_row_count(Some(rows))
}

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn text(values: impl IntoIterator<Item = String>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

fn id(name: &str, column: &str) -> Value {
    json!({"feature_type": "id_feature", "feature_name": name, "expression": format!("user:{column}"),
           "hash_bucket_size": 1_000_000, "value_dimension": 0})
}

/// Compares values, and the types with their layouts set aside.
#[track_caller]
fn assert_same(got: &RecordBatch, expected: &RecordBatch, case: &str) {
    assert_eq!(got.num_columns(), expected.num_columns(), "{case}");
    assert_eq!(got.num_rows(), expected.num_rows(), "{case}");
    for (at, field) in expected.schema().fields().iter().enumerate() {
        assert_eq!(got.schema().field(at).name(), field.name(), "{case}");
        let (got, expected) =
            (cast(got.column(at), field.data_type()).unwrap(), expected.column(at));
        if let Some(row) = (&got != expected)
            .then(|| (0..got.len()).find(|&row| got.slice(row, 1) != expected.slice(row, 1)))
        {
            let show = |array| row.map(|row| array_value_to_string(array, row).unwrap());
            panic!(
                "{case}: `{}`, row {row:?}: {:?}, not {:?}",
                field.name(),
                show(&got),
                show(expected)
            );
        }
    }
}

fn logs(rows: usize) -> (Bench, RecordBatch) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut tags = ListBuilder::new(StringBuilder::new());
    for _ in 0..rows {
        let count = random.usize(..4);
        tags.append_option((count < 3).then(|| (0..count).map(|i| Some(format!("tag{i}")))));
    }
    let word =
        (0..rows).map(|_| Some(random.usize(..50)).filter(|&n| n > 3).map(|n| format!("w{n}")));
    let word = Arc::new(word.collect::<StringArray>());
    let pairs = |row: usize| {
        (0..9).map(|i| format!("w{}:{}", row % 13 + 5 * i, row + i)).collect::<Vec<_>>()
    };
    let logs = table([
        ("row", Arc::new(Int64Array::from_iter_values(0..rows as i64))),
        ("word", word),
        ("unused", text((0..rows).map(|row| row.to_string()))),
        ("clicks", text((0..rows).map(|row| pairs(row).join("\x1d")))),
        ("tags", Arc::new(tags.finish())),
        (
            "seen",
            text(
                (0..rows)
                    .map(|row| format!("item {} of many;;12\x1d34;", row / 9).repeat(row / 9 % 4)),
            ),
        ),
    ]);
    let lookup = |name| {
        json!({"feature_type": "lookup_feature", "feature_name": name, "map": "user:clicks",
               "key": "item:word", "value_type": "float", "default_value": "-1"})
    };
    let mut features =
        vec![lookup("a_clicks"), lookup("z_clicks"), id("tag", "tags"), id("all", "clicks")];
    features.extend([0, 1].map(|dimension| {
        json!({"feature_type": "sequence_id_feature", "feature_name": format!("seen{dimension}"),
               "expression": "user:seen", "sequence_length": 9, "value_dimension": dimension})
    }));
    features.push(
        json!({"feature_type": "id_feature", "feature_name": "plain", "expression": "user:word"}),
    );
    features.extend((0..20).map(|n| id(&format!("m{n}"), ["row", "word"][n % 2])));
    (Bench::new(json!({"reserves": ["row", "word", "tags"], "features": features})), logs)
}

#[test]
fn rows_come_out_the_same_however_they_are_stored_and_cut() {
    let (bench, logs) = logs(12_000);
    let small_pages = groups_of(1 << 20).set_data_page_size_limit(4096).set_write_batch_size(64);
    bench.parquet("one.parquet", &logs, small_pages.set_dictionary_page_size_limit(4096));
    bench.parquet("many.parquet", &logs, groups_of(97));
    bench.arrow("one.arrow", &logs, usize::MAX);
    bench.arrow("many.arrow", &logs, 61);
    for (number, part) in slices(&logs, 150).enumerate() {
        bench.parquet(&format!("parts/{number:03}.parquet"), &part, groups_of(100));
    }
    let (plain, merged) = (bench.expected(&logs, false), bench.expected(&logs, true));
    for input in ["one.parquet", "many.parquet", "one.arrow", "many.arrow", "parts"] {
        for (output, flags, expected) in [
            ("out.parquet", "--threads 1", &plain),
            ("out.parquet", "--threads 8 --memory 96 --compression zstd", &plain),
            ("out", "--threads 3 --batch-size 333 --compression none", &plain),
            ("out.arrow", "--threads 4 --memory 64", &plain),
            ("merged.parquet", "--threads 2 --output-merged-str", &merged),
        ] {
            let got = bench.run(input, output, flags).unwrap();
            assert_same(&got, expected, &format!("{input} to {output} {flags}"));
        }
    }
}

#[test]
fn a_table_with_no_rows_keeps_its_schema() {
    let (bench, logs) = logs(0);
    bench.parquet("in.parquet", &logs, groups_of(1));
    bench.arrow("in.arrow", &logs, 1);
    for (input, output) in
        [("in.parquet", "out.arrow"), ("in.arrow", "out.parquet"), ("in.arrow", "out")]
    {
        assert_same(&bench.run(input, output, "").unwrap(), &bench.expected(&logs, false), output);
    }
}

#[test]
fn a_reserve_keeps_its_type() {
    let bench = Bench::new(json!({"reserves": ["kept"], "features": [id("f", "key")]}));
    let words = text((0..500).map(|row| format!("word number {}", row % 7)));
    let coded = DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Utf8));
    for layout in [DataType::LargeUtf8, DataType::Utf8View, DataType::Binary, coded] {
        let input = table([("kept", cast(&words, &layout).unwrap()), ("key", words.clone())]);
        bench.parquet("in.parquet", &input, groups_of(200));
        let got = bench.run("in.parquet", "out.parquet", "").unwrap();
        assert_eq!(got.column(0).data_type(), &layout);
        assert_same(&got, &bench.expected(&input, false), &layout.to_string());
        assert_same(&bench.run("in.parquet", "out.arrow", "").unwrap(), &got, &layout.to_string());
    }
}

#[test]
fn files_may_differ_in_order_extras_widths_and_layouts() {
    let (bench, logs) = logs(300);
    let part = |start, types: [DataType; 3], extra: ArrayRef| {
        let rows = logs.slice(start, 100);
        let column = |name, to| cast(&rows[name], to).unwrap();
        table([
            ("extra", extra),
            ("tags", column("tags", &types[0])),
            ("clicks", rows["clicks"].clone()),
            ("seen", rows["seen"].clone()),
            ("word", column("word", &types[1])),
            ("row", column("row", &types[2])),
        ])
    };
    let coded = DataType::Dictionary(Box::new(DataType::Int16), Box::new(DataType::LargeUtf8));
    let lists = |item| DataType::new_large_list(item, true);
    let numbers = Arc::new(Int32Array::from_value(1, 100));
    let second = part(100, [lists(DataType::Utf8View), coded, DataType::UInt8], numbers);
    let words = text(vec![String::new(); 100]);
    let third = part(200, [lists(DataType::Utf8), DataType::Utf8View, DataType::Int16], words);
    bench.parquet("in/a.parquet", &logs.slice(0, 100), groups_of(64));
    bench.parquet("in/b.parquet", &second, groups_of(64));
    bench.parquet("in/c.parquet", &third, groups_of(64));
    for output in ["out.parquet", "out.arrow"] {
        let got = bench.run("in", output, "").unwrap();
        assert_eq!(got["row"].data_type(), &DataType::Int64);
        assert_same(&got, &bench.expected(&logs, false), output);
    }
}

#[test]
fn a_file_that_cannot_give_a_column_is_named_with_it() {
    let bench = Bench::new(json!({"reserves": ["n"], "features": [id("f", "key")]}));
    let (key, n): (_, ArrayRef) = (text(["k".to_owned()]), Arc::new(Int64Array::from(vec![-1])));
    bench.parquet("in/a.parquet", &table([("key", key.clone()), ("n", n.clone())]), groups_of(9));
    let huge = Arc::new(UInt64Array::from(vec![u64::MAX]));
    for (second, complaint) in [
        (table([("n", n.clone())]), "b.parquet: there is no column `key`"),
        (table([("key", n.clone()), ("n", n)]), "b.parquet: column `key` is Int64, but"),
        (table([("key", key), ("n", huge)]), "b.parquet: column `n` does not fit"),
    ] {
        bench.parquet("in/b.parquet", &second, groups_of(9));
        let said = bench.run("in", "out.parquet", "").unwrap_err();
        assert!(said.contains(complaint), "{said}");
    }
}

#[test]
fn a_bad_value_is_reported_with_its_file_and_row() {
    let raw =
        json!({"feature_type": "raw_feature", "feature_name": "z", "expression": "user:price"});
    let mut features: Vec<_> = (0..20).map(|n| id(&format!("f{n}"), "price")).collect();
    features.push(raw);
    let bench = Bench::new(json!({"features": features}));
    let prices =
        |bad| (0..9000).map(move |row| if row == bad { "free".into() } else { row.to_string() });
    for (name, bad) in [("a", -1), ("b", 7776), ("c", 5)] {
        let prices: Vec<String> = prices(bad).collect();
        let rows = table([("price", text(prices.clone()))]);
        bench.parquet(&format!("parquet/{name}.parquet"), &rows, groups_of(1000));
        bench.arrow(&format!("arrow/{name}.arrow"), &rows, usize::MAX);
        bench.0.write(&format!("csv/{name}.csv"), format!("price\n{}", prices.join("\n")));
    }
    for format in ["parquet", "arrow", "csv"] {
        for (output, flags) in
            [("out.parquet", "--threads 4 --batch-size 50"), ("out.arrow", "--threads 1")]
        {
            let said = bench.run(format, output, flags).unwrap_err();
            assert!(said.contains(&format!("b.{format}, row 7777, column `price`")), "{said}");
        }
    }
}

fn writers() -> (Bench, Vec<PathBuf>) {
    let lookup = json!({"feature_type": "lookup_feature", "feature_name": "count", "map": "user:counts",
                        "key": "item:word", "value_type": "float", "default_value": "-1"});
    let features = [lookup, id("tag", "tags"), id("texts", "text"), id("words", "word")];
    let bench =
        Bench::new(json!({"reserves": ["id", "word", "price", "tags"], "features": features}));
    (bench, files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/writers")))
}

#[test]
fn other_writers_files_read_alike() {
    let (bench, files) = writers();
    let plain = files.iter().find(|file| file.ends_with("pyarrow-plain.parquet")).unwrap();
    let expected = bench.expected(&read(plain), false);
    assert_eq!((files.len(), expected.num_rows()), (15, 120));
    for file in &files {
        let name = file.file_name().unwrap().to_str().unwrap();
        bench.0.write(name, fs::read(file).unwrap());
        for output in ["out.parquet", "out.arrow"] {
            assert_same(&bench.run(name, output, "").unwrap(), &expected, name);
        }
    }
}

#[test]
fn a_damaged_file_is_named_and_never_panics() {
    let (bench, files) = writers();
    let mut random = fastrand::Rng::with_seed(3);
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    for file in files {
        let (name, whole) = (file.file_name().unwrap().to_str().unwrap(), fs::read(&file).unwrap());
        let attempt = |bytes: &[u8]| {
            bench.0.write(name, bytes);
            bench.run(name, "out.parquet", "--threads 2")
        };
        for len in [0, 3, whole.len() / 2, whole.len() - 1] {
            let said = attempt(&whole[..len]).unwrap_err();
            assert!(said.contains(name), "{said}");
        }
        for _ in 0..rounds {
            let mut bytes = whole.clone();
            (0..3).for_each(|_| bytes[random.usize(..whole.len())] = random.u8(..));
            // Damage to the schema can leave a sound file that lacks the config's columns.
            if let Err(said) = attempt(&bytes) {
                assert!(
                    said.contains(name) || said.contains("feature `") || said.contains("reserves"),
                    "{said}"
                );
            }
        }
    }
}

#[test]
fn a_stream_cut_between_batches_is_refused() {
    let (bench, logs) = logs(10);
    let mut writer = StreamWriter::try_new(Vec::new(), &logs.schema()).unwrap();
    writer.write(&logs).unwrap();
    bench.0.write("in.arrow", writer.get_ref());
    assert!(
        bench
            .run("in.arrow", "out.parquet", "")
            .unwrap_err()
            .contains("in.arrow: this is not a whole")
    );
    bench.0.write("in.arrow", writer.into_inner().unwrap());
    assert_eq!(bench.run("in.arrow", "out.parquet", "").unwrap().num_rows(), 10);
}

/// The `--memory` that an error says would do.
fn advised(said: &str) -> String {
    let advice = said.rsplit_once("; ").and_then(|(_, end)| end.trim().strip_suffix(" would do"));
    advice.unwrap_or_else(|| panic!("no advice in: {said}")).to_owned()
}

#[test]
fn what_cannot_fit_is_named_with_the_memory_that_would_do() {
    let bench = Bench::new(json!({"features": [id("f", "cell")]}));
    bench.parquet("in.parquet", &table([("cell", text(["x".repeat(6 << 20)]))]), groups_of(9));
    let said = bench.run("in.parquet", "out.parquet", "--threads 8 --memory 8").unwrap_err();
    let said = bench
        .run("in.parquet", "out.parquet", &format!("--threads 8 {}", advised(&said)))
        .unwrap_err();
    assert!(said.contains("in.parquet: a row may need"), "{said}");
    let flags = format!("--threads 8 {}", advised(&said));
    assert_eq!(bench.run("in.parquet", "out.parquet", &flags).unwrap().num_rows(), 1);

    let one_page =
        groups_of(1 << 20).set_dictionary_enabled(false).set_data_page_size_limit(1 << 30);
    bench.parquet("in.parquet", &table([("cell", text(vec!["x".repeat(4000); 4000]))]), one_page);
    let said = bench.run("in.parquet", "out.parquet", "--threads 2 --memory 64").unwrap_err();
    assert!(said.contains("in.parquet: a page of column `cell` needs"), "{said}");
    assert_eq!(bench.run("in.parquet", "out.parquet", &advised(&said)).unwrap().num_rows(), 4000);
}

#[test]
fn large_cells_among_small_ones_shorten_the_batches() {
    let bench = Bench::new(json!({"reserves": ["row"], "features": [id("f", "cell")]}));
    let cells =
        (0..30_000).map(|row| row.to_string().repeat(if row / 100 == 20 { 50_000 } else { 1 }));
    let rows =
        table([("row", Arc::new(Int64Array::from_iter_values(0..30_000))), ("cell", text(cells))]);
    bench.parquet(
        "in.parquet",
        &rows,
        groups_of(1 << 20).set_dictionary_enabled(false).set_write_batch_size(1),
    );
    bench.arrow("in.arrow", &rows, usize::MAX);
    for input in ["in.parquet", "in.arrow"] {
        let got = bench.run(input, "out.parquet", "--threads 1 --memory 56").unwrap();
        assert_same(&got, &bench.expected(&rows, false), input);
    }
}

#[test]
fn crosses_larger_than_memory_are_computed_in_parts_and_wait_on_disk() {
    let cross = json!({"feature_type": "combo_feature", "feature_name": "x", "expression": ["user:a", "item:a"],
                       "hash_bucket_size": 1u64 << 40, "value_dimension": 0});
    let bench = Bench::new(json!({"features": [cross]}));
    let cell = |row: usize| (row..row + 40).map(|n| n.to_string()).collect::<Vec<_>>().join("\x1d");
    let rows = table([("a", text((0..600).map(cell)))]);
    bench.parquet("in.parquet", &rows, groups_of(1 << 20));
    for output in ["out.parquet", "out.arrow"] {
        let got = bench.run("in.parquet", output, "--threads 2 --memory 50").unwrap();
        assert_eq!(
            got["x"].as_list::<i32>().values().as_primitive::<Int64Type>().len(),
            600 * 1600
        );
        assert_same(&got, &bench.expected(&rows, false), output);
    }
}

#[test]
fn columns_whose_readers_do_not_fit_together_are_read_in_turn() {
    let names: Vec<_> = (0..24).map(|n| format!("c{n:02}")).collect();
    let features: Vec<_> = names.iter().map(|name| id(&format!("f{name}"), name)).collect();
    let bench = Bench::new(json!({"features": features}));
    let column = |name: &String| text((0..1000).map(|row| format!("{name}-{row:0500}")));
    let rows = RecordBatch::try_from_iter(names.iter().map(|name| (name, column(name)))).unwrap();
    bench.parquet("in.parquet", &rows, groups_of(1 << 20));
    let got = bench.run("in.parquet", "out.arrow", "--threads 2 --memory 56").unwrap();
    assert_same(&got, &bench.expected(&rows, false), "in turn");
}

#[test]
fn a_directory_rolls_to_a_new_part_before_a_footer_grows_large() {
    let features: Vec<_> = (0..300).map(|n| id(&format!("f{n}"), "n")).collect();
    let bench = Bench::new(json!({"features": features}));
    let rows = table([("n", Arc::new(Int64Array::from_iter_values(0..200)))]);
    for (number, part) in slices(&rows, 1).enumerate() {
        bench.parquet(&format!("in/{number:03}.parquet"), &part, groups_of(9));
    }
    let got = bench.run("in", "out", "--threads 1 --memory 52").unwrap();
    assert_same(&got, &bench.expected(&rows, false), "parts");
    assert!(files(&bench.0.path("out")).len() > 1);
}

#[test]
fn features_that_read_one_random_feature_agree() {
    let formula = |name: &str, expression, variable| {
        json!({"feature_type": "expr_feature", "feature_name": name, "expression": expression,
               "variables": [variable]})
    };
    let mut features: Vec<_> = (0..40).map(|n| id(&format!("m{n}"), "row")).collect();
    features.push(formula("a_draw", "rnd() + 0 * row", "user:row"));
    features.push(formula("z_copy", "a_draw + 0", "feature:a_draw"));
    let bench = Bench::new(json!({"features": features}));
    bench.parquet(
        "in.parquet",
        &table([("row", Arc::new(Int64Array::from_iter_values(0..500)))]),
        groups_of(200),
    );
    let got = bench.run("in.parquet", "out.parquet", "--threads 2").unwrap();
    assert_eq!(&got["a_draw"], &got["z_copy"]);
    assert_ne!(&got["a_draw"].slice(0, 9), &got["a_draw"].slice(9, 9));
}
