"""`FgTask` in one call."""

from __future__ import annotations

import re
from typing import Any, Mapping

import featgen

from .run_on_odps import FgTask

__all__ = ["run"]


def run(o: Any, *args: Any, set_sql: str | Mapping[str, object] | None = None, **kwargs: Any) -> Any:
    """Runs `FgTask(*args, **kwargs)` with the PyODPS object `o`, and returns the job's instance.

    `set_sql` holds MaxCompute's flags, as a mapping or as statements like `set odps.stage.mapper.split.size=64;`.
    """
    task = FgTask(*args, **kwargs)
    if isinstance(set_sql, str):
        for statement in filter(str.strip, set_sql.split(";")):
            match = re.fullmatch(r"\s*(?:set\s+)?([\w.-]+)\s*=\s*(.*?)\s*", statement, re.IGNORECASE)
            if not match:
                raise featgen.Error(f"set_sql: {statement.strip()!r} is not like `set NAME=VALUE;`")
            task.add_sql_setting(match[1], match[2])
    else:
        for key, value in (set_sql or {}).items():
            task.add_sql_setting(key, value)
    return task.run(o)
