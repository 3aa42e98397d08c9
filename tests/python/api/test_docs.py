"""The examples of the Python page run as they stand."""

import re

import pytest

from .support import FIXTURES, ROOT, run_python

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(example, tmp_path):
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    run_python(example, cwd=tmp_path)
