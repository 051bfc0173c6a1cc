"""Cases whose answers Firesteel does not give yet. The settings are refused by name."""

import contextlib
import os
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrameReader, DataFrameWriter, GroupedData, SparkSession
from pyspark.sql import functions as F

from kit import put


def _staff(spark):
    rows = [(1, "ann", 100, "a"), (2, "bob", 80, "a"), (3, "cy", 120, "b"), (4, "di", 60, "b")]
    return spark.createDataFrame(rows, "id int, name string, pay int, dept string")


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


def _arrow_file(file, table, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), file, **options)
    return str(file)


def classes_are_the_public_ones(spark, tmp):
    staff = _staff(spark)
    yield [isinstance(staff.write, DataFrameWriter), isinstance(spark.read, DataFrameReader), isinstance(staff.groupBy(), GroupedData)]
    with mock.patch("pyspark.sql.readwriter.DataFrameWriter.parquet") as save, mock.patch.object(SparkSession, "sql", return_value=7):
        staff.write.parquet(str(tmp / "p"))
        seen = [save.call_count, (tmp / "p").exists(), spark.sql("SELECT 1") == 7]
    yield seen


def legacy_time_parser_setting(spark, tmp):
    df = spark.createDataFrame([("2031-4-9", "1984-02-03 04:05:06.789"), ("2031-04-09 late", "1984-02-03")], "a string, b string")
    with _setting(spark, "spark.sql.legacy.timeParserPolicy", "LEGACY"):
        yield _or_raises(lambda: df.select(F.try_to_timestamp("a", F.lit("yyyy-MM-dd")), F.try_to_timestamp("b", F.lit("yyyy-MM-dd"))).collect())
        yield _or_raises(lambda: spark.read.csv(put(tmp / "f.csv", "9/4/2031\n"), schema="d date", dateFormat="dd/MM/yyyy").collect())


def settings_that_change_answers(spark, tmp):
    probes = [
        ("spark.sql.decimalOperations.allowPrecisionLoss", "false", "SELECT CAST(1.5 AS DECIMAL(38, 18)) * CAST(2 AS DECIMAL(38, 18)) v"),
        ("spark.sql.timestampType", "TIMESTAMP_NTZ", "SELECT typeof(to_timestamp('2024-01-02')) v"),
        ("spark.sql.legacy.charVarcharAsString", "true", "SELECT CAST('a' AS CHAR(3)) v"),
        ("spark.sql.parser.escapedStringLiterals", "true", r"SELECT length('\d\n') v"),
        ("spark.sql.jsonGenerator.ignoreNullFields", "false", "SELECT to_json(named_struct('a', CAST(NULL AS INT))) v"),
        ("spark.sql.groupByOrdinal", "false", "SELECT count(*) v FROM range(3) GROUP BY 1"),
        ("spark.sql.ansi.doubleQuotedIdentifiers", "true", 'SELECT "id" v FROM range(1)'),
        ("spark.sql.sources.partitionColumnTypeInference.enabled", "false", f"SELECT k FROM text.`{os.path.dirname(os.path.dirname(put(tmp / 't/k=01/f.txt', 'x')))}`"),
        ("spark.sql.parquet.binaryAsString", "true", f"SELECT b FROM parquet.`{_arrow_file(tmp / 'b.parquet', {'b': [b'ab']})}`"),
    ]
    for key, value, query in probes:

        def ask():
            with _setting(spark, key, value):
                return spark.sql(query).collect()

        yield [key, _or_raises(ask)]
