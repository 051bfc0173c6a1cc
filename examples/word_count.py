"""Finds the commonest words in some text files, or in a few lines of its own.

firesteel submit examples/word_count.py ['books/*.txt']
"""

import re
import sys
from operator import add

from pyspark import SparkContext

BUILT_IN = ["the spark lights the tinder", "the tinder lights the kindling"]

with SparkContext(appName="word count") as sc:
    lines = sc.textFile(sys.argv[1]) if len(sys.argv) > 1 else sc.parallelize(BUILT_IN)
    words = lines.flatMap(lambda line: re.findall(r"[^\W\d_]+", line.lower()))
    counts = words.map(lambda word: (word, 1)).reduceByKey(add)
    for word, count in counts.takeOrdered(10, key=lambda pair: (-pair[1], pair[0])):
        print(f"{count:>8} {word}")
