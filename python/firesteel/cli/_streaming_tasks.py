"""What the tasks of `firesteel streaming` do: run a command, and cut its lines into pairs."""

import contextlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any

from firesteel.cli._streaming_flags import Fields, Job, Splitting
from firesteel.files import SparkFiles

Pair = tuple[bytes, bytes]

_LINES_AT_ONCE = 1024
# A combiner is run on this much at a time, so that a mapper's output need not fit in memory.
_BYTES_TO_COMBINE = 32 << 20
_BYTES_OF_A_PAIR = 130
_COUNTER = re.compile(rb"reporter:counter:([^,]*),([^,]*),\s*(-?[0-9]+)\s*")
_NUMBER = re.compile(rb"\s*-?([0-9]+(\.[0-9]*)?|\.[0-9]+)")
_INVERTED = bytes(reversed(range(256)))


class CommandError(Exception):
    """A mapper, combiner or reducer could not be started, or failed."""


@dataclass(frozen=True)
class Tasks:
    job: Job
    counters: Any
    """An accumulator of a `Counter`."""

    def map(self, variables: dict[str, str], index: int, lines: Iterator[bytes]) -> Iterator[Pair]:
        job = self.job
        variables = variables | _task_variables(index, is_map=True)
        pairs = _split(self._run("mapper", job.mapper, variables, lines), job.map_output)
        if not (job.combiner and job.reducers):
            yield from pairs
            return
        while some := _some(pairs):
            some.sort(key=lambda pair: self.rank(pair[0]) if job.sort_fields else pair[0])
            sorted_lines = map(job.reduce_input_separator.join, some)
            combined = self._run("combiner", job.combiner, variables, sorted_lines)
            yield from _split(combined, job.map_output)

    def reduce(self, index: int, pairs: Iterator[Pair]) -> Iterator[Pair]:
        job = self.job
        if not job.reducer:
            return pairs
        lines = map(job.reduce_input_separator.join, pairs)
        printed = self._run("reducer", job.reducer, _task_variables(index, is_map=False), lines)
        return _split(printed, job.reduce_output)

    def place(self, key: bytes) -> int:
        return zlib.crc32(b"\0".join(self._part(key, each) for each in self.job.partition_fields))

    def rank(self, key: bytes) -> tuple[Any, ...]:
        """Ends in the whole key, so that equal keys stay together."""
        return *(_rank(self._part(key, each), each) for each in self.job.sort_fields), key

    def _part(self, key: bytes, fields: Fields) -> bytes:
        separator = self.job.key_separator
        return separator.join(key.split(separator)[fields.first - 1 : fields.last])

    def _run(
        self, role: str, command: list[str], variables: dict[str, str], lines: Iterable[bytes]
    ) -> Iterator[bytes]:
        environment = os.environ | self.job.environment | variables
        with self._working_folder() as folder, ThreadPoolExecutor(2) as threads:
            process = _start(role, command, folder, environment)
            assert process.stdin and process.stdout and process.stderr
            feeding = threads.submit(_feed, iter(lines), process.stdin)
            listening = threads.submit(_listen, process.stderr)
            try:
                with process.stdout:
                    for line in process.stdout:
                        yield line.removesuffix(b"\n").removesuffix(b"\r")
                status = process.wait()
            finally:
                process.kill()
                process.wait()
        feeding.result()
        counts, last_words = listening.result()
        if status != 0 and self.job.checks_status:
            ending = f"status {status}" if status > 0 else f"signal {-status}"
            raise CommandError(f"the {role} `{' '.join(command)}` ended with {ending}{last_words}")
        self.counters.add(counts)

    @contextlib.contextmanager
    def _working_folder(self) -> Iterator[str]:
        """One with links to the files that were sent, or the present one if there are none."""
        root = SparkFiles.getRootDirectory()
        sent = os.listdir(root) if os.path.isdir(root) else []
        if not sent:
            yield os.getcwd()
            return
        links = {name: name for name in sent}
        for path, _, alias in (file.partition("#") for file in self.job.files):
            links[alias or os.path.basename(path)] = os.path.basename(path)
        with tempfile.TemporaryDirectory(prefix="firesteel-streaming-") as folder:
            for link, name in links.items():
                os.symlink(os.path.join(root, name), os.path.join(folder, link))
            yield folder


def _task_variables(index: int, is_map: bool) -> dict[str, str]:
    return {"mapreduce_task_partition": str(index), "mapreduce_task_ismap": str(is_map).lower()}


def _start(
    role: str, command: list[str], folder: str, environment: dict[str, str]
) -> "subprocess.Popen[bytes]":
    program = command[0]
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    try:
        if os.path.isfile(beside := os.path.join(folder, program)):
            program = beside
            # As in Hadoop, a script that was sent need not have been executable. This is a copy.
            if folder != os.getcwd() and not os.path.isabs(command[0]):
                os.chmod(program, os.stat(program).st_mode | 0o100)
        return subprocess.Popen([program, *command[1:]], cwd=folder, env=environment, **pipes)
    except OSError as error:
        raise CommandError(
            f"cannot run the {role} {command[0]}: {error.strerror}\n"
            "hint: send a script with -file, and start it with a #! line or name its interpreter"
        ) from None


def _feed(lines: Iterator[bytes], stdin: IO[bytes]) -> None:
    # A program such as `head` stops reading, and its status says whether that is a failure.
    try:
        while some := list(itertools.islice(lines, _LINES_AT_ONCE)):
            try:
                stdin.write(b"\n".join([*some, b""]))
            except BrokenPipeError:
                return
    finally:
        with contextlib.suppress(BrokenPipeError):
            stdin.close()


def _listen(stderr: IO[bytes]) -> tuple[Counter[tuple[str, str]], str]:
    """Passes on what a command says, and gives its counters and its last lines."""
    counts: Counter[tuple[str, str]] = Counter()
    last: deque[str] = deque(maxlen=5)
    with stderr:
        for line in stderr:
            if match := _COUNTER.fullmatch(line):
                group, name = (part.decode(errors="replace") for part in match.groups()[:2])
                counts[group, name] += int(match[3])
            elif not line.startswith(b"reporter:status:"):
                last.append(line.decode(errors="replace").rstrip())
                print(last[-1], file=sys.stderr)
    return counts, "".join(f"\n  {line}" for line in last)


def _split(lines: Iterator[bytes], splitting: Splitting) -> Iterator[Pair]:
    """A line with too few separators is all key."""
    separator, fields = splitting.separator, splitting.fields
    if fields == 1:
        return (line.partition(separator)[::2] for line in lines)
    cut = (line.split(separator, fields) for line in lines)
    return ((separator.join(parts[:fields]), b"".join(parts[fields:])) for parts in cut)


def _some(pairs: Iterator[Pair]) -> list[Pair]:
    some, size = [], 0
    for pair in pairs:
        some.append(pair)
        size += len(pair[0]) + len(pair[1]) + _BYTES_OF_A_PAIR
        if size > _BYTES_TO_COMBINE:
            break
    return some


def _rank(part: bytes, fields: Fields) -> bytes | int | float:
    if not fields.numeric:
        return part.translate(_INVERTED) + b"\xff" if fields.reverse else part
    digits = match[0] if (match := _NUMBER.match(part)) else b"0"
    number = float(digits) if b"." in digits else int(digits)
    return -number if fields.reverse else number
