"""`firesteel history`: serves the UI's pages from event logs until it is told to stop."""

import argparse
import contextlib
import signal
import sys
from typing import NoReturn

from firesteel import _native
from firesteel.cli import _flags


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", help="a folder of event logs, on any file system")
    parser.add_argument("--host", help="the address to listen on; beyond loopback needs a token")
    parser.add_argument("--port", default="18080", help="0 picks a free one")
    _flags.add_to(parser)


def run(options: argparse.Namespace) -> NoReturn:
    settings = _flags.settings(options, "history", False) | {"spark.ui.port": options.port}
    if options.host:
        settings["spark.firesteel.ui.bindAddress"] = options.host
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    history = _native.History(settings, options.folder)
    with contextlib.suppress(KeyboardInterrupt):
        print(f"The history of {options.folder} is at {history.url}", flush=True)
        signal.pause()
    sys.exit(0)
