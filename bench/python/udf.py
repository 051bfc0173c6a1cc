"""A row-at-a-time Python function."""

from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from contract import Clock, arguments

ROWS_FOR_EACH_LINE = 10_000


def main() -> None:
    args = arguments()
    lines = (Path(args.input) / "part-00000").read_text().split()
    spark = SparkSession.builder.appName("udf").getOrCreate()
    clock = Clock()
    label = F.udf(lambda number: f"row-{number % 1000}", "string")
    rows = spark.range(len(lines) * ROWS_FOR_EACH_LINE).select(label("id").alias("label"))
    for _ in range(args.iterations):
        check = list(rows.agg(F.sum(F.length("label")), F.max("label")).first())
        clock.lap()
    clock.report(check)
    spark.stop()


if __name__ == "__main__":
    main()
