"""What `partition_value` names."""

from __future__ import annotations

import re
from typing import Any

import featgen

from .sql import Table, listed


def parse(text: str | None, table: Table) -> dict[str, str]:
    """Reads `ds=1/hh=02` or `ds='1',hh='02'`. A bare value gets the table's only key, or else the key ""."""
    if text is None:
        return {}
    if not table.keys:
        raise featgen.Error(f"{table.name} is not partitioned, so partition_value must be None")
    levels: list[str] = re.split("[,/]", text)
    partition: dict[str, str] = {}
    for level in levels:
        key, _, value = level.rpartition("=")
        key, value = key.strip().lower(), re.sub(r"""^(['"])(.*)\1$""", r"\2", value.strip())
        if not value or re.search(r"""['"\\\x00-\x1f]""", value) or key in partition or (not key and levels[1:]):
            raise featgen.Error(f"partition_value {text!r} is not like 20240930, ds=20240930 or ds=20240930/hh=02")
        if key and key not in table.keys:
            raise featgen.Error(f"{table.name} is partitioned by {listed(table.keys)}, so `{key}` cannot be given")
        partition[key or (next(iter(table.keys)) if len(table.keys) == 1 else "")] = value
    return partition


def with_key(partition: dict[str, str], table: Table, stored: Any) -> dict[str, str]:
    """Gives a bare value the one key under which the PyODPS table `stored` has it."""
    if "" not in partition:
        return partition
    value = partition[""]
    keys = {key for each in stored.partitions for key, own in each.partition_spec.kv.items() if own == value}
    if len(keys) != 1:
        raise featgen.Error(
            f"{table.name} has the partition value {value} under {listed(sorted(keys)) or 'no key'}; "
            f"write KEY={value} with one of {listed(table.keys)}"
        )
    return {keys.pop().lower(): value}


def check_present(partition: dict[str, str], table: Table, stored: Any) -> None:
    """SQL would take an absent partition for an empty one, and empty the output's."""
    if not partition:
        return
    keys = list(table.keys)
    leading = next((count for count, key in enumerate(keys) if key not in partition), len(keys))
    prefix = ",".join(f"{key}='{partition[key]}'" for key in keys[:leading])
    found = (each.partition_spec.kv.items() for each in stored.iterate_partitions(prefix or None))
    if not any(partition.items() <= levels for levels in found):
        name = "/".join(f"{key}={value}" for key, value in partition.items())
        raise featgen.Error(f"{table.name} has no partition {name}")
