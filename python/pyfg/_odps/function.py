"""From the user's resources to a pipeline, and from a pipeline to a registered function."""

from __future__ import annotations

import json
import pkgutil
import posixpath
from pathlib import Path
from typing import Any, Iterable, Iterator

import featgen

from . import engine
from .project import Project, name_for, say, zipped

SUBCLASS = """

@udf.annotate({signature!a})
class Features(Batching):
    ENGINE = {engine!a}
    BUNDLE = {bundle!a}
    TYPES = {types!a}
    BATCH_SIZE = {batch_size}
"""


def read_config(project: Project, name: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The resource `name` as a config, and those of the files that it names which are resources too."""
    if not project.has_resource(name):
        raise featgen.Error(f"there is no resource {name}; upload the config to the project as a file resource")
    try:
        config = json.loads(project.read_resource(name).decode("utf-8-sig"))
    except ValueError as cause:
        raise featgen.Error(f"{name}: not valid JSON: {cause}") from None
    if not isinstance(config, dict):
        raise featgen.Error(f"{name}: expected an object with `features`")
    paths: dict[str, str] = {}
    for path in named_files(config):
        resource = posixpath.basename(path)  # resources have no directories
        if paths.setdefault(resource, path) != path:
            raise featgen.Error(f"{name}: {paths[resource]} and {path} would both be the resource {resource}")
    present = [resource for resource in paths if resource and project.has_resource(resource)]
    # Only the pipeline knows which it needs: PyFG's own operator libraries are built in.
    for resource in sorted(paths.keys() - {"", *present}):
        say(f"{name} names {paths[resource]}, and the project has no resource {resource}")
    return config, {paths[resource]: project.read_resource(resource) for resource in present}


def named_files(entry: Any) -> Iterator[str]:
    """Every key that names a file ends in `_file`. Mistakes in the config are the pipeline's to report."""
    if isinstance(entry, dict):
        yield from (value for key, value in entry.items() if key.endswith("_file") and isinstance(value, str))
        for feature in entry["features"] if isinstance(entry.get("features"), list) else []:
            yield from named_files(feature)


def register(
    project: Project,
    pipeline: featgen.Pipeline,
    *,
    merged: bool,
    inputs: dict[str, str],
    outputs: Iterable[str],
    batch_size: int,
    wheel: Path | None,
    debug: bool,
) -> str:
    """Uploads what the project lacks, and gives the name of a UDTF from `inputs` to the types `outputs`."""
    package, files = engine.files(wheel), pipeline.files
    for path, content in files.items():
        cause = content.startswith(b"\x7fELF") and engine.obstacle(content, arm=wheel is not None)
        if cause:
            raise featgen.Error(f"{path} cannot run on MaxCompute's workers: {cause}; build it for manylinux2014")

    # The workers get a copy of what was checked here, whatever becomes of the user's resources.
    arguments = {"config": pipeline.config, "settings": pipeline.settings, "output_merged_str": merged}
    described = json.dumps({**arguments, "files": list(files)})
    bundle = {f"files/{number}": content for number, content in enumerate(files.values())}
    bundle["pipeline.json"] = described.encode()
    archive = project.upload(f"{name_for(package)}.zip", "archive", lambda: zipped(package))
    bundled = project.upload(f"{name_for(bundle)}.bundle", "file", lambda: zipped(bundle))

    signature = "*->" + ",".join(outputs).replace("`", "")  # the documented form has no quotes
    subclass = SUBCLASS.format(signature=signature, engine=archive, bundle=bundled, types=inputs, batch_size=batch_size)
    source = (pkgutil.get_data(__name__, "udtf.py") or b"") + subclass.encode()
    name = name_for({"udtf.py": source})
    project.register(name, f"{name}.Features", [project.upload(f"{name}.py", "py", lambda: source), archive, bundled])
    if debug:
        say(f"{bundled} holds {described}")
        say(f"{name}.py is\n{source.decode()}")
    return name
