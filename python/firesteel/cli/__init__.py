"""The `firesteel` command. It turns flags into settings, and then becomes the program."""

import argparse
import os
import shlex
import sys
from typing import NoReturn

from firesteel.cli import _daemons, _flags, _streaming_flags, _submit
from firesteel.errors import JobError


def main() -> NoReturn:
    parser = argparse.ArgumentParser(prog="firesteel", allow_abbrev=False)
    parser.add_argument("--version", action=_flags.ShowVersion, nargs=0)
    commands = parser.add_subparsers(dest="command", required=True)
    submit = commands.add_parser(
        "submit", help="run a PySpark program or a Rust binary", allow_abbrev=False
    )
    shell = commands.add_parser(
        "shell", help="start a Python prompt with `spark` and `sc`", allow_abbrev=False
    )
    sql = commands.add_parser("sql", help="run SQL, or start a prompt for it", allow_abbrev=False)
    script = sql.add_mutually_exclusive_group()
    script.add_argument("-e", default="", metavar="SQL", help="statements to run")
    script.add_argument("-f", default="", metavar="FILE", help="a file of statements to run")
    server = commands.add_parser("server", help="serve Spark Connect clients", allow_abbrev=False)
    server.add_argument("--host", default="localhost", help="the address to listen on")
    server.add_argument("--port", type=int, default=15002, help="0 picks a free one")
    streaming = commands.add_parser(
        "streaming", help="run Hadoop Streaming's mapper and reducer commands", allow_abbrev=False
    )
    _streaming_flags.add_to(streaming)
    for command in (submit, shell, sql, server, streaming):
        _flags.add_to(command)
    submit.add_argument("program", help="a Python file, or a binary built with the firesteel crate")
    submit.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the program")
    check = commands.add_parser(
        "check", help="list what programs use that Firesteel lacks", allow_abbrev=False
    )
    check.add_argument(
        "paths", nargs="+", metavar="PATH", help="a Python file, or a folder of them"
    )
    for name, purpose in _daemons.COMMANDS.items():
        commands.add_parser(name, help=purpose)
    try:
        if sys.argv[1:] and sys.argv[1] in _daemons.COMMANDS:
            _daemons.run(sys.argv[1], sys.argv[2:])
        options = parser.parse_args()
        if options.command == "submit":
            _submit.run(options)
        if options.command == "check":
            from firesteel.cli import _check

            sys.exit(_check.run(options.paths))
        if options.command == "sql":
            _run_module(options, "_prompt", options.e, options.f)
        if options.command == "server":
            _run_module(options, "_server", options.host, str(options.port))
        if options.command == "streaming":
            _run_module(options, "_streaming", *options.hadoop)
        _shell(options)
    except (OSError, ValueError, JobError) as error:
        sys.exit(f"firesteel: {error}")


def _run_module(options: argparse.Namespace, name: str, *arguments: str) -> NoReturn:
    environment = _flags.environment(options, f"firesteel {options.command}", True)
    command = [sys.executable, "-P", "-m", f"firesteel.cli.{name}", *arguments]
    os.execve(command[0], command, environment)


def _shell(options: argparse.Namespace) -> NoReturn:
    environment = _flags.environment(options, "PySparkShell", True)
    environment["FIRESTEEL_OWN_STARTUP"] = environment.get("PYTHONSTARTUP", "")
    environment["PYTHONSTARTUP"] = os.path.join(os.path.dirname(__file__), "_startup.py")
    command = [sys.executable, "-i", "-q"]
    if other := environment.get("PYSPARK_DRIVER_PYTHON"):
        command = [other, *shlex.split(environment.get("PYSPARK_DRIVER_PYTHON_OPTS", ""))]
    os.execvpe(command[0], command, environment)
