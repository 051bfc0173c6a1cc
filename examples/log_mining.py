"""Keeps a log's errors in memory and asks them several questions.

firesteel submit examples/log_mining.py ['logs/*.gz' [TERM ...]]
"""

import sys

from pyspark import SparkContext

BUILT_IN = ["INFO started", "ERROR disk is full", "ERROR timeout", "ERROR disk timeout"]

with SparkContext(appName="log mining") as sc:
    lines = sc.textFile(sys.argv[1]) if len(sys.argv) > 1 else sc.parallelize(BUILT_IN)
    errors = lines.filter(lambda line: "ERROR" in line).cache()
    print(errors.count(), "errors")
    for term in sys.argv[2:] or ["disk", "timeout"]:
        print(errors.filter(lambda line, term=term: term in line).count(), "mention", term)
