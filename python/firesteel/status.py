"""The progress of jobs and stages. The latest thousand of each are remembered."""

from typing import NamedTuple

from firesteel import _native


class SparkJobInfo(NamedTuple):
    """A job. Its stages are those that have started, and it is RUNNING, SUCCEEDED or FAILED."""

    jobId: int
    stageIds: list[int]
    status: str


class SparkStageInfo(NamedTuple):
    """The latest attempt at a stage."""

    stageId: int
    currentAttemptId: int
    name: str
    numTasks: int
    numActiveTasks: int
    numCompletedTasks: int
    numFailedTasks: int


class SparkExecutorInfo(NamedTuple):
    """An executor. All its memory counts as on the heap, and its port is given as 0."""

    host: str
    port: int
    cacheSize: int
    numRunningTasks: int
    usedOnHeapStorageMemory: int
    usedOffHeapStorageMemory: int
    totalOnHeapStorageMemory: int
    totalOffHeapStorageMemory: int


class StatusTracker:
    """Made by `SparkContext.statusTracker`."""

    def __init__(self, engine: _native.Engine) -> None:
        self._engine = engine

    def getJobIdsForGroup(self, jobGroup: str | None = None) -> list[int]:
        """The jobs of a group, or those of none, latest first."""
        jobs = reversed(self._engine.jobs().items())
        return [number for number, job in jobs if job["group"] == jobGroup]

    def getActiveStageIds(self) -> list[int]:
        """The stages that are running."""
        return [number for number, stage in self._engine.stages().items() if stage["is_active"]]

    def getActiveJobsIds(self) -> list[int]:
        """The jobs that are running."""
        return [number for number, job in self._engine.jobs().items() if job["succeeded"] is None]

    def getJobInfo(self, jobId: int) -> SparkJobInfo | None:
        """None if there is no such job."""
        job = self._engine.jobs().get(jobId)
        statuses = {None: "RUNNING", True: "SUCCEEDED", False: "FAILED"}
        return SparkJobInfo(jobId, job["stages"], statuses[job["succeeded"]]) if job else None

    def getStageInfo(self, stageId: int) -> SparkStageInfo | None:
        """None if there is no such stage."""
        stage = self._engine.stages().get(stageId)
        fields = ("attempt", "site", "tasks", "running", "completed", "failed")
        return SparkStageInfo(stageId, *(stage[field] for field in fields)) if stage else None

    def getExecutorInfos(self) -> list[SparkExecutorInfo]:
        """The live executors."""
        return [
            SparkExecutorInfo(host, 0, cached, running, cached, 0, budget, 0)
            for host, cached, running, budget in self._engine.executors()
        ]
