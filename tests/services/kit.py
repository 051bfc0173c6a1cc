"""What the tests of real services share."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

HERE = Path(__file__).parent
PROJECT = HERE.parent.parent
FIRESTEEL = [sys.executable, "-m", "firesteel"]
TRIAL = os.environ["FIRESTEEL_TRIAL"]
PROGRAMS = {
    "rust": [TRIAL, "answer"],
    "rdd": [HERE / "programs/rdd.py"],
    "frames": [HERE / "programs/frames.py"],
}
ELASTIC = {
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.maxExecutors": 3,
    "spark.dynamicAllocation.executorIdleTimeout": "1s",
    "spark.dynamicAllocation.schedulerBacklogTimeout": "200ms",
}
# No credentials, proxy or cluster of this machine's own may reach a program.
CLEAN = {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true", "LANG": "C.UTF-8"}


def script(name, *arguments, **options):
    command = [HERE / "scripts" / f"{name}.sh", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the wait timed out"
        time.sleep(0.1)
    return found


class Place:
    """Somewhere to submit from: how to get there, and the settings and variables for it."""

    def __init__(self, prefix=(), settings=None, variables=None):
        self.prefix, self.settings, self.variables = prefix, settings or {}, variables or {}

    def having(self, settings=None, **variables):
        return Place(self.prefix, self.settings | (settings or {}), self.variables | variables)

    def start(self, *program):
        return Run(self, program)

    def answer(self, *program):
        with self.start(*program) as run:
            return run.answer()

    def refusal(self, *program):
        with self.start(*program or [TRIAL, "answer", 0]) as run:
            assert run.wait() != 0
            until(lambda: not run.executors())
            return run.errors()


class Run:
    """One `firesteel submit`. Its executors carry a mark, by which they are found."""

    def __init__(self, place, program):
        self.mark = uuid.uuid4().hex
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        settings = place.settings | {"spark.executorEnv.TRIAL": self.mark}
        flags = [f"--conf={key}={value}" for key, value in settings.items() if value is not None]
        variables = CLEAN | {"HOME": self._folder.name} | place.variables
        # After the prefix, which may set variables of its own.
        own = [f"{key}={value}" for key, value in variables.items() if value is not None]
        command = [*place.prefix, "env", "-i", *own, *FIRESTEEL, "submit", *flags, *program]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.errors())
        self._folder.cleanup()

    def errors(self):
        return self._err.read_text()

    def wait(self):
        return self.process.wait(180)

    def answer(self):
        assert self.wait() == 0, self.errors()
        return json.loads(self._out.read_text())

    def until_it_says(self, words):
        until(lambda: words in self.errors() or self.process.poll() is not None, 120)
        assert words in self.errors()

    def executors(self):
        """The host of each one that is serving, by its process id on this machine."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                lines = (process / "environ").read_text(errors="replace").split("\0")
                if f"TRIAL={self.mark}" not in lines:
                    continue
                threads = [name.read_text() for name in process.glob("task/*/comm")]
                if "firesteel-beat\n" in threads:
                    host = [line for line in lines if line.startswith("FIRESTEEL_HOST=")]
                    found[int(process.name)] = host[0].partition("=")[2] if host else "localhost"
        return found

    def kill_an_executor(self):
        os.kill(victim := min(self.executors()), signal.SIGKILL)
        return victim


LOCAL = Place(settings={"spark.master": "local[2]"})


@functools.cache
def local_answer(name):
    return LOCAL.answer(*PROGRAMS[name], 0)


@functools.cache
def local_storage_answer():
    with tempfile.TemporaryDirectory() as folder:
        return LOCAL.answer(HERE / "programs/storage.py", folder)


def check_answer_with_a_kill(place, name):
    with place.start(*PROGRAMS[name], 1.5) as run:
        run.until_it_says("under way")
        time.sleep(0.7)
        before = run.executors()
        run.kill_an_executor()
        until(lambda: set(run.executors()) - set(before))
        assert run.answer() == local_answer(name)
        assert "signal 9" in run.errors() or "status 137" in run.errors()
        until(lambda: not run.executors())
