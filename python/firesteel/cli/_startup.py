"""Runs in the prompt's own namespace when `firesteel shell` starts."""

import os

from pyspark import SparkContext, StorageLevel  # noqa: F401
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
sc = spark.sparkContext
print(f"Firesteel, with the API of Spark {sc.version}. `spark` and `sc` run on {sc.master}.")
print("Ctrl-C cancels a job, and Ctrl-D leaves.")

if os.path.isfile(os.environ.get("FIRESTEEL_OWN_STARTUP", "")):
    with open(os.environ["FIRESTEEL_OWN_STARTUP"], "rb") as _file:
        exec(compile(_file.read(), _file.name, "exec"))
