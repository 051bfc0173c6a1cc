"""`firesteel server` beyond loopback, and with clients that die or differ."""

import contextlib
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import pytest
from conftest import FIRESTEEL

SESSION = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.create()\n"


@contextlib.contextmanager
def server(home, *flags):
    """Its address, and its process."""
    command = [FIRESTEEL, "server", "--port", "0", "--master", "local[1]", *flags]
    variables = os.environ | {"HOME": str(home)}
    with subprocess.Popen(
        command, cwd=home, env=variables, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().split()[-1], process
        finally:
            process.kill()


@contextlib.contextmanager
def client(address, source, **variables):
    """A program in which Firesteel has no part. It is killed at the end."""
    variables = os.environ | {"FIRESTEEL_PYSPARK": "0", "SPARK_REMOTE": address} | variables
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        print(SESSION + textwrap.dedent(source), file=script, flush=True)
        command = [sys.executable, "-u", script.name]
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()


def output(address, source, **variables):
    with client(address, source, **variables) as process:
        return process.communicate(timeout=60)[0]


def test_beyond_loopback_it_speaks_only_tls(tmp_path):
    with server(tmp_path, "--host=0.0.0.0", "--conf=spark.driver.host=localhost") as (address, _):
        [certificate] = tmp_path.glob(".firesteel/certificates/*.crt")
        trust = {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(certificate)}
        assert output(address, "print(spark.range(3).count())", **trust) == "3\n"
        in_clear_text = """
            spark.client.set_retry_policies([])
            try:
                spark.range(3).count()
            except Exception as error:
                print("UNAVAILABLE" in str(error))
        """
        assert output(address.replace(";use_ssl=true", ""), in_clear_text) == "True\n"


def test_a_function_from_another_python_is_refused(tmp_path):
    source = """
        from pyspark.sql import functions as F
        column = F.udf(lambda id: id)("id")
        column._expr._function._python_ver = "3.7"
        try:
            spark.range(1).select(column).collect()
        except Exception as error:
            print(error.getCondition(), "Python 3.7" in str(error))
    """
    with server(tmp_path, "--host=127.0.0.1") as (address, _):
        assert output(address, source) == "PYTHON_VERSION_MISMATCH True\n"


def test_a_killed_clients_query_makes_way_for_others(tmp_path):
    endless = """
        import threading
        threading.Timer(1, print, ["running"]).start()
        spark.range(0, 10**15, 1, 1).selectExpr("max(id)").collect()
    """
    with server(tmp_path) as (address, _):
        with client(address, endless) as first:
            assert first.stdout.readline() == "running\n"
        assert output(address, "print(spark.range(3).count())") == "3\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_killed_readers_results_are_freed_and_a_slow_readers_are_not(tmp_path):
    reader = """
        import time
        rows = spark.range(0, 300_000, 1, 1).selectExpr("repeat('x', 1000 + int(id % 2))")
        rows = rows.toLocalIterator()
        next(rows)
        print("reading")
        time.sleep(600)
    """
    slow_reader = """
        import time
        rows = spark.range(0, 200_000, 1, 1).toLocalIterator()
        next(rows)
        print("reading")
        time.sleep(7)
        print(1 + sum(1 for _ in rows))
    """
    with server(tmp_path) as (address, process), client(address, slow_reader) as slow:

        def resident_mib():
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            return pages * os.sysconf("SC_PAGE_SIZE") >> 20

        assert slow.stdout.readline() == "reading\n"
        with client(address, reader) as killed:
            assert killed.stdout.readline() == "reading\n"
            while_reading = resident_mib()
        deadline = time.monotonic() + 30
        while resident_mib() > while_reading - 200:
            assert time.monotonic() < deadline, "the results are still held"
            time.sleep(0.2)
        assert slow.stdout.readline() == "200000\n"
