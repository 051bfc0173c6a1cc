"""The TPC-H and TPC-DS inputs: generated Parquet tables, and the queries that pysail ships."""

import re
import subprocess
from pathlib import Path

from harness.peers import Peers


def write_tpch(directory: Path, scale: float, peers: Peers) -> None:
    queries = peers.tpc_queries("tpch")
    generate = [peers.program("tpchgen-cli"), "parquet", "--quiet", f"--scale-factor={scale}"]
    subprocess.run([*generate, f"--output-dir={directory}"], check=True)
    for number in range(1, 23):
        sql = re.sub(r"--.*", "", (queries / f"q{number}.sql").read_text())
        (directory / f"q{number:02}.sql").write_text(_adapt_tpch(number, sql, scale).strip("; \n"))


def write_tpcds(directory: Path, scale: float, peers: Peers) -> None:
    queries = peers.tpc_queries("tpcds")
    generate = [peers.program("tpcgen-cli"), "tpcds", "parquet", "--quiet"]
    subprocess.run([*generate, f"--scale-factor={scale}", f"--output-dir={directory}"], check=True)
    for number in range(1, 100):
        text = re.sub(r"--.*", "", (queries / f"q{number}.sql").read_text())
        # Four of the queries come in two variants.
        variants = [sql.strip() for sql in text.split(";") if sql.strip()]
        for letter, sql in zip("ab" if len(variants) > 1 else [""], variants, strict=True):
            (directory / f"q{number:02}{letter}.sql").write_text(_adapt_tpcds(number, sql))


def _adapt_tpch(number: int, sql: str, scale: float) -> str:
    if number == 11:
        # The specification scales this fraction. The tie-break makes the row order comparable.
        sql = sql.replace("0.0001000000", f"{0.0001 / scale:.10f}")
        return sql.replace("value desc", "value desc, ps_partkey")
    if number == 15:
        # One statement in place of create view, select, drop view.
        view, select, *_ = sql.split(";")
        return re.sub(r"(?s)create view (.*?\)) as(.*)", r"with \1 as (\2)", view) + select
    return sql


def _adapt_tpcds(number: int, sql: str) -> str:
    if number == 71:
        # The tie-break makes the row order comparable.
        return f"{sql}, t_hour, t_minute"
    if number == 90:
        # DuckDB reserves this alias.
        return sql.replace(") at,", ") am,")
    return sql
