"""Submitted to an engine: evaluates the cases of one JSON file, and writes the answers to another."""

import json
import re
import sys
from pathlib import Path

from pyspark.sql import SparkSession


def answers(spark, cases):
    """Each is `[type, value as text]`, or the error's class."""
    settings = None
    for ansi, zone, expression in cases:
        if settings != (ansi, zone):
            settings = ansi, zone
            spark.conf.set("spark.sql.ansi.enabled", str(ansi).lower())
            spark.conf.set("spark.sql.session.timeZone", zone)
        try:
            # From a literal table, so that Spark starts no job.
            query = f"SELECT typeof(it), hex(CAST(it AS STRING)) FROM (SELECT {expression} AS it FROM VALUES (0))"
            kind, digits = spark.sql(query).collect()[0]
            yield [kind, digits and bytes.fromhex(digits).decode(errors="replace")]
        except Exception as error:
            found = re.search(r"\[([A-Z][A-Z0-9_]{3,})", str(error))
            yield found[1] if found else "ERROR"


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    Path(sys.argv[2]).write_text(json.dumps(list(answers(session, json.loads(Path(sys.argv[1]).read_text())))))
