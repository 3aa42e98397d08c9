"""Features for a MaxFrame DataFrame, computed on MaxCompute's workers."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import pandas
import pyarrow
from maxframe import options as maxframe_options
from maxframe.io.odpsio.schema import pandas_dtypes_to_arrow_schema
from maxframe.lib.dtypes_extension import ArrowDtype

from featgen import _config
from featgen._parcel import Parcel, for_workers
from featgen._pipeline import Pipeline

__all__ = ["transform"]

FLAGS = {
    # For a native module.
    "odps.isolation.session.enable": "true",
    # For FLOAT and INT columns.
    "odps.sql.type.system.odps2": "true",
}
# It has pandas and pyarrow.
IMAGE = {"odps.session.image": "common"}
BATCH_ROWS = "odps.sql.executionengine.batch.rowcount"


def transform(
    df: Any,
    config: _config.ConfigSource | Pipeline,
    *,
    batch_rows: int | None = None,
    decorators: Sequence[Callable[[Any], Any]] = (),
    **options: Any,
) -> Any:
    """The reserves and features of every row. Mistakes in the config or the schema are raised before any job starts.

    `config` is a path, a dict or a `Pipeline`, and `options` are `Pipeline`'s. The config, its files and the
    caller's settings travel with the function. The workers need the `featgen` package: bring it with `decorators`,
    such as those of `maxframe.udf`, or in the session's image.
    """
    pipeline = for_workers(config, options)
    read = df[pipeline.input_columns(list(df.dtypes.index)) or list(df.dtypes.index[:1])]
    schema = pandas_dtypes_to_arrow_schema(read.dtypes)
    reserves = _reserves(pipeline, schema)
    features = list(pipeline.output_schema(schema))[len(reserves) :]
    dtypes = {**read.dtypes[reserves], **{field.name: ArrowDtype(field.type) for field in features}}
    parcel = Parcel(pipeline)

    def compute(chunk: Any) -> Any:
        return _transform_chunk(parcel.open(), schema, chunk)

    function: Any = compute
    for decorator in decorators:
        function = decorator(function)
    result = read.mf.apply_chunk(
        function,
        batch_rows=batch_rows,
        output_type="dataframe",
        dtypes=pandas.Series(dtypes, dtype=object),
        index=read.index,
        skip_infer=True,
    )
    _set_flags(batch_rows, has_image=bool(getattr(function, "image_options", None)))
    return result


def _reserves(pipeline: Pipeline, schema: Any) -> list[str]:
    return [schema.field(at).name for at in pipeline._bind(schema).reserves()]


def _set_flags(batch_rows: int | None, has_image: bool) -> None:
    """Those that the user has set stay as they are."""
    flags: dict[str, object] = dict(FLAGS)
    if maxframe_options.sql.auto_use_common_image and not has_image:
        flags.update(IMAGE)
    if batch_rows is not None:
        flags[BATCH_ROWS] = batch_rows
    maxframe_options.sql.settings = {**flags, **maxframe_options.sql.settings}


def _transform_chunk(pipeline: Pipeline, schema: Any, chunk: Any) -> Any:
    # The declared types rule: pandas holds integers as floats in a chunk that lacks one.
    arrays = [_to_arrow(chunk[field.name], field.type) for field in schema]
    table = pipeline.transform(pyarrow.Table.from_arrays(arrays, schema=schema))
    reserves = _reserves(pipeline, schema)
    columns = {name: chunk[name].reset_index(drop=True) for name in reserves}
    columns.update((name, _to_pandas(table[name])) for name in table.column_names[len(reserves) :])
    result = pandas.DataFrame(columns)
    result.index = chunk.index
    return result


def _to_arrow(series: Any, kind: Any) -> Any:
    if pyarrow.types.is_map(kind):
        # MaxFrame gives a function dicts, which older pyarrow takes only as pairs.
        series = [list(cell.items()) if isinstance(cell, dict) else cell for cell in series]
    return pyarrow.array(series, kind, from_pandas=True)


def _to_pandas(column: Any) -> Any:
    if pyarrow.types.is_map(column.type):
        # And it takes dicts back.
        return pandas.Series([dict(pairs) for pairs in column.to_pylist()], dtype=object)
    return column.to_pandas(types_mapper=ArrowDtype)
