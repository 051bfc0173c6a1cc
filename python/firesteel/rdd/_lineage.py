"""How an RDD becomes nodes of the engine's graph, and how it is kept.

An RDD is some steps after a parent, or after some nodes. The steps back to the nearest node or kept
RDD are pickled as one program, when an action or a shuffle first needs them.
"""

import itertools
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar, cast

from pyspark.storagelevel import StorageLevel

from firesteel import _pickling
from firesteel._native import BroadcastHandle, Node
from firesteel._notebook import Dag
from firesteel.errors import DriverOnly, job_error

if TYPE_CHECKING:
    from firesteel.context import SparkContext
    from firesteel.rdd import RDD

T_co = TypeVar("T_co", covariant=True)

# A name that `worker/steps/mod.rs` knows, and its arguments.
Step = tuple[Any, ...]
# An operator's name, and the user's file and line.
Place = tuple[str, str, int]

MOST_PARTITIONS = 1 << 24
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_serials = itertools.count()
_NOT_KEPT = StorageLevel(False, False, False, False, 1)


def here(kind: str = "", passed: tuple[str, ...] = ()) -> Place:
    """The user's call that led here, named after the method that it called.

    Code in the folders that are `passed` is not the user's either.
    """
    caller, method, ours = sys._getframe(1), "", (_PACKAGE, *passed)
    while caller.f_back and caller.f_code.co_filename.startswith(ours):
        if caller.f_code.co_name != "without_engine_frames":
            method = caller.f_code.co_name
        caller = caller.f_back
    file = caller.f_code.co_filename.encode(errors="replace").decode()
    return f"{kind}({method})" if kind else method, file, caller.f_lineno or 0


def checked_count(partitions: int) -> int:
    if not 0 < partitions <= MOST_PARTITIONS:
        raise ValueError(
            f"Number of partitions ({partitions}) must be positive, and at most {MOST_PARTITIONS}."
        )
    return partitions


class Partitioner:
    """Says which of `numPartitions` partitions holds a key."""

    def __init__(self, numPartitions: int, partitionFunc: Callable[[Any], int]) -> None:
        self.numPartitions, self.partitionFunc = numPartitions, partitionFunc

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partitioner) and vars(self) == vars(other)

    def __call__(self, k: Any) -> int:
        return self.partitionFunc(k) % self.numPartitions


class Definition(NamedTuple):
    place: Place
    inputs: list[Node]
    crossed: bool
    pickle: bytes | None
    broadcasts: list[BroadcastHandle]
    barrier: bool
    fused: list[tuple[int, Place]]


class Lineage(DriverOnly, Generic[T_co]):
    is_cached = False
    is_checkpointed = False
    _is_barrier = False
    _is_crossed = False
    _made: Node | None = None
    _name: str | None = None
    _level = _NOT_KEPT

    def __init__(
        self,
        ctx: "SparkContext",
        place: Place,
        count: Callable[[], int],
        source: "Lineage[Any] | Callable[[], list[Node]]",
        steps: Sequence[Step] = (),
        partitioner: Partitioner | None = None,
    ) -> None:
        self.ctx, self.partitioner, self._serial = ctx, partitioner, next(_serials)
        self._place, self._count, self._source, self._steps = place, count, source, steps

    @classmethod
    def _over(
        cls, ctx: "SparkContext", place: Place, node: Node, partitioner: Partitioner | None = None
    ) -> "RDD[Any]":
        count = node.partitions
        return cast("RDD[Any]", cls(ctx, place, lambda: count, lambda: [node], (), partitioner))

    @property
    def _rdd(self) -> "RDD[T_co]":
        return cast("RDD[T_co]", self)

    def _then(self, *steps: Step, keeps_keys: bool = False) -> "RDD[Any]":
        partitioner = self.partitioner if keeps_keys else None
        return type(self)(self.ctx, here("PythonRDD"), self._count, self, steps, partitioner)._rdd

    def _combining(self, rdds: Sequence["Lineage[Any]"], count: int, *steps: Step) -> "RDD[Any]":
        """The first step reads a partition of each."""
        nodes = [each._node_in(self.ctx) for each in rdds]
        return type(self)(self.ctx, here("PythonRDD"), lambda: count, lambda: nodes, steps)._rdd

    def _shuffled(self, deal: Step, partitioner: Partitioner | None) -> "RDD[Any]":
        place = here("ShuffledRDD")
        map_side = self._define(here(), [deal])
        return self._over(
            self.ctx, place, Node.shuffle(self.ctx._engine, map_side, place, deal[1]), partitioner
        )

    def _define(self, place: Place, last_steps: Sequence[Step]) -> Definition:
        backwards, rdd, barrier = list(reversed(last_steps)), cast(Lineage[Any], self), False
        fused = []
        while True:
            if rdd._made and (rdd.is_cached or rdd.is_checkpointed):
                inputs, crossed = [rdd._made], False
                break
            backwards += reversed(rdd._steps)
            barrier |= rdd._is_barrier
            if rdd._steps and rdd._place is not place:
                fused.append((rdd._serial, rdd._place))
            if not isinstance(rdd._source, Lineage):
                inputs, crossed = rdd._source(), rdd._is_crossed
                break
            rdd = rdd._source
        pickle, broadcasts = _pickling.dump_program(backwards[::-1]) if backwards else (None, [])
        return Definition(place, inputs, crossed, pickle, broadcasts, barrier, fused[::-1])

    @property
    def _node(self) -> Node:
        if self._made is None:
            definition = self._define(self._place, [])
            made = (
                Node.transform(self.ctx._engine, definition)
                if definition.pickle
                else definition.inputs[0]
            )
            with self.ctx._lock:
                self._made = self._made or made
        return self._made

    def _node_in(self, context: object) -> Node:
        if context is not self.ctx:
            raise job_error(
                "these RDDs belong to different SparkContexts; make them again in the running one"
            )
        return self._node

    def _run(
        self, *steps: Step, on: list[int] | None = None, side_effects: bool = False
    ) -> list[Any]:
        return self.ctx._run(self._define(here(), steps), on, side_effects)[0]

    def _reading(self) -> Definition:
        """An action that gives the records as they are."""
        return Definition(here(), [self._node], False, None, [], False, [])

    def __repr__(self) -> str:
        kind, file, line = self._place
        name = f"{self._name} " if self._name else ""
        return f"{name}{kind}[{self.id()}] at {file}:{line}"

    @property
    def context(self) -> "SparkContext":
        """The context that made it."""
        return self.ctx

    def id(self) -> int:
        """A number that no other RDD of the context has."""
        return self._node.id

    def name(self) -> str | None:
        """The name given by `setName`."""
        return self._name

    def setName(self, name: str) -> Self:
        """Names it in `toDebugString`."""
        self._name = name
        self._node.set_name(name)
        return self

    def getNumPartitions(self) -> int:
        """How many partitions it has."""
        return self._count()

    def toDebugString(self) -> bytes:
        """Its lineage, a line for each node, indented at each shuffle."""
        return self._node.describe().rstrip().encode()

    def dag(self) -> Dag:
        """Its lineage as the UI draws it, inline in a notebook. Runs nothing."""
        return Dag(self.ctx._engine.dag_page(self._node))

    def cache(self) -> Self:
        """Keeps its partitions in memory once they have been computed."""
        return self.persist(StorageLevel.MEMORY_ONLY)

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> Self:
        """Keeps its partitions at this level, which cannot change until `unpersist`."""
        if (
            self._level != _NOT_KEPT
            and self._level != storageLevel
            and not self.isLocallyCheckpointed()
        ):
            raise job_error(
                "Cannot change storage level of an RDD that has one: unpersist it first"
            )
        memory, disk = storageLevel.useMemory or storageLevel.useOffHeap, storageLevel.useDisk
        if memory or disk:
            self._node.persist(self.ctx._engine, memory, disk, storageLevel.replication)
        self._level, self.is_cached = storageLevel, True
        return self

    def unpersist(self, blocking: bool = False) -> Self:
        """Drops its kept partitions, and keeps no more."""
        if self._made:
            self._made.unpersist(self.ctx._engine)
        self._level, self.is_cached = _NOT_KEPT, False
        self._await_executors(blocking)
        return self

    def getStorageLevel(self) -> StorageLevel:
        """How its partitions are kept."""
        return self._level

    def cleanShuffleDependencies(self, blocking: bool = False) -> None:
        """Frees the output of the shuffles behind it. A job that needs one runs it again."""
        self._node.discard_shuffles(self.ctx._engine)
        self._await_executors(blocking)

    def _await_executors(self, blocking: bool) -> None:
        if blocking:
            self.ctx._engine.executors()

    def checkpoint(self) -> None:
        """Has the next job that needs it write it to the checkpoint folder, and cut its lineage."""
        if not self.ctx._checkpoint_dir:
            raise job_error(
                "Checkpoint directory has not been set: call SparkContext.setCheckpointDir"
            )
        self._cut(self.ctx._checkpoint_dir)

    def localCheckpoint(self) -> None:
        """The same into the cache, which is faster but does not survive an executor."""
        self._cut(None)
        level = self._level if self.is_cached else StorageLevel.MEMORY_AND_DISK_DESER
        self._level = StorageLevel(
            True, level.useMemory, False, level.deserialized, level.replication
        )

    def _cut(self, folder: str | None) -> None:
        node = self._node
        node.checkpoint(self.ctx._engine, here(), folder)
        # From here on the node alone holds the lineage, so the cut can free it.
        self.is_checkpointed, self._source, self._steps = True, lambda: [node], ()

    def isCheckpointed(self) -> bool:
        """Whether a checkpoint has cut its lineage."""
        return self._made is not None and self._made.is_checkpointed

    def isLocallyCheckpointed(self) -> bool:
        """Whether it has been marked for a local checkpoint."""
        return self._made is not None and self._made.is_locally_checkpointed

    def getCheckpointFile(self) -> str | None:
        """The URI of its checkpoint's folder, once that is written."""
        return self._made.checkpoint_path if self._made else None
