"""`FgTask` submits through the real PyODPS, and what it uploads runs in a bare Python 3.7."""

import json
import platform
import subprocess
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from conftest import ROOT
from odps import errors
from odps.config import option_context
from standin import faults

from featgen import ConfigError, Error, __version__
from pyfg import offline_pyfg, run_on_odps
from pyfg._odps import engine, project
from pyfg.run_on_odps import FgTask

from .data import COLUMNS, CONFIG, FEATURE_COLUMNS, ROWS, SAMPLE_COLUMNS, every_type, features, samples

TASK = "samples", "features", "fg.json"
WORDS = {"feature_name": "word", "feature_type": "id_feature", "expression": "user:city", "value_dimension": 1}


@pytest.fixture(scope="session")
def engines():
    """The archives that earlier tests uploaded, as a project would keep them."""
    return {}


@pytest.fixture
def o(standin, source, python37, engines, monkeypatch):
    # The stand-in's workers are this machine.
    monkeypatch.setattr(engine, "NEWEST_GLIBC", int(platform.libc_ver()[1].split(".")[1]))
    standin.worker_python = python37
    standin.resources.update(engines)
    configure(standin, CONFIG)
    yield standin.pyodps()
    engines.update({key: resource for key, resource in standin.resources.items() if resource.kind == "archive"})


def configure(standin, config, schema=None):
    standin.upload("fg.json", json.dumps(config).encode("utf-8-sig"), schema)


def written(standin, *partition):
    return standin.table("features").rows(*partition).to_pylist()


def verbs(standin):
    return [instance.query.split()[0] for instance in standin.instances.values()]


def test_pyfgs_two_scripts_run_in_a_dataworks_node(standin, source, o, monkeypatch, capsys):
    monkeypatch.setenv("SKYNET_ID", "42")
    monkeypatch.setattr(project, "SECONDS_BETWEEN_REPORTS", 0)
    standin.create("features", {"old": "string"})
    standin.polls_while_running = 3
    arguments = *TASK, "20240930"
    creating = run_on_odps.FgTask(*arguments, force_delete_output_table=True, force_update_resource=True)
    creating.create_output_table(o)
    assert (standin.table("features").columns, len(standin.functions)) == (FEATURE_COLUMNS, 1)

    source.put(samples(300, 7), "20240930")
    uploads = len(standin.seen("create_resource"))
    task = run_on_odps.FgTask(*arguments, batch_size=128, force_delete_output_table=False, force_update_resource=False)
    task.add_sql_setting("odps.stage.mapper.split.size", 256)
    instance = standin.instances[task.run(o).id]
    assert written(standin, "20240930") == features(300, 7)
    assert (instance.batches, len(standin.seen("create_resource"))) == ([128, 128], uploads)
    assert verbs(standin) == ["DROP", "CREATE", "INSERT"] and "unused" not in instance.query
    hints = {"SKYNET_ID": "42", "odps.stage.mapper.split.size": "256", "odps.stage.mapper.mem": "1024"}
    assert hints.items() <= instance.settings.items()
    log = capsys.readouterr().out
    assert "/logview/" in log and "1 of 4 workers are done" in log and len(log) < 2000


@pytest.mark.parametrize("merged", [False, True])
def test_the_result_is_the_commands(standin, o, run, tmp_path, monkeypatch, merged):
    kinds = {"feature_type": "raw_feature", "feature_name": "Count", "expression": "item:medium", "value_type": "int32"}
    config = {
        "features": [
            WORDS | {"expression": "user:Code", "vocab_file": "lists/words.txt"},
            WORDS
            | {"feature_name": "hashed", "expression": "user:tags", "hash_bucket_size": 999, "value_dimension": 0},
            WORDS | {"feature_name": "text", "expression": "user:名称", "value_dimension": 0},
            WORDS | {"feature_name": "when", "expression": "context:ds"},
            kinds,
        ],
        "reserves": [*COLUMNS, "extra", "ds"],
    }
    rows = every_type(100).append_column("extra", pa.repeat('{"a":1}', 300))
    standin.create("samples", COLUMNS | {"extra": "json"}, ["ds"]).put(rows, "1")
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/words.txt").write_bytes(b"zero\nabc\n")
    standin.upload("words.txt", b"zero\nabc\n")
    configure(standin, config)
    # The workers have no such variable, so the setting must travel.
    monkeypatch.setenv("USE_FARM_HASH_TO_BUCKETIZE", "true")
    FgTask(*TASK, "ds=1", output_merged_str=merged).run(o)

    flags = ["--fg-setting", "USE_FARM_HASH_TO_BUCKETIZE=true"] + ["--output-merged-str"] * merged
    run(*flags, config=config, output="odps://proj/tables/expected")
    assert standin.table("features") == standin.table("expected")


def test_a_task_is_submitted_from_python_37(standin, o, python37, tmp_path):
    node = f"""
from odps import ODPS
from pyfg import run_on_odps
from pyfg._odps import engine
engine.NEWEST_GLIBC = {engine.NEWEST_GLIBC}
o = ODPS({standin.access_id!r}, {standin.secret!r}, {standin.project!r}, {standin.endpoint!r})
run_on_odps.FgTask("samples", "features", "fg.json", "1").run(o)
"""
    subprocess.run([python37, "-c", node], env={"PYTHONPATH": ROOT / "python", "HOME": tmp_path}, check=True)
    assert written(standin, "1") == features(ROWS)


def test_a_custom_operator_reaches_the_workers(standin, o, tmp_path):
    operators, library = ROOT / "operators", tmp_path / "libgeohash.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", operators, operators / "geohash/geohash.c", "-o", library], check=True
    )
    operator = {"feature_type": "custom_feature", "operator_name": "Geohash", "operator_lib_file": library.name}
    cell = {
        "feature_name": "cell",
        "expression": ["user:lat", "user:lng"],
        "value_type": "string",
        "value_dimension": 1,
    }
    configure(standin, {"features": [operator | cell]})
    standin.create("samples", {"lat": "double", "lng": "double"}).put({"lat": [57.64911], "lng": [10.40744]})
    standin.upload(library.name, library.read_bytes())
    FgTask(*TASK).run(o)
    assert written(standin) == [{"cell": "u4pruy"}]
    standin.upload(library.name, library.read_bytes() + b"\0GLIBC_2.999\0")
    with pytest.raises(Error, match="libgeohash.so cannot run on MaxCompute's workers: it needs glibc 2.999"):
        FgTask(*TASK).run(o)


def test_eight_tasks_at_once_all_succeed(standin, source, o):
    days = range(8)
    for day in days:
        source.put(samples(10, day), str(day))

    def race(step):
        """All have found the thing absent before any makes it."""
        barrier = threading.Barrier(8)

        def fault(request, serve):
            request.body = request.body.replace(b"TABLE IF NOT EXISTS", b"TABLE")
            barrier.wait(60)
            return serve()

        standin.inject(step, *[fault] * 8)

    for step in "create_resource", "create_function", "submit":
        race(step)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda day: FgTask(*TASK, day, force_update_resource=True).run(standin.pyodps()), days))
    assert [written(standin, str(day)) for day in days] == [features(10, day) for day in days]
    assert (len(standin.resources), len(standin.functions), standin.unused_faults()) == (4, 1, {})
    assert "DELETE" not in {request.method for request in standin.requests}


def test_a_script_keeps_its_files_when_the_users_change(standin, source, o):
    FgTask(*TASK).script(o)  # the engine goes whole
    source.put(samples(2), "1")
    configure(standin, {"features": [WORDS | {"vocab_file": "words.txt"}]})
    scripts = []
    for words in b"none\nabc\n1\n", b"none\n1\nabc\n":
        standin.upload("words.txt", words)
        with option_context({"resource_chunk_size": 300}):  # as for a vocabulary above 64 MiB
            scripts.append(FgTask(*TASK, "${bizdate}", sql_setting={"odps.sql.udf.timeout": 60}).script(o))
    assert not standin.instances and "SET odps.sql.udf.timeout=60;" in scripts[0]
    assert any("rOpMerge" in request.query for request in standin.seen("create_resource"))
    results = []
    for script in scripts:
        o.run_sql(script.replace("${bizdate}", "1"), hints={"odps.sql.submit.mode": "script"}).wait_for_success(0.01)
        results.append([row["word"] for row in written(standin, "1")])
    assert results[0] == results[1][::-1] != results[1]


@pytest.mark.parametrize(
    "value, expected",
    [("2", ["a2", "b2"]), ("region=b", ["b2"]), ("DS='2', region='a'", ["a2"]), (None, ["a1", "a2", "b2"])],
)
def test_rows_keep_their_partitions(standin, o, value, expected):
    table, firsts = standin.create("samples", SAMPLE_COLUMNS, ["region", "ds"]), {"a1": 0, "a2": 5, "b2": 10}
    for name, first in firsts.items():
        table.put(samples(5, first), *name)
    FgTask(*TASK, value).run(o)
    found = {"".join(name): rows.to_pylist() for name, rows in standin.table("features").partitions.items()}
    assert found == {name: features(5, firsts[name]) for name in expected}


def test_offline_pyfg_runs_in_a_schema(standin, o):
    standin.create("samples", SAMPLE_COLUMNS, schema="s").put(samples(3))
    configure(standin, CONFIG, "s")
    tables = {"input_table": "samples", "output_table": "features", "fg_json_file": "fg.json", "schema": "s"}
    flags = "set odps.stage.mapper.mem = 4096;\nSET odps.sql.split.dop=2;"
    instance = offline_pyfg.run(o, **tables, partition_value=None, set_sql=flags)
    assert standin.table("features", "s").rows().to_pylist() == features(3)
    assert standin.instances[instance.id].settings["odps.stage.mapper.mem"] == "4096"


def test_an_existing_table_may_be_wider_and_in_another_order(standin, o, capsys):
    standin.create("features", {"cost": "double", "city": "bigint", "id": "bigint"}, ["ds"])
    FgTask(*TASK, 1, batch_size="1000", force_delete_output_table="False", debug=True).run(o)
    assert (written(standin, "1"), verbs(standin)) == (features(ROWS), ["INSERT"])
    log = capsys.readouterr().out
    assert "BATCH_SIZE = 1000" in log and '"hash_bucket_size": 100' in log and "CAST(`cost` AS double)" in log


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"partition_value": "2"}, "proj.`samples` has no partition ds=2"),
        ({"partition_value": ""}, "is not like 20240930"),
        ({"partition_value": "1' OR ''='"}, "is not like 20240930"),
        ({"partition_value": "hh=1"}, "partitioned by `ds`, so `hh` cannot be given"),
        ({"output_table": "PROJ.Samples", "force_delete_output_table": True}, "is the input"),
        ({"output_table": "other"}, "`id` is string in the table but bigint in the output"),
        ({"fg_json_file": "none.json"}, "there is no resource none.json"),
        ({"batch_size": 0}, "batch_size must be a whole number above 0"),
        ({"fg_setting": {"USE_FARM_HASH": True}}, "unknown setting"),
        ({"input_table": None}, "FgTask needs input_table"),
    ],
)
def test_mistakes_are_named_before_anything_changes(standin, o, changes, message):
    standin.create("other", {"id": "string"}, ["ds"])
    arguments = dict(zip(["input_table", "output_table", "fg_json_file"], TASK, strict=True)) | changes
    with pytest.raises(Error) as raised:
        FgTask(**arguments).run(o)
    assert message in str(raised.value)
    assert {request.method for request in standin.requests} <= {"GET"}


def test_files_must_be_resources_with_names_of_their_own(standin, o, capsys):
    configure(standin, {"features": [WORDS | {"vocab_file": "a/words.txt"}]})
    with pytest.raises(ConfigError, match="a/words.txt"):
        FgTask(*TASK, 1).run(o)
    assert "the project has no resource words.txt" in capsys.readouterr().out
    configure(standin, {"features": [WORDS | {"feature_name": d, "vocab_file": f"{d}/words.txt"} for d in "ab"]})
    with pytest.raises(Error, match="a/words.txt and b/words.txt would both be the resource words.txt"):
        FgTask(*TASK, 1).run(o)


def test_a_setting_cannot_add_a_statement_to_a_script(o):
    with pytest.raises(Error, match="cannot be written as a SET statement"):
        FgTask(*TASK, 1, sql_setting={"odps.sql.split.dop": "1; DROP TABLE samples"}).script(o)


def test_a_bad_value_fails_the_job_with_its_message(standin, o):
    standin.create("samples", SAMPLE_COLUMNS | {"price": "string"}, ["ds"]).put(samples(1) | {"price": ["cheap"]}, "1")
    with pytest.raises(errors.ODPSError, match="column `price`: feature `cost`: .*cheap"):
        FgTask(*TASK, 1).run(o)


def test_the_job_outlives_its_link_and_not_ctrl_c(standin, o, monkeypatch):
    def interrupt(instance):
        raise KeyboardInterrupt

    standin.inject("logview_token", faults.refuse(403, "NoPermission"))
    monkeypatch.setattr(project, "watch", interrupt)
    with pytest.raises(KeyboardInterrupt):
        FgTask(*TASK, 1).run(o)
    assert [instance.stopped for instance in standin.instances.values()] == [True]


@pytest.mark.parametrize(
    "module, cause",
    [
        (b"\xcf\xfa\xed\xfe", "it is not built for Linux"),
        (b"\x7fELF" + bytes(14) + b"\x15\x00", "it is not built for x86-64"),
        (b"\x7fELF" + bytes(14) + engine.X86_64 + b"\0GLIBC_2.2.5\0GLIBC_2.999\0", "it needs glibc 2.999"),
    ],
)
def test_a_build_that_the_workers_cannot_load_is_refused(standin, o, tmp_path, module, cause):
    wheel = tmp_path / f"featgen-{__version__}-cp37-abi3-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(engine.MODULE, module)
    with pytest.raises(Error, match=f"cannot run on MaxCompute's workers: {cause}"):
        FgTask(*TASK, 1, force_delete_output_table=True, wheel=wheel).run(o)
    assert {request.method for request in standin.requests} == {"GET"}
