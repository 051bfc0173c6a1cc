"""Where classic PySpark and its Connect client differ, and files that invite a wrong answer."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from kit import put
from pyspark.errors import AnalysisException
from pyspark.sql import functions as F
from pyspark.testing import assertDataFrameEqual


def _rows(spark):
    return spark.sql("SELECT * FROM VALUES (1, 'a', DATE'2024-01-31', 1.5D), (2, NULL, NULL, NULL) t(id, g, day, d)")


def an_empty_list_of_columns_is_not_all_of_them(spark, tmp):
    rows = _rows(spark)
    yield from [rows.fillna(0, []), rows.dropna(subset=[]), rows.dropna("all", subset=[]), rows.replace("a", "z", []), rows.withColumns({})]


def one_entry_fills_a_column_of_any_type(spark, tmp):
    yield _rows(spark).fillna({"day": "2020-01-01"})
    yield _rows(spark).fillna("2020-01-01", ["day"])


def aggregate_shortcuts(spark, tmp):
    yield _rows(spark).groupBy("G").max("ID")
    yield _rows(spark).groupBy("g").agg({"id": "mean"})


def the_testing_helper_works(spark, tmp):
    assertDataFrameEqual(_rows(spark), _rows(spark).orderBy(F.desc("id")))
    return "equal"


def a_fraction_for_an_int_fails(spark, tmp):
    return spark.createDataFrame([(1.5,)], "a int")


def changing_the_engines_memory_fails(spark, tmp):
    spark.conf.set("spark.executor.memory", "3g")


def pandas_sees_the_session_zone(spark, tmp):
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    rows = spark.sql("SELECT t, struct(t) n FROM VALUES (TIMESTAMP'2024-01-01 22:00') v(t)")
    yield rows.select(F.pandas_udf(lambda it: it, "timestamp")("t").cast("string").alias("t"), F.pandas_udf(lambda it: it.t.astype(str), "string")("n").alias("n"))
    days = rows.groupBy("t").applyInPandas(lambda key, it: pd.DataFrame({"k": [str(key[0])], "t": it.t.dt.floor("D")}), "k string, t timestamp")
    yield days.selectExpr("k", "string(t) t")


def nested_fields_meet_by_name(spark, tmp):
    first, second = spark.sql("SELECT array(named_struct('a', 1, 'b', 2)) x"), spark.sql("SELECT array(named_struct('b', 3, 'a', 4), NULL) x")
    yield first.unionByName(second)
    first.write.saveAsTable("by_name", path=str(tmp / "t"))
    second.write.saveAsTable("by_name", mode="append")
    yield spark.table("by_name")


def an_append_must_describe_its_table(spark, tmp):
    rows = _rows(spark)
    rows.write.partitionBy("id").saveAsTable("described", path=str(tmp / "t"))
    for writer in [rows.drop("d").write.partitionBy("id"), rows.write.partitionBy("g"), rows.write.partitionBy("id").format("json")]:
        try:
            yield writer.saveAsTable("described", mode="append")
        except AnalysisException:
            yield "refused"


def a_created_table_can_be_read(spark, tmp):
    _rows(spark).write.parquet(str(tmp / "t"))
    return spark.catalog.createTable("created", str(tmp / "t"))


def reading_only_the_corrupt_record_fails(spark, tmp):
    return spark.read.csv(put(tmp / "a.csv", "1,x\n"), "a int, b int, _corrupt_record string").select("_corrupt_record")


def _parquet(tmp, **columns):
    pq.write_table(pa.table(columns), tmp / "a.parquet")
    return str(tmp / "a.parquet")


def parquet_nanoseconds_fails(spark, tmp):
    return spark.read.parquet(_parquet(tmp, t=pa.array([1001], pa.timestamp("ns"))))


def parquet_numbers_as_text_fails(spark, tmp):
    return spark.read.schema("a string").parquet(_parquet(tmp, a=[1]))


def parquet_names_that_differ_in_case_fails(spark, tmp):
    return spark.read.parquet(_parquet(tmp, a=[1], A=[2]))


def a_shredded_variant_is_put_together(spark, tmp):
    """The first row has `a` as a column and {"b": true} beside it. The second has no `a`."""
    metadata, rest = b"\x01\x02\x00\x01\x02ab", b"\x02\x01\x01\x00\x01\x04"
    field = pa.struct([("value", pa.binary()), ("typed_value", pa.int64())])
    typed = pa.struct([pa.field("a", field, nullable=False)])
    layout = pa.struct([pa.field("metadata", pa.binary(), nullable=False), ("value", pa.binary()), ("typed_value", typed)])
    rows = [(metadata, rest, ((None, 7),)), (metadata, rest, ((None, None),)), (metadata, None, ((b"\x05x", None),)), (metadata, b"\x0c\x05", None), None]
    return spark.read.schema("v variant").parquet(_parquet(tmp, v=pa.array(rows, layout))).select(F.to_json("v"))
