"""Firesteel runs PySpark programs unchanged, on a Rust engine with no JVM.

Programs import `pyspark` as they always have. The same classes are here too, with their types.

PYTEST_DONT_REWRITE: pytest would otherwise warn that its plugin's package was imported before it.
"""

# Every interpreter of the environment imports this at start-up, so it imports nothing itself.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from firesteel.broadcast import Broadcast as Broadcast
    from firesteel.conf import SparkConf as SparkConf
    from firesteel.context import SparkContext as SparkContext
    from firesteel.errors import JobError as JobError
    from firesteel.files import SparkFiles as SparkFiles
    from firesteel.rdd import RDD as RDD
    from firesteel.taskcontext import BarrierTaskContext as BarrierTaskContext
    from firesteel.taskcontext import TaskContext as TaskContext
else:

    def __getattr__(name: str) -> object:
        from firesteel._takeover import HOMES, load

        module = "firesteel.errors" if name == "JobError" else HOMES.get(name)
        if module is None:
            raise AttributeError(f"module 'firesteel' has no attribute {name!r}")
        return getattr(load(module), name)
