"""Submitted to an engine: reads or writes the file of each case, and appends one line of JSON for each answer."""

import json
import re
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

from pyspark.sql import SparkSession

# Code generation and planning are most of what Spark spends on a tiny file.
QUICK = {
    "spark.ui.enabled": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.session.timeZone": "UTC",
}


def printable(data_type):
    """The type with text for its dates and times, which Python could not hold or would move to its own zone."""
    name = data_type.typeName()
    if name == "array":
        return f"array<{printable(data_type.elementType)}>"
    if name == "map":
        return f"map<string,{printable(data_type.valueType)}>"
    if name == "struct":
        return "struct<" + ",".join(f"f{at}:{printable(it.dataType)}" for at, it in enumerate(data_type)) + ">"
    return "string" if name in ("date", "timestamp", "timestamp_ntz") else data_type.simpleString()


def plain(value):
    if isinstance(value, (list, tuple)):
        return [plain(it) for it in value]
    if isinstance(value, dict):
        return sorted([key, plain(it)] for key, it in value.items())
    if isinstance(value, Decimal):
        # The schema has the scale, and Spark's client adds zeros of its own.
        digits = format(value, "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    return value if value is None or isinstance(value, (str, int)) else repr(value)


def read(spark, case, path, schema):
    frame = spark.read.load(str(path), case["format"], schema, **case["options"])
    if "select" in case:
        frame = frame.select(*case["select"])
    found = frame.schema
    if re.search("date|timestamp", found.simpleString()):
        casts = [f"CAST(`{it.name.replace('`', '``')}` AS {printable(it.dataType)})" for it in found]
        frame = frame.selectExpr(*casts)
    return {"schema": found.simpleString(), "rows": plain(frame.collect())}


def answer(spark, case, path):
    if "data" in case:
        path.write_bytes(case["data"].encode("latin-1"))
        return read(spark, case, path, case.get("schema"))
    rows = spark.sql(case["rows"])
    rows.coalesce(1).write.save(str(path), case["format"], **case["options"])
    (part,) = path.glob("part-*")
    written = part.suffixes if "compression" in case["options"] else part.read_bytes().decode()
    return {"written": written} | read(spark, case, path, rows.schema)


def error_class(error):
    if refusal := re.search(r"Firesteel does not implement.*", str(error)):
        return refusal[0]
    if re.search("panicked|INTERNAL_ERROR", str(error)):
        return "INTERNAL_ERROR"
    found = re.search(r"\[([A-Z][A-Z0-9_]{3,})", str(error))
    return found[1] if found else "ERROR"


def main(questions, answers):
    spark = SparkSession.builder.config(map=QUICK).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    done = len(answers.read_text().splitlines()) if answers.exists() else 0
    with tempfile.TemporaryDirectory() as folder, answers.open("a") as out:
        for at, case in list(enumerate(json.loads(questions.read_text())))[done:]:
            try:
                outcome = answer(spark, case, Path(folder) / str(at))
            except Exception as error:
                outcome = error_class(error)
            print(json.dumps(outcome), file=out, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
