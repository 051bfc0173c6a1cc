"""Actions that bring records or totals to the driver. Totals are merged in partition order."""

import functools
import itertools
import math
import operator
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from firesteel import _partitions
from firesteel.errors import job_error
from firesteel.rdd._lineage import Definition, Lineage, Step, T_co, here
from firesteel.threads import inheritable_thread_target

if TYPE_CHECKING:
    from firesteel.rdd import RDD

U = TypeVar("U")

_SCALE_UP = 4
_MOST_RESTARTS = 4
_CHANGED = (
    "the RDD came out differently when part of it was computed again; checkpoint it first, or "
    "make the functions before its shuffles deterministic"
)


def summarising(summarise: Callable[[Iterator[Any]], Any]) -> Step:
    """One record for each partition that has any."""
    return "partitions", _partitions.unless_empty, [summarise]


class Actions(Lineage[T_co]):
    def collect(self) -> list[T_co]:
        """All of its records, in order."""
        return self.ctx._run(self._reading(), None, False)[0]

    def collectWithJobGroup(
        self, groupId: str, description: str, interruptOnCancel: bool = False
    ) -> list[T_co]:
        """Deprecated: call `setJobGroup`, then `collect`."""
        warnings.warn("use setJobGroup and collect", FutureWarning, stacklevel=3)
        self.ctx.setJobGroup(groupId, description, interruptOnCancel)
        return self.collect()

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[T_co]:
        """Its records, a partition at a time. `prefetchPartitions` makes the next meanwhile."""
        return self._iterate(self._reading(), prefetchPartitions)

    def _iterate(self, action: Definition, prefetch: bool) -> Iterator[T_co]:
        from concurrent.futures import ThreadPoolExecutor

        def fetch(partition: int) -> tuple[list[Any], int]:
            return self.ctx._run(action, [partition], False)

        count, generations, ahead = self.getNumPartitions(), set(), None
        with ThreadPoolExecutor(1) as thread:
            for partition in range(count):
                records, generation = ahead.result() if ahead else fetch(partition)
                if prefetch and partition + 1 < count:
                    ahead = thread.submit(inheritable_thread_target(fetch), partition + 1)
                generations.add(generation)
                if len(generations) > 1:
                    raise job_error(_CHANGED)
                yield from records
                del records

    def take(self, num: int) -> list[T_co]:
        """Its first `num` records, from as few partitions as it can."""
        records: list[T_co] = []
        generations: set[int] = set()
        scanned, count = 0, self.getNumPartitions()
        while len(records) < num and scanned < count:
            missing, most = int(num - len(records)), max(1, scanned * _SCALE_UP)
            likely = math.ceil(missing * scanned / len(records)) if records else most
            chosen = list(range(scanned, min(count, scanned + min(likely, most))))
            action = self._define(here(), [("partitions", itertools.islice, [missing])])
            found, generation = self.ctx._run(action, chosen, False)
            if generations and generation not in generations:
                records, scanned = [], 0
            else:
                records, scanned = records + found[:missing], scanned + len(chosen)
            generations.add(generation)
            if len(generations) > _MOST_RESTARTS:
                raise job_error(_CHANGED)
        return records

    def first(self) -> T_co:
        """Its first record."""
        for record in self.take(1):
            return record
        raise ValueError("RDD is empty")

    def isEmpty(self) -> bool:
        """Whether it has no records."""
        return not self.take(1)

    def count(self) -> int:
        """How many records it has."""
        return sum(self._run(("count",)))

    def countByValue(self) -> dict[T_co, int]:
        """How often each record occurs."""
        totals: dict[T_co, int] = defaultdict(int)
        for record, count in self._run(("partitions", _partitions.counts, [])):
            totals[record] += count
        return totals

    def foreach(self, f: Callable[[T_co], object]) -> None:
        """Calls `f` on each record, in the workers."""
        self._run(("for_each", f), side_effects=True)

    def foreachPartition(self, f: Callable[[Iterator[T_co]], object]) -> None:
        """Calls `f` on each partition's records, in the workers."""
        self._run(("partitions", _partitions.visit, [f]), ("count",), side_effects=True)

    def reduce(self, f: Callable[[T_co, T_co], T_co]) -> T_co:
        """Merges its records with `f`, which must be associative."""
        return self._reduce(functools.partial(functools.reduce, f))  # type: ignore[no-any-return]

    def _reduce(self, summarise: Callable[[Any], Any]) -> Any:
        if totals := self._run(summarising(summarise)):
            return summarise(totals)
        raise ValueError("Can not reduce() empty RDD")

    def fold(self, zeroValue: Any, op: Callable[[T_co, T_co], T_co]) -> T_co:
        """Like `reduce`, from a copy of `zeroValue` in each partition and once more at the end."""
        total: T_co = zeroValue
        return self.aggregate(total, op, op)

    def aggregate(
        self, zeroValue: U, seqOp: Callable[[U, T_co], U], combOp: Callable[[U, U], U]
    ) -> U:
        """Adds each partition's records to a copy of `zeroValue`, and merges the totals."""
        totals = self._run(("partitions", _partitions.fold, [zeroValue, seqOp]))
        return functools.reduce(combOp, totals, zeroValue)

    def treeReduce(self, f: Callable[[T_co, T_co], T_co], depth: int = 2) -> T_co:
        """Like `reduce`, merging totals in `depth` levels so that few reach the driver."""
        totals: RDD[T_co] = self._then(summarising(functools.partial(functools.reduce, f)))
        return _merged_in_levels(totals, f, depth).reduce(f)

    def treeAggregate(
        self,
        zeroValue: U,
        seqOp: Callable[[U, T_co], U],
        combOp: Callable[[U, U], U],
        depth: int = 2,
    ) -> U:
        """Like `aggregate`, in levels as `treeReduce` is, and with no last `zeroValue`."""
        totals = self._then(("partitions", _partitions.fold, [zeroValue, seqOp]))
        merged = _merged_in_levels(totals, combOp, depth)
        return merged.reduce(combOp) if self.getNumPartitions() else zeroValue

    def sum(self) -> Any:
        """The sum of its records."""
        return functools.reduce(
            operator.add, self._run(("partitions", _partitions.whole, [sum])), 0
        )

    def max(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """Its greatest record, or the first such."""
        return self._reduce(functools.partial(max, key=key))  # type: ignore[no-any-return]

    def min(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """Its least record, or the first such."""
        return self._reduce(functools.partial(min, key=key))  # type: ignore[no-any-return]

    def top(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """Its `num` greatest records, greatest first."""
        return self._leaders(num, key, True)

    def takeOrdered(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """Its `num` least records, least first."""
        if num < 0:
            raise ValueError("top N cannot be negative.")
        return self._leaders(num, key, False)

    def _leaders(self, count: int, key: Any, greatest: bool) -> list[T_co]:
        candidates = self._run(("partitions", _partitions.leaders, [count, key, greatest]))
        return _partitions.leaders(candidates, count, key, greatest)


def _merged_in_levels(totals: "RDD[U]", merge: Callable[[U, U], U], depth: int) -> "RDD[U]":
    if depth < 1:
        raise ValueError(f"Depth cannot be smaller than 1 but got {depth}.")
    count: float = totals.getNumPartitions()
    fan_in = max(2, math.ceil(count ** (1 / depth)))
    while count > fan_in + count / fan_in:
        count /= fan_in
        keyed = totals._then(("indexed", _partitions.keyed_by_index, [int(count)]))
        totals = keyed.reduceByKey(merge, int(count)).values()
    return totals
