"""A read-only value that each worker fetches once."""

import functools
import pickle
import weakref
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any, Generic, TypeVar

from firesteel import _native, _pickling
from firesteel.errors import job_error, pyspark_error
from firesteel.taskcontext import TaskContext

if TYPE_CHECKING:
    from firesteel.context import SparkContext

__all__ = ["Broadcast"]

T = TypeVar("T")

_in_the_driver: "weakref.WeakValueDictionary[int, Broadcast[Any]]" = weakref.WeakValueDictionary()
_in_this_worker: "dict[int, Broadcast[Any]]" = {}


class Broadcast(Generic[T]):
    """Made by `SparkContext.broadcast`. It holds the value as it was at that moment."""

    _context: "SparkContext | None" = None
    _handle: _native.BroadcastHandle | None = None

    def __init__(self, sc: "SparkContext", value: T) -> None:
        self._context = sc
        try:
            data = _pickling.dumps(value)
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            raise pickle.PicklingError(f"Could not serialize broadcast: {reason}") from None
        self._handle = sc._engine.broadcast(data)
        self._id = self._handle.id
        _in_the_driver[self._id] = self

    @functools.cached_property
    def value(self) -> T:
        """The value. A task must not change it."""
        data = self._alive().pickle() if self._context else _native.fetch_broadcast(self._id)
        value: T = pickle.loads(data)
        return value

    def unpersist(self, blocking: bool = False) -> None:
        """Drops the executors' copies. A task that needs the value fetches it again."""
        if self._context is None:
            raise pyspark_error("Runtime", "a broadcast can be freed only by the driver")
        self._context._engine.unpersist_broadcast(self._alive())
        if blocking:
            self._context._engine.executors()

    def destroy(self, blocking: bool = False) -> None:
        """Drops every copy, after which the broadcast cannot be used."""
        self.unpersist(blocking)
        if self._context:
            self._context._pinned.pop(self._id, None)
        self._handle = None

    def dump(self, value: T, f: IO[bytes]) -> None:
        """Pickles `value` into a file, and closes that."""
        with f:
            f.write(_pickling.dumps(value))

    def load(self, file: IO[bytes]) -> T:
        """Reads what `dump` wrote."""
        value: T = pickle.load(file)
        return value

    def load_from_path(self, path: str) -> T:
        """Reads what `dump` wrote to this path."""
        with open(path, "rb") as file:
            return self.load(file)

    def _alive(self) -> _native.BroadcastHandle:
        if self._handle is None:
            raise job_error(f"Attempted to use Broadcast({self._id}) after it was destroyed")
        return self._handle

    def __reduce__(self) -> tuple[Any, tuple[int]]:
        if self._context and _pickling.collecting.broadcasts is not None:
            _pickling.collecting.broadcasts.append(self._alive())
        elif self._context:
            # It is inside data, where nothing tracks it.
            self._context._pinned[self._id] = self
        return _find, (self._id,)


def _find(number: int) -> Broadcast[Any]:
    known = _in_the_driver.get(number) or _in_this_worker.get(number)
    if known is None:
        known = Broadcast.__new__(Broadcast)
        known._id = number
        if TaskContext.get():
            _in_this_worker[number] = known
    return known


def fetch_all() -> None:
    """For a task that is about to fork, since its child cannot ask the executor."""
    for each in list(_in_this_worker.values()):
        each.value  # noqa: B018


def forget(numbers: Iterable[int]) -> None:
    """Drops a worker's copies of these, and its handles whose values it never fetched."""
    unused = [number for number, each in _in_this_worker.items() if "value" not in vars(each)]
    for number in (*numbers, *unused):
        _in_this_worker.pop(number, None)
