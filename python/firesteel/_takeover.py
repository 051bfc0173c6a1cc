"""An import finder that puts Firesteel behind `import pyspark`.

The package `pyspark` stays Apache's, from `pyspark-client`. Its RDD modules are replaced by ours,
and its top level is filled in as names are asked for, which keeps SQL out of an RDD program's
start-up. A full PySpark is left alone unless `FIRESTEEL_PYSPARK` is 1, and 0 turns this off.
The workers that Spark's JVM starts are always left alone.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

SETTING = "FIRESTEEL_PYSPARK"
# A JVM tells its workers how to reach it in variables whose names start with this.
_JVM_WORKER_PREFIX = "PYTHON_WORKER_FACTORY_"

_NAMES_BY_MODULE = {
    "firesteel.broadcast": "Broadcast",
    "firesteel.conf": "SparkConf",
    "firesteel.context": "SparkContext",
    "firesteel.files": "SparkFiles",
    "firesteel.rdd": "RDD RDDBarrier",
    "firesteel.status": "StatusTracker SparkJobInfo SparkStageInfo SparkExecutorInfo",
    "firesteel.taskcontext": "TaskContext BarrierTaskContext BarrierTaskInfo",
    "firesteel.threads": "InheritableThread inheritable_thread_target",
    "firesteel._decorators": "since keyword_only",
    "pyspark._globals": "_NoValue",
    "pyspark.accumulators": "Accumulator AccumulatorParam",
    "pyspark.profiler": "Profiler BasicProfiler",
    "pyspark.serializers": "MarshalSerializer CPickleSerializer",
    "pyspark.sql": "Row SQLContext HiveContext",
    "pyspark.storagelevel": "StorageLevel",
    "pyspark.util": "is_remote_only",
    "pyspark.version": "__version__",
}
HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

_CORE = ("broadcast", "context", "files", "rdd", "status")
_REPLACED = {
    **{f"pyspark.core.{name}": f"firesteel.{name}" for name in _CORE},
    **{f"pyspark.{name}": f"firesteel.{name}" for name in _CORE},
    **{
        f"pyspark.{name}": f"firesteel.{name}" for name in ("conf", "resultiterable", "taskcontext")
    },
}


def load(name: str) -> ModuleType:
    __import__(name)
    return sys.modules[name]


class _Loader:
    """Fills a module in by calling a function."""

    def __init__(self, fill: Callable[[ModuleType], object]) -> None:
        self.exec_module = fill

    def create_module(self, spec: ModuleSpec) -> None:
        return None


def _spec(name: str, fill: Callable[[ModuleType], object], is_package: bool = False) -> ModuleSpec:
    from importlib.machinery import ModuleSpec

    return ModuleSpec(name, _Loader(fill), is_package=is_package)  # type: ignore[arg-type]


def _has_module(package_path: Sequence[str], name: str) -> bool:
    """Asks the import system, since the package may be in a zip file, as it is under a JVM."""
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec(name, package_path)
    return spec is not None and spec.origin is not None


def _fill_top_level(module: ModuleType) -> None:
    def find(name: str) -> object:
        if name in HOMES:
            return vars(module).setdefault(name, getattr(load(HOMES[name]), name))
        is_ours = name == "core" or name in _CORE
        if not name.startswith("_") and (is_ours or _has_module(module.__path__, name)):
            return load(f"pyspark.{name}")
        raise AttributeError(f"module 'pyspark' has no attribute {name!r}")

    public = [name for name in HOMES if name != "_NoValue"]
    vars(module).update(__getattr__=find, __all__=public, __dir__=lambda: [*vars(module), *public])


def _adapt_util(module: ModuleType) -> None:
    threads = load("firesteel.threads")
    vars(module).update(
        _is_remote_only=True,
        InheritableThread=threads.InheritableThread,
        inheritable_thread_target=threads.inheritable_thread_target,
    )


def _adapt_home(module: ModuleType) -> None:
    """`assertDataFrameEqual` imports a module that exits unless it finds a folder of jars."""
    vars(module).update(_find_spark_home=lambda: os.path.dirname(module.__file__ or ""))


_SQL = "firesteel.sql._adapt"
_ADAPTED: dict[str, Callable[[ModuleType], object]] = {
    "pyspark.util": _adapt_util,
    "pyspark.find_spark_home": _adapt_home,
    "pyspark.sql.session": lambda module: load(_SQL).sessions(module.SparkSession),
    "delta.tables": lambda _: load("firesteel.sql._delta"),
    "pyspark.sql.context": lambda module: load(_SQL).contexts(module.SQLContext),
}


def _is_wanted(pyspark: ModuleSpec) -> bool:
    if any(name.startswith(_JVM_WORKER_PREFIX) for name in os.environ):
        return False
    if SETTING in os.environ:
        return os.environ[SETTING] == "1"
    is_full = _has_module(pyspark.submodule_search_locations or [], "core")
    return not is_full


class Finder:
    """`home` is the folder that holds `pyspark`, for an interpreter whose path may not."""

    def __init__(self, home: str | None = None) -> None:
        self.home = home
        self.is_active = False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name == "pyspark":
            return self._take_over()
        if not self.is_active:
            return None
        if name == "pyspark.core":
            return _spec(name, lambda module: None, is_package=True)
        if name in _REPLACED:
            return _spec(name, lambda _: sys.modules.update({name: load(_REPLACED[name])}))
        return self._adapted(name, path) if name in _ADAPTED else None

    def _take_over(self) -> ModuleSpec | None:
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec("pyspark", [self.home] if self.home else None)
        if spec is None or spec.origin is None:
            return None
        self.is_active = bool(self.home) or _is_wanted(spec)
        if self.is_active:
            spec.loader = _Loader(_fill_top_level)  # type: ignore[assignment]
        return spec

    def _adapted(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        import copy
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.loader is not None:
            run = spec.loader.exec_module

            def run_and_adapt(module: ModuleType) -> None:
                run(module)
                _ADAPTED[name](module)

            # A zip file's modules share one loader, which must not adapt them all.
            spec.loader = copy.copy(spec.loader)
            spec.loader.exec_module = run_and_adapt  # type: ignore[method-assign]
        return spec


_PY4J_MODULES = ("py4j.protocol", "py4j.java_gateway", "py4j.java_collections")


class _Py4jFinder:
    """Where py4j is absent, lets `except Py4JJavaError` catch a failed job.

    It also lets `pyspark.mllib` be imported, for the classes in it that are plain Python.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        def fill(module: ModuleType) -> None:
            errors = load("firesteel.errors")
            if name == "py4j.protocol":
                vars(module).update(Py4JError=errors.JobError, Py4JJavaError=errors.JobError)
            vars(module).update(__getattr__=errors.java_stand_in)

        if name == "py4j" and not _is_asked_by_a_library():
            return _spec(name, lambda module: None, is_package=True)
        return _spec(name, fill) if name in _PY4J_MODULES else None


def _is_asked_by_a_library() -> bool:
    """Libraries import py4j to find out whether there is a JVM, and must hear there is none."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen")):
        frame = frame.f_back
    is_mllib = frame.f_globals.get("__name__", "").startswith(
        ("pyspark.mllib", "pyspark.streaming")
    )
    return "site-packages" in frame.f_code.co_filename and not is_mllib


def install_py4j_stand_in() -> None:
    sys.meta_path.append(_Py4jFinder())


def install() -> None:
    if not any(isinstance(finder, Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder())
        install_py4j_stand_in()
