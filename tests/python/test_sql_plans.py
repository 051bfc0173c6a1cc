"""Stages run together where they can, shared work runs once, and errors name the user's line."""

import inspect
import re
import time
from functools import reduce

import pytest
from conftest import MASTERS
from pyspark.errors import ArithmeticException, IllegalArgumentException, NumberFormatException
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F


def measured_plan(frame):
    frame.createOrReplaceTempView("measured")
    return frame.sparkSession.sql("EXPLAIN ANALYZE SELECT * FROM measured").first()[0]


def exchanges(frame):
    return len(re.findall(r"- Exchange ", measured_plan(frame)))


def rows(frame):
    return sorted(map(tuple, frame.collect()), key=repr)


def meeting(folder, parties):
    """A function that returns only once `parties` calls of it are under way at the same time."""

    def meet(number):
        (folder / str(number)).touch()
        deadline = time.monotonic() + 60
        while len(list(folder.iterdir())) < parties:
            assert time.monotonic() < deadline, "the other calls never came"
            time.sleep(0.01)
        return number

    return F.udf(meet, "long")


@pytest.fixture
def unbroadcast(start):
    spark = SparkSession(start())
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    return spark


def test_the_stages_under_a_union_run_together(start, tmp_path):
    spark, meet = SparkSession(start("local[8]")), meeting(tmp_path, 8)
    inputs = (
        spark.range(first, first + 2, 1, 2).select(meet("id").alias("n")) for first in (0, 2, 4, 6)
    )
    totals = reduce(DataFrame.union, (frame.agg(F.sum("n")) for frame in inputs))
    assert rows(totals) == sorted([(1,), (5,), (9,), (13,)], key=repr)


def test_the_stages_under_both_sides_of_a_join_run_together(start, tmp_path):
    spark, meet = SparkSession(start("local[4]")), meeting(tmp_path, 4)
    left, right = (
        spark.range(first, first + 2, 1, 2).groupBy((meet("id") % 2).alias("key")).count()
        for first in (0, 2)
    )
    assert rows(left.join(right, "key")) == [(0, 1, 1), (1, 1, 1)]


def test_the_small_sides_of_a_star_join_run_together(start, tmp_path):
    spark, meet = SparkSession(start("local[4]")), meeting(tmp_path, 3)
    joined = spark.range(10_000).selectExpr("id % 3 AS a", "id % 5 AS b", "id % 7 AS c")
    for number, key in enumerate("abc"):
        joined = joined.join(
            spark.range(number, number + 1, 1, 1).select(meet("id").alias(key)), key
        )
    assert joined.count() == sum(n % 3 == 0 and n % 5 == 1 and n % 7 == 2 for n in range(10_000))


def test_a_stage_that_fails_stops_the_others(start, tmp_path):
    spark, never_met = SparkSession(start("local[4]")), meeting(tmp_path, 99)
    endless = spark.range(0, 2, 1, 2).select(never_met("id").alias("n")).agg(F.sum("n"))
    failing = spark.range(0, 2, 1, 2).agg(F.sum(F.lit(1) / F.col("id")))
    with pytest.raises(ArithmeticException):
        endless.union(failing).collect()
    assert not spark.sparkContext.statusTracker().getActiveJobsIds()


def test_equal_exchanges_are_one(unbroadcast):
    numbers = unbroadcast.range(0, 1000, 1, 3).selectExpr("id % 100 AS key")
    pairs = numbers.join(numbers, "key")
    assert (pairs.count(), exchanges(pairs)) == (10_000, 1)
    assert "ReusedExchange" in measured_plan(pairs)


@pytest.mark.parametrize("how", ["inner", "left", "right", "full", "semi", "anti"])
def test_sides_that_are_partitioned_by_the_keys_are_not_shuffled_again(unbroadcast, how):
    def keyed(count, keys):
        return unbroadcast.range(0, count, 1, 3).selectExpr(f"nullif(id % {keys}, 7) AS key", "id")

    left, right = (
        keyed(900, 90),
        keyed(1000, 100).toDF("key", "other").where("key IS NULL OR key > 4"),
    )
    expected = rows(left.join(right, "key", how))
    for arranged_left, arranged_right in [
        (left.repartition(5, "key"), right.repartition(5, "key")),
        (left.repartition(5, "key"), right),
        (left, right.repartition(5, "key")),
        (left.repartition("key"), right.repartition("key")),
    ]:
        joined = arranged_left.join(arranged_right, "key", how)
        assert rows(joined) == expected
        assert exchanges(joined) == 2
    assert (
        rows(left.repartition(5, "key").join(right.repartition(3, "key"), "key", how)) == expected
    )
    assert rows(left.repartition(5, "id").join(right.repartition(5, "key"), "key", how)) == expected


def test_a_cache_keeps_its_partitioning(unbroadcast):
    kept = (
        unbroadcast.range(0, 1000, 1, 3).selectExpr("id % 10 AS key").repartition(4, "key").cache()
    )
    assert kept.count() == 1000
    counts = kept.groupBy("key").count()
    assert (rows(counts), exchanges(counts)) == ([(key, 100) for key in range(10)], 0)


def test_rows_that_are_in_order_are_not_sorted_again(start):
    frame = SparkSession(start()).range(0, 100, 1, 3).selectExpr("id % 10 AS key", "id")
    ranked = frame.withColumn("rank", F.rank().over(Window.partitionBy("key").orderBy("id")))
    totalled = ranked.withColumn("total", F.sum("rank").over(Window.partitionBy("key")))
    assert {row.total for row in totalled.collect()} == {55}
    assert (measured_plan(totalled).count(" Sort "), exchanges(totalled)) == (1, 1)


@pytest.mark.parametrize(("master", "executors"), [(MASTERS[0], 1), (MASTERS[1], 2)])
@pytest.mark.parametrize("how", ["inner", "left", "anti"])
def test_a_broadcast_side_is_built_once_for_each_executor(start, master, executors, how):
    spark = SparkSession(start(master))
    joined = spark.range(0, 60, 1, 6).join(F.broadcast(spark.range(0, 100, 10)), "id", how)
    rows_read = int(re.search(r"BroadcastExchange \(rows=(\d+)", measured_plan(joined))[1])
    assert 10 <= rows_read <= 10 * executors


def test_a_hash_join_that_does_not_fit_sorts_instead(start):
    spark, count = SparkSession(start("local-cluster[2,1,64]")), 400_000
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    wide = spark.range(count).select("id", F.repeat(F.col("id").cast("string"), 30).alias("text"))
    left, right = wide.repartition(1, "id"), wide.toDF("id", "other").repartition(1, "id")
    assert left.join(right, "id").where("text = other").count() == count


def test_an_error_names_the_line_of_the_step_that_failed(sc):
    frame = SparkSession(sc).range(3).selectExpr("concat('x', id) AS text")
    line = next_line()
    frame = frame.withColumn("number", F.col("text").cast("int"))
    frame = frame.withColumn("twice", F.col("number") * 2).groupBy("twice").count()
    with pytest.raises(
        NumberFormatException, match=rf"raised by `\w+` at {__file__}:{line}\n"
    ) as raised:
        frame.collect()
    assert "SQL:0" not in str(raised.value)


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


def test_a_misspelt_rewrite_is_refused(start):
    spark = SparkSession(start())
    spark.conf.set("spark.firesteel.sql.excludedRewrites", "PushDownFilterz")
    with pytest.raises(IllegalArgumentException, match=r"PushDownFilterz.*PushDownFilters"):
        spark.range(1).collect()
