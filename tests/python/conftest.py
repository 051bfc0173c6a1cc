import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from pyspark import SparkConf, SparkContext

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
FIRESTEEL = str(Path(sys.executable).with_name("firesteel"))
MASTERS = ["local[2]", "local-cluster[2,1,1024]"]

# A shell's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture
def start():
    """Starts a context, with settings whose dots are written as underscores."""
    started = []

    def start(master="local[2]", **settings):
        pairs = [("spark." + key.replace("_", "."), value) for key, value in settings.items()]
        started.append(SparkContext(master, conf=SparkConf().setAll(pairs)))
        return started[-1]

    yield start
    for context in started:
        context.stop()


@pytest.fixture(params=MASTERS)
def sc(request, start):
    return start(request.param)


@pytest.fixture
def full_pyspark():
    """The `pyspark` folder of a full installation, which `scripts/test` provides."""
    return Path(os.environ["FULL_PYSPARK"])


@pytest.fixture
def run(tmp_path):
    """Runs a program from a folder of its own, with `firesteel submit` unless told otherwise."""

    def run(source, *flags, command=(FIRESTEEL, "submit"), status=0, **variables):
        script = tmp_path / "app.py"
        script.write_text(textwrap.dedent(source))
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        arguments = [*command, *map(str, flags), script]
        done = subprocess.run(
            arguments, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
