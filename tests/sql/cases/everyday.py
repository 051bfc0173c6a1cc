"""Habits of ordinary PySpark programs."""

from decimal import Decimal

import pandas as pd
from pyspark.sql import Observation
from pyspark.sql import functions as F

from kit import put


def _staff(spark):
    rows = [(1, "ann", 100, "a"), (2, "bob", 80, "a"), (3, "cy", 120, "b"), (4, "di", 60, "b")]
    return spark.createDataFrame(rows, "id int, name string, pay int, dept string")


def udf_keeps_the_variables_it_was_applied_with(spark, tmp):
    df = spark.createDataFrame([("M", "GB")], "sex string, country string")
    for column, names in {"sex": {"M": "male"}, "country": {"GB": "United Kingdom"}}.items():
        df = df.withColumn(column, F.udf(lambda value: names.get(value))(column))
    return df


def grouped_function_keeps_the_variables_it_was_applied_with(spark, tmp):
    frames = []
    for factor in (1, 3):

        def scale(rows):
            return pd.DataFrame({"total": [rows.pay.sum() * factor]})

        frames.append(_staff(spark).groupBy("dept").applyInPandas(scale, "total long"))
    yield from frames


def arguments_are_copied(spark, tmp):
    keys, names = ["dept"], {"id": "x"}
    staff = _staff(spark)
    unique, joined, renamed = staff.dropDuplicates(keys), staff.join(staff.select("id", "dept"), keys), staff.withColumnsRenamed(names)
    keys.append("id")
    names["id"] = "y"
    return [unique.count(), joined.count(), renamed.columns]


def observation_counts_the_rows_that_were_written(spark, tmp):
    path, seen = str(tmp / "p"), Observation()
    spark.range(5).write.parquet(path)
    fresh = spark.range(3, 8).join(spark.read.parquet(path), "id", "left_anti")
    fresh.observe(seen, F.count(F.lit(1)).alias("n")).write.mode("append").parquet(path)
    return seen.get


def observed_overwrite_of_its_own_input(spark, tmp):
    path = str(tmp / "p")
    spark.range(4).withColumn("k", F.col("id") % 2).write.partitionBy("k").parquet(path)
    moved = spark.read.parquet(path).withColumn("id", F.col("id") + 1).observe(Observation(), F.sum("id").alias("n"))
    moved.write.mode("overwrite").option("partitionOverwriteMode", "dynamic").partitionBy("k").parquet(path)
    return spark.read.parquet(path)


def join_to_its_own_aggregate(spark, tmp):
    staff = _staff(spark)
    top = staff.groupBy("dept").agg(F.max("pay").alias("top"))
    yield staff.join(top, staff.dept == top.dept).select(staff["*"], top.top)
    yield staff.join(top, "dept").select(staff.name, staff.dept, top.top)
    yield staff.join(staff, staff.id == staff.id).count()


def sort_by_a_grouping_expression(spark, tmp):
    staff = _staff(spark)
    return staff.groupBy(F.col("id") % 2).count().sort(staff.id % 2).collect()


def decimals_round_and_divide(spark, tmp):
    yield spark.createDataFrame([(Decimal("0.125"),)], "a decimal(5, 2)")
    yield spark.range(10, 11).select((F.col("id").cast("decimal(10, 2)") / F.lit(3).cast("int")).alias("q"))
    yield spark.read.csv(put(tmp / "f.csv", "1, 56.43\n"), schema="id int, a decimal(12, 2)")


def rollup_of_an_expression_goes_to_pandas(spark, tmp):
    return sorted(map(repr, _staff(spark).rollup((F.col("id") + 1).alias("k")).count().toPandas().k.fillna(0)))


def mixed_pandas_column(spark, tmp):
    yield spark.createDataFrame(pd.DataFrame({"m": [1, "x"]}))
    yield spark.createDataFrame(pd.DataFrame({"b": [1, 2]}), "b string")


def long_error_arrives_whole(spark, tmp):
    def fail(_):
        raise ValueError("x" * 3000 + " the end")

    try:
        spark.range(1).select(F.udf(fail)("id")).collect()
    except Exception as error:
        return [type(error).__name__, "the end" in str(error)]


def folders_inside_a_partition_are_read(spark, tmp):
    for number, name in enumerate(["d=1/union_1/f", "d=1/union_2/f", "d=2/f"]):
        put(tmp / "t" / name, f"{number}\n")
    return spark.read.text(str(tmp / "t"))


def empty_partition_folder_is_passed_over(spark, tmp):
    (tmp / "t/a=1").mkdir(parents=True)
    put(tmp / "t/a=2/b=1/f", "row\n")
    return spark.read.text(str(tmp / "t"))


def frame_keeps_the_files_it_was_made_from(spark, tmp):
    for k in range(3):
        put(tmp / f"t/k={k}/old", "old\n")
    before = spark.read.text(str(tmp / "t"))
    for k in range(5):
        put(tmp / f"t/k={k}/new", "new\n")
    return before.where("k > 0")


def runtime_filter_stays_behind_its_guard(spark, tmp):
    rows = spark.createDataFrame([(1, "1"), (2, "n/a")], "id long, s string")
    good = rows.join(spark.range(1, 2), "id", "left_semi")
    return good.join(spark.range(3).toDF("k"), F.col("s").cast("long") == F.col("k")).count()


def dates_written_with_the_old_calendar(spark, tmp):
    keys = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]
    try:
        for key in keys:
            spark.conf.set(key, "LEGACY")
        spark.sql("SELECT DATE'0001-01-01' d, array(DATE'1500-06-01') a, TIMESTAMP'1500-06-01 12:00:00' t").write.parquet(str(tmp / "p"))
    finally:
        for key in keys:
            spark.conf.unset(key)
    return spark.read.parquet(str(tmp / "p")).where("d = DATE'0001-01-01'").selectExpr("string(d)", "string(a)", "string(t)")
