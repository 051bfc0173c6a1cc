"""Sends a partition through another program."""

import contextlib
import shlex
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any


def pipe(records: Iterator[Any], command: str, env: dict[str, str], check: bool) -> Iterator[str]:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(shlex.split(command), env=env, **pipes)
    assert process.stdin and process.stdout
    with ThreadPoolExecutor(1) as thread, process.stdout:
        feeding = thread.submit(_feed, records, process.stdin)
        try:
            yield from (line.removesuffix(b"\n").decode() for line in process.stdout)
            status = process.wait()
        finally:
            process.kill()
            process.wait()
    feeding.result()
    if check and status != 0:
        raise RuntimeError(f"Pipe function `{command}` exited with error code {status}.")


def _feed(records: Iterator[Any], stdin: IO[bytes]) -> None:
    # A program such as `head` stops reading, and its status says whether that is a failure.
    # The same error from whatever makes the records is a failure.
    try:
        for record in records:
            line = str(record).rstrip("\n").encode() + b"\n"
            try:
                stdin.write(line)
            except BrokenPipeError:
                return
    finally:
        with contextlib.suppress(BrokenPipeError):
            stdin.close()
