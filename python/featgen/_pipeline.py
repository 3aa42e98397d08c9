"""A loaded config, and the forms in which it takes rows."""

from __future__ import annotations

import json
import sys
from typing import Any, Mapping, Sequence

from featgen import _config, _native
from featgen._recent import Recent


class Pipeline:
    """A loaded config with its files. Threads may share it, and it survives `fork` and `pickle`.

    `config` is a dict or a path. Its files are looked for in `files`, which maps names to contents; or else in
    `directory`; or else beside the config, which for a dict is the working directory. `threads` is all cores by
    default, and 1 is the caller's thread alone. The other arguments are the flags of `featgen run`.
    """

    def __init__(
        self,
        config: _config.ConfigSource,
        *,
        directory: _config.Path | None = None,
        files: Mapping[str, bytes] | None = None,
        threads: int | None = None,
        bucketize: bool = True,
        bucketize_only: bool = False,
        output_merged_str: bool = False,
        features: str | Sequence[str] = (),
        settings: Mapping[str, object] | None = None,
    ) -> None:
        loaded = _config.load(config)
        if files is not None:
            loaded = loaded.with_files(dict(files))
        elif directory is not None:
            loaded = loaded.with_directory(directory)
        options = _config.options(threads, bucketize, bucketize_only, output_merged_str, features, settings)
        self._start(loaded, json.dumps(options))
        _config.warn(self.warnings)

    @classmethod
    def from_file(cls, path: _config.Path, **options: Any) -> Pipeline:
        """Loads an fg.json, with the constructor's options."""
        return cls(path, **options)

    def _start(self, config: _native.Config, options: str) -> None:
        self._engine = _native.Engine(config, options)
        self._by_schema: Recent[Any, _native.Plan] = Recent(same=lambda a, b: a.equals(b, check_metadata=True))
        self._by_types: Recent[list[tuple[str, str]], _native.Plan] = Recent()
        self._by_names: Recent[list[str], list[int]] = Recent()

    def __getstate__(self) -> tuple[str, dict[str, bytes], str]:
        return self._engine.config(), self.files, self._engine.options()

    def __setstate__(self, state: tuple[str, dict[str, bytes], str]) -> None:
        config, files, options = state
        self._start(_native.Config(config).with_files(files), options)

    @property
    def config(self) -> dict[str, Any]:
        """A copy of the config."""
        return dict(json.loads(self._engine.config()))

    @property
    def files(self) -> dict[str, bytes]:
        """The contents of every file that was loaded, by its name in the config."""
        return self._engine.files()

    @property
    def settings(self) -> dict[str, str]:
        """Every setting in force, the environment's included."""
        return dict(json.loads(self._engine.options())["settings"])

    @property
    def warnings(self) -> list[str]:
        """What in the config may be unintended."""
        return self._engine.warnings()

    def transform(self, data: Any) -> Any:
        """The reserves and features of every row, in the form in which the rows came.

        That is a pyarrow table or batch, a Polars or pandas frame, or a dict of lists. Anything else that has
        `__arrow_c_stream__` gives a pyarrow table.
        """
        if _is(data, "pyarrow", "Table"):
            return self._transform_table(data)
        if _is(data, "pyarrow", "RecordBatch"):
            plan = self._bind(data.schema)
            return plan.batches([_select(data, plan)], join=True)[0]
        if _is(data, "pyarrow", "RecordBatchReader"):
            return self._transform_table(data.read_all())
        if _is(data, "pandas", "DataFrame"):
            return self._transform_pandas(data)
        if _is(data, "polars", "DataFrame"):
            return sys.modules["polars"].DataFrame(self._engine.transform_stream(data))
        if hasattr(data, "__arrow_c_stream__"):
            import pyarrow

            return pyarrow.table(self._engine.transform_stream(data))
        if isinstance(data, Mapping):
            return self.transform_values(data)
        raise TypeError(f"expected a table, a data frame, an Arrow stream or a dict, found {type(data).__name__}")

    def output_schema(self, schema: Any) -> Any:
        """The pyarrow schema that `transform` gives for a pyarrow schema, or for anything that converts to one."""
        import pyarrow

        return self._bind(schema if isinstance(schema, pyarrow.Schema) else pyarrow.schema(schema)).output_schema()

    def input_columns(self, names: Sequence[str] | Mapping[str, object]) -> list[str]:
        """Those of an input's columns that are read, in its order."""
        names = list(names)
        return [names[at] for at in self._inputs(names)]

    def transform_values(
        self, columns: Mapping[str, Sequence[Any]], types: Mapping[str, str] | None = None
    ) -> dict[str, list[Any]]:
        """From lists of Python's own values to lists, with no need of pyarrow or NumPy.

        `types` gives each column's SQL type, such as `bigint` or `array<string>`. Without it the values decide.
        """
        read = {name: _as_list(name, columns[name]) for name in self.input_columns(columns)}
        first = next(iter(read or columns), None)
        rows = 0 if first is None else len(columns[first])
        for name, values in read.items():
            if len(values) != rows:
                raise _native.Error(f"the column `{first}` has {rows} rows, but `{name}` has {len(values)}")
            if types is not None and name not in types:
                raise _native.Error(f"the column `{name}` is not among the types given")
        if types is None:
            plan = self._engine.bind_values(list(read.items()))
        else:
            plan = self._bind_types({name: types[name] for name in read})
        return dict(zip(plan.output_names(), plan.columns(list(read.values()), rows)))

    def transform_rows(self, rows: Sequence[Sequence[Any]], types: Mapping[str, str]) -> list[tuple[Any, ...]]:
        """From rows that have a value for each of `types`, in its order, to rows in the order of `output_types`."""
        return self._bind_types(types).rows(rows)

    def output_types(self, types: Mapping[str, str]) -> dict[str, str]:
        """The output's columns and their SQL types, for an input with these."""
        plan, declared = self._bind_types(types), list(types.items())
        return dict([declared[at] for at in plan.reserves()] + plan.feature_types())

    def _inputs(self, names: list[str]) -> list[int]:
        return self._by_names.get(names, self._engine.inputs)

    def _bind(self, schema: Any) -> _native.Plan:
        return self._by_schema.get(schema, self._engine.bind_pyarrow)

    def _bind_types(self, types: Mapping[str, str]) -> _native.Plan:
        return self._by_types.get(list(types.items()), self._engine.bind_types)

    def _transform_table(self, table: Any) -> Any:
        plan = self._bind(table.schema)
        batches = plan.batches(_select(table, plan).to_batches(), join=False)
        return sys.modules["pyarrow"].Table.from_batches(batches, plan.output_schema())

    def _transform_pandas(self, frame: Any) -> Any:
        import pandas
        import pyarrow

        # A column that nothing reads may hold objects that Arrow cannot.
        inputs = self._inputs([str(name) for name in frame.columns])
        table = pyarrow.Table.from_pandas(frame.iloc[:, inputs or slice(1)], preserve_index=False)
        features = self._transform_table(table)
        # NumPy's types would turn ids into floats wherever one is missing.
        if hasattr(pandas, "ArrowDtype"):
            result = features.to_pandas(types_mapper=pandas.ArrowDtype)
        else:
            result = features.to_pandas(integer_object_nulls=True)
        for name, at in zip(features.column_names, self._bind(table.schema).reserves()):
            result[name] = frame.iloc[:, inputs[at]].reset_index(drop=True)
        result.index = frame.index
        return result


def _is(data: object, module: str, name: str) -> bool:
    """Imports nothing: a library that is not loaded has no instances."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _select(data: Any, plan: _native.Plan) -> Any:
    inputs = plan.inputs
    return data if len(inputs) == data.num_columns else data.select(inputs)


def _as_list(name: str, values: Any) -> Sequence[Any]:
    if isinstance(values, (list, tuple)):
        return values
    if hasattr(values, "tolist"):  # the arrays of NumPy, pandas and pyarrow
        return list(values.tolist())
    raise TypeError(f"the column `{name}` must be a list, not {type(values).__name__}")
