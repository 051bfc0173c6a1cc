"""Under `enableHiveSupport()`, tables outlive their application, and processes share them."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

JOURNAL = "_firesteel-catalog"
FIXTURE = Path(__file__).with_name("fixtures") / "catalog_v1"
RACER = """if True:
    import sys
    from pyspark.sql import SparkSession
    builder = SparkSession.builder.master("local[1]").config("spark.sql.warehouse.dir", sys.argv[1])
    spark, writer = builder.enableHiveSupport().getOrCreate(), sys.argv[2]
    for number in range(12):
        spark.sql(f"CREATE TABLE draft_{writer}_{number} AS SELECT {number} AS n")
        spark.sql(f"ALTER TABLE draft_{writer}_{number} RENAME TO t_{writer}_{number}")
        row = spark.sql(f"SELECT {writer} AS writer, {number} AS number")
        row.write.mode("append").partitionBy("number").saveAsTable("shared")
        print(number, flush=True)
"""


@contextmanager
def application(warehouse, lasts=True, **settings):
    builder = SparkSession.builder.master("local[2]").config(map=settings)
    builder = builder.config("spark.sql.warehouse.dir", str(warehouse))
    spark = (builder.enableHiveSupport() if lasts else builder).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


def rows(spark, query):
    return sorted(map(tuple, spark.sql(query).collect()))


def test_databases_tables_partitions_and_views_last(tmp_path):
    with application(tmp_path, **{"spark.hadoop.fs.s3a.secret.key": "hush"}) as spark:
        spark.sql("CREATE DATABASE shop COMMENT 'sales'")
        spark.sql("CREATE TABLE shop.t (n INT COMMENT 'count', day STRING) PARTITIONED BY (day)")
        spark.sql("INSERT INTO shop.t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
        spark.sql("INSERT OVERWRITE shop.t SELECT * FROM VALUES (1, 'a'), (2, 'b/c')")
        spark.sql("ALTER TABLE shop.t ADD PARTITION (day = 'empty')")
        spark.sql("CREATE TABLE shop.d USING delta AS SELECT 5 AS n")
        spark.conf.set("spark.sql.ansi.enabled", False)
        spark.sql("CREATE VIEW shop.v AS SELECT int(day) AS bad, n FROM shop.t")
    with application(tmp_path) as spark:
        assert spark.catalog.getDatabase("shop").description == "sales"
        assert rows(spark, "SHOW PARTITIONS shop.t") == [("day=a",), ("day=b%2Fc",), ("day=empty",)]
        assert rows(spark, "SELECT n, bad FROM shop.v") == [(1, None), (2, None)]
        assert spark.catalog.listColumns("shop.t")[0].description == "count"
        spark.sql("UPDATE shop.d SET n = n + 1")
        assert rows(spark, "SELECT * FROM shop.d") == [(6,)]
        spark.sql("DROP DATABASE shop CASCADE")
    with application(tmp_path) as spark:
        assert [database.name for database in spark.catalog.listDatabases()] == ["default"]
    assert [path.name for path in tmp_path.iterdir()] == [JOURNAL]
    assert not any("hush" in path.read_text() for path in (tmp_path / JOURNAL).iterdir())


def test_a_plain_session_starts_empty_and_says_how_to_keep_its_tables(tmp_path):
    def save(spark):
        spark.sql("SELECT 1 AS n, 'a' AS day").write.partitionBy("day").saveAsTable("t")

    with application(tmp_path, lasts=False) as spark:
        save(spark)
    with (
        application(tmp_path, lasts=False) as spark,
        pytest.raises(
            Exception, match=r"enableHiveSupport.*CREATE TABLE `default`.`t` USING parquet"
        ),
    ):
        save(spark)
    with application(tmp_path) as spark:
        spark.sql("CREATE TABLE `default`.`t` USING parquet")
        assert rows(spark, "SELECT * FROM t") == [(1, "a")]
        assert spark.catalog.getTable("t").tableType == "MANAGED"
    with application(tmp_path, lasts=False) as spark:
        assert spark.catalog.listTables() == []


def test_tables_are_copied_redefined_and_listed_in_detail(tmp_path):
    with application(tmp_path) as spark:
        spark.sql("CREATE TABLE t (day DATE, n INT) USING delta PARTITIONED BY (day)")
        spark.sql("CREATE TABLE copy LIKE t")
        spark.sql("CREATE VIEW v AS SELECT 1 AS one")
        spark.sql("ALTER VIEW v AS SELECT n FROM copy")
        spark.sql("INSERT INTO copy VALUES (DATE'2024-01-01', 7)")
        with pytest.raises(Exception, match="is a table"):
            spark.sql("ALTER VIEW t AS SELECT 1")
    with application(tmp_path) as spark:
        assert rows(spark, "TABLE v") == [(7,)]
        assert rows(spark, "SHOW PARTITIONS copy") == [("day=2024-01-01",)]
        copy, view = (it[3] for it in rows(spark, "SHOW TABLE EXTENDED IN default LIKE 'c*|v'"))
        assert "Provider: delta\n" in copy and " |-- n: integer (nullable = true)" in copy
        assert "Type: VIEW\n" in view


def test_a_copy_of_a_warehouse_leaves_the_original_alone(tmp_path):
    with application(tmp_path / "first") as spark:
        spark.range(3).write.saveAsTable("t")
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    with application(tmp_path / "second") as spark:
        spark.sql("DROP TABLE t")
    with application(tmp_path / "first") as spark:
        assert spark.table("t").count() == 3


def test_processes_share_it_and_a_kill_leaves_it_whole(tmp_path):
    def start(writer):
        command = [sys.executable, "-c", RACER, str(tmp_path), str(writer)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    with application(tmp_path) as spark:
        assert spark.catalog.listTables() == []
        writers = [start(writer) for writer in range(6)]
        finished = [0] * len(writers)
        for number, writer in enumerate(writers[:2]):
            finished[number] = sum(bool(writer.stdout.readline()) for _ in range(3 + number))
            writer.kill()
        for number, writer in enumerate(writers):
            with writer:
                finished[number] += len(writer.stdout.readlines())
        assert finished[2:] == [12] * 4
        wanted = {(writer, n) for writer, count in enumerate(finished) for n in range(count)}
        assert wanted <= set(rows(spark, "SELECT * FROM shared"))

    assert list((tmp_path / JOURNAL).glob("*.summary.json"))
    with application(tmp_path) as spark:
        names = {table.name for table in spark.catalog.listTables()} - {"shared"}
        assert {f"t_{writer}_{n}" for writer, n in wanted} <= names
        assert all(rows(spark, f"TABLE {it}") == [(int(it.split("_")[2]),)] for it in names)
        assert wanted <= set(rows(spark, "SELECT * FROM shared"))


def test_a_rename_that_was_cut_off_is_finished(tmp_path):
    with application(tmp_path) as spark:
        spark.range(3).write.saveAsTable("old")
        spark.sql("ALTER TABLE old RENAME TO new")
    max((tmp_path / JOURNAL).iterdir()).unlink()
    (tmp_path / "new").rename(tmp_path / "old")
    with application(tmp_path) as spark:
        assert spark.table("new").count() == 3
    assert not (tmp_path / "old").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "missing"),
        ("{", "DAMAGED"),
        (json.dumps({"version": 2, "id": "", "records": 0}), "Upgrade"),
    ],
)
def test_a_journal_that_cannot_be_read_is_not_taken_for_an_empty_one(tmp_path, content, cause):
    with application(tmp_path) as spark:
        spark.sql("CREATE DATABASE a")
        spark.sql("CREATE DATABASE b")
    first = min((tmp_path / JOURNAL).iterdir())
    first.write_text(content) if content else first.unlink()
    with application(tmp_path) as spark, pytest.raises(Exception, match=cause):
        spark.sql("CREATE DATABASE c")


def test_a_table_that_could_not_be_read_back_is_not_kept(tmp_path):
    with application(tmp_path) as spark:
        spark.sql("CREATE TABLE t (n INT) USING parquet")
        spark.sql("COMMENT ON TABLE t IS 'kept'")
        with pytest.raises(Exception, match="nest so deeply"):
            spark.sql(f"CREATE TABLE deep (c {'STRUCT<s: ' * 41}INT{'>' * 41}) USING parquet")
    with application(tmp_path) as spark:
        assert [(it.name, it.description) for it in spark.catalog.listTables()] == [("t", "kept")]


def test_a_metastore_is_refused_rather_than_ignored(tmp_path):
    settings = {"hive.metastore.uris": "thrift://metastore.invalid:9083"}
    with (
        application(tmp_path, **settings) as spark,
        pytest.raises(Exception, match="Hive metastore"),
    ):
        spark.sql("SHOW TABLES")


def test_version_1_opens(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    with application(tmp_path) as spark:
        assert [table.name for table in spark.catalog.listTables("shop")] == ["sales", "totals"]
        assert rows(spark, "SELECT * FROM shop.totals") == [("a", 3)]
        assert rows(spark, "SHOW TBLPROPERTIES shop.sales") == [("owner.team", "tills")]
