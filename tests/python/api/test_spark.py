"""`featgen.spark` on a real cluster of two executor processes, which listens on loopback only."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featgen import ConfigError, Pipeline

from .support import CONFIG, GEOHASH, PACKAGES, build_geohash, config, feature, write_config

PARTS = 6


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.skip("Spark needs Java 17 or later")
    import pyspark
    from pyspark.sql import SparkSession

    scratch = tmp_path_factory.mktemp("spark")
    # The cluster keeps its executors' files under its home, which must not be the installed package.
    for part in "bin", "jars", "python":
        (scratch / part).symlink_to(Path(pyspark.__file__).parent / part)
    (scratch / "RELEASE").touch()
    variables = {
        "SPARK_HOME": scratch,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": PACKAGES,
        # Short-lived processes start sooner without the optimising compiler.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.local.dir": scratch / "local",
        "spark.sql.warehouse.dir": scratch / "warehouse",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 16,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "180s",
        "spark.cores.max": 2,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, str(value))
        builder = SparkSession.builder.master("local-cluster[2,1,1024]")
        session = builder.config(map={name: str(value) for name, value in settings.items()}).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def logs(clicks, tmp_path):
    """A table of several files, each too long for one batch."""
    (tmp_path / "logs").mkdir()
    rows = pa.concat_tables([clicks] * 8)
    for part in range(PARTS):
        ids = pa.array(f"{part}-{row:03}" for row in range(len(rows)))
        pq.write_table(rows.set_column(0, "request_id", ids), tmp_path / f"logs/{part}.parquet")
    return tmp_path / "logs"


def transform(*arguments, **options):
    import featgen.spark

    return featgen.spark.transform(*arguments, **options)


def in_order(rows):
    return sorted(rows, key=lambda row: row["request_id"])


def collected(frame):
    return in_order(row.asDict() for row in frame.collect())


def commands_rows(featgen, tmp_path, input, config=CONFIG, *flags):
    featgen("run", "--config", config, "--input", input, "--output", "command.parquet", *flags)
    return in_order(pq.read_table(tmp_path / "command.parquet").to_pylist(maps_as_pydicts="strict"))


def test_mistakes_are_found_before_a_job_starts(spark):
    frame = spark.sql("SELECT 1 AS `a.b`, 'x' AS unread")
    with pytest.raises(ConfigError, match="no column `b`"):
        transform(frame, config(feature("b")))
    with pytest.raises(TypeError, match="threads"):
        transform(frame, Pipeline(config(feature("a.b"))), threads=1)
    result = transform(frame, config(feature("w", expression="user:a.b", weighted=True), reserves=["a.b"]))
    assert result.schema.simpleString() == "struct<a.b:int,w:map<string,float>>"
    assert spark.sparkContext.statusTracker().getJobIdsForGroup() == []
    assert [tuple(row) for row in result.collect()] == [(1, {"1": 1})]


def test_files_libraries_and_settings_reach_the_executors(spark, featgen, logs, tmp_path, monkeypatch):
    home = tmp_path / "config"
    home.mkdir()
    build_geohash(home)
    (home / "brands.txt").write_text("other\norbo\nfernly\n")
    features = [
        feature("brand", vocab_file="brands.txt", default_bucketize_value=0),
        feature("city", hash_bucket_size=1000),
        feature("brand_clicks", weighted=True),
        {**GEOHASH, "expression": ["user:age", "user:clicked"]},
    ]
    path = write_config(home, *features, reserves=["request_id"])
    expected = commands_rows(featgen, tmp_path, logs, path, "--fg-setting", "USE_FARM_HASH_TO_BUCKETIZE=true")
    monkeypatch.setenv("USE_FARM_HASH_TO_BUCKETIZE", "true")
    result = transform(spark.read.parquet(str(logs)), path)
    shutil.rmtree(home)
    assert collected(result) == expected


def test_spark_and_featgen_read_each_others_parquet(spark, featgen, logs, tmp_path):
    expected = commands_rows(featgen, tmp_path, logs)
    assert collected(spark.read.parquet(str(tmp_path / "command.parquet"))) == expected
    by_spark = spark.read.parquet(str(logs)).selectExpr("*", "timestamp'2024-09-30 08:00:01' AS at", "1.50 AS share")
    by_spark.write.partitionBy("category").parquet(str(tmp_path / "by_spark"))
    assert commands_rows(featgen, tmp_path, "by_spark") == expected
    path = write_config(tmp_path, feature("at"), feature("share", "raw_feature"), reserves=["request_id"])
    featgen("run", "--config", path, "--input", "by_spark", "--output", "table", "--compression", "zstd")
    table = spark.read.parquet(str(tmp_path / "table"))
    assert [(row["at"], row["share"]) for row in table.collect()] == [(["2024-09-30 08:00:01"], 1.5)] * len(expected)


def test_the_result_is_the_commands_when_an_executor_is_killed(spark, featgen, logs, tmp_path):
    killed, driver = tmp_path / "killed", spark.sparkContext._gateway.proc.pid

    def kill_once(batches):
        """Ends this task's own executor, after its first batch of features."""
        from pyspark import TaskContext

        def parent(process):
            return int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(process)]))

        for number, batch in enumerate(batches):
            if number == 1 and TaskContext.get().partitionId() == 1 and not killed.exists():
                executor = parent(os.getppid())
                assert parent(executor) == driver
                killed.write_text(str(executor))
                os.kill(executor, signal.SIGKILL)
            yield batch

    result = transform(spark.read.parquet(str(logs)), CONFIG)
    assert collected(result.mapInArrow(kill_once, result.schema)) == commands_rows(featgen, tmp_path, logs)
    with pytest.raises(ProcessLookupError):
        os.kill(int(killed.read_text()), 0)
