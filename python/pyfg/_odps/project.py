"""What a task asks of MaxCompute, through the user's PyODPS object."""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import time
import zipfile
from typing import Any, Callable

from odps.errors import ODPSError

# With these, a job of 72 hours prints well under DataWorks' limit of 4 MB.
SECONDS_BETWEEN_REPORTS = 60
LONGEST_PRINT = 200_000


def say(text: str) -> None:
    """DataWorks shows what is printed, and not what is logged."""
    shown = text[:LONGEST_PRINT] + ("\n(cut short)" if len(text) > LONGEST_PRINT else "")
    print(f"featgen: {shown}".encode("ascii", "backslashreplace").decode(), flush=True)


def name_for(members: dict[str, bytes]) -> str:
    """A name that other content never has, so that nothing is ever replaced under a running job."""
    digests = [(name, hashlib.sha256(content).hexdigest()) for name, content in sorted(members.items())]
    return "featgen_" + hashlib.sha256(ascii(digests).encode()).hexdigest()[:24]


def zipped(members: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16  # another user may unpack it
            archive.writestr(entry, content, archive.compression, archive.compresslevel)
    return buffer.getvalue()


def ensure(exists: Callable[[], bool], create: Callable[[], object]) -> None:
    """Losing a race to create something is as good as winning it."""
    if exists():
        return
    try:
        create()
    except ODPSError:
        if not exists():
            raise


class Project:
    """The project of a PyODPS object, and the schema in which names are looked up."""

    def __init__(self, o: Any, schema: str | None) -> None:
        self.o, self.schema = o, schema or o.schema

    def table(self, name: str) -> Any:
        return self.o.get_table(name, schema=self.schema)

    def has_table(self, name: str) -> bool:
        return bool(self.o.exist_table(name, schema=self.schema))

    def has_resource(self, name: str) -> bool:
        return bool(self.o.exist_resource(name, schema=self.schema))

    def read_resource(self, name: str) -> bytes:
        with self.o.open_resource(name, mode="rb", schema=self.schema) as resource:
            return bytes(resource.read())

    def upload(self, name: str, kind: str, content: Callable[[], bytes]) -> str:
        def create() -> None:
            say(f"uploading the resource {name}")
            self.o.create_resource(name, kind, fileobj=io.BytesIO(content()), schema=self.schema)

        ensure(lambda: self.has_resource(name), create)
        return name

    def register(self, name: str, class_type: str, resources: list[str]) -> None:
        listed = [self.o.get_resource(resource, schema=self.schema) for resource in resources]
        ensure(
            lambda: self.o.exist_function(name, schema=self.schema),
            lambda: self.o.create_function(name, class_type=class_type, resources=listed, schema=self.schema),
        )

    def execute(self, sql: str, settings: dict[str, str]) -> Any:
        """Runs a statement to its end. DataWorks draws lineage from its SKYNET variables."""
        lineage = {name: value for name, value in os.environ.items() if name.startswith("SKYNET_")}
        instance = self.o.run_sql(sql, hints={**lineage, **settings})
        try:
            say(f"instance {instance.id}: {sql.splitlines()[0].rstrip(' (')}")
            with contextlib.suppress(ODPSError):  # the job matters more than the link
                say(f"Logview: {instance.get_logview_address()}")
            watch(instance)
        except KeyboardInterrupt:
            instance.stop()
            raise
        instance.wait_for_success()
        return instance


def watch(instance: Any) -> None:
    pause, reported = 0.05, time.monotonic()
    while not instance.is_terminated(retry=True):
        time.sleep(pause)
        pause = min(2 * pause, 5)
        if time.monotonic() - reported >= SECONDS_BETWEEN_REPORTS:
            reported = time.monotonic()
            with contextlib.suppress(ODPSError, OSError):
                tasks = map(instance.get_task_progress, instance.get_task_statuses())
                stages = [stage for task in tasks for stage in task.stages]
                done, total = sum(s.terminated_workers for s in stages), sum(s.total_workers for s in stages)
                say(f"{done} of {total} workers are done" if total else "waiting for workers")
