"""Cluster mode: sends a program and its files to Kubernetes or YARN, and follows it there."""

import os
import sys
import time
import uuid
from typing import NoReturn

from firesteel import _native
from firesteel._shipping import is_remote, local_path
from firesteel.cli import _flags
from firesteel.cli._submit import IN_CLUSTER

# What a Secret can carry, less room for the settings.
_MOST_BYTES_IN_A_SECRET = 900 * 1024
_FILE_KEYS = (
    "spark.files",
    "spark.archives",
    "spark.submit.pyFiles",
    "spark.scheduler.allocation.file",
    "spark.hadoop.net.topology.table.file.name",
    "spark.kubernetes.executor.podTemplateFile",
)
_PASSED_ON = (
    "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION AWS_DEFAULT_REGION "
    "AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 PYSPARK_PYTHON"
)


class _Luggage:
    """The files that go with a driver."""

    def __init__(self, settings: dict[str, str], is_yarn: bool) -> None:
        self.files: dict[str, str] = {}
        self.uploads: str | None = None
        self._settings, self._is_yarn = settings, is_yarn
        self._storage, self._room = _native.Storage(settings), _MOST_BYTES_IN_A_SECRET

    def pack(self, path: str) -> str:
        """Gives what the driver will know the file as."""
        if path.startswith("local:") or (is_remote(path) and not self._is_yarn):
            return path
        source, mark, alias = (path, "", "") if os.path.exists(path) else path.partition("#")
        source = source if is_remote(source) else local_path(source)
        name = os.path.basename(source)
        if not (is_remote(source) or os.path.isfile(source)):
            raise ValueError(f"{source} is not a file, so it cannot be sent to the cluster")
        if not self._is_yarn and os.path.getsize(source) > self._room:
            return self._upload(source, name) + mark + alias
        if self.files.setdefault(name, source) != source:
            raise ValueError(f"{source} and {self.files[name]} have the same name; rename one")
        self._room -= 0 if self._is_yarn else os.path.getsize(source)
        return f"./{name}{mark}{alias}"

    def discard(self) -> None:
        if self.uploads:
            self._storage.remove(self.uploads)

    def _upload(self, source: str, name: str) -> str:
        folder = self._settings.get("spark.kubernetes.file.upload.path", "")
        if not is_remote(folder):
            raise ValueError(
                f"{source} is too large to go with the pod\n"
                "hint: set spark.kubernetes.file.upload.path to a folder on HDFS or an object "
                "store, or put the file in the image and name it with local://"
            )
        self.uploads = self.uploads or f"{folder.rstrip('/')}/firesteel-{uuid.uuid4().hex}"
        self._storage.upload(source, f"{self.uploads}/{name}")
        return f"{self.uploads}/{name}"


def run(settings: dict[str, str], program: str, arguments: list[str], is_python: bool) -> NoReturn:
    is_yarn = settings.get("spark.master") == "yarn"
    luggage = _Luggage(settings, is_yarn)
    waits = f"spark.{'yarn.submit' if is_yarn else 'kubernetes.submission'}.waitAppCompletion"
    try:
        driver = _submit(settings, luggage, luggage.pack(program), arguments, is_python)
        while not driver.poll():
            if settings.get(waits, "true").lower() == "false":
                sys.exit(0)
            time.sleep(0.5)
    except KeyboardInterrupt:
        sys.exit("firesteel: the driver goes on in the cluster; stop it there")
    except Exception:
        luggage.discard()
        raise
    luggage.discard()
    sys.exit(0)


def _submit(
    settings: dict[str, str], luggage: _Luggage, program: str, arguments: list[str], is_python: bool
) -> _native.Submitted:
    is_yarn = settings.get("spark.master") == "yarn"
    inner = {key: value for key, value in settings.items() if not _is_the_submitters(key)}
    for key in filter(settings.get, _FILE_KEYS):
        inner[key] = ",".join(luggage.pack(path.strip()) for path in settings[key].split(","))
    variables = {name: os.environ[name] for name in _PASSED_ON.split() if name in os.environ}
    prefix = "spark.yarn.appMasterEnv." if is_yarn else "spark.kubernetes.driverEnv."
    variables |= {k.removeprefix(prefix): v for k, v in settings.items() if k.startswith(prefix)}

    if is_python or is_remote(program):
        python = settings.get("spark.pyspark.python") or variables.get("PYSPARK_PYTHON", "python3")
        command = [python, "-P", "-m", "firesteel", "submit", program]
        role_command = [python, "-P", "-m", "firesteel._remote", "errand"]
    else:
        is_in_image = program.startswith("local:")
        command = role_command = [local_path(program) if is_in_image else program]
        if is_in_image and not is_yarn:
            inner.setdefault("spark.firesteel.kubernetes.program", command[0])
    variables |= {**_flags.as_variables(inner), IN_CLUSTER: "1"}
    commands = [*command, *arguments], role_command
    return _native.Submitted(settings, commands, luggage.files, variables, is_python)


def _is_the_submitters(key: str) -> bool:
    """The driver reaches the API server as its pod's service account."""
    is_credential = key.startswith("spark.kubernetes.authenticate.") and key.endswith("File")
    return is_credential or key == "spark.kubernetes.context"
