"""`SparkContext`: an application, from its start to its stop."""

import atexit
import contextlib
import os
import signal
import sys
import threading
import time
import weakref
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar

from firesteel import _notebook, conf
from firesteel._remote import PYTHON_VERSION
from firesteel._shipping import Shipment, local_path
from firesteel.broadcast import Broadcast
from firesteel.conf import SparkConf
from firesteel.context._launch import start_engine, worker_interpreter
from firesteel.context._sources import Sources
from firesteel.errors import (
    hiding_engine_frames,
    illegal_argument,
    needs_java,
    refuse_java_attribute,
)
from firesteel.files import SparkFiles
from firesteel.rdd._lineage import here
from firesteel.status import StatusTracker
from firesteel.taskcontext import TaskContext

if TYPE_CHECKING:
    from pyspark.accumulators import Accumulator, AccumulatorParam

    from firesteel.sql._client import PrivateServer

__all__ = ["SparkContext"]

T = TypeVar("T")

_LOG_LEVELS = ("ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF")


@hiding_engine_frames
class SparkContext(Sources):
    """The way in: it makes RDDs, broadcasts and accumulators. One may run at a time.

    `master`, `appName` and `environment` override `conf`. Records have an encoding of Firesteel's
    own, so `serializer` changes nothing, and `batchSize` only how `parallelize` slices.
    """

    PACKAGE_EXTENSIONS = (".zip", ".egg", ".jar")
    pythonVer = PYTHON_VERSION
    _active_spark_context: ClassVar["SparkContext | None"] = None
    _lock = threading.RLock()
    _stays_in_the_driver = "the SparkContext"
    _next_accum_id = 0

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        sparkHome: str | None = None,
        pyFiles: list[str] | None = None,
        environment: dict[str, Any] | None = None,
        batchSize: int = 0,
        serializer: Any = None,
        conf: SparkConf | None = None,
        gateway: Any = None,
        jsc: Any = None,
        profiler_cls: Any = None,
        udf_profiler_cls: Any = None,
        memory_profiler_cls: Any = None,
    ) -> None:
        if TaskContext.get():
            self.__reduce__()
        if gateway is not None or jsc is not None:
            needs_java("A py4j gateway", "SparkContext(master, appName, conf=conf)")
        self._conf = SparkConf().setAll(conf.getAll() if conf else [])
        given = {"spark.master": master, "spark.app.name": appName, "spark.home": sparkHome}
        self._conf.setAll((key, value) for key, value in given.items() if value)
        self._conf.setExecutorEnv(pairs=(environment or {}).items())
        self._conf.setIfMissing("spark.master", os.environ.get("MASTER", "local[*]"))
        self._conf.setIfMissing("spark.app.name", "pyspark-shell")
        self.master = self._conf.get("spark.master", "")
        self.appName = self._conf.get("spark.app.name", "")
        self.sparkHome = self._conf.get("spark.home")
        self.pythonExec = worker_interpreter(dict(self._conf.getAll()))
        self.serializer, self._batch_size = serializer, batchSize
        self._place, self._started = here(), int(time.time() * 1000)
        self._pinned: dict[int, Broadcast[Any]] = {}
        self._sql_server: PrivateServer | None = None
        self._closing = contextlib.ExitStack()
        with self._lock:
            self._refuse_a_second()
            self._start(pyFiles or [])

    def _refuse_a_second(self) -> None:
        if running := SparkContext._active_spark_context:
            _, file, line = running._place
            raise ValueError(
                f"Cannot run multiple SparkContexts at once: {running!r} was made at "
                f"{file}:{line}. Stop it first, or use SparkContext.getOrCreate().",
            )

    def _start(self, modules: list[str]) -> None:
        self._engine, self.environment = start_engine(dict(self._conf.getAll()))
        self._conf.setAll([("spark.app.id", self.applicationId), ("spark.executor.id", "driver")])
        self._conf.set("spark.app.startTime", str(self._started))
        self._conf.setIfMissing("spark.driver.host", "localhost")
        self._conf.setIfMissing("spark.submit.deployMode", "client")
        scratch = os.environ.get("SPARK_LOCAL_DIRS") or self._conf.get("spark.local.dir", "")
        parent = local_path(scratch.split(",")[0].strip() or os.environ.get("TMPDIR") or "/tmp")
        files = os.path.join(parent, f"firesteel-{self.applicationId}-files")
        self._shipment = Shipment(files, self._engine)
        self._checkpoint_dir = self._conf.get("spark.checkpoint.dir")
        self._merging = threading.RLock()
        SparkContext._active_spark_context, SparkFiles._root = self, self._shipment.root
        self._process = os.getpid()
        atexit.register(self.stop)
        if self._conf.get("spark.ui.showConsoleProgress", "true").strip().lower() == "true":
            self._closing.enter_context(_notebook.progress_bar(self._engine))
        _replace_interrupt_handler(signal.default_int_handler, _cancel_everything)
        try:
            for path in self._listed("spark.files"):
                self._shipment.add_file(path)
            for path in self._listed("spark.archives"):
                self.addArchive(path)
            for path in [*self._listed("spark.submit.pyFiles"), *filter(None, modules)]:
                self.addPyFile(path)
        except BaseException:
            self.stop()
            raise

    def _listed(self, key: str) -> list[str]:
        return list(filter(None, map(str.strip, self._conf.get(key, "").split(","))))

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> "SparkContext":
        """The running context, or else a new one with `conf`."""
        with cls._lock:
            return SparkContext._active_spark_context or SparkContext(conf=conf)

    def stop(self) -> None:
        """Cancels every job, ends the executors and removes their files."""
        with self._lock:
            # A forked child has none of the threads that stopping would wait for.
            if self._is_stopped or os.getpid() != self._process:
                return
            self._is_stopped = True
            SparkContext._active_spark_context = SparkFiles._root = None
            atexit.unregister(self.stop)
            _replace_interrupt_handler(_cancel_everything, signal.default_int_handler)
            self._closing.close()
            self._engine.stop(_failure())
            self._shipment.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def _repr_html_(self) -> str:
        import html

        link = f' <a href="{html.escape(self.uiWebUrl)}">UI</a>' if self.uiWebUrl else ""
        return f"<b>Firesteel</b> <code>{html.escape(repr(self))}</code>{link}"

    if not TYPE_CHECKING:
        __getattr__ = refuse_java_attribute

    @property
    def version(self) -> str:
        """The version of Spark whose behaviour this has."""
        from pyspark.version import __version__

        return __version__

    @property
    def applicationId(self) -> str:
        """A name that no other application has."""
        kind = "local" if self.master.partition("[")[0] == "local" else "app"
        return f"{kind}-{self._engine.application_id}"

    @property
    def uiWebUrl(self) -> str | None:
        """The address of its web UI, with the token if that asks for one."""
        return self._engine.ui_url

    @property
    def startTime(self) -> int:
        """When it started, in milliseconds since the epoch."""
        return self._started

    @property
    def resources(self) -> dict[str, Any]:
        """The driver's GPUs and the like. Firesteel hands out none."""
        return {}

    def getConf(self) -> SparkConf:
        """A copy of its settings."""
        return SparkConf(loadDefaults=False).setAll(self._conf.getAll())

    def sparkUser(self) -> str:
        """The name of the user who runs it."""
        import getpass

        try:
            return os.environ.get("SPARK_USER") or getpass.getuser()
        except (KeyError, OSError):
            # A container's user often has no name.
            return str(os.getuid())

    def statusTracker(self) -> StatusTracker:
        """A view of its jobs, stages and executors."""
        return StatusTracker(self._engine)

    def setLogLevel(self, logLevel: str) -> None:
        """Chooses the least level of message to report. INFO adds a line for each job."""
        if logLevel.upper() not in _LOG_LEVELS:
            raise illegal_argument(
                f"the log level {logLevel} is not one of {', '.join(_LOG_LEVELS)}"
            )
        self._engine.set_log_level(logLevel)
        self._conf.set("spark.log.level", logLevel.upper())

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        """Sets a property. One that starts with `spark.` is a default of later contexts."""
        conf.system_properties[key] = value

    @classmethod
    def getSystemProperty(cls, key: str) -> str | None:
        """A property, or one of the defaults of new contexts."""
        return (conf.defaults() | conf.system_properties).get(key)

    def broadcast(self, value: T) -> Broadcast[T]:
        """Sends a value to each worker once, instead of with every task."""
        return Broadcast(self, value)

    def accumulator(
        self, value: T, accum_param: "AccumulatorParam[T] | None" = None
    ) -> "Accumulator[T]":
        """A total that tasks add to. Each partition counts once in a job, whatever is retried."""
        from pyspark import accumulators

        if accum_param is None:
            kind = next((each for each in (int, float, complex) if isinstance(value, each)), None)
            if kind is None:
                raise TypeError(f"an accumulator of {type(value)} needs an AccumulatorParam")
            accum_param = accumulators.AddingAccumulatorParam(kind())  # type: ignore[assignment]
        with self._lock:
            # PySpark's own table would keep every accumulator for ever.
            if isinstance(accumulators._accumulatorRegistry, dict):
                accumulators._accumulatorRegistry = weakref.WeakValueDictionary()  # type: ignore[assignment]
            SparkContext._next_accum_id += 1
            return accumulators.Accumulator(SparkContext._next_accum_id - 1, value, accum_param)  # type: ignore[arg-type]

    def addFile(self, path: str, recursive: bool = False) -> None:
        """Sends a file, or with `recursive` a folder, for tasks to find with `SparkFiles.get`."""
        self._shipment.add_file(path, recursive)

    def addPyFile(self, path: str) -> None:
        """Sends a module or a zipped package, and lets the driver and later tasks import it."""
        self._shipment.add_module(path)

    def addArchive(self, path: str) -> None:
        """Unpacks a zip or tar archive for tasks, under its own name or one that follows a `#`."""
        self._shipment.add_archive(path)

    @property
    def listFiles(self) -> list[str]:
        """The URIs of the files that have been sent."""
        return list(self._shipment.files)

    @property
    def listArchives(self) -> list[str]:
        """The URIs of the archives that have been sent."""
        return list(self._shipment.archives)

    def setCheckpointDir(self, dirName: str) -> None:
        """Chooses the folder under which `RDD.checkpoint` writes."""
        storage = self._engine.storage
        self._checkpoint_dir = storage.uri(dirName)
        storage.make_folder(f"{self._checkpoint_dir}/{self._engine.application_id}")

    def getCheckpointDir(self) -> str | None:
        """The URI of this application's folder there."""
        folder = self._checkpoint_dir and f"{self._checkpoint_dir}/{self._engine.application_id}"
        return folder and self._engine.storage.uri(folder)

    def show_profiles(self) -> NoReturn:
        """Not implemented."""
        raise NotImplementedError("spark.python.profile is not implemented; use cProfile in a task")

    def dump_profiles(self, path: str) -> NoReturn:
        """Not implemented."""
        self.show_profiles()


def _failure() -> str | None:
    """The exception that is ending the program, if one is."""
    is_interactive = hasattr(sys, "ps1")
    error = sys.exception() or (None if is_interactive else getattr(sys, "last_value", None))
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return None
    return f"{type(error).__name__}: {error}".encode(errors="backslashreplace").decode()


def _cancel_everything(number: int, frame: FrameType | None) -> None:
    """Ctrl-C ends other threads' jobs too."""
    if context := SparkContext._active_spark_context:
        context._engine.cancel_all("it was interrupted")
    signal.default_int_handler(number, frame)


def _replace_interrupt_handler(old: Any, new: Any) -> None:
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is old:
        signal.signal(signal.SIGINT, new)
