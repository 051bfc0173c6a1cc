"""Submitted to an engine: builds and reads the folder trees of one JSON file, and writes the answers to another."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

YEAR_2010 = 1_262_304_000


def build(root, files):
    root.mkdir()
    for number, (name, lines) in enumerate(files.items()):
        path = root / name
        if name.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        # This is a line of text, of CSV and of JSON.
        path.write_text(f'{{"n": {number}}}\n' * lines)
        if number % 2:
            os.utime(path, (YEAR_2010, YEAR_2010))


def read(spark, root, case):
    spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", case["infers_types"])
    options = {key: str(root) if key == "basePath" else value for key, value in case["options"].items()}
    frame = spark.read.load([f"{root}/{path}" for path in case["paths"]], case["format"], case.get("schema"), **options)
    frame = frame.drop("modificationTime")
    columns = [frame[f"`{name}`"] for name in frame.columns]
    if case["filter"] and columns:
        frame = frame.where(f"`{frame.columns[-1]}` {case['filter']}")
    rows = frame.select(F.input_file_name(), *(column.cast("string") for column in columns)).collect()
    texts = [json.dumps(list(row), ensure_ascii=False).replace(str(root), "") for row in rows]
    return [frame.schema.simpleString(), sorted(texts)]


def answers(spark, cases):
    """Each is `[schema, rows]`, or the error's class."""
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            build(root := Path(folder, "table"), case["files"])
            try:
                yield read(spark, root, case)
            except Exception as error:
                found = re.search(r"\[([A-Z][A-Z0-9_]{3,})", str(error))
                yield found[1] if found else "ERROR"


if __name__ == "__main__":
    session = SparkSession.builder.master("local[1]").config("spark.sql.session.timeZone", "UTC").getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    Path(sys.argv[2]).write_text(json.dumps(list(answers(session, json.loads(Path(sys.argv[1]).read_text())))))
