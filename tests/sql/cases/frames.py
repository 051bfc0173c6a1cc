"""Small programs on DataFrames, files, pandas and UDFs."""

import contextlib
import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from kit import put, written_lines


def _or_raises(make):
    """The result, or the word "raises": for steps where only the fact of an error matters."""
    try:
        result = make()
        if hasattr(result, "schema") and hasattr(result, "collect"):
            result.collect()
        return result
    except Exception:
        return "raises"


@contextlib.contextmanager
def _setting(spark, key, value):
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.unset(key)


def _crew(spark):
    rows = [(1, None, "ada", 50), (2, 1, "bo", 30), (3, 1, "cy", None), (4, 2, "di", 20), (5, 9, "ed", 30)]
    return spark.createDataFrame(rows, "id int, boss int, name string, pay int")


def _arrow_file(file, table, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), file, **options)
    return str(file)


def join_two_children_of_one_parent(spark, tmp):
    crew = _crew(spark)
    low, high = crew.where("id < 4").select("id", "name"), crew.where("id > 2").select("id", "pay")
    yield _or_raises(lambda: low.join(high, low.id == high.id).select(low.name, high.pay))
    totals = crew.groupBy("boss").agg(F.sum("pay").alias("total"))
    yield _or_raises(lambda: crew.join(totals, crew.boss == totals.boss).select(crew.name, totals.total))
    yield _or_raises(lambda: crew.join(totals, crew.boss == totals.boss).drop(totals.boss))
    a, b = crew.alias("a"), crew.alias("b")
    yield _or_raises(lambda: a.join(b, F.col("a.boss") == F.col("b.id")).drop(F.col("b.name")).columns)


def join_the_same_lookup_twice(spark, tmp):
    trips = spark.createDataFrame([(1, "a", "b"), (2, "b", "c")], "trip int, src string, dst string")
    ports = spark.createDataFrame([("a", "Ayr"), ("b", "Bute"), ("c", "Coll")], "code string, port string")
    once = trips.join(ports, trips.src == ports.code).select(trips["*"], ports.port.alias("start"))
    yield _or_raises(lambda: once.join(ports, once.dst == ports.code).select("trip", "start", "port"))
    yield _or_raises(lambda: once.join(ports, once.dst == ports.code).select(once.trip, once.start, ports.port))


def parquet_types_from_other_writers(spark, tmp):
    when = dt.datetime(2024, 3, 4, 5, 6, 7, 891000)
    columns = {
        "u8": pa.array([250], pa.uint8()),
        "u32": pa.array([4000000000], pa.uint32()),
        "u64": pa.array([2**64 - 2], pa.uint64()),
        "ms": pa.array([when], pa.timestamp("ms")),
        "zoned": pa.array([when], pa.timestamp("us", "Asia/Tokyo")),
        "cat": pa.array(["elm"]).dictionary_encode(),
        "big": pa.array(["oak"], pa.large_string()),
        "none": pa.array([None], pa.null()),
        "fixed": pa.array([b"ab"], pa.binary(2)),
        "pair": pa.array([[1, 2]], pa.list_(pa.int16(), 2)),
        "d64": pa.array([when.date()], pa.date64()),
        "span": pa.array([dt.timedelta(seconds=90)], pa.duration("us")),
        "ns": pa.array([when], pa.timestamp("ns")),
    }
    for name, column in columns.items():
        yield _or_raises(lambda: spark.read.parquet(_arrow_file(tmp / f"{name}.parquet", {name: column})))
    yield spark.read.parquet(_arrow_file(tmp / "coerced.parquet", {"t": columns["ns"]}, coerce_timestamps="ms"))
    yield spark.read.parquet(
        _arrow_file(tmp / "int96.parquet", {"t": pa.array([dt.datetime(9999, 12, 31), when], pa.timestamp("us"))}, use_deprecated_int96_timestamps=True)
    )
    yield spark.read.parquet(str(tmp / "u32.parquet")).where("u32 > 5")


def partition_values_that_look_like_numbers(spark, tmp):
    sets = [
        ("-0", "QQ"),
        ("007", "12"),
        ("1e3", "2"),
        ("4d", "5f"),
        ("2024-01-05", "2024-01-05x"),
        ("2024-01", "2024-02"),
        ("3", "9" * 20),
        ("1.10", "5000000000"),
        ("2024-01-05", "2024-01-05 10%3A00%3A00"),
        ("NaN", "1"),
        ("__HIVE_DEFAULT_PARTITION__",),
        ("a+b", "50%25", "x%zz"),
        ("2024-1-5",),
        ("10%3A30%3A00x",),
    ]
    for number, values in enumerate(sets):
        for value in values:
            put(tmp / f"t{number}" / f"k={value}" / "f.txt", "row\n")
        yield _or_raises(lambda: spark.read.text(str(tmp / f"t{number}")).select("k"))


def csv_with_stray_quotes(spark, tmp):
    text = 'id,size,note\n1,"12" pipe,ok\n2,3" nail,"a ""b"" c"\n3,"open,end\n4, "x,y",z\n5,"dir\\",w\n6,"",""\n7,a\\,b\n'
    path = put(tmp / "f.csv", text)
    yield spark.read.csv(path, header=True)
    yield spark.read.csv(path, header=True, escape='"')
    yield spark.read.csv(path, header=True, multiLine=True)
    yield spark.read.csv(path, header=True, multiLine=True, escape='"')
    yield spark.read.csv(path, header=True, quote="")
    yield spark.read.csv(path, header=True, escape="")
    for handling in ("STOP_AT_CLOSING_QUOTE", "BACK_TO_DELIMITER", "SKIP_VALUE"):
        yield _or_raises(lambda: spark.read.csv(path, header=True, unescapedQuoteHandling=handling))


def json_inference_of_conflicting_values(spark, tmp):
    path = put(
        tmp / "f.json",
        '{"a": 1, "b": {"x": 1.50}, "c": [], "d": {}, "e": 99999999999999999999, "f": [1, [2]], "g": "", "h": 1e2, "i": "NaN"}\n'
        '{"a": "one", "b": [1,  2], "c": [null], "d": null, "e": 1, "f": [{"y": true}], "g": 4, "h": "x", "i": 2.5}\n',
    )
    for options in ({}, {"primitivesAsString": True}, {"prefersDecimal": True}, {"dropFieldIfAllNull": True}):
        yield _or_raises(lambda: spark.read.options(**options).json(path))


def pandas_extension_types_come_in(spark, tmp):
    columns = {
        "cat": pd.Categorical(["elm", None, "ash"]),
        "cat_int": pd.Categorical([3, 1, 3]),
        "i64": pd.array([1, None, 2**60 + 1], "Int64"),
        "text": pd.array(["a", None, "c"], "string"),
        "flag": pd.array([True, None, False], "boolean"),
        "when": pd.to_datetime(["2024-03-04 05:06:07.123456", None, "1960-01-01 00:00:00.500000"]),
        "x": [1.5, np.nan, None],
        "mixed": ["a", np.nan, None],
        "span": pd.to_timedelta([1, None, -3], "s"),
        "u8": np.array([1, 2, 200], "uint8"),
        "f32": np.array([0.1, 2, 3], "float32"),
        "money": [Decimal("1.50"), None, Decimal("22.125")],
        "lists": [[1], None, []],
        "dicts": [{"a": 1}, {"a": 2, "b": 3}, None],
        "empty": [None] * 3,
        "zoned": pd.to_datetime(["2024-03-04 05:06", None, "2024-07-01 00:00"]).tz_localize("Europe/Oslo"),
    }
    for name, column in columns.items():
        yield _or_raises(lambda: spark.createDataFrame(pd.DataFrame({name: column})))
    yield _or_raises(lambda: spark.createDataFrame(pd.DataFrame({"b": [1.0, np.nan], "a": [2, 3]}), "a long, b double"))


def udf_results_of_another_type(spark, tmp):
    one = spark.range(1)
    pairs = [
        ("int", 2.5),
        ("double", 2),
        ("string", 2.5),
        ("string", True),
        ("string", [1, 2]),
        ("int", "7"),
        ("int", 2**33),
        ("decimal(5, 1)", Decimal("1.26")),
        ("decimal(5, 1)", 3),
        ("decimal(5, 1)", 1.5),
        ("date", dt.datetime(2024, 1, 2, 3)),
        ("boolean", 1),
        ("double", np.float64(1.5)),
        ("long", np.int64(4)),
        ("array<string>", [1, None]),
        ("a int, b int", {"b": 1}),
        ("array<int>", (1, 2)),
    ]
    for arrow in (None, False):
        for kind, value in pairs:
            yield [arrow, kind, repr(value), _or_raises(lambda: one.select(F.udf(lambda _, v=value: v, kind, useArrow=arrow)("id")).first()[0])]


def sql_view_over_a_frame_registered_again(spark, tmp):
    spark.range(1).createOrReplaceTempView("r2_batch")
    spark.sql("CREATE OR REPLACE TEMP VIEW r2_report AS SELECT count(*) n FROM r2_batch")
    spark.range(5).createOrReplaceTempView("r2_batch")
    yield spark.table("r2_report")


def drop_of_a_replaced_column(spark, tmp):
    df = spark.range(1)
    yield df.withColumn("id", df.id + 1).drop(df.id).columns
    yield df.withColumn("id", F.lit(5)).drop(df["id"]).columns
    yield df.select(df.id.cast("string")).drop(df.id).columns


def partition_column_keeps_its_place(spark, tmp):
    _arrow_file(tmp / "k=1/a.parquet", {"k": [1], "n": [2]})
    yield spark.read.parquet(str(tmp)).columns
    yield spark.read.schema("k int, n long").parquet(str(tmp)).columns


def partition_column_in_a_csv_header(spark, tmp):
    put(tmp / "k=1/a.csv", "k,n\n1,2\n")
    yield _or_raises(lambda: spark.read.csv(str(tmp), header=True))


def stray_file_beside_partitions(spark, tmp):
    put(tmp / "k=1/a.txt", "in")
    put(tmp / "b.txt", "out")
    return spark.read.text(str(tmp))


def tab_separated_row_of_nulls(spark, tmp):
    path = put(tmp / "f.tsv", "a\tb\n\t\n")
    yield spark.read.csv(path, sep="\t", multiLine=True)
    yield spark.read.csv(path, sep="\t")
    yield spark.read.csv(put(tmp / "g.csv", "a\n \nb\n"), multiLine=True)


def return_inside_quotes(spark, tmp):
    for number, text in enumerate(['"a\rb"\n', '"a\r\nb"\n', 'h\n"a\r\nb"\n', 'h\n"a\rb"\n', 'h\r\n"a\rb"\r\n']):
        yield spark.read.csv(put(tmp / f"{number}.csv", text), multiLine=True)


def unbalanced_quotes(spark, tmp):
    yield spark.read.csv(put(tmp / "a.csv", 'x\n"\n'))
    yield spark.read.csv(put(tmp / "b.csv", '"a\\",b,"",""\n'))
    yield spark.read.csv(put(tmp / "c.csv", 'a,""\n'), escape="")


def csv_of_one_null(spark, tmp):
    spark.sql("SELECT CAST(NULL AS STRING) a").write.csv(str(tmp / "o"))
    return written_lines(tmp / "o")


def file_name_is_a_uri(spark, tmp):
    df = spark.read.text(put(tmp / "a b.txt", "x"))
    return df.select(F.substring_index(F.input_file_name(), "/", -1).alias("f"), "_metadata.file_name")


def union_by_name_adds_a_field_in_an_array(spark, tmp):
    left, right = spark.sql("SELECT array(named_struct('a', 1)) v"), spark.sql("SELECT array(named_struct('b', 2)) v")
    return left.unionByName(right, allowMissingColumns=True)


def drop_duplicates_by_a_repeated_name(spark, tmp):
    return spark.range(2).select("id", "id").dropDuplicates(["id"])


def column_of_the_frame_behind_a_view(spark, tmp):
    df = spark.range(2)
    df.createOrReplaceTempView("r2_two")
    yield _or_raises(lambda: spark.table("r2_two").where(df.id == 1))
    yield _or_raises(lambda: spark.sql("SELECT * FROM r2_two").select(df.id))
    yield _or_raises(lambda: df.select(df.where("id > 0").id))


def rdd_with_a_fraction_after_an_integer(spark, tmp):
    yield spark.sparkContext.parallelize([(1,), (2.5,)], 1).toDF()
    yield _or_raises(lambda: spark.sparkContext.parallelize([(1.5,), (2,)], 1).toDF())


def pandas_aggregate_of_no_rows(spark, tmp):
    @F.pandas_udf("long")
    def size(values: pd.Series) -> int:
        return len(values)

    yield spark.range(5).where("id > 9").agg(size("id").alias("n"))


def null_json_document(spark, tmp):
    return spark.range(1).select(F.from_json(F.lit("null"), "a int, _corrupt_record string").alias("v"))


def new_folder_of_a_table_needs_a_repair(spark, tmp):
    spark.sql("SELECT 1 n, 1 k").write.partitionBy("k").option("path", str(tmp / "t")).saveAsTable("r2_listed")
    _arrow_file(tmp / "t/k=2/a.parquet", {"n": pa.array([2], pa.int32())})
    spark.catalog.refreshTable("r2_listed")
    return spark.table("r2_listed")


def partition_column_in_csv_and_json_files(spark, tmp):
    put(tmp / "c/k=1/a.csv", "a,k,b\nA,1,B\n")
    yield spark.read.csv(str(tmp / "c"), header=True)
    yield spark.read.csv(str(tmp / "c"), header=True, inferSchema=True).select("b")
    yield spark.read.csv(str(tmp / "c"), header=True, schema="a string, k int, b string")
    put(tmp / "j/k=1/a.json", '{"a": "A", "k": 1, "z": "Z"}\n')
    yield spark.read.json(str(tmp / "j"))


def drop_duplicates_by_a_name_on_both_sides(spark, tmp):
    return spark.range(2).selectExpr("id", "id + 1 id").dropDuplicates(["id"])


def drop_from_a_frame_joined_to_its_child(spark, tmp):
    df = spark.range(1).selectExpr("id", "7 v")
    child = df.where("v < 0")
    return df.join(child, "id", "left").drop(child.v)
