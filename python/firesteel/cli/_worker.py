"""`firesteel worker`: offers this machine to drivers until it is told to stop."""

import argparse
import contextlib
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from firesteel import _native


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--secret-file", metavar="FILE", help="the secret that drivers must have")
    add("--host", help="the address to listen on: all with a secret, else loopback")
    add("--port", type=_within(0, 65535), default=7078, help="0 picks a free one")
    add("--cores", type=_within(1, 4096), help="the cores to offer: all")
    add("--memory", help="the memory to offer, such as 60g: seven eighths of the machine's")
    add("--work-dir", metavar="FOLDER", help="for programs, scratch files and logs: ~/.firesteel")
    parser.set_defaults(python=sys.executable)


def run(options: argparse.Namespace) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.closing(_native.Worker(options)) as worker:
        print(worker, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            signal.pause()
    sys.exit(0)


def _within(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"it must be from {least} to {most}")
        return int(text)

    return number
