"""The statements of a task. Names and values are quoted, so that they stay text."""

from __future__ import annotations

import os
import re
from typing import Dict, Iterable, NamedTuple

import featgen

Columns = Dict[str, str]  # a lower-case name to its type

# A Python UDTF takes and gives only some types. The others travel as these, and are cast back.
CARRIERS = {"tinyint|smallint|int": "bigint", r"timestamp(_ntz)?|json|(var)?char\(\d+\)": "string"}
WIDER = {"tinyint|smallint|int": "bigint", "float": "double", r"(var)?char\(\d+\)": "string"}
MOST_DIFFERENCES_SHOWN = 20


class Table(NamedTuple):
    name: str  # as SQL spells it
    columns: Columns
    keys: Columns


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(text: str) -> str:
    return "'" + re.sub(r"""['"\\;]""", r"\\\g<0>", text) + "'"


def plain(kind: str) -> str:
    """One spelling for each type."""
    return re.sub(r"\s", "", kind).lower()


def replaced(kind: str, replacements: dict[str, str]) -> str:
    """Changes the types within a type, but not the names of a struct's fields."""
    for old, new in replacements.items():
        kind = re.sub(rf"(?<![^<,:])({old})(?![^>,])", new, kind)
    return kind


def carrier(kind: str) -> str:
    return replaced(kind, CARRIERS)


def converted(name: str, have: str, want: str) -> str:
    if have == want:
        return quoted(name)
    if "json" in (have, want):
        return f"JSON_{'FORMAT' if have == 'json' else 'PARSE'}({quoted(name)})"
    return f"CAST({quoted(name)} AS {want})"


def assignments(settings: dict[str, str]) -> list[str]:
    for name, value in settings.items():
        if not re.fullmatch(r"[\w.-]+", name) or re.search(r"[;\r\n]|--", value):
            raise featgen.Error(f"the setting {name!r}={value!r} cannot be written as a SET statement")
    return [f"SET {name}={value};" for name, value in settings.items()]


def drop(table: Table) -> str:
    return f"DROP TABLE IF EXISTS {table.name};"


def create(table: Table) -> str:
    def declared(columns: Columns, separator: str) -> str:
        return separator.join(f"{quoted(name)} {kind}" for name, kind in columns.items())

    text = f"CREATE TABLE IF NOT EXISTS {table.name} (\n  " + declared(table.columns, ",\n  ") + "\n)"
    if table.keys:
        text += f"\nPARTITIONED BY ({declared(table.keys, ', ')})"
    days = os.environ.get("ODPS_TABLE_LIFECYCLE", "").strip()
    if days and not re.fullmatch("[1-9][0-9]*", days):
        raise featgen.Error(f"ODPS_TABLE_LIFECYCLE must be a number of days above 0, not `{days}`")
    return text + (f"\nLIFECYCLE {days};" if days else ";")


def check_fit(table: Table, wanted: Table) -> None:
    """An INSERT matches columns by position and converts them silently, so they are compared first."""
    differences = [f"`{name}` is in the table but not in the output" for name in table.columns.keys() - wanted.columns]
    for name, kind in wanted.columns.items():
        if name not in table.columns:
            differences.append(f"`{name}` is in the output but not in the table")
        elif table.columns[name] not in (kind, replaced(kind, WIDER)):
            differences.append(f"`{name}` is {table.columns[name]} in the table but {kind} in the output")
    if table.keys.keys() != wanted.keys.keys():
        differences.insert(0, f"it is partitioned by ({listed(table.keys)}), and the input by ({listed(wanted.keys)})")
    if differences:
        hidden = len(differences) - MOST_DIFFERENCES_SHOWN
        lines = "\n  ".join(differences[:MOST_DIFFERENCES_SHOWN] + [f"and {hidden} more"] * (hidden > 0))
        remedy = "Alter the table, or drop it and all its partitions with force_delete_output_table=True"
        raise featgen.Error(f"{table.name} does not fit the output:\n  {lines}\n{remedy}")


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def insert(
    source: Table, target: Table, partition: dict[str, str], function: str, inputs: Columns, outputs: Columns
) -> str:
    """Unless `partition` has every key, rows go to the partitions that they came from."""
    tests = {key: f"{quoted(key)}={literal(value)}" for key, value in partition.items()}
    is_static = len(partition) == len(target.keys)
    places = ", ".join(tests[key] if is_static else quoted(key) for key in target.keys)
    stored, written = {**source.columns, **source.keys}, {**target.columns, **({} if is_static else target.keys)}
    arguments = ", ".join(converted(name, stored[name], carrier(kind)) for name, kind in inputs.items())
    results = ", ".join(converted(name, carrier(outputs[name]), kind) for name, kind in written.items())
    lines = [
        f"INSERT OVERWRITE TABLE {target.name}" + (f" PARTITION ({places})" if places else ""),
        f"SELECT {results}",
        "FROM (",
        f"  SELECT {function}({arguments})",
        f"  AS ({listed(outputs)})",
        f"  FROM {source.name}" + (f" WHERE {' AND '.join(tests.values())}" if tests else ""),
        ") features;",
    ]
    return "\n".join(lines)
