"""Feature generation as a SQL job on MaxCompute, submitted through PyODPS."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import featgen
from featgen._config import flag

from ._odps import function, partitions, sql
from ._odps.project import Project, ensure, say

__all__ = ["FgTask"]

_SETTINGS = {
    "odps.sql.python.version": "cp37",
    "odps.isolation.session.enable": "true",
    "odps.pypy.enabled": "false",
    "odps.sql.type.system.odps2": "true",
    "odps.sql.decimal.odps2": "true",
}
_SCHEMAS = {"odps.namespace.schema": "true", "odps.sql.allow.namespace.schema": "true"}


class FgTask:
    """Computes the features of a partition of `input_table` into the same partition of `output_table`.

    Args:
        input_table: `TABLE`, or a dotted name as PyODPS reads it.
        output_table: The same. It is created if it is absent.
        fg_json_file: The name of the config's resource. The files that it names are resources too.
        partition_value: `20240930`, `ds=20240930` or `ds=20240930/hh=02`. `None` is the whole table.
        schema: The schema of the tables, the resources and the function.
        batch_size: The rows that a worker computes at a time.
        memory: Each worker's memory, in MB.
        force_delete_output_table: Drops the output table, with all its partitions, and creates it again.
        force_update_resource: Changes nothing: whatever has changed is always uploaded, under a new name.
        output_merged_str: Writes all features as one string column.
        debug: Prints the config, the UDTF and the SQL.
        sql_setting: MaxCompute's flags, which override featgen's.
        fg_setting: featgen's settings, which override the config's.
        wheel: The path of the manylinux2014 wheel for the workers, if the installed build is another.
    """

    def __init__(
        self,
        input_table: str | None = None,
        output_table: str | None = None,
        fg_json_file: str | None = None,
        partition_value: str | int | None = None,
        schema: str | None = None,
        batch_size: int = 128,
        memory: int = 1024,
        force_delete_output_table: bool = False,
        force_update_resource: bool = False,
        output_merged_str: bool = False,
        debug: bool = False,
        sql_setting: Mapping[str, object] | None = None,
        fg_setting: Mapping[str, object] | None = None,
        *,
        wheel: str | Path | None = None,
    ) -> None:
        if not (input_table and output_table and fg_json_file):
            raise featgen.Error("FgTask needs input_table, output_table and fg_json_file")
        self.input_table, self.output_table, self.fg_json_file = input_table, output_table, fg_json_file
        self.partition_value = None if partition_value is None else str(partition_value)
        self.schema = schema
        self.batch_size, self.memory = _count("batch_size", batch_size), _count("memory", memory)
        self.force_delete_output_table = flag("force_delete_output_table", force_delete_output_table)
        self.force_update_resource = flag("force_update_resource", force_update_resource)
        self.output_merged_str, self.debug = flag("output_merged_str", output_merged_str), flag("debug", debug)
        self.sql_setting = {key: _text(value) for key, value in (sql_setting or {}).items()}
        self.fg_setting = {key: _text(value) for key, value in (fg_setting or {}).items()}
        self.wheel = None if wheel is None else Path(wheel)

    def add_sql_setting(self, key: str, value: object) -> None:
        """Sets one of MaxCompute's flags, such as `odps.stage.mapper.split.size`."""
        self.sql_setting[key] = _text(value)

    def add_fg_setting(self, key: str, value: object) -> None:
        """Sets one of featgen's settings, such as `USE_FARM_HASH_TO_BUCKETIZE`."""
        self.fg_setting[key] = _text(value)

    def create_output_table(self, o: Any) -> None:
        """Creates the output table, the resources and the function. The input's partition need not exist yet."""
        job = _Job(self, o)
        job.register()
        job.create_table()

    def run(self, o: Any) -> Any:
        """Runs the job to its end, and returns its PyODPS instance."""
        job = _Job(self, o)
        partition = partitions.with_key(job.partition, job.source, job.stored)
        partitions.check_present(partition, job.source, job.stored)
        name = job.register()
        job.create_table()
        instance = job.execute(job.insert(name, partition))
        say(f"wrote {job.target.name}")
        return instance

    def script(self, o: Any) -> str:
        """The job as an ODPS Script. This uploads the resources and registers the function, but runs no SQL."""
        job = _Job(self, o)
        settings, partition = sql.assignments(job.settings), partitions.with_key(job.partition, job.source, job.stored)
        dropping = [sql.drop(job.target)] if self.force_delete_output_table else []
        return "\n".join([*settings, *dropping, job.definition, job.insert(job.register(), partition), ""])


class _Job:
    """A task, checked against the project before anything there is changed."""

    def __init__(self, task: FgTask, o: Any) -> None:
        self.task, self.project = task, Project(o, task.schema)
        self.stored = self.project.table(task.input_table)
        names = [self.stored.full_table_name, self.project.table(task.output_table).full_table_name]
        self.settings = {**_SETTINGS, "odps.stage.mapper.mem": str(task.memory)}
        if any(name.count(".") > 1 for name in names) or task.sql_setting.get("odps.namespace.schema") == "true":
            # `a.b` would now be a schema and a table.
            names = [name if name.count(".") > 1 else name.replace(".", ".default.") for name in names]
            self.settings.update({**_SCHEMAS, "odps.default.schema": self.project.schema or "default"})
        if names[0].lower() == names[1].lower():
            raise featgen.Error(f"{names[1]} is the input; choose another output")
        self.source = _described(names[0], self.stored)
        self.partition = partitions.parse(task.partition_value, self.source)
        if self.source.keys and not self.partition:
            self.settings["odps.sql.allow.fullscan"] = "true"
        self.settings.update(task.sql_setting)

        self.pipeline, reserves = self.load()
        keys = dict.fromkeys(self.source.keys, "string")
        self.inputs, self.outputs = self.bind({**self.source.columns, **keys}, reserves)
        columns = {name: kind for name, kind in self.outputs.items() if name not in keys}
        self.target = self.wanted = sql.Table(names[1], columns, keys)
        self.definition = sql.create(self.wanted)
        if not task.force_delete_output_table and self.project.has_table(task.output_table):
            self.compare()

    def load(self) -> tuple[featgen.Pipeline, list[str]]:
        """The pipeline, and the names of its reserves."""
        config, files = function.read_config(self.project, self.task.fg_json_file)
        given = config.get("reserves") or []
        reserves = list(given) if isinstance(given, list) else [given]
        if len(self.partition) < len(self.source.keys):
            # Each row must tell which partition it came from.
            reserves += [key for key in self.source.keys if key not in (str(name).lower() for name in reserves)]
        pipeline = featgen.Pipeline(
            {**config, "reserves": reserves},
            files=files,
            threads=1,
            settings=self.task.fg_setting,
            output_merged_str=self.task.output_merged_str,
        )
        return pipeline, [str(name).lower() for name in reserves]

    def bind(self, columns: sql.Columns, reserves: list[str]) -> tuple[sql.Columns, sql.Columns]:
        """The function's arguments and its results."""
        # With no argument the function would not be called for each row.
        inputs = {name: columns[name] for name in self.pipeline.input_columns(columns) or list(columns)[:1]}
        outputs: sql.Columns = {}
        for spelled, kind in self.pipeline.output_types(inputs).items():
            name = spelled.lower()
            if name in outputs or (name in self.source.keys and name not in reserves):
                raise featgen.Error(f"the output would have two columns named `{name}`; MaxCompute ignores case")
            outputs[name] = columns[name] if name in reserves else sql.plain(kind)
        return inputs, outputs

    def compare(self) -> None:
        self.target = _described(self.wanted.name, self.project.table(self.task.output_table))
        sql.check_fit(self.target, self.wanted)

    def register(self) -> str:
        return function.register(
            self.project,
            self.pipeline,
            merged=self.task.output_merged_str,
            inputs=self.inputs,
            outputs=map(sql.carrier, self.outputs.values()),
            batch_size=self.task.batch_size,
            wheel=self.task.wheel,
            debug=self.task.debug,
        )

    def create_table(self) -> None:
        if self.task.force_delete_output_table:
            self.execute(sql.drop(self.wanted))
        ensure(lambda: self.project.has_table(self.task.output_table), lambda: self.execute(self.definition))
        self.compare()  # another task may have made it

    def insert(self, name: str, partition: dict[str, str]) -> str:
        return sql.insert(self.source, self.target, partition, name, self.inputs, self.outputs)

    def execute(self, statement: str) -> Any:
        if self.task.debug:
            say(statement)
        return self.project.execute(statement, self.settings)


def _described(name: str, table: Any) -> sql.Table:
    table.reload()  # PyODPS remembers tables
    columns, keys = (
        {column.name.lower(): sql.plain(column.type.name) for column in part or []}
        for part in (table.table_schema.simple_columns, table.table_schema.partitions)
    )
    return sql.Table(name, columns, keys)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _count(name: str, value: object) -> int:
    """DataWorks gives every parameter as text."""
    text = str(value).strip()
    if not text.isdecimal() or not int(text):
        raise featgen.Error(f"{name} must be a whole number above 0, not {value!r}")
    return int(text)
