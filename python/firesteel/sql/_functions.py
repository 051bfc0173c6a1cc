"""Calls a Python function in a worker. The resolver's `python.rs` lays its arguments out."""

import collections
import functools
import inspect
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import PySparkRuntimeError
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, StructType, _parse_datatype_json_string
from pyspark.sql.udtf import SkipRestOfInputTableException

from firesteel._partitions import batched
from firesteel.sql import _rows
from firesteel.sql._calls import Call
from firesteel.sql._dialects import Arrow, Pandas, PickledValues, Ranges, Values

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


def _group_starts(batch: pa.RecordBatch) -> list[int]:
    """The last column numbers the rows of each group from 1."""
    return pc.indices_nonzero(pc.equal(batch.columns[-1], 1)).to_pylist()  # type: ignore[no-any-return]


def _runs(batches: Batches) -> Iterator[Batches]:
    """Each group's batches, without the column that numbers their rows."""

    def pieces() -> Iterator[tuple[int, pa.RecordBatch]]:
        run = 0
        for batch in batches:
            bounds = [0, *_group_starts(batch), len(batch)]
            for at, (start, end) in enumerate(itertools.pairwise(bounds)):
                run += at > 0
                if end > start:
                    yield run, _slice(batch, 0, -1)[start:end]

    for _, run in itertools.groupby(pieces(), lambda piece: piece[0]):
        yield (batch for _, batch in run)


def _complete_groups(batches: Batches) -> Iterator[tuple[pa.Table, Ranges]]:
    """Tables that end where a group does, and their groups. The rows' numbers are left out."""
    waiting: list[pa.RecordBatch] = []
    starts: list[int] = []
    waiting_rows = 0
    for numbered in batches:
        starts += (waiting_rows + start for start in _group_starts(numbered))
        waiting.append(_slice(numbered, 0, -1))
        waiting_rows += len(numbered)
        # The last group may go on in the next batch.
        if len(starts) > 1:
            rows, last_start = pa.Table.from_batches(waiting), starts[-1]
            yield rows[:last_start], list(itertools.pairwise(starts))
            waiting, starts = rows[last_start:].to_batches(), [0]
            waiting_rows -= last_start
    if waiting_rows:
        yield pa.Table.from_batches(waiting), [(0, waiting_rows)]


def _rows_of_side(rows: pa.Table, groups: Ranges, is_left: bool) -> tuple[pa.Table, Ranges]:
    """One side of a cogroup, and where each group is in it. The last column tells the side."""
    is_of_side = rows.columns[-1].to_numpy() == is_left
    rows_before = np.concatenate([[0], np.cumsum(is_of_side)]).tolist()
    return rows.filter(is_of_side), [
        (rows_before[start], rows_before[end]) for start, end in groups
    ]


def _wrong_count(wanted: int, found: int) -> PySparkRuntimeError:
    return PySparkRuntimeError(
        f"[RESULT_ROWS_MISMATCH] The function must give a row for each that it gets, "
        f"and it gave {found} for {wanted}."
    )


class Function:
    """One call of a query. `fused` are further scalar UDFs that get the same batches."""

    def __init__(self, call: Call, fused: Sequence["Function"] = ()) -> None:
        self.fused = fused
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
        for batch in batches:
            sent_columns = batch.num_columns
            for function in (self, *self.fused):
                results = function._of_each_row(batch.select(function.call.positions))
                batch = batch.append_column("", results)
            yield _slice(batch, sent_columns)

    def _of_each_row(self, batch: pa.RecordBatch) -> pa.Array:
        function = self._with_keywords(self.function)
        arguments = self._arguments(self._in_the_zone(batch))
        if not isinstance(self.dialect, Values):
            result = function(*arguments)
        elif arguments:
            result = list(map(function, *arguments))
        else:
            result = [function() for _ in range(len(batch))]
        column = self.dialect.from_column(result, self.returns)
        if len(column) != len(batch):
            raise _wrong_count(len(batch), len(column))
        return column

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

    def _aggregate(
        self, columns: Sequence[pa.Array], kinds: Sequence[DataType], groups: Ranges
    ) -> pa.Array:
        """The function's value for each group."""
        function = self._with_keywords(self.function)

        def call(*arguments: Any) -> Any:
            if self.iterates:
                return self.function(iter([arguments[0] if len(arguments) == 1 else arguments]))
            return function(*arguments)

        arguments = [
            self.dialect.column_of_each_group(column, kind, groups)
            for column, kind in zip(columns, kinds, strict=True)
        ]
        results = list(map(call, *arguments)) if arguments else [call() for _ in groups]
        return self.dialect.from_scalars(results, self.returns)

    def _lists(self, batches: Batches) -> Batches:
        kinds = [field.dataType for field in self.kinds[0].elementType]
        for batch in batches:
            lists = batch.columns[-1]
            ends = itertools.accumulate(lists.value_lengths().to_pylist(), initial=0)
            groups = list(itertools.pairwise(ends))
            yield self._beside(batch, self._aggregate(lists.flatten().flatten(), kinds, groups))

    def _whole_groups(self, batches: Batches) -> Batches:
        """Only an aggregate without keys has an empty group, for which Spark gives no row."""
        return self._lists(batch for batch in batches if len(batch.columns[-1].flatten()))

    def _window(self, batches: Batches) -> Batches:
        for table, groups in _complete_groups(batches):
            rows = pa.concat_batches(table.to_batches())
            results = self._aggregate(rows.columns[self.call.kept :], self.kinds[:-1], groups)
            sizes = [end - start for start, end in groups]
            yield self._beside(rows, results.take(np.repeat(np.arange(len(groups)), sizes)))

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
        call = self._call_with_batches if self.iterates else self._call_with_tables
        return self.dialect.from_groups(call(batches), self.returns)

    def _key_arguments(self, rows: Any, starts: list[int]) -> Iterator[tuple[Any, ...]]:
        """What comes before the rows of each group: its key, if the function takes that."""
        if not self.takes_key:
            return itertools.repeat((), len(starts))
        columns = [
            self.dialect.key_values(column.take(starts), kind)
            for column, kind in zip(rows.columns[: self.call.keys], self.kinds, strict=False)
        ]
        keys = zip(*columns, strict=True) if columns else itertools.repeat((), len(starts))
        return ((key,) for key in keys)

    @functools.cached_property
    def takes_key(self) -> bool:
        return len(inspect.getfullargspec(self.function).args) > len(self.call.names)

    def _call_with_batches(self, batches: Batches) -> Iterator[Any]:
        """The results of a function that iterates over a group, which so need not fit in memory."""
        schema = self._schema(self.call.names[0], self.call.keys)
        for run in _runs(batches):
            first = next(run)
            [key] = self._key_arguments(first, [0])
            columns = (_slice(batch, self.call.keys) for batch in itertools.chain([first], run))
            tables = (self.dialect.table(it.rename_columns(schema.names), schema) for it in columns)
            yield from self.function(*key, tables)

    def _call_with_tables(self, batches: Batches) -> Iterator[Any]:
        """The results of a function that takes a group's table, or two for a cogroup."""
        sides = self.call.names
        first_columns = list(itertools.accumulate(map(len, sides), initial=self.call.keys))
        schemas = list(map(self._schema, sides, first_columns))

        def tables_of_side(side: int, rows: pa.Table, groups: Ranges) -> Iterator[Any]:
            if len(sides) == 2:
                rows, groups = _rows_of_side(rows, groups, is_left=side == 0)
            own = _slice(rows, first_columns[side], first_columns[side + 1])
            return self.dialect.table_of_each_group(
                own.rename_columns(sides[side]), schemas[side], groups
            )

        for rows, groups in _complete_groups(batches):
            keys = self._key_arguments(rows, [start for start, _ in groups])
            each_side = [tables_of_side(side, rows, groups) for side in range(len(sides))]
            for key, *tables in zip(keys, *each_side, strict=True):
                yield self.function(*key, *tables)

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
