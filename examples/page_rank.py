"""Ranks pages by their links. Each line is a page and one that it links to, or a `#` comment.

firesteel submit examples/page_rank.py [links.txt]
"""

import sys
from operator import add

from pyspark import SparkContext

BUILT_IN = ["home docs", "home blog", "docs home", "blog docs", "news blog"]
ITERATIONS = 20


def shares(page: tuple[str, tuple[list[str], float]]) -> list[tuple[str, float]]:
    name, (targets, rank) = page
    # The empty share keeps a page that nothing links to.
    return [(name, 0.0), *((target, rank / len(targets)) for target in targets)]


with SparkContext(appName="page rank") as sc:
    lines = sc.textFile(sys.argv[1]) if len(sys.argv) > 1 else sc.parallelize(BUILT_IN)
    edges = lines.filter(lambda line: line.strip() and not line.startswith("#")).map(str.split)
    # Links and ranks share a partitioner, so their join moves nothing.
    links = edges.groupByKey(sc.defaultParallelism).mapValues(list).cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(ITERATIONS):
        received = links.join(ranks).flatMap(shares).reduceByKey(add, sc.defaultParallelism)
        ranks = received.mapValues(lambda total: 0.15 + 0.85 * total)
    for name, rank in ranks.top(10, key=lambda pair: pair[1]):
        print(f"{rank:>10.3f} {name}")
