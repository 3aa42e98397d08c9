"""Every command reads `odps://`, and says of a table what it says of the same rows in a file."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from .data import CONFIG, FEATURES, ROWS, SAMPLE_COLUMNS, SAMPLES, features


@pytest.fixture
def command(featgen, standin, source, tmp_path):
    (tmp_path / "fg.json").write_text(json.dumps(CONFIG))
    (tmp_path / "samples/ds=1").mkdir(parents=True)
    pq.write_table(source.rows("1"), tmp_path / "samples/ds=1/rows.parquet")
    return lambda *arguments, status=0: featgen(*arguments, env=standin.environment(), status=status)


@pytest.mark.parametrize("arguments", [["schema"], ["debug", "--row", 2999]])
def test_a_table_looks_like_its_file(command, arguments):
    remote, local = (command(*arguments, "--config", "fg.json", "--input", place) for place in (SAMPLES, "samples"))
    assert "cost" in remote.stdout
    assert remote.stdout.replace(f"{SAMPLES}/ds=1", "samples/ds=1/rows.parquet") == local.stdout


def test_check_needs_no_download(command, standin):
    command("check", "--config", "fg.json", "--input", SAMPLES)
    standin.create("samples", SAMPLE_COLUMNS | {"price": "decimal"})
    done = command("check", "--config", "fg.json", "--input", SAMPLES, status=1)
    assert "column `price` is decimal" in done.stdout + done.stderr
    assert not standin.seen("read")


def test_the_ddl_is_the_statement_that_a_run_sends(command, standin, run):
    printed = command("schema", "--config", "fg.json", "--input", SAMPLES, "--ddl", "proj.features").stdout
    run()
    assert [instance.query for instance in standin.instances.values()] == [printed.strip()]


def test_bench_times_a_tables_rows(command):
    assert "cost" in command("bench", "--config", "fg.json", "--input", SAMPLES, "--threads", 1).stdout


def test_diff_compares_a_table_with_a_file(command, standin, run, tmp_path):
    run()
    (tmp_path / "expected/ds=1").mkdir(parents=True)
    for first, status in (0, 0), (1, 1):
        expected = pa.Table.from_pylist(features(ROWS, first), standin.table("features").schema)
        pq.write_table(expected, tmp_path / "expected/ds=1/rows.parquet")
        command("diff", "expected", FEATURES, status=status)


def test_fit_learns_from_a_table(command, tmp_path):
    (tmp_path / "fg.json").write_text(json.dumps({"features": [CONFIG["features"][1] | {"fit": {"quantiles": 4}}]}))
    command("fit", "--config", "fg.json", "--input", SAMPLES, "--output", "fitted")
    (cost,) = json.loads((tmp_path / "fitted/fg.json").read_text())["features"]
    assert cost["boundaries"] == pytest.approx([375, 750, 1125], abs=30)
