"""Tasks that catch errors, start threads or fork neither hang nor lose records."""

import multiprocessing
import os
import socket
import threading
import time

import pytest
from pyspark import BarrierTaskContext, SparkFiles
from pyspark.errors import IllegalArgumentException, PythonException

from firesteel import JobError


def counter_that_skips_errors():
    def count(records):
        seen = 0
        while True:
            try:
                next(records)
                seen += 1
            except StopIteration:
                return [seen]
            except Exception:
                continue

    return count


def slow_long_lines(sc, count):
    return sc.range(count, numSlices=2).map(lambda n: (time.sleep(0.05), str(n) * 300_000)[1])


def test_skipping_an_engine_error_fails_the_task(start):
    broken = start().range(4, numSlices=2).map(lambda n: 1 // n).coalesce(1)
    with pytest.raises(JobError, match="ZeroDivisionError"):
        broken.mapPartitions(counter_that_skips_errors()).collect()


def test_a_task_that_skips_errors_can_be_cancelled(start):
    sc = start("local[1]")
    lines = sc.range(200, numSlices=1).map(lambda n: str(n) * 300_000).cache()
    slow = lines.map(lambda line: time.sleep(0.1))
    threading.Timer(1, sc.cancelAllJobs).start()
    with pytest.raises(JobError, match="cancelled"):
        slow.mapPartitions(counter_that_skips_errors()).collect()
    assert sc.range(3).count() == 3


def test_a_broken_pipe_above_pipe_fails_the_job(start):
    def fetch(n):
        if n == 5:
            raise BrokenPipeError("the database has gone")
        return n

    with pytest.raises(JobError, match="the database has gone"):
        start().range(10, numSlices=1).map(fetch).pipe("cat").collect()


def test_stopping_early_below_pipe_is_no_failure(start):
    lines = start().range(40, numSlices=2).map(lambda n: str(n % 10) * 300_000).cache()
    few = lines.filter(lambda line: time.sleep(0.05) or line[0] == "0")
    assert few.pipe("cat").coalesce(1).take(1) == ["0" * 300_000]


def test_two_threads_of_a_task_read_one_uncomputed_block(start):
    lines = slow_long_lines(start(), 8).cache().coalesce(1)
    assert lines.zip(lines.pipe("cat")).filter(lambda pair: pair[0] == pair[1]).count() == 8


def test_a_tasks_threads_run_while_it_waits_at_a_barrier(sc):
    def meet(_):
        context, port, heard = BarrierTaskContext.get(), "", None
        if context.partitionId() == 0:
            server = socket.create_server(("127.0.0.1", 0))
            port = str(server.getsockname()[1])
            threading.Thread(target=lambda: server.accept()[0].sendall(b"hi")).start()
        port = int(context.allGather(port)[0])
        if context.partitionId() == 1:
            time.sleep(0.2)
            heard = socket.create_connection(("127.0.0.1", port), timeout=20).recv(2)
        context.barrier()
        return [heard]

    assert sc.range(2, numSlices=2).barrier().mapPartitions(meet).collect() == [None, b"hi"]


def test_a_tasks_forked_child_reads_a_broadcast(start):
    sc = start()
    status = sc.broadcast(5)

    def fork(_):
        child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(status.value))
        child.start()
        child.join()
        return child.exitcode

    assert sc.range(1).map(fork).collect() == [5]


def test_a_forked_driver_refuses_to_run_jobs(run):
    source = """
        import os
        from pyspark import SparkContext
        sc = SparkContext()
        if os.fork() == 0:
            sc.range(1).count()
        os.wait()
        print(sc.range(2).count())
    """
    done = run(source)
    assert "use threads" in done.stderr and done.stdout == "2\n"


def test_errors_are_also_pysparks_own(start):
    sc = start()
    with pytest.raises(PythonException) as raised:
        sc.range(1).map(lambda n: 1 / n).count()
    assert "ZeroDivisionError" in raised.value.getMessage() and not raised.value.getCondition()
    with pytest.raises(IllegalArgumentException):
        sc.setLogLevel("loud")


def test_reported_folders_exist(start, tmp_path):
    sc = start()
    sc.setCheckpointDir(str(tmp_path / "new"))
    assert os.path.isdir(sc.getCheckpointDir().removeprefix("file:"))
    assert sc.range(1).map(lambda _: os.listdir(SparkFiles.getRootDirectory())).first() == []
    assert os.listdir(SparkFiles.getRootDirectory()) == []
