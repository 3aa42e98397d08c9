"""`featgen run`, as a function."""

from __future__ import annotations

import json
from typing import Any, Mapping, Sequence

from featgen import _config, _native


def run(
    config: _config.ConfigSource,
    input: _config.Path,
    output: _config.Path,
    *,
    partition: str | Sequence[str] = (),
    features: str | Sequence[str] = (),
    bucketize: bool = True,
    bucketize_only: bool = False,
    output_merged_str: bool = False,
    settings: Mapping[str, object] | None = None,
    compression: str = "snappy",
    resume: bool = False,
    force_delete_output_table: bool = False,
    column_types: Mapping[str, str] | None = None,
    delimiter: str | None = None,
    quoting: bool = True,
    empty_rows: str | None = None,
    memory: int | None = None,
    threads: int | None = None,
    batch_size: int | None = None,
    connections: int | None = None,
    report: _config.Path | None = None,
) -> dict[str, Any]:
    """Generates features from one file or table into another, and returns the report.

    `config` is a path or a dict. The other arguments are the flags of `featgen run`.
    """
    resume = _config.flag("resume", resume)
    force_delete_output_table = _config.flag("force_delete_output_table", force_delete_output_table)
    if resume and force_delete_output_table:
        raise ValueError("resume=True cannot go with force_delete_output_table=True")
    choices = {
        "options": _config.options(threads, bucketize, bucketize_only, output_merged_str, features, settings),
        "text": {
            "delimiter": delimiter,
            "no_quoting": not _config.flag("quoting", quoting),
            "empty_rows": empty_rows,
            "column_types": list((column_types or {}).items()),
        },
        "partitions": [partition] if isinstance(partition, str) else list(partition),
        "compression": compression,
        "resume": resume,
        "force_delete_output_table": force_delete_output_table,
        "memory": _config.positive("memory", memory),
        "batch_size": _config.positive("batch_size", batch_size),
        "connections": _config.positive("connections", connections),
    }
    outcome, warnings = _native.run(_config.load(config), input, output, report, json.dumps(choices))
    _config.warn(warnings)
    return outcome
