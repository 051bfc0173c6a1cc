"""Where rows pass between SQL and Python. The quick ways must give what PySpark's own code does."""

import datetime as dt
import os
import time
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import Row, SparkSession, Window, types
from pyspark.sql import functions as F
from pyspark.sql.conversion import ArrowTableToRowsConversion

EVERY_TYPE = [
    "id",
    "CAST(id % 100 AS TINYINT)",
    "CAST(id / 7 AS FLOAT)",
    "id % 2 = 0",
    "concat('é', id)",
    "concat('few', id % 3)",
    "CAST(id / 8 - 50 AS DECIMAL(12, 3))",
    "CAST(id % 2 AS DECIMAL(38, 20))",
    "date_add(DATE '1969-01-01', CAST(id AS INT))",
    "timestamp_micros(1762056000000000 + id * 10000007)",
    "timestamp_seconds(-id * 100000)",
    "CAST(timestamp_micros(id * 999999999 - 5) AS TIMESTAMP_NTZ)",
    "make_dt_interval(0, 0, 0, id / 4)",
    "CAST(concat('b', id) AS BINARY)",
    "array_repeat(nullif(id, 5), CAST(id % 3 AS INT))",
    "map(concat('k', id), array(date_add(DATE '2020-01-01', CAST(id AS INT))))",
    "named_struct('a', nullif(id % 4, 1), 'b', array(named_struct('c', CAST(id AS STRING))))",
    "NULL",
]


@pytest.fixture
def spark(start):
    return SparkSession(start())


@pytest.fixture
def in_new_york(monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("condition", ["true", "id % 5 > 0"])
def test_rows_hold_the_values_that_pyspark_makes(in_new_york, spark, condition):
    columns = [f"if({condition}, {it}, NULL) c{at}" for at, it in enumerate(EVERY_TYPE)]
    frame = spark.range(0, 1500, 1, 2).selectExpr(*columns)
    expected = ArrowTableToRowsConversion.convert(*frame._to_table())
    for rows in (frame.collect(), list(frame.toLocalIterator()), frame.rdd.collect()):
        assert repr(rows).replace(", fold=1", "") == repr(expected)


def test_a_row_still_refuses_a_field_that_it_lacks(spark):
    row = spark.range(1).selectExpr("id + 7 AS a", "'x' AS b").first()
    assert (type(row), row.a, row["b"], row[-1], row[:1]) == (Row, 7, "x", "x", (7,))
    assert not hasattr(row, "c")
    assert not hasattr(Row(1, 2), "a")
    with pytest.raises(ValueError, match="c"):
        row["c"]


@pytest.mark.parametrize(
    ("schema", "bad"),
    [
        ("a TINYINT", (128,)),
        ("a LONG", (True,)),
        ("a DOUBLE", (1,)),
        ("a INT NOT NULL", (None,)),
        ("a INT", (1, 2)),
        ("a DECIMAL(5, 2) NOT NULL", (Decimal("NaN"),)),
        ("a ARRAY<INT>", ([1, "2"],)),
        ("a MAP<INT, INT>", ({None: 1},)),
        ("a STRUCT<b: DATE>", {"a": {"b": "2020-01-01"}}),
    ],
)
def test_a_bad_value_raises_pysparks_error(spark, schema, bad):
    with pytest.raises(PySparkException) as expected:
        types._make_type_verifier(spark._parse_ddl(schema))(bad)
    with pytest.raises(type(expected.value)) as found:
        spark.createDataFrame([bad] * 3, schema)
    assert str(found.value) == str(expected.value)


def test_a_late_row_can_settle_an_inferred_type(spark):
    rows = [{"a": None, "b": [None]}] * 500 + [{"a": dt.date(2020, 1, 1), "b": [1.5], "c": 1}]
    schema = spark.createDataFrame(rows).schema
    assert schema.simpleString() == "struct<a:date,b:array<double>,c:bigint>"


def test_each_group_has_the_types_that_it_would_have_alone(spark):
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "25")
    rows = spark.range(100).selectExpr("id DIV 10 AS k", "nullif(id, 35) AS n", "id / 2 AS x")

    def describe(key, group):
        total = group.x.sum()
        group["x"] = 0.0
        summary = f"{group.n.dtype} {group.index.tolist() == list(range(10))} {total}"
        return pd.DataFrame({"summary": [summary], "k": [key[0]], "n": [group.n.max()]})

    found = rows.groupBy("k").applyInPandas(describe, "k LONG, n LONG, summary STRING")
    assert sorted(found.collect()) == [
        (k, k * 10 + 9, f"{'float64' if k == 3 else 'int64'} True {k * 50 + 22.5}")
        for k in range(10)
    ]


def test_aggregate_udfs_get_each_group(spark):
    @F.pandas_udf("double")
    def spread(values: pd.Series) -> float:
        return None if values.iloc[0] % 7 == 0 else float(values.max() + len(values))

    rows = spark.range(0, 30_000, 1, 1).selectExpr("id % 7 AS k", "id")
    expected = {k: max(range(k, 30_000, 7)) + len(range(k, 30_000, 7)) for k in range(7)} | {
        0: None
    }
    assert dict(rows.groupBy("k").agg(spread("id")).collect()) == expected
    windowed = rows.select("k", spread("id").over(Window.partitionBy("k")))
    assert dict(windowed.distinct().collect()) == expected


def test_adjacent_udfs_share_one_trip(spark, capsys):
    double = F.udf(lambda n: n * 2, "long")
    label = F.udf(lambda n, suffix: f"{n}{suffix}", "string")
    negate = F.pandas_udf(lambda numbers: -numbers, "long")
    rows = spark.range(20_000).selectExpr("id", "concat('-', id) AS suffix")
    frame = rows.select("*", label(negate(double("id")), suffix="suffix"), double("id"))
    assert frame.collect() == [(n, f"-{n}", f"{-2 * n}-{n}", 2 * n) for n in range(20_000)]
    frame.explain()
    assert capsys.readouterr().out.count("EvalPython") == 1


def test_other_columns_wait_for_a_udf_that_reads_all_its_input_first(start):
    spark = SparkSession(start("local[1]", driver_memory="64m"))

    @F.pandas_udf("long")
    def all_at_once(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        yield pd.concat(list(batches))

    rows = spark.range(0, 100_000, 1, 1).selectExpr("id", "lpad(id, 1000, '0') AS wide")
    frame = rows.withColumn("same", all_at_once("id"))
    assert frame.selectExpr("count_if(CAST(wide AS LONG) = same)").first()[0] == 100_000


def test_an_iterator_reads_large_and_empty_partitions_in_order(sc):
    rows = SparkSession(sc).range(0, 6000, 1, 6).where("id DIV 1000 <> 2")
    wide = rows.selectExpr("id", "repeat('x', if(id < 2000, 20000, 1)) AS text")
    assert [row.id for row in wide.toLocalIterator()] == [*range(2000), *range(3000, 6000)]
    assert [row.id for row in rows.orderBy(-F.col("id")).toLocalIterator()][:2] == [5999, 5998]
    assert list(rows.where("id < 0").toLocalIterator()) == []


def test_quantiles_with_no_relative_error_are_exact(spark):
    numbers = spark.range(100_000).selectExpr("id * 7919 % 100000 + 1 AS n")
    assert numbers.approxQuantile("n", [0.125, 0.5, 0.75], 0) == [12_500, 50_000, 75_000]


def test_each_worker_draws_its_own_random_numbers(start):
    spark = SparkSession(start("local[4]"))

    @F.udf("struct<worker: long, drawn: double>")
    def draw(_):
        time.sleep(0.2)
        return os.getpid(), float(np.random.random())

    draws = [row[0] for row in spark.range(0, 4, 1, 4).select(draw("id")).collect()]
    assert len({it.worker for it in draws}) > 1
    assert len({it.drawn for it in draws}) == 4


@pytest.mark.parametrize("rows", [0, 3, 20_000])
def test_text_reaches_pandas_whether_or_not_it_repeats(spark, rows):
    texts = ["nullif(concat('é', id), 'é1') AS s", "id", "string(id % 2) AS s", "string(null) AS n"]
    frame = spark.range(rows).selectExpr(*texts)
    table = frame.toPandas()
    assert list(table.columns) == ["s", "id", "s", "n"]
    assert list(map(str, table.dtypes)) == ["object", "int64", "object", "object"]
    assert table.values.tolist() == [list(row) for row in frame.collect()]
