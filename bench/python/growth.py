"""How Firesteel's time grows with a table's partitions and a plan's length. Submit it by itself."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial, reduce

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def read_one_partition(folder: str) -> None:
    assert len(spark.read.parquet(folder).where("p = 57").collect()) == 10


def with_columns(steps: int) -> None:
    frame = spark.range(1)
    reduce(lambda it, at: it.withColumn(f"c{at}", F.col("id") + at), range(steps), frame).collect()


def unions(steps: int) -> None:
    reduce(DataFrame.union, [spark.range(1) for _ in range(steps)]).collect()


def main() -> None:
    with_columns(10)
    for count in (100, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            rows = spark.range(count * 10).selectExpr("id", "id div 10 AS p")
            rows.write.parquet(folder, "overwrite", "p")
            time.sleep(1)
            first, *later = (seconds(partial(read_one_partition, folder)) for _ in range(50))
            print(f"1 of {count} partitions: {first:.4f} s, then {statistics.median(later):.4f} s")
    for chain in (with_columns, unions):
        times = (f"{it} in {seconds(partial(chain, it)):.2f} s" for it in (500, 1000, 2000))
        print(f"{chain.__name__}: {', '.join(times)}")


if __name__ == "__main__":
    main()
