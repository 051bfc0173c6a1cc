"""What tasks do to whole partitions. The loops over records are left to built-in functions."""

import bisect
import heapq
import itertools
import operator
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

Records = Iterable[Any]
Merge = Callable[[Any, Any], Any]


def identity(value: Any) -> Any:
    return value


def batched(records: Records, size: int) -> Iterator[list[Any]]:
    """`itertools.batched` needs Python 3.12."""
    records = iter(records)
    while batch := list(itertools.islice(records, size)):
        yield batch


def whole(records: Records, summarise: Callable[[Records], Any]) -> list[Any]:
    """One record: what `summarise` makes of them all."""
    return [summarise(records)]


def unless_empty(records: Records, summarise: Callable[[Records], Any]) -> list[Any]:
    records = iter(records)
    return [summarise(itertools.chain([first], records)) for first in itertools.islice(records, 1)]


def fold(records: Records, zero: Any, add: Merge) -> list[Any]:
    return [reduce(add, records, zero)]


def listed(records: Records, function: Callable[[Records], Iterable[Any]]) -> list[list[Any]]:
    return [list(function(records))]


def visit(records: Records, function: Callable[[Records], Any]) -> Iterable[Any]:
    """A generator does its work only when it is driven."""
    outcome = function(records)
    return outcome if isinstance(outcome, Iterator) else ()


def counts(records: Records) -> Iterable[tuple[Any, int]]:
    return Counter(records).items()


def leaders(records: Iterable[Any], count: int, key: Any, greatest: bool) -> list[Any]:
    return (heapq.nlargest if greatest else heapq.nsmallest)(count, records, key=key)


def numbered(index: int, records: Records, starts: Sequence[int], step: int) -> Records:
    return zip(records, itertools.count(starts[index], step))


def keyed_by_index(index: int, records: Records, groups: int) -> Records:
    return zip(itertools.repeat(index % groups), records)


def with_key(records: Records, key: Any) -> Records:
    return (pair[1] for pair in records if pair[0] == key)


def start_from(zero: bytes, add: Merge, value: Any) -> Any:
    """Each key gets a zero of its own, which `add` may change."""
    return add(pickle.loads(zero), value)


def drawn_between(index: int, records: Records, low: float, high: float, seed: int) -> Records:
    """Keeps the records whose draws are in the range. A seed gives the same draws as in Spark."""
    from pyspark.rddsampler import RDDSamplerBase

    sampler = RDDSamplerBase(False, seed)
    sampler.initRandomGenerator(index)
    draws = iter(sampler._random.random, None)  # type: ignore[union-attr]
    places = map(partial(bisect.bisect_right, (low, high)), draws)
    return itertools.compress(records, map(partial(operator.eq, 1), places))


def comparable(records: Records) -> Records:
    return (each for each in records if each is not None and each == each)


def extremes(records: Records) -> Iterator[Any]:
    """The least and the greatest of each run of records."""
    for run in batched(records, 4096):
        yield from (min(run), max(run))


def bucket_counts(records: Records, edges: Sequence[Any], width: Any) -> Iterable[tuple[int, int]]:
    """With `width`, buckets are even, and are found by division as Spark finds them."""
    inside = (each for each in records if edges[0] <= each <= edges[-1])
    if width is None:
        return counts(bisect.bisect_right(edges, each) - 1 for each in inside)
    return counts(int((each - edges[0]) / width) for each in inside)


def statistics(records: Records) -> list[Any]:
    """After the step "moments". Only records other than plain numbers need NumPy here."""
    records = iter(records)
    moments = next(records)
    for first in records:
        return [
            reduce(lambda total, each: total.merge(each), records, counter(moments).merge(first))
        ]
    return [moments]


def counter(moments: tuple[int, float, float, float, float]) -> Any:
    from pyspark.statcounter import StatCounter

    stats = StatCounter()
    stats.n, stats.mu, stats.m2, stats.maxValue, stats.minValue = moments
    return stats
