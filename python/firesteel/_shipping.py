"""The driver's side of `SparkFiles`: one folder of copies, which workers read."""

import os
import site
import sys
import threading

from firesteel import _native
from firesteel.errors import job_error


class Shipment:
    def __init__(self, root: str) -> None:
        self.root = root
        self.files: list[str] = []
        self.archives: list[str] = []
        self._folder = _native.ScratchFolder(root)
        self._sources: dict[str, str] = {}
        self._lock = threading.Lock()
        self._importable: list[str] = []
        self._search_path: tuple[object, str] = (None, "")

    def add_file(self, path: str, recursive: bool = False) -> str:
        import shutil

        with self._lock:
            source, _ = _local(path)
            if os.path.isdir(source) and not recursive:
                raise job_error(f"{source} is a folder; pass recursive=True to send all of it")
            if target := self._claim(source, os.path.basename(source)):
                copy = shutil.copytree if os.path.isdir(source) else shutil.copy
                copy(source, target)
                self._sources[target] = source
                self.files.append(f"file:{source}")
            return os.path.join(self.root, os.path.basename(source))

    def add_module(self, path: str) -> None:
        import importlib

        copy = self.add_file(path, recursive=True)
        entry = copy if copy.lower().endswith((".zip", ".egg", ".jar", ".whl")) else self.root
        if entry not in self._importable:
            self._importable.append(entry)
            sys.path.insert(1, entry)
        importlib.invalidate_caches()

    def add_archive(self, path: str) -> None:
        with self._lock:
            source, alias = _local(path)
            if target := self._claim(source, os.path.basename(alias or source)):
                _unpack(source, target)
                self._sources[target] = source
                self.archives.append(f"file:{source}" + (f"#{alias}" if alias else ""))

    def search_path(self) -> str:
        """The root, a count that tells workers to look again, and the driver's own import path.

        What belongs to the driver's interpreter is left out, since workers may have another.
        """
        state = (len(self._sources), *sys.path)
        if self._search_path[0] != state:
            libraries = [
                *site.getsitepackages(),
                site.getusersitepackages(),
                os.path.dirname(os.__file__),
            ]
            inside = tuple(os.path.join(library, "") for library in libraries)
            entries = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
            own = [entry for entry in entries if not (entry + os.sep).startswith(inside)]
            self._search_path = state, "\0".join([self.root, str(state[0]), self.root, *own])
        return self._search_path[1]

    def close(self) -> None:
        sys.path[:] = [entry for entry in sys.path if entry not in self._importable]
        self._folder.close()

    def _claim(self, source: str, name: str) -> str | None:
        """Where to put it, or None if it is there already."""
        target = os.path.join(self.root, name)
        if self._sources.get(target, source) != source:
            raise job_error(
                f"{name} has been sent already, from {self._sources[target]}; rename one"
            )
        return None if target in self._sources else target


def local_path(path: "str | os.PathLike[str]") -> str:
    """Refuses any URI but a file's."""
    text = os.fspath(path)
    if "://" in text and not text.startswith(("file:", "local:")):
        raise NotImplementedError(f"{text}: only local paths and file: URIs are supported")
    if text.startswith(("file:", "local:")):
        text = "/" + text.partition(":")[2].lstrip("/")
    return os.path.abspath(text)


def _local(path: str) -> tuple[str, str]:
    """The absolute path, and the name after a `#` that is no part of it."""
    source, alias = local_path(path), ""
    if not os.path.exists(source) and "#" in source:
        source, _, alias = source.rpartition("#")
    if not os.path.exists(source):
        raise job_error(f"{source}: this file does not exist, so it cannot be sent to tasks")
    return source, alias


def _unpack(archive: str, folder: str) -> None:
    import tarfile
    import zipfile

    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as members:
            members.extractall(folder, filter="tar")
    elif zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as entries:
            for entry in entries.infolist():
                extracted = entries.extract(entry, folder)
                os.chmod(
                    extracted, os.stat(extracted).st_mode | (entry.external_attr >> 16) & 0o111
                )
    else:
        raise job_error(f"{archive} is not a zip, jar or tar archive; send it with addFile")
