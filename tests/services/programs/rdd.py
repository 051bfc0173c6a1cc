"""A cache, a shuffle, a join, a broadcast, a file and a module, with a pause for a fault."""

import json
import os
import sys
import time

from arithmetic import term
from pyspark import SparkContext, SparkFiles

pause = float(sys.argv[1])
sc = SparkContext()
if not sc.listFiles:
    sc.addFile(os.path.join(os.path.dirname(__file__), "modulus.txt"))
offset, seen = sc.broadcast(7), sc.accumulator(0)
pairs = sc.parallelize(range(6000), 6).map(lambda n: (f"k{n % 101}", n)).cache()
sums = pairs.reduceByKey(lambda a, b: a + b)
sums.count()
print("under way", file=sys.stderr, flush=True)


def finish(records):
    time.sleep(pause)
    with open(SparkFiles.get("modulus.txt")) as file:
        modulus = int(file.read())
    for _, (n, total) in records:
        seen.add(1)
        yield term(n, total, offset.value) % modulus


answer = pairs.join(sums).repartition(12).mapPartitions(finish).sum()
print(json.dumps([answer, seen.value]))
