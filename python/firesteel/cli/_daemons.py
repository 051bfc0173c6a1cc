"""`firesteel worker` and `firesteel history`, which are those of the Rust command."""

import argparse
import signal
import sys
from typing import NoReturn

from firesteel import _native
from firesteel.cli import _flags

COMMANDS = {"worker": "offer this machine to drivers", "history": "show applications' event logs"}


def run(command: str, arguments: list[str]) -> NoReturn:
    settings: dict[str, str] = {}
    if command == "history":
        # A folder on an object store needs the settings that the application was given.
        parser = argparse.ArgumentParser("firesteel history", add_help=False, allow_abbrev=False)
        _flags.add_to(parser)
        options, arguments = parser.parse_known_args(arguments)
        settings = _flags.settings(options, "history", False)
    # The server handles it, and Python would raise it again afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.run_command([command, *arguments], sys.executable, settings))
