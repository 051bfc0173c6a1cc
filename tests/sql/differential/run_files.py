"""Gives generated CSV and JSON files to Spark and to Firesteel, and prints those whose answers differ."""

import argparse
import collections
import hashlib
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from file_grammar import cases

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded_files.jsonl"
SPARK = "spark-submit --master local[1] --driver-java-options '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'"


def ask(submit, questions, answers):
    """An engine carries on from the answers that the file already has."""
    if not answers.exists() or len(answers.read_text().splitlines()) < len(questions):
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(questions, file)
            file.flush()
            subprocess.run([*shlex.split(submit), HERE / "answer_files.py", file.name, answers], check=True, capture_output=True)
    return [json.loads(line) for line in answers.read_text().splitlines()][: len(questions)]


def verdict(spark, firesteel):
    """An answer that is text is an error."""
    if firesteel == "INTERNAL_ERROR":
        return "WRONG"
    if isinstance(spark, str) and isinstance(firesteel, str):
        return "both raise"
    if isinstance(firesteel, str) and firesteel.startswith("Firesteel does not implement"):
        return "refused by name"
    return "same" if spark == firesteel else "WRONG"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", default=SPARK)
    parser.add_argument("--firesteel", default="firesteel submit --master local[1]")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/firesteel-differential", help="keeps Spark's answers")
    parser.add_argument("--only-spark", action="store_true", help="fill the cache, and compare nothing")
    parser.add_argument("--record", action="store_true", help=f"replace {RECORDED.name} with the cases that agree")
    parser.add_argument("-v", action="store_true", help="also print refusals")
    args = parser.parse_args()

    questions = cases(args.seed, args.count)
    args.cache.mkdir(parents=True, exist_ok=True)
    # A longer run with the same seed starts with the same cases, so it shares their answers.
    grammar = hashlib.sha256(json.dumps(cases(args.seed, 1000)).encode()).hexdigest()[:16]
    theirs = ask(args.spark, questions, args.cache / f"files-{args.seed}-{grammar}.jsonl")
    if args.only_spark:
        return False
    with tempfile.TemporaryDirectory() as folder:
        ours = ask(args.firesteel, questions, Path(folder) / "answers")

    counts, agreed = collections.Counter(), []
    for number, (case, spark, firesteel) in enumerate(zip(questions, theirs, ours, strict=True)):
        outcome = verdict(spark, firesteel)
        counts[outcome] += 1
        if outcome in ("same", "both raise"):
            agreed.append(json.dumps([case, spark]) + "\n")
        elif outcome == "WRONG" or args.v:
            print(f"{outcome} {number}: {case}\n  Spark:     {spark}\n  Firesteel: {firesteel}")
    if args.record:
        RECORDED.write_text("".join(agreed))
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return bool(counts["WRONG"])


if __name__ == "__main__":
    sys.exit(main())
