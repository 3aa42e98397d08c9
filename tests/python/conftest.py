import os
import subprocess
from pathlib import Path

import pytest
from standin import StandIn

BINARY = Path(os.environ.get("FEATGEN", Path(__file__).parents[2] / "target/debug/featgen")).resolve()


@pytest.fixture
def standin(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with StandIn() as server:
        yield server


@pytest.fixture
def featgen(tmp_path):
    """Runs the binary in the test's directory. It sees no variables but `env`, so it finds no real keys."""

    def run(*arguments, env=None, status=0):
        variables = {"HOME": str(tmp_path), **(env or {})}
        command = [BINARY, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done

    return run
