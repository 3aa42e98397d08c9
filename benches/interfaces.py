"""CPU time for each row through every Python interface, on one thread.

python benches/interfaces.py "$(cd benches/race && python workloads.py ranking --rows 65536)"
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import featgen
import pyfg

SQL_TYPES = {"int32": "int", "int64": "bigint"}


def sql_type(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"map<{sql_type(kind.key_type)},{sql_type(kind.item_type)}>"
    return SQL_TYPES.get(str(kind), str(kind))


def interfaces(config: Path, schema: pa.Schema) -> dict[str, tuple[Callable[[pa.Table], Any], Callable[[Any], Any]]]:
    """For each, what puts a table into its form, which is not timed, and the call."""
    pipeline = featgen.Pipeline.from_file(config, threads=1)
    handler = pyfg.FgArrowHandler(config, 1)
    types = {field.name: sql_type(field.type) for field in schema}

    def tensors(columns: dict[str, pa.Array]) -> object:
        outputs, status = handler.process_arrow(columns)
        assert status.ok(), status.message()
        return [(result.np_lengths, result.np_values) for result in outputs.values()]

    return {
        "pyarrow": (lambda table: table, pipeline.transform),
        "polars": (pl.DataFrame, pipeline.transform),
        "pandas": (lambda table: table.to_pandas(types_mapper=pd.ArrowDtype), pipeline.transform),
        "pyfg": (lambda table: {name: table[name].chunk(0) for name in schema.names}, tensors),
        "rows": (
            lambda table: list(zip(*table.to_pydict(maps_as_pydicts="lossy").values())),
            lambda rows: pipeline.transform_rows(rows, types),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="it holds fg.json and input.parquet")
    parser.add_argument("--rows", type=int, default=8192)
    parser.add_argument("--batch-rows", type=int, nargs="+", default=[128, 8192])
    parser.add_argument("--only", nargs="+", metavar="INTERFACE")
    args = parser.parse_args()
    table = pa.table(next(pq.ParquetFile(args.directory / "input.parquet").iter_batches(args.rows)))
    for name, (prepare, call) in interfaces(args.directory / "fg.json", table.schema).items():
        for size in args.batch_rows if name in (args.only or [name]) else []:
            batches = [prepare(table.slice(start, size)) for start in range(0, len(table), size)]
            call(prepare(table.slice(0, 1)))
            start = time.process_time()
            for batch in batches:
                call(batch)
            seconds = time.process_time() - start
            print(
                f"{name:8}{size:6} rows{seconds / len(table) * 1e6:10.2f} us/row{seconds / len(batches) * 1e3:10.2f} ms/call"
            )


if __name__ == "__main__":
    main()
