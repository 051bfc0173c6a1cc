"""Time everyday operations on one engine, and write each one's best time and its answer.

firesteel submit --master 'local[2]' run.py DATA firesteel.json
spark-submit --master 'local[2]' --driver-memory 8g run.py DATA spark.json
python run.py DATA duckdb.json --duckdb
"""

import argparse
import json
import os
import re
import runpy
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

# A name, and a function that runs the case given a path that it may write to.
Case = tuple[str, Callable[[Path], Any]]
# Marks a query that may give any of its rows, so that only their number can be compared.
ANY_ROWS = "-- any rows"


def tables(data: Path) -> list[str]:
    """Each folder of Parquet files is a table."""
    return sorted({file.parent.name for file in data.glob("*/*.parquet")})


def statements(path: Path, duckdb: bool) -> Iterator[tuple[str, str]]:
    """A case is a line `-- family/name`, and Spark SQL.

    A line `-- duckdb` may follow, with DuckDB's spelling or the word `none`.
    """
    parts = re.split(r"^-- (\w+/\w+)\n", path.read_text(), flags=re.MULTILINE)
    for name, body in zip(parts[1::2], parts[2::2], strict=True):
        spark, _, other = body.partition("-- duckdb")
        text = (other.strip() or spark) if duckdb else spark
        if text != "none":
            yield name, text


def answer(execute: Callable[[str], list[Any]], sql: str, out: Path) -> list[Any]:
    rows = execute(sql.replace("$OUT", str(out)))
    return [[len(rows)]] if ANY_ROWS in sql else rows


def on_duckdb(data: Path, cases: Path) -> Iterator[Case]:
    import duckdb

    threads = len(os.sched_getaffinity(0))
    db = duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False})
    db.sql("SET TimeZone = 'UTC'")
    for table in tables(data):
        db.read_parquet(f"{data}/{table}/*.parquet").create_view(table)
    for name, text in statements(cases / "cases.sql", duckdb=True):
        sql = text.replace("$DATA", str(data))
        yield name, partial(answer, lambda sql: db.execute(sql).fetchall(), sql)


def on_spark(data: Path, cases: Path) -> Iterator[Case]:
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
    for table in tables(data):
        spark.read.parquet(f"{data}/{table}").createOrReplaceTempView(table)
    script = cases / "cases.py"
    defined = runpy.run_path(str(script)) if script.exists() else {}
    programs = {key.replace("__", "/"): it for key, it in defined.items() if "__" in key[1:-2]}
    for name, sql in statements(cases / "cases.sql", duckdb=False):
        if name not in programs:
            yield name, partial(answer, lambda sql: spark.sql(sql).collect(), sql)
    for name, program in programs.items():
        yield name, partial(program, spark, data)


def measure(case: Callable[[Path], Any], passes: int) -> dict[str, Any]:
    times = []
    for _ in range(passes):
        scratch = Path(tempfile.mkdtemp())
        start = time.perf_counter()
        try:
            rows = case(scratch / "out")
            times.append(time.perf_counter() - start)
        except Exception as error:
            return {"error": " ".join(str(error).split())[:200]}
        finally:
            shutil.rmtree(scratch)
    return {"seconds": min(times), "answer": [list(row) for row in rows or []]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--cases", type=Path, default=Path(__file__).parent, help="their folder")
    parser.add_argument("--duckdb", action="store_true")
    parser.add_argument("--passes", type=int, default=2)
    parser.add_argument("-k", default="", help="a pattern that a case's name must hold")
    args = parser.parse_args()
    results = {}
    for name, case in (on_duckdb if args.duckdb else on_spark)(args.data.resolve(), args.cases):
        if re.search(args.k, name):
            results[name] = measure(case, args.passes)
            print(name, results[name].get("seconds") or results[name]["error"], flush=True)
            args.results.write_text(json.dumps(results, default=str))


if __name__ == "__main__":
    main()
