"""The script that is submitted: runs each program of a file, and writes its answer to another."""

import json
import re
import sys
import tempfile
from datetime import date
from decimal import Decimal
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import Observation, SparkSession, Window
from pyspark.sql import functions as F

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from driver import encode, error_class, observe  # noqa: E402

TABLES = {
    "staff": """SELECT id, boss, name, CAST(pay AS DECIMAL(8, 2)) pay, date(day) day FROM VALUES
        (1, NULL, 'a', 10.5, '2024-02-29'), (2, 1, 'b', 3.25, '2023-12-31'), (3, 1, 'ab', NULL, NULL),
        (4, 2, NULL, 3.25, '2024-02-29'), (0, 0, '12', -1, '2024-03-01'), (2, 1, 'b', 3.25, '2023-12-31'),
        (NULL, 3, '', 0, '2020-01-01') t(id, boss, name, pay, day)""",
    "sales": """SELECT id, name, bigint(n) n, double(x) x, ok FROM VALUES
        (1, 'a', 5, 1.5, true), (1, 'B', 2, -2, false), (2, 'b', NULL, 0.5, NULL), (5, NULL, 0, NULL, true),
        (NULL, 'a', 2, 1.5, false), (0, ' 7', -3, 4, true) t(id, name, n, x, ok)""",
    "codes": "SELECT * FROM VALUES (1, 'a'), (2, '12'), (2, NULL), (NULL, 'b'), (0, 'n/a') t(boss, code)",
}


def unsigned(value):
    """Which of 0.0 and -0.0 stands for a group, or is its minimum, depends on the rows' order."""
    if isinstance(value, list):
        return [unsigned(item) for item in value]
    return value + 0.0 if isinstance(value, float) else value


def answer(spark, program, tmp):
    names = {"F": F, "Window": Window, "Observation": Observation, "Decimal": Decimal, "date": date}
    names |= {"spark": spark, "tmp": tmp, "notes": [], "__name__": "__main__"}
    names["table"] = lambda name: spark.sql(TABLES[name])
    try:
        exec(program, names)
        result = observe(names["result"])
        result["rows"] = sorted(unsigned(result["rows"]), key=json.dumps)
        return result | {"notes": unsigned(encode(names["notes"]))}
    except Exception as error:
        stage = "analysis" if isinstance(error, AnalysisException) else "execution"
        return {"error": error_class(error), "stage": stage, "message": str(error)[:300]}
    finally:
        if "cache()" in program:
            spark.catalog.clearCache()
        for table in re.findall(r"saveAsTable\('(\w+)'", program):
            spark.sql(f"DROP TABLE IF EXISTS {table}")


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    with open(sys.argv[2], "w", buffering=1) as answers:
        for text in json.loads(Path(sys.argv[1]).read_text()):
            with tempfile.TemporaryDirectory() as folder:
                print(json.dumps(answer(session, text, folder)), file=answers)
