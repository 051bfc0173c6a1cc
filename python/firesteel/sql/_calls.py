"""A query's call of a Python function, as the driver sends it to a worker."""

from collections.abc import Iterator
from typing import NamedTuple

from firesteel import _pickling


class Call(NamedTuple):
    pickle: bytes
    # PySpark's number for the kind of function.
    convention: int
    shape: str
    # The input's schema and the result's type, in JSON.
    types: tuple[str, str]
    # How many of the input's columns are passed on, and how many of the next are keys.
    kept: int
    keys: int
    keywords: list[str | None]
    names: list[list[str]]
    zone: str


def program(*fields: object) -> bytes:
    return _pickling.dumps([("partitions", _run, [Call._make(fields)])])


def _run(streams: Iterator[bytes], call: Call) -> Iterator[bytes]:
    from firesteel.sql._functions import Function

    return Function(call).run(streams)
