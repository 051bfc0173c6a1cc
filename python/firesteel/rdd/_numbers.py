"""Statistics, histograms and estimates."""

import functools
import itertools
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from firesteel import _partitions
from firesteel.rdd._lineage import Step, T_co
from firesteel.rdd._pairs import Pairs

if TYPE_CHECKING:
    from pyspark.statcounter import StatCounter

_STATISTICS: list[Step] = [("moments",), ("partitions", _partitions.statistics, [])]
_LEAST_RELATIVE_ERROR = 0.000017


class BoundedFloat(float):
    """An estimate, which lies between `low` and `high` with probability `confidence`."""

    confidence: float
    low: float
    high: float

    def __new__(cls, mean: float, confidence: float, low: float, high: float) -> Self:
        estimate = super().__new__(cls, mean)
        estimate.confidence, estimate.low, estimate.high = confidence, low, high
        return estimate


class Numbers(Pairs[T_co]):
    def stats(self) -> "StatCounter":
        """The count, mean, variance, least and greatest of its numbers, in one pass."""
        if not self.getNumPartitions():
            raise ValueError("Can not reduce() empty RDD")
        return _merged(self._run(*_STATISTICS))

    def mean(self) -> float:
        """The mean of its numbers."""
        return self.stats().mean()

    def variance(self) -> float:
        """Their variance."""
        return self.stats().variance()

    def stdev(self) -> float:
        """Their standard deviation."""
        return self.stats().stdev()

    def sampleVariance(self) -> float:
        """Their variance as a sample, which divides by one less."""
        return self.stats().sampleVariance()

    def sampleStdev(self) -> float:
        """Their standard deviation as a sample."""
        return self.stats().sampleStdev()

    def histogram(self, buckets: int | Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
        """The edges of some buckets, and how many records each holds. None and NaN are left out.

        `buckets` is a number of even ones, or their edges. Only the last includes its upper edge.
        """
        records = self._then(("partitions", _partitions.comparable, []))
        if isinstance(buckets, int):
            edges, width = _even_edges(
                buckets, records._run(("partitions", _partitions.extremes, []))
            )
        elif isinstance(buckets, list | tuple):
            edges, width = buckets, _common_width(buckets)
        else:
            raise TypeError("buckets should be a list or tuple or number(int or long)")
        counts = [0] * (len(edges) - 1)
        for bucket, count in records._run(
            ("partitions", _partitions.bucket_counts, [edges, width])
        ):
            counts[min(bucket, len(counts) - 1)] += count
        return edges, counts

    def countApprox(self, timeout: int, confidence: float = 0.95) -> int:
        """Its count, estimated from the partitions read within `timeout` milliseconds."""
        return int(self._scaled_up(self._within(timeout, [("count",)]), confidence))

    def sumApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """Its sum, estimated in the same way."""
        sums = self._within(timeout, [("map", float), ("partitions", _partitions.whole, [sum])])
        return self._scaled_up(sums, confidence)

    def meanApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """Its mean, estimated in the same way."""
        totals = self._within(timeout, [("map", float), *_STATISTICS])
        stats = _merged(totals)
        is_exact = len(totals) == self.getNumPartitions()
        error = 0 if is_exact else math.sqrt(stats.sampleVariance() / max(1, stats.count()))
        return _bounded(float(stats.mean()), error, confidence)

    def _within(self, milliseconds: int, steps: list[Step]) -> list[Any]:
        """The totals of partitions taken at random, in waves, for as long as there is time."""
        import random

        began, count = time.monotonic(), self.getNumPartitions()
        order, totals = random.sample(range(count), count), []  # type: ignore[var-annotated]
        size = self.ctx.defaultParallelism
        while size > 0 and len(totals) < count:
            totals += self._run(*steps, on=order[len(totals) : len(totals) + size])
            spent = time.monotonic() - began
            affordable = (milliseconds / 1000 - spent) / spent * len(totals)
            size = math.ceil(min(affordable, 4 * len(totals)))
        return totals

    def _scaled_up(self, totals: list[float], confidence: float) -> BoundedFloat:
        import statistics

        read, count = len(totals), self.getNumPartitions()
        if read == count:
            return _bounded(math.fsum(totals), 0, confidence)
        spread = statistics.stdev(totals) if read > 1 else math.inf
        error = count * spread * math.sqrt((1 - read / count) / read)
        return _bounded(count * statistics.fmean(totals), error, confidence)

    def countApproxDistinct(self, relativeSD: float = 0.05) -> int:
        """Its number of different records, by HyperLogLog, to about this relative error."""
        if relativeSD < _LEAST_RELATIVE_ERROR:
            raise ValueError(f"relativeSD should be greater than {_LEAST_RELATIVE_ERROR:f}")
        precision = max(4, math.ceil(2 * math.log2(1.054 / relativeSD)))
        ranks: dict[int, int] = {}
        for register, rank in itertools.chain.from_iterable(self._run(("registers", precision))):
            ranks[register] = max(rank, ranks.get(register, 0))
        size = 1 << precision
        empty = size - len(ranks)
        estimate = (
            0.7213
            / (1 + 1.079 / size)
            * size**2
            / (empty + sum(2.0**-rank for rank in ranks.values()))
        )
        # While many registers are empty, their share says more.
        return round(size * math.log(size / empty) if empty and estimate < 2.5 * size else estimate)


def _merged(totals: list[Any]) -> "StatCounter":
    from pyspark.statcounter import StatCounter

    counters = (_partitions.counter(each) if isinstance(each, tuple) else each for each in totals)
    return functools.reduce(StatCounter.mergeStats, counters, StatCounter())


def _bounded(estimate: float, standard_error: float, confidence: float) -> BoundedFloat:
    from statistics import NormalDist

    if not 0 <= confidence <= 1:
        raise ValueError(f"the confidence must be from 0 to 1, not {confidence}")
    if standard_error == 0:
        return BoundedFloat(estimate, 1.0, estimate, estimate)
    margin = standard_error * (
        math.inf if confidence == 1 else NormalDist().inv_cdf((1 + confidence) / 2)
    )
    return BoundedFloat(estimate, confidence, estimate - margin, estimate + margin)


def _even_edges(count: int, extremes: list[Any]) -> tuple[Sequence[Any], Any]:
    if count < 1:
        raise ValueError("number of buckets must be >= 1")
    if not extremes:
        raise ValueError("can not generate buckets from empty RDD")
    low, high = min(extremes), max(extremes)
    if low == high or count == 1:
        return [low, high], None
    width = (high - low) / count
    if math.isinf(width):
        raise ValueError("Can not generate buckets with infinite value")
    width = int(width) if int(width) * count == high - low else width
    return [*(at * width + low for at in range(count)), high], width


def _common_width(edges: Sequence[Any]) -> Any:
    """None unless the edges are evenly spaced numbers."""
    if len(edges) < 2 or any(edge is None or edge != edge for edge in edges):
        raise ValueError("buckets should have more than one value, and no None or NaN")
    if not all(low < high for low, high in itertools.pairwise(edges)):
        raise ValueError("buckets should be sorted, with no duplicated values")
    try:
        gaps = [high - low for low, high in itertools.pairwise(edges)]
        return (edges[-1] - edges[0]) / len(gaps) if max(gaps) - min(gaps) < 1e-10 else None
    except TypeError:
        return None
