"""A DataFrame keeps what it was made with, and its columns keep their identities."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
from pyspark.sql import Observation, Row, Window
from pyspark.sql import functions as F
from pyspark.sql.types import StructType


def _or_raises(make):
    try:
        result = make()
        if hasattr(result, "collect"):
            result.collect()
        return result
    except Exception:
        return "raises"


def _with_setting(spark, key, value, make):
    spark.conf.set(key, value)
    try:
        return make()
    finally:
        spark.conf.unset(key)


def columns_made_in_a_loop_keep_their_own_closures(spark, tmp):
    plain = [F.udf(lambda v: v + n, "long")("id").alias(f"u{n}") for n in range(3)]
    vectors = [F.pandas_udf(lambda v: v * n, "long")("id").alias(f"p{n}") for n in range(3)]
    yield spark.range(1, 3).select(*plain, *vectors)
    frames = []
    for n in range(2):
        frames.append(spark.range(2).mapInPandas(lambda tables: (it + n for it in tables), "id long"))
    yield from frames


def function_is_pickled_at_its_first_use(spark, tmp):
    state = {"n": 1}
    function = F.udf(lambda _: state["n"], "long")
    state["n"] = 2
    first = function("id")
    state["n"] = 3
    return spark.range(1).select(first.alias("a"), function("id").alias("b"))


def function_registered_again_leaves_older_frames(spark, tmp):
    spark.udf.register("fv_tag", lambda: "old")
    frames = [spark.range(1).selectExpr("fv_tag() v"), spark.range(1).where("fv_tag() = 'old'"), spark.sql("SELECT fv_tag() v")]
    spark.udf.register("fv_tag", lambda: "new")
    yield from frames


def schema_and_values_are_copied(spark, tmp):
    schema, rows, wanted = StructType().add("a", "long"), [(1,), (2,)], [1]
    frame = spark.createDataFrame(rows, schema)
    pivoted = frame.groupBy().pivot("a", wanted)
    schema.add("b", "long"), rows.append((3,)), wanted.append(2)
    yield frame
    yield pivoted.count()


def long_chain_keeps_the_settings_of_each_step(spark, tmp):
    frame = spark.range(1)
    for _ in range(210):
        frame = frame.where("id = 0")
    frame = _with_setting(spark, "spark.sql.ansi.enabled", "false", lambda: frame.selectExpr("int('x') v"))
    yield frame
    yield _or_raises(lambda: frame.select("typo").columns)


def replaced_column_is_not_the_old_one(spark, tmp):
    frame = spark.createDataFrame([(1, None), (2, 5)], "a int, b int")
    changed = frame.withColumn("b", F.lit(9))
    yield _or_raises(lambda: changed.select(frame.b))
    yield changed.where(frame.b.isNull())
    yield frame.fillna(0).where(frame.b.isNull())
    yield frame.select("a").where(frame.b == 5)
    yield frame.localCheckpoint().select(frame.b)
    yield frame.union(frame).select(frame.b)
    yield _or_raises(lambda: frame.toDF("a", "b").select(frame.b))


def self_joins_take_the_left_side_or_raise(spark, tmp):
    frame = spark.createDataFrame([(1, 2), (2, 3), (3, None)], "id int, next int")
    child = frame.where("id > 1")
    yield frame.join(child, frame.id == child.id).count()
    yield frame.join(frame, frame.id != frame.id).count()
    yield frame.join(frame, frame.id == 1).count()
    yield _or_raises(lambda: frame.join(child, frame.next == child.id))
    yield _with_setting(spark, "spark.sql.analyzer.failAmbiguousSelfJoin", "false", lambda: frame.join(child, "id").select(child.next))
    renamed = child.select(child.id.alias("k"))
    yield frame.join(renamed, frame.next == renamed.k).select(frame.id, renamed.k)


def columns_that_spark_finds_again(spark, tmp):
    frame = spark.createDataFrame([(1, 5), (1, 7), (2, 3)], "k int, x int")
    top = frame.groupBy("k").agg(F.max("x").alias("top"))
    joined = frame.join(top, frame.k == top.k)
    yield joined.select((top.top - F.min(frame.x).over(Window.partitionBy(frame.k))).alias("span"))
    yield frame.to(StructType().add("x", "integer").add("k", "long")).select(frame.x)
    frame.write.option("path", str(tmp / "t")).saveAsTable("fv_table")
    yield spark.table("fv_table").where(spark.table("fv_table").k == 2)


def aggregate_takes_later_filters_and_sorts(spark, tmp):
    frame = spark.range(7)
    grouped = frame.groupBy(F.col("id") % 3).agg(F.count("*").alias("n"))
    yield grouped.where("id % 3 = 0")
    yield grouped.where((F.sum("id") > 5) & (grouped.n > 1)).select(grouped.n)
    yield grouped.sort(F.desc(F.col("id") % 3)).collect()


def sql_view_follows_what_is_beneath_it(spark, tmp):
    spark.range(3).write.parquet(str(tmp / "p"))
    spark.sql(f"CREATE OR REPLACE TEMP VIEW fv_files AS SELECT uuid() u, count(*) n FROM parquet.`{tmp}/p`")
    first = spark.table("fv_files").first()
    spark.range(1).write.mode("append").parquet(str(tmp / "p"))
    second = spark.table("fv_files").first()
    yield [first.n, second.n, first.u == second.u]
    spark.sql("CREATE OR REPLACE TEMP VIEW fv_a AS SELECT 1 x, 'k' y")
    spark.sql("CREATE OR REPLACE TEMP VIEW fv_b AS SELECT * FROM fv_a")
    for columns in ["'j' y, 5 z, 2 X", "'j' y, 2.5 x", "7 y, 2Y x", "7 y"]:
        spark.sql(f"CREATE OR REPLACE TEMP VIEW fv_a AS SELECT {columns}")
        yield _or_raises(lambda: spark.table("fv_b"))


def view_keeps_its_settings_and_parameters(spark, tmp):
    spark.sql("CREATE OR REPLACE TEMP VIEW fv_zone AS SELECT string(timestamp_seconds(:n)) s", {"n": 60})
    return _with_setting(spark, "spark.sql.session.timeZone", "Asia/Tokyo", lambda: spark.table("fv_zone").collect())


def later_temporary_view_hides_no_table_from_a_view(spark, tmp):
    spark.sql(f"CREATE TABLE fv_hidden USING parquet LOCATION '{tmp}/t' AS SELECT 1 n")
    spark.sql("CREATE OR REPLACE TEMP VIEW fv_over AS SELECT * FROM fv_hidden")
    spark.sql("CREATE OR REPLACE TEMP VIEW fv_hidden AS SELECT 2 n")
    return spark.table("fv_over")


def view_of_itself_fails(spark, tmp):
    spark.sql("CREATE OR REPLACE TEMP VIEW fv_c AS SELECT 1 n")
    spark.sql("CREATE OR REPLACE TEMP VIEW fv_d AS SELECT * FROM fv_c")
    spark.sql("CREATE OR REPLACE TEMP VIEW fv_c AS SELECT * FROM fv_d")


def observed_rows_are_computed_once(spark, tmp):
    calls, seen = spark.sparkContext.accumulator(0), Observation()

    def counted(value):
        calls.add(1)
        return value

    frame = spark.range(10).select(F.udf(counted, "long")("id").alias("v"))
    metrics = [F.sum("v").alias("sum"), F.avg("v").alias("mean"), F.approx_count_distinct(F.col("v") % 3).alias("kinds")]
    metrics += [F.sort_array(F.collect_set(F.col("v") % 2)).alias("set")]
    metrics += [F.max(F.struct(F.col("v").cast("int"), "v")).alias("top"), F.create_map(F.lit("n"), F.count("*")).alias("counts")]
    frame.observe(seen, *metrics).where("v > 6").write.parquet(str(tmp / "p"))
    yield [seen.get, calls.value]
    yield spark.read.parquet(str(tmp / "p"))


def observation_sees_rows_that_a_join_drops(spark, tmp):
    spark.range(1000).write.parquet(str(tmp / "p"))
    seen = Observation()
    observed = spark.read.parquet(str(tmp / "p")).observe(seen, F.count("*").alias("n"), F.max("id").alias("top"))
    return [observed.join(spark.range(3), "id").count(), seen.get]


def observation_through_a_view_keeps_the_first_action(spark, tmp):
    seen = Observation()
    spark.range(4).observe(seen, F.count("*").alias("n")).createOrReplaceTempView("fv_seen")
    spark.table("fv_seen").groupBy().sum().collect()
    spark.table("fv_seen").limit(1).collect()
    return seen.get


def observation_of_no_rows(spark, tmp):
    seen = Observation()
    spark.range(4).where("id > 9").observe(seen, F.count("*").alias("n"), F.sum("id").alias("s"), F.lit(1).alias("one")).collect()
    return seen.get


def rows_follow_classic_conversions(spark, tmp):
    row = ([Decimal("0.125")], {"k": Decimal("-0.135")}, (Decimal("2.5"),))
    yield spark.createDataFrame([row], "a array<decimal(5, 2)>, m map<string, decimal(5, 2)>, s struct<d: decimal(3, 0)>")
    yield _or_raises(lambda: spark.createDataFrame([(Decimal("1000"),)], "a decimal(3, 1)"))
    yield spark.createDataFrame([(1e10,), (True,), (2,), ([1, None],), (1e-5,), (0.5,)], "a string")
    yield spark.createDataFrame([(1.5, 300, "7")], "a int, b tinyint, c int", verifySchema=False)
    yield spark.createDataFrame([(1, "x"), ("y", 2.5)])
    yield spark.createDataFrame([{"b": 1, "a": {"k": [1]}}, {"c": dt.date(2024, 1, 2)}])
    yield spark.createDataFrame([Row(a=Row(t=dt.datetime(2024, 1, 2, 3), d=dt.timedelta(1, 2)), b=bytearray(b"x"))], ["first"])
    yield spark.createDataFrame([1, None], "int")


def large_integers_reach_pandas(spark, tmp):
    frame = spark.sql("SELECT * FROM VALUES (9007199254740993, named_struct('a', 1), array(1), 1Y), (NULL, NULL, NULL, 2Y) t(n, s, l, b)")

    def described():
        table = frame.toPandas()
        return [list(map(str, table.dtypes)), [repr(it) for it in table.iloc[0]], repr(frame.where("n > 0").toPandas().n[0])]

    yield described()
    yield _with_setting(spark, "spark.sql.execution.arrow.pyspark.enabled", "false", described)


def pandas_comes_in_without_arrow(spark, tmp):
    table = pd.DataFrame({"i": np.array([1, 2], "int32"), "x": [1.5, np.nan], "t": pd.to_datetime(["2024-03-04 05:06:07", None]), "d": [{"a": 1}, {"a": 2}]})
    return _with_setting(spark, "spark.sql.execution.arrow.pyspark.enabled", "false", lambda: spark.createDataFrame(table))


def workers_follow_the_sessions_settings(spark, tmp):
    sizes = spark.range(0, 7, 1, 1).mapInPandas(lambda tables: (pd.DataFrame({"n": [len(it)]}) for it in tables), "n long")
    yield _with_setting(spark, "spark.sql.execution.arrow.maxRecordsPerBatch", "3", sizes.collect)
    kind = F.udf(lambda value: type(value).__name__)
    yield _with_setting(spark, "spark.sql.execution.pyspark.binaryAsBytes", "false", lambda: spark.range(1).select(kind(F.lit(b"a"))).collect())


def errors_have_their_state_and_parameters(spark, tmp):
    for make in [lambda: spark.range(1).select("nope"), lambda: spark.table("fv_nowhere")]:
        try:
            make()
        except Exception as error:
            yield [error.getCondition(), error.getSqlState(), error.getMessageParameters()]
