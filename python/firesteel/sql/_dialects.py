"""The three ways in which a function sees its data: as Python values, pandas or Arrow."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkRuntimeError, PySparkTypeError
from pyspark.sql.conversion import ArrowArrayToPandasConversion, PandasToArrowConversion
from pyspark.sql.types import DataType, StructType

from firesteel.sql import _objects, _rows
from firesteel.sql._calls import Settings


def _mismatch(wanted: Sequence[object], found: Sequence[object]) -> PySparkRuntimeError:
    return PySparkRuntimeError(
        f"[RESULT_COLUMN_SCHEMA_MISMATCH] The function gave the columns {list(found)}, "
        f"and its schema has {list(wanted)}."
    )


def _check(value: object, *kinds: type) -> None:
    if not isinstance(value, kinds):
        raise PySparkTypeError(
            f"[UDF_RETURN_TYPE] The function must give a {kinds[0].__name__}, "
            f"not a {type(value).__name__}."
        )


class Arrow:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def column(self, column: pa.Array, kind: DataType) -> Any:
        return column

    def from_column(self, result: Any, kind: DataType) -> pa.Array:
        _check(result, pa.Array, pa.ChunkedArray)
        whole = result.combine_chunks() if isinstance(result, pa.ChunkedArray) else result
        return whole.cast(_rows.arrow_type(kind))

    def from_scalar(self, result: Any, kind: DataType) -> pa.Array:
        if isinstance(result, pa.Scalar):
            return pa.repeat(result, 1).cast(_rows.arrow_type(kind))
        return pa.array([result], _rows.arrow_type(kind))

    def key(self, keys: pa.RecordBatch, schema: StructType) -> tuple[Any, ...]:
        return tuple(column[0] for column in keys.columns)

    def table(self, table: Any, schema: StructType) -> Any:
        return table

    def from_table(self, result: Any, schema: StructType, by_name: bool) -> pa.RecordBatch:
        _check(result, pa.RecordBatch, pa.Table)
        names, by_name = result.schema.names, by_name and self.settings.assigns_by_name
        if len(names) != len(schema) or (by_name and sorted(names) != sorted(schema.names)):
            raise _mismatch(schema.names, names)
        ordered = result.select(schema.names) if by_name else result
        pairs = zip(ordered.columns, schema.fields, strict=True)
        return pa.record_batch([self.from_column(it, of.dataType) for it, of in pairs], names)


class Values(Arrow):
    def column(self, column: pa.Array, kind: DataType) -> Any:
        return _rows.to_values(column, kind, self.settings.binary_as_bytes)

    def from_column(self, result: Any, kind: DataType) -> pa.Array:
        return _rows.from_values(result, kind, self.settings)


class PickledValues(Values):
    """For a function that has turned Arrow off. A result of another type than declared is null."""

    def from_column(self, result: Any, kind: DataType) -> pa.Array:
        for found in set(map(type, result)):
            if found.__module__ == "numpy":
                raise PySparkTypeError(
                    f"[UDF_RETURN_TYPE] The function gave a numpy.{found.__name__}, which needs "
                    "Arrow. Call its item method, or leave useArrow on."
                )
        return _objects.array_of(result, kind)


class Pandas(Arrow):
    def column(self, column: pa.Array, kind: DataType, is_argument: bool = True) -> Any:
        return ArrowArrayToPandasConversion.convert(
            column,
            kind,
            timezone=self.settings.zone,
            struct_in_pandas="dict",
            df_for_struct=is_argument,
            prefer_int_ext_dtype=self.settings.has_nullable_ints,
        )

    def _batch(self, data: Any, schema: StructType) -> pa.RecordBatch:
        return PandasToArrowConversion.convert(
            data,
            schema,
            timezone=self.settings.zone,
            safecheck=self.settings.casts_safely,
            arrow_cast=True,
            assign_cols_by_name=self.settings.assigns_by_name,
            int_to_decimal_coercion_enabled=self.settings.ints_become_decimals,
        )

    def from_column(self, result: Any, kind: DataType) -> pa.Array:
        import pandas as pd

        _check(result, *([pd.DataFrame] if isinstance(kind, StructType) else []), pd.Series)
        return self._batch([result], StructType().add("result", kind)).column(0)

    def from_scalar(self, result: Any, kind: DataType) -> pa.Array:
        import pandas as pd

        return self.from_column(pd.Series([result]), kind)

    def key(self, keys: pa.RecordBatch, schema: StructType) -> tuple[Any, ...]:
        pairs = zip(keys.columns, schema.fields, strict=True)
        return tuple(self.column(it, of.dataType, False).iloc[0] for it, of in pairs)

    def table(self, table: Any, schema: StructType) -> Any:
        import pandas as pd

        pairs = enumerate(zip(table.columns, schema.fields, strict=True))
        frame = pd.DataFrame({at: self.column(it, of.dataType, False) for at, (it, of) in pairs})
        return frame.set_axis(schema.names, axis=1)

    def from_table(self, result: Any, schema: StructType, by_name: bool) -> pa.RecordBatch:
        import pandas as pd

        _check(result, pd.DataFrame)
        if result.empty and not len(result.columns):
            result = pd.DataFrame(columns=schema.names)
        has_names = any(isinstance(name, str) for name in result.columns)
        is_named = has_names and self.settings.assigns_by_name
        lacks_some = is_named and not set(schema.names) <= set(result.columns)
        # A group's result has exactly the schema's columns, and a partition's may have more.
        has_too_many = by_name and len(result.columns) > len(schema)
        if lacks_some or has_too_many or len(result.columns) < len(schema):
            raise _mismatch(schema.names, result.columns)
        return self._batch(result, schema)
