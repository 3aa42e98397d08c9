"""`featgen.maxframe` with the real package, in an environment of its own. Nothing is submitted."""

import json

import pyarrow.parquet as pq
import pytest

from .support import CLICKS, CONFIG, ROOT, feature, run_python

PYTHON = ROOT / ".venv-maxframe/bin/python"
pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="`make test` installs MaxFrame")

# Only the service can read a whole graph back, so the function's own buffers cross, in a file.
CLIENT = """
    import json, pickle, sys
    import maxframe.dataframe as md, pyarrow.parquet as pq
    from maxframe import options
    from maxframe.io.odpsio.schema import arrow_table_to_pandas_dataframe, pandas_to_odps_schema
    from maxframe.serialization import serialize
    from maxframe.udf import with_image_options, with_python_requirements
    import featgen.maxframe

    config = json.loads(sys.argv[1])
    frame = md.DataFrame(arrow_table_to_pandas_dataframe(pq.ParquetFile(sys.argv[2]).read()))
    options.sql.settings = {"odps.session.image": "mine", "odps.sql.job.max.time.hours": 72}
    wheel = with_python_requirements("featgen.whl")
    result = featgen.maxframe.transform(frame, config, batch_rows=64, decorators=[wheel])
    flags = [options.sql.settings]
    for decorators in [], [with_image_options(image_name="other")]:
        options.sql.settings = {}
        featgen.maxframe.transform(frame, config, decorators=decorators)
        flags.append(options.sql.settings)
    assert result.op.func.pythonpacks[0].requirements[0] == "featgen.whl"
    function = [bytes(buffer) for buffer in serialize(result.op.func.func)[1]]
    assert function[0] in map(bytes, serialize(result.build_graph(tile=False))[1])
    with open("function", "wb") as file:
        pickle.dump((function, list(result.inputs[0].dtypes.index), result.dtypes), file)
    columns = pandas_to_odps_schema(result, ignore_index=True)[0].columns
    print(json.dumps([flags, {column.name: str(column.type) for column in columns}]))
"""
WORKER = """
    import json, pickle, sys
    import pyarrow as pa, pyarrow.parquet as pq
    from maxframe.io.odpsio.schema import arrow_table_to_pandas_dataframe
    from maxframe.serialization.core import unpickle_buffers

    with open("function", "rb") as file:
        function, names, dtypes = pickle.load(file)
    clicks = pq.ParquetFile(sys.argv[1]).read()
    chunk = arrow_table_to_pandas_dataframe(clicks)[names][1:]
    chunk["brand_clicks"] = [pairs and dict(pairs) for pairs in clicks["brand_clicks"][1:].to_pylist()]
    chunk["age"] = chunk["age"].astype(float)
    features = unpickle_buffers(function)(chunk)
    assert features.index.equals(chunk.index)
    assert features.dtypes.drop("weights").equals(dtypes.drop("weights"))
    rows = pa.Table.from_pandas(features.drop(columns="weights"), preserve_index=False).to_pylist()
    print(json.dumps([{**row, "weights": weights} for row, weights in zip(rows, features["weights"])]))
"""


def test_the_graph_builds_and_its_function_runs_elsewhere(featgen, tmp_path):
    features = json.loads(CONFIG.read_text())
    features["features"] += [feature("weights", expression="user:brand_clicks", weighted=True), feature("age")]
    (tmp_path / "fg.json").write_text(json.dumps(features))
    featgen("run", "--config", "fg.json", "--input", CLICKS, "--output", "expected.parquet")
    expected = pq.read_table(tmp_path / "expected.parquet")

    home = {"python": PYTHON, "cwd": tmp_path, "env": {"HOME": str(tmp_path)}}
    (users, default, with_image), types = json.loads(run_python(CLIENT, json.dumps(features), CLICKS, **home))
    assert with_image == {"odps.isolation.session.enable": "true", "odps.sql.type.system.odps2": "true"}
    assert default == with_image | {"odps.session.image": "common"}
    assert users == with_image | {
        "odps.session.image": "mine",
        "odps.sql.job.max.time.hours": 72,
        "odps.sql.executionengine.batch.rowcount": 64,
    }
    assert list(types) == expected.column_names
    assert [types[name] for name in ("user", "tags", "weights")] == ["BIGINT", "ARRAY<STRING>", "MAP<STRING,FLOAT>"]
    assert json.loads(run_python(WORKER, CLICKS, **home)) == expected[1:].to_pylist(maps_as_pydicts="strict")
