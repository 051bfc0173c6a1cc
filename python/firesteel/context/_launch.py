"""Starts the engine, and tells it how to start executors and workers."""

import os
import sys

import pyspark

from firesteel import _native

_BOOT = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_boot.py")
_ENVIRONMENT_PREFIX = "spark.executorEnv."
PYTHON_VERSION = ".".join(map(str, sys.version_info[:2]))


def worker_interpreter(settings: dict[str, str]) -> str:
    chosen = settings.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON")
    return chosen or sys.executable


def start_engine(settings: dict[str, str]) -> tuple[_native.Engine, dict[str, str]]:
    """Also gives the variables that workers get on top of the driver's."""
    if unknown := _native.Engine.unknown_keys(settings):
        print(f"firesteel: these settings have no effect: {', '.join(unknown)}", file=sys.stderr)
    environment = {
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", settings.get("spark.task.cpus", "1")),
        "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", ""),
    }
    for key, value in settings.items():
        if key.startswith(_ENVIRONMENT_PREFIX):
            environment[key.removeprefix(_ENVIRONMENT_PREFIX)] = value
    # Equal keys meet only if every worker hashes text alike.
    if not environment["PYTHONHASHSEED"].isdigit():
        environment["PYTHONHASHSEED"] = "0"

    arguments = [PYTHON_VERSION, os.path.dirname(pyspark.__path__[0])]
    # Python 3.11 hashes None by its address, which must be mended before anything else runs.
    flags = ["-S"] if PYTHON_VERSION == "3.11" else []
    executor = [sys.executable, "-S", _BOOT, "executor", *arguments]
    worker = [worker_interpreter(settings), *flags, _BOOT, "workers", *arguments]
    return _native.Engine(settings, executor, worker, list(environment.items())), environment
