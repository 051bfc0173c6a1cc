"""Keys across processes, and shuffles that do not fit in memory."""

import random
import sys
from collections import Counter, defaultdict
from operator import add

import pytest
from ui_kit import read

ROWS = 30_000


def test_keys_that_python_hashes_by_address_meet_across_executors(run):
    program = """
        from dataclasses import dataclass
        from pyspark import SparkContext

        @dataclass(frozen=True)
        class Cell:
            name: str
            note: object = None

        def keys(_):
            for n in range(20):
                yield from (Cell(str(n)), frozenset([n, None]), (n, int), (n, Cell))

        sc = SparkContext("local-cluster[3,1,1024]")
        totals = sc.range(9, numSlices=9).flatMap(keys).map(lambda key: (key, 1)).groupByKey(7)
        totals = totals.mapValues(len)
        print(dict(totals.values().countByValue()), totals.lookup(Cell("7")))
    """
    assert run(program, command=[sys.executable], PYTHONHASHSEED="random").stdout == "{9: 80} [9]\n"


@pytest.mark.parametrize("seed", range(3))
def test_what_spills_gives_what_plain_python_gives(start, seed):
    sc, draw = start(driver_memory="16m"), random.Random(seed)
    key = [lambda n: n, lambda n: f"key {n}", lambda n: (n % 9, n / 2)][seed]
    pairs = [(key(max(0, draw.randrange(-ROWS // 2, ROWS))), f"{n:>500}") for n in range(ROWS)]
    rdd, groups = sc.parallelize(pairs, 2), defaultdict(list)
    for each, value in pairs:
        groups[each].append(value)

    grouped = rdd.groupByKey(1).mapValues(lambda values: (len(values), list(values)))
    assert grouped.collectAsMap() == {k: (len(values), values) for k, values in groups.items()}
    assert {k: list(values) for k, values in rdd.groupByKey(1).collect()} == groups
    merged = rdd.mapValues(lambda value: [value]).combineByKey(
        list, list.__iadd__, list.__iadd__, 1
    )
    assert merged.collectAsMap() == groups
    assert rdd.mapValues(len).reduceByKey(add).collectAsMap() == {
        k: 500 * len(v) for k, v in groups.items()
    }
    for ascending in (True, False):
        expected = sorted(pairs, key=lambda pair: pair[0], reverse=not ascending)
        assert rdd.sortByKey(ascending).collect() == expected

    few = sc.parallelize([(key(0), 1), (key(0), 2), (key(-1), 3)], 1)
    joined = few.fullOuterJoin(rdd, 1).map(lambda row: (row[1][0], row[1][1] is None))
    hot = len(groups[key(0)])
    counts = {(1, False): hot, (2, False): hot, (3, True): 1, (None, False): ROWS - hot}
    assert joined.countByValue() == counts
    assert rdd.subtractByKey(few, 1).count() == ROWS - hot
    assert Counter(few.values().cartesian(rdd.coalesce(1)).keys().collect()) == {
        1: ROWS,
        2: ROWS,
        3: ROWS,
    }


@pytest.mark.parametrize("right_width", [1, 2000], ids=["right fits", "right spills"])
def test_a_join_with_a_large_left_side_pairs_every_match(start, right_width):
    sc = start(driver_memory="16m")
    # Key 0 has several matches, and the keys from 5,000 on have none.
    left = [(n % 6000, f"{n:>500}") for n in range(ROWS)]
    right = [(max(0, n), f"{n:>{right_width}}") for n in range(-3, 5000)]
    matches = defaultdict(list)
    for key, value in right:
        matches[key].append(int(value))

    def numbers(row):
        key, (mine, theirs) = row
        return key, int(mine), theirs and int(theirs)

    lefts, rights = sc.parallelize(left, 2), sc.parallelize(right, 2)
    for join, padding in [(lefts.join, []), (lefts.leftOuterJoin, [None])]:
        expected = [(k, int(v), match) for k, v in left for match in matches.get(k, padding)]
        assert Counter(join(rights, 1).map(numbers).collect()) == Counter(expected)


def test_a_join_holds_only_its_right_side(start):
    sc = start(driver_memory="16m")
    left = sc.range(ROWS, numSlices=1).map(lambda n: (n, f"{n:>500}"))
    assert left.join(sc.parallelize([(7, "seven")], 1), 1).keys().collect() == [7]
    stages = read(f"{sc.uiWebUrl}/api/v1/applications/{sc.applicationId}/stages")
    assert stages[0]["shuffleReadBytes"] > 500 * ROWS and stages[0]["diskBytesSpilled"] == 0


def test_a_small_join_keeps_the_records_of_a_key_together_as_pyspark_does(start):
    sc = start()
    left, right = sc.parallelize([(2, "a"), (1, "b"), (2, "c")], 1), [(1, "x"), (2, "y")]
    assert left.join(sc.parallelize(right, 1), 1).keys().collect() == [2, 2, 1]


def test_long_lineages_of_every_kind_run(sc):
    rdd = sc.range(3, numSlices=1)
    for _ in range(10_000):
        rdd = rdd.map(abs)
    for _ in range(300):
        rdd = rdd.mapPartitions(lambda numbers: (n + 1 for n in numbers))
    for _ in range(1000):
        rdd = rdd.map(abs).union(sc.emptyRDD())
    assert rdd.collect() == [300, 301, 302]


def test_a_worker_drops_a_broadcast_when_the_driver_does(start):
    def copies(_):
        from firesteel import broadcast

        return len(broadcast._in_this_worker)

    sc = start("local[1]")
    for n in range(20):
        shared = sc.broadcast(n)
        assert sc.range(1).map(lambda _, shared=shared: shared.value).sum() == n
    del shared
    sc.statusTracker().getExecutorInfos()
    assert sc.range(1).map(copies).collect() == [0]
