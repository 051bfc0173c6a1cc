"""The exceptions of Firesteel's own, and PySpark's where a program would get those from Spark."""

import functools
import sys
from pickle import PicklingError
from types import FunctionType
from typing import Any, NoReturn, TypeVar

__all__ = ["JobError", "NeedsJava"]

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
    """Also of each class that Spark could raise here, and that the program has imported."""
    is_from_a_task = message.startswith("Traceback")
    return _error(message, _imported("pyspark.errors", "PythonException") if is_from_a_task else [])


def illegal_argument(message: str) -> JobError:
    return _error(message, [*_imported("pyspark.errors", "IllegalArgumentException"), ValueError])


def _imported(module: str, name: str) -> list[type]:
    return list(filter(None, [getattr(sys.modules.get(module), name, None)]))


def _error(message: str, classes: list[type]) -> JobError:
    classes = [*classes, *_imported("py4j.protocol", "Py4JJavaError")]
    return _also(*(each for each in classes if each is not JobError))(message)


@functools.cache
def _also(*classes: type) -> type[JobError]:
    members = {
        "__init__": Exception.__init__,
        "__str__": Exception.__str__,
        "__reduce__": lambda self: (JobError, self.args),
        "__module__": __name__,
        # What the methods of PySpark's exceptions read.
        "_message": property(str),
        "_errorClass": None,
        "_messageParameters": None,
        "_contexts": (),
    }
    return type("JobError", (JobError, *classes), members) if classes else JobError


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


def java_stand_in(name: str) -> type:
    """For one of py4j's classes or functions: it can be imported, but not called."""
    if name.startswith("__"):
        raise AttributeError(name)
    return type(name, (), {"__new__": lambda *_, **__: needs_java(f"py4j's {name}", "the RDD API")})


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
