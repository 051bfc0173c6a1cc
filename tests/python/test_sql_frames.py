"""What DataFrames promise where Spark gives no answer to record."""

import pytest
from pyspark.errors import ArithmeticException, PythonException
from pyspark.sql import Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.connect import plan, proto
from pyspark.sql.connect.dataframe import DataFrame


@pytest.fixture
def spark(sc):
    return SparkSession(sc)


def test_a_metric_that_fails_leaves_the_write_done_once(spark, tmp_path):
    seen, path = Observation(), str(tmp_path / "out")
    ratio = (F.count("*") / F.sum(F.col("id") * 0)).alias("ratio")
    spark.range(5).observe(seen, ratio).write.mode("append").parquet(path)
    assert spark.read.parquet(path).count() == 5
    with pytest.raises(ArithmeticException, match="DIVIDE_BY_ZERO"):
        seen.get  # noqa: B018


def test_a_task_that_is_run_again_is_observed_once(start, tmp_path):
    spark, seen, mark = SparkSession(start("local[2,3]")), Observation(), tmp_path / "failed"

    def fail_once(value):
        if value == 19_999 and not mark.exists():
            mark.touch()
            raise OSError("not this time")
        return value

    observed = spark.range(0, 20_000, 1, 2).observe(seen, F.count("*").alias("n"))
    observed.select(F.udf(fail_once, "long")("id")).write.format("noop").mode("append").save()
    assert mark.exists()
    assert seen.get == {"n": 20_000}


def test_a_frame_that_a_query_reads_twice_is_observed_once(spark):
    seen = Observation()
    observed = spark.range(100).observe(seen, F.sum("id").alias("total"))
    assert observed.union(observed).repartition(3).sort("id").count() == 200
    assert seen.get == {"total": 4950}


def test_the_state_of_metrics_does_not_grow_with_the_rows(start):
    spark, seen = SparkSession(start(driver_maxResultSize="1m")), Observation()
    key = F.col("id") % 1000
    metrics = [F.size(F.collect_set(key)).alias("keys"), F.sum("id").alias("sum")]
    metrics += [F.min(key.cast("string")).alias("least"), F.avg(key).alias("mean")]
    observed = spark.range(0, 2_000_000, 1, 2).observe(seen, *metrics)
    observed.write.format("noop").mode("append").save()
    assert seen.get == {"keys": 1000, "sum": 1_999_999_000_000, "least": "0", "mean": 499.5}


def test_metrics_without_keys_are_merged_as_well(start):
    spark, seen = SparkSession(start()), Observation()
    metrics = [F.size(F.collect_list("id")).alias("n"), F.last("id").alias("last")]
    spark.range(0, 300_000, 1, 2).observe(seen, *metrics, F.var_pop("id").alias("v")).count()
    assert seen.get == {"n": 300_000, "last": 299_999, "v": pytest.approx((300_000**2 - 1) / 12)}


@pytest.mark.parametrize("letter", ["x", "é", "語", "\n"])
@pytest.mark.parametrize("length", [400, 100_000])
def test_a_long_error_arrives_whole(start, letter, length):
    def fail(_):
        raise ValueError(letter * length + "the end")

    with pytest.raises(PythonException) as caught:
        SparkSession(start()).range(1).select(F.udf(fail)("id")).collect()
    assert letter * length + "the end" in str(caught.value)


def test_the_fields_that_a_spark_3_client_sends_are_read(start):
    spark = SparkSession(start())

    def sql(text, **arguments):
        command = proto.Command(sql_command=proto.SqlCommand(sql=text, **arguments))
        return spark.client.execute_command(command)

    seven = proto.Expression.Literal(integer=7)
    sql("CREATE TEMP VIEW named AS SELECT :n a", args={"n": seven})
    query = proto.SQL(query="SELECT a, ? b FROM named", pos_args=[seven])
    renaming = proto.WithColumnsRenamed(
        input=proto.Relation(sql=query), rename_columns_map={"a": "c"}
    )
    frame = DataFrame(plan.CachedRelation(proto.Relation(with_columns_renamed=renaming)), spark)
    assert frame.first().asDict() == {"c": 7, "b": 7}


def test_a_mistaken_name_raises_at_once_after_a_correlated_subquery(start):
    spark = SparkSession(start())
    inner = spark.range(5).toDF("k").where(F.col("k") == F.col("n").outer() * 2)
    assert spark.range(5).toDF("n").where(inner.exists()).count() == 3
    with pytest.raises(Exception, match="UNRESOLVED_COLUMN"):
        spark.range(5).select("typo")
