"""The stand-in serves the real PyODPS, and refuses what is wrong."""

import pyarrow as pa
import pytest
from odps import errors
from standin import framing
from standin.protocol import Refusal

from .data import COLUMNS, COMPRESSIONS, every_type, pyodps_read, pyodps_write

MODERN_TYPES = {"odps.sql.type.system.odps2": "true", "odps.sql.decimal.odps2": "true"}


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_pyodps_creates_writes_and_reads(standin, compression):
    o, rows = standin.pyodps(), every_type(700)
    columns = ", ".join(f"`{name}` {declared}" for name, declared in COLUMNS.items())
    o.create_table("t", (columns, "`ds` string"), hints=MODERN_TYPES, lifecycle=3)
    assert (standin.table("t").columns, standin.table("t").lifecycle) == (COLUMNS, 3)
    pyodps_write(o, "t", rows, "ds=1", compression)
    assert standin.table("t").rows("1") == rows
    assert pyodps_read(o, "t", "ds=1", compression) == rows
    assert bool(standin.seen("write")[0].headers["Content-Encoding"]) == bool(compression)


def test_pyodps_lists_partitions_and_drops(standin):
    table, o = standin.create("t", {"a": "bigint"}, ["ds"]), standin.pyodps()
    for day in "12345":
        table.put({"a": []}, day)
    assert [partition.name for partition in o.get_table("t").partitions] == [f"ds='{day}'" for day in "12345"]
    o.delete_table("t")
    assert not o.exist_table("t")


def test_pyodps_sees_a_statement_fail(standin):
    with pytest.raises(errors.ODPSError, match="float is not enabled"):
        standin.pyodps().create_table("t", "`a` float")


def test_signatures_of_both_versions_are_checked(standin):
    standin.create("t", {"a": "bigint"})
    for standin.region, standin.token, version in (None, None, 2), ("cn-test", "dummy_token", 4):
        o = standin.pyodps()
        assert o.exist_table("t")
        assert standin.requests[-1].signature == version
        standin.secret += "_changed"
        with pytest.raises(errors.ODPSError, match="the signature is wrong"):
            o.get_table("t").reload()


def test_a_block_holds_record_batches_and_nothing_else():
    batch = pa.record_batch({"a": [1, 2, 3] * 10})
    message, end_marker = batch.serialize().to_pybytes(), b"\xff" * 4 + bytes(4)
    narrow = batch.cast(pa.schema({"a": pa.int8()})).serialize().to_pybytes()
    assert framing.decode(message * 2, batch.schema) == [batch, batch]
    for payload in batch.schema.serialize().to_pybytes() + message, message + end_marker, message[:-8], narrow:
        with pytest.raises(Refusal, match="MalformedDataStream"):
            framing.decode(payload, batch.schema)
