"""Python's rows and values as Arrow batches, and back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.errors import PySparkValueError
from pyspark.sql import types
from pyspark.sql.conversion import ArrowTableToRowsConversion, LocalDataToArrowConversion
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, Row, StructType

from firesteel._partitions import batched

if TYPE_CHECKING:
    from firesteel.rdd import RDD

BATCH_ROWS = 8192
ROWS_TO_INFER_FROM = 100


def decode(streams: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    for stream in streams:
        yield from pa.ipc.open_stream(stream)


def encode(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write(batch)
    return bytes(sink.getvalue().to_pybytes())


def arrow_type(kind: DataType) -> pa.DataType:
    return to_arrow_type(kind, timezone="UTC")


def to_values(column: pa.Array, kind: DataType) -> list[Any]:
    is_a_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if is_a_number and not column.null_count:
        return column.to_numpy().tolist()  # type: ignore[no-any-return]
    values = ArrowTableToRowsConversion._to_pylist(column)
    convert = ArrowTableToRowsConversion._create_converter(kind, none_on_identity=True)
    return list(map(convert, values)) if convert else values


def from_values(values: list[Any], kind: DataType) -> pa.Array:
    if isinstance(kind, types.StringType) and set(map(type, values)) <= {str, type(None)}:
        return pa.array(values, pa.string())
    if isinstance(kind, types.IntegralType) and float in map(type, values):
        return pa.array(values).cast(arrow_type(kind), safe=False)
    convert = LocalDataToArrowConversion._create_converter(kind, none_on_identity=True)
    values = list(map(convert, values)) if convert else values
    try:
        return pa.array(values, arrow_type(kind))
    except pa.ArrowInvalid:
        return pa.array(values).cast(arrow_type(kind))


def from_streams(streams: Iterable[bytes], schema: StructType) -> Iterator[Row]:
    for batch in decode(streams):
        yield from ArrowTableToRowsConversion.convert(pa.Table.from_batches([batch]), schema)


def from_rows(rows: list[Any], schema: StructType) -> list[pa.RecordBatch]:
    return list(LocalDataToArrowConversion.convert(rows, schema, False).to_batches())


def as_text(record: object) -> str:
    return record.decode() if isinstance(record, bytes) else str(record)


def to_streams(
    rdd: "RDD[Any]", schema: Any, sampling: float | None, verifies: bool, settings: Any
) -> "tuple[RDD[bytes], StructType]":
    if not isinstance(schema, DataType):
        schema, verifies = _inferred(rdd, schema, sampling, settings), False
    elif not isinstance(schema, StructType):
        schema, rdd = StructType().add("value", schema), rdd.map(lambda value: (value,))
    return rdd._then(("partitions", _streams_of_rows, [schema, verifies])), schema


def _streams_of_rows(rows: Iterable[Any], schema: StructType, verifies: bool) -> Iterator[bytes]:
    verify = types._make_type_verifier(schema)
    for some in batched(rows, BATCH_ROWS):
        for row in some if verifies else ():
            verify(row)
        yield from map(encode, from_rows(some, schema))


def _inferred(
    rdd: "RDD[Any]", names: Sequence[str] | None, sampling: float | None, settings: Any
) -> StructType:
    as_structs = settings.get("spark.sql.pyspark.inferNestedDictAsStruct.enabled") == "true"

    def infer(row: Any) -> StructType:
        return types._infer_schema(row, infer_dict_as_struct=as_structs)

    if sampling is not None:
        sample = rdd if sampling >= 0.99 else rdd.sample(False, sampling)
        schema: StructType = sample.map(infer).reduce(types._merge_type)
    else:
        schema = infer(rdd.first())
        for row in rdd.take(ROWS_TO_INFER_FROM) if types._has_nulltype(schema) else ():
            schema = types._merge_type(schema, infer(row))
        if types._has_nulltype(schema):
            raise PySparkValueError(errorClass="CANNOT_DETERMINE_TYPE", messageParameters={})
    if len(names or ()) > len(schema):
        raise PySparkValueError(f"{len(names or ())} names were given for {len(schema)} columns")
    for at, name in enumerate(names or ()):
        schema.fields[at].name = schema.names[at] = name
    return schema
