"""The Python half of a worker, which the native half calls at the edges of a task."""

import importlib
import os
import pickle
import sys
import traceback
from typing import Any

from firesteel import _pickling, broadcast, files
from firesteel.taskcontext import BarrierTaskContext, TaskContext

_PACKAGE = os.path.dirname(__file__) + os.sep
# On another machine than the driver's, this is where its files are put.
_FIRST_FOLDER = os.getcwd()
_OWN_PATH = list(sys.path)
_RECURSION_LIMIT = sys.getrecursionlimit()
_search_path = ""


def begin(
    numbers: tuple[int, int, int, int, int, int],
    is_barrier: bool,
    properties: dict[str, str],
    dropped_broadcasts: list[int],
) -> None:
    global _search_path
    TaskContext._current = (BarrierTaskContext if is_barrier else TaskContext)(*numbers, properties)
    broadcast.forget(dropped_broadcasts)
    if properties[files.SEARCH_PATH_PROPERTY] != _search_path:
        _search_path = properties[files.SEARCH_PATH_PROPERTY]
        _, *given = _search_path.split("\0")
        entries = [os.path.normpath(os.path.join(_FIRST_FOLDER, entry)) for entry in given]
        files.SparkFiles._root = entries[0]
        sys.path[:] = dict.fromkeys([*entries, *_OWN_PATH])
        importlib.invalidate_caches()


def load(program: bytearray) -> list[Any]:
    steps: list[Any] = pickle.loads(program)
    # Each step may be a generator that the next one drives.
    sys.setrecursionlimit(sys.getrecursionlimit() + 2 * len(steps))
    return steps


def unpack(record: Any) -> tuple[Any, Any]:
    key, value = record
    return key, value


def end() -> bytes:
    """What the task added to accumulators, if anything."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        registry = getattr(sys.modules.get("pyspark.accumulators"), "_accumulatorRegistry", {})
        added = [(number, accumulator._value) for number, accumulator in registry.items()]
        registry.clear()
        return _pickling.dumps(added) if added else b""
    finally:
        TaskContext._current = None
        sys.setrecursionlimit(_RECURSION_LIMIT)


def describe(error: BaseException) -> str:
    """The traceback, without the engine's frames."""
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    while pending:
        each = pending.pop()
        each.stack[:] = [frame for frame in each.stack if not _is_ours(frame.filename)]
        pending += filter(None, [each.__cause__, each.__context__])
    text = "".join(report.format()).rstrip()
    if isinstance(error, ModuleNotFoundError):
        text += (
            f"\nThe worker's interpreter is {sys.executable}. Install the module there, send it "
            "with --py-files or addPyFile, or choose another interpreter with PYSPARK_PYTHON."
        )
    return text.encode(errors="backslashreplace").decode()


def _is_ours(filename: str) -> bool:
    return filename.startswith(_PACKAGE) or "/pyspark/cloudpickle/" in filename
