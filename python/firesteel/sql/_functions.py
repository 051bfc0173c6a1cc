"""Calls a Python function in a worker. `resolve/python.rs` lays its arguments out."""

import collections
import inspect
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import PySparkRuntimeError
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, StructType, _parse_datatype_json_string
from pyspark.sql.udtf import SkipRestOfInputTableException

from firesteel._partitions import batched
from firesteel.sql import _rows
from firesteel.sql._calls import Call
from firesteel.sql._dialects import Arrow, Pandas, PickledValues, Values

Batches = Iterator[pa.RecordBatch]

# By PySpark's numbers.
_DIALECTS: dict[int, type[Arrow]] = {
    100: PickledValues,
    **dict.fromkeys((101, 300, 301), Values),
    **dict.fromkeys((200, 201, 202, 204, 205, 206, 216, 217), Pandas),
    **dict.fromkeys((207, 209, 210, 215, 250, 251, 252, 254), Arrow),
}
_ITERATING = (204, 215, 216, 217, 251, 254)


def _slice(batch: pa.RecordBatch, start: int, end: int | None = None) -> pa.RecordBatch:
    return batch.select(range(batch.num_columns)[start:end])


def _runs(batches: Batches) -> Iterator[Batches]:
    """Each key's batches. The last column numbers a key's rows from 1, and is left out."""

    def pieces() -> Iterator[tuple[int, pa.RecordBatch]]:
        run = 0
        for batch in batches:
            starts = pc.indices_nonzero(pc.equal(batch.columns[-1], 1)).to_pylist()
            for at, (start, end) in enumerate(itertools.pairwise([0, *starts, len(batch)])):
                run += at > 0
                if end > start:
                    yield run, _slice(batch, 0, -1)[start:end]

    for _, run in itertools.groupby(pieces(), lambda piece: piece[0]):
        yield (batch for _, batch in run)


def _wrong_count(wanted: int, found: int) -> PySparkRuntimeError:
    return PySparkRuntimeError(
        f"[RESULT_ROWS_MISMATCH] The function must give a row for each that it gets, "
        f"and it gave {found} for {wanted}."
    )


class Function:
    def __init__(self, call: Call) -> None:
        if call.convention not in _DIALECTS:
            raise NotImplementedError(
                f"Firesteel does not implement Python functions of the kind {call.convention}"
            )
        loaded = pickle.loads(call.pickle)
        self.function: Any = loaded[0] if isinstance(loaded, tuple) else loaded
        self.call, self.dialect = call, _DIALECTS[call.convention](call.settings)
        schema: Any = _parse_datatype_json_string(call.types[0])
        self.returns: Any = _parse_datatype_json_string(call.types[1])
        self.kinds: list[Any] = [field.dataType for field in schema.fields[call.kept :]]
        self.iterates = call.convention in _ITERATING

    def run(self, streams: Iterable[bytes]) -> Iterator[bytes]:
        shapes: dict[str, Callable[[Batches], Batches]] = {
            "rows": self._iterating_rows if self.iterates else self._rows,
            "aggregate": self._whole_groups,
            "lists": self._lists,
            "window": self._window,
            "table": self._table,
            "outer table": self._table,
            "partitions": self._partitions,
            "groups": self._groups,
        }
        batches = shapes[self.call.shape](map(self._in_the_zone, self._batches(streams)))
        return (_rows.encode(batch) for batch in batches if len(batch))

    def _batches(self, streams: Iterable[bytes]) -> Batches:
        for batch in _rows.decode(streams):
            most = self.call.settings.batch_rows
            if not 0 < most < len(batch):
                yield batch
            else:
                yield from (batch[start : start + most] for start in range(0, len(batch), most))

    def _in_the_zone(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """pandas and Arrow show a timestamp in the zone that its type names."""
        for at, kind in enumerate(self.kinds, self.call.kept):
            if "tz=" in str(batch.schema.types[at]):
                column = batch.column(at).cast(
                    to_arrow_type(kind, timezone=self.call.settings.zone)
                )
                batch = batch.set_column(at, str(at), column)
        return batch

    def _with_keywords(self, function: Callable[..., Any]) -> Callable[..., Any]:
        names = [name for name in self.call.keywords if name]
        first = len(self.call.keywords) - len(names)
        if not names:
            return function
        return lambda *all: function(*all[:first], **dict(zip(names, all[first:], strict=True)))

    def _arguments(self, batch: pa.RecordBatch) -> list[Any]:
        return list(map(self.dialect.column, batch.columns[self.call.kept :], self.kinds))

    def _beside(self, batch: pa.RecordBatch, *results: pa.Array) -> pa.RecordBatch:
        if results and len(results[0]) != len(batch):
            raise _wrong_count(len(batch), len(results[0]))
        columns = [*batch.columns[: self.call.kept], *results]
        return pa.record_batch(columns, [str(at) for at in range(len(columns))])

    def _rows(self, batches: Batches) -> Batches:
        function = self._with_keywords(self.function)
        for batch in batches:
            arguments = self._arguments(batch)
            if not isinstance(self.dialect, Values):
                result = function(*arguments)
            elif arguments:
                result = list(map(function, *arguments))
            else:
                result = [function() for _ in range(len(batch))]
            yield self._beside(batch, self.dialect.from_column(result, self.returns))

    def _iterating_rows(self, batches: Batches) -> Batches:
        """The function's batches need not line up with those that it got."""
        waiting: collections.deque[pa.RecordBatch] = collections.deque()
        counts = [0, 0]

        def arguments() -> Iterator[Any]:
            for batch in batches:
                waiting.append(batch)
                counts[0] += len(batch)
                columns = self._arguments(batch)
                yield columns[0] if len(columns) == 1 else tuple(columns)

        given = arguments()
        for result in self.function(given):
            column = self.dialect.from_column(result, self.returns)
            counts[1] += len(column)
            while len(column) and waiting:
                batch = waiting.popleft()
                waiting.extendleft([batch[len(column) :]] * (len(batch) > len(column)))
                yield self._beside(batch[: len(column)], column[: len(batch)])
                column = column[len(batch) :]
            if len(column):
                raise _wrong_count(*counts)
        if next(given, None) is not None or waiting:
            raise _wrong_count(*counts)

    def _aggregate(self, columns: Sequence[pa.Array], kinds: Sequence[DataType]) -> pa.Array:
        arguments = list(map(self.dialect.column, columns, kinds))
        if self.iterates:
            result = self.function(iter([arguments[0] if len(arguments) == 1 else (*arguments,)]))
        else:
            result = self._with_keywords(self.function)(*arguments)
        return self.dialect.from_scalar(result, self.returns)

    def _lists(self, batches: Batches) -> Batches:
        kinds = [field.dataType for field in self.kinds[0].elementType]
        for batch in batches:
            results = [self._aggregate(it.values.flatten(), kinds) for it in batch.columns[-1]]
            yield self._beside(batch, pa.concat_arrays(results))

    def _whole_groups(self, batches: Batches) -> Batches:
        """Only an aggregate without keys has an empty group, for which Spark gives no row."""
        return self._lists(batch for batch in batches if len(batch.columns[-1].flatten()))

    def _window(self, batches: Batches) -> Batches:
        for run in _runs(batches):
            rows = pa.concat_batches(list(run))
            result = self._aggregate(rows.columns[self.call.kept :], self.kinds)
            yield self._beside(rows, pa.repeat(result[0], len(rows)))

    def _schema(self, names: Sequence[str], first: int) -> StructType:
        schema = StructType()
        for name, kind in zip(names, self.kinds[first:], strict=False):
            schema.add(name, kind)
        return schema

    def _partitions(self, batches: Batches) -> Batches:
        schema = self._schema(self.call.names[0], 0)
        tables = (self.dialect.table(it.rename_columns(schema.names), schema) for it in batches)
        for result in self.function(tables):
            yield self.dialect.from_table(result, self.returns, False)

    def _groups(self, batches: Batches) -> Batches:
        keys, sides = self.call.keys, self.call.names
        key_schema = self._schema([""] * keys, 0)
        starts = list(itertools.accumulate(map(len, sides), initial=keys))
        schemas = list(map(self._schema, sides, starts))
        takes_key = len(inspect.getfullargspec(self.function).args) > len(sides)

        def table(rows: Any, side: int) -> Any:
            if len(sides) == 2:
                rows = rows.filter(pc.equal(rows.columns[-1], side == 0))
            own = _slice(rows, starts[side], starts[side + 1]).rename_columns(sides[side])
            return self.dialect.table(own, schemas[side])

        for run in _runs(batches):
            first = next(run)
            key = [self.dialect.key(_slice(first, 0, keys)[:1], key_schema)] if takes_key else []
            whole = itertools.chain([first], run)
            if self.iterates:
                results = self.function(*key, (table(batch, 0) for batch in whole))
            else:
                rows = pa.Table.from_batches(whole)
                results = [self.function(*key, *(table(rows, at) for at in range(len(sides))))]
            for result in results:
                yield self.dialect.from_table(result, self.returns, True)

    def _table(self, batches: Batches) -> Batches:
        instance = self.function()
        evaluate = self._with_keywords(instance.eval)
        nothing = [None] if self.call.shape == "outer table" else []

        def placed(batch: pa.RecordBatch, rows: Iterable[tuple[int | None, Any]]) -> Batches:
            for some in batched(rows, _rows.BATCH_ROWS):
                places, values = zip(*some, strict=True)
                made = pa.concat_batches(_rows.from_rows(list(values), self.returns))
                kept = _slice(batch, 0, self.call.kept)
                kept = kept.take(pa.array(places, pa.int64())) if self.call.kept else made
                yield self._beside(kept, *made.columns)

        is_done = False

        def evaluated(batch: pa.RecordBatch) -> Iterator[tuple[int, Any]]:
            nonlocal is_done
            columns = self._arguments(batch)
            try:
                for at in range(len(batch)):
                    rows = iter(evaluate(*(column[at] for column in columns)) or ())
                    for row in itertools.chain(list(itertools.islice(rows, 1)) or nothing, rows):
                        yield at, row
            except SkipRestOfInputTableException:
                is_done = True

        try:
            batch = None
            for batch in itertools.takewhile(lambda _: not is_done, batches):
                yield from placed(batch, evaluated(batch))
            if batch is not None and hasattr(instance, "terminate"):
                yield from placed(batch, ((None, row) for row in instance.terminate() or ()))
        finally:
            if hasattr(instance, "cleanup"):
                instance.cleanup()
