#!/usr/bin/env python3
"""Runs the Rust workloads with the UI and the event log, and with neither, by turns."""

import argparse
import os
import statistics
import tempfile

from harness.master import master
from harness.peers import USUAL_DATA_DIR, Peers
from harness.trial import Settings, run_case
from harness.workloads import CASES

WORKLOADS = ["logreg", "kmeans", "pagerank", "logmine", "wordcount", "sort", "tasks", "startup"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firesteel-bin", required=True)
    parser.add_argument("--workloads", nargs="+", default=WORKLOADS)
    parser.add_argument("--repeat", type=int, default=9)
    args = parser.parse_args()
    peers = Peers({"firesteel-bin": args.firesteel_bin}, USUAL_DATA_DIR)
    settings = Settings(master("local[2]"), 1.0, 1, "", 1800)
    print("| Workload | Neither | Both | Median of the pairs' ratios |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as logs:
        both = f"spark.eventLog.enabled=true\nspark.eventLog.dir={logs}"
        for case in (it for it in CASES if it.workload in args.workloads):
            if "firesteel" not in case.engines:
                continue
            times: dict[str, list[float]] = {"spark.ui.enabled=false": [], both: []}
            for turn in range(args.repeat):
                for conf in sorted(times, reverse=turn % 2 == 1):
                    os.environ["FIRESTEEL_CONF"] = conf
                    [outcome] = run_case(case, ["firesteel"], settings, peers)
                    times[conf].append(outcome.samples[0].seconds)
            ratio = statistics.median(b / a for a, b in zip(*times.values(), strict=True))
            medians = " | ".join(f"{statistics.median(it):.3g}" for it in times.values())
            print(f"| {case.workload} | {medians} | {ratio:.3f} |", flush=True)


if __name__ == "__main__":
    main()
