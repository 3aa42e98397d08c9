"""`featgen run` with MaxCompute tables on either side, and the real PyODPS at the other end."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from standin import faults

from .data import (
    COLUMNS,
    COMPRESSIONS,
    CONFIG,
    FEATURE_COLUMNS,
    FEATURES,
    ROWS,
    SAMPLE_COLUMNS,
    SAMPLES,
    every_type,
    features,
    pyodps_read,
    pyodps_write,
    samples,
)

TAGS = {"feature_name": "f", "feature_type": "id_feature", "expression": "user:tags", "value_dimension": 0}
KEEP_EVERY_TYPE = {"features": [TAGS], "reserves": list(COLUMNS)}


def written(standin, *partition):
    return standin.table("features").rows(*partition).to_pylist()


def statements(standin):
    return [instance.query for instance in standin.instances.values()]


def test_a_partition_goes_from_table_to_table(standin, source, run):
    source.put(samples(5), "2")
    said = run("--partition", "ds=1", env={"ODPS_TABLE_LIFECYCLE": "7"})
    assert f"Wrote 3,000 rows of 2 features to {FEATURES}/ds=1 " in said
    table = standin.table("features")
    assert (table.columns, table.partition_keys, table.lifecycle) == (FEATURE_COLUMNS, {"ds": "string"}, 7)
    assert list(table.partitions) == [("1",)]
    assert pyodps_read(standin.pyodps(), "features", "ds=1").to_pylist() == features(ROWS)
    asked = {request.query.get("columns") for request in standin.seen("read") if "samples" in request.path}
    assert asked == {"id,city,price"}


@pytest.mark.parametrize(
    "compression, encoding", list(zip(COMPRESSIONS, [None, "deflate", "x-odps-lz4-frame"], strict=True))
)
def test_pyodps_writes_every_type_and_featgen_reads(standin, run, tmp_path, compression, encoding):
    standin.create("samples", COLUMNS, ["ds"])
    standin.reply_encoding, rows = lambda accepted: encoding, every_type(700)
    pyodps_write(standin.pyodps(), "samples", rows, "ds=1", compression)
    run(output="out.parquet", config=KEEP_EVERY_TYPE)
    assert pq.read_table(tmp_path / "out.parquet").select(list(COLUMNS)).cast(rows.schema) == rows


@pytest.mark.parametrize("codec, encoding", [("none", None), ("zstd", "deflate"), ("snappy", "x-odps-lz4-frame")])
def test_featgen_writes_every_type_and_pyodps_reads(standin, run, tmp_path, codec, encoding):
    rows = every_type(700)
    pq.write_table(rows, tmp_path / "in.parquet", row_group_size=500)
    run("--compression", codec, "--partition", "ds=1", input="in.parquet", config=KEEP_EVERY_TYPE)
    assert [request.headers.get("Content-Encoding") for request in standin.seen("write")] == [encoding]
    assert pyodps_read(standin.pyodps(), "features", "ds=1").select(list(COLUMNS)) == rows


def test_reserves_keep_their_declared_types(standin, run):
    standin.create("samples", COLUMNS).put(every_type())
    run(config=KEEP_EVERY_TYPE)
    assert standin.table("features").columns == COLUMNS | {"f": "array<string>"}
    assert standin.table("features").rows().select(list(COLUMNS)) == every_type()


def test_many_ranges_and_blocks_travel_at_once_and_keep_their_order(standin, run):
    count, noise = 12_000, random.Random(1)
    rows = samples(count) | {"unused": [noise.randbytes(2000).hex() for _ in range(count)]}
    standin.create("samples", SAMPLE_COLUMNS).put(rows)

    def meet(barrier):
        def fault(request, serve):
            barrier.wait(60)
            return serve()

        return [fault] * barrier.parties

    standin.inject("read", None, *meet(threading.Barrier(3)))
    standin.inject("write", *meet(threading.Barrier(3)))
    flags = ["--memory", 300, "--connections", 3, "--threads", 2, "--compression", "none"]
    run(*flags, config=CONFIG | {"reserves": ["id", "unused"]})
    result = standin.table("features").rows()
    assert not standin.unused_faults()
    assert result["unused"].to_pylist() == rows["unused"]
    assert result.drop_columns("unused").to_pylist() == features(count)
    assert len(standin.seen("commit")) == 1


def test_rows_that_grow_part_way_are_read_once(standin, run, tmp_path):
    standin.batch_rows = 100
    rows = samples(4000) | {"unused": [""] * 1000 + ["x" * 10_000] * 3000}
    standin.create("samples", SAMPLE_COLUMNS).put(rows)
    run("--memory", 100, output="out.parquet", config=CONFIG | {"reserves": ["id", "unused"]})
    assert pq.read_table(tmp_path / "out.parquet", columns=list(FEATURE_COLUMNS)).to_pylist() == features(4000)


def test_partitions_keep_their_names_on_the_way_to_files_and_back(standin, run, tmp_path):
    table = standin.create("samples", SAMPLE_COLUMNS, ["ds", "hh"])
    names = [("1", "08:00 a+b%41"), ("2", "上午"), ("2", "9"), ("3", "0"), ("4", "odd,one")]
    for first, name in enumerate(names):
        table.put(samples(2, first), *name)
    run("--partition", "ds=1..2", output="out")
    assert pq.read_table(tmp_path / "out/ds=1/hh=08%3A00 a+b%2541").to_pylist() == features(2)
    cost = {"feature_name": "cost", "feature_type": "raw_feature", "expression": "item:cost"}
    run(input="out", config={"features": [cost], "reserves": ["id", "city"]})
    partitions = standin.table("features").partitions
    assert {name: rows.to_pylist() for name, rows in partitions.items()} == {
        name: features(2, first) for first, name in enumerate(names[:3])
    }


def test_an_address_may_name_the_partition(standin, run):
    table = standin.create("samples", SAMPLE_COLUMNS, ["ds", "hh"])
    table.put(samples(2), "1", "a").put(samples(2, 2), "1", "b").put(samples(9), "2", "a")
    run(input=f"{SAMPLES}/ds=1", output=f"{FEATURES}/day=x")
    assert written(standin, "x") == features(4)
    assert [request.query["partition"] for request in standin.seen("list_partitions")] == ["ds='1'"]
    # One hour must not replace the day's partition unasked.
    standin.create("features", FEATURE_COLUMNS, ["ds"])
    assert "partitioned by `ds`, so `hh` cannot be given" in run("--partition", "ds=1/hh=a", status=1)
    standin.create("features", FEATURE_COLUMNS, ["hh", "day"])
    run("--partition", "ds=1", output=f"{FEATURES}/day=x")
    assert written(standin, "a", "x") + written(standin, "b", "x") == features(4)


def test_a_partition_column_is_read_as_text_and_never_replaced(standin, source, run, tmp_path):
    config = CONFIG | {"reserves": ["id", "ds"]}
    run(output="out.parquet", config=config)
    assert set(pq.read_table(tmp_path / "out.parquet")["ds"].to_pylist()) == {"1"}
    run()
    assert written(standin, "1") == features(ROWS)
    assert "column `ds` holds `1`, which the partition ds=2 would replace" in run(output=f"{FEATURES}/ds=2", status=1)


def test_an_empty_partition_empties_the_output(standin, source, run):
    standin.create("features", FEATURE_COLUMNS, ["ds"]).put(pa.Table.from_pylist(features(3)).to_pydict(), "1")
    source.put(samples(0), "1")
    run()
    assert (written(standin, "1"), standin.seen("read"), standin.seen("write")) == ([], [], [])


def test_an_existing_table_may_be_wider_and_in_another_order(standin, source, run):
    standin.create("features", {"cost": "double", "city": "bigint", "id": "bigint"}, ["ds"])
    run()
    run()
    assert (written(standin, "1"), statements(standin)) == (features(ROWS), [])


def test_a_table_that_does_not_fit_is_refused_or_dropped(standin, source, run):
    standin.create("features", {"id": "int", "city": "bigint", "old": "string"}, ["ds"])
    said = run(status=1)
    assert "`id` is int in the table but BIGINT in the output" in said
    assert "`old` is in the table but not" in said and "`cost` is in the output but not" in said
    assert {request.side for request in standin.requests} == {"service"}

    standin.inject("read", faults.refuse(403, "NoPermission"))
    run("--force-delete-output-table", status=1)
    assert statements(standin) == []
    run("--force-delete-output-table")
    assert (standin.table("features").columns, written(standin, "1")) == (FEATURE_COLUMNS, features(ROWS))


@pytest.mark.parametrize("last_row, cause", [("3,abc,cheap,2", "cheap"), ("3,abc,1,7", "holds `7`")])
def test_no_table_is_dropped_for_a_run_that_its_last_row_would_stop(standin, run, tmp_path, last_row, cause):
    standin.create("features", {"old": "string"}, ["ds"]).put({"old": ["kept"]}, "0")
    for day, rows in [(1, "1,abc,1,1"), (2, f"2,abc,1,2\n{last_row}")]:
        (tmp_path / f"in/ds={day}").mkdir(parents=True)
        (tmp_path / f"in/ds={day}/rows.csv").write_text(f"id,city,price,ds\n{rows}\n")
    said = run("--force-delete-output-table", input="in", config=CONFIG | {"reserves": ["ds"]}, status=1)
    assert cause in said
    assert (written(standin, "0"), statements(standin)) == ([{"old": "kept"}], [])


def test_the_input_is_never_the_output(standin, source, run):
    said = run("--force-delete-output-table", output="odps://PROJ/tables/default.Samples/ds=2", status=1)
    assert "this table is the input" in said and not standin.requests


def test_backfills_that_start_together_share_one_new_table(standin, source, run):
    days, all_looked = range(8), threading.Barrier(8)
    for day in days:
        source.put(samples(10, day), str(day))

    def lose(request, serve):
        """The loser of a race can fail despite IF NOT EXISTS."""
        request.body = request.body.replace(b"IF NOT EXISTS ", b"")
        all_looked.wait(60)
        return serve()

    standin.inject("submit", *[lose] * 8)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda day: run("--partition", f"ds={day}"), days))
    assert sum(bool(instance.error) for instance in standin.instances.values()) == 7
    assert [written(standin, str(day)) for day in days] == [features(10, day) for day in days]


def test_schemas_are_spelled_for_each_interface(standin, run):
    standin.create("samples", SAMPLE_COLUMNS, schema="raw").put(samples(4))
    run(input="odps://proj/tables/raw.samples", output="odps://proj/tables/made.features")
    assert standin.table("features", "made").rows().to_pylist() == features(4)


def test_a_disputed_type_matters_only_if_it_is_needed(standin, run):
    standin.create("samples", SAMPLE_COLUMNS | {"unused": "decimal"}).put(samples(4) | {"unused": [None] * 4})
    said = run(config=CONFIG | {"reserves": ["unused"]}, status=1)
    assert "column `unused` is decimal" in said and statements(standin) == []
    run(config=CONFIG)
    assert written(standin) == features(4)


def test_the_service_judges_its_own_limits(standin, source, run):
    many = [CONFIG["features"][1] | {"feature_name": f"f{n}"} for n in range(1201)]
    assert "the number of columns exceeds 1200" in run(config={"features": many}, status=1)


@pytest.mark.parametrize(
    "flags, places, message",
    [
        (["--partition", "ds=2"], {}, f"{SAMPLES}: no partition ds=2; the table has ds=1"),
        ([], {"input": f"{SAMPLES}/ds=2"}, f"{SAMPLES}: no partition ds=2; the table has ds=1"),
        ([], {"input": f"{SAMPLES}/hh=2"}, "partitioned by `ds`, so `hh` cannot be given"),
        ([], {"input": f"{SAMPLES}_not"}, f"{SAMPLES}_not: NoSuchObject: Table not found"),
        ([], {"output": f"{FEATURES}/ds=1');"}, "a partition value cannot be empty or hold a quote"),
        ([], {"output": "odps://proj/features"}, "expected odps://PROJECT/tables/"),
        (["--resume"], {"output": "out"}, "--resume needs files on both sides"),
    ],
)
def test_mistakes_are_named(standin, source, run, flags, places, message):
    assert message in run(*flags, **places, status=1)
    assert statements(standin) == []


def test_a_bad_value_is_placed(standin, run):
    prices = ["1"] * 2500 + ["cheap"] + ["1"] * 499
    standin.create("samples", SAMPLE_COLUMNS | {"price": "string"}, ["ds"]).put(samples(ROWS) | {"price": prices}, "1")
    assert f"{SAMPLES}/ds=1, row 2501, column `price`" in run(status=1)
    assert not standin.seen("commit")
