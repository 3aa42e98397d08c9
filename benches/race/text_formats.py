"""Time reading and writing CSV and JSON Lines against Polars, and check that the results agree.

Each side copies a table between a text format and uncompressed Arrow, on one thread. featgen copies the columns as
reserves and computes one feature besides, as a config needs one. Its whole process counts. For Polars the imports do
not count, and the quicker of its eager and streaming engines does. Both write a new file and sync it, and read CSV
cells as text; Polars takes JSON types from the first 100 rows, and featgen from all.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from typing import NamedTuple

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl

from workloads import DEFAULT_CACHE, generate

EXTRA = "zz_row"


class Format(NamedTuple):
    read: Callable[[Path], pl.DataFrame]
    scan: Callable[[Path], pl.LazyFrame]
    write: Callable[[pl.DataFrame, Path], object]
    sink: Callable[[pl.LazyFrame, Path], object]


FORMATS = {
    "arrow": Format(
        pl.read_ipc,
        pl.scan_ipc,
        lambda table, path: table.write_ipc(path, compression="uncompressed"),
        lambda table, path: table.sink_ipc(path, compression="uncompressed"),
    ),
    "csv": Format(
        lambda path: pl.read_csv(path, infer_schema=False),
        lambda path: pl.scan_csv(path, infer_schema=False),
        pl.DataFrame.write_csv,
        pl.LazyFrame.sink_csv,
    ),
    "jsonl": Format(pl.read_ndjson, pl.scan_ndjson, pl.DataFrame.write_ndjson, pl.LazyFrame.sink_ndjson),
}


def cpu_seconds(who: int, write: Callable[[], object], output: Path, runs: int) -> float:
    """The least user and system time that it takes to write and sync `output`."""
    times = []
    for _ in range(runs):
        output.unlink(missing_ok=True)
        before = getrusage(who)
        write()
        with output.open("rb") as file:
            os.fsync(file)
        after = getrusage(who)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def race(featgen: Path, source: Path, ending: str, runs: int) -> tuple[float, float]:
    """featgen's and Polars' times to copy `source` into a file with this ending."""
    ours, theirs = (source.with_name(f"{name}.{ending}") for name in ("featgen", "polars"))
    reader, writer = FORMATS[source.suffix[1:]], FORMATS[ending]
    command: list[str | Path] = [featgen, "run", "--threads", "1", "--config", source.with_name("fg.json")]
    command += ["--input", source, "--output", ours]
    own = cpu_seconds(RUSAGE_CHILDREN, lambda: subprocess.run(command, check=True, capture_output=True), ours, runs)
    eager = cpu_seconds(RUSAGE_SELF, lambda: writer.write(reader.read(source), theirs), theirs, runs)
    streaming = cpu_seconds(RUSAGE_SELF, lambda: writer.sink(reader.scan(source), theirs), theirs, runs)
    found, expected = writer.read(ours).drop(EXTRA), writer.read(theirs)
    if ending == "csv":
        # One number has several spellings, and featgen writes empty text as an empty cell.
        types = pl.scan_ipc(source).collect_schema()
        found, expected = (table.select(pl.all().replace("", None)).cast(types) for table in (found, expected))
    if not found.equals(expected.select(found.columns)):
        raise SystemExit(f"{ours} differs from {theirs}")
    return own, min(eager, streaming)


def prepare(table: pl.DataFrame, directory: Path) -> None:
    """Write the table in every format, and a config that copies it."""
    # Polars writes no lists to CSV, and CSV does not tell empty text from null.
    table = table.select(name for name, kind in table.schema.items() if not kind.is_nested())
    table = table.with_columns(pl.col(pl.String).replace("", None))
    for ending, form in FORMATS.items():
        form.write(table, directory / f"input.{ending}")
    number = next(name for name, kind in table.schema.items() if kind.is_numeric())
    feature = {"feature_name": EXTRA, "feature_type": "raw_feature", "expression": f"item:{number}"}
    (directory / "fg.json").write_text(json.dumps({"reserves": table.columns, "features": [feature]}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--featgen", type=Path, required=True)
    parser.add_argument("--workload", action="append", help="whose input to copy (default: criteo and ranking)")
    parser.add_argument("--rows", type=int, default=262_144)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE)
    args = parser.parse_args()
    print(f"| Input | Task | Text, MB | featgen, CPU s | Polars {pl.__version__}, CPU s | Ratio |")
    print("|---|---|---|---|---|---|")
    for workload in args.workload or ["criteo", "ranking"]:
        with tempfile.TemporaryDirectory() as scratch:
            directory = Path(scratch)
            prepare(pl.read_parquet(generate(workload, args.rows, 1, args.cache) / "input.parquet"), directory)
            for text in ("csv", "jsonl"):
                size = (directory / f"input.{text}").stat().st_size / 1e6
                for task, source, ending in (("read", text, "arrow"), ("write", "arrow", text)):
                    own, peer = race(args.featgen, directory / f"input.{source}", ending, args.runs)
                    figures = f"{size:.0f} | {own:.2f} | {peer:.2f} | {peer / own:.2f}"
                    print(f"| {workload} | {task} {text} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
