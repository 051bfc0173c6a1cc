"""What a task can learn about itself."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from firesteel import _native
from firesteel.errors import pyspark_error

if TYPE_CHECKING:
    from decimal import Decimal


class TaskContext:
    """The running task. Get it with `TaskContext.get()`."""

    _current: ClassVar["TaskContext | None"] = None

    def __init__(
        self,
        stage: int,
        partition: int,
        partitions: int,
        attempt: int,
        task: int,
        cpus: int,
        properties: dict[str, str],
    ) -> None:
        self._stage, self._partition, self._partitions = stage, partition, partitions
        self._attempt, self._task, self._cpus = attempt, task, cpus
        self._properties = properties

    @classmethod
    def get(cls) -> "TaskContext | None":
        """The running task, or None in the driver."""
        return TaskContext._current

    def stageId(self) -> int:
        """The id of its stage."""
        return self._stage

    def partitionId(self) -> int:
        """Its partition of the stage's last RDD."""
        return self._partition

    def attemptNumber(self) -> int:
        """How many attempts at this partition came before it."""
        return self._attempt

    def taskAttemptId(self) -> int:
        """A number that no other attempt in the application has."""
        return self._task

    def getLocalProperty(self, key: str) -> str | None:
        """A property of the thread that started its job."""
        return self._properties.get(key)

    def cpus(self) -> int:
        """The cores that it was given."""
        return self._cpus

    def cpuAmount(self) -> "Decimal":
        """The same, as a decimal."""
        from decimal import Decimal

        return Decimal(self._cpus)

    def resources(self) -> dict[str, Any]:
        """Its GPUs and the like. Firesteel hands out none."""
        return {}


class BarrierTaskInfo(NamedTuple):
    """Where one task of a barrier stage runs. The port is always 0."""

    address: str


class BarrierTaskContext(TaskContext):
    """A running task of a stage whose tasks all run at the same time."""

    @classmethod
    def get(cls) -> "BarrierTaskContext":
        """The running task, which must be one of a barrier stage."""
        if not isinstance(TaskContext._current, BarrierTaskContext):
            raise pyspark_error("Runtime", "It is not in a barrier stage: use rdd.barrier().")
        return TaskContext._current

    def barrier(self) -> None:
        """Waits until every task of the stage has come this far."""
        self.allGather()

    def allGather(self, message: str = "") -> list[str]:
        """Waits like `barrier`, and gives every task's message, in partition order."""
        if not isinstance(message, str):
            raise pyspark_error("Type", f"the message must be a str, not {type(message).__name__}")
        return [each.decode() for each in _native.all_gather(message.encode())]

    def getTaskInfos(self) -> list[BarrierTaskInfo]:
        """Where the stage's tasks run, in the order of their partitions."""
        return [BarrierTaskInfo("localhost:0")] * self._partitions
