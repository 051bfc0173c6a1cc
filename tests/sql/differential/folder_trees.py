"""Reads generated folder trees in Spark and in Firesteel, and prints those whose answers differ."""

import argparse
import collections
import hashlib
import json
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "folder_trees.jsonl"

COLUMNS = ["k", "day", "_p", "a b", "x%3Ay", "é"]
FAMILIES = [
    ["1", "2", "10", "-3", "007", "+5", "-0"],
    ["1", "5000000000", "-9223372036854775808", "9" * 20, "1e3", "1E+2", "2.", "9" * 39],
    ["1.5", "2", ".5", "1e-2", "NaN", "Infinity", "-Infinity", "4d", "2.5F", " 3", "1.10"],
    ["2024-01-05", "2023-12-31", "2024-02-30", "2024-1-5", "2024-01", "0001-01-01"],
    ["2024-01-05 10%3A00%3A00", "2024-01-05 10%3A00%3A00.5", "2024-01-05 10%3A00%3A00.123", "2024-01-05", "2024-01-05T10%3A00%3A00"],
    ["x", "a b", "a%2Fb", "50%25", "x%zz", "%", "é", "%C3%A9", "a+b", "a=b", "true", "null", "nan", "inf", "1_000", "%31", "0x1F", "#?"],
]
NULL = "__HIVE_DEFAULT_PARTITION__"
FILE_NAMES = ["part-0", "part-1", "a.txt", "b.txt", "c.log", "a b.txt", "é.txt", "x=1.txt"]
HIDDEN_NAMES = ["_SUCCESS", ".hidden", "_meta", "f._COPYING_", "_x=1"]
ODD_FOLDERS = ["sub", "union_1", "_temporary", ".staging", "_delta_log", "other=1", "e=", "=1"]
NAME_GLOBS = ["*.txt", "part-*", "{a,b}.txt", "[a-b].*", "?.*", "[^a]*", "*", "*.{log,txt}", "none"]
PATH_GLOBS = ["*", "*/*", "*=*", "k=*", "*/part-*", "{k,day}=*", "*/*.txt", "*=[1-5]*", "*/*/*"]


def generate_files(rng, columns):
    """Maps each path to its number of lines. A path that ends in a slash is an empty folder."""
    families = [rng.choice(FAMILIES) for _ in columns]

    def value(level):
        if rng.random() < 0.08:
            return NULL
        return rng.choice(rng.choice(FAMILIES) if rng.random() < 0.05 else families[level])

    files = {}
    for _ in range(rng.randint(1, 4)):
        names = [f"{column}={value(level)}" for level, column in enumerate(columns)]
        if rng.random() < 0.08 and names:
            names.pop()
        if rng.random() < 0.15:
            names.insert(rng.choice([len(names), rng.randint(0, len(names))]), rng.choice(ODD_FOLDERS))
        folder = "".join(name + "/" for name in names)
        if rng.random() < 0.1:
            files[folder] = 0
            continue
        for name in rng.sample(FILE_NAMES, rng.randint(1, 2)):
            files[folder + name] = rng.choice([0, 1, 1, 1, 2])
        if rng.random() < 0.3:
            files[folder + rng.choice(HIDDEN_NAMES)] = 1
    if rng.random() < 0.15:
        files[rng.choice(FILE_NAMES + HIDDEN_NAMES)] = 1
    files.pop("", None)
    return files


def generate_paths(rng, files):
    inside = sorted({"/".join(path.split("/")[:depth]) for path in files for depth in range(1, path.count("/") + 2)})
    # A name with a wildcard in it is taken literally here, and as a glob by Spark.
    inside = [path.rstrip("/") for path in inside if "?" not in path]
    roll = rng.random()
    if roll < 0.55 or not inside:
        return [rng.choice(["", "", "", "."])]
    if roll < 0.75:
        return [rng.choice(PATH_GLOBS)]
    return [rng.choice([*inside, ""]) for _ in range(rng.randint(1, 3))]


def generate(rng):
    columns = rng.sample(COLUMNS, rng.choice([0, 1, 1, 1, 2, 2, 3]))
    files = generate_files(rng, columns)
    paths = generate_paths(rng, files)
    options = {}
    if rng.random() < (0.1 if paths[0] in ("", ".") else 0.5):
        options["basePath"] = ""
    if rng.random() < 0.15:
        options["recursiveFileLookup"] = "true"
    if rng.random() < 0.2:
        options["pathGlobFilter"] = rng.choice(NAME_GLOBS)
    if rng.random() < 0.08:
        options[rng.choice(["modifiedAfter", "modifiedBefore"])] = "2020-01-01T00:00:00"
    if rng.random() < 0.05:
        options["ignoreInvalidPartitionPaths"] = "true"
    case = {"files": files, "paths": paths, "options": options, "format": rng.choice(["text", "text", "text", "csv", "json", "binaryFile"])}
    if case["format"] == "text" and columns and rng.random() < 0.2:
        case["schema"] = f"value string, `{columns[0]}` {rng.choice(['string', 'string', 'int', 'double', 'date'])}"
    case["infers_types"] = rng.random() < 0.93
    case["filter"] = rng.choice([None, None, "IS NULL", "IS NOT NULL"])
    return case


def ask(submit, cases, answers):
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(cases, file)
        file.flush()
        subprocess.run([*shlex.split(submit), HERE / "folder_trees_answer.py", file.name, answers], check=True, capture_output=True)
    return json.loads(Path(answers).read_text())


def verdict(spark, firesteel):
    """An answer is a table, or the class of an error."""
    if spark == firesteel:
        return "same error" if isinstance(spark, str) else "same"
    if isinstance(spark, str) and isinstance(firesteel, str) and firesteel != "INTERNAL_ERROR":
        return "other error class"
    return "DIFFERENT"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", default="spark-submit")
    parser.add_argument("--firesteel", default="firesteel submit")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/firesteel-differential", help="keeps Spark's answers")
    parser.add_argument("--record", action="store_true", help=f"write these cases and Spark's answers to {RECORDED.name}")
    parser.add_argument("-v", action="store_true", help="also print other error classes")
    args = parser.parse_args()

    cases = [generate(random.Random(f"{args.seed}-{number}")) for number in range(args.count)]
    args.cache.mkdir(parents=True, exist_ok=True)
    kept = args.cache / hashlib.sha256(json.dumps(cases).encode()).hexdigest()
    theirs = json.loads(kept.read_text()) if kept.exists() else ask(args.spark, cases, kept)
    ours = ask(args.firesteel, cases, args.cache / "firesteel-folder-trees")
    counts = collections.Counter()
    for case, spark, firesteel in zip(cases, theirs, ours, strict=True):
        counts[outcome := verdict(spark, firesteel)] += 1
        if outcome == "DIFFERENT" or (args.v and outcome == "other error class"):
            print(outcome, json.dumps(case, ensure_ascii=False), f"\n  Spark: {spark}\n  Firesteel: {firesteel}")
    if args.record:
        RECORDED.write_text("".join(json.dumps(pair) + "\n" for pair in zip(cases, theirs, strict=True)))
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return bool(counts["DIFFERENT"])


if __name__ == "__main__":
    sys.exit(main())
