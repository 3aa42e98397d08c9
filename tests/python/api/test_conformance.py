"""The conformance cases, through `featgen.Pipeline` and `pyfg.FgArrowHandler`."""

import json
import math

import numpy as np
import pyarrow as pa
import pytest

import pyfg
from featgen import Error, Pipeline

from .support import ROOT

# Bytes, as `str.splitlines` also breaks at FG's separator.
LINES = [line for path in sorted(ROOT.glob("tests/conformance/*.jsonl")) for line in path.read_bytes().splitlines()]
CASES = {case["name"]: case for case in map(json.loads, LINES) if "assets" not in case}


def arrow_type(text):
    head, _, inner = text.replace(" ", "").removesuffix(">").partition("<")
    if head == "map":
        return pa.map_(*map(arrow_type, inner.split(",", 1)))
    return (
        {"list": pa.list_, "large_list": pa.large_list}[head](arrow_type(inner)) if inner else pa.type_for_alias(head)
    )


def cell(value, kind):
    if value is None:
        return None
    if pa.types.is_map(kind):
        return {cell(key, kind.key_type): cell(item, kind.item_type) for key, item in value}
    if pa.types.is_nested(kind):
        return [cell(item, kind.value_type) for item in value]
    return float(value) if pa.types.is_floating(kind) else value


def array(column):
    """Sliced, so that its buffers do not start at its first row."""
    kind = arrow_type(column["type"])
    values = column["values"][-1:] + column["values"]
    if pa.types.is_map(kind):  # as pairs, since a case may repeat a key
        values = [row and [pair for entry in row for pair in cell([entry], kind).items()] for row in values]
    else:
        values = [cell(value, kind) for value in values]
    return pa.array(values, kind)[len(values) - len(column["values"]) :]


def same(want, got):
    """A null is an empty list, a scalar is a list of one, and a map has no order."""
    if isinstance(got, dict):
        want = sorted(want or [], key=lambda pair: str(pair[0]))
        got = sorted(map(list, got.items()), key=lambda pair: str(pair[0]))
    want, got = ([] if value is None else value for value in (want, got))
    if isinstance(want, list) or isinstance(got, list):
        want, got = (value if isinstance(value, list) else [value] for value in (want, got))
        return len(want) == len(got) and all(map(same, want, got))
    if isinstance(want, float) or isinstance(got, float):
        want = float(want)
        return math.isclose(want, got, rel_tol=1e-5, abs_tol=1e-5) or (math.isnan(want) and math.isnan(got))
    return want == got


def pipeline(case):
    modes = {key: case[key] for key in ("bucketize", "bucketize_only", "settings") if key in case}
    return Pipeline(case["config"], **modes)


def through_arrow(case, table):
    return pipeline(case).transform(table).to_pydict(maps_as_pydicts="strict")


def through_values(case, table):
    types = {field.name: sql_type(field.type) for field in table.schema}
    return pipeline(case).transform_values(table.to_pydict(), types)


def sql_type(kind):
    if pa.types.is_map(kind):
        return f"map<{sql_type(kind.key_type)},{sql_type(kind.item_type)}>"
    if pa.types.is_nested(kind):
        return f"array<{sql_type(kind.value_type)}>"
    names = {"int32": "int", "int64": "bigint", "bool": "boolean", "null": "string", "large_string": "string"}
    return names.get(str(kind), str(kind))


def through_handler(case, table):
    settings = case["config"].get("settings", {}) | case.get("settings", {})
    handler = pyfg.FgArrowHandler(case["config"] | {"settings": settings}, 1, case.get("bucketize_only", False))
    outputs, status = handler.process_arrow({name: table[name].chunk(0) for name in table.column_names})
    if not status.ok():
        raise Error(status.message())
    schema = pipeline(case).output_schema(table.schema)
    reserves = {name: table[name].to_pylist() for name in schema.names if name not in outputs}
    return reserves | {name: rows_of(result, schema.field(name).type) for name, result in outputs.items()}


def rows_of(result, kind):
    """Puts a result's flat arrays together again."""

    def cut(values, lengths):
        assert lengths.dtype == np.int32
        assert lengths.sum() == len(values)
        return [values[end - length : end] for end, length in zip(lengths.cumsum(), lengths)]

    cells = cut(result.np_values.tolist(), result.np_key_lengths)
    if "map" in str(kind):
        cells = [dict(zip(*pair)) for pair in zip(cells, cut(result.np_weights.tolist(), result.np_key_lengths))]
    is_sequence = not np.array_equal(result.np_lengths, result.np_key_lengths)
    return cut(cells, result.np_lengths) if is_sequence else cells


def replays():
    for name, case in CASES.items():
        yield pytest.param(case, through_arrow, id=f"{name}-arrow")
        yield pytest.param(case, through_values, id=f"{name}-values")
        # PyFG's handler has no way to leave out the binning, and does not look at reserves.
        if case.get("bucketize", True) and not ("error" in case and "reserves" in case["config"]):
            yield pytest.param(case, through_handler, id=f"{name}-handler")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case, through", list(replays()))
def test_case(case, through, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in case.get("files", {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    table = pa.table({name: array(column) for name, column in case["input"].items()})
    if "error" in case:
        with pytest.raises(Error) as caught:
            through(case, table)
        assert all(word in str(caught.value) for word in case["error"])
        return
    result = through(case, table)
    for name, rows in case["expect"].items():
        assert len(rows) == len(result[name])
        assert all(map(same, rows, result[name])), f"{name}: expected {rows}, got {result[name]}"


def test_the_cases_are_there():
    assert len(CASES) > 300
