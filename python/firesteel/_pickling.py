"""Pickles programs, and the records that have no native encoding."""

import pickle
import threading
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from pyspark import cloudpickle

from firesteel._native import BroadcastHandle

PROTOCOL = 5
# A smaller buffer is copied, so that it does not keep its whole chunk alive.
OUT_OF_BAND_BYTES = 64 << 10
DEEPEST_SEARCH = 6


class _Collecting(threading.local):
    broadcasts: list[BroadcastHandle] | None = None


collecting = _Collecting()


def dumps(value: object) -> bytes:
    return bytes(cloudpickle.dumps(value, PROTOCOL))


def dump_function(value: object) -> bytes:
    """Like `dumps`, but its error says which variable cannot be pickled."""
    try:
        return dumps(value)
    except Exception as error:
        culprit = _culprit(value, set(), DEEPEST_SEARCH)
        raise pickle.PicklingError(
            f"Could not serialize object: {type(error).__name__}: {error}"
            + (f"\nIt is reached through {', then '.join(culprit)}." if culprit else "")
            + "\nhint: make such an object inside the task, for instance in mapPartitions"
        ) from None


def dump_program(steps: list[Any]) -> tuple[bytes, list[BroadcastHandle]]:
    """The pickle, and the broadcasts that it names."""
    broadcasts: list[BroadcastHandle] = []
    outer, collecting.broadcasts = collecting.broadcasts, broadcasts
    try:
        return dump_function(steps), broadcasts
    finally:
        collecting.broadcasts = outer


def dump_records(records: list[Any]) -> list[bytes | memoryview]:
    """The pickle, and then its large buffers."""
    buffers: list[memoryview] = []

    def stays_in_band(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < OUT_OF_BAND_BYTES:
            return True
        buffers.append(buffer.raw())
        return False

    return [cloudpickle.dumps(records, PROTOCOL, stays_in_band), *buffers]


def load_records(chunk: bytearray, spans: list[tuple[int, int]]) -> list[Any]:
    data, *buffers = (memoryview(chunk)[start:end] for start, end in spans)
    records: list[Any] = pickle.loads(data, buffers=buffers)
    return records


def _culprit(value: object, seen: set[int], depth: int) -> list[str]:
    """The names by which `value`, which cannot be pickled, holds what is to blame."""
    seen.add(id(value))
    for name, part in _parts(value) if depth else ():
        if id(part) not in seen and not _can_be_pickled(part):
            return [name] * bool(name) + _culprit(part, seen, depth - bool(name))
    return []


def _can_be_pickled(value: object) -> bool:
    try:
        dumps(value)
    except Exception:
        return False
    return True


def _parts(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, FunctionType):
        code = value.__code__
        where = f"of {value.__name__} ({code.co_filename}:{code.co_firstlineno})"
        variables = {name: value.__globals__.get(name) for name in _global_names(code)}
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            variables[name] = cell.cell_contents if cell != type(cell)() else None
        parameters = reversed(code.co_varnames[: code.co_argcount])
        variables.update(zip(parameters, reversed(value.__defaults__ or ()), strict=False))
        yield from ((f"the variable `{name}` {where}", held) for name, held in variables.items())
    elif isinstance(value, MethodType):
        yield f"`self` of the method {value.__qualname__}", value.__self__
        yield "", value.__func__
    elif isinstance(value, partial):
        yield from (("", part) for part in (value.func, *value.args, *value.keywords.values()))
    elif isinstance(value, list | tuple):
        yield from (("", item) for item in value[:10_000])
    elif not hasattr(value, "_stays_in_the_driver"):
        attributes = getattr(value, "__dict__", {}).items()
        yield from ((f"its attribute `{name}`", held) for name, held in attributes)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
