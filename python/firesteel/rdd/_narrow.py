"""Transformations that do not look at keys."""

import itertools
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from firesteel import _partitions
from firesteel.rdd._actions import Actions
from firesteel.rdd._lineage import Lineage, T_co, checked_count, here

if TYPE_CHECKING:
    from firesteel.rdd import RDD

K = TypeVar("K")
U = TypeVar("U")


def chosen_seed(seed: int | None) -> int:
    import random

    return random.randint(0, sys.maxsize) if seed is None else seed


class Narrow(Actions[T_co]):
    def map(self, f: Callable[[T_co], U], preservesPartitioning: bool = False) -> "RDD[U]":
        """What `f` makes of each record. `preservesPartitioning` promises that keys stay."""
        return self._then(("map", f), keeps_keys=preservesPartitioning)

    def flatMap(
        self, f: Callable[[T_co], Iterable[U]], preservesPartitioning: bool = False
    ) -> "RDD[U]":
        """All that `f` gives for each record."""
        return self._then(("flat_map", f), keeps_keys=preservesPartitioning)

    def filter(self, f: Callable[[T_co], object]) -> "RDD[T_co]":
        """The records for which `f` is true."""
        return self._then(("filter", f), keeps_keys=True)

    def mapPartitions(
        self, f: Callable[[Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> "RDD[U]":
        """All that `f` gives for an iterator over each partition."""
        return self._then(("partitions", f, []), keeps_keys=preservesPartitioning)

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> "RDD[U]":
        """Like `mapPartitions`, with the partition's index first."""
        return self._then(("indexed", f, []), keeps_keys=preservesPartitioning)

    def mapPartitionsWithSplit(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> "RDD[U]":
        """Deprecated: the old name of `mapPartitionsWithIndex`."""
        warnings.warn("use mapPartitionsWithIndex", FutureWarning, stacklevel=3)
        return self.mapPartitionsWithIndex(f, preservesPartitioning)

    def keyBy(self, f: Callable[[T_co], K]) -> "RDD[tuple[K, T_co]]":
        """Each record, after the key that `f` gives it."""
        return self._then(("key_by", f))

    def glom(self) -> "RDD[list[T_co]]":
        """One list for each partition."""
        return self._then(("partitions", _partitions.whole, [list]))

    def pipe(
        self, command: str, env: dict[str, str] | None = None, checkCode: bool = False
    ) -> "RDD[str]":
        """The lines that `command` prints when it is given each partition, a record to a line.

        It runs with `env` as its whole environment. With `checkCode` it must exit with status 0.
        """
        from firesteel._pipe import pipe

        return self._then(("partitions", pipe, [command, env or {}, checkCode]))

    def union(self, other: "RDD[U]") -> "RDD[T_co | U]":
        """The records of both, duplicates included."""
        both: list[RDD[T_co | U]] = [self._rdd, other]
        return self.ctx.union(both)

    def __add__(self, other: "RDD[U]") -> "RDD[T_co | U]":
        return self.union(other) if isinstance(other, Lineage) else NotImplemented

    def cartesian(self, other: "RDD[U]") -> "RDD[tuple[T_co, U]]":
        """Every pairing of a record of each."""
        count = self.getNumPartitions() * other.getNumPartitions()
        product = self._combining([self, other], count and checked_count(count), ("cartesian",))
        product._is_crossed = True
        return product

    def zip(self, other: "RDD[U]") -> "RDD[tuple[T_co, U]]":
        """Pairs records by position. Both need as many partitions, and as many records in each."""
        if self.getNumPartitions() != other.getNumPartitions():
            raise ValueError("Can only zip with RDD which has the same number of partitions")
        return self._combining([self, other], self.getNumPartitions(), ("zip",))

    def zipWithIndex(self) -> "RDD[tuple[T_co, int]]":
        """Each record with its position. It runs a job now if there are several partitions."""
        sizes = self._run(("count",)) if self.getNumPartitions() > 1 else []
        starts = list(itertools.accumulate(sizes, initial=0))
        return self._then(("indexed", _partitions.numbered, [starts, 1]))

    def zipWithUniqueId(self) -> "RDD[tuple[T_co, int]]":
        """Each record with its own number, without a job. Partition k of n counts k, k + n, ..."""
        count = self.getNumPartitions()
        return self._then(("indexed", _partitions.numbered, [range(count), count]))

    def repartition(self, numPartitions: int) -> "RDD[T_co]":
        """Deals its records evenly into this many partitions."""
        return self.coalesce(numPartitions, shuffle=True)

    def coalesce(self, numPartitions: int, shuffle: bool = False) -> "RDD[T_co]":
        """Joins neighbouring partitions until there are at most this many, or repartitions."""
        count = checked_count(numPartitions)
        if shuffle:
            return self._shuffled(("deal_in_turns", count, self.getNumPartitions()), None)
        place = here("CoalescedRDD")
        return self._over(self.ctx, place, self._node.coalesce(self.ctx._engine, place, count))

    def sample(
        self, withReplacement: bool, fraction: float, seed: int | None = None
    ) -> "RDD[T_co]":
        """Each record with probability `fraction` or, with replacement, that many times on average.

        A seed picks the records that it picks in Spark.
        """
        if not fraction >= 0:
            raise ValueError("Fraction must be nonnegative.")
        if not withReplacement:
            return self._drawn_between(0.0, fraction, chosen_seed(seed))
        from pyspark.rddsampler import RDDSampler

        return self.mapPartitionsWithIndex(RDDSampler(True, fraction, chosen_seed(seed)).func, True)

    def randomSplit(self, weights: Sequence[float], seed: int | None = None) -> "list[RDD[T_co]]":
        """An RDD for each weight, which share out the records in those proportions."""
        if not all(weight >= 0 for weight in weights) or not sum(weights) > 0:
            raise ValueError("Weights must be nonnegative, and their sum positive.")
        total, seed = float(sum(weights)), chosen_seed(seed)
        ends = itertools.accumulate((weight / total for weight in weights), initial=0.0)
        return [self._drawn_between(low, high, seed) for low, high in itertools.pairwise(ends)]

    def _drawn_between(self, low: float, high: float, seed: int) -> "RDD[T_co]":
        return self._then(
            ("indexed", _partitions.drawn_between, [low, high, seed]), keeps_keys=True
        )

    def takeSample(self, withReplacement: bool, num: int, seed: int | None = None) -> list[T_co]:
        """`num` records picked at random, or all of them in a random order if there are no more."""
        import random

        largest = sys.maxsize - int(10 * math.sqrt(sys.maxsize))
        if not 0 <= num <= largest:
            raise ValueError(
                "Sample size cannot be " + ("negative." if num < 0 else f"greater than {largest}.")
            )
        total, draws = num and self.count(), random.Random(seed)
        records: list[Any] = []
        if num >= total and not withReplacement:
            records = self.collect() if total else []
        elif total:
            fraction = _enough_to_draw(num, total, withReplacement)
            while len(records := self.sample(withReplacement, fraction, seed).collect()) < num:
                seed = draws.randint(0, sys.maxsize)
        draws.shuffle(records)
        return records[:num]


def _enough_to_draw(wanted: int, total: int, with_replacement: bool) -> float:
    """A fraction that seldom falls short. With Spark's margins, a seed means the same."""
    share = wanted / total
    if with_replacement:
        return share + (9 if wanted < 12 else 5) * math.sqrt(share / total)
    margin = -math.log(0.00005) / total
    return min(1, share + margin + math.sqrt(margin * margin + 2 * margin * share))
