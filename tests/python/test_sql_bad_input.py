"""Mistaken queries, huge ones, and files that are broken or not as their options say."""

from functools import reduce

import pytest
from pyspark.errors import AnalysisException, ParseException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F


@pytest.fixture
def spark(start):
    return SparkSession(start())


@pytest.mark.parametrize(
    ("query", "kind", "condition", "hint"),
    [
        ("SELECT 1,\n  2 FROM WHERE (", ParseException, "PARSE_SYNTAX_ERROR", "line 2"),
        ("SELECT prise FROM sales", AnalysisException, "UNRESOLVED_COLUMN", "`price`"),
        ("SELECT * FROM sale", AnalysisException, "TABLE_OR_VIEW_NOT_FOUND", "`sales`"),
        ("SELECT uper('a')", AnalysisException, "UNRESOLVED_ROUTINE", "`upper`"),
        ("SELECT " + "(" * 9999 + "1" + ")" * 9999, ParseException, "FAILED_TO_PARSE", "500"),
        ("SELECT hll_sketch_agg(price) FROM sales", PySparkException, "UNSUPPORTED", "hll_sketch"),
    ],
    ids=["syntax", "column", "table", "function", "nesting", "missing feature"],
)
def test_a_mistake_has_sparks_class_and_a_hint(spark, query, kind, condition, hint):
    spark.sql("CREATE TEMP VIEW sales AS SELECT 1 AS price")
    with pytest.raises(kind, match=hint) as caught:
        spark.sql(query).collect()
    assert caught.value.getCondition().startswith(condition)


def test_two_thousand_steps_run(spark):
    one = spark.range(1)
    replaced = reduce(lambda it, _: it.withColumn("id", F.col("id") + 1), range(2000), one)
    assert replaced.first()[0] == 2000
    added = reduce(lambda it, at: it.withColumn(f"c{at}", F.col("id") + at), range(2000), one)
    assert list(added.first()) == [0, *range(2000)]
    united = reduce(DataFrame.union, [spark.range(at, at + 1, 1, 1) for at in range(2000)])
    assert [row.id for row in united.collect()] == list(range(2000))


def test_a_corrupt_file_is_named(spark, tmp_path):
    spark.range(1000, numPartitions=2).write.parquet(str(tmp_path / "t"))
    last = max((tmp_path / "t").glob("part-*"))
    last.write_bytes(last.read_bytes()[:-20])
    with pytest.raises(PySparkException, match=last.name):
        spark.read.parquet(str(tmp_path / "t")).collect()


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_a_failed_overwrite_leaves_the_old_data(sc, tmp_path, mode):
    spark, path = SparkSession(sc), str(tmp_path / "t")
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", mode)
    rows = spark.range(0, 100, 1, 4).withColumn("p", F.col("id") % 3)
    rows.write.partitionBy("p").parquet(path)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(PySparkException, match="DIVIDE_BY_ZERO"):
        rows.selectExpr("1 div (99 - id) id", "p").write.parquet(path, "overwrite", "p")
    assert sorted(spark.read.parquet(path).collect()) == rows.collect()
    assert set(before) <= set(tmp_path.rglob("*"))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("\ufeffn,name\n1,é\n2,b\n".encode(), {}),
        ("n,name\r\n\r\n1,é\r\n\r\n2,b".encode(), {}),
        ("n,name\n1,é\n2,b\n".encode("latin-1"), {"encoding": "ISO-8859-1"}),
        ("n,name\r\n1,é\r\n2,b\r\n".encode("utf-16"), {}),
        ('"n","name"\r\n"1","é"\r\n2,b\r\n'.encode(), {"multiLine": True}),
    ],
)
def test_a_csv_file_as_it_is_really_saved_reads_like_a_clean_one(spark, tmp_path, data, options):
    (tmp_path / "a.csv").write_bytes(data)
    frame = spark.read.csv(str(tmp_path), header=True, inferSchema=True, **options)
    assert [it.asDict() for it in frame.collect()] == [{"n": 1, "name": "é"}, {"n": 2, "name": "b"}]


@pytest.mark.parametrize(
    ("data", "options", "parts"),
    [
        (b"a;b\n1;2\n", {}, ["sep=';'"]),
        (b"a\tb\n1\t2\n", {}, ["sep='\\t'"]),
        (b"Report\na,b\n1,2\n", {}, ["title", "comment"]),
        (b"Report,,\n,,\na,b,c\n1,2,3\n", {}, ["title", "comment"]),
        (b"# Exported\n# By us\na,b\n1,2\n", {}, ["title", "comment"]),
        (b"a,b\n1,\xe9\n", {}, ["encoding"]),
        (b"a,b\n1,2\nx,3\ny,4\n", {"schema": "a int, b int"}, ["2 ", "x,3", "mode"]),
        (b"a,b\nx,3\n", {"schema": "a int, b int", "mode": "DROPMALFORMED"}, ["dropped", "x,3"]),
    ],
)
def test_a_doubtful_csv_file_gets_one_warning(spark, tmp_path, capfd, data, options, parts):
    (tmp_path / "odd.csv").write_bytes(data)
    spark.read.csv(str(tmp_path), header=True, **options).collect()
    warnings = [line for line in capfd.readouterr().err.splitlines() if "odd.csv" in line]
    assert len([line for line in warnings if all(part in line for part in parts)]) == 1, warnings


def test_a_date_pattern_that_cannot_read_is_refused_rather_than_giving_nulls(spark, tmp_path):
    (tmp_path / "a.csv").write_text("Mon 2024-01-01\n")
    with pytest.raises(PySparkException, match="can write dates, but not read"):
        spark.read.csv(str(tmp_path), "d date", dateFormat="E yyyy-MM-dd").collect()


def test_an_option_that_is_not_implemented_is_refused(spark, tmp_path):
    (tmp_path / "a.json").write_text("{}")
    with pytest.raises(PySparkException, match="locale"):
        spark.read.json(str(tmp_path), locale="de-DE").collect()


def test_a_function_whose_name_starts_with_grouping_is_not_an_aggregate(spark):
    def grouping_label(number):
        return "odd" if number % 2 else "even"

    label = spark.udf.register("grouping_label", grouping_label)
    assert spark.range(1).withColumn("label", label("id")).collect() == [(0, "even")]
    counts = spark.sql("SELECT grouping_label(id), count(*) FROM range(3) GROUP BY ALL")
    assert sorted(counts.collect()) == [("even", 2), ("odd", 1)]


def test_an_overflow_names_its_expression(spark):
    rows = spark.range(1).selectExpr("int(id) AS small", "smallint(id + 32767) AS large")
    with pytest.raises(PySparkException, match=r"BINARY_ARITHMETIC_OVERFLOW.*large#\d+ \+ 1"):
        rows.selectExpr("sum(small + 1)", "sum(large + 1S)").collect()
