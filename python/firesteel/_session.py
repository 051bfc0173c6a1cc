"""`SparkSession` as the way to a `SparkContext`. Its DataFrames and SQL refuse by name."""

import os
from typing import Any

from firesteel.conf import SparkConf
from firesteel.errors import refuse_java_attribute

_SUPPORTED = {
    "builder",
    "Builder",
    "sparkContext",
    "version",
    "conf",
    "stop",
    "active",
    "getActiveSession",
}


class _Settings:
    """`spark.conf`: the context's settings, and what the program has set since."""

    def __init__(self, settings: dict[str, str]) -> None:
        self.getAll = settings

    def get(self, key: str, *default: Any, **named: Any) -> Any:
        for value in (*default, *named.values()):
            return self.getAll.get(key, value)
        return self.getAll[key]

    def set(self, key: str, value: Any) -> None:
        self.getAll[key] = str(value).lower() if isinstance(value, bool) else str(value)

    def unset(self, key: str) -> None:
        self.getAll.pop(key, None)


def adapt(base: Any) -> None:
    """Has the builder start Firesteel unless it was given a Spark Connect server."""
    connect = base.Builder.getOrCreate

    class SparkSession(base):  # type: ignore[misc]
        def __init__(self, sparkContext: Any) -> None:
            self._sc, self._settings = (
                sparkContext,
                _Settings(dict(sparkContext.getConf().getAll())),
            )
            base._instantiatedSession = base._activeSession = self

        sparkContext = property(lambda self: self._sc)
        version = property(lambda self: self._sc.version)
        conf = property(lambda self: self._settings)

        def stop(self) -> None:
            self._sc.stop()

        def _repr_html_(self) -> str:
            return str(self._sc._repr_html_())

        def __getattribute__(self, name: str) -> Any:
            if name.startswith("_") or name in _SUPPORTED:
                return super().__getattribute__(name)
            if not hasattr(base, name):
                raise AttributeError(name)
            raise NotImplementedError(
                f"SparkSession.{name}: DataFrames and SQL are not implemented. "
                "RDDs are, through spark.sparkContext."
            )

        __getattr__ = refuse_java_attribute

    def running() -> Any:
        session = base._instantiatedSession
        return session if session and not session._sc._is_stopped else None

    def get_or_create(builder: Any) -> Any:
        from firesteel.context import SparkContext

        if "spark.remote" in builder._options or "SPARK_REMOTE" in os.environ:
            return connect(builder)
        options = builder._options.items()
        session = running() or SparkSession(SparkContext.getOrCreate(SparkConf().setAll(options)))
        session.conf.getAll.update(options)
        return session

    def or_else(remote: Any) -> Any:
        return staticmethod(
            lambda: running() or (remote() if "SPARK_CONNECT_MODE_ENABLED" in os.environ else None)
        )

    def new(cls: Any, *_: Any, **__: Any) -> Any:
        return object.__new__(SparkSession if cls is base else cls)

    base.Builder.getOrCreate = get_or_create
    base.getActiveSession = or_else(base.getActiveSession)
    base.active = or_else(base.active)
    base.__new__ = staticmethod(new)
