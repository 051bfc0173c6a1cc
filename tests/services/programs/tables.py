"""Adds a day to two tables of a catalog that lasts, and prints all that they have."""

import json
import sys

from pyspark.sql import SparkSession

builder = SparkSession.builder.config("spark.sql.warehouse.dir", sys.argv[1])
spark = builder.enableHiveSupport().getOrCreate()
rows = spark.range(3).selectExpr("id", f"'day {sys.argv[2]}' AS day")
for name in ("parquet", "delta"):
    rows.write.format(name).mode("append").partitionBy("day").saveAsTable(f"in_{name}")
spark.sql("ALTER TABLE in_delta SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
spark.sql("DELETE FROM in_delta WHERE id = 1")
print(json.dumps([spark.table(f"in_{name}").count() for name in ("parquet", "delta")]))
