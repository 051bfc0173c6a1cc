"""Times Delta tables on whichever engine runs it. Arguments choose among the workloads by name.

Each engine writes its own tables. The sums that it prints must be the same on all of them.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

ROWS = int(os.environ.get("ROWS", "20000000"))
FILES = 100_000
REPEATS = 3

SCANS = {
    "sums": "SELECT sum(amount), sum(quantity), max(note) FROM t",
    "groups": "SELECT region, count(*), sum(amount) FROM t GROUP BY region",
    "filter": "SELECT count(*) FROM t WHERE note LIKE '%77%' AND quantity < 10",
}
MERGE = """
MERGE INTO {table} t USING changes c ON t.id = c.id
WHEN MATCHED THEN UPDATE SET *
WHEN NOT MATCHED THEN INSERT *
"""


def session() -> SparkSession:
    builder = SparkSession.builder
    if "SPARK_REMOTE" not in os.environ:
        catalog = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
        builder.config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
        builder.config("spark.sql.catalog.spark_catalog", catalog)
    return builder.getOrCreate()


spark = session()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(statement: str) -> object:
    return spark.sql(statement).collect()


def orders(ids: DataFrame, edition: int) -> DataFrame:
    """A row for each id, whose values differ from one edition to the next."""
    return ids.selectExpr(
        "id",
        f"(id * 7919 + {edition}) % 1000003 AS amount",
        "cast(id * 31 % 50 AS int) AS quantity",
        "concat('region ', id % 25) AS region",
        "concat('order ', id * 104729 % 99999989) AS note",
        "date_add(DATE '2020-01-01', cast(id % 2000 AS int)) AS day",
    )


def scans(folder: Path) -> None:
    rows = orders(spark.range(0, ROWS, 1, 20), 0)
    formats = ("parquet", "delta")
    for name in formats:
        rows.write.format(name).save(str(folder / name))

    def scan(name: str, query: str) -> None:
        spark.read.format(name).load(str(folder / name)).createOrReplaceTempView("t")
        run(query)

    for label, query in SCANS.items():
        # The formats take turns, so that a slow minute of the machine meets both.
        rounds = [[seconds(partial(scan, name, query)) for name in formats] for _ in range(7)]
        plain, delta = map(min, zip(*rounds, strict=True))
        print(f"scan, {label}: Parquet {plain:.3f} s, Delta {delta:.3f} s, {delta / plain:.2f}")


def merges(folder: Path) -> None:
    """Merges a hundredth of the table's rows into it, of which a tenth are new."""
    original = folder / "original"
    orders(spark.range(0, ROWS, 1, 20), 0).write.format("delta").save(str(original))
    new = spark.range(ROWS, ROWS + ROWS // 1000)
    changed = {
        "scattered": spark.range(0, ROWS, 111),
        "recent": spark.range(ROWS - ROWS // 111, ROWS),
    }
    for label, ids in changed.items():
        orders(ids.union(new), 1).write.parquet(str(folder / label))
        spark.read.parquet(str(folder / label)).createOrReplaceTempView("changes")
        times = []
        for repeat in range(REPEATS):
            table = f"{label}_{repeat}"
            shutil.copytree(original, folder / table, copy_function=os.link)
            run(f"CREATE TABLE {table} USING delta LOCATION '{folder / table}'")
            times.append(seconds(partial(run, MERGE.format(table=table))))
        sums = spark.sql(f"SELECT count(*), sum(amount) FROM {table}").first()
        print(f"merge, {label}: {min(times):.2f} s, {sums}")


def many_files(folder: Path) -> None:
    """Queries one of 10,000 partitions. The files of the others are only entries in the log."""
    rows = spark.range(0, 10, 1, 1).selectExpr("id", "0 AS p")
    rows.write.format("delta").partitionBy("p").save(str(folder))
    statistics = {"numRecords": 10, "minValues": {"id": 0}, "maxValues": {"id": 9}}
    with (folder / "_delta_log" / f"{1:020}.json").open("w") as log:
        for number in range(FILES):
            partition = number // 10 + 1
            entry = {
                "path": f"p={partition}/part-{number}.parquet",
                "partitionValues": {"p": str(partition)},
                "size": 500,
                "modificationTime": 0,
                "dataChange": True,
                "stats": json.dumps(statistics),
            }
            print(json.dumps({"add": entry}), file=log)

    def query() -> None:
        assert len(spark.read.format("delta").load(str(folder)).where("p = 0").collect()) >= 10

    print(f"1 of {FILES} files, from a commit: {seconds(query):.3f} s")
    rows.write.format("delta").mode("append").save(str(folder))
    print(f"1 of {FILES} files, after one more commit: {seconds(query):.3f} s")


for workload in (scans, merges, many_files):
    if not sys.argv[1:] or workload.__name__ in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            workload(Path(scratch))
