"""Sends generated expressions to Spark and to Firesteel, and prints those whose answers differ."""

import argparse
import collections
import hashlib
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from grammar import cases

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded.jsonl"


def ask(submit, questions, answers):
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(questions, file)
        file.flush()
        subprocess.run([*shlex.split(submit), HERE / "answer.py", file.name, answers], check=True, capture_output=True)
    return json.loads(answers.read_text())


def verdict(spark, firesteel):
    if spark == firesteel:
        return "same"
    if firesteel == "UNSUPPORTED_FEATURE":
        return "refused"
    both_fail = isinstance(spark, str) and isinstance(firesteel, str) and firesteel != "INTERNAL_ERROR"
    return "other error class" if both_fail else "DIFFERENT"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", default="spark-submit")
    parser.add_argument("--firesteel", default="firesteel submit")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/firesteel-differential", help="keeps Spark's answers")
    parser.add_argument("--record", action="store_true", help=f"add those that differ to {RECORDED.name}")
    parser.add_argument("-v", action="store_true", help="also print refusals and other error classes")
    args = parser.parse_args()

    questions, counts = cases(args.seed, args.count), collections.Counter()
    args.cache.mkdir(parents=True, exist_ok=True)
    kept = args.cache / hashlib.sha256(json.dumps(questions).encode()).hexdigest()
    theirs = json.loads(kept.read_text()) if kept.exists() else ask(args.spark, questions, kept)
    recorded = set(RECORDED.read_text().splitlines()) if RECORDED.exists() else set()
    for case, spark, firesteel in zip(questions, theirs, ask(args.firesteel, questions, args.cache / "firesteel"), strict=True):
        counts[outcome := verdict(spark, firesteel)] += 1
        if outcome == "DIFFERENT":
            recorded.add(json.dumps([*case, spark]))
        if outcome == "DIFFERENT" or (args.v and outcome != "same"):
            print(outcome, *case, f"Spark: {spark}", f"Firesteel: {firesteel}", sep="\t")
    if args.record:
        RECORDED.write_text("".join(line + "\n" for line in sorted(recorded)))
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return bool(counts["DIFFERENT"])


if __name__ == "__main__":
    sys.exit(main())
