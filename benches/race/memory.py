"""Measure featgen's peak memory against `--memory`, and how its time grows with the job."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from common import SEP, Json, hashed, numeric
from race import LAUNCHER
from workloads import DEFAULT_CACHE, generate

GRACE = 1.15
SCALES = (1, 10)
SETTINGS = ((2, 1024), (8, 1024), (8, 256))
MB = 2**20
CELL_PAGES = {"use_dictionary": False, "write_batch_size": 1, "write_statistics": False}

# Writes fg.json and the input into a directory, at a scale; its last argument is the cache.
Maker = Callable[[Path, int, Path], None]


def rows_of(workload: str, rows: int, directory: Path, cache: Path) -> pa.Table:
    """A workload's rows, repeated as often as needed. Its config is copied to `directory`."""
    source = generate(workload, 16_384 if workload == "wide" else 65_536, 1, cache)
    shutil.copy(source / "fg.json", directory)
    table = pq.read_table(source / "input.parquet")
    return pa.concat_tables([table] * -(-rows // len(table))).slice(0, rows)


def parquet(workload: str, rows: int, group_rows: int | None) -> Maker:
    def make(directory: Path, scale: int, cache: Path) -> None:
        table = rows_of(workload, rows * scale, directory, cache)
        pq.write_table(table, directory / "input.parquet", group_rows or len(table))

    return make


def one_arrow_batch(directory: Path, scale: int, cache: Path) -> None:
    table = rows_of("criteo", 200_000 * scale, directory, cache).combine_chunks()
    with pa.ipc.new_file(directory / "input.arrow", table.schema) as writer:
        writer.write_table(table)


def small_files(directory: Path, scale: int, cache: Path) -> None:
    table = rows_of("criteo", 100_000 * scale, directory, cache)
    (directory / "input").mkdir()
    for start in range(0, len(table), 1000):
        pq.write_table(table.slice(start, 1000), directory / "input" / f"{start:07}.parquet")


def write_config(directory: Path, features: list[Json]) -> None:
    (directory / "fg.json").write_text(json.dumps({"features": features}))


def write_cells(directory: Path, sizes: list[int]) -> None:
    """One row group of `key:value` cells of these sizes, which are both searched and split."""
    keys = np.random.default_rng(1).integers(10**12, 10**13, max(sizes) // 16 + len(sizes))
    text = "".join(f"{key}:1{SEP}" for key in keys)
    cells = (text[16 * row : 16 * row + size - 1] for row, size in enumerate(sizes))
    columns = {"cell": pa.array(cells, pa.large_string()), "key": ["absent"] * len(sizes)}
    pq.write_table(pa.table(columns), directory / "input.parquet", **CELL_PAGES)
    lookup = numeric("lookup_feature", "value", map="user:cell", key="item:key")
    write_config(directory, [hashed("ids", "user:cell", 10**6, value_dimension=0), lookup])


def large_cells(directory: Path, scale: int, _cache: Path) -> None:
    write_cells(directory, [4 * MB] * 55 * scale)


def large_among_small(directory: Path, scale: int, _cache: Path) -> None:
    write_cells(directory, [32] * 50_000 * scale + [4 * MB] * 20 * scale)


def cell_size(directory: Path, scale: int, _cache: Path) -> None:
    write_cells(directory, [400_000 * scale] * 100)


def short_values(directory: Path, scale: int, _cache: Path) -> None:
    """Cells of 4 MB with a value in every other byte, which is what grows most when it is split."""
    cells = [SEP.join(str(row % 10) * 2 * MB) for row in range(3 * scale)]
    pq.write_table(pa.table({"cell": cells}), directory / "input.parquet", **CELL_PAGES)
    write_config(directory, [hashed("ids", "user:cell", 10**6, value_dimension=0)])


def crosses(directory: Path, scale: int, _cache: Path) -> None:
    """Each row of 800 bytes becomes 10,000 values, in each of 8 features."""
    cells = [SEP.join(str(row % 900 + i) for i in range(100)) for row in range(200 * scale)]
    pq.write_table(pa.table({"a": cells, "b": cells}), directory / "input.parquet")
    inputs = ["user:a", "item:b"]
    features = [hashed(f"cross{n}", inputs, 10**6 + n, value_dimension=0) for n in range(8)]
    write_config(directory, features)


def feature_count(directory: Path, scale: int, _cache: Path) -> None:
    names, rng = [f"c{i}" for i in range(300 * scale)], np.random.default_rng(1)
    columns = {name: rng.integers(0, 1000, 16_384) for name in names}
    pq.write_table(pa.table(columns), directory / "input.parquet")
    write_config(directory, [hashed(f"{name}_id", f"user:{name}", 10**4) for name in names])


@dataclass(frozen=True)
class Case:
    make: Maker
    output: str = "output.parquet"


CASES = {
    "wide": Case(parquet("wide", 16_384, 8192)),
    "one-row-group": Case(parquet("ranking", 65_536, None)),
    "wide-to-arrow": Case(parquet("wide", 2048, None), "output.arrow"),
    "one-arrow-batch": Case(one_arrow_batch, "output.csv"),
    "small-files": Case(small_files, "output"),
    "large-cells": Case(large_cells),
    "large-among-small": Case(large_among_small),
    "short-values": Case(short_values),
    "crosses": Case(crosses),
    "cell-size": Case(cell_size),
    "feature-count": Case(feature_count),
}


def prepared(name: str, scale: int, cache: Path) -> Path:
    """The directory of a case's input, which is made once."""
    target = cache / f"memory-{name}-{scale}"
    if not target.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            directory = Path(scratch) / name
            directory.mkdir()
            CASES[name].make(directory, scale, cache)
            directory.rename(target)
    return target


def measure(featgen: str, directory: Path, output: str, threads: int, memory: int) -> Json:
    with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
        command = [threads, featgen, "run", "--config", directory / "fg.json"]
        command += ["--input", next(directory.glob("input*")), "--output", Path(scratch) / output]
        command += ["--threads", threads, "--memory", memory]
        launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
        done = subprocess.run(launch, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"featgen failed on {directory}:\n{done.stderr}")
    result: Json = json.loads(done.stdout.splitlines()[-1])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--featgen", metavar="PATH", required=True)
    parser.add_argument("--case", choices=CASES, action="append", help="default: all")
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE)
    args = parser.parse_args()
    heads = [f"{threads} threads, {memory} MB" for threads, memory in SETTINGS]
    print("| " + " | ".join(["Case", *heads, "CPU seconds"]) + " |")
    print("|---" * (len(heads) + 2) + "|")
    within = True
    for name in args.case or CASES:
        directories = [prepared(name, scale, args.cache) for scale in SCALES]
        runs = [[measure(args.featgen, d, CASES[name].output, *setting) for d in directories] for setting in SETTINGS]
        cells = [", ".join(f"{run['rss_mb']:.0f}" for run in pair) for pair in runs]
        cells.append(", ".join(f"{run['cpu']:.2f}" for run in runs[0]))
        print("| " + " | ".join([f"`{name}`", *cells]) + " |", flush=True)
        for (_, memory), pair in zip(SETTINGS, runs, strict=True):
            within &= all(run["rss_mb"] <= GRACE * memory for run in pair)
    if not within:
        sys.exit("a run took more than its memory")


if __name__ == "__main__":
    main()
