"""`firesteel submit`: becomes the program, or hands it to a cluster."""

import argparse
import os
import sys
from typing import NoReturn

from firesteel import _native
from firesteel._shipping import is_remote, local_path
from firesteel.cli import _flags

IN_CLUSTER = "FIRESTEEL_IN_CLUSTER"


def run(options: argparse.Namespace) -> NoReturn:
    program = options.program
    if program.endswith(".jar"):
        raise ValueError(f"{program} needs a JVM; submit a Python file or a Rust binary")
    is_python = program.endswith((".py", ".pyz", ".zip"))
    if not (is_remote(program) or program.startswith("local:")):
        program = program.removeprefix("file://")
        _check_exists(program)
        is_python = is_python or not os.access(program, os.X_OK)
    settings = _flags.settings(options, os.path.basename(program), is_python)
    if settings.get("spark.submit.deployMode") == "cluster" and IN_CLUSTER not in os.environ:
        from firesteel.cli import _deploy

        _deploy.run(settings, program, options.arguments, is_python)
    modules = settings.get("spark.submit.pyFiles", "")
    if is_remote(program) or any(map(is_remote, modules.split(","))):
        _run_copies(settings, program, options.arguments, is_python)
    command = _command(program, options.arguments, is_python)
    os.execve(command[0], command, _flags.environment_for(settings))


def _check_exists(program: str) -> None:
    if not os.path.exists(program):
        raise ValueError(f"{program}: there is no such program")


def _command(program: str, arguments: list[str], is_python: bool) -> list[str]:
    if program.startswith("local:"):
        _check_exists(program := local_path(program))
    start = [sys.executable, "--", program] if is_python else [os.path.abspath(program)]
    return [*start, *arguments]


def _run_copies(
    settings: dict[str, str], program: str, arguments: list[str], is_python: bool
) -> NoReturn:
    """This process stays, to remove the copies."""
    import signal
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory(prefix="firesteel-") as folder:

        def fetch(path: str) -> str:
            if not is_remote(path):
                return path
            copy = os.path.join(folder, os.path.basename(path))
            _native.Storage(settings).download(path, copy)
            os.chmod(copy, 0o700)
            return copy

        if modules := settings.get("spark.submit.pyFiles"):
            settings["spark.submit.pyFiles"] = ",".join(
                fetch(m.strip()) for m in modules.split(",")
            )
        command = _command(fetch(program), arguments, is_python)
        child = subprocess.Popen(command, env=_flags.environment_for(settings))
        # Ctrl-C reaches the child by itself.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        status = child.wait()
    sys.exit(status if status >= 0 else 128 - status)
