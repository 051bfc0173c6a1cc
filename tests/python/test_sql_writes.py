"""A write is a node of a plan, and tables tell the optimizer about themselves."""

import re

import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from ui_kit import eventually, live_page


@pytest.fixture
def spark(start, tmp_path):
    return SparkSession(start(sql_warehouse_dir=str(tmp_path / "warehouse")))


def plan_of(spark, statement):
    return spark.sql(f"EXPLAIN {statement}").first()[0]


def estimated_rows(spark, query):
    return int(re.search(r"rowCount=(\d+)", plan_of(spark, f"COST {query}"))[1])


def test_explaining_a_write_changes_nothing(spark, tmp_path):
    assert "Write parquet" in plan_of(spark, "CREATE TABLE t AS SELECT * FROM range(3)")
    assert not spark.catalog.tableExists("t")
    assert not (tmp_path / "warehouse/t").exists()

    spark.sql("CREATE TABLE t AS SELECT * FROM range(3)")
    files = sorted((tmp_path / "warehouse").rglob("*"))
    assert "mode=overwrite" in plan_of(spark, "EXTENDED INSERT OVERWRITE t VALUES (7)")
    with pytest.raises(AnalysisException, match="would carry the write out"):
        plan_of(spark, "ANALYZE INSERT OVERWRITE t VALUES (7)")
    with pytest.raises(AnalysisException, match="not other commands"):
        plan_of(spark, "DROP TABLE t")
    assert sorted((tmp_path / "warehouse").rglob("*")) == files
    assert spark.table("t").count() == 3


def test_each_write_is_one_query_in_the_ui(spark):
    statements = ["CREATE TABLE t AS SELECT * FROM range(3)", "INSERT INTO t SELECT id FROM t"]
    for statement in statements:
        spark.sql(statement)

    def shown():
        return sorted(
            query["text"] for query in live_page(spark.sparkContext, "sql")["queries"]["rows"]
        )

    eventually(lambda: len(shown()) >= 2)
    assert shown() == statements


def test_a_query_is_named_after_its_action(spark):
    spark.range(3).collect()
    eventually(lambda: "collect at " in str(live_page(spark.sparkContext, "sql")["queries"]))


def test_caches_have_names_in_the_ui(spark):
    spark.sql("CACHE TABLE sales AS SELECT * FROM range(3)")
    spark.range(5).selectExpr("id AS day", "id * 2 AS pence").cache().count()
    for name in ("In-memory table sales", "DataFrame [day, pence]"):
        eventually(lambda name=name: name in str(live_page(spark.sparkContext, "storage")))


def test_partitioned_tables_and_text_files_have_estimates(spark, tmp_path):
    rows = spark.range(0, 20_000, 1, 1).selectExpr("id", "repeat('x', 100) AS note", "id % 10 AS p")
    rows.write.partitionBy("p").saveAsTable("t")
    assert estimated_rows(spark, "SELECT * FROM t") == pytest.approx(20_000, rel=0.1)
    assert estimated_rows(spark, "SELECT * FROM t WHERE p < 3") == pytest.approx(6000, rel=0.1)
    assert estimated_rows(spark, "SELECT * FROM t WHERE id < 2000") == pytest.approx(2000, rel=0.1)
    assert estimated_rows(spark, "SELECT DISTINCT p FROM t") == 10

    rows.write.json(str(tmp_path / "lines"))
    lines = f"SELECT * FROM json.`{tmp_path / 'lines'}`"
    assert estimated_rows(spark, lines) == pytest.approx(20_000, rel=0.1)
