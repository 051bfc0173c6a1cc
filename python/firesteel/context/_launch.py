"""Starts the engine, and tells it how to start executors and workers."""

import os
import sys

import pyspark

from firesteel import _native
from firesteel._remote import PYTHON_VERSION, boot_command

_ENVIRONMENT_PREFIX = "spark.executorEnv."


def worker_interpreter(settings: dict[str, str]) -> str:
    return _chosen_interpreter(settings) or sys.executable


def _chosen_interpreter(settings: dict[str, str]) -> str | None:
    return settings.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON") or None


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

    home = os.path.dirname(pyspark.__path__[0])
    executor = boot_command(sys.executable, "executor", home)
    worker = boot_command(worker_interpreter(settings), "workers", home)
    elsewhere = ["-P", "-m", "firesteel._remote", "executor", PYTHON_VERSION]
    remote = _chosen_interpreter(settings), elsewhere
    engine = _native.Engine(settings, executor, worker, list(environment.items()), remote)
    return engine, environment
