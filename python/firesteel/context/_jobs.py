"""The part of a context that runs, labels and cancels jobs."""

import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from firesteel import _native, _partitions
from firesteel._shipping import Shipment
from firesteel.conf import SparkConf
from firesteel.errors import DriverOnly, illegal_argument, job_error

if TYPE_CHECKING:
    from firesteel.rdd import RDD
    from firesteel.rdd._lineage import Definition

T = TypeVar("T")
U = TypeVar("U")

_GROUP = "spark.jobGroup.id"
_DESCRIPTION = "spark.job.description"
_TAGS = "spark.job.tags"


class Jobs(DriverOnly):
    _conf: SparkConf
    _engine: _native.Engine
    _shipment: Shipment
    _merging: "threading.RLock"
    _process: int
    _is_stopped = False

    def _run(
        self, action: "Definition", partitions: list[int] | None, side_effects: bool
    ) -> tuple[list[Any], int]:
        """The records, and a number that changes if a shuffle behind them comes out differently."""
        self._prepare_for_jobs()
        try:
            return self._engine.run(action, partitions, side_effects)
        finally:
            self._merge_accumulators()

    def _prepare_for_jobs(self) -> None:
        if self._is_stopped:
            raise job_error("this SparkContext has been stopped")
        if os.getpid() != self._process:
            raise job_error(
                "a process forked from the driver cannot run jobs; use threads, as "
                "multiprocessing.pool.ThreadPool does, to run several at once"
            )
        for key, value in self._shipment.properties().items():
            self._engine.set_property(key, value)
        self._engine.route_accumulators()

    def _merge_accumulators(self) -> None:
        # Another thread may have taken this job's updates, and must finish with them first.
        with self._merging:
            for update in self._engine.take_accumulator_updates():
                registry = sys.modules["pyspark.accumulators"]._accumulatorRegistry
                for number, added in pickle.loads(update):
                    if (accumulator := registry.get(number)) is not None:
                        accumulator.add(added)

    def runJob(
        self,
        rdd: "RDD[T]",
        partitionFunc: Callable[[Iterator[T]], Iterable[U]],
        partitions: Sequence[int] | None = None,
        allowLocal: bool = False,
    ) -> list[U]:
        """What `partitionFunc` gives for each chosen partition, or for all, in that order."""
        chosen = list(range(rdd.getNumPartitions()) if partitions is None else partitions)
        if strays := [each for each in chosen if not 0 <= each < rdd.getNumPartitions()]:
            raise ValueError(
                f"an RDD of {rdd.getNumPartitions()} partitions has no partition {strays[0]}"
            )
        distinct = list(dict.fromkeys(chosen))
        lists = rdd._run(("partitions", _partitions.listed, [partitionFunc]), on=distinct)
        results = dict(zip(distinct, lists, strict=True))
        return [record for partition in chosen for record in results[partition]]

    def setLocalProperty(self, key: str, value: str | None) -> None:
        """Sets, or with None removes, a property of the jobs that this thread starts."""
        self._engine.set_property(key, value)

    def getLocalProperty(self, key: str) -> str | None:
        """A property of the jobs that this thread starts."""
        return self._engine.properties().get(key)

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        """Puts this thread's later jobs in a group, which can be cancelled together."""
        self.setLocalProperty(_GROUP, groupId)
        self.setJobDescription(description)
        self.setInterruptOnCancel(interruptOnCancel)

    def setJobDescription(self, value: str | None) -> None:
        """Describes this thread's later jobs."""
        self.setLocalProperty(_DESCRIPTION, value)

    def setInterruptOnCancel(self, interruptOnCancel: bool) -> None:
        """Sets the property of that name. A cancelled task is stopped either way."""
        self.setLocalProperty("spark.job.interruptOnCancel", str(interruptOnCancel).lower())

    def getJobTags(self) -> set[str]:
        """The tags of this thread's later jobs."""
        return set(filter(None, (self.getLocalProperty(_TAGS) or "").split(",")))

    def addJobTag(self, tag: str) -> None:
        """Tags this thread's later jobs."""
        self._set_tags(self.getJobTags() | {_checked(tag)})

    def removeJobTag(self, tag: str) -> None:
        """Stops tagging them so."""
        self._set_tags(self.getJobTags() - {_checked(tag)})

    def clearJobTags(self) -> None:
        """Stops tagging them."""
        self._set_tags(set())

    def _set_tags(self, tags: set[str]) -> None:
        self.setLocalProperty(_TAGS, ",".join(sorted(tags)) or None)

    def cancelJobGroup(self, groupId: str) -> None:
        """Cancels the group's running jobs."""
        self._engine.cancel_matching(
            f"its job group {groupId} was cancelled", _GROUP, groupId, False
        )

    def cancelJobsWithTag(self, tag: str) -> None:
        """Cancels the running jobs that have this tag."""
        self._engine.cancel_matching(f"its tag {tag} was cancelled", _TAGS, _checked(tag), True)

    def cancelAllJobs(self) -> None:
        """Cancels every running job."""
        self._engine.cancel_all("all jobs were cancelled")


def _checked(tag: str) -> str:
    if not tag or "," in tag:
        raise illegal_argument(f"a job tag must not be empty or hold a comma: {tag!r}")
    return tag
