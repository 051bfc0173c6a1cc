"""Python objects as Arrow arrays, by the rules that classic Spark applies when it unpickles them.

They hold for `createDataFrame` of rows, and for functions that do not use Arrow. A value of another
type than its column's becomes null, an integer wraps around, and a decimal is rounded half up.
"""

import array
import datetime
import decimal
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkValueError
from pyspark.sql import types
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, StructType

from firesteel.sql import _checking

_LONGS = range(-(1 << 63), 1 << 63)
_NONE = type(None)

# `toInternal` makes a count of days, months or microseconds of each of these.
_COUNTS = (
    types.DateType,
    types.DayTimeIntervalType,
    types.TimestampNTZType,
    types.TimestampType,
)


def batch_of(rows: Sequence[Any], schema: StructType, prints_in_python: bool) -> pa.RecordBatch:
    """Each row is a tuple, a dict or an object.

    With `prints_in_python`, a value in a column of text is printed by Python's rules, not Java's.
    """
    if not schema.fields:
        return pa.RecordBatch.from_struct_array(pa.array([{}] * len(rows), pa.struct([])))
    if not _are_all(rows, tuple, list, types.Row):
        rows = [_by_position(row, schema.names) for row in rows]
    arrays = []
    for values, field in zip(_columns(rows, schema), schema, strict=True):
        kind = field.dataType
        if prints_in_python and types._need_converter(kind) and not _are_all(values, str):
            values = list(map(types._create_converter(kind), values))
        arrays.append(array_of(values, kind))
    return pa.record_batch(arrays, [str(at) for at in range(len(schema))])


def array_of(values: Sequence[Any], kind: DataType) -> pa.Array:
    if isinstance(kind, types.DateType) and _are_all(values, datetime.date):
        return pa.array(values, pa.date32())
    return _array(list(map(kind.toInternal, values)) if kind.needConversion() else values, kind)


def _by_position(row: Any, names: Sequence[str]) -> Any:
    if row is None or isinstance(row, tuple | list):
        return row
    by_name = row if isinstance(row, dict) else getattr(row, "__dict__", None)
    if by_name is None:
        raise PySparkValueError(
            errorClass="UNEXPECTED_TUPLE_WITH_STRUCT", messageParameters={"tuple": str(row)}
        )
    return [by_name.get(name) for name in names]


def _array(values: Sequence[Any], kind: DataType) -> pa.Array:
    if isinstance(kind, StructType):
        return _structs(values, kind)
    if isinstance(kind, types.ArrayType):
        lists = _only(values, list, tuple, array.array)
        elements = _array([item for each in lists if each for item in each], kind.elementType)
        return pa.ListArray.from_arrays(_offsets(lists), elements, mask=_nulls(lists))
    if isinstance(kind, types.MapType):
        maps = _only(values, dict)
        keys = _array([key for each in maps if each for key in each], kind.keyType)
        items = _array([it for each in maps if each for it in each.values()], kind.valueType)
        return pa.MapArray.from_arrays(_offsets(maps), keys, items, mask=_nulls(maps))
    layout = to_arrow_type(kind, timezone="UTC")
    if isinstance(kind, (types.IntegralType, *_COUNTS)):
        return _integers(values, layout)
    if isinstance(kind, types.BooleanType):
        values = _only(values, bool)
    elif isinstance(kind, types.FloatType | types.DoubleType):
        values = _only(values, float)
    elif isinstance(kind, types.DecimalType):
        values = [_rounded(it, kind) for it in _only(values, decimal.Decimal)]
    elif isinstance(kind, types.BinaryType):
        values = _only(values, bytes, bytearray, str)
    elif isinstance(kind, types.NullType):
        return pa.nulls(len(values))
    elif pa.types.is_string(layout) and not _are_all(values, str):
        values = [it if it is None else _java_text(it) for it in values]
    return pa.array(values, layout)


def _are_all(values: Sequence[Any], *wanted: type) -> bool:
    return set(map(type, values)) <= {*wanted, _NONE}


def _only(values: Sequence[Any], *wanted: type) -> Sequence[Any]:
    """Puts None in the place of each value of another type."""
    if _are_all(values, *wanted):
        return values
    return [it if isinstance(it, wanted) else None for it in values]


def _nulls(values: Sequence[Any]) -> pa.Array:
    return pa.array([it is None for it in values], pa.bool_())


def _offsets(collections: Sequence[Any]) -> pa.Array:
    lengths = (len(each or ()) for each in collections)
    return pa.array(itertools.accumulate(lengths, initial=0), pa.int32())


def _integers(values: Sequence[Any], layout: pa.DataType) -> pa.Array:
    if not _are_all(values, int):
        values = [
            int(it) if isinstance(it, int) and type(it) is not bool else None for it in values
        ]
    try:
        longs = pa.array(values, pa.int64())
    except OverflowError:
        longs = pa.array(
            [it if it is not None and it in _LONGS else None for it in values], "int64"
        )
    return longs.cast(f"int{layout.bit_width}", safe=False).view(layout)


def _columns(rows: Sequence[Any], schema: StructType) -> Iterable[Sequence[Any]]:
    nothing = (None,) * len(schema)
    if _NONE in set(map(type, rows)):
        rows = [nothing if row is None else row for row in rows]
    for width in set(map(len, rows)) - {len(schema)}:
        raise PySparkValueError(
            errorClass="AXIS_LENGTH_MISMATCH",
            messageParameters={"expected_length": str(len(schema)), "actual_length": str(width)},
        )
    return _checking.transposed(rows, len(schema))


def _structs(values: Sequence[Any], kind: StructType) -> pa.Array:
    rows = _only(values, tuple, list)
    if not kind.fields:
        return pa.array([row if row is None else {} for row in rows], pa.struct([]))
    fields = list(map(_array, _columns(rows, kind), (field.dataType for field in kind)))
    return pa.StructArray.from_arrays(fields, kind.names, mask=_nulls(rows))


def _rounded(value: decimal.Decimal | None, kind: types.DecimalType) -> decimal.Decimal | None:
    if value is None or value.is_nan():
        return None
    context = decimal.Context(kind.precision, decimal.ROUND_HALF_UP, traps=[])
    rounded = value.quantize(decimal.Decimal(1).scaleb(-kind.scale), context=context)
    if not rounded.is_finite():
        raise PySparkValueError(
            f"[NUMERIC_VALUE_OUT_OF_RANGE] {value} does not fit {kind.simpleString()}. "
            "Give the column a wider type."
        )
    return rounded


def _java_text(value: object) -> str:
    """As Java would print the object that it unpickles."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, float):
        return _java_double(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_java_text, value))}]"
    if isinstance(value, dict):
        entries = (f"{_java_text(key)}={_java_text(item)}" for key, item in value.items())
        return f"{{{', '.join(entries)}}}"
    return str(value)


def _java_double(number: float) -> str:
    if not math.isfinite(number):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(float(number))]
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(float(number))
    digits, exponent = f"{decimal.Decimal(repr(float(number))).normalize():e}".split("e")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
