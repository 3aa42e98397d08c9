"""Sending a pipeline to the workers of a cluster."""

from __future__ import annotations

import hashlib
import pickle
from typing import Any

from featgen import _config
from featgen._pipeline import Pipeline
from featgen._recent import Recent

# By content, so a worker that is reused for another job cannot take one config for another.
_opened: Recent[bytes, Pipeline] = Recent(most=4)


class Parcel:
    """A pickled pipeline. It comes with every task, and each worker's process loads it once."""

    def __init__(self, pipeline: Pipeline) -> None:
        # The protocol that a worker on Python 3.7 reads.
        self._pickled = pickle.dumps(pipeline, protocol=4)
        self._digest = hashlib.sha256(self._pickled).digest()

    def open(self) -> Pipeline:
        return _opened.get(self._digest, lambda _: pickle.loads(self._pickled))


def for_workers(config: _config.ConfigSource | Pipeline, options: dict[str, Any]) -> Pipeline:
    """By default it has one thread, since the cluster gives each core a task."""
    if not isinstance(config, Pipeline):
        return Pipeline(config, **{"threads": 1, **options})
    if options:
        raise TypeError(f"a Pipeline has its options already, so {', '.join(options)} cannot be given")
    return config
