"""Write one small table with each Parquet and Arrow writer, codec, encoding and page version.

The files beside this script are its output. It needs pyarrow, Polars, DuckDB, PySpark and Java.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

HERE = Path(__file__).parent
ROWS = range(120)
TABLE = pa.table(
    {
        "id": pa.array(ROWS, pa.int64()),
        "word": [None if row % 7 == 0 else f"词{row % 5}" for row in ROWS],
        "text": [f"a fairly long text, number {row}" for row in ROWS],
        "price": pa.array([None if row % 9 == 0 else row / 4 for row in ROWS], pa.float32()),
        "tags": [None if row % 11 == 0 else [f"t{i}" for i in range(row % 4)] for row in ROWS],
        "counts": pa.array(
            [[(f"词{i}", row + i) for i in range(row % 3)] for row in ROWS],
            pa.map_(pa.string(), pa.int64()),
        ),
    }
)
DELTAS = {
    "id": "DELTA_BINARY_PACKED",
    "word": "DELTA_LENGTH_BYTE_ARRAY",
    "text": "DELTA_BYTE_ARRAY",
    "price": "BYTE_STREAM_SPLIT",
}
SMALL_PAGES = {"data_page_size": 200, "write_batch_size": 16}
PYARROW: dict[str, dict[str, Any]] = {
    "plain": {"compression": "none", "use_dictionary": False, "store_schema": False},
    "gzip-v1": {"compression": "gzip", "version": "1.0", "use_compliant_nested_type": False},
    "brotli-groups": {"compression": "brotli", "row_group_size": 50},
    "lz4-fallback": {"compression": "lz4", "dictionary_pagesize_limit": 100, **SMALL_PAGES},
    "zstd-v2": {"compression": "zstd", "data_page_version": "2.0", **SMALL_PAGES},
    "snappy-deltas": {"use_dictionary": False, "column_encoding": DELTAS},
}


def write_with_spark() -> None:
    """The legacy form has Hive's names and levels for lists and maps, and Hadoop's LZ4 frames."""
    local = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    builder = SparkSession.builder.master("local[1]")
    spark = builder.config(map={**local, "spark.ui.enabled": False}).getOrCreate()
    frame = spark.read.parquet(str(HERE / "pyarrow-plain.parquet"))
    for name, codec, version in (("v1", "snappy", 1), ("v2", "zstd", 2), ("legacy", "lz4", 1)):
        spark.conf.set("spark.sql.parquet.writeLegacyFormat", name == "legacy")
        writer = frame.write.option("parquet.writer.version", f"PARQUET_{version}_0")
        with tempfile.TemporaryDirectory() as scratch:
            writer.parquet(scratch, mode="overwrite", compression=codec)
            shutil.copy(next(Path(scratch).glob("*.parquet")), HERE / f"spark-{name}.parquet")
    spark.stop()


def main() -> None:
    for name, options in PYARROW.items():
        pq.write_table(TABLE, HERE / f"pyarrow-{name}.parquet", **options)
    for name, start in (("file-lz4", pa.ipc.new_file), ("stream-zstd", pa.ipc.new_stream)):
        coded = TABLE.set_column(1, "word", TABLE["word"].dictionary_encode())
        codec = pa.ipc.IpcWriteOptions(compression=name.partition("-")[2])
        with start(HERE / f"pyarrow-{name}.arrow", coded.schema, options=codec) as writer:
            writer.write_table(coded, 50)
    frame = pl.DataFrame(TABLE).with_columns(pl.col("word").cast(pl.Categorical))
    frame.write_parquet(HERE / "polars.parquet")
    frame.write_ipc(HERE / "polars.arrow")
    for version in ("v1", "v2"):
        target = HERE / f"duckdb-{version}.parquet"
        copy = f"COPY source TO ? (FORMAT parquet, PARQUET_VERSION {version})"
        duckdb.connect().register("source", TABLE).execute(copy, [str(target)])
    write_with_spark()


if __name__ == "__main__":
    main()
