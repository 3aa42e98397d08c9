"""`featgen.Pipeline` on Python's own values."""

import gc
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from featgen import Error, Pipeline

from .support import CLICKS, CONFIG, config, feature, run_python

TEXT = Pipeline(config(feature("a", value_type="string", value_dimension=0)))
CLICK_TYPES = {
    "age": "int",
    "brand_clicks": "map<string,float>",
    "recent_items": "array<bigint>",
    "recent_prices": "ARRAY<DOUBLE>",
    "tags": "array<string>",
    **dict.fromkeys(["clicked", "item_id"], "bigint"),
    **dict.fromkeys(["price", "list_price"], "double"),
}


def types_of(clicks):
    return {name: CLICK_TYPES.get(name, "string") for name in clicks.column_names}


def test_columns_and_rows_give_the_commands_result(clicks, expected):
    pipeline, types = Pipeline(CONFIG), types_of(clicks)
    assert pipeline.transform(clicks.to_pydict(maps_as_pydicts="strict")) == expected.to_pydict()
    assert pipeline.transform_values(clicks.to_pydict(), types) == expected.to_pydict()
    rows = [list(row.values()) for row in clicks.to_pylist()]
    assert pipeline.transform_rows(rows, types) == [tuple(row.values()) for row in expected.to_pylist()]
    assert pipeline.transform_rows([], types) == []
    assert gc.isenabled()
    output = pipeline.output_types(types)
    assert list(output) == expected.column_names
    assert [output[name] for name in ("clicked", "log_price", "tags")] == ["bigint", "FLOAT", "ARRAY<STRING>"]
    assert set(types) - set(pipeline.input_columns(types)) == {"item_id"}


@pytest.mark.parametrize(
    "declared, kind, value",
    [
        ("boolean", pa.bool_(), True),
        ("tinyint", pa.int8(), -128),
        ("bigint", pa.int64(), 2**63 - 1),
        ("float", pa.float32(), 0.1),
        ("double", pa.float64(), 3),
        ("string", pa.string(), "连衣裙\x1d😀"),
        ("binary", pa.binary(), b"abc"),
        ("date", pa.date32(), date(1969, 7, 20)),
        ("datetime", pa.timestamp("ms", "UTC"), datetime(1969, 7, 20, 20, 17, 0, 500000, UTC)),
        ("timestamp_ntz", pa.timestamp("ns"), datetime(2024, 9, 30, 8, 0, 1)),
        ("decimal(12,3)", pa.decimal128(12, 3), Decimal("-1.250")),
        ("array<array<smallint>>", pa.list_(pa.list_(pa.int16())), [[1, None], None, (2,)]),
    ],
)
def test_a_declared_type_reads_as_arrows(declared, kind, value):
    values = [None, value, None]
    through_arrow = TEXT.transform(pa.table({"a": pa.array(values, kind)})).to_pydict()
    assert through_arrow["a"][1]
    assert TEXT.transform_values({"a": values}, {"a": declared}) == through_arrow


def test_reserves_of_any_type_are_the_objects_that_came():
    pipeline, kept = Pipeline(config(feature("a", weighted=True), reserves=["b"])), object()
    types = {"unread": "interval", "b": "decimal", "a": "map<string,float>"}
    assert pipeline.transform_rows([(1, kept, {"x": 0.5})], types) == [(kept, {"x": 0.5})]
    assert pipeline.output_types(types) == {"b": "decimal", "a": "MAP<STRING,FLOAT>"}


def test_arrays_stand_for_lists():
    assert TEXT.transform({"a": np.array([1, 2])}) == TEXT.transform({"a": pa.array([1, 2])}) == {"a": [["1"], ["2"]]}


@pytest.mark.parametrize(
    "values, declared, message",
    [
        (["x", 1], "string", "row 2, column `a`: the value does not fit STRING: found int"),
        (["x", 1], None, "row 2, column `a`: the value does not fit STRING: found int"),
        ([1, 2.5], "bigint", "row 2, column `a`: the value does not fit BIGINT"),
        ([2**63], None, "row 1, column `a`: the value does not fit BIGINT"),
        ([2**53 + 1, float("nan")], None, "row 2, column `a`: the value does not fit BIGINT"),
        ([[1], [], None, [2, "x"]], "array<int>", "row 4, column `a`: the value does not fit ARRAY<INT>"),
        (["ab"], "array<string>", "row 1, .* found str"),
        (["\ud800"], "string", "row 1, .* surrogates"),
        ([1], "bigin", "column `a`: `bigin` is no type"),
    ],
)
def test_a_value_that_does_not_fit_names_its_place(values, declared, message):
    with pytest.raises(Error, match=message):
        TEXT.transform_values({"a": values}, declared and {"a": declared})


def test_lengths_must_agree():
    with pytest.raises(Error, match="`a` has 1 rows, but `b` has 2"):
        Pipeline(config(feature("a"), feature("b"))).transform({"a": [1], "b": [1, 2]})
    with pytest.raises(Error, match="row 2 has 2 values for 1 columns"):
        TEXT.transform_rows([("x",), ("x", "y")], {"a": "string"})
    with pytest.raises(TypeError, match="must be a list, not str"):
        TEXT.transform({"a": "xy"})


def test_python_37_needs_no_other_package(python37, clicks, expected):
    code = """
        import json, sys, featgen, pyfg
        path, rows, types = sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])
        print(json.dumps(featgen.Pipeline.from_file(path, threads=1).transform_rows(rows, types)))
    """
    rows = [list(row.values()) for row in clicks.to_pylist(maps_as_pydicts="strict")]
    printed = run_python(code, CONFIG, json.dumps(rows), json.dumps(types_of(clicks)), python=python37, flags=["-S"])
    assert json.loads(printed) == [list(row.values()) for row in expected.to_pylist()]


def test_python_37_with_pyarrow_12(python37, expected, tmp_path):
    code = """
        import sys, featgen, pyfg, pyarrow.parquet as pq
        pipeline = featgen.Pipeline(sys.argv[1])
        clicks, expected = [pq.ParquetFile(path).read() for path in sys.argv[2:]]
        assert not hasattr(clicks, "__arrow_c_stream__")
        assert pipeline.transform(clicks).to_pydict() == expected.to_pydict()
        assert pipeline.transform(clicks.to_batches()[0][1:]).to_pydict() == expected[1:].to_pydict()
        frame = pipeline.transform(clicks.to_pandas().assign(brand_clicks=""))
        assert frame["user"].tolist() == expected["user"].to_pylist()
        outputs, status = pyfg.FgArrowHandler(pipeline.config, 1).process_arrow(dict(zip(clicks.schema.names, clicks)))
        print(outputs["user"].np_values.tolist())
    """
    printed = run_python(code, CONFIG, CLICKS, tmp_path / "expected.parquet", python=python37)
    assert json.loads(printed) == expected["user"].drop_null().to_pylist()
