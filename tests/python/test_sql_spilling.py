"""Each operator gives the same answer when its rows are several times the executor's memory."""

import pytest
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

# Together they take 80 MB, and an operator is sure of only 16 MiB.
ROWS, WIDTH = 40_000, 2000


@pytest.fixture(scope="module")
def spark():
    settings = SparkConf().setAll(
        [("spark.memory.fraction", "0.00001"), ("spark.sql.shuffle.partitions", "1")]
    )
    with SparkContext("local[1]", conf=settings) as context:
        spark = SparkSession(context)
        text = f"concat(lpad(id, 5, '0'), repeat('x', {WIDTH - 5}))"
        spark.range(0, ROWS, 1, 1).selectExpr("id", f"{text} AS text").createTempView("wide")
        yield spark


def only_row(spark, query):
    return tuple(spark.sql(query).first())


def test_groups_come_back_whole_and_in_order(spark):
    half = ROWS // 2
    calls = (
        "first(text) AS a, last(text) AS b, max(text) AS c, collect_list(id) AS ids, sum(id) AS n"
    )
    groups = f"SELECT id % {half} AS k, {calls} FROM wide GROUP BY k"
    right = f"int(left(a, 5)) = k AND b = c AND b > a AND ids = array(k, k + {half})"
    query = f"SELECT count(*), count_if({right}), sum(n) FROM ({groups})"
    assert only_row(spark, query) == (half, half, sum(range(ROWS)))


def test_a_window_reads_its_group_from_disk(spark):
    items = [
        "count(*) OVER () AS n",
        "first(text) OVER (ORDER BY id) AS earliest",
        "lead(text, 30000) OVER (ORDER BY id) AS later",
        "sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS rest",
        "min(text) OVER (ORDER BY id ROWS BETWEEN 20000 PRECEDING AND CURRENT ROW) AS least",
    ]
    right = [
        f"n = {ROWS}",
        "int(left(earliest, 5)) = 0",
        f"int(left(later, 5)) <=> IF(id + 30000 < {ROWS}, id + 30000, NULL)",
        f"rest = (id + {ROWS - 1}) * ({ROWS} - id) div 2",
        "int(left(least, 5)) = greatest(id - 20000, 0)",
    ]
    counts = ", ".join(f"count_if({condition})" for condition in right)
    query = f"SELECT {counts} FROM (SELECT id, {', '.join(items)} FROM wide)"
    assert only_row(spark, query) == (ROWS,) * len(right)


CONDITIONS = {
    "many keys": "l.id = r.id + 100",
    "one key": "l.id div 100000 = r.id div 100000 AND l.id BETWEEN r.id + 100 AND r.id + 100",
    "no key": "l.id BETWEEN r.id + 100 AND r.id + 100",
}
# How many rows have a left side, and how many a right side.
SIDES = {"INNER": (-100, -100), "LEFT": (0, -100), "FULL": (0, 0)}


@pytest.mark.parametrize("kind", SIDES)
@pytest.mark.parametrize("condition", CONDITIONS.values(), ids=CONDITIONS)
def test_neither_side_of_a_join_fits(spark, kind, condition):
    gap = "int(left(l.text, 5)) - int(left(r.text, 5))"
    calls = f"count(l.text), count(r.text), count_if({gap} = 100)"
    found = only_row(spark, f"SELECT {calls} FROM wide l {kind} JOIN wide r ON {condition}")
    assert found == (*(ROWS + fewer for fewer in SIDES[kind]), ROWS - 100)


@pytest.mark.parametrize(("kind", "rows"), [("SEMI", ROWS - 100), ("ANTI", 100)])
@pytest.mark.parametrize("condition", CONDITIONS.values(), ids=CONDITIONS)
def test_a_row_is_settled_once_however_the_other_side_is_split(spark, kind, rows, condition):
    join = f"wide l LEFT {kind} JOIN wide r ON {condition} AND l.text <> r.text"
    assert only_row(spark, f"SELECT count(text) FROM {join}") == (rows,)
