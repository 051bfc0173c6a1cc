"""Wide rows, values that would be too large, and queries that must stop when cancelled."""

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

# Together they pass the 2 GiB that one Arrow array can hold.
ROWS, WIDTH = 9000, 300_000


@pytest.fixture
def spark(start):
    spark = SparkSession(start())
    spark.range(0, ROWS, 1, 1).createTempView("many")
    # The wide value comes after a batch of narrow ones, so that no first look can find it.
    width = f"IF(id = {ROWS - 1}, {WIDTH}, 0)"
    spark.sql(f"CREATE TEMP VIEW late AS SELECT id, repeat('x', {width}) s FROM many")
    spark.sql(f"CREATE TEMP VIEW wide AS SELECT * FROM late WHERE id >= {ROWS - 2}")
    return spark


LAST = ROWS - 1
# A join key that every row of `many` has.
KEY = f"{LAST} + sign(m.id) * 0"
TO_THE_END = "ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"
COPIES = {
    "build side": f"SELECT /*+ BROADCAST(w) */ s FROM many m JOIN wide w ON w.id = {KEY}",
    "probe side": f"SELECT /*+ BROADCAST(m) */ s FROM late l LEFT JOIN many m ON l.id = {KEY}",
    "nested loop": "SELECT s FROM many m FULL JOIN wide w ON m.id <= w.id",
    "explode": f"SELECT s, explode(sequence(1, {ROWS})) FROM wide",
    "window": f"SELECT last(s) OVER ({TO_THE_END}) s FROM late",
}


@pytest.mark.parametrize("query", COPIES.values(), ids=COPIES)
def test_one_wide_value_is_copied_to_every_row(spark, query):
    total = spark.sql(f"SELECT sum(octet_length(s)) FROM ({query})").first()[0]
    assert total == ROWS * WIDTH


def test_a_lambda_reads_a_wide_column_for_each_element(spark):
    lengths = f"transform(sequence(1, {ROWS}), n -> octet_length(s))"
    query = f"SELECT array_min({lengths}) FROM wide WHERE id = {LAST}"
    assert spark.sql(query).first()[0] == WIDTH


def test_wide_values_on_the_way_to_a_narrow_result(spark):
    length = f"octet_length(repeat('x', {WIDTH} + int(id) * 0))"
    assert spark.sql(f"SELECT sum({length}) FROM many").first()[0] == ROWS * WIDTH
    assert spark.sql(f"SELECT count(*) FROM many WHERE {length} > 0").first()[0] == ROWS


def test_the_first_rows_of_a_sort_may_be_wide(spark):
    rows = spark.sql("SELECT * FROM late ORDER BY id DESC LIMIT 1000").collect()
    assert [row.id for row in rows] == list(range(LAST, LAST - 1000, -1))
    assert len(rows[0].s) == WIDTH


HUGE = {
    "array_repeat": "array_repeat(id, 2000000000)",
    "sequence": "sequence(id, 2000000000)",
    "array_insert": "array_insert(array(id), 2000000000, id)",
    "repeat": "repeat(text, 2000000)",
    "lpad": "lpad(text, 2000000000, 'ab')",
    "rpad": "rpad(binary(text), 2000000000)",
    "randstr": "randstr(2000000000)",
    "replace": "replace(repeat(text, 1000), 'x', repeat(text, 10))",
    "array_join": "array_join(array_repeat('', 100000), repeat(text, 100))",
    "concat_ws": "concat_ws(repeat(text, 100), array_repeat('', 100000))",
}


def test_a_huge_value_is_refused_before_it_is_made(run):
    # A process of its own has a limit on memory, and a failure to keep to it costs one test.
    run(
        f"""
        import resource
        import pytest
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.getOrCreate()
        resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
        row = spark.range(1).selectExpr("id", "repeat('x', int(id) + 1000) text")
        for function, call in {HUGE!r}.items():
            with pytest.raises(PySparkException, match=f"SIZE_LIMIT_EXCEEDED.*`{{function}}`"):
                row.selectExpr(f"{{call}} IS NULL").collect()
        """,
        "--master=local[1]",
    )


@pytest.mark.parametrize("text", ["CAST(b AS STRING)", "try_cast(array(b) AS STRING)", "b || 'a'"])
def test_bytes_that_are_not_utf8_are_never_replaced(spark, text):
    with pytest.raises(PySparkException, match=r"INVALID_UTF8_STRING.*make_valid_utf8"):
        spark.sql(f"SELECT {text} FROM VALUES (X'FF') t(b)").collect()


ENDLESS = {
    "nested loop": "SELECT count(*) FROM range(0, 3000000, 1, 1) a, range(3000000) b"
    " WHERE a.id + b.id < 0",
    "lambda": "SELECT aggregate(sequence(id, 100000), 0L,"
    " (sum, x) -> aggregate(sequence(x, 100000), sum, (sum, y) -> sum + y)) FROM range(1)",
    "window": "SELECT max(middle) FROM (SELECT percentile_approx(id, 0.5) OVER (ORDER BY id ROWS"
    " BETWEEN 1 FOLLOWING AND 900000 FOLLOWING) middle FROM range(0, 1000000, 1, 1))",
    "slow function": "SELECT max(levenshtein(repeat('a', 1000), repeat(string(id), 200)))"
    " FROM range(0, 100000000, 1, 1)",
}


@pytest.mark.parametrize("query", ENDLESS.values(), ids=ENDLESS)
def test_a_cancelled_query_frees_its_core(run, query):
    run(
        f"""
        import threading, time
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.getOrCreate()
        frame = spark.sql({query!r})

        def cancel_once_it_is_busy():
            start = time.process_time()
            while time.process_time() < start + 1:
                time.sleep(0.05)
            spark.interruptAll()

        threading.Thread(target=cancel_once_it_is_busy).start()
        try:
            frame.collect()
        except Exception as error:
            assert "cancel" in str(error).lower(), error
        else:
            raise AssertionError("it ended by itself")

        # The scheduler gives up on a task that does not stop, so a free slot would prove nothing.
        def is_idle():
            before = time.process_time()
            time.sleep(0.5)
            return time.process_time() - before < 0.01

        assert any(is_idle() for _ in range(10)), "a thread is still computing"
        """,
        "--master=local[1]",
    )
