"""Submitted to Spark: writes the names of the options that its file formats know to spark_options.json."""

import json
from pathlib import Path

from pyspark.sql import SparkSession

CLASSES = {
    "files": "execution.datasources.FileIndexOptions",
    "csv": "catalyst.csv.CSVOptions",
    "json": "catalyst.json.JSONOptions",
    "xml": "catalyst.xml.XmlOptions",
    "parquet": "execution.datasources.parquet.ParquetOptions",
    "text": "execution.datasources.text.TextOptions",
}


def companion(spark, name):
    return getattr(getattr(spark._jvm, f"org.apache.spark.sql.{name}$"), "MODULE$")


spark = SparkSession.builder.getOrCreate()
options = {form: set(companion(spark, name).getAllOptions().mkString(" ").split()) for form, name in CLASSES.items()}
# This class keeps no list, but has a constant for each option.
common = companion(spark, "catalyst.FileSourceOptions")
constants = [it.getName() for it in common.getClass().getDeclaredMethods() if it.getName().isupper() and it.getReturnType().getName() == "java.lang.String"]
options["files"] |= {getattr(common, name)() for name in constants}
Path(__file__).with_name("spark_options.json").write_text(json.dumps({form: sorted(names) for form, names in options.items()}, indent=1) + "\n")
