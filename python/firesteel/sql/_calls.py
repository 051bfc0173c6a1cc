"""A query's call of a Python function, as the driver sends it to a worker."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

from firesteel import _pickling


class Settings(NamedTuple):
    """The session's settings that a worker needs. `from_session` gives each one's key."""

    zone: str
    # Zero or less for no limit.
    batch_rows: int
    binary_as_bytes: bool
    casts_safely: bool
    ints_become_decimals: bool
    has_nullable_ints: bool
    assigns_by_name: bool

    @classmethod
    def from_session(cls, setting: Callable[[str], str]) -> Self:
        def flag(key: str) -> bool:
            return setting(f"spark.sql.{key}").strip().lower() == "true"

        return cls(
            setting("spark.sql.session.timeZone"),
            int(setting("spark.sql.execution.arrow.maxRecordsPerBatch")),
            flag("execution.pyspark.binaryAsBytes"),
            flag("execution.pandas.convertToArrowArraySafely"),
            flag("execution.pythonUDF.pandas.intToDecimalCoercionEnabled"),
            flag("execution.pythonUDF.pandas.preferIntExtensionDtype"),
            flag("legacy.execution.pandas.groupedMap.assignColumnsByName"),
        )


class Call(NamedTuple):
    pickle: bytes
    # PySpark's number for the kind of function.
    convention: int
    shape: str
    # The columns that are its input. Those after the ones sent are the results of earlier calls.
    positions: list[int]
    # The input's schema and the result's type, in JSON.
    types: tuple[str, str]
    # How many of the input's columns are passed on, and how many of the next are keys.
    kept: int
    keys: int
    keywords: list[str | None]
    names: list[list[str]]
    settings: Settings


def program(settings: dict[str, str], calls: list[tuple[object, ...]]) -> bytes:
    """The worker's program for one call, or for several scalar UDFs that share a trip."""
    chosen = Settings.from_session(settings.__getitem__)
    return _pickling.dumps([("partitions", _run, [Call._make([*it, chosen]) for it in calls])])


def _run(streams: Iterator[bytes], first: Call, *fused: Call) -> Iterator[bytes]:
    from firesteel.sql._functions import Function

    return Function(first, [Function(call) for call in fused]).run(streams)
