"""The exceptions of Firesteel's own, and PySpark's where a program would get those from Spark."""

import functools
import sys
from pickle import PicklingError
from types import FunctionType
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


class JobError(Exception):
    """A job failed or was cancelled. `except Py4JJavaError` catches it too."""

    @property
    def java_exception(self) -> "JobError":
        """For handlers that print what py4j would have given them."""
        return self


class NeedsJava(NotImplementedError, AttributeError):
    """Something was asked for that exists only in a JVM."""


def job_error(message: str) -> JobError:
    theirs = getattr(sys.modules.get("py4j.protocol"), "Py4JJavaError", JobError)
    return _also_a(theirs)(message)


@functools.cache
def _also_a(theirs: type[Exception]) -> type[JobError]:
    if theirs is JobError:
        return JobError
    plain = {"__init__": Exception.__init__, "__str__": Exception.__str__, "__module__": __name__}
    return type("JobError", (JobError, theirs), plain)


def hiding_engine_frames(cls: type[T]) -> type[T]:
    """Makes the traceback of a failed job end at the user's call of one of the class's methods."""

    def hide(method: FunctionType) -> Any:
        @functools.wraps(method)
        def without_engine_frames(*args: Any, **kwargs: Any) -> Any:
            try:
                return method(*args, **kwargs)
            except (JobError, PicklingError) as error:
                error.__traceback__ = None
                raise

        return without_engine_frames

    for name in dir(cls):
        method = next(vars(base)[name] for base in cls.__mro__ if name in vars(base))
        if isinstance(method, FunctionType) and not name.startswith("_"):
            setattr(cls, name, hide(method))
    return cls


def needs_java(what: str, alternative: str) -> NoReturn:
    raise NeedsJava(f"{what} needs Java classes, and Firesteel runs no JVM. Use {alternative}.")


def refuse_java_attribute(owner: object, name: str) -> NoReturn:
    """For `__getattr__`."""
    if name in ("_jvm", "_jsc", "_gateway", "_jrdd", "_jconf", "_jsparkSession"):
        alternative = "the Python API, SparkConf for settings, or a Python library for files"
        needs_java(f"`{name}`", alternative)
    raise AttributeError(f"{type(owner).__name__!r} object has no attribute {name!r}")


def pyspark_error(kind: str, message: str) -> Any:
    """PySpark's own subclass of a built-in exception, such as `PySparkValueError` for "Value"."""
    import pyspark.errors

    return getattr(pyspark.errors, f"PySpark{kind}Error")(message)


class DriverOnly:
    """Explains itself when a task's function refers to it."""

    _stays_in_the_driver: str

    def __reduce__(self) -> NoReturn:
        raise pyspark_error(
            "Runtime",
            f"a task refers to {self._stays_in_the_driver}, but only the driver can define RDDs "
            "and run jobs (SPARK-5063). Collect or broadcast the data first, or use a join.",
        )
