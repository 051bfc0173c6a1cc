"""`firesteel sql`: runs statements from an argument, a file or a prompt."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from firesteel._native import split_statements

ROWS_AT_A_PROMPT = 1000


def _run(spark: SparkSession, statement: str, as_table: bool) -> None:
    result = spark.sql(statement)
    if not result.columns:
        return
    if as_table and result.columns != ["plan"]:
        result.show(ROWS_AT_A_PROMPT, truncate=False)
        return
    numbered = result.toDF(*map(str, range(len(result.columns))))
    cells = (F.coalesce(F.col(name).cast("string"), F.lit("NULL")) for name in numbered.columns)
    for (line,) in numbered.select(F.concat_ws("\t", *cells)).toLocalIterator():
        print(line)


def _typed() -> Iterator[str]:
    import readline  # noqa: F401

    rest = ""
    while True:
        try:
            line = input("   ...> " if rest.strip() else "    sql> ")
            statements, rest = split_statements(f"{rest}{line}\n")
            yield from statements
        except KeyboardInterrupt:
            print()
            rest = ""
        except EOFError:
            return


def _prompt(spark: SparkSession) -> None:
    print("End each statement with a semicolon. Ctrl-C cancels, and Ctrl-D leaves.")
    for statement in _typed():
        if statement.strip().lower() in ("quit", "exit"):
            return
        try:
            _run(spark, statement, as_table=True)
        except (PySparkException, KeyboardInterrupt) as error:
            print(str(error) or "Cancelled.", file=sys.stderr)


def main(text: str, file: str) -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    spark = SparkSession.builder.getOrCreate()
    if not text and not file and sys.stdin.isatty():
        return _prompt(spark)
    try:
        script = text or (Path(file).read_text("utf-8-sig") if file else sys.stdin.read())
        statements, unfinished = split_statements(script + "\n;")
        for statement in [*statements, *filter(str.strip, [unfinished])]:
            _run(spark, statement, as_table=False)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PySparkException, OSError, UnicodeError) as error:
        sys.exit(f"firesteel: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
