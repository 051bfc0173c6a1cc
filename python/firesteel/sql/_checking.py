"""Verifies rows against a schema, and infers one from them, with PySpark's results and errors.

PySpark's own code walks every value in Python. Here it sees only the rows that could change its
answer: one for each combination of types when it infers, and none when a whole column is valid.
"""

import datetime
import decimal
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pyspark.sql import types
from pyspark.sql.types import DataType, Row, StructType

_NONE = type(None)
_TIMES = (datetime.date, datetime.datetime, datetime.timedelta)
# The SQL type of a value of one of these classes does not depend on the value.
_SCALARS = frozenset([_NONE, bool, int, float, str, bytes, bytearray, decimal.Decimal, *_TIMES])
_INTEGER_BITS: dict[type, int] = {
    types.ByteType: 8,
    types.ShortType: 16,
    types.IntegerType: 32,
    types.LongType: 64,
}


def verify(rows: Sequence[Any], schema: StructType) -> None:
    """Raises PySpark's error for the first value that does not fit its column."""
    if not _are_surely_valid(rows, schema, nullable=True):
        verifier = types._make_type_verifier(schema)
        for row in rows:
            verifier(row)


def infer(rows: Iterable[Any], infer_row: Callable[[Any], StructType]) -> StructType:
    """The schemas that `infer_row` gives the rows, merged."""
    examples: dict[object, Any] = {}
    for row in rows:
        examples.setdefault(_signature(row), row)
    return functools.reduce(types._merge_type, map(infer_row, examples.values()))


def _signature(value: Any) -> object:
    """Two values that have the same signature are inferred to have the same type."""
    cls = type(value)
    if cls in _SCALARS:
        return cls
    if cls is tuple or cls is list:
        return cls, _signatures(value)
    if cls is Row:
        return cls, tuple(getattr(value, "__fields__", ())), _signatures(value)
    if cls is dict:
        return cls, tuple(value), _signatures(value), _signatures(value.values())
    if isinstance(value, tuple) and hasattr(cls, "_fields"):
        return cls, _signatures(value)
    # Nothing is known of any other class, so each such value stands for itself.
    return object()


def _signatures(values: Iterable[Any]) -> tuple[object, ...]:
    classes = tuple(map(type, values))
    return classes if _SCALARS.issuperset(classes) else tuple(map(_signature, values))


def _are_surely_valid(values: Sequence[Any], kind: DataType, nullable: bool) -> bool:
    """Whether PySpark would accept all the values. False may also mean that it must be asked."""
    classes = set(map(type, values))
    if not nullable and (_NONE in classes or decimal.Decimal in classes):
        # A decimal that is NaN counts as null.
        return False
    if isinstance(kind, types.StringType):
        return True
    if _NONE in classes:
        classes.remove(_NONE)
        values = [value for value in values if value is not None]
    if not values:
        return True
    if isinstance(kind, StructType):
        return _are_surely_valid_structs(values, classes, kind)
    if not classes.issubset(types._acceptable_types.get(type(kind), ())):
        return False
    if bits := _INTEGER_BITS.get(type(kind)):
        limit = 1 << (bits - 1)
        return bool(-limit <= min(values) and max(values) < limit)
    if isinstance(kind, types.ArrayType):
        return _are_surely_valid(_flattened(values), kind.elementType, kind.containsNull)
    if isinstance(kind, types.MapType):
        items = _flattened(map(dict.values, values))
        has_valid_keys = _are_surely_valid(_flattened(values), kind.keyType, nullable=False)
        return has_valid_keys and _are_surely_valid(items, kind.valueType, kind.valueContainsNull)
    return classes <= _SCALARS


def _are_surely_valid_structs(rows: Sequence[Any], classes: set[type], kind: StructType) -> bool:
    columns: Iterable[Sequence[Any]]
    if classes == {dict}:
        columns = (list(map(operator.methodcaller("get", name), rows)) for name in kind.names)
    elif all(issubclass(cls, tuple | list) for cls in classes):
        if set(map(len, rows)) != {len(kind)}:
            return False
        columns = transposed(rows, len(kind))
    else:
        return False
    return all(
        _are_surely_valid(column, field.dataType, field.nullable)
        for column, field in zip(columns, kind.fields, strict=True)
    )


def transposed(rows: Iterable[Sequence[Any]], width: int) -> list[list[Any]]:
    """The columns of rows that all have `width` values."""
    cells = _flattened(rows)
    return [cells[position::width] for position in range(width)]


def _flattened(collections: Iterable[Iterable[Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(collections))
