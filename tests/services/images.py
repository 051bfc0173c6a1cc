"""Folders to load as images, since no container engine or registry is at hand."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from packaging.requirements import Requirement


def with_binary(root, binary):
    """A program, and the libraries that it loads."""
    _copy(binary, root / "app")
    _add_libraries(root, [binary])


def with_python(root, shell):
    """What the Dockerfile installs: a shell, this Python, and Firesteel with its dependencies."""
    python, library = Path(sys._base_executable).resolve(), Path(sysconfig.get_path("stdlib"))
    unwanted = shutil.ignore_patterns("test", "site-packages", "config-*", "*.opt-?.pyc")
    shutil.copytree(library, _under(root, library), ignore=unwanted, copy_function=_copy)
    shutil.copytree(shell, root, symlinks=True, dirs_exist_ok=True)
    _copy(python, _under(root, python))
    if not (usual := root / "usr/local/bin/python3").exists():
        usual.parent.mkdir(parents=True, exist_ok=True)
        usual.symlink_to(python)
    ask = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = _under(root, subprocess.check_output([python, "-c", ask], text=True).strip())
    for distribution in _closure("firesteel"):
        for file in distribution.files:
            if file.parts[0] != ".." and "tests" not in file.parts and file.locate().exists():
                _copy(file.locate(), packages / file)
    _add_libraries(root, [python, *library.glob("lib-dynload/*.so"), *packages.glob("*/*.so")])


def _closure(name, seen=None):
    seen = set() if seen is None else seen
    distribution = importlib.metadata.distribution(name)
    if distribution.name not in seen:
        seen.add(distribution.name)
        yield distribution
        for needed in map(Requirement, distribution.requires or []):
            if not needed.marker or needed.marker.evaluate({"extra": ""}):
                yield from _closure(needed.name, seen)


def _add_libraries(root, programs):
    listed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for library in set(re.findall(r"\s(/\S+) \(0x", listed)):
        if not library.startswith(str(root)):
            _copy(library, _under(root, library))


def _under(root, path):
    return root / os.path.relpath(path, "/")


def _copy(source, target):
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if not os.path.exists(target):
        shutil.copy2(source, target)
