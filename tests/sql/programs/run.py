#!/usr/bin/env python3
"""Runs generated programs on Firesteel, and compares their answers with Spark's.

With --without it compares them with Firesteel's own when some rewrites are off, and needs no Spark.
"""

import argparse
import collections
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from grammar import programs

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded.jsonl"
SETTINGS = {"spark.ui.enabled": "false", "spark.sql.session.timeZone": "UTC"}
# The tables are tiny, so Spark's time would go to compiling and scheduling.
QUICK_SPARK = {
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.log.level": "OFF",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def answers_of(submit, master, settings, texts):
    with tempfile.TemporaryDirectory() as folder:
        questions, answers = Path(folder, "questions"), Path(folder, "answers")
        questions.write_text(json.dumps(texts))
        command = [*shlex.split(submit), "--master", master]
        for key, value in (SETTINGS | settings).items():
            command += ["--conf", f"{key}={value}"]
        environment = os.environ | {"TZ": "UTC", "PYTHONWARNINGS": "ignore"}
        command += [HERE / "answer.py", questions, answers]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr[-3000:])
        return [json.loads(line) for line in answers.read_text().splitlines()]


def sparks_answers(submit, texts, folder):
    """They are kept in `folder`, since Spark takes far longer than Firesteel does."""
    file = folder / f"{hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]}.json"
    if not file.exists():
        file.write_text(json.dumps(answers_of(submit, "local[2]", QUICK_SPARK, texts)))
    return json.loads(file.read_text())


def verdict(wanted, found):
    match ("error" in wanted, "error" in found):
        case (False, False):
            return "same" if json.dumps(wanted) == json.dumps(found) else "WRONG"
        case (False, True):
            return "REFUSED"
        case (True, False) if "java.util.NoSuchElementException" in wanted.get("message", ""):
            # Spark's optimiser loses a column in some correlated subqueries over a union.
            return "crash Spark"
        case (True, False):
            return "ACCEPTED"
    return "both fail"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--submit", default="firesteel submit")
    parser.add_argument("--master", default="local[2]")
    parser.add_argument("--spark", default="spark-submit")
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir()))
    parser.add_argument("--without", metavar="REWRITES", help="a comma list, or `all`")
    parser.add_argument("--record", action="store_true", help="add those that differ to the tests")
    parser.add_argument("--recorded", action="store_true", help="run those, and no new ones")
    parser.add_argument("-v", action="store_true", help="print the programs that differ")
    args = parser.parse_args()

    texts = programs(args.seed, args.count)
    if args.recorded:
        texts, wanted = zip(*map(json.loads, RECORDED.read_text().splitlines()), strict=True)
    elif args.without:
        settings = {"spark.firesteel.sql.excludedRewrites": args.without}
        wanted = answers_of(args.submit, args.master, settings, texts)
    else:
        wanted = sparks_answers(args.spark, texts, args.keep)
    found = answers_of(args.submit, args.master, {}, texts)
    counts = collections.Counter()
    for number, (text, theirs, ours) in enumerate(zip(texts, wanted, found, strict=True)):
        outcome = verdict(theirs, ours)
        counts[outcome] += 1
        if outcome.isupper() and args.v:
            print(f"{outcome} {number}\n{text}\n  wanted {theirs}\n  found  {ours}\n")
        if outcome.isupper() and args.record:
            theirs.pop("message", None)
            with RECORDED.open("a") as recorded:
                print(json.dumps([text, theirs]), file=recorded)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    differing = sum(count for outcome, count in counts.items() if outcome.isupper())
    print(f"{len(texts) - differing} agree, {differing} differ")
    return differing > 0


if __name__ == "__main__":
    sys.exit(main())
