"""TPC-H or TPC-DS on DuckDB, reading the same Parquet files through views."""

import os
from pathlib import Path

import duckdb

from contract import Clock, arguments
from tpc_queries import Rows, run_queries, tables


def main() -> None:
    args = arguments()
    directory = Path(args.input)
    threads = len(os.sched_getaffinity(0))
    with duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False}) as db:
        db.sql("SET default_null_order = 'nulls_first_on_asc_last_on_desc'")
        clock = Clock()
        for table, path in tables(directory).items():
            db.read_parquet(path).create_view(table)

        def execute(sql: str) -> Rows:
            # Spark quotes names with backticks.
            return db.sql(sql.replace("`", '"')).fetchall()

        run_queries(execute, directory, args.iterations, clock)


if __name__ == "__main__":
    main()
