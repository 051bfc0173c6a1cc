"""Each setting that Spark knows is implemented, ignored or refused by name."""

import pytest
from conftest import ROOT
from pyspark.errors import UnsupportedOperationException
from pyspark.sql import SparkSession

TABLES = ROOT / "crates/sql/session/src/settings"


@pytest.fixture
def spark(start):
    return SparkSession(start())


def lines_of(name):
    lines = (TABLES / name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def test_each_of_sparks_keys_takes_its_default_and_a_flipped_flag_is_kept_or_named(spark):
    refused = set()
    for key, _, default in (line.partition("=") for line in lines_of("spark_defaults.txt")):
        if default:
            spark.conf.set(key, default)
        if default in ("true", "false"):
            flipped = "true" if default == "false" else "false"
            try:
                spark.conf.set(key, flipped)
                assert spark.conf.get(key) == flipped
            except UnsupportedOperationException as error:
                assert key in str(error)
                assert spark.conf.get(key) == default
                refused.add(key)
        spark.conf.unset(key)
    assert "spark.sql.legacy.followThreeValuedLogicInArrayExists" in refused
    assert "spark.sql.codegen.wholeStage" not in refused


@pytest.mark.parametrize(
    "key, value",
    [
        ("spark.sql.binaryOutputStyle", "BASE64"),
        ("spark.sql.function.concatBinaryAsString", "true"),
        ("spark.sql.defaultCatalog", "lake"),
        ("spark.sql.crossJoin.enabled", "false"),
        ("parquet.crypto.factory.class", "org.example.Keys"),
    ],
)
def test_a_setting_that_would_change_answers_is_refused(spark, key, value):
    with pytest.raises(UnsupportedOperationException, match=key):
        spark.conf.set(key, value)


def test_an_unset_key_gives_sparks_default(spark):
    assert spark.conf.get("spark.sql.codegen.maxFields") == "100"


def test_a_hadoop_key_that_would_change_records_stops_the_start(start):
    with pytest.raises(Exception, match=r"textinputformat\.record\.delimiter"):
        start(hadoop_textinputformat_record_delimiter="|")
