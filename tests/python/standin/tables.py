"""Tables in memory. Their Arrow layout is PyODPS's own, so that it does not come from featgen."""

import re
from dataclasses import dataclass, field

import pyarrow as pa
from odps.tunnel.io.types import odps_type_to_arrow_type
from odps.types import validate_data_type


def arrow_type(declared):
    if declared == "json":  # PyODPS has no mapping; the Java and Go clients have this one
        return pa.string()
    if whole := re.fullmatch(r"decimal\((\d+),0\)", declared):  # PyODPS reads a scale of 0 as 18
        return pa.decimal128(int(whole[1]), 0)
    return odps_type_to_arrow_type(validate_data_type(declared))


@dataclass
class Table:
    columns: dict  # lower-case name to type, in order
    partition_keys: dict = field(default_factory=dict)
    lifecycle: int | None = None
    partitions: dict = field(default_factory=dict)  # a tuple of values to a pyarrow table

    def __post_init__(self):
        if not self.partition_keys:
            self.partitions[()] = self.schema.empty_table()

    @property
    def schema(self):
        return pa.schema([(name, arrow_type(declared)) for name, declared in self.columns.items()])

    def put(self, rows, *partition):
        """Replaces a partition by a pyarrow table or a dict of columns."""
        self.partitions[partition] = pa.table(rows, schema=self.schema)
        return self

    def rows(self, *partition):
        return self.partitions[partition]

    def describe(self):
        def listed(columns):
            return [{"name": name, "type": kind, "comment": "", "isNullable": True} for name, kind in columns.items()]

        return {"columns": listed(self.columns), "partitionKeys": listed(self.partition_keys)}


def table_key(project, schema, table):
    return project.lower(), (schema or "default").lower(), table.lower()
