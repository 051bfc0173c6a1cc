"""A query gives the same rows however it is cut into stages, and whatever happens to them."""

import os
import random
import signal
import sqlite3
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import MASTERS
from pyspark.errors import ArithmeticException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

SCHEMA = pa.schema([("k", pa.int64()), ("s", pa.string()), ("v", pa.int64())])
FILE_ROWS = {"a": [150, 0, 3, 250], "b": [0, 90, 60], "c": [12, 0], "none": [0]}
JOINS = ["INNER", "LEFT", "RIGHT", "FULL", "CROSS", "LEFT SEMI", "LEFT ANTI", "IN", "NOT IN"]
CONDITIONS = [
    "l.k = r.k",
    "l.k <=> r.k",
    "l.k = r.k AND l.s <=> r.s",
    "l.k = r.k AND l.v < r.v",
    "l.k + 1 = r.k AND r.v > 20",
    "l.s = r.s AND l.k = r.k AND l.v % 2 = 0",
    "l.v BETWEEN r.v AND r.v + 1",
    "(l.k = r.v OR l.v = r.v)",
]
FILTERS = [
    "1 = 1",
    "1 = 1",
    "k > 4",
    "v < 30",
    "s IS NULL",
    "(k IS NULL OR v > 50)",
    "k IN (1, 7, 9)",
]
ENDINGS = [
    "SELECT * FROM {}",
    "SELECT k, count(*), sum(v), count(DISTINCT s), max(s) FROM {} GROUP BY k",
    "SELECT k, v, rank() OVER (PARTITION BY s ORDER BY v) FROM {}",
    "SELECT * FROM {} ORDER BY v DESC, k, s LIMIT 25",
    "SELECT k, s FROM {} EXCEPT SELECT k, s FROM c",
]
NO_BROADCASTS = {"spark.sql.autoBroadcastJoinThreshold": "-1"}
TINY_PARTS = {
    "spark.sql.files.maxPartitionBytes": "2k",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "1k",
    "spark.sql.shuffle.partitions": "7",
}


def row(draw):
    key = draw.choices([None, 7, draw.randrange(40)], [1, 3, 6])[0]
    return key, draw.choice([None, "", "x", "é", "y" * 30]), draw.choice([None, *range(100)])


def source(draw, depth, kind=None):
    """A table of k, s and v: for Firesteel, and for SQLite, which has no semi joins."""
    where = f"WHERE {draw.choice(FILTERS)}"
    if depth == 0:
        return [f"(SELECT * FROM {draw.choices(list(FILE_ROWS), [4, 4, 3, 1])[0]} {where})"] * 2
    kind, on = kind or draw.choice(JOINS), draw.choice(CONDITIONS)
    # Without a limit on one side, the skewed key's rows would multiply with each join.
    limit = "ORDER BY v, k, s LIMIT 10" if depth > 1 or kind == "CROSS" else ""
    sides = [source(draw, depth - 1), [f"(SELECT * FROM {it} {limit})" for it in source(draw, 0)]]
    draw.shuffle(sides)
    columns = draw.choice(["l.k, r.s, r.v", "r.k, l.s, l.v", "coalesce(l.k, r.k) k, r.s, l.v"])
    texts = []
    for left, right, is_sqlite in zip(*sides, [False, True], strict=True):
        if kind.endswith("IN"):
            text = f"* FROM {left} l WHERE k {kind} (SELECT k FROM {right} r WHERE r.v > l.v)"
        elif kind.startswith("LEFT ") and is_sqlite:
            test = "EXISTS" if kind == "LEFT SEMI" else "NOT EXISTS"
            text = f"* FROM {left} l WHERE {test} (SELECT 1 FROM {right} r WHERE {on})"
        else:
            shown = "*" if kind.startswith("LEFT ") else columns
            text = f"{shown} FROM {left} l {kind} JOIN {right} r"
            text += "" if kind == "CROSS" else f" ON {on}"
        texts.append(f"(SELECT * FROM (SELECT {text}) {where})")
    return texts


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """The tables' folder, their rows, and each query with the rows that SQLite gives."""
    draw, folder, peer = random.Random(5), tmp_path_factory.mktemp("t"), sqlite3.connect(":memory:")
    tables, queries = {}, []
    for name, counts in FILE_ROWS.items():
        files = [[row(draw) for _ in range(count)] for count in counts]
        (folder / name).mkdir()
        for number, rows in enumerate(files):
            table = pa.Table.from_pylist([dict(zip("ksv", it, strict=True)) for it in rows], SCHEMA)
            pq.write_table(table, folder / name / f"{number}.parquet", row_group_size=40)
        tables[name] = [it for rows in files for it in rows]
        peer.execute(f"CREATE TABLE {name} (k INTEGER, s TEXT, v INTEGER)")
        peer.executemany(f"INSERT INTO {name} VALUES (?, ?, ?)", tables[name])
    for kind in JOINS * int(os.environ.get("QUERIES_FOR_EACH_JOIN", 12)):
        ending = draw.choice(ENDINGS)
        ours, theirs = (ending.format(it) for it in source(draw, draw.choice([1, 1, 2]), kind))
        queries.append((ours, Counter(peer.execute(theirs.replace("<=>", "IS")))))
    assert sum(bool(rows) for _, rows in queries) > len(queries) / 2
    return folder, tables, queries


def session_over(folder, context, settings):
    spark = SparkSession(context)
    for key, value in settings.items():
        spark.conf.set(key, value)
    for name in FILE_ROWS:
        spark.read.parquet(str(folder / name)).createOrReplaceTempView(name)
    return spark


def assert_answers(spark, queries):
    for query, rows in queries:
        assert Counter(map(tuple, spark.sql(query).collect())) == rows, query


def test_in_one_partition(generated, start):
    _, tables, queries = generated
    spark = SparkSession(start("local[1]"))
    spark.conf.set("spark.sql.shuffle.partitions", 1)
    for name, rows in tables.items():
        spark.createDataFrame(rows, "k long, s string, v long").createOrReplaceTempView(name)
    assert_answers(spark, queries)


@pytest.mark.parametrize("master", MASTERS)
@pytest.mark.parametrize(
    "settings", [{}, TINY_PARTS, TINY_PARTS | NO_BROADCASTS], ids=["defaults", "tiny", "shuffled"]
)
def test_in_stages(generated, start, master, settings):
    assert_answers(session_over(generated[0], start(master), settings), generated[2])


def test_with_tiny_memory(generated, start):
    context = start(MASTERS[1], memory_fraction="0.00001")
    spark = session_over(generated[0], context, {"spark.sql.shuffle.partitions": "3"})
    assert_answers(spark, generated[2])
    assert (
        "ShuffledHashJoin"
        in spark.sql("EXPLAIN ANALYZE SELECT * FROM a JOIN a USING (k)").first()[0]
    )


def test_with_an_executor_killed_in_the_last_stage(generated, start, tmp_path):
    folder, _, queries = generated
    spark, driver = session_over(folder, start(MASTERS[1]), TINY_PARTS | NO_BROADCASTS), os.getpid()
    armed = tmp_path / "armed"

    def fatal(batches):
        def parent(process):
            return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])

        for batch in batches:
            try:
                armed.unlink()
            except FileNotFoundError:
                yield batch
                continue
            executor = os.getpid()
            while parent(executor) != driver:
                executor = parent(executor)
            os.kill(executor, signal.SIGKILL)
            signal.pause()

    for query, rows in [it for it in queries if it[1]][::4]:
        frame = spark.sql(query)
        frame = frame.toDF(*"abcde"[: len(frame.columns)])
        armed.touch()
        assert Counter(map(tuple, frame.mapInArrow(fatal, frame.schema).collect())) == rows, query
        assert not armed.exists()


def test_joins_sorts_and_aggregates_larger_than_memory(start):
    spark, count = SparkSession(start("local-cluster[2,1,64]")), 1_500_000
    rows = spark.range(count).select("id", F.sha1(F.col("id").cast("string")).alias("text"))
    pairs = rows.join(rows.select("text", (count - F.col("id")).alias("rest")), "text")
    assert pairs.where(F.col("id") + F.col("rest") == count).count() == count
    assert rows.coalesce(1).groupBy("text").agg(F.sum("id")).agg(F.sum("sum(id)")).first()[
        0
    ] == sum(range(count))
    ordered = rows.coalesce(1).sort("text").toArrow()["text"].to_pylist()
    assert (len(ordered), ordered) == (count, sorted(ordered))


@pytest.mark.parametrize(
    ("count", "copies"), [(3_000_000, 0), (700_000, 5), (50_000, 100), (4_000, 1000), (40, 100_000)]
)
def test_rows_of_any_width_sort_and_join_on_disk(start, count, copies):
    spark = SparkSession(start("local-cluster[2,1,64]"))
    text = F.repeat(F.sha1(F.col("id").cast("string")), copies).alias("text")
    rows = spark.range(0, count, 1, 1).select((F.col("id") * 7919 % count).alias("key"), text)
    placed = rows.sortWithinPartitions("key").withColumn("at", F.monotonically_increasing_id())
    whole = F.sum(F.length("text")), F.count("*")
    expected = (count * copies * 40, count)
    assert tuple(placed.where("key = at").agg(*whole).first()) == expected
    pairs = rows.hint("merge").join(rows.toDF("key", "other"), "key").where("text = other")
    assert tuple(pairs.agg(*whole).first()) == expected


def test_ranks_carry_over_from_batch_to_batch(start):
    ranks = SparkSession(start()).sql("""
        SELECT id, row_number() OVER w n, rank() OVER w r, dense_rank() OVER w d FROM range(100000)
        WINDOW w AS (PARTITION BY id div 32768 ORDER BY id % 32768 div 3)
    """)
    right = "n = id % 32768 + 1 AND d = id % 32768 div 3 + 1 AND r = d * 3 - 2"
    assert ranks.where(right).count() == 100000


def test_rows_that_are_large_only_together_are_never_together(start):
    spark = SparkSession(start(driver_maxResultSize="1m"))
    spark.range(0, 2500, 1, 1).selectExpr("repeat(string(id % 10), 1000000)").write.save(
        format="noop", mode="append"
    )
    with pytest.raises(ArithmeticException):
        spark.range(5).selectExpr("1 div id").write.save(format="noop", mode="append")


def test_measured_sizes_merge_partitions_switch_to_a_broadcast_and_split_skew(start):
    spark = SparkSession(start())

    def plan(query):
        return spark.sql(f"EXPLAIN ANALYZE {query}").first()[0]

    assert "ShuffleRead 1 partitions from 8" in plan("SELECT DISTINCT id % 5 FROM range(1000)")
    few = "(SELECT id FROM range(9000000) WHERE hash(id) = 42)"
    assert "BroadcastHashJoin" in plan(f"SELECT * FROM range(9000000) JOIN {few} USING (id)")
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
    spark.conf.set("spark.sql.adaptive.advisoryPartitionSizeInBytes", "1m")
    skewed = "(SELECT if(id % 10 = 0, id, 1) id FROM range(1000000))"
    assert "parts of skewed ones" in plan(
        f"SELECT * FROM {skewed} LEFT JOIN range(1000) USING (id)"
    )


def test_a_cache_is_computed_once_and_serves_larger_queries(sc):
    spark, calls = SparkSession(sc), sc.accumulator(0)
    counted = F.udf(lambda it: calls.add(1) or it, "long")
    kept = spark.range(100).select(counted("id").alias("n")).cache()
    assert (kept.count(), kept.join(kept.where("n < 10"), "n").count()) == (100, 10)
    assert calls.value == 100
    assert kept.unpersist().agg(F.sum("n")).first()[0] == 4950
    assert calls.value == 200
