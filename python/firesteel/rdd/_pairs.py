"""Transformations and actions on pairs of a key and a value. Keys are equal when Python says so."""

import bisect
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from firesteel import _partitions, _pickling
from firesteel._native import ResultIterable, bound_positions, partition_sample_size, portable_hash
from firesteel._partitions import identity
from firesteel.rdd._lineage import Lineage, Partitioner, Step, T_co, checked_count
from firesteel.rdd._narrow import Narrow, chosen_seed

if TYPE_CHECKING:
    from firesteel.rdd import RDD

K = TypeVar("K")
U = TypeVar("U")
V = TypeVar("V")

Placer = Callable[[Any], int]


class _Ranges:
    """Places a key by where it falls between ascending bounds."""

    def __init__(self, bounds: list[Any], keyfunc: Callable[[Any], Any], ascending: bool) -> None:
        self.bounds, self.keyfunc, self.ascending = bounds, keyfunc, ascending

    def __call__(self, key: Any) -> int:
        place = bisect.bisect_left(self.bounds, self.keyfunc(key))
        return place if self.ascending else len(self.bounds) - place


def _order(keyfunc: Callable[[Any], Any], ascending: object) -> Step:
    return None if keyfunc is identity else keyfunc, bool(ascending)


class Pairs(Narrow[T_co]):
    def keys(self: "Pairs[tuple[K, V]]") -> "RDD[K]":
        """The first item of each record."""
        return self._then(("item", 0))

    def values(self: "Pairs[tuple[K, V]]") -> "RDD[V]":
        """The second item of each record."""
        return self._then(("item", 1))

    def mapValues(self: "Pairs[tuple[K, V]]", f: Callable[[V], U]) -> "RDD[tuple[K, U]]":
        """Each key, with what `f` makes of its value. The partitioner is kept."""
        return self._then(("map_values", f), keeps_keys=True)

    def flatMapValues(
        self: "Pairs[tuple[K, V]]", f: Callable[[V], Iterable[U]]
    ) -> "RDD[tuple[K, U]]":
        """Each key, with each thing that `f` gives for its value. The partitioner is kept."""
        return self._then(("flat_map_values", f), keeps_keys=True)

    def sampleByKey(
        self: "Pairs[tuple[K, V]]",
        withReplacement: bool,
        fractions: dict[K, float],
        seed: int | None = None,
    ) -> "RDD[tuple[K, V]]":
        """Like `sample`, with a fraction for each key."""
        from pyspark.rddsampler import RDDStratifiedSampler

        if not all(fraction >= 0 for fraction in fractions.values()):
            raise AssertionError(f"Negative fraction value in {fractions}")
        sampler = RDDStratifiedSampler(withReplacement, fractions, chosen_seed(seed))
        return self.mapPartitionsWithIndex(sampler.func, True)

    def _partitioner(
        self, wanted: int | None, placer: Placer, *others: Lineage[Any]
    ) -> Partitioner:
        if wanted is None and self.ctx._conf.contains("spark.default.parallelism"):
            wanted = self.ctx.defaultParallelism
        elif wanted is None:
            is_shared = self.partitioner and all(
                each.partitioner == self.partitioner for each in others
            )
            more = 0 if is_shared else sum(each.getNumPartitions() for each in others)
            wanted = max(1, self.getNumPartitions() + more)
        return Partitioner(checked_count(wanted), placer)

    def _placed(self, partitioner: Partitioner) -> "RDD[Any]":
        if self.partitioner == partitioner:
            return self._rdd
        count, placer = partitioner.numPartitions, partitioner.partitionFunc
        deal: Step = ("deal_by_function", count, placer)
        if placer is portable_hash:
            deal = ("deal_by_hash", count)
        elif isinstance(placer, _Ranges) and count == len(placer.bounds) + 1:
            deal = (
                "deal_by_range",
                count,
                placer.bounds,
                *_order(placer.keyfunc, placer.ascending),
            )
        return self._shuffled(deal, partitioner)

    def partitionBy(
        self: "Pairs[tuple[K, V]]", numPartitions: int | None, partitionFunc: Placer = portable_hash
    ) -> "RDD[tuple[K, V]]":
        """Moves each pair to `partitionFunc(key) % numPartitions`, unless it is there."""
        return self._placed(self._partitioner(numPartitions, partitionFunc))

    def _combined(self, create: Any, add: Any, merge: Any, partitioner: Partitioner) -> "RDD[Any]":
        if self.partitioner == partitioner:
            return self._then(("combine", create, add, merge), keeps_keys=True)
        partial = self._then(("combine_partly", create, add, merge))
        return partial._placed(partitioner)._then(("combine", None, merge, merge), keeps_keys=True)

    def combineByKey(
        self: "Pairs[tuple[K, V]]",
        createCombiner: Callable[[V], U],
        mergeValue: Callable[[U, V], U],
        mergeCombiners: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: Placer = portable_hash,
    ) -> "RDD[tuple[K, U]]":
        """One total for each key: started, added to within a partition, and merged across them."""
        partitioner = self._partitioner(numPartitions, partitionFunc)
        return self._combined(createCombiner, mergeValue, mergeCombiners, partitioner)

    def reduceByKey(
        self: "Pairs[tuple[K, V]]",
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: Placer = portable_hash,
    ) -> "RDD[tuple[K, V]]":
        """Merges each key's values with `func`, which must be associative and commutative."""
        return self._combined(None, func, func, self._partitioner(numPartitions, partitionFunc))

    def aggregateByKey(
        self: "Pairs[tuple[K, V]]",
        zeroValue: U,
        seqFunc: Callable[[U, V], U],
        combFunc: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: Placer = portable_hash,
    ) -> "RDD[tuple[K, U]]":
        """Like `combineByKey`, starting each key from a copy of `zeroValue` in each partition."""
        create = functools.partial(seqFunc, zeroValue)
        if not _is_immutable(zeroValue):
            create = functools.partial(_partitions.start_from, _pickling.dumps(zeroValue), seqFunc)
        return self.combineByKey(create, seqFunc, combFunc, numPartitions, partitionFunc)

    def foldByKey(
        self: "Pairs[tuple[K, V]]",
        zeroValue: Any,
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: Placer = portable_hash,
    ) -> "RDD[tuple[K, V]]":
        """Like `aggregateByKey`, with one function for both roles."""
        return self.aggregateByKey(zeroValue, func, func, numPartitions, partitionFunc)

    def distinct(self, numPartitions: int | None = None) -> "RDD[T_co]":
        """Each record once."""
        keys = self._then(("as_keys",))
        return keys._combined(
            None, None, None, keys._partitioner(numPartitions, portable_hash)
        ).keys()

    def groupByKey(
        self: "Pairs[tuple[K, V]]",
        numPartitions: int | None = None,
        partitionFunc: Placer = portable_hash,
    ) -> "RDD[tuple[K, ResultIterable[V]]]":
        """Each key with all its values, which may be more than memory holds."""
        return self.partitionBy(numPartitions, partitionFunc)._then(
            ("group", False), keeps_keys=True
        )

    def groupBy(
        self,
        f: Callable[[T_co], K],
        numPartitions: int | None = None,
        partitionFunc: Placer = portable_hash,
    ) -> "RDD[tuple[K, ResultIterable[T_co]]]":
        """Groups its records by the keys that `f` gives them."""
        return self._then(("key_by", f)).groupByKey(numPartitions, partitionFunc)

    def _brought_together(
        self, others: Sequence["Pairs[Any]"], wanted: int | None, step: Step
    ) -> "RDD[Any]":
        """Shuffles only those that are not partitioned as the result is."""
        partitioner = self._partitioner(wanted, portable_hash, *others)
        sides = [
            each._then(("first_two",), keeps_keys=True)._placed(partitioner)
            for each in (self, *others)
        ]
        result = self._combining(sides, partitioner.numPartitions, step)
        result.partitioner = partitioner
        return result

    def cogroup(
        self: "Pairs[tuple[K, V]]", other: "RDD[tuple[K, U]]", numPartitions: int | None = None
    ) -> "RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[U]]]]":
        """Each key of either, with its values in each."""
        return self._brought_together([other], numPartitions, ("group", True))

    def groupWith(
        self: "Pairs[tuple[K, Any]]", other: "RDD[tuple[K, Any]]", *others: "RDD[tuple[K, Any]]"
    ) -> "RDD[tuple[K, tuple[ResultIterable[Any], ...]]]":
        """Like `cogroup`, for any number of RDDs."""
        return self._brought_together([other, *others], None, ("group", True))

    def join(
        self: "Pairs[tuple[K, V]]", other: "RDD[tuple[K, U]]", numPartitions: int | None = None
    ) -> "RDD[tuple[K, tuple[V, U]]]":
        """Every pairing of values that have the same key."""
        return self._brought_together([other], numPartitions, ("join", False, False))

    def leftOuterJoin(
        self: "Pairs[tuple[K, V]]", other: "RDD[tuple[K, U]]", numPartitions: int | None = None
    ) -> "RDD[tuple[K, tuple[V, U | None]]]":
        """Like `join`, pairing a value of its own that has no match with None."""
        return self._brought_together([other], numPartitions, ("join", False, True))

    def rightOuterJoin(
        self: "Pairs[tuple[K, V]]", other: "RDD[tuple[K, U]]", numPartitions: int | None = None
    ) -> "RDD[tuple[K, tuple[V | None, U]]]":
        """Like `join`, pairing a value of the other's that has no match with None."""
        return self._brought_together([other], numPartitions, ("join", True, False))

    def fullOuterJoin(
        self: "Pairs[tuple[K, V]]", other: "RDD[tuple[K, U]]", numPartitions: int | None = None
    ) -> "RDD[tuple[K, tuple[V | None, U | None]]]":
        """Like `join`, pairing any value that has no match with None."""
        return self._brought_together([other], numPartitions, ("join", True, True))

    def subtractByKey(
        self: "Pairs[tuple[K, V]]", other: "RDD[tuple[K, Any]]", numPartitions: int | None = None
    ) -> "RDD[tuple[K, V]]":
        """The pairs whose keys the other does not have."""
        return self._brought_together([other], numPartitions, ("unmatched",))

    def subtract(self, other: "RDD[Any]", numPartitions: int | None = None) -> "RDD[T_co]":
        """The records that the other does not have, duplicates included."""
        return (
            self._then(("as_keys",)).subtractByKey(other._then(("as_keys",)), numPartitions).keys()
        )

    def intersection(self, other: "RDD[Any]") -> "RDD[T_co]":
        """Each record that both have, once."""
        shared = self._then(("as_keys",))._brought_together(
            [other._then(("as_keys",))], None, ("shared_keys",)
        )
        shared.partitioner = None
        return shared

    def repartitionAndSortWithinPartitions(
        self: "Pairs[tuple[K, V]]",
        numPartitions: int | None = None,
        partitionFunc: Placer = portable_hash,
        ascending: bool = True,
        keyfunc: Callable[[K], Any] = identity,
    ) -> "RDD[tuple[K, V]]":
        """Like `partitionBy`, with each partition in the order of `keyfunc(key)`."""
        placed = self.partitionBy(numPartitions, partitionFunc)
        return placed._then(("sort", *_order(keyfunc, ascending)), keeps_keys=True)

    def sortByKey(
        self: "Pairs[tuple[K, V]]",
        ascending: bool | None = True,
        numPartitions: int | None = None,
        keyfunc: Callable[[K], Any] = identity,
    ) -> "RDD[tuple[K, V]]":
        """All its pairs in the order of `keyfunc(key)`. It runs a job now to sample the keys."""
        count = self._partitioner(numPartitions, portable_hash).numPartitions
        if count == 1:
            whole = self.coalesce(1) if self.getNumPartitions() > 1 else self
            # Unshuffled, a record stays as it is, whatever follows its key.
            steps = ("key_by", operator.itemgetter(0)), ("sort", *_order(keyfunc, ascending))
            return whole._then(*steps, ("item", 1), keeps_keys=True)
        bounds = self._bounds(count, keyfunc)
        if not bounds:
            return self._rdd
        placer = _Ranges(bounds, keyfunc, bool(ascending))
        return self.repartitionAndSortWithinPartitions(count, placer, bool(ascending), keyfunc)

    def _bounds(self, ranges: int, keyfunc: Callable[[Any], Any]) -> list[Any]:
        samples = self._run(("reservoir", partition_sample_size(ranges, self.getNumPartitions())))
        weighted = [(keyfunc(key), size / len(keys)) for size, keys in samples for key in keys]
        weighted.sort(key=lambda pair: pair[0])
        positions = bound_positions([weight for _, weight in weighted], ranges)
        return [weighted[position][0] for position in positions]

    def sortBy(
        self,
        keyfunc: Callable[[T_co], Any],
        ascending: bool = True,
        numPartitions: int | None = None,
    ) -> "RDD[T_co]":
        """All its records in the order of what `keyfunc` gives them."""
        return self._then(("key_by", keyfunc)).sortByKey(ascending, numPartitions).values()

    def collectAsMap(self: "Pairs[tuple[K, V]]") -> dict[K, V]:
        """A dict of its pairs. Of a key's values the last stays."""
        return dict(self.collect())

    def countByKey(self: "Pairs[tuple[K, V]]") -> dict[K, int]:
        """How many records each key has."""
        return self.keys().countByValue()

    def reduceByKeyLocally(self: "Pairs[tuple[K, V]]", func: Callable[[V, V], V]) -> dict[K, V]:
        """Like `reduceByKey`, with the last merge in the driver and the result as a dict."""
        totals: dict[K, V] = {}
        for key, total in self._run(("combine_partly", None, func, func)):
            totals[key] = func(totals[key], total) if key in totals else total
        return totals

    def lookup(self: "Pairs[tuple[K, V]]", key: K) -> list[V]:
        """The values of a key. With a partitioner it reads one partition."""
        chosen = None
        if self.partitioner:
            # A driver that was not submitted hashes text differently from its workers.
            chosen = [int(self.ctx.parallelize([key], 1).map(self.partitioner).first())]
        return self._run(("partitions", _partitions.with_key, [key]), on=chosen)


def _is_immutable(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_immutable, value))
    return value is None or type(value) in (bool, int, float, complex, str, bytes)
