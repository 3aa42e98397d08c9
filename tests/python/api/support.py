"""What the tests of the Python packages share."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "fixtures"
CONFIG = FIXTURES / "fg.json"
CLICKS = FIXTURES / "clicks/ds=20240901/part-0.parquet"
PACKAGES = ROOT / "python"

GEOHASH = {
    "feature_name": "cell",
    "feature_type": "custom_feature",
    "operator_name": "Geohash",
    "operator_lib_file": "libgeohash.so",
    "expression": ["user:lat", "user:lng"],
    "precision": 5,
    "value_type": "string",
    "value_dimension": 1,
}


def feature(name, kind="id_feature", expression=None, **keys):
    """By default it reads the user's column of its own name."""
    return {"feature_name": name, "feature_type": kind, "expression": expression or f"user:{name}", **keys}


def config(*features, **keys):
    return {"features": list(features), **keys}


def write_config(directory, *features, **keys):
    (directory / "fg.json").write_text(json.dumps(config(*features, **keys)))
    return directory / "fg.json"


def build_geohash(directory):
    operators = ROOT / "operators"
    flags = ["-shared", "-fPIC", "-I", operators, "-o", directory / GEOHASH["operator_lib_file"]]
    subprocess.run(["cc", *flags, operators / "geohash/geohash.c"], check=True)


def start_python(code, *arguments, python=sys.executable, flags=(), cwd=None, env=None):
    """Another interpreter, which sees the packages and no variables but `env`."""
    command = [python, *flags, "-c", textwrap.dedent(code), *map(str, arguments)]
    variables = {"PYTHONPATH": str(PACKAGES), "PATH": os.defpath, "LANG": "C.UTF-8", **(env or {})}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=cwd, env=variables, stdout=pipe, stderr=pipe, text=True)


def output_of(process, status=0):
    try:
        stdout, stderr = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, stderr
    return stdout


def run_python(code, *arguments, **options):
    return output_of(start_python(code, *arguments, **options))
