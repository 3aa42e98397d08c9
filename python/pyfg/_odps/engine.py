"""The files of the package `featgen` that the workers need, and whether they can run there."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path

import featgen

NEWEST_GLIBC = 17  # the workers have RHEL 7, with glibc 2.17
X86_64, ARM64 = b"\x3e\x00", b"\xb7\x00"  # ELF's e_machine
MODULE = "featgen/_native.abi3.so"


def files(wheel: Path | None) -> dict[str, bytes]:
    """From `wheel`, or else from the installed package, so that no network is needed."""
    if wheel is None:
        root = Path(featgen.__file__).parents[1]
        paths = [*root.glob("featgen/**/*.py"), *root.glob(MODULE), *root.glob("featgen.libs/*")]
        found = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    else:
        if not wheel.name.startswith(f"featgen-{featgen.__version__}-"):
            raise featgen.Error(f"{wheel} is not a wheel of featgen {featgen.__version__}, which is installed here")
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if name.startswith(("featgen/", "featgen.libs/"))]
            found = {name: archive.read(name) for name in names}
    # Few projects have ARM workers, so only a wheel that is named may be for them.
    cause = obstacle(found.get(MODULE, b""), arm=wheel is not None)
    if cause:
        raise featgen.Error(
            f"{wheel or 'this build of featgen'} cannot run on MaxCompute's workers: {cause}. "
            "Install featgen's manylinux2014 wheel, or pass its path as FgTask(wheel=...)"
        )
    return found


def obstacle(library: bytes, arm: bool) -> str | None:
    """Why a worker could not load a shared library."""
    if not library.startswith(b"\x7fELF"):
        return "it is not built for Linux"
    if library[18:20] not in ([X86_64, ARM64] if arm else [X86_64]):
        return "it is not built for x86-64"
    needed = max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", library)), default=0)
    return f"it needs glibc 2.{needed}, and they have 2.{NEWEST_GLIBC}" if needed > NEWEST_GLIBC else None
