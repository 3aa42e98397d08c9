//! Tables on disk, written and read back without featgen.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::display::array_value_to_string;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// A config that reserves some columns and copies the column `id` into the feature `f`.
pub fn copying(reserves: &[&str]) -> Value {
    let feature = json!({
        "feature_name": "f", "feature_type": "id_feature", "expression": "item:id", "value_dimension": 1
    });
    json!({"reserves": reserves, "features": [feature]})
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

pub fn write_parquet(sandbox: &Sandbox, name: &str, columns: &[(&str, ArrayRef)]) {
    let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
    let file = File::create(sandbox.path(name)).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

/// The names in a directory, in order.
pub fn names(directory: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<_> = directory.read_dir().unwrap().map(|e| name(e).unwrap()).collect();
    names.sort();
    names
}

/// Everything at and below a path, with the contents of files.
pub fn snapshot(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    if !path.is_dir() {
        return [(path.to_owned(), fs::read(path).unwrap())].into();
    }
    let below = names(path).into_iter().flat_map(|name| snapshot(&path.join(name)));
    below.chain([(path.to_owned(), Vec::new())]).collect()
}

fn open(file: &Path) -> ParquetRecordBatchReaderBuilder<File> {
    ParquetRecordBatchReaderBuilder::try_new(File::open(file).unwrap()).unwrap()
}

/// A Parquet file's columns, each as `name type`.
pub fn columns(file: &Path) -> Vec<String> {
    let fields = open(file).schema().fields().clone();
    fields.iter().map(|field| format!("{} {}", field.name(), field.data_type())).collect()
}

/// The rows of a Parquet file or a directory of them, with commas between the cells.
pub fn rows(path: &Path) -> Vec<String> {
    if path.is_dir() {
        let visible = names(path).into_iter().filter(|name| !name.starts_with(['_', '.']));
        return visible.flat_map(|name| rows(&path.join(name))).collect();
    }
    let mut rows = Vec::new();
    for batch in open(path).build().unwrap().map(Result::unwrap) {
        for row in 0..batch.num_rows() {
            let cells = batch.columns().iter().map(|column| array_value_to_string(column, row));
            rows.push(cells.map(Result::unwrap).collect::<Vec<_>>().join(","));
        }
    }
    rows
}
