"""Peak memory of work that is several times larger than the executor. It has no peer.

    firesteel submit --master 'local[2]' --driver-memory 256m memory.py NAME [SCALE]

A peak belongs to a process, so each run does one workload. Without a name it lists them.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

from pyspark.sql import SparkSession

WIDE_ROWS = "(SELECT id, repeat(string(id % 10), 100000) AS s FROM range({rows}))"
# Each has its number of rows at scale 1, and its query.
QUERIES = {
    "running_sum": (
        40_000_000,
        "SELECT max(t) FROM (SELECT sum(id) OVER (ORDER BY id) AS t FROM range({rows}))",
    ),
    "frame_to_the_end": (
        40_000_000,
        "SELECT max(t) FROM (SELECT sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND"
        " UNBOUNDED FOLLOWING) AS t FROM range({rows}))",
    ),
    "inequality_join": (
        1000,
        f"SELECT sum(length(a.s) + length(b.s)) FROM {WIDE_ROWS} a JOIN {WIDE_ROWS} b"
        " ON a.id BETWEEN b.id AND b.id + 2",
    ),
    "percentile_approx": (
        50_000_000,
        "SELECT percentile_approx(double(hash(id)), 0.5) FROM range({rows})",
    ),
    "lag_on_one_key": (
        8000,
        "SELECT sum(length(p)) FROM (SELECT lag(s) OVER (PARTITION BY id div 1000000 ORDER BY id)"
        f" AS p FROM {WIDE_ROWS})",
    ),
    "sort": (8000, f"SELECT last(s) > '' FROM (SELECT s FROM {WIDE_ROWS} ORDER BY s, id)"),
    "explode": (
        10_000,
        "SELECT sum(length(s) + n) FROM (SELECT s, explode(sequence(1, {rows})) AS n"
        " FROM (SELECT repeat(string(id), 120000) AS s FROM range(1)))",
    ),
}


def run_query(name: str, spark: SparkSession, scale: int) -> None:
    rows, query = QUERIES[name]
    spark.sql(query.format(rows=rows * scale)).collect()


def iterate(spark: SparkSession, scale: int) -> None:
    rows = 8000 * scale
    assert sum(1 for _ in spark.sql(WIDE_ROWS.format(rows=rows)).toLocalIterator()) == rows


def read_multiline_json(spark: SparkSession, scale: int) -> None:
    """One array of 270 MiB at scale 1."""
    blocks, records_in_a_block = 2700 * scale, 1000
    record = f'  {{"id": 12345, "tags": ["a", "b"],\n   "note": "{"x" * 52}"}},\n'
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        file.write("[\n")
        file.writelines(record * records_in_a_block for _ in range(blocks))
        file.write("{}]")
        file.flush()
        found = spark.read.json(file.name, multiLine=True).selectExpr("count(note)").first()
        assert found == (blocks * records_in_a_block,)


WORKLOADS: dict[str, Callable[[SparkSession, int], None]] = {
    **{name: partial(run_query, name) for name in QUERIES},
    "iterate": iterate,
    "multiline_json": read_multiline_json,
}


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    if len(sys.argv) == 1:
        print(*WORKLOADS)
        return
    name = sys.argv[1]
    scale = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    spark = SparkSession.builder.getOrCreate()
    spark.range(1).collect()
    idle, start = peak_mib(), time.perf_counter()
    WORKLOADS[name](spark, scale)
    seconds = time.perf_counter() - start
    print(f"{name}: {seconds:.1f} s, {peak_mib() - idle:.0f} MiB over the idle {idle:.0f}")


if __name__ == "__main__":
    main()
