"""Settings, and where their defaults come from."""

import os
import re
from collections.abc import Iterable
from typing import Any, Self, overload

from firesteel.errors import needs_java, pyspark_error

__all__ = ["SparkConf"]

# What `SparkContext.setSystemProperty` has set. Programs look at this one to see how they were run.
system_properties = {"SPARK_SUBMIT": "true"}


class SparkConf:
    """An application's settings. Every value is kept as text, and the setters can be chained.

    With `loadDefaults` it starts from `spark-defaults.conf` and the flags of `firesteel submit`.
    """

    def __init__(self, loadDefaults: bool = True, _jvm: Any = None, _jconf: Any = None) -> None:
        if _jconf is not None:
            needs_java("`_jconf`", "setAll")
        self._conf = defaults() if loadDefaults else {}

    def set(self, key: str, value: Any) -> Self:
        """Sets one key."""
        self._conf[key] = str(value)
        return self

    def setIfMissing(self, key: str, value: Any) -> Self:
        """Sets a key unless it is set."""
        return self if key in self._conf else self.set(key, value)

    def setMaster(self, value: str) -> Self:
        """Sets where tasks run, such as `local[4]`."""
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> Self:
        """Sets the application's name."""
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> Self:
        """Sets `spark.home`, which only the program itself can make use of."""
        return self.set("spark.home", value)

    def setExecutorEnv(
        self,
        key: str | None = None,
        value: str | None = None,
        pairs: Iterable[tuple[str, str]] | None = None,
    ) -> Self:
        """Sets one environment variable of workers, or several."""
        if (key is None) == (pairs is None):
            raise pyspark_error("Runtime", "pass either a key and a value, or a list of pairs")
        chosen = [(key, value)] if pairs is None else pairs
        return self.setAll((f"spark.executorEnv.{name}", text) for name, text in chosen)

    def setAll(self, pairs: Iterable[tuple[str, Any]]) -> Self:
        """Sets several keys."""
        for key, value in pairs:
            self.set(key, value)
        return self

    @overload
    def get(self, key: str, defaultValue: None = None) -> str | None: ...
    @overload
    def get(self, key: str, defaultValue: str) -> str: ...
    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        """The value of a key, or else `defaultValue`."""
        return self._conf.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        """Every key that is set, with its value."""
        return list(self._conf.items())

    def contains(self, key: str) -> bool:
        """Whether the key is set."""
        return key in self._conf

    def toDebugString(self) -> str:
        """A line for each setting, with secrets hidden."""
        from firesteel._native import Engine

        return "\n".join(f"{k}={Engine.redacted(k, v)}" for k, v in sorted(self._conf.items()))


def defaults() -> dict[str, str]:
    # `firesteel submit` has read the file already, or been told to read another.
    settings = {} if "FIRESTEEL_SUBMITTED" in os.environ else spark_defaults()
    settings |= from_environment()
    return settings | {k: v for k, v in system_properties.items() if k.startswith("spark.")}


def from_environment() -> dict[str, str]:
    settings = {}
    for line in filter(str.strip, os.environ.get("FIRESTEEL_CONF", "").split("\n")):
        key, equals, value = line.partition("=")
        if not equals:
            raise ValueError(f"FIRESTEEL_CONF: {line!r} is not key=value")
        settings[key.strip()] = value.strip()
    master = os.environ.get("FIRESTEEL_MASTER")
    return settings | ({"spark.master": master} if master else {})


def spark_defaults() -> dict[str, str]:
    home = os.environ.get("SPARK_HOME")
    folder = os.environ.get("SPARK_CONF_DIR") or (home and os.path.join(home, "conf"))
    path = os.path.join(folder, "spark-defaults.conf") if folder else ""
    return read_properties(path) if os.path.isfile(path) else {}


def read_properties(path: str) -> dict[str, str]:
    """The `spark.*` keys of a Java properties file."""
    with open(path, encoding="utf-8-sig") as file:
        text = re.sub(r"(?m)^[ \t]*[#!].*", "", file.read())
    lines = re.sub(r"(?<!\\)\\\n[ \t]*", "", text)
    entries = re.findall(r"(?m)^[ \t]*(spark\.[^\s=:]+)[ \t]*[=:]?(.*)", lines)
    return {
        key: re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescape, value.strip()) for key, value in entries
    }


def _unescape(escape: re.Match[str]) -> str:
    letters = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else letters.get(escape[1], escape[1])
