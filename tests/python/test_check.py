"""`firesteel check`. In the programs here, `# lacks: WORDS` marks each line that it must list."""

import re
import subprocess
import textwrap

import pytest
from conftest import FIRESTEEL, ROOT
from pyspark.sql import SparkSession, functions

LACKING = {
    "modules": """
        import pyspark
        import pyspark.streaming  # lacks: stream processing
        from pyspark.ml.feature import Tokenizer, HashingTF  # lacks: `pyspark.ml` needs a JVM
        from pyspark.ml.linalg import Vectors
        from pyspark.mllib import regression
        from pyspark.mllib.linalg.distributed import RowMatrix  # lacks: `pyspark.mllib`
        from pyspark.sql import HiveContext  # lacks: enableHiveSupport
        from delta.tables import DeltaTable
        regression.LabeledPoint(1, Vectors.dense(1))
        regression.LassoWithSGD.train(points)  # lacks: `pyspark.mllib`
        pyspark.ml.Pipeline()  # lacks: `pyspark.ml`
        Tokenizer.load("path")
    """,
    "methods": """
        class Job:
            def __init__(self, spark):
                self._jvm = spark._jvm  # lacks: `_jvm` needs Java classes

        def run(context, pairs, frame):
            context._jsc.hadoopConfiguration()  # lacks: SparkConf for settings
            context.newAPIHadoopFile("in", "a", "b", "c")  # lacks: `newAPIHadoopFile`: Reading
            pairs.saveAsNewAPIHadoopFile("out", "a")  # lacks: Saving with
            pairs.withResources(profile)  # lacks: spark.task.cpus
            frame._jdf.showString()  # lacks: JVM
            (frame
                .withWatermark("at", "1 hour")  # lacks: stream processing
                .writeStream  # lacks: stream processing
                .start())
            spark.streams.awaitAnyTermination()  # lacks: stream processing
    """,
    "sources": """
        def copy(session, frame):
            reader = session.read.option("header", True)
            reader.format(FORMAT).load("in")  # lacks: the format hudi
            reader.format("CSV").load("in")
            reader.jdbc(url, "orders")  # lacks: JDBC
            session.read.load("in", format="avro")  # lacks: the format avro
            session.read.option("ignoredPathSegmentRegex", "^x")  # lacks: SegmentRegex=^x
            session.read.option("ignoredPathSegmentRegex", "^[._]")
            session.read.csv("in", ignoredPathSegmentRegex="^x")  # lacks: ignoredPath
            frame.write.mode("append").format("jdbc").save()  # lacks: foreachPartition
            frame.write.orc("out")  # lacks: Parquet
            frame.write.bucketBy(4, "id").saveAsTable("t")  # lacks: partitionBy
            frame.writeTo("t").using("iceberg").create()  # lacks: the format iceberg

        FORMAT = "hudi"
    """,
    "settings": """
        from pyspark.sql import SparkSession
        session = (SparkSession.builder
            .config("spark.jars.packages", "a:b:1")  # lacks: names Java code
            .config("spark.sql.shuffle.partitions", 8)
            .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
            .config("hive.metastore.uris", "thrift://store:9083")  # lacks: metastore
            .enableHiveSupport()
            .getOrCreate())
        session.conf.set("spark.sql.legacy.timeParserPolicy", "LEGACY")  # lacks: the setting
        session.conf.set("spark.sql.legacy.timeParserPolicy", "CORRECTED")
        session.conf.set("spark.sql.legacy.timeParserPolicy", policy)
        settings = {"spark.sql.catalog.lake": "a.B"}  # lacks: catalog
        pairs = [("spark.driver.extraClassPath", jar)]  # lacks: names Java code
        session.sql("DECLARE n INT")  # lacks: DECLARE
    """,
    "functions": """
        from pyspark.sql import functions as F
        from pyspark.sql.functions import hll_sketch_agg as sketch, make_time
        from pyspark.sql.functions import *
        F.histogram_numeric("a", 3)  # lacks: the function histogram_numeric
        sketch("a")  # lacks: the function hll_sketch_agg
        session_window("at", "1 hour")  # lacks: the function session_window
        F.expr("1 + java_method('a', 'b')")  # lacks: the function java_method
        F.call_function("st_srid", "a")  # lacks: the function st_srid
        frame.selectExpr("id", "reflect('a', 'b') AS c")  # lacks: the function reflect
        F.time_bucket(size, "at"), F.col("a"), time_limit
    """,
    "sql": """
        def run(spark, table, condition):
            spark.sql(f"CONVERT TO DELTA {table} PARTITIONED BY {condition}")  # lacks: CONVERT
            spark.sql("LOAD DATA INPATH 'a' INTO TABLE {}".format(table))  # lacks: LOAD
            spark.sql("CREATE TABLE t SHALLOW CLONE %s" % table)  # lacks: CLONE
            spark.sql(f"DELETE FROM {table} WHERE {condition}")
            spark.sql("CREATE TABLE t (a INT) STORED AS orc")  # lacks: the format orc
            spark.sql("SET spark.sql.groupByOrdinal=false")  # lacks: the setting
            spark.sql("VACUUM t FULL")  # lacks: VACUUM FULL
            query = "SELECT (SELECT HLL_SKETCH_AGG(a) FROM t), 'st_srid(a)'"
            spark.sql(query)  # lacks: the function hll_sketch_agg
            spark.sql(f"SELECT a FROM t {condition} LIMIT {table}")
            spark.sql(f"CREATE TABLE t (a INT) USING {table}")
            spark.sql("SELECT * FROM {frame}", frame=table)
            spark.sql("INSERT INTO time_dim (a) VALUES (1)")
            spark.udf.register("time_slot", len)
            spark.sql("SELECT time_slot(a), defined_elsewhere(a) FROM t")
    """,
    "other libraries": """
        import duckdb, pyarrow, sqlite3
        from . import ml
        from shop import delta, functions as F

        class Camera:
            def readStream(self):
                return self.streams

        Camera().readStream()
        duckdb.sql("DECLARE n INT")
        pyarrow.orc.read_table("in")
        open("template").read().format("hudi")
        "{}".format("avro")
        F.make_time(1, 2, 3), delta.tables, ml.feature, settings.jdbc
        rows.sortBy(len), table.filter("reflect(a)")
        spark.read.text("in").rdd.sortBy(len)
    """,
}


def check(*paths, folder=ROOT):
    return subprocess.run([FIRESTEEL, "check", *paths], cwd=folder, capture_output=True, text=True)


def listed(done):
    return [(int(n), text) for n, text in re.findall(r"(?m)^\S+:(\d+): (.*)", done.stdout)]


@pytest.mark.parametrize("name", LACKING)
def test_it_lists_the_marked_lines_and_no_others(tmp_path, name):
    (tmp_path / "app.py").write_text(source := textwrap.dedent(LACKING[name]))
    marks = [line.partition("# lacks: ")[2] for line in source.splitlines()]
    wanted = [(number, words) for number, words in enumerate(marks, 1) if words]
    done = check("app.py", folder=tmp_path)
    assert [line for line, _ in listed(done)] == [line for line, _ in wanted], done
    for (_, reason), (_, words) in zip(listed(done), wanted, strict=True):
        assert words in reason
    assert (done.returncode, done.stderr) == (int(bool(wanted)), "")


def test_programs_that_run_on_firesteel_pass():
    done = check("examples", "tests/sql/cases/programs")
    assert done.returncode == 0 and "nothing that Firesteel lacks" in done.stdout, done


def test_the_functions_that_it_lists_are_those_that_a_query_is_refused_for(tmp_path, start):
    names = [name for name in functions.__all__ if name.islower()]
    lines = ["import pyspark.sql.functions as F", *(f"F.{name}" for name in names)]
    (tmp_path / "app.py").write_text("\n".join(lines))
    spark, refused = SparkSession(start()), []
    for name in names:
        try:
            spark.sql(f"SELECT `{name}`(1) WHERE false")
        except Exception as error:
            refused += [name] * (f"does not implement the function {name}" in str(error))
    assert "hll_sketch_agg" in refused
    assert [names[line - 2] for line, _ in listed(check(tmp_path))] == refused


def test_folders_are_searched_and_nothing_is_run(tmp_path):
    for name in ("jobs/b.py", "jobs/deep/a.py", "jobs/.tox/c.py", "jobs/env/d.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("open('ran', 'w')\nsc._jvm\n")
    (tmp_path / "jobs/env/pyvenv.cfg").touch()
    lines = check("jobs", folder=tmp_path).stdout.splitlines()
    assert [line.split()[0] for line in lines[:-1]] == ["jobs/b.py:2:", "jobs/deep/a.py:2:"]
    assert lines[-1] == "Found 2 uses of what Firesteel lacks in 2 files."
    assert not (tmp_path / "ran").exists()


def test_files_that_cannot_be_read_are_named_and_the_rest_are_checked(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "old.py").write_text("import sys\nprint 'hello'\n")
    (tmp_path / "app.jar").write_bytes(b"PK\3\4\0\0")
    (tmp_path / "long.py").write_text("frame" + ".limit(1)" * 600 + ".writeStream")
    paths = ["absent.py", "empty", "old.py", "app.jar", "book.ipynb", "long.py"]
    done = check(*paths, folder=tmp_path)
    assert done.returncode == 2 and "long.py:1: `writeStream`" in done.stdout, done
    for words in ("read absent.py", "file in empty", "old.py:2: not valid", "app.jar", "nbconvert"):
        assert words in done.stderr
