"""A mistake is explained in the user's terms, and leaves the context usable."""

import ctypes
import os
import pickle
import signal
import threading
import time
import traceback

import pytest
from pyspark import BarrierTaskContext, SparkContext

from firesteel import JobError


def test_the_users_traceback_comes_first_and_no_frame_is_the_engines(sc):
    def parse(text):
        return int(text)

    with pytest.raises(JobError) as raised:
        sc.parallelize(["1", "x"], 2).map(lambda text: parse(text)).keyBy(abs).groupByKey().count()
    message = str(raised.value)
    assert message.startswith("Traceback (most recent call last):\n  File")
    order = ["in parse", "ValueError: invalid literal", "partition 1 of 2", "attempt"]
    assert sorted(order, key=message.index) == order
    files = {frame.filename for frame in traceback.extract_tb(raised.value.__traceback__)}
    assert files == {__file__} and message.count('File "') == message.count(f'File "{__file__}')


def test_an_unpicklable_capture_is_named_on_the_driver(start):
    class Client:
        def __init__(self):
            self.guard = threading.Lock()

    client = Client()
    rdd = start().range(1).map(abs).map(lambda n: client)
    with pytest.raises(pickle.PicklingError, match=r"variable `client` of <lambda>.*`guard`"):
        rdd.count()


def test_an_rdd_or_the_context_in_a_task_gets_an_explanation(start):
    sc = start()
    other = sc.range(1)
    with pytest.raises(pickle.PicklingError, match=r"(?s)refers to an RDD.*variable `other`"):
        other.map(lambda n: other.count()).count()
    with pytest.raises(JobError, match="only the driver can define RDDs"):
        other.map(lambda n: SparkContext.getOrCreate()).count()


@pytest.mark.parametrize(
    ("crash", "ending"),
    [(lambda: ctypes.string_at(0), "signal 11 (SIGSEGV)"), (lambda: os._exit(3), "status 3")],
)
def test_a_crash_costs_one_attempt_and_is_named(start, tmp_path, crash, ending):
    from pyspark import TaskContext, cloudpickle

    cloudpickle.register_pickle_by_value(__import__(__name__))
    sc = start("local[2,2]")
    cached = sc.range(4, numSlices=2).map(lambda _: os.urandom(4)).cache()
    before = cached.collect()
    once = cached.map(lambda it: TaskContext.get().attemptNumber() or crash())
    assert once.collect() == [1] * 4
    with pytest.raises(JobError) as raised:
        cached.map(lambda _: crash()).count()
    assert ending in str(raised.value) and "after 2 attempts" in str(raised.value)
    assert cached.collect() == before


def test_a_worker_that_died_while_idle_costs_nothing(start):
    sc = start("local[1]")
    os.kill(sc.range(1, numSlices=1).map(lambda _: os.getpid()).first(), signal.SIGKILL)
    time.sleep(0.2)
    assert sc.range(4).sum() == 6


def test_a_missing_module_names_the_interpreter_and_py_files(start):
    with pytest.raises(JobError, match=r"(?s)no_such_module.*interpreter is /.*--py-files"):
        start().range(1).map(lambda _: __import__("no_such_module")).count()


def test_an_interpreter_that_cannot_start_is_named(start):
    with pytest.raises(JobError, match=r"(?s)/no/such/python.*PYSPARK_PYTHON"):
        start(pyspark_python="/no/such/python").range(1).count()


def test_a_read_error_that_the_task_swallows_still_fails_it(sc, tmp_path):
    import gzip

    def careless(lines):
        try:
            yield sum(1 for _ in lines)
        except Exception:
            yield -1

    (tmp_path / "cut.gz").write_bytes(gzip.compress(os.urandom(100_000))[:50_000])
    with pytest.raises(JobError, match=r"cut\.gz.*truncated"):
        sc.textFile(tmp_path / "cut.gz").mapPartitions(careless).cache().collect()


def test_a_barrier_that_a_task_skips_fails_instead_of_hanging(sc):
    def uneven(index, records):
        return BarrierTaskContext.get().allGather() if index else []

    with pytest.raises(JobError, match="without coming to this barrier"):
        sc.range(2, numSlices=2).barrier().mapPartitionsWithIndex(uneven).collect()


def test_results_over_the_limit_fail_the_job_and_spare_the_context(start):
    sc = start(driver_maxResultSize="4m")
    with pytest.raises(JobError, match=r"spark\.driver\.maxResultSize"):
        sc.range(10**12, numSlices=2).collect()
    assert sc.range(4).sum() == 6


def test_a_malformed_setting_or_a_stopped_context_is_named(start):
    with pytest.raises(ValueError, match=r"spark\.executor\.memory"):
        start(executor_memory="lots")
    old = start().range(1)
    old.context.stop()
    with pytest.raises(JobError, match="has been stopped"):
        old.count()
    with pytest.raises(JobError, match="different SparkContexts"):
        start().range(1).union(old)


def test_a_handler_for_py4js_error_catches_a_failed_job(run):
    program = """
        from py4j.protocol import Py4JJavaError
        from pyspark import SparkContext
        try:
            SparkContext().range(1).map(lambda n: 1 // n).count()
        except Py4JJavaError as error:
            print("ZeroDivisionError" in str(error.java_exception))
    """
    assert run(program).stdout == "True\n"
