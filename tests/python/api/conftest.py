import pyarrow.parquet as pq
import pytest

from .support import CLICKS, CONFIG


@pytest.fixture
def clicks():
    return pq.ParquetFile(CLICKS).read()


@pytest.fixture
def expected(featgen, tmp_path):
    """What the command makes of `clicks`."""
    featgen("run", "--config", CONFIG, "--input", CLICKS, "--output", "expected.parquet")
    return pq.read_table(tmp_path / "expected.parquet")
