"""Aggregates, sorts, windows and joins on seeded rows that span several batches, against SQLite."""

import math
import random
import sqlite3
import statistics
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark import SparkContext
from pyspark.sql import SparkSession

ROWS = 20_000
PREFIX = "a long prefix that many strings share/"


def make_row(draw, number):
    def sometimes_null(value):
        return None if draw.random() < 0.1 else value

    return {
        "id": number,
        # One key has more rows than a batch, and the others have a few each.
        "key": sometimes_null(0 if draw.random() < 0.6 else draw.randrange(1500)),
        "step": sometimes_null(draw.randrange(-3000, 3000)),
        "far": sometimes_null(draw.randrange(-40, 40) << 56),
        "few": sometimes_null(draw.choice(["", "a", "a\0", "é", "abcdefg", "abcdefgh"])),
        "text": sometimes_null(PREFIX[: draw.choice([0, 7, 14, 38])] + str(draw.randrange(9000))),
        "real": sometimes_null(draw.randrange(-800, 800) / 8),
        "rare": number if draw.random() < 0.001 else None,
    }


@pytest.fixture(scope="module")
def rows():
    draw = random.Random(11)
    return [make_row(draw, number) for number in range(ROWS)]


@pytest.fixture(scope="module")
def spark(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    table = pa.Table.from_pylist(rows)
    # Strings come as dictionaries from one file, and plainly from the other.
    pq.write_table(table[: ROWS // 2], folder / "0.parquet", row_group_size=6000)
    pq.write_table(table[ROWS // 2 :], folder / "1.parquet", use_dictionary=False)
    with SparkContext("local[2]") as context:
        spark = SparkSession(context)
        spark.read.parquet(str(folder)).createTempView("t")
        yield spark


@pytest.fixture(scope="module")
def sqlite(rows):
    peer = sqlite3.connect(":memory:")
    peer.execute(f"CREATE TABLE t ({', '.join(rows[0])})")
    peer.executemany(f"INSERT INTO t VALUES (:{', :'.join(rows[0])})", rows)
    peer.execute("CREATE INDEX steps ON t (step)")
    return peer


def answer(spark, query):
    return list(zip(*spark.sql(query).toArrow().to_pydict().values(), strict=True))


KEYS = ["key", "far", "few", "text", "real", "step > 0", "few, key", "text, far, id % 3", "id"]


@pytest.mark.parametrize("keys", KEYS)
def test_groups(spark, sqlite, keys):
    calls = "count(*), count(rare), sum(step), sum(real), min(text), max(few), max(far), min(real)"
    filtered = "sum(step) FILTER (WHERE real > 50), count(DISTINCT few)"
    query = f"SELECT {keys}, {calls}, {filtered} FROM t WHERE id % 7 > 0 GROUP BY {keys}"
    assert Counter(answer(spark, query)) == Counter(sqlite.execute(query))


@pytest.mark.parametrize(
    "key",
    [
        "id DIV 3",
        "-(id DIV 3) * 40",
        "nullif(id * 7919 % 50000, 7)",
        "if(id BETWEEN 90000 AND 90100, id * id * id, id % 20000)",
        "if(id < 150000, id % 100, id * 7919 % 300 * 1000)",
    ],
)
def test_groups_whose_range_of_keys_changes(spark, key):
    rows = spark.range(0, 200_000, 1, 1).selectExpr(f"{key} AS key", "id % 3 = 0 AS flag")
    expected = Counter(zip(*rows.toArrow().to_pydict().values(), strict=True))
    counted = rows.groupBy("key", "flag").count().toArrow().to_pydict().values()
    found = [((key, flag), count) for key, flag, count in zip(*counted, strict=True)]
    assert Counter(found) == Counter(expected.items())


def test_aggregates_that_keep_rows(spark, rows):
    groups = defaultdict(list)
    for row in rows:
        groups[row["key"]].append(row)
    calls = "first(text), last(text), last(rare, true), max_by(id, step), collect_list(few)"
    for key, *found in answer(spark, f"SELECT key, {calls} FROM t GROUP BY key"):
        members = groups.pop(key)
        stepped = [(row["step"], row["id"]) for row in members if row["step"] is not None]
        assert found == [
            members[0]["text"],
            members[-1]["text"],
            max((row["rare"] for row in members if row["rare"] is not None), default=None),
            max(stepped, default=[None, None])[1],
            [row["few"] for row in members if row["few"] is not None],
        ]
    assert not groups


def test_moments_are_merged_from_partitions(spark, rows):
    pairs = [(row["real"], row["step"]) for row in rows if None not in (row["real"], row["step"])]
    reals, steps = zip(*pairs, strict=True)
    mean = statistics.fmean(reals)

    def moment(power):
        return statistics.fmean((real - mean) ** power for real in reals)

    calls = (
        "var_samp(real), skewness(real), kurtosis(real), covar_samp(real, step), corr(real, step)"
    )
    assert answer(spark, f"SELECT {calls} FROM t WHERE real + step IS NOT NULL")[
        0
    ] == pytest.approx(
        [
            statistics.variance(reals),
            moment(3) / moment(2) ** 1.5,
            moment(4) / moment(2) ** 2 - 3,
            statistics.covariance(reals, steps),
            statistics.correlation(reals, steps),
        ]
    )


def test_an_approximate_percentile_is_within_its_accuracy(spark):
    count, accuracy, fractions = 400_000, 1000, [0.01, 0.37, 0.5, 0.99]
    shuffled = f"(SELECT id * 7919 % {count} AS n FROM range(0, {count}, 1, 3))"
    query = f"SELECT percentile_approx(n, array{tuple(fractions)}, {accuracy}) FROM {shuffled}"
    for fraction, value in zip(fractions, answer(spark, query)[0][0], strict=True):
        assert abs(value - math.ceil(fraction * count)) <= count / accuracy


def test_an_exact_percentile_has_sparks_last_digit(spark):
    query = "SELECT percentile(v, 0.1) FROM VALUES (13.7D), (91.17D) AS pair(v)"
    assert answer(spark, query) == [(21.447,)]


ORDERS = [
    "key, step DESC",
    "far DESC NULLS FIRST, real NULLS LAST",
    "text, key",
    "few DESC, text DESC",
    "few NULLS LAST, far, step, real DESC",
]


@pytest.mark.parametrize("limit", ["", "LIMIT 7", "LIMIT 9000"])
@pytest.mark.parametrize("order", ORDERS)
def test_sorts_keep_ties_in_their_order(spark, sqlite, order, limit):
    expected = sqlite.execute(f"SELECT id, text FROM t ORDER BY {order}, id {limit}").fetchall()
    assert answer(spark, f"SELECT id, text FROM t ORDER BY {order} {limit}") == expected


FRAMES = [
    "ORDER BY step",
    "ORDER BY id ROWS BETWEEN 3 PRECEDING AND 2 FOLLOWING",
    "ORDER BY id ROWS BETWEEN 9000 PRECEDING AND 5 PRECEDING",
    "ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING",
    "ORDER BY id ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING",
    "ORDER BY step RANGE BETWEEN 20 PRECEDING AND 5 FOLLOWING",
    "ORDER BY step DESC RANGE BETWEEN 1 FOLLOWING AND 2500 FOLLOWING",
    "ORDER BY few RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
    "",
]


@pytest.mark.parametrize("partition", ["PARTITION BY key", ""])
@pytest.mark.parametrize("frame", FRAMES)
def test_frames(spark, sqlite, partition, frame):
    calls = ["count(rare)", "sum(real)", "sum(id)"]
    if "ROWS" in frame:
        calls += ["first_value(text)", "last_value(step)", "nth_value(few, 3)"]
    items = ", ".join(f"{call} OVER w AS c{number}" for number, call in enumerate(calls))
    query = f"SELECT id, {items} FROM t WINDOW w AS ({partition} {frame})"
    assert sorted(answer(spark, query)) == sorted(sqlite.execute(query))


@pytest.mark.parametrize(("start", "end"), [(-3, 2), (-9000, -5), (7, 12000), (-ROWS, 0)])
def test_sliding_extremes(spark, rows, start, end):
    # SQLite 3.40 gets some of these wrong.
    frame = f"ORDER BY id ROWS BETWEEN {start} FOLLOWING AND {end} FOLLOWING"
    query = f"SELECT id, min(text) OVER w a, max(rare) OVER w b FROM t WINDOW w AS ({frame})"
    for number, least, greatest in answer(spark, query)[::101]:
        inside = rows[max(number + start, 0) : max(number + end + 1, 0)]
        assert least == min(filter(None, (row["text"] for row in inside)), default=None)
        assert greatest == max(filter(None, (row["rare"] for row in inside)), default=None)


def test_ranks_and_neighbours(spark, sqlite):
    calls = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
    items = [f"{call} OVER (PARTITION BY key ORDER BY few)" for call in calls]
    calls = ["row_number()", "ntile(7)", "lag(text)", "lead(step, 9000, -1)", "lag(id, 0)"]
    items += [f"{call} OVER (PARTITION BY key ORDER BY id)" for call in calls]
    query = f"SELECT id, {', '.join(items)} FROM t"
    assert sorted(answer(spark, query)) == sorted(sqlite.execute(query))


def test_windows_that_skip_nulls_or_gather(spark, rows):
    items = [
        "last(rare, true) OVER (ORDER BY id)",
        "lag(rare, 2) IGNORE NULLS OVER (ORDER BY id)",
        "lead(rare, 2) IGNORE NULLS OVER (ORDER BY id)",
        "collect_list(rare) OVER (ORDER BY id ROWS BETWEEN 40 PRECEDING AND CURRENT ROW)",
        "collect_list(rare) OVER ()",
    ]
    rare = [row["rare"] for row in rows if row["rare"] is not None]
    for number, *found in answer(spark, f"SELECT id, {', '.join(items)} FROM t"):
        assert found == [
            max((value for value in rare if value <= number), default=None),
            [None, None, *(value for value in rare if value < number)][-2],
            [*(value for value in rare if value > number), None, None][1],
            [value for value in rare if number - 40 <= value <= number],
            rare,
        ]


@pytest.mark.parametrize("order", ["step DESC, id", "few NULLS LAST, real DESC, id DESC"])
def test_the_first_row_of_each_key(spark, sqlite, order):
    numbered = f"SELECT *, row_number() OVER (PARTITION BY key ORDER BY {order}) AS n FROM t"
    query = f"SELECT key, id, text, n FROM ({numbered}) WHERE n = 1 AND id % 2 = 0"
    assert "Window" not in spark.sql(f"EXPLAIN {query}").first()[0]
    assert Counter(answer(spark, query)) == Counter(sqlite.execute(query))


INEQUALITIES = [
    "l.step BETWEEN r.step AND r.step + r.id % 50",
    "r.step > l.step - 3 AND r.step <= l.step",
    "l.step < r.step + r.id % 9 AND r.step < l.step + l.id % 9",
    "l.real > r.real + 195",
    "l.text > r.text AND l.text < r.text || '1'",
    "l.few = r.few AND l.step BETWEEN r.step - 40 AND r.step",
]


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "FULL"])
@pytest.mark.parametrize("condition", INEQUALITIES)
def test_joins_on_inequalities(spark, sqlite, kind, condition):
    sides = f"(SELECT * FROM t WHERE id < 900) l {kind} JOIN (SELECT * FROM t WHERE id > 19500) r"
    query = f"SELECT l.id AS a, r.id AS b FROM {sides} ON {condition}"
    assert Counter(answer(spark, query)) == Counter(sqlite.execute(query))


@pytest.mark.parametrize("kind", ["JOIN", "LEFT JOIN"])
@pytest.mark.parametrize(
    "condition",
    [
        "a.step = b.step AND a.id % 5 = b.id % 3",
        "a.step = b.step + 2000 AND a.key = b.key AND a.id % 2 = b.id % 4",
        "a.step = b.step AND a.far = b.far",
    ],
)
def test_joins_on_several_integers(spark, sqlite, kind, condition):
    right = "(SELECT * FROM t WHERE id % 11 = 0 AND step BETWEEN -2500 AND 900)"
    totals = "count(*), count(b.id), sum(a.id * b.id)"
    query = f"SELECT {totals} FROM t a {kind} {right} b ON {condition}"
    assert answer(spark, query) == sqlite.execute(query).fetchall()
