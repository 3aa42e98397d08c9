import os
import subprocess
from pathlib import Path

import pytest
from standin import StandIn

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("FEATGEN", ROOT / "target/debug/featgen")).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Under CI, everything that the tests need must be there."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"CI allows no skip. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def python37():
    """The Python of DataWorks and MaxCompute, with pyarrow 12, pandas and NumPy. With `-S` it has none of them."""
    if not (ROOT / ".venv-37/installed").exists():
        pytest.skip("no Python 3.7 was found; name one with `make test PYTHON37=PATH`")
    return ROOT / ".venv-37/bin/python"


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
        done = subprocess.run(
            command, check=False, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        return done

    return run
