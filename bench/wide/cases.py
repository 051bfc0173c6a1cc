"""Cases that need the DataFrame or RDD API.

A function `family__name` is the case `family/name`, and takes the place of any Spark SQL for it. It
gets the folder of the data, and a path that it may write to.
"""

from collections.abc import Sequence
from operator import add
from pathlib import Path

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

Rows = Sequence[Sequence[object]]

CSV = (
    "id LONG, user_id LONG, day DATE, country STRING, url STRING, note STRING, "
    "amount DECIMAL(12,2), score DOUBLE, qty INT"
)


def read__csv(spark: SparkSession, data: Path, out: Path) -> Rows:
    rows = spark.read.csv(f"{data}/csv", CSV, header=True)
    return rows.selectExpr(
        "count(*)", "sum(amount)", "max(note)", "max(url)", "max(day)", "sum(qty)"
    ).collect()


def read__csv_inferred(spark: SparkSession, data: Path, out: Path) -> Rows:
    return (
        spark.read.csv(f"{data}/csv", header=True, inferSchema=True)
        .selectExpr("count(*)", "max(score)")
        .collect()
    )


def read__json(spark: SparkSession, data: Path, out: Path) -> Rows:
    rows = spark.read.json(f"{data}/json")
    return rows.selectExpr("count(*)", "max(address.city)", "sum(size(tags))", "max(url)").collect()


def write__parquet(spark: SparkSession, data: Path, out: Path) -> None:
    spark.table("events").write.parquet(str(out))


def write__parquet_partitioned(spark: SparkSession, data: Path, out: Path) -> None:
    spark.table("events").select("id", "user_id", "url", "amount", "country").write.partitionBy(
        "country"
    ).parquet(str(out))


def write__csv(spark: SparkSession, data: Path, out: Path) -> None:
    spark.table("events").select("id", "day", "country", "url", "amount", "score").write.csv(
        str(out)
    )


def write__sorted(spark: SparkSession, data: Path, out: Path) -> None:
    spark.table("events").select("user_id", "id", "url", "amount").orderBy(
        "url", "id"
    ).write.parquet(str(out))


def frame__drop_duplicates(spark: SparkSession, data: Path, out: Path) -> Rows:
    kept = (
        spark.table("events")
        .select("user_id", "country", "url", "amount")
        .dropDuplicates(["user_id", "country"])
    )
    return kept.selectExpr("count(url)", "count(amount)").collect()


def frame__pivot(spark: SparkSession, data: Path, out: Path) -> Rows:
    wide = spark.table("events").groupBy("user_id").pivot("country").sum("qty")
    return wide.agg(*(F.sum(name) for name in wide.columns)).collect()


def frame__describe(spark: SparkSession, data: Path, out: Path) -> Rows:
    return (
        spark.table("events")
        .describe("qty", "amount", "country")
        .where("summary IN ('count', 'max')")
        .collect()
    )


def frame__cache_and_reuse(spark: SparkSession, data: Path, out: Path) -> Rows:
    kept = spark.table("events").select("user_id", "country", "url", "qty").cache()
    counts = [
        [kept.where(F.col("qty") > n).where(F.col("url").contains("cart")).count()]
        for n in range(8)
    ]
    kept.unpersist(blocking=True)
    return counts


def frame__small_queries(spark: SparkSession, data: Path, out: Path) -> Rows:
    rows = spark.createDataFrame([(n, str(n % 3)) for n in range(20)], "n INT, k STRING")
    return [
        [len(rows.where(F.col("n") > n % 20).groupBy("k").count().collect())] for n in range(50)
    ]


def python__udf(spark: SparkSession, data: Path, out: Path) -> Rows:
    section = F.udf(lambda url, qty: url.split("/")[3].upper() if qty > 2 else None, "string")
    return (
        spark.table("events")
        .groupBy(section("url", "qty").alias("s"))
        .count()
        .orderBy("s")
        .collect()
    )


def python__pandas_udf(spark: SparkSession, data: Path, out: Path) -> Rows:
    @F.pandas_udf("double")
    def scaled(score: pd.Series) -> pd.Series:
        return score.fillna(0) ** 0.5

    return spark.table("events").agg(F.sum(scaled("score"))).collect()


def python__apply_in_pandas(spark: SparkSession, data: Path, out: Path) -> Rows:
    def spread(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"spread": [rows.score.max() - rows.score.min()]})

    groups = spark.table("events").select("day", "country", "score").groupBy("day", "country")
    return groups.applyInPandas(spread, "spread DOUBLE").agg(F.sum("spread")).collect()


def python__collect(spark: SparkSession, data: Path, out: Path) -> Rows:
    return [
        [
            len(
                spark.table("events")
                .where("id < 300000")
                .select("id", "url", "day", "amount", "tags")
                .collect()
            )
        ]
    ]


def python__create_from_rows(spark: SparkSession, data: Path, out: Path) -> Rows:
    rows = [(n, f"name {n}", n / 7) for n in range(200_000)]
    return (
        spark.createDataFrame(rows, "n LONG, name STRING, x DOUBLE")
        .selectExpr("sum(n)", "max(name)")
        .collect()
    )


def rdd__parse_and_total(spark: SparkSession, data: Path, out: Path) -> Rows:
    cells = spark.sparkContext.textFile(f"{data}/csv").map(lambda line: line.split(","))
    sales = cells.filter(lambda c: c[0] != "id" and int(c[8]) > 2).map(
        lambda c: ((c[3], c[2][:7]), float(c[6]) * int(c[8]))
    )
    return [[*key, total] for key, total in sorted(sales.reduceByKey(add).collect())]


def rdd__from_frame(spark: SparkSession, data: Path, out: Path) -> Rows:
    rows = spark.table("events").where("id < 1000000").select("user_id", "country", "qty").rdd
    return sorted(rows.map(lambda row: (row.country, row.qty)).reduceByKey(add).collect())


def write__json(spark: SparkSession, data: Path, out: Path) -> None:
    spark.table("events").select(
        "id", "day", "country", "url", "amount", "tags", "address"
    ).write.json(str(out))


def frame__unpivot(spark: SparkSession, data: Path, out: Path) -> Rows:
    measures = spark.table("events").select("id", "score", F.col("qty").cast("double"))
    rows = measures.unpivot("id", ["score", "qty"], "measure", "value")
    return rows.groupBy("measure").agg(F.sum("value")).orderBy("measure").collect()


def frame__clean_nulls(spark: SparkSession, data: Path, out: Path) -> Rows:
    rows = spark.table("events").select("country", "score", "qty").fillna({"score": 0.0})
    renamed = rows.replace({"gb": "uk"}, subset="country")
    return renamed.groupBy("country").avg("score").orderBy("country").collect()


def python__several_udfs(spark: SparkSession, data: Path, out: Path) -> Rows:
    host = F.udf(lambda url: url.split("/")[2], "string")
    length = F.udf(len, "int")
    rows = spark.table("events").where("id < 1000000").withColumn("host", host("url"))
    return rows.agg(F.sum(length("host")), F.sum(length("url")), F.max("payload")).collect()


def python__grouped_aggregate(spark: SparkSession, data: Path, out: Path) -> Rows:
    @F.pandas_udf("double")
    def median(score: pd.Series) -> float:
        return score.median()

    medians = spark.table("events").groupBy("day", "country").agg(median("score").alias("median"))
    return medians.agg(F.sum("median")).collect()


def python__to_pandas(spark: SparkSession, data: Path, out: Path) -> Rows:
    rows = spark.table("events").where("id < 1000000").select("id", "ts", "country", "url", "score")
    return [list(rows.toPandas().shape)]


def python__create_and_infer(spark: SparkSession, data: Path, out: Path) -> Rows:
    rows = [{"n": n, "name": f"name {n}", "tags": ["a", "b"][: 1 + n % 2]} for n in range(100_000)]
    return spark.createDataFrame(rows).selectExpr("sum(n)", "sum(size(tags))").collect()
