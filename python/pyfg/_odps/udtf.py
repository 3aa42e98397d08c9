"""Runs on MaxCompute's workers: `FgTask` uploads this file, followed by a subclass for its job."""

from __future__ import annotations

import io
import json
import os
import sys
import zipfile
from typing import Any

from odps import distcache, udf


class Batching(udf.BaseUDTF):  # type: ignore[misc]
    """Collects rows, and forwards their features a batch at a time."""

    ENGINE: str  # the archive resource that holds the package `featgen`
    BUNDLE: str  # the file resource that holds the config and its files
    TYPES: dict[str, str]  # of the arguments
    BATCH_SIZE: int

    def __init__(self) -> None:
        self.rows: list[tuple[Any, ...]] = []
        self.pipeline: Any = None

    def process(self, *row: Any) -> None:
        self.rows.append(row)
        if len(self.rows) >= self.BATCH_SIZE:
            self.flush()

    def close(self) -> None:
        if self.rows:
            self.flush()

    def flush(self) -> None:
        if self.pipeline is None:
            self.pipeline = self.load()
        rows, self.rows, forward = self.rows, [], self.forward
        for features in self.pipeline.transform_rows(rows, self.TYPES):
            forward(*features)

    def load(self) -> Any:
        """Not done sooner, since the SQL compiler also imports this module, without the archive."""
        directory = os.path.abspath(os.path.join("work", self.ENGINE))
        # A worker that is reused may hold another job's version.
        if not getattr(sys.modules.get("featgen"), "__file__", "").startswith(directory):
            for name in [name for name in sys.modules if name.split(".")[0] == "featgen"]:
                del sys.modules[name]
            sys.path.insert(0, directory)
        import featgen

        with zipfile.ZipFile(io.BytesIO(distcache.get_cache_file(self.BUNDLE, "b").read())) as bundle:
            arguments = json.loads(bundle.read("pipeline.json"))
            files = {name: bundle.read(f"files/{number}") for number, name in enumerate(arguments.pop("files"))}
        return featgen.Pipeline(arguments.pop("config"), files=files, threads=1, **arguments)
