"""What a DataFrame of a local session does beyond the Spark Connect client's own."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.errors import PySparkAttributeError
from pyspark.sql.connect.client import core
from pyspark.sql.connect.column import Column
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.readwriter import DataFrameReader
from pyspark.sql.metrics import ExecutionInfo
from pyspark.sql.pandas.conversion import _convert_arrow_table_to_pandas
from pyspark.sql.pandas.types import _create_converter_to_pandas
from pyspark.sql.types import Row, StringType, StructType

from firesteel.errors import needs_java
from firesteel.rdd import RDD
from firesteel.rdd._lineage import here
from firesteel.sql import _plans, _rows, _values
from firesteel.sql._classic import Method, locally
from firesteel.sql._client import Client

# Has the executors keep a result, and the driver fetch only a few megabytes at a time.
_PAGED_PROPERTY = "firesteel.sql.pagedResult"


def _client(frame: DataFrame) -> Client:
    client = frame._session.client
    if not isinstance(client, Client):
        needs_java("An RDD of a remote session", "a local session, or mapInArrow")
    return client


def _to_rdd(frame: DataFrame) -> RDD[Row]:
    client = _client(frame)
    node = client.native.export(_plans.encoded(frame._plan, client))
    streams = RDD._over(client.context, here("DataFrame"), node)
    return streams._then(
        ("partitions", _rows.from_streams, [frame.schema, frame._get_binary_as_bytes()])
    )


def _taking_rdds(read: Callable[..., DataFrame]) -> Callable[..., DataFrame]:
    @functools.wraps(read)
    def reading(reader: Any, path: Any, *args: Any, **kwargs: Any) -> DataFrame:
        if isinstance(path, RDD):
            path = reader._client.createDataFrame(path.map(_rows.as_text), StringType())
        return read(reader, path, *args, **kwargs)

    return reading


def _batches_of_rows(frame: DataFrame) -> Iterator[list[Row]]:
    """Runs the query, and converts each batch as it comes, while the engine computes the next."""
    client = _client(frame)
    as_bytes = frame._get_binary_as_bytes()
    request = client._execute_plan_request_with_metadata()
    request.plan.CopyFrom(frame._plan.to_proto(client))
    schema = StructType()
    observed_metrics = []
    for response in client._execute_and_fetch_as_iterator(request, frame._plan.observations):
        if isinstance(response, StructType):
            schema = response
        elif isinstance(response, pa.RecordBatch):
            yield _values.to_rows(response, schema, as_bytes)
        else:
            observed_metrics.append(response)
    frame._execution_info = ExecutionInfo([], observed_metrics, request.operation_id)


@locally(DataFrame, "_get_binary_as_bytes")
def _has_binary_as_bytes(own: Method, frame: DataFrame) -> bool:
    [setting] = _client(frame).get_configs("spark.sql.execution.pyspark.binaryAsBytes")
    return str(setting).strip().lower() == "true"


@locally(DataFrame, "collect")
def _collect(own: Method, frame: DataFrame) -> list[Row]:
    return list(itertools.chain.from_iterable(_batches_of_rows(frame)))


@locally(DataFrame, "toLocalIterator")
def _iterate(own: Method, frame: DataFrame, prefetchPartitions: bool = False) -> Iterator[Row]:
    context, batches = _client(frame).context, _batches_of_rows(frame)
    # The request is sent when the first batch is asked for.
    context.setLocalProperty(_PAGED_PROPERTY, "true")
    try:
        first = next(batches, [])
    finally:
        context.setLocalProperty(_PAGED_PROPERTY, None)
    for rows in itertools.chain([first], batches):
        yield from rows


@locally(DataFrame, "checkpoint")
def _checkpoint_in_the_folder(own: Method, frame: DataFrame, eager: bool = True) -> Any:
    if folder := _client(frame).context._checkpoint_dir:
        frame._session.conf.set("spark.checkpoint.dir", folder)
    return own(frame, eager)


@locally(DataFrame, "_to_pandas")
def _to_pandas(own: Method, frame: DataFrame, **options: Any) -> Any:
    """With Arrow off, the rows become Python objects first, which gives other types of column."""
    uses_arrow, zone, structs = _client(frame).get_configs(
        "spark.sql.execution.arrow.pyspark.enabled",
        "spark.sql.session.timeZone",
        "spark.sql.execution.pandas.structHandlingMode",
    )
    if str(uses_arrow).strip().lower() == "true" or not frame.columns:
        return own(frame, **options)
    structs = options.get("pandasStructHandlingMode", structs)
    table = pd.DataFrame(frame.collect(), columns=frame.columns)
    columns = []
    for (_, column), field in zip(table.items(), frame.schema, strict=True):
        convert = _create_converter_to_pandas(
            field.dataType,
            field.nullable,
            timezone=zone,
            struct_in_pandas="row" if structs == "legacy" else structs,
            error_on_duplicated_field_names=False,
            timestamp_utc_localized=False,
        )
        columns.append(convert(column))
    return pd.concat(columns, axis="columns")


def _seldom_repeats(column: pa.ChunkedArray) -> bool:
    """The sample grows with the column, since sharing saves memory even among many values."""
    sample = column[: len(column) // 16]
    return len(sample.unique()) > 0.9 * len(sample)


def _table_to_pandas(arrow_table: pa.Table, schema: StructType, **options: Any) -> pd.DataFrame:
    """Has PySpark convert all but the text that seldom repeats.

    It has Arrow search for equal strings to share, which takes most of the time if there are none.
    """
    distinct_texts = {}
    for position, field in enumerate(schema.fields):
        column = arrow_table.column(position)
        if isinstance(field.dataType, StringType) and _seldom_repeats(column):
            distinct_texts[position] = column.to_pandas(deduplicate_objects=False)
            blank = pa.nulls(len(column), column.type)
            arrow_table = arrow_table.set_column(position, field.name, blank)
    table: pd.DataFrame = _convert_arrow_table_to_pandas(arrow_table, schema, **options)
    for position, texts in distinct_texts.items():
        table.isetitem(position, texts)
    return table


setattr(core, "_convert_arrow_table_to_pandas", _table_to_pandas)  # noqa: B010


@locally(DataFrame, "toJSON")
def _json_lines(own: Method, frame: DataFrame, use_unicode: bool = True) -> RDD[Any]:
    lines = _to_rdd(own(frame)).map(lambda row: row[0])
    return lines if use_unicode else lines.map(str.encode)


def _adapt() -> None:
    initialise = DataFrame.__init__
    attribute, item, column = DataFrame.__getattr__, DataFrame.__getitem__, DataFrame._col

    def settling(frame: DataFrame, plan: Any, session: Any) -> None:
        client = getattr(session, "client", None)
        is_local = isinstance(client, Client)
        initialise(frame, _plans.settled(plan, client) if is_local else plan, session)  # type: ignore[arg-type]

    def lacks(frame: DataFrame, name: object) -> bool:
        plan = vars(frame).get("_plan")
        if not isinstance(name, str) or not isinstance(plan, _plans.Resolved):
            return False
        return not _client(frame).frame_has_column(plan._plan_id, name)

    def keeping(frame: DataFrame, taken: Any) -> Any:
        """A column means something for as long as the session holds its DataFrame."""
        if isinstance(taken, Column):
            taken._expr._frame = frame._plan  # type: ignore[attr-defined]
        return taken

    def taken_column(frame: DataFrame, *args: Any, **kwargs: Any) -> Any:
        return keeping(frame, column(frame, *args, **kwargs))

    def checked_attribute(frame: DataFrame, name: str) -> Any:
        if lacks(frame, name) and not name.startswith("_j"):
            raise PySparkAttributeError(
                errorClass="ATTRIBUTE_NOT_SUPPORTED", messageParameters={"attr_name": name}
            )
        return attribute(frame, name)

    def checked_item(frame: DataFrame, key: Any) -> Any:
        if lacks(frame, key) and key != "*":
            frame.select(key)
        return keeping(frame, item(frame, key))

    def marked_outer(inner: Column) -> Any:
        return Column(_plans.Outer(inner._expr))

    rdd = functools.cached_property(_to_rdd)
    rdd.__set_name__(DataFrame, "rdd")
    for owner, name, member in [
        (DataFrame, "__init__", settling),
        (DataFrame, "__getattr__", checked_attribute),
        (DataFrame, "__getitem__", checked_item),
        (DataFrame, "rdd", rdd),
        (DataFrame, "_col", taken_column),
        (Column, "outer", marked_outer),
    ]:
        setattr(owner, name, member)
    locally(DataFrame, "foreach")(lambda _, frame, f: _to_rdd(frame).foreach(f))
    locally(DataFrame, "foreachPartition")(lambda _, frame, f: _to_rdd(frame).foreachPartition(f))
    for name in ("json", "csv", "xml"):
        setattr(DataFrameReader, name, _taking_rdds(getattr(DataFrameReader, name)))


_adapt()
