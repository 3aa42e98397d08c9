"""Configs and options, from Python's forms to the engine's."""

from __future__ import annotations

import json
import os
import warnings
from typing import Any, Iterable, Mapping, Sequence, Union

from featgen import _native

Path = Union[str, "os.PathLike[str]"]
ConfigSource = Union[Path, Mapping[str, Any]]


def load(config: ConfigSource) -> _native.Config:
    if isinstance(config, Mapping):
        return _native.Config(json.dumps(config, default=_as_json))
    return _native.Config.from_file(config)


def _as_json(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    raise TypeError(f"a config cannot hold {type(value).__name__}")


def options(
    threads: int | None,
    bucketize: bool,
    bucketize_only: bool,
    output_merged_str: bool,
    features: str | Sequence[str],
    settings: Mapping[str, object] | None,
) -> dict[str, Any]:
    bucketize, bucketize_only = flag("bucketize", bucketize), flag("bucketize_only", bucketize_only)
    if bucketize_only and not bucketize:
        raise ValueError("bucketize_only=True cannot go with bucketize=False")
    return {
        "threads": positive("threads", threads or None) or 0,
        "binning": "only" if bucketize_only else "on" if bucketize else "off",
        "merged": flag("output_merged_str", output_merged_str),
        "features": features.split(",") if isinstance(features, str) else list(features),
        "settings": [
            (name, json.dumps(value) if isinstance(value, bool) else str(value))
            for name, value in (settings or {}).items()
        ],
    }


def flag(name: str, value: object) -> bool:
    """Schedulers give every parameter as text, and "False" must not drop a table."""
    text = str(value).strip().lower()
    if text not in ("true", "1", "false", "0", "none"):
        raise _native.Error(f"{name} must be True or False, not {value!r}")
    return text in ("true", "1")


def positive(name: str, number: int | None) -> int | None:
    if number is not None and (not isinstance(number, int) or number < 1):
        raise ValueError(f"{name} must be a whole number above 0, not {number!r}")
    return number


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)
