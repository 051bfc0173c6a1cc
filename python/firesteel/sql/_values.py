"""Arrow columns as the Python values and `Row`s that classic PySpark gives.

A column is converted at a time, by loops that run inside the interpreter, NumPy or Arrow. A loop in
Python over the rows would cost several times as much as the objects themselves.
"""

import collections
import contextlib
import datetime
import decimal
import gc
import operator
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.conversion import ArrowTableToRowsConversion
from pyspark.sql.types import DataType, Row, StructType

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROS_PER_SECOND = 1_000_000
# So many of a column's first values show whether it repeats itself.
_SAMPLE_ROWS = 256
# Python's objects for these types are immutable, and cost more to make than to look up.
_WORTH_SHARING = (types.DateType, types.DecimalType, types.StringType, types.TimestampType)


def to_rows(batch: pa.RecordBatch, schema: StructType, binary_as_bytes: bool) -> list[Row]:
    """The rows of a batch whose columns have the types of `schema`."""
    if types._has_type(schema, types.YearMonthIntervalType):
        # PySpark has no value for one, and says so.
        return ArrowTableToRowsConversion.convert(pa.Table.from_batches([batch]), schema)
    with _collector_paused():
        return _rows_of(batch.columns, len(batch), schema, binary_as_bytes)


def to_values(column: pa.Array, kind: DataType, binary_as_bytes: bool) -> list[Any]:
    """The values of a column of the type `kind`, with None for each null."""
    if column.null_count == len(column):
        return [None] * len(column)
    if isinstance(kind, _WORTH_SHARING) and _repeats_itself(column):
        encoded = column.dictionary_encode(null_encoding="encode")
        distinct = _each_value(encoded.dictionary, kind, binary_as_bytes)
        return _object_array(distinct)[encoded.indices.to_numpy()].tolist()  # type: ignore[no-any-return]
    return _each_value(column, kind, binary_as_bytes)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Keeps the garbage collector from searching new rows, again and again, for cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _repeats_itself(column: pa.Array) -> bool:
    return len(column) > _SAMPLE_ROWS and len(column[:_SAMPLE_ROWS].unique()) < _SAMPLE_ROWS // 4


def _object_array(values: list[Any]) -> Any:
    return np.fromiter(values, dtype=object, count=len(values))


def _each_value(column: pa.Array, kind: DataType, binary_as_bytes: bool) -> list[Any]:
    if isinstance(kind, types.StringType):
        return column.to_numpy(zero_copy_only=False).tolist()  # type: ignore[no-any-return]
    if not column.null_count:
        return _without_nulls(column, kind, binary_as_bytes)
    present = _without_nulls(column.drop_null(), kind, binary_as_bytes)
    values = np.full(len(column), None, dtype=object)
    values[column.is_valid().to_numpy(zero_copy_only=False)] = _object_array(present)
    return values.tolist()  # type: ignore[no-any-return]


def _without_nulls(column: pa.Array, kind: DataType, binary_as_bytes: bool) -> list[Any]:
    match kind:
        case types.IntegralType() | types.FloatType() | types.DoubleType() | types.BooleanType():
            return column.to_numpy(zero_copy_only=False).tolist()  # type: ignore[no-any-return]
        case types.DecimalType():
            return list(map(decimal.Decimal, column.cast(pa.string()).to_pylist()))
        case types.DateType():
            ordinals = column.view(pa.int32()).to_numpy().astype(np.int64) + _EPOCH.toordinal()
            return list(map(datetime.date.fromordinal, ordinals.tolist()))
        case types.TimestampType():
            return _local_times(column.view(pa.int64()).to_numpy())
        case types.TimestampNTZType():
            return list(map(_EPOCH.__add__, _durations(column.view(pa.int64()).to_numpy())))
        case types.ArrayType():
            elements = to_values(column.flatten(), kind.elementType, binary_as_bytes)
            return list(_split(elements, column))
        case types.MapType():
            first, last = column.offsets[0].as_py(), column.offsets[-1].as_py()
            keys = to_values(column.keys[first:last], kind.keyType, binary_as_bytes)
            items = to_values(column.items[first:last], kind.valueType, binary_as_bytes)
            return list(map(dict, map(zip, _split(keys, column), _split(items, column))))
        case StructType():
            return _rows_of(column.flatten(), len(column), kind, binary_as_bytes)
    convert = ArrowTableToRowsConversion._create_converter(
        kind, none_on_identity=True, binary_as_bytes=binary_as_bytes
    )
    values: list[Any] = column.to_pylist()
    return list(map(convert, values)) if convert else values


def _durations(micros: Any) -> list[datetime.timedelta]:
    return micros.view("timedelta64[us]").tolist()  # type: ignore[no-any-return]


def _local_times(micros: Any) -> list[datetime.datetime]:
    """Instants as times in the zone of this process, without that zone."""
    seconds, fractions = np.divmod(micros, _MICROS_PER_SECOND)
    times = list(map(datetime.datetime.fromtimestamp, seconds.tolist()))
    if not fractions.any():
        return times
    exact: list[datetime.datetime] = list(map(operator.add, times, _durations(fractions)))
    # Adding clears `fold`, which tells apart the two times that read alike when clocks go back.
    if any(map(operator.attrgetter("fold"), times)):
        return [time.replace(fold=whole.fold) for time, whole in zip(exact, times, strict=True)]
    return exact


def _split(elements: list[Any], lists: pa.Array) -> Iterator[list[Any]]:
    """Divides the elements of a column of lists or maps among its rows."""
    offsets = lists.offsets.to_numpy()
    bounds = (offsets - offsets[0]).tolist()
    return map(elements.__getitem__, map(slice, bounds, bounds[1:]))


def _rows_of(
    columns: Iterable[pa.Array], count: int, schema: StructType, binary_as_bytes: bool
) -> list[Row]:
    fields = [
        to_values(column, field.dataType, binary_as_bytes)
        for column, field in zip(columns, schema.fields, strict=True)
    ]
    tuples = zip(*fields, strict=True) if fields else repeat((), count)
    # This is what `Row.__new__` and `Row.__setattr__` would do, which are written in Python.
    rows: list[Row] = list(map(tuple.__new__, repeat(Row), tuples))
    naming = map(object.__setattr__, rows, repeat("__fields__"), repeat(schema.fieldNames()))
    collections.deque(naming, maxlen=0)
    return rows


def _shorten_field_lookups() -> None:
    """`row.name` and `row["name"]` take PySpark several calls, and programs do them for each row.

    These find a field directly, and leave everything else, such as errors, to PySpark's own.
    """
    own_attribute, own_item = Row.__getattr__, Row.__getitem__
    at: Callable[[Row, Any], Any] = tuple.__getitem__

    def attribute(row: Row, name: str) -> Any:
        if name[:2] != "__":
            try:
                return at(row, row.__fields__.index(name))
            except (ValueError, IndexError):
                pass
        return own_attribute(row, name)

    def item(row: Row, key: Any) -> Any:
        if type(key) is not str:
            return at(row, key) if type(key) is int else own_item(row, key)
        try:
            return at(row, row.__fields__.index(key))
        except (ValueError, IndexError):
            pass
        return own_item(row, key)

    Row.__getattr__, Row.__getitem__ = attribute, item  # type: ignore[method-assign]


_shorten_field_lookups()
