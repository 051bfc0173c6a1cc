"""Each finding has a job that raises it, and a healthy one that does not."""

import os
import re
import signal
import time

import pytest
from conftest import output_of
from ui_kit import eventually, findings, live_page


def skew(start, is_sick):
    sc = start()
    sc.range(4, numSlices=4).foreach(lambda n: time.sleep(1.6 if is_sick and n == 0 else 0.05))
    return sc


def spill(start, is_sick):
    sc = start(driver_memory="48m" if is_sick else "2g")
    sc.range(20_000, numSlices=2).map(lambda n: (n, os.urandom(3000))).groupByKey(2).count()
    return sc


def recomputed(start, is_sick):
    sc = start()
    slow = sc.range(2, numSlices=2).map(lambda _: time.sleep(0.3))
    slow = slow if is_sick else slow.cache()
    assert [slow.count() for _ in range(3)] == [2] * 3
    return sc


def cache(start, is_sick):
    sc = start(driver_memory="48m" if is_sick else "2g")
    sc.range(600, numSlices=6).map(lambda _: os.urandom(100_000)).cache().count()
    return sc


def locality(start, is_sick):
    sc = start("local-cluster[2,1,1024]", locality_wait="5s" if is_sick else "0")
    on_one_executor = sc.range(1, numSlices=1).cache()
    on_one_executor.count()
    sc.union([on_one_executor] * 6).foreach(lambda _: time.sleep(0.3))
    return sc


def few_partitions(start, is_sick):
    sc = start()
    sc.range(2, numSlices=1 if is_sick else 2).foreach(lambda _: time.sleep(0.6))
    return sc


def many_partitions(start, is_sick):
    sc = start()
    sc.parallelize([], 50_000 if is_sick else 4).count()
    return sc


def redone(start, is_sick):
    sc = start("local-cluster[2,1,1024]")
    kept = sc.range(4, numSlices=4).cache()
    kept.count()
    if is_sick:
        os.kill(int(output_of("pgrep", "-nP", str(os.getpid()), "-f", "executor")), signal.SIGKILL)
    kept.foreach(lambda _: time.sleep(0.1))
    return sc


JOBS = [skew, spill, recomputed, cache, locality, few_partitions, many_partitions, redone]


@pytest.mark.parametrize("job", JOBS)
def test_a_sick_job_raises_its_finding(start, job):
    assert job.__name__.replace("_", "-") in findings(job(start, True))


@pytest.mark.parametrize("job", JOBS)
def test_a_healthy_job_does_not(start, job):
    assert job.__name__.replace("_", "-") not in findings(job(start, False))


def test_skew_is_put_down_to_the_records_that_were_counted(start):
    sc = start()
    # The hot key's records are small, so its partition has no more bytes than the others.
    hot, others = [(0, None)] * 1000, [(key, "x" * 20_000) for key in (1, 2, 3)]
    placed = sc.parallelize(hot + others, 1).partitionBy(4)
    placed.foreachPartition(lambda pairs: time.sleep(len(list(pairs)) * 0.0016))
    skew = findings(sc)["skew"]
    assert "It read 1000 of the stage's 1003 records" in skew["evidence"]
    assert "holds most of the data" in skew["advice"]


def test_a_cache_that_is_rebuilt_after_a_loss_is_redone_work_and_not_skew(start):
    sc = start("local-cluster[2,1,1024]", locality_wait="0")

    def process_after_a_wait(n):
        time.sleep(1.5 if n == 0 else 0)
        # A worker's parent is the process that forks workers, whose own is the executor.
        return int(output_of("ps", "-o", "ppid=", "-p", str(os.getppid())))

    kept = sc.range(4, numSlices=4).map(process_after_a_wait).cache()
    os.kill(kept.collect()[0], signal.SIGKILL)
    eventually(lambda: "redone" in findings(sc))
    assert "again" not in findings(sc)["redone"]["evidence"]

    assert kept.count() == 4
    evidence = findings(sc)["redone"]["evidence"]
    assert re.search(r"spent [\d.]+ s computing \d cached partitions? again", evidence), evidence
    assert live_page(sc, "jobs/1")["findings"] == []
