"""Times FgTask's UDTF on plain Python rows, as a worker calls it, beside the engine alone on Arrow.

    python benches/maxcompute_udtf.py DIRECTORY...

Each directory holds an fg.json and an input.parquet, as `race/workloads.py` makes them. It needs the package
`featgen`, PyODPS and pyarrow. Times are CPU time on one thread, and the best of three.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from odps.tunnel.io.types import arrow_type_to_odps_type

import featgen
from pyfg._odps.udtf import Batching


def seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(3))


def through_udtf(udtf: Batching, rows: list[tuple[Any, ...]]) -> None:
    for row in rows:
        udtf.process(*row)
    udtf.close()


def on_arrow(pipeline: featgen.Pipeline, table: pa.Table, batch_size: int) -> None:
    for batch in table.to_batches(batch_size):
        pipeline.transform(batch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=8192)
    parser.add_argument("--batch-size", type=int, nargs="+", default=[128, 1024])
    args = parser.parse_args()
    print("| Workload | Batch size | UDTF, rows/s | Arrow, rows/s |\n|---|---|---|---|")
    for directory in args.directories:
        pipeline = featgen.Pipeline(directory / "fg.json", threads=1)
        file = pq.ParquetFile(directory / "input.parquet")
        batches = file.iter_batches(args.rows, columns=pipeline.input_columns(file.schema_arrow.names))
        table = pa.table(next(batches))
        rows = list(zip(*(column.to_pylist(maps_as_pydicts="strict") for column in table.columns), strict=True))
        udtf = Batching()
        udtf.pipeline, udtf.TYPES = pipeline, {f.name: arrow_type_to_odps_type(f.type).name for f in table.schema}
        for udtf.BATCH_SIZE in args.batch_size:
            plain = len(rows) / seconds(partial(through_udtf, udtf, rows))
            arrow = len(rows) / seconds(partial(on_arrow, pipeline, table, udtf.BATCH_SIZE))
            print(f"| {directory.name} | {udtf.BATCH_SIZE} | {plain:,.0f} | {arrow:,.0f} |")


if __name__ == "__main__":
    main()
