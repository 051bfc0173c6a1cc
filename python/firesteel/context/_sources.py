"""The part of a context that makes RDDs."""

import builtins
import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from firesteel import _pickle_files
from firesteel._native import Node
from firesteel.context._jobs import Jobs
from firesteel.errors import needs_java
from firesteel.rdd import RDD
from firesteel.rdd._lineage import Step, checked_count, here

if TYPE_CHECKING:
    from firesteel.context import SparkContext

T = TypeVar("T")

_LARGEST_BATCH = 1024
_READERS = "textFile, wholeTextFiles, binaryFiles, sequenceFile or pickleFile"


class Sources(Jobs):
    _batch_size: int

    @property
    def defaultParallelism(self) -> int:
        """`spark.default.parallelism`, or else the cores of all executors."""
        return self._engine.default_parallelism

    @property
    def defaultMinPartitions(self) -> int:
        """The least number of partitions for files, unless another is asked for."""
        return min(self.defaultParallelism, 2)

    def _slices(self, kind: str, records: list[Any], bounds: list[int]) -> RDD[Any]:
        place = here(kind)
        return RDD._over(
            cast("SparkContext", self), place, Node.slices(self._engine, place, records, bounds)
        )

    def emptyRDD(self) -> RDD[Any]:
        """An RDD with no partitions."""
        return self._slices("EmptyRDD", [], [])

    def range(
        self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None
    ) -> RDD[int]:
        """The numbers of Python's `range`, which are made where they are used."""
        ends = (0, start) if end is None else (start, end)
        return self.parallelize(builtins.range(*ends, step), numSlices)

    def parallelize(self, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
        """A copy of the records, in partitions that hold what Spark's would."""
        count = checked_count(self.defaultParallelism if numSlices is None else int(numSlices))
        cuts = builtins.range(count + 1)
        if isinstance(c, builtins.range):
            starts = [c.start + at * len(c) // count * c.step for at in cuts]
            ranges = [(start, end, c.step) for start, end in itertools.pairwise(starts)]
            slices = self._slices("ParallelCollectionRDD", ranges, list(cuts))
            return slices._then(("range",))
        records = list(c)
        batch = max(1, min(len(records) // count, self._batch_size or _LARGEST_BATCH))
        batches = -(-len(records) // batch)
        bounds = [min(len(records), at * batches // count * batch) for at in cuts]
        return self._slices("ParallelCollectionRDD", records, bounds)

    def union(self, rdds: Sequence[RDD[T]]) -> RDD[T]:
        """All their partitions in turn, or merged if they share a partitioner."""
        rdds = list(rdds)
        shared = rdds[0].partitioner if rdds else None
        aligned = shared is not None and all(each.partitioner == shared for each in rdds)
        place = here("UnionRDD")
        node = Node.union(self._engine, place, [each._node_in(self) for each in rdds], aligned)
        return RDD._over(cast("SparkContext", self), place, node, shared if aligned else None)

    def _files(self, paths: str, least: int | None, whole: bool, *steps: Step) -> RDD[Any]:
        """As in Spark, the files are listed when the partitions are first needed."""
        place, paths = here("FileRDD"), os.fspath(paths)
        least = checked_count(least or self.defaultMinPartitions)
        listing = functools.cache(lambda: Node.files(self._engine, place, paths, least, whole))
        context = cast("SparkContext", self)
        return RDD(context, place, lambda: listing().partitions, lambda: [listing()], steps)

    def textFile(
        self, name: str, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[str]:
        """The lines of a comma list of files, folders or globs: bytes, without `use_unicode`."""
        return self._files(name, minPartitions, False, ("lines", bool(use_unicode)))

    def wholeTextFiles(
        self, path: str, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[tuple[str, str]]:
        """Each file's URI and text."""
        return self._files(path, minPartitions, True, ("whole_files", True, bool(use_unicode)))

    def binaryFiles(self, path: str, minPartitions: int | None = None) -> RDD[tuple[str, bytes]]:
        """Each file's URI and bytes, as they are stored."""
        return self._files(path, minPartitions, True, ("whole_files", False, True))

    def binaryRecords(self, path: str, recordLength: int) -> RDD[bytes]:
        """The files, cut into records of `recordLength` bytes."""
        if recordLength < 1:
            raise ValueError(f"the record length must be 1 or more, not {recordLength}")
        return self._files(path, 1, False, ("fixed_records", recordLength))

    def pickleFile(self, name: str, minPartitions: int | None = None) -> RDD[Any]:
        """What `saveAsPickleFile` wrote, here or in Spark. Reading it can run any code."""
        return self._files(
            name, minPartitions, False, ("sequence",), ("flat_map", _pickle_files.unpack)
        )

    def sequenceFile(
        self,
        path: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        minSplits: int | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """The pairs in Hadoop SequenceFiles of numbers, text and bytes."""
        if keyConverter or valueConverter:
            needs_java("A converter", "map")
        return self._files(path, minSplits, False, ("sequence",))

    def hadoopFile(
        self,
        path: str,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> NoReturn:
        """Needs Java."""
        needs_java(f"Reading with {inputFormatClass}", _READERS)

    def hadoopRDD(
        self,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> NoReturn:
        """Needs Java."""
        needs_java(f"Reading with {inputFormatClass}", _READERS)

    newAPIHadoopFile = hadoopFile
    newAPIHadoopRDD = hadoopRDD
