"""What a Parquet file's metadata lets a scan skip. Skipping must never change an answer."""

import random
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession

ROW_GROUPS = 20
ROWS = 2000


@pytest.fixture(scope="module")
def spark():
    session = SparkSession.builder.master("local[2]").getOrCreate()
    yield session
    session.stop()


def count_in_plan(spark, query, name):
    plan = spark.sql(f"EXPLAIN ANALYZE {query}").first()[0]
    return sum(map(int, re.findall(rf"{name}=(\d+)", plan)))


@pytest.fixture
def scattered(tmp_path):
    """A file whose even numbers are in no order, so that bounds rule no row group out."""
    numbers = random.Random(5).sample(range(0, 2 * ROWS, 2), ROWS)
    columns = {
        "small": pa.array(numbers, pa.int32()),
        "large": pa.array(numbers, pa.int64()),
        "text": [f"user {number}" for number in numbers],
    }
    path = tmp_path / "scattered.parquet"
    filters = {key: {"ndv": ROWS, "fpp": 0.001} for key in columns}
    pq.write_table(pa.table(columns), path, ROWS // ROW_GROUPS, bloom_filter_options=filters)
    return f"parquet.`{path}`"


@pytest.mark.parametrize(
    ("condition", "found"),
    [
        ("small = 2000", [2000]),
        ("large = 2001", []),
        ("large IN (1500, 1501, 2500)", [1500, 2500]),
        ("text = 'user 2222'", [2222]),
    ],
)
def test_bloom_filters_rule_out_the_groups_without_a_value(spark, scattered, condition, found):
    query = f"SELECT large FROM {scattered} WHERE {condition} ORDER BY large"
    assert [row.large for row in spark.sql(query).collect()] == found
    assert count_in_plan(spark, query, "row groups pruned") >= ROW_GROUPS - len(found)


def test_a_bloom_filter_is_not_asked_about_a_wider_type(spark, scattered):
    widened = spark.read.schema("small LONG").parquet(scattered.split("`")[1])
    assert widened.where("small = 2000").collect() == [(2000,)]


def test_bounds_and_counts_come_from_the_footer(spark, scattered):
    query = f"SELECT count(*), min(small), max(large) FROM {scattered}"
    assert spark.sql(query).collect() == [(ROWS, 0, 2 * ROWS - 2)]
    assert count_in_plan(spark, query, "row groups answered by statistics") == ROW_GROUPS


@pytest.mark.parametrize("has_statistics", [True, False])
def test_bounds_that_a_footer_lacks_are_read(spark, tmp_path, has_statistics):
    """Writers leave NaN out of their bounds, and to Spark it is the greatest number."""
    table = pa.table({"x": [1.5, float("nan"), None], "n": [None, 7, 3]})
    pq.write_table(table, tmp_path / "0.parquet", write_statistics=has_statistics)
    frame = spark.read.parquet(str(tmp_path))
    assert frame.selectExpr("isnan(max(x))", "min(x)").collect() == [(True, 1.5)]
    assert frame.selectExpr("min(n)", "max(n)", "count(*)").collect() == [(3, 7, 3)]


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """A file of 10 MB. Its days rise, and each of its shops comes in runs of ten rows."""
    generator = np.random.default_rng(5)
    columns = {
        "day": np.arange(400_000) // 100,
        "shop": generator.integers(0, 100, 40_000).repeat(10),
        **{name: generator.integers(0, 1 << 60, 400_000) for name in "abc"},
    }
    path = tmp_path_factory.mktemp("visits") / "visits.parquet"
    pq.write_table(pa.table(columns), path, 20_000)
    return str(path), pa.table(columns).to_pandas()


def test_the_row_groups_that_are_left_are_shared_among_tasks(spark, visits):
    frame = spark.read.parquet(visits[0]).where("day < 1800")
    spark.conf.set("spark.sql.files.openCostInBytes", "1024")
    try:
        counts = frame.rdd.glom().map(len).collect()
    finally:
        spark.conf.unset("spark.sql.files.openCostInBytes")
    assert sorted(counts) == [80_000, 100_000]


def test_the_keys_of_a_join_rule_out_the_groups_between_them(spark, visits):
    query = f"SELECT a FROM parquet.`{visits[0]}` JOIN VALUES (100), (3900) days(day) USING (day)"
    assert spark.sql(query).count() == 200
    assert count_in_plan(spark, query, "row groups pruned") == 18


def test_a_strong_condition_that_runs_ahead_does_not_replace_the_others(spark, visits):
    path, rows = visits
    condition = "shop == 7 and a > b and day > 5"
    found = spark.read.parquet(path).where(condition).collect()
    assert found == list(rows.query(condition).itertuples(index=False))
