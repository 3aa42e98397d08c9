"""`featgen.run`, the command, and life in a process: signals, the GIL and fork."""

import json
import os
import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featgen import Error, __version__, run

from .support import CLICKS, CONFIG, FIXTURES, PACKAGES, config, feature, output_of, run_python, start_python

# Far more work than a test may take, on an input of a few kilobytes, with a result of one number for each row.
SLOW = config(
    feature("pairs", "combo_feature", ["user:a", "item:a"], hash_bucket_size=10, value_dimension=0, stub_type=True),
    feature("total", "combine_feature", "feature:pairs", combiner="sum"),
)
SLOW_BATCH = 'pa.record_batch({"a": ["\\x1d".join(f"{row}_{n}" for n in range(8)) for row in range(8192)]})'


def test_run_gives_the_commands_result_and_report(expected, tmp_path):
    report = run(CONFIG, CLICKS, tmp_path / "out.parquet", compression="zstd", threads=1, report=tmp_path / "r.json")
    assert pq.read_table(tmp_path / "out.parquet") == expected
    assert pq.read_metadata(tmp_path / "out.parquet").row_group(0).column(0).compression == "ZSTD"
    assert report["rows"] == len(expected)
    assert report == json.loads((tmp_path / "r.json").read_text())


def test_run_takes_a_dict_and_the_commands_flags(tmp_path):
    users = config(feature("user_id"), feature("city"), reserves=["clicked"])
    options = {"partition": "ds=20240902", "features": ["user*"], "resume": True, "memory": 256, "batch_size": 2}
    for skipped in False, True:
        report = run(users, FIXTURES / "clicks", tmp_path / "out", **options)
        assert [(part["name"], part["skipped"]) for part in report["partitions"]] == [("ds=20240902", skipped)]
    run(users, FIXTURES / "clicks.csv", tmp_path / "out.parquet", column_types={"clicked": "int32"}, delimiter=",")
    assert pq.read_schema(tmp_path / "out.parquet").field("clicked").type == pa.int32()
    for option, message in ({"compression": "rar"}, "not `rar`"), ({"partition": "ds"}, "partition `ds`"):
        with pytest.raises(Error, match=message):
            run(users, CLICKS, tmp_path / "out.csv", **option)


def test_the_text_false_drops_no_partition(tmp_path):
    for day in "ds=20240901", "ds=20240902":
        run(CONFIG, FIXTURES / "clicks", tmp_path / "out", partition=day, force_delete_output_table="False")
    with pytest.raises(Error, match="force_delete_output_table must be True or False, not 'no'"):
        run(CONFIG, FIXTURES / "clicks", tmp_path / "out", partition=day, force_delete_output_table="no")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["ds=20240901", "ds=20240902"]


def test_the_package_is_the_command(expected, tmp_path):
    def command(*arguments):
        line, variables = [sys.executable, "-m", "featgen", *arguments], {"PYTHONPATH": str(PACKAGES)}
        return subprocess.run(line, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)

    assert command("--version").stdout == f"featgen {__version__}\n"
    assert command("run", "--config", CONFIG, "--input", CLICKS, "--output", "out.parquet").returncode == 0
    assert pq.read_table(tmp_path / "out.parquet") == expected
    assert command("run", "--config", CONFIG, "--input", "absent.csv", "--output", "out.csv").returncode == 1
    assert command("run").returncode == 2


@pytest.mark.parametrize("threads", [1, 2])
def test_other_threads_run_and_ctrl_c_stops_a_transform(threads):
    """The thread that sends the signal can run only while the call has let go of the GIL."""
    code = f"""
        import os, signal, sys, threading, pyarrow as pa, featgen
        signal.signal(signal.SIGINT, signal.default_int_handler)
        table = pa.Table.from_batches([{SLOW_BATCH}] * 100_000)
        pipeline = featgen.Pipeline({SLOW}, threads={threads})
        stream = type("Stream", (), {{"__arrow_c_stream__": lambda _: table.__arrow_c_stream__()}})()
        pipeline.transform(table[:1])
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            pipeline.transform(stream)
        except KeyboardInterrupt:
            print(len(pipeline.transform(table[:3])))
    """
    assert run_python(code) == "3\n"


def test_ctrl_c_stops_a_run_and_leaves_nothing(tmp_path):
    code = f"""
        import os, signal, threading, time, pyarrow as pa, pyarrow.parquet as pq, featgen
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pq.write_table(pa.Table.from_batches([{SLOW_BATCH}]), "part.parquet")
        os.makedirs("in"), os.makedirs("out")
        for part in range(5000):
            os.link("part.parquet", f"in/{{part}}.parquet")
        def watch():
            while not os.listdir("out"):
                time.sleep(0.01)
            print("writing", flush=True)
        threading.Thread(target=watch, daemon=True).start()
        featgen.run({SLOW}, "in", "out/features.parquet", threads=1)
    """
    process = start_python(code, cwd=tmp_path)
    assert process.stdout.readline() == "writing\n"
    process.send_signal(signal.SIGINT)
    output_of(process, status=-signal.SIGINT)
    assert os.listdir(tmp_path / "out") == []


def test_a_child_forked_after_use_computes_on_threads_of_its_own():
    code = """
        import os, signal, sys, pyarrow as pa, featgen, pyfg
        features = [dict(feature_name=f"f{n}", feature_type="raw_feature", expression=f"user:c{n}") for n in range(20)]
        columns = {f"c{n}": pa.array(range(20_000)) for n in range(20)}
        pipeline = featgen.Pipeline({"features": features}, threads=2)
        handler = pyfg.FgArrowHandler(pipeline.config, 2)

        def compute():
            dense = handler.process_arrow(columns)[0]["f7"].dense_values
            return pipeline.transform(pa.table(columns)), dense.tolist()

        first = compute()
        for _ in range(2):
            if os.fork() == 0:
                signal.alarm(120)
                same = compute() == first
                del pipeline, handler
                os._exit(0 if same else 1)
            print(os.wait()[1], compute() == first, flush=True)
    """
    assert run_python(code) == "0 True\n" * 2
