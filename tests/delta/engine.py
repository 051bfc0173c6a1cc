"""Starts whichever engine this Python has. Run by itself, it answers a statement on each line."""

import json
import os
import subprocess
import sys
import tempfile


def session(warehouse, master="local[2]"):
    from pyspark.sql import SparkSession

    builder = (
        SparkSession.builder.master(master)
        .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
        .config(
            "spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog"
        )
        .config("spark.sql.warehouse.dir", str(warehouse))
        .config("spark.sql.session.timeZone", "America/New_York")
        .config("spark.sql.shuffle.partitions", 2)
        .config("spark.databricks.delta.snapshotPartitions", 1)
        .config("spark.databricks.delta.retentionDurationCheck.enabled", "false")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
    )
    if "DELTA_JARS" in os.environ:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        builder = builder.config("spark.jars", os.environ["DELTA_JARS"])
    return builder.getOrCreate()


def rows_of(frame):
    """Its columns and its sorted rows, as the engine itself prints them."""
    names = [f"c{position}" for position in range(len(frame.columns))]
    texts = frame.toDF(*names).selectExpr(*(f"cast({name} AS string)" for name in names))
    rows = sorted("|".join(map(str, row)) for row in texts.collect()) if names else []
    return {"schema": frame.schema.simpleString(), "rows": rows}


def error_of(error):
    condition = getattr(error, "getCondition", lambda: None)()
    return {"error": condition or type(error).__name__, "message": str(error)[:300]}


class Peer:
    """An engine in a process of its own."""

    def __init__(self, python):
        environment = dict(os.environ)
        if python == sys.executable:
            environment.pop("DELTA_JARS", None)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([python, __file__], text=True, env=environment, **pipes)

    def ask(self, statement):
        print(json.dumps(statement), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.communicate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as warehouse:
        spark = session(warehouse)
        for line in sys.stdin:
            try:
                answer = rows_of(spark.sql(json.loads(line)))
            except Exception as error:
                answer = error_of(error)
            print(json.dumps(answer), flush=True)
