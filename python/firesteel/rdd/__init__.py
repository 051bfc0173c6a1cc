"""`RDD`: PySpark's resilient distributed dataset.

Its methods are in layers, one for each family: lineage, actions, narrow transformations, pairs,
numbers and saving.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from firesteel._native import portable_hash
from firesteel.errors import hiding_engine_frames, refuse_java_attribute
from firesteel.rdd._lineage import Partitioner, Step, T_co
from firesteel.rdd._numbers import BoundedFloat
from firesteel.rdd._saving import Saving

__all__ = ["RDD", "BoundedFloat", "Partitioner", "PipelinedRDD", "RDDBarrier", "portable_hash"]

T = TypeVar("T")
U = TypeVar("U")


@hiding_engine_frames
class RDD(Saving[T_co]):
    """A lazy, immutable, partitioned collection that is rebuilt from its lineage if it is lost."""

    _stays_in_the_driver = "an RDD"

    def barrier(self) -> "RDDBarrier[T_co]":
        """Starts a stage whose tasks all run at the same time, and are retried together."""
        return RDDBarrier(self)

    def withResources(self, profile: Any) -> NoReturn:
        """Not implemented."""
        raise NotImplementedError("resource profiles are not implemented; set spark.task.cpus")

    def getResourceProfile(self) -> None:
        """None, since no RDD has one."""

    def toDF(self, schema: Any = None, sampleRatio: float | None = None) -> Any:
        """A DataFrame of the active session, with these records as its rows."""
        from pyspark.sql import SparkSession

        session: Any = SparkSession.builder.getOrCreate()
        return session.createDataFrame(self, schema, sampleRatio)

    if not TYPE_CHECKING:
        __getattr__ = refuse_java_attribute


PipelinedRDD = RDD


class RDDBarrier(Generic[T]):
    """An RDD that is about to be read in a barrier stage."""

    # Its repr, which programs and their tests print, names PySpark's module.
    __module__ = "pyspark.core.rdd"

    def __init__(self, rdd: RDD[T]) -> None:
        self.rdd = rdd

    def mapPartitions(
        self, f: Callable[[Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """Like `RDD.mapPartitions`. `f` can wait for the other tasks with `BarrierTaskContext`."""
        return self._then(("partitions", f, []), preservesPartitioning)

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """The same, with the partition's index."""
        return self._then(("indexed", f, []), preservesPartitioning)

    def _then(self, step: Step, keeps_keys: bool) -> RDD[Any]:
        result = self.rdd._then(step, keeps_keys=keeps_keys)
        result._is_barrier = True
        return result
