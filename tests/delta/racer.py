"""One of several processes that change a Delta table at once, and the check of what they leave.

An append adds one marker row. A merge adds a marker and raises a counter, which it has read, in one
commit. So in a serial order each counter equals the number of its merges' markers.
"""

import json
import random
import sys

from pyspark.sql import SparkSession

COUNTERS = 4


def race(spark, table, writer, rounds):
    draw = random.Random(writer)
    spark.sql(f"CREATE TABLE IF NOT EXISTS {table} (id STRING, counter INT, count INT) USING delta")
    for number in range(rounds):
        marker, counter = f"{writer}-{number}", draw.randrange(COUNTERS)
        if draw.random() < 0.5:
            statement = f"INSERT INTO {table} VALUES ('{marker}', NULL, NULL)"
        else:
            statement = f"""MERGE INTO {table} t
                USING VALUES ('{marker}', NULL), ('counter {counter}', 1) s(id, count)
                ON t.id = s.id
                WHEN MATCHED THEN UPDATE SET count = t.count + 1
                WHEN NOT MATCHED THEN INSERT (id, counter, count)
                    VALUES (s.id, {counter}, s.count)"""
        try:
            spark.sql(statement)
            print("committed", marker, file=sys.stderr, flush=True)
        except Exception as error:
            if "DELTA_CONCURRENT" not in str(error):
                raise
            print("refused", marker, file=sys.stderr, flush=True)


def check(rows, outputs):
    """`outputs` has what each writer printed. One that was killed may have one more commit."""
    markers = [name for name, _, count in rows if count is None]
    assert len(markers) == len(set(markers))
    for writer, output in enumerate(outputs):
        words = [line.split() for line in output.splitlines()]
        reports = {
            it[1]: it[0] for it in words if len(it) == 2 and it[0] in ("committed", "refused")
        }
        present = {marker for marker in markers if marker.startswith(f"{writer}-")}
        committed = {marker for marker, verdict in reports.items() if verdict == "committed"}
        assert present - {f"{writer}-{len(reports)}"} == committed
    for counter in range(COUNTERS):
        counts = [count for name, _, count in rows if name == f"counter {counter}"]
        merges = sum(own == counter and count is None for _, own, count in rows)
        assert counts == ([merges] if merges else [])
    return len(markers)


if __name__ == "__main__":
    spark = SparkSession.builder.getOrCreate()
    table = f"delta.`{sys.argv[1]}`"
    if len(sys.argv) > 2:
        race(spark, table, int(sys.argv[2]), int(sys.argv[3]))
    print(json.dumps(spark.table(table).collect()))
