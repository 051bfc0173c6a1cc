"""Large chunks are shared with workers as mapped files, which a program cannot tell."""

import os
import time

import numpy as np

LENGTH = 300_000


def mapped_files():
    folder = "/proc/self/fd/"
    paths = (os.path.realpath(folder + name) for name in os.listdir(folder))
    return sum("firesteel-chunk" in path for path in paths)


def test_a_task_that_changes_a_cached_array_changes_only_its_copy(sc):
    def doubled(array):
        array *= 2
        return array.sum()

    arrays = sc.range(4, numSlices=4).map(lambda n: np.full(LENGTH, n)).cache()
    for _ in range(3):
        assert arrays.map(doubled).collect() == [2 * n * LENGTH for n in range(4)]


def test_an_array_that_a_worker_keeps_outlives_the_cache(start):
    def keep(array):
        np.kept = array

    sc = start("local[1]")
    arrays = sc.range(1, numSlices=1).map(lambda _: np.ones(LENGTH)).cache()
    arrays.count()
    arrays.foreach(keep)
    arrays.unpersist(blocking=True)
    assert sc.range(1, numSlices=1).map(lambda _: np.kept.sum()).collect() == [LENGTH]


def test_unpersisting_closes_the_files(start):
    arrays = start().range(4, numSlices=4).map(lambda n: np.full(LENGTH, n)).cache()
    arrays.count()
    assert mapped_files() >= 4
    arrays.unpersist(blocking=True)
    deadline = time.monotonic() + 20
    while mapped_files() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert mapped_files() == 0


def test_more_chunks_than_a_process_may_open_files(run):
    done = run("""
        import resource
        import numpy as np
        from pyspark import SparkContext

        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        numbers = SparkContext("local[2]").range(150, numSlices=150)
        arrays = numbers.map(lambda n: np.full(150_000, n)).cache()
        print([int(arrays.map(lambda array: array[-1]).sum()) for _ in range(2)])
    """)
    assert done.stdout == "[11175, 11175]\n"
