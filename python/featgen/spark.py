"""Features for a Spark DataFrame, computed on its executors."""

from __future__ import annotations

from typing import Any, Iterable, Iterator

from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
from pyspark.sql.types import StructField, StructType

from featgen import _config
from featgen._parcel import Parcel, for_workers
from featgen._pipeline import Pipeline

__all__ = ["transform"]


def transform(df: DataFrame, config: _config.ConfigSource | Pipeline, **options: Any) -> DataFrame:
    """The reserves and features of every row. Mistakes in the config or the schema are raised before any job starts.

    `config` is a path, a dict or a `Pipeline`, and `options` are `Pipeline`'s. The config, its files and the
    driver's settings travel with the tasks. The executors need only the `featgen` package and pyarrow.
    """
    pipeline = for_workers(config, options)
    # Spark prunes no columns through Python, and needs one to count rows by.
    columns = [functions.col(_quoted(name)) for name in pipeline.input_columns(df.columns)]
    read = df.select(columns or functions.lit(0))
    schema = to_arrow_schema(read.schema)
    reserves = [read.schema.fields[at] for at in pipeline._bind(schema).reserves()]
    features = list(pipeline.output_schema(schema))[len(reserves) :]
    output = StructType(reserves + [StructField(field.name, from_arrow_type(field.type)) for field in features])
    parcel, names = Parcel(pipeline), read.columns

    def compute(batches: Iterable[Any]) -> Iterator[Any]:
        import pyarrow

        for batch in batches:
            # As a table, a long result is not copied into one batch.
            table = pyarrow.Table.from_batches([batch]).rename_columns(names)
            yield from parcel.open().transform(table).to_batches()

    # mapInArrow would take a dot in a name for a struct's field.
    return read.toDF(*(f"c{at}" for at in range(len(names)))).mapInArrow(compute, output)


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
