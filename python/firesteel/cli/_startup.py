"""Runs in the prompt's own namespace when `firesteel shell` starts."""

import os

from pyspark import SparkContext, StorageLevel  # noqa: F401

sc = SparkContext.getOrCreate()
print(f"Firesteel, with the RDD API of Spark {sc.version}. `sc` is running on {sc.master}.")
print("Ctrl-C cancels a job, and Ctrl-D leaves.")

if os.path.isfile(os.environ.get("FIRESTEEL_OWN_STARTUP", "")):
    with open(os.environ["FIRESTEEL_OWN_STARTUP"], "rb") as _file:
        exec(compile(_file.read(), _file.name, "exec"))
