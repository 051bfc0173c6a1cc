"""The driver's side of `SparkFiles`: one folder of copies, which workers read or fetch."""

import os
import site
import sys
import threading

from firesteel import _native
from firesteel.errors import job_error
from firesteel.files import MANIFEST_PROPERTY, SEARCH_PATH_PROPERTY

_NEVER_SENT = ("__main__", "firesteel", "pyspark")


class Shipment:
    def __init__(self, root: str, engine: _native.Engine) -> None:
        self.root = root
        self.files: list[str] = []
        self.archives: list[str] = []
        self._engine, self._is_remote = engine, engine.is_remote
        self._folder = _native.ScratchFolder(root)
        self._sources: dict[str, str] = {}
        self._lock = threading.Lock()
        self._importable: list[str] = []
        self._properties: tuple[object, dict[str, str]] = (None, {})

    def add_file(self, path: str, recursive: bool = False) -> str:
        import shutil

        with self._lock:
            source, _ = _source(path)
            name = os.path.basename(source)
            if os.path.isdir(source) and not recursive:
                raise job_error(f"{source} is a folder; pass recursive=True to send all of it")
            if target := self._claim(source, name):
                copy = shutil.copytree if os.path.isdir(source) else shutil.copy
                (self._engine.storage.download if is_remote(source) else copy)(source, target)
                self._sources[target] = source
                self.files.append(_uri(source))
            return os.path.join(self.root, name)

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
            source, alias = _source(path)
            if target := self._claim(source, os.path.basename(alias or source)):
                self._unpack(source, target)
                self._sources[target] = source
                self.archives.append(_uri(source) + (f"#{alias}" if alias else ""))

    def properties(self) -> dict[str, str]:
        """Tell workers where the files and modules are, and when to look again."""
        state = (len(self._sources), self._is_remote and len(sys.modules), *sys.path)
        if self._properties[0] != state:
            with self._lock:
                self._properties = state, self._for_others() if self._is_remote else self._for_us()
        return self._properties[1]

    def _for_us(self) -> dict[str, str]:
        return {SEARCH_PATH_PROPERTY: "\0".join([str(len(self._sources)), self.root, *_own_path()])}

    def _for_others(self) -> dict[str, str]:
        self._add_own_modules()
        manifest = self._engine.offer(self.root)
        entries = [os.path.relpath(entry, self.root) for entry in [self.root, *self._importable]]
        return {MANIFEST_PROPERTY: manifest, SEARCH_PATH_PROPERTY: "\0".join([manifest, *entries])}

    def _add_own_modules(self) -> None:
        """Those that the program has imported from beside itself, as a local worker could."""
        import shutil

        own = set(_own_path()) - {self.root}
        for name, module in list(sys.modules.items()):
            # Not `getattr`, which would wake a module that loads lazily.
            file = isinstance(module, type(sys)) and module.__dict__.get("__file__")
            if not isinstance(file, str) or name.split(".")[0] in _NEVER_SENT:
                continue
            file, stem = os.path.abspath(file), name.replace(".", os.sep)
            for relative in (f"{stem}.py", os.path.join(stem, "__init__.py")):
                target = os.path.join(self.root, relative)
                is_own = file.removesuffix(os.sep + relative) in own and os.path.isfile(file)
                if is_own and not os.path.exists(target):
                    os.makedirs(os.path.dirname(target), exist_ok=True)
                    shutil.copy(file, target)
                    self._sources[target] = file

    def _unpack(self, source: str, target: str) -> None:
        if not is_remote(source):
            return _unpack(source, target)
        copy = f"{target}.download"
        self._engine.storage.download(source, copy)
        try:
            _unpack(copy, target)
        finally:
            os.remove(copy)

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


def is_remote(path: str) -> bool:
    return "://" in path and not path.startswith(("file:", "local:"))


def local_path(path: "str | os.PathLike[str]") -> str:
    """Refuses any URI but a file's."""
    text = os.fspath(path)
    if is_remote(text):
        raise NotImplementedError(f"{text}: only local paths and file: URIs are supported")
    if text.startswith(("file:", "local:")):
        text = "/" + text.partition(":")[2].lstrip("/")
    return os.path.abspath(text)


def _uri(source: str) -> str:
    return source if is_remote(source) else f"file:{source}"


def _own_path() -> list[str]:
    """The driver's import path without its interpreter's part, since workers may have another."""
    libraries = [*site.getsitepackages(), site.getusersitepackages(), os.path.dirname(os.__file__)]
    inside = tuple(os.path.join(library, "") for library in libraries)
    entries = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
    return [entry for entry in entries if not (entry + os.sep).startswith(inside)]


def _source(path: str) -> tuple[str, str]:
    """The absolute path or the URI, and the name after a `#` that is no part of it."""
    if is_remote(path := os.fspath(path)):
        source, _, alias = path.partition("#")
        return source.rstrip("/"), alias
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
