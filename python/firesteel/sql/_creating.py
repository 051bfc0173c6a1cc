"""`createDataFrame`, with classic PySpark's rules for schemas and values."""

import copy
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.errors import PySparkTypeError, PySparkValueError
from pyspark.sql import types
from pyspark.sql.connect import plan as plans
from pyspark.sql.connect import session as remote
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import DataType, StructType

from firesteel.rdd import RDD
from firesteel.sql import _checking, _objects, _rows

ROWS_TO_INFER_FROM = 100

# Each argument of PySpark's `_infer_schema`, and the setting behind it.
_INFERENCE = {
    "infer_dict_as_struct": "spark.sql.pyspark.inferNestedDictAsStruct.enabled",
    "infer_array_from_first_element": (
        "spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled"
    ),
    "infer_map_from_first_pair": "spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled",
}
_ARROW = "spark.sql.execution.arrow.pyspark.enabled"
_FALLBACK = "spark.sql.execution.arrow.pyspark.fallback.enabled"
_DICTS_AS_MAPS = "spark.sql.execution.pandas.inferPandasDictAsMap"

Schema = DataType | Sequence[str] | None


def create(
    session: Any, data: Any, schema: Schema | str, sampling: float | None, verifies: bool
) -> DataFrame:
    given: Schema = session._parse_ddl(schema) if isinstance(schema, str) else copy.deepcopy(schema)
    if not isinstance(given, DataType | list | tuple | None):
        raise PySparkTypeError(
            errorClass="NOT_EXPECTED_TYPE",
            messageParameters={
                "arg_name": "schema",
                "expected_type": "list, None or StructType",
                "arg_type": type(given).__name__,
            },
        )
    if isinstance(data, RDD):
        return _from_rdd(session, data, given, sampling, verifies)
    if isinstance(data, pd.DataFrame):
        return _from_pandas(session, data, given, verifies)
    if isinstance(data, pa.Table | np.ndarray | DataFrame):
        return _by_the_client(session, data, given)
    return _from_rows(session, list(data), given, verifies)


def _by_the_client(session: Any, data: Any, schema: Any) -> DataFrame:
    return remote.SparkSession.createDataFrame(session, data, schema)  # type: ignore[return-value]


def _from_rows(session: Any, rows: list[Any], schema: Schema, verifies: bool) -> DataFrame:
    if isinstance(schema, DataType) and not isinstance(schema, StructType):
        schema, rows = StructType().add("value", schema), [(value,) for value in rows]
    if not isinstance(schema, StructType):
        if not rows:
            raise PySparkValueError(errorClass="CANNOT_INFER_EMPTY_SCHEMA", messageParameters={})
        if not isinstance(rows[0], tuple | list | dict) and not hasattr(rows[0], "__dict__"):
            rows = [(value,) for value in rows]
        inferred = _checking.infer(rows, _inference(session, schema))
        layout, schema = inferred, _named(inferred, schema)
    else:
        layout = schema
        if verifies:
            _checking.verify(rows, schema)
    table = pa.Table.from_batches([_objects.batch_of(rows, layout, True)]) if rows else None
    return DataFrame(plans.LocalRelation(table, schema.json()), session)


def _from_rdd(
    session: Any, rdd: RDD[Any], schema: Schema, sampling: float | None, verifies: bool
) -> DataFrame:
    if isinstance(schema, DataType) and not isinstance(schema, StructType):
        schema, rdd = StructType().add("value", schema), rdd.map(lambda value: (value,))
    if not isinstance(schema, StructType):
        inferred = _schema_of_rdd(rdd, _inference(session, schema), sampling)
        conversion = [inferred, False, True]
        schema = _named(inferred, schema)
    else:
        conversion = [schema, verifies, False]
    streams = rdd._then(("partitions", _rows.streams_of_rows, conversion))
    held = session.client.native.adopt(streams._node_in(session.sparkContext), schema.json())
    try:
        return DataFrame(plans.CachedRemoteRelation(held, None), session)  # type: ignore[arg-type]
    finally:
        session.client.native.release(held)


def _inference(session: Any, names: Sequence[str] | None) -> Callable[[Any], StructType]:
    chosen = session.client.get_configs(*_INFERENCE.values())
    flags = {name: _is_true(value) for name, value in zip(_INFERENCE, chosen, strict=True)}
    # It pads the list of names that it is given, which is therefore a copy.
    return functools.partial(types._infer_schema, names=list(names) if names else None, **flags)


def _is_true(setting: str) -> bool:
    return setting.strip().lower() == "true"


def _schema_of_rdd(
    rdd: RDD[Any], infer: Callable[[Any], StructType], sampling: float | None
) -> StructType:
    if sampling is not None:
        sample = rdd if sampling >= 0.99 else rdd.sample(False, sampling)
        return sample.map(infer).reduce(types._merge_type)
    schema = infer(rdd.first())
    more: Iterator[Any] = iter(rdd.take(ROWS_TO_INFER_FROM) if types._has_nulltype(schema) else ())
    while types._has_nulltype(schema) and (row := next(more, None)) is not None:
        schema = types._merge_type(schema, infer(row))
    return schema


def _named(inferred: StructType, names: Sequence[str] | None) -> StructType:
    """An inferred schema, checked, whose first columns have the given names."""
    if types._has_nulltype(inferred):
        raise PySparkValueError(errorClass="CANNOT_DETERMINE_TYPE", messageParameters={})
    names = names or ()
    if len(names) > len(inferred):
        raise PySparkValueError(
            errorClass="AXIS_LENGTH_MISMATCH",
            messageParameters={
                "expected_length": str(len(names)),
                "actual_length": str(len(inferred)),
            },
        )
    fields = copy.deepcopy(inferred.fields)
    for field, name in zip(fields, names, strict=False):
        field.name = name
    return StructType(fields)


def _from_pandas(session: Any, frame: pd.DataFrame, schema: Schema, verifies: bool) -> DataFrame:
    """What Arrow cannot convert goes row by row."""
    settings = session.client.get_configs(_ARROW, _FALLBACK, _DICTS_AS_MAPS)
    uses_arrow, falls_back, has_maps = map(_is_true, settings)
    if uses_arrow and len(frame):
        try:
            if not isinstance(schema, DataType) and not has_maps:
                _check_arrow_can_infer(frame)
            return _by_the_client(session, frame, schema)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            if not falls_back:
                raise
            warnings.warn(
                f"createDataFrame goes row by row, since Arrow could not convert the data: {error}",
                stacklevel=4,
            )
    names = [str(name) for name in frame.columns]
    rows = _rows_of_pandas(frame, schema, session.conf.get("spark.sql.session.timeZone"))
    return _from_rows(session, rows, names if schema is None else schema, verifies)


def _check_arrow_can_infer(frame: pd.DataFrame) -> None:
    """The client would accept more, with types that classic PySpark does not give."""
    numbered = frame.set_axis([str(at) for at in range(frame.shape[1])], axis="columns")
    from_arrow_schema(pa.Schema.from_pandas(numbered, preserve_index=False))


def _rows_of_pandas(frame: pd.DataFrame, schema: Schema, zone: str) -> list[Any]:
    fields = schema.fields if isinstance(schema, StructType) else []
    instants = {at for at, it in enumerate(fields) if isinstance(it.dataType, types.TimestampType)}

    def values(at: int, column: pd.Series) -> Iterable[Any]:
        if at in instants and pd.api.types.is_datetime64_dtype(column):
            column = column.dt.tz_localize(zone, ambiguous=False)
        if pd.api.types.is_datetime64_any_dtype(column):
            return [None if it is pd.NaT else it.to_pydatetime(warn=False) for it in column]
        if pd.api.types.is_timedelta64_dtype(column):
            return [None if it is pd.NaT else it.to_pytimedelta() for it in column]
        return list(np.asarray(column).tolist())

    columns = [values(at, column) for at, (_, column) in enumerate(frame.items())]
    return list(zip(*columns, strict=True)) if columns else [()] * len(frame)
