"""The three ways in which a function sees its data: as Python values, pandas or Arrow.

Converting to pandas and back costs far more for each call than for each row. So a function of
groups has many groups converted at once, wherever that gives what converting each alone would.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkRuntimeError, PySparkTypeError
from pyspark.sql.conversion import ArrowArrayToPandasConversion, PandasToArrowConversion
from pyspark.sql.types import AtomicType, DataType, StructType

from firesteel.sql import _objects, _rows, _values
from firesteel.sql._calls import Settings

# The first row of each group, and the row after its last.
Ranges = Sequence[tuple[int, int]]
# The results of groups are held back until they have this many rows.
_JOINED_RESULT_ROWS = 1024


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


def _converts_alike_in_parts(column: pa.Array) -> bool:
    """Whether a slice of the column in pandas is what that slice alone would have become.

    pandas has no null among integers or booleans, so one null changes the type of all of them.
    """
    lacks_a_null = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    return not pa.types.is_nested(column.type) and not (lacks_a_null and column.null_count)


class Arrow:
    """Gives a function Arrow's own objects. Methods named `from_…` convert its results."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def column(self, column: pa.Array, kind: DataType) -> Any:
        return column

    def from_column(self, result: Any, kind: DataType) -> pa.Array:
        _check(result, pa.Array, pa.ChunkedArray)
        whole = result.combine_chunks() if isinstance(result, pa.ChunkedArray) else result
        return whole.cast(_rows.arrow_type(kind))

    def column_of_each_group(
        self, column: pa.Array, kind: DataType, groups: Ranges
    ) -> Iterator[Any]:
        return (self.column(column[start:end], kind) for start, end in groups)

    def from_scalars(self, results: Iterable[Any], kind: DataType) -> pa.Array:
        layout = _rows.arrow_type(kind)
        arrays = [
            pa.repeat(it, 1).cast(layout) if isinstance(it, pa.Scalar) else pa.array([it], layout)
            for it in results
        ]
        return pa.concat_arrays(arrays)

    def key_values(self, column: pa.Array, kind: DataType) -> Iterable[Any]:
        """Each value of the column, as a part of a group's key."""
        return iter(column)  # type: ignore[no-any-return]

    def table(self, table: Any, schema: StructType) -> Any:
        return table

    def table_of_each_group(
        self, rows: pa.Table, schema: StructType, groups: Ranges
    ) -> Iterator[Any]:
        return (rows[start:end] for start, end in groups)

    def from_groups(self, results: Iterable[Any], schema: StructType) -> Iterator[pa.RecordBatch]:
        return (self.from_table(result, schema, by_name=True) for result in results)

    def from_table(self, result: Any, schema: StructType, by_name: bool) -> pa.RecordBatch:
        _check(result, pa.RecordBatch, pa.Table)
        names, by_name = result.schema.names, by_name and self.settings.assigns_by_name
        if len(names) != len(schema) or (by_name and sorted(names) != sorted(schema.names)):
            raise _mismatch(schema.names, names)
        ordered = result.select(schema.names) if by_name else result
        pairs = zip(ordered.columns, schema.fields, strict=True)
        return pa.record_batch([self.from_column(it, of.dataType) for it, of in pairs], names)


class Values(Arrow):
    """Gives a function Python's values, a row at a time."""

    def column(self, column: pa.Array, kind: DataType) -> Any:
        return _values.to_values(column, kind, self.settings.binary_as_bytes)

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
    """Gives a function Series and DataFrames."""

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

    def column_of_each_group(
        self, column: pa.Array, kind: DataType, groups: Ranges
    ) -> Iterator[Any]:
        if not _converts_alike_in_parts(column):
            return super().column_of_each_group(column, kind, groups)
        return _copies_of_groups(self.column(column, kind), groups)

    def from_scalars(self, results: Iterable[Any], kind: DataType) -> pa.Array:
        import pandas as pd

        arrays = []
        for cls, run in itertools.groupby(results, type):
            # Among other values, pandas could give one another type than it has alone.
            is_uniform = issubclass(cls, float | str | np.number | np.bool_)
            for values in [list(run)] if is_uniform else ([value] for value in run):
                arrays.append(self.from_column(pd.Series(values), kind))
        return pa.concat_arrays(arrays)

    def key_values(self, column: pa.Array, kind: DataType) -> Iterable[Any]:
        if _converts_alike_in_parts(column):
            return map(self.column(column, kind, False).array.__getitem__, range(len(column)))
        return (self.column(column[at : at + 1], kind, False).iloc[0] for at in range(len(column)))

    def table(self, table: Any, schema: StructType) -> Any:
        import pandas as pd

        pairs = enumerate(zip(table.columns, schema.fields, strict=True))
        frame = pd.DataFrame({at: self.column(it, of.dataType, False) for at, (it, of) in pairs})
        frame.columns = pd.Index(schema.names)
        return frame

    def table_of_each_group(
        self, rows: pa.Table, schema: StructType, groups: Ranges
    ) -> Iterator[Any]:
        columns = list(enumerate(rows.columns))
        apart = [(at, column) for at, column in columns if not _converts_alike_in_parts(column)]
        if len(groups) == 1 or any(map(pa.types.is_nested, rows.schema.types)):
            yield from (self.table(rows[start:end], schema) for start, end in groups)
            return
        frames = _copies_of_groups(self.table(rows, schema), groups)
        for frame, (start, end) in zip(frames, groups, strict=True):
            for at, column in apart:
                frame.isetitem(at, self.column(column[start:end], schema[at].dataType, False))
            yield frame

    def from_table(self, result: Any, schema: StructType, by_name: bool) -> pa.RecordBatch:
        return self._batch(self._result_columns(result, schema, by_name), schema)

    def from_groups(self, results: Iterable[Any], schema: StructType) -> Iterator[pa.RecordBatch]:
        """Small results whose columns have the same NumPy types are converted together."""
        import pandas as pd

        is_flat = all(isinstance(field.dataType, AtomicType) for field in schema)
        waiting: list[list[Any]] = []
        waiting_types: list[Any] = []
        waiting_rows = 0

        def flush() -> Iterator[pa.RecordBatch]:
            nonlocal waiting_rows
            if waiting:
                joined = [np.concatenate(parts) for parts in zip(*waiting, strict=True)]
                yield self._batch([pd.Series(it, dtype=it.dtype) for it in joined], schema)
                waiting.clear()
                waiting_rows = 0

        for result in results:
            columns = self._result_columns(result, schema, by_name=True)
            if not len(result) or not columns:
                continue
            types = [column.dtype for column in columns]
            if types != waiting_types or waiting_rows >= _JOINED_RESULT_ROWS:
                yield from flush()
            waiting_types = types
            if is_flat and all(isinstance(it, np.dtype) for it in types):
                # The function may change its result before that has been converted.
                waiting.append([column.to_numpy(copy=True) for column in columns])
                waiting_rows += len(result)
            else:
                yield self._batch(columns, schema)
        yield from flush()

    def _result_columns(self, result: Any, schema: StructType, by_name: bool) -> list[Any]:
        """The Series of a function's DataFrame, one for each field of `schema`."""
        import pandas as pd

        _check(result, pd.DataFrame)
        names = result.columns.tolist()
        if not names and result.empty:
            return [pd.Series([], dtype=object) for _ in schema]
        is_named = self.settings.assigns_by_name and any(isinstance(name, str) for name in names)
        lacks_some = is_named and not set(schema.names) <= set(names)
        # A group's result has exactly the schema's columns, and a partition's may have more.
        has_too_many = by_name and len(names) > len(schema)
        if lacks_some or has_too_many or len(names) < len(schema):
            raise _mismatch(schema.names, names)
        columns = [column for _, column in result.items()]
        if is_named and names != schema.names:
            return [columns[names.index(name)] for name in schema.names]
        return columns[: len(schema)]


def _copies_of_groups(whole: Any, groups: Ranges) -> Iterator[Any]:
    """Each group's rows of a Series or DataFrame, numbered from 0. A function may change them."""
    import pandas as pd

    for start, end in groups:
        group = whole.iloc[start:end].copy()
        group.index = pd.RangeIndex(end - start)
        yield group
