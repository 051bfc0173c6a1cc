"""Submitted to Firesteel: feeds damaged text to the CSV, JSON and XML readers, and to the parsers of dates and numbers.

Any result or ordinary error will do. It fails on a panic, a crash, a round that hangs, or a peak of memory over the cap.

    firesteel submit fuzz_files.py --seed 1 --rounds 2000
"""

import argparse
import collections
import faulthandler
import json
import re
import resource
import tempfile
from pathlib import Path

from file_grammar import CELLS, CSV_READ_OPTIONS, JSON_READ_OPTIONS, Generator
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

ROUND_SECONDS = 60
MEMORY_CAP_KIB = 1 << 20
TEXTS_IN_A_ROUND = 200
# fmt: off
FRAGMENTS = [
    '"', "'", "\\", "\\u", "\\ud800", ",", ":", "{", "}", "[", "]", "<", ">", "</a>", "<a>", "<a b='/>'>", "<![CDATA[", "<!--", "<?x", "&", "&#x0;",
    "<!DOCTYPE a [<!ENTITY b 'c'>]>", "/*", "//", "\n", "\r", "\0", " ", "\t", "é", "😀", "\ufeff", "\ufffd", "-", "+", ".", "e", "E", "T", "Z", "GMT", "=",
    "0", "9" * 19, "9" * 80, "e2147483647", "e-2147483648", "e999999999", "+18:00", "-292277", "5881580", "NaN", "-INF", "null",
]
XML = ['<ROW id="1"><a>1</a><a>2.5</a><b c="é">x<d>2024-01-05</d></b><!-- c --><e><![CDATA[<]]></e><f/></ROW>', "<ROW>&amp;&#233;</ROW>"]
INTERVALS = ["1 2:03:04.5", "-1-2", "INTERVAL '1' DAY", "1 year 2 days"]
PATTERNS = ["yyyy-MM-dd", "dd/MM/yyyy HH:mm", "y-M-d'T'H:m:s[.SSSSSSSSS][XXX]", "yyyyDDD", "G y MMM d h a VV", "yyyyyy-MM-dd O", "D"]
NUMBER_FORMATS = ["999", "S9,999.99", "$99.9PR", "0999MI"]
TYPES = ["tinyint", "bigint", "float", "double", "decimal(38,0)", "decimal(38,38)", "decimal(5,2)", "boolean", "date", "timestamp", "timestamp_ntz",
         "interval day to second", "interval year to month"]
NESTED = "a array<int>, b struct<a:string,b:binary,c:map<string,date>>, c decimal(9,2), Zed timestamp, _corrupt_record string"
# fmt: on


class Fuzzer(Generator):
    def mutated(self, text):
        for _ in range(self.randint(1, 4)):
            start = self.randrange(len(text) + 1)
            end = min(len(text), start + self.choice([0, 0, 1, 5, 1000]))
            piece = self.choice([self.choice(FRAGMENTS), self.choice(FRAGMENTS), "", text[start:end] * 2])
            text = text[:start] + piece * self.choice([1] * 20 + [3, 70, 1100]) + text[end:]
        return text[:20_000]

    def sample_of(self, form):
        if form == "xml":
            return {"data": "<all>" + "".join(self.choices(XML, k=2)) + "</all>", "options": {"rowTag": "ROW"}}
        return self.csv_file() if form == "csv" else self.json_file()

    def column(self, spark, seeds):
        texts = [(self.mutated(self.choice(seeds)),) for _ in range(TEXTS_IN_A_ROUND)]
        return spark.createDataFrame(texts, "s string")

    def file(self, spark, path):
        form = self.choice(["csv", "json", "xml"])
        case = self.sample_of(form)
        path.write_bytes(self.mutated(case["data"]).encode(self.choice(["utf-8", "latin-1"]), "replace"))
        return spark.read.load(str(path), form, case.get("schema"), **case["options"])

    def documents(self, spark, _):
        form = self.choice(["csv", "json", "xml"])
        if form == "csv":
            seeds = [line for _ in range(5) for line in self.csv_file()["data"].splitlines()] or [""]
            options = self.options(CSV_READ_OPTIONS | {"sep": ["é", "||", " "]}, 0.3)
            options.pop("mode", None)
            schema = ", ".join(f"c{at} {it}" for at, it in enumerate(self.sample([*TYPES, "string"], 4)))
            calls = [F.from_csv("s", schema, options)]
        elif form == "json":
            seeds = [self.json_text(self.json_fields(0), "") for _ in range(10)]
            options = self.options(JSON_READ_OPTIONS, 0.4)
            options.pop("mode", None)
            calls = [F.from_json("s", NESTED, options), F.get_json_object("s", "$.b[*].a"), F.try_parse_json("s")]
        else:
            # A document that is too deep is refused, which would end the round.
            frame = self.column(spark, XML).where("regexp_count(s, '<') < 1000")
            return frame.select(F.from_xml("s", NESTED.replace("binary", "int")))
        return self.column(spark, seeds).select([it.alias(f"v{at}") for at, it in enumerate(calls)])

    def scalars(self, spark, _):
        seeds = [*INTERVALS, *(text for kind, texts in CELLS.items() if kind != "string" for text in texts)]
        calls = [f"try_cast(s AS {it})" for it in TYPES]
        calls.append(f"try_to_timestamp(s, {json.dumps(self.choice(PATTERNS))})")
        calls.append(f"try_to_number(s, '{self.choice(NUMBER_FORMATS)}')")
        return self.column(spark, seeds).selectExpr(*(f"{it} AS v{at}" for at, it in enumerate(calls)))

    def patterns(self, spark, _):
        pattern = self.mutated(self.choice(PATTERNS))
        texts = self.column(spark, CELLS["timestamp"])
        return texts.select(F.try_to_timestamp("s", F.lit(pattern)).alias("a"), F.date_format(F.try_to_timestamp("s"), pattern).alias("b"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2000)
    args = parser.parse_args()

    spark = SparkSession.builder.getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(args.rounds):
            faulthandler.dump_traceback_later(ROUND_SECONDS, exit=True)
            fuzzer = Fuzzer(f"{args.seed}-{number}")
            make = fuzzer.choice([fuzzer.file] * 4 + [fuzzer.documents] * 3 + [fuzzer.scalars, fuzzer.patterns])
            try:
                frame = make(spark, Path(folder) / str(number))
                frame.select(F.length(F.struct("*").cast("string"))).collect()
                counts["answered"] += 1
            except PySparkException as error:
                is_bug = re.search("panicked|INTERNAL_ERROR", str(error))
                counts["PANICKED" if is_bug else "refused"] += 1
                if is_bug:
                    print(f"round {number}, {make.__name__}: {str(error)[:500]}")
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            if peak > MEMORY_CAP_KIB:
                raise MemoryError(f"round {number}, {make.__name__}: the peak is {peak >> 10} MiB")
    faulthandler.cancel_dump_traceback_later()
    print(f"{counts['answered']} answered, {counts['refused']} refused, {counts['PANICKED']} panicked")
    return bool(counts["PANICKED"])


if __name__ == "__main__":
    raise SystemExit(main())
