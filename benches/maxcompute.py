"""Times featgen and PyODPS's Arrow reader and writer against the tests' stand-in for MaxCompute.

    python benches/maxcompute.py --featgen target/release/featgen --input FILE.parquet

Each client copies every column between a table and an Arrow file, with LZ4 on the wire, in a fresh process.
featgen's whole process counts; PyODPS's imports do not. Every copy is compared with the input.
The stand-in shares the machine, so without a cap it takes much of the time: read the client's CPU seconds too.
It needs tests/python/requirements.txt, and `race/workloads.py` makes inputs.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from odps import ODPS
from odps.tunnel import CompressOption, TableTunnel
from odps.tunnel.io.types import arrow_type_to_odps_type

TABLE = "odps://proj/tables/t"
CAP = 10_000_000  # bytes a second, for each request
BATCH_ROWS = 4096
ZERO = {"feature_name": "zero", "feature_type": "raw_feature", "expression": "item:zero"}  # a config needs a feature

Times = tuple[float, float]  # wall and CPU seconds


def read(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def write(path: Path, rows: pa.Table) -> None:
    with pa.ipc.new_file(path, rows.schema) as writer:
        writer.write_table(rows, BATCH_ROWS)


def ranges(count: int, parts: int) -> list[tuple[int, int]]:
    step = -(-count // parts)
    return [(start, min(step, count - start)) for start in range(0, count, step)]


def pyodps_download(tunnel: Any, path: Path, connections: int) -> None:
    session = tunnel.create_download_session("t", async_mode=False, compress_option=CompressOption("lz4"))

    def fetch(rows: tuple[int, int]) -> pa.Table:
        with session.open_arrow_reader(*rows, compress=True) as reader:
            return reader.read()

    with ThreadPoolExecutor(connections) as pool:
        write(path, pa.concat_tables(pool.map(fetch, ranges(session.count, connections))))


def pyodps_upload(tunnel: Any, path: Path, connections: int) -> None:
    session, rows = tunnel.create_upload_session("t", overwrite=True, compress_option=CompressOption("lz4")), read(path)

    def send(block: int, part: tuple[int, int]) -> int:
        with session.open_arrow_writer(block, compress=True) as writer:
            writer.write(rows.slice(*part))
        return block

    with ThreadPoolExecutor(connections) as pool:
        session.commit(list(pool.map(send, range(connections), ranges(rows.num_rows, connections))))


def time_pyodps(standin: dict[str, str], direction: str, path: Path, connections: int) -> Times:
    keys = standin["ALIBABA_CLOUD_ACCESS_KEY_ID"], standin["ALIBABA_CLOUD_ACCESS_KEY_SECRET"]
    o = ODPS(*keys, "proj", standin["ODPS_ENDPOINT"], tunnel_endpoint=standin["ODPS_TUNNEL_ENDPOINT"])
    wall, cpu = time.perf_counter(), time.process_time()
    {"download": pyodps_download, "upload": pyodps_upload}[direction](TableTunnel(o), path, connections)
    return time.perf_counter() - wall, time.process_time() - cpu


def run_pyodps(standin: dict[str, str], direction: str, path: Path, connections: int) -> Times:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(time_pyodps, standin, direction, path, connections).result()


def run_featgen(binary: Path, standin: dict[str, str], direction: str, path: Path, connections: int) -> Times:
    source, target = (TABLE, str(path)) if direction == "download" else (str(path), TABLE)
    flags = ["--config", "fg.json", "--input", source, "--output", target, "--connections", str(connections)]
    wall, cpu, env = time.perf_counter(), sum(os.times()[2:4]), standin | {"HOME": str(path.parent)}
    done = subprocess.run(
        [binary, "run", *flags], cwd=path.parent, env=env, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - wall, sum(os.times()[2:4]) - cpu


def race(args: argparse.Namespace, standin: Any, directory: Path) -> None:
    rows = pq.read_table(args.input)
    names = [name.lower() for name in rows.column_names]
    rows = rows.rename_columns(names).append_column("zero", pa.repeat(pa.scalar(0, pa.float32()), rows.num_rows))
    table = standin.create("t", {field.name: arrow_type_to_odps_type(field.type).name for field in rows.schema})
    rows = rows.cast(table.schema)
    write(directory / "upload.arrow", rows)
    (directory / "fg.json").write_text(json.dumps({"features": [ZERO], "reserves": names}))
    variables = standin.environment() | {"ODPS_TUNNEL_ENDPOINT": standin.tunnel_endpoint}
    clients: dict[str, Callable[..., Times]] = {
        "featgen": partial(run_featgen, args.featgen.resolve()),
        "PyODPS": run_pyodps,
    }

    print(f"{rows.num_rows:,} rows, {rows.nbytes / 1e6:.0f} MB in Arrow; medians of {args.runs}\n")
    print("| Direction | Cap | Connections | Client | Seconds | CPU seconds |\n|---|---|---|---|---|---|")
    for direction, cap, connections, client in product(["download", "upload"], [CAP, None], args.connections, clients):
        standin.bytes_per_second, path, times = cap, directory / f"{direction}.arrow", []
        for _ in range(args.runs):
            table.put(rows if direction == "download" else rows.slice(0, 0))
            times.append(clients[client](variables, direction, path, connections))
            if read(path).cast(rows.schema) != rows or table.rows() != rows:
                sys.exit(f"{client} changed the rows")
            standin.sessions.clear()
        (directory / "download.arrow").unlink(missing_ok=True)
        wall, cpu = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"| {direction} | {'10 MB/s' if cap else 'none'} | {connections} | {client} | {wall:.2f} | {cpu:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--featgen", type=Path, required=True)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    sys.path.append(str(Path(__file__).parents[1] / "tests/python"))
    with importlib.import_module("standin").StandIn() as standin, tempfile.TemporaryDirectory() as directory:
        standin.keeps_bodies, standin.batch_rows = False, BATCH_ROWS
        race(args, standin, Path(directory))


if __name__ == "__main__":
    main()
