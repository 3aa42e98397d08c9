"""The few statements that the stand-in runs. Any other fails its instance."""

import re

from odps.types import validate_data_type

from .tables import Table, table_key

STATEMENTS = []
NAME = r"(?P<name>(?:\w+\.){0,2}`\w+`)"
COLUMN = re.compile(r"\s*`((?:[^`]|``)+)` (.+?)\s*", re.DOTALL)
MOST_COLUMNS = 1200


class Failure(Exception):
    """What the instance reports."""


def expect(condition, message):
    if not condition:
        raise Failure(message)


def statement(pattern):
    """Registers `handler(standin, instance, match)` for the statements that match."""

    def register(handler):
        STATEMENTS.append((re.compile(rf"\s*{pattern}\s*;\s*", re.IGNORECASE | re.DOTALL), handler))
        return handler

    return register


def run(standin, instance):
    is_script = instance.settings.get("odps.sql.submit.mode") == "script"
    texts = re.findall(r"[^;]+;", instance.query) if is_script else [instance.query]
    sections = [{"SET": 0, "INSERT": 2}.get(text.split()[0].upper(), 1) for text in texts]
    expect(sections == sorted(sections), "a script has SET, then DDL, then DML")
    for text in texts:
        run_one(standin, instance, text)


def run_one(standin, instance, text):
    for pattern, handler in STATEMENTS:
        if match := pattern.fullmatch(text):
            return handler(standin, instance, match)
    raise Failure(f"ODPS-0130161:Parse exception - {text[:200]}")


def is_on(instance, setting):
    return str(instance.settings.get(setting)).lower() == "true"


def resolve(instance, name):
    """The key of a table. What `a.b` means depends on the instance's settings."""
    *owners, table = name.replace("`", "").split(".")
    if is_on(instance, "odps.namespace.schema") and is_on(instance, "odps.sql.allow.namespace.schema"):
        return table_key(*[instance.project, None][: 2 - len(owners)], *owners, table)
    expect(len(owners) < 2, "ODPS-0130161:Parse exception - schemas are not enabled")
    return table_key(owners[0] if owners else instance.project, None, table)


def split_list(text):
    """Splits at the commas that are outside brackets and backquotes."""
    items, depth = [""], 0
    for token in re.findall(r"`[^`]*`|.", text, re.DOTALL):
        depth += (token in "<(") - (token in ">)")
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return items if text else []


def parse_columns(instance, text):
    columns = {}
    for item in split_list(text.lower()):
        expect(column := COLUMN.fullmatch(item), f"ODPS-0130161:Parse exception - {item}")
        name, declared = column.groups()
        expect(re.fullmatch(r"\w{1,128}", name), f"ODPS-0130071:Semantic analysis exception - invalid name {name}")
        expect(name not in columns, f"ODPS-0130071:Semantic analysis exception - column repeated: {name}")
        for types, setting in (("float|int|tinyint|smallint|timestamp", "type.system"), ("decimal", "decimal")):
            enabled = is_on(instance, f"odps.sql.{setting}.odps2")
            expect(enabled or not re.search(rf"\b({types})\b", declared), f"{declared} is not enabled in this mode")
        validate_data_type(declared)
        columns[name] = declared
    return columns


@statement(
    rf"CREATE TABLE (?P<lenient>IF NOT EXISTS )?{NAME}\s*\((?P<columns>.*?)\)"
    r"(?:\s*PARTITIONED BY \((?P<keys>[^)]*)\))?(?:\s*LIFECYCLE (?P<days>\d+))?"
)
def create_table(standin, instance, match):
    key = resolve(instance, match["name"])
    columns, keys = parse_columns(instance, match["columns"]), parse_columns(instance, match["keys"] or "")
    expect(not set(columns) & set(keys), "ODPS-0130071:Semantic analysis exception - column repeated in partition")
    expect(len(columns) <= MOST_COLUMNS, f"ODPS-0130071:the number of columns exceeds {MOST_COLUMNS}")
    table = Table(columns, keys, match["days"] and int(match["days"]))
    expect(standin.tables.setdefault(key, table) is table or match["lenient"], "ODPS-0130211:Table already exists")


@statement(r"SET (?P<name>[\w.]+)=(?P<value>[^;]*)")
def assign(standin, instance, match):
    instance.settings[match["name"]] = match["value"]


@statement(rf"DROP TABLE (?P<lenient>IF EXISTS )?{NAME}")
def drop_table(standin, instance, match):
    dropped = standin.tables.pop(resolve(instance, match["name"]), None)
    expect(dropped or match["lenient"], "ODPS-0130131:Table not found")
