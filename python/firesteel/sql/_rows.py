"""The Arrow streams that pass between SQL and Python, and rows as such streams."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.conversion import LocalDataToArrowConversion
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, Row, StructType

from firesteel._partitions import batched
from firesteel.sql import _checking, _objects, _values
from firesteel.sql._calls import Settings

BATCH_ROWS = 8192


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


def from_values(values: list[Any], kind: DataType, settings: Settings) -> pa.Array:
    if isinstance(kind, types.StringType) and set(map(type, values)) <= {str, type(None)}:
        return pa.array(values, pa.string())
    convert = LocalDataToArrowConversion._create_converter(
        kind, none_on_identity=True, int_to_decimal_coercion_enabled=settings.ints_become_decimals
    )
    values = list(map(convert, values)) if convert else values
    try:
        return pa.array(values, arrow_type(kind))
    except pa.ArrowInvalid:
        return pa.array(values).cast(arrow_type(kind), safe=settings.casts_safely)


def from_streams(streams: Iterable[bytes], schema: StructType, as_bytes: bool) -> Iterator[Row]:
    batches_of_rows = (_values.to_rows(batch, schema, as_bytes) for batch in decode(streams))
    return itertools.chain.from_iterable(batches_of_rows)


def from_rows(rows: list[Any], schema: StructType) -> list[pa.RecordBatch]:
    return list(LocalDataToArrowConversion.convert(rows, schema, False).to_batches())


def as_text(record: object) -> str:
    return record.decode() if isinstance(record, bytes) else str(record)


def streams_of_rows(
    rows: Iterable[Any], schema: StructType, verifies: bool, prints_in_python: bool
) -> Iterator[bytes]:
    for some in batched(rows, BATCH_ROWS):
        if verifies:
            _checking.verify(some, schema)
        yield encode(_objects.batch_of(some, schema, prints_in_python))
