"""A table of every type that the tunnel carries, and PyODPS's way of moving rows."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
from odps import options
from odps.tunnel import CompressOption, TableTunnel
from standin.tables import Table

options.local_timezone = False  # PyODPS would otherwise shift times by this machine's zone

EVERY_TYPE = {
    "flag": ("boolean", True, False),
    "tiny": ("tinyint", -128, 127),
    "small": ("smallint", -32768, 1),
    "medium": ("int", -(2**31), 2),
    "order": ("bigint", -(2**63), 2**63 - 1),
    "single": ("float", 0.1, float("inf")),
    "wide": ("double", 0.1, -1e300),
    "名称": ("string", "连衣裙\x1d'\"", ""),
    "code": ("varchar(8)", "abc", "12345678"),
    "raw": ("binary", b"\xff\x00", b""),
    "day": ("date", date(2024, 9, 30), date(1969, 1, 1)),
    "moment": ("datetime", datetime(2024, 9, 30, 8, 0, 0, 123000), datetime(1960, 1, 1)),
    "instant": ("timestamp", datetime(2024, 9, 30, 8, 0, 0, 123456), datetime(1960, 1, 1)),
    "wall": ("timestamp_ntz", datetime(2024, 9, 30, 8, 0, 0, 123456), datetime(1960, 1, 1)),
    "price": ("decimal(12,3)", Decimal("123456789.125"), Decimal("-0.001")),
    "tags": ("array<string>", ["a", None, "b"], []),
    "grid": ("array<array<bigint>>", [[1, None], None, []], [[2]]),
    "scores": ("map<string,array<float>>", [("a", [0.5]), ("b", None)], []),
    "point": ("struct<`x`:double,`labels`:map<bigint,string>>", {"x": 1.5, "labels": [(1, "a")]}, {"x": None}),
}
COLUMNS = {name: declared for name, (declared, *_) in EVERY_TYPE.items()}
COMPRESSIONS = [None, "zlib", "lz4"]


def every_type(repeats=1):
    columns = {name: [first, None, second] * repeats for name, (_, first, second) in EVERY_TYPE.items()}
    return pa.table(columns, schema=Table(COLUMNS).schema)


def compress_option(compression):
    return CompressOption(compression) if compression else None


def pyodps_write(o, table, rows, partition=None, compression=None):
    settings = {"overwrite": True, "create_partition": bool(partition), "compress_option": compress_option(compression)}
    session = TableTunnel(o).create_upload_session(table, partition_spec=partition, **settings)
    with session.open_arrow_writer(0, compress=bool(compression)) as writer:
        writer.write(rows)
    session.commit([0])


def pyodps_read(o, table, partition=None, compression=None):
    settings = {"async_mode": False, "compress_option": compress_option(compression)}
    session = TableTunnel(o).create_download_session(table, partition_spec=partition, **settings)
    with session.open_arrow_reader(0, session.count, compress=bool(compression)) as reader:
        return reader.read()


SAMPLES, FEATURES = "odps://proj/tables/samples", "odps://proj/tables/features"
ROWS = 3000
SAMPLE_COLUMNS = {"id": "bigint", "unused": "string", "city": "string", "price": "double"}
FEATURE_COLUMNS = {"id": "bigint", "city": "bigint", "cost": "float"}
CONFIG = {
    "features": [
        {
            "feature_name": "city",
            "feature_type": "id_feature",
            "expression": "user:city",
            "hash_bucket_size": 100,
            "value_dimension": 1,
        },
        {"feature_name": "cost", "feature_type": "raw_feature", "expression": "item:price"},
    ],
    "reserves": ["id"],
}


def samples(count, first=0):
    ids = range(first, first + count)
    cities, prices = [["abc", "1"][i % 2] for i in ids], [i / 2 for i in ids]
    return {"id": ids, "unused": ["x"] * count, "city": cities, "price": prices}


def features(count, first=0):
    """What CONFIG makes of `samples`. PyFG puts "abc" and "1" in buckets 33 and 95."""
    return [{"id": i, "city": [33, 95][i % 2], "cost": i / 2} for i in range(first, first + count)]
