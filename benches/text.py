"""CPU time and peak memory of featgen on text that the race does not have.

    python text.py FEATGEN WORKLOAD [--keep DIRECTORY]

WORKLOAD is the directory that `race/workloads.py text` prints. Its features are run on its own rows,
on titles that never repeat and on Chinese ones. Last, a vocabulary of 10 million words is loaded.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

WORDS = 10_000_000
# Linux counts a parent's memory into its child's peak, so a small process starts featgen.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)"""


def measure(featgen: Path, config: Path, table: Path) -> str:
    """The least of three runs on one thread."""
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as scratch:
            command = [featgen, "run", "--threads=1", f"--config={config}", f"--input={table}"]
            command += [f"--output={scratch}/out.parquet"]
            runs.append([*map(float, subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]).split())])
    seconds, peak = min(runs)
    return f"{seconds:.2f} s, {peak / (1e6 if sys.platform == 'darwin' else 1e6 / 1024):.0f} MB"


def never_repeating(table: pa.Table) -> pa.Table:
    """Each title ends in a code of its own."""
    codes = pa.array([f"x{row:x}" for row in range(len(table))])
    return table.set_column(2, "title", pc.binary_join_element_wise(table["title"], codes, " "))


def chinese(table: pa.Table) -> pa.Table:
    """Each word becomes one to three Chinese characters."""
    rng, spellings = np.random.default_rng(1), {}

    def spell(word: str) -> str:
        if word not in spellings:
            spellings[word] = "".join(chr(0x4E00 + int(3500**share) * 5) for share in rng.random(rng.integers(1, 4)))
        return spellings[word]

    for at in 1, 2:
        texts = [text and " ".join(map(spell, text.lower().split())) for text in table[at].to_pylist()]
        table = table.set_column(at, table.column_names[at], pa.array(texts))
    return table


def vocabulary(featgen: Path, directory: Path) -> str:
    words, config, table = (directory / name for name in ("words.txt", "words.json", "words.csv"))
    with words.open("w") as file:
        file.writelines(f"item_{number * 7919 % 10**9}\n" for number in range(WORDS))
    feature = {"feature_name": "f", "feature_type": "id_feature", "expression": "x", "vocab_file": words.name}
    config.write_text(json.dumps({"features": [feature]}))
    table.write_text("x\nitem_0\n")
    return f"{WORDS:,} words in {os.path.getsize(words) / 1e6:.0f} MB: {measure(featgen, config, table)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("featgen", type=Path)
    parser.add_argument("workload", type=Path)
    parser.add_argument("--keep", type=Path, help="an existing directory for the inputs, to profile on")
    arguments = parser.parse_args()
    table = pq.read_table(arguments.workload / "input.parquet")
    tables = {"race": table, "never-repeating": never_repeating(table), "chinese": never_repeating(chinese(table))}
    with tempfile.TemporaryDirectory() as scratch:
        directory = arguments.keep or Path(scratch)
        for name, rows in tables.items():
            path = directory / f"{name}.parquet"
            pq.write_table(rows, path, row_group_size=65536)
            print(f"{name}, {len(rows):,} rows: {measure(arguments.featgen, arguments.workload / 'fg.json', path)}")
        print(vocabulary(arguments.featgen, directory))


if __name__ == "__main__":
    main()
