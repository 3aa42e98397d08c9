"""Fixtures for the tests of `odps://` tables."""

import json

import pytest

from .data import CONFIG, FEATURES, ROWS, SAMPLE_COLUMNS, SAMPLES, samples


@pytest.fixture
def source(standin):
    """The table `samples`, with the partition ds=1."""
    return standin.create("samples", SAMPLE_COLUMNS, ["ds"]).put(samples(ROWS), "1")


@pytest.fixture
def run(featgen, standin, tmp_path):
    """`featgen run` against the stand-in, by default from `samples` to `features`."""
    (tmp_path / "fg.json").write_text(json.dumps(CONFIG))

    def run(*flags, input=SAMPLES, output=FEATURES, config=None, env=None, status=0):
        if config:
            (tmp_path / "fg.json").write_text(json.dumps(config))
        places = ["--config", "fg.json", "--input", input, "--output", output]
        return featgen("run", *places, *flags, env=standin.environment() | (env or {}), status=status).stderr

    return run
