"""What a worker, a pod or a YARN container runs, with whichever Python is installed there.

python -P -m firesteel._remote executor DRIVER_VERSION
python -P -m firesteel._remote binary DIGEST
python -P -m firesteel._remote errand
"""

import importlib.util
import os
import sys

# Keeps the native module from taking the process over as it is loaded.
_STARTS_ITSELF = "FIRESTEEL_EXECUTOR_STARTS_ITSELF"
PYTHON_VERSION = ".".join(map(str, sys.version_info[:2]))


def boot_command(interpreter: str, role: str, pyspark_home: str) -> list[str]:
    """Runs `_boot.py` as an `executor`, or as the parent of its `workers`."""
    # Python 3.11 hashes None by its address, which must be mended before anything else runs.
    flags = ["-S"] if role == "executor" or PYTHON_VERSION == "3.11" else []
    boot = os.path.join(os.path.dirname(__file__), "_boot.py")
    return [interpreter, *flags, boot, role, PYTHON_VERSION, pyspark_home]


def main(task: str, detail: str = "", *rest: str) -> None:
    if task == "executor" and detail != PYTHON_VERSION:
        sys.exit(
            f"firesteel: {sys.executable} is Python {PYTHON_VERSION}, the driver's is {detail}\n"
            f"hint: name a Python {detail} that has Firesteel in spark.pyspark.python"
        )
    os.environ[_STARTS_ITSELF] = "1"
    from firesteel import _native

    del os.environ[_STARTS_ITSELF]
    if task == "binary":
        try:
            binary = _native.fetch_binary(detail)
            os.execv(binary, [binary, *rest])
        except OSError as error:
            sys.exit(f"firesteel: cannot run the driver's binary: {error}")
    pyspark = importlib.util.find_spec("pyspark")
    if not (pyspark and pyspark.submodule_search_locations):
        sys.exit(f"firesteel: {sys.executable} lacks pyspark-client\nhint: install it there")
    home = os.path.dirname(pyspark.submodule_search_locations[0])
    _native.serve_as_executor(boot_command(sys.executable, "workers", home))
    sys.exit("firesteel: no driver started this process")


if __name__ == "__main__":
    main(*sys.argv[1:])
