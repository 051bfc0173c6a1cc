"""How Firesteel's time grows with a table's partitions and a plan's length. Submit it by itself.

With arguments, it runs only the workloads that they name.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial, reduce

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()

ROWS = 1000


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def read_one_partition(folder: str) -> None:
    assert len(spark.read.parquet(folder).where("p = 57").collect()) == 10


def partitions() -> None:
    for count in (100, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            rows = spark.range(count * 10).selectExpr("id", "id div 10 AS p")
            rows.write.parquet(folder, "overwrite", "p")
            time.sleep(1)
            first, *later = (seconds(partial(read_one_partition, folder)) for _ in range(50))
            print(f"1 of {count} partitions: {first:.4f} s, then {statistics.median(later):.4f} s")


def with_columns(steps: int) -> None:
    frame = spark.range(1)
    reduce(lambda it, at: it.withColumn(f"c{at}", F.col("id") + at), range(steps), frame).collect()


def unions(steps: int) -> None:
    reduce(DataFrame.union, [spark.range(1) for _ in range(steps)]).collect()


def use_twice(frame: DataFrame) -> DataFrame:
    """One step of an iterative program, which joins its last result with itself."""
    neighbour = frame.select(((F.col("id") + 1) % ROWS).alias("id"), F.col("v").alias("w"))
    return frame.join(neighbour, "id").select("id", F.greatest("v", "w").alias("v"))


def cached_steps(steps: int) -> None:
    frame = spark.range(ROWS).withColumn("v", F.col("id"))
    for _ in range(steps):
        frame = use_twice(frame).cache()
        assert frame.count() == ROWS
    spark.catalog.clearCache()


def uncached_steps(steps: int) -> None:
    frame = spark.range(ROWS).withColumn("v", F.col("id"))
    for _ in range(steps):
        frame = use_twice(frame)
    assert len(frame.collect()) == ROWS


def ctes(count: int) -> None:
    tables = [f"t0 AS (SELECT id, id AS v FROM range({ROWS}))"]
    tables += [
        f"t{at + 1} AS (SELECT a.id, greatest(a.v, b.v) AS v "
        f"FROM t{at} a JOIN t{at} b ON a.id = (b.id + 1) % {ROWS})"
        for at in range(count)
    ]
    assert len(spark.sql(f"WITH {', '.join(tables)} SELECT * FROM t{count}").collect()) == ROWS


def nested(template: str, depth: int) -> None:
    text = reduce(lambda inner, _: template.format(inner), range(depth), "double(id)")
    assert len(spark.sql(f"SELECT {text} AS v FROM range({ROWS})").collect()) == ROWS


def nested_columns(wrap: Callable[[Column], Column], depth: int) -> None:
    column = reduce(lambda inner, _: wrap(inner), range(depth), F.col("id"))
    assert len(spark.range(ROWS).select(column.alias("v")).collect()) == ROWS


def joins(count: int) -> None:
    frame = spark.range(10)
    for at in range(count):
        frame = frame.join(spark.range(10 + at), "id")
    assert frame.count() == 10


def joins_in_sql(count: int) -> None:
    clauses = (f"JOIN range({10 + at}) t{at} ON t.id = t{at}.id" for at in range(count))
    assert len(spark.sql(f"SELECT t.id FROM range(10) t {' '.join(clauses)}").collect()) == 10


def map_lookups(entries: int) -> None:
    pairs = ", ".join(f"{key}, 'value {key}'" for key in range(entries))
    values = spark.range(100_000).selectExpr(f"map({pairs})[id % {entries}] AS v")
    assert values.agg(F.count("v")).collect()[0][0] == 100_000


def wide_files(file_format: str, columns: int) -> None:
    frame = spark.range(100).selectExpr(*(f"id + {at} AS c{at}" for at in range(columns)))
    with tempfile.TemporaryDirectory() as folder:
        frame.write.save(folder, file_format, "overwrite")
        assert len(spark.read.load(folder, file_format).collect()) == 100


def frames_to_the_end(rows: int) -> None:
    frame = "ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"
    totals = spark.range(rows).selectExpr(f"sum(id) OVER ({frame}) AS total")
    assert totals.agg(F.max("total")).collect()[0][0] == rows * (rows - 1) // 2


def window_medians(rows: int) -> None:
    medians = spark.range(rows).selectExpr("median(id) OVER (PARTITION BY id % 2) AS middle")
    assert medians.agg(F.max("middle")).collect()[0][0] == rows / 2


DEPTHS = (17, 85, 170)
WORKLOADS: dict[str, tuple[Callable[[int], None], tuple[int, ...]]] = {
    "with_columns": (with_columns, (500, 1000, 2000)),
    "unions": (unions, (500, 1000, 2000)),
    "cached_steps": (cached_steps, (15, 75, 150)),
    "uncached_steps": (uncached_steps, (15, 75, 150)),
    "ctes": (ctes, (12, 60, 120)),
    "nullif": (partial(nested, "nullif({}, 7)"), DEPTHS),
    "between": (partial(nested, "int({} BETWEEN 0 AND 500)"), DEPTHS),
    "nanvl": (partial(nested, "nanvl({}, 0)"), DEPTHS),
    "case": (partial(nested, "CASE {} WHEN 1 THEN 2 WHEN 2 THEN 1 ELSE 0 END"), DEPTHS),
    "nullif_columns": (partial(nested_columns, lambda it: F.nullif(it, F.lit(7))), DEPTHS),
    "when": (
        partial(nested_columns, lambda it: F.when(F.col("id") < 5, 0).otherwise(it)),
        (20, 200),
    ),
    "joins": (joins, (200, 2000, 6000)),
    "joins_in_sql": (joins_in_sql, (200, 2000, 6000)),
    "map_lookups": (map_lookups, (50, 500, 5000)),
    "wide_json": (partial(wide_files, "json"), (500, 5000, 50_000)),
    "wide_parquet": (partial(wide_files, "parquet"), (500, 5000, 50_000)),
    "frames_to_the_end": (frames_to_the_end, (40_000, 400_000, 4_000_000)),
    "window_medians": (window_medians, (40_000, 400_000, 4_000_000)),
}


def main() -> None:
    chosen = sys.argv[1:] or ["partitions", *WORKLOADS]
    with_columns(10)
    for name in chosen:
        if name == "partitions":
            partitions()
            continue
        workload, sizes = WORKLOADS[name]
        times = (f"{size} in {seconds(partial(workload, size)):.3f} s" for size in sizes)
        print(f"{name}: {', '.join(times)}", flush=True)


if __name__ == "__main__":
    main()
