"""An INSERT through a Python UDTF, which runs in a separate, bare Python as on a worker."""

import io
import pickle
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from .sql import NAME, expect, is_on, resolve, split_list, statement
from .tables import arrow_type, table_key

DOCUMENTED = re.compile("bigint|string|double|float|boolean|datetime|date|binary|decimal|array|map|struct")
EXPRESSION = re.compile(
    r"\s*(?:`(?P<plain>\w+)`|CAST\(`(?P<cast>\w+)` AS (?P<type>.+)\)|JSON_(?P<json>FORMAT|PARSE)\(`(?P<text>\w+)`\))"
)
LEVEL = r"`(\w+)`='([^'\\]*)'"


def check_documented(declared):
    words = re.findall(r"[a-z_]+", re.sub(r"`?\w+`?:", "", declared))
    expect(all(map(DOCUMENTED.fullmatch, words)), f"ODPS-0130071:a Python UDTF has no type {declared}")


def evaluate(expressions, columns):
    """`columns` maps names to a type and an array, and the result lists such pairs."""
    results = []
    for text in split_list(expressions):
        expect(match := EXPRESSION.fullmatch(text), f"ODPS-0130161:Parse exception - {text}")
        name = match["plain"] or match["cast"] or match["text"]
        expect(name in columns, f"ODPS-0130071:column {name} cannot be resolved")
        declared, values = columns[name]
        declared = match["type"] or {"FORMAT": "string", "PARSE": "json", None: declared}[match["json"]]
        results.append((declared, values.cast(arrow_type(declared))))
    return results


def scan(standin, instance, match):
    table, wanted = standin.tables[resolve(instance, match["source"])], re.findall(LEVEL, match["where"] or "")
    may_scan = wanted or not table.partition_keys or is_on(instance, "odps.sql.allow.fullscan")
    expect(may_scan, "ODPS-0130071:full scan with all partitions")
    types = table.columns | table.partition_keys
    pieces = [pa.schema([(name, arrow_type(declared)) for name, declared in types.items()]).empty_table()]
    for values, rows in table.partitions.items():
        levels = dict(zip(table.partition_keys, values, strict=True))
        if all(levels[key] == value for key, value in wanted):
            for key, value in levels.items():
                rows = rows.append_column(key, pa.repeat(value, rows.num_rows))
            pieces.append(rows)
    rows = pa.concat_tables(pieces)
    return {name: (declared, rows[name]) for name, declared in types.items()}


def call(standin, instance, name, rows):
    """Gives the UDTF's signature and the rows that it forwards."""
    expect(instance.settings.get("odps.sql.python.version") == "cp37", "SyntaxError: this is Python 2.7")
    expect(is_on(instance, "odps.isolation.session.enable"), "native code needs isolation")
    function = standin.functions.get(table_key(instance.project, instance.settings.get("odps.default.schema"), name))
    expect(function, f"ODPS-0130071:function {name} cannot be resolved")
    with tempfile.TemporaryDirectory() as directory:
        for key in function.resources:
            resource = standin.resources[key]
            if resource.kind == "archive":  # the worker moves it into place after the import
                zipfile.ZipFile(io.BytesIO(resource.content)).extractall(Path(directory, "archives", key[-1]))
            else:
                Path(directory, key[-1]).write_bytes(resource.content)
        command = [standin.worker_python, "-I", "-S", Path(__file__).with_name("worker.py"), function.class_type]
        done = subprocess.run(
            command, cwd=directory, env={}, input=pickle.dumps(rows, 4), capture_output=True, check=False
        )
    expect(done.returncode == 0, f"ODPS-0123055:User script exception - {done.stderr.decode()}")
    signature, forwarded, instance.batches = pickle.loads(done.stdout)
    return signature, forwarded


@statement(
    rf"INSERT OVERWRITE TABLE {NAME}(?: PARTITION \((?P<partition>[^\n]*)\))?\s+SELECT (?P<results>[^\n]*)\s+FROM \("
    r"\s*SELECT (?P<function>\w+)\((?P<arguments>[^\n]*)\)\s+AS \((?P<aliases>[^\n]*)\)"
    rf"\s+FROM {NAME.replace('name', 'source')}(?: WHERE (?P<where>{LEVEL}(?: AND {LEVEL})*))?\s*\) \w+"
)
def insert(standin, instance, match):
    arguments = evaluate(match["arguments"], scan(standin, instance, match))
    rows = list(zip(*(values.to_pylist(maps_as_pydicts="strict") for _, values in arguments), strict=True))
    signature, forwarded = call(standin, instance, match["function"], rows)
    types, aliases = split_list(signature.removeprefix("*->")), re.findall(r"`(\w+)`", match["aliases"])
    for declared in types + [declared for declared, _ in arguments]:
        check_documented(declared)
    columns = zip(aliases, types, zip(*forwarded, strict=True) if forwarded else [[]] * len(types), strict=True)
    results = evaluate(match["results"], {name: (kind, pa.array(v, arrow_type(kind))) for name, kind, v in columns})

    table, levels = standin.tables[resolve(instance, match["name"])], match["partition"] or ""
    expect(re.findall(r"`(\w+)`", levels) == list(table.partition_keys), "ODPS-0130071:wrong partition columns")
    static = tuple(value for _, value in re.findall(LEVEL, levels))
    dynamic = list(table.partition_keys)[len(static) :]
    given = [kind.replace("`", "") for kind, _ in results]
    wanted = [kind.replace("`", "") for kind in table.columns.values()] + ["string"] * len(dynamic)
    expect(given == wanted, "wrong columns")
    written = pa.table([values for _, values in results], [*table.columns, *dynamic])
    for values in {tuple(row.values()) for row in written.select(dynamic).to_pylist()} if dynamic else [()]:
        rows = written
        for key, value in zip(dynamic, values, strict=True):
            rows = rows.filter(pc.field(key) == value)
        table.put(rows.drop_columns(dynamic), *static, *values)
