"""A seed picks the same records as in Spark."""


def case_sample(sc):
    rdd = sc.range(60, numSlices=3)
    return rdd.sample(False, 0.2, 7).collect(), rdd.sample(True, 0.3, 7).collect(), rdd.sample(False, 0.2, 0).collect()


def case_random_split(sc):
    return [part.collect() for part in sc.range(20, numSlices=2).randomSplit([1, 2, 1], 11)]


def case_take_sample(sc):
    rdd = sc.range(500, numSlices=3)
    return rdd.takeSample(False, 6, 3), rdd.takeSample(True, 15, 3), sc.range(5).takeSample(False, 9, 3)


def case_sample_by_key(sc):
    pairs = sc.range(40, numSlices=2).keyBy(lambda n: n % 2)
    return pairs.sampleByKey(False, {0: 0.5, 1: 0.1}, 5).collect(), pairs.sampleByKey(True, {0: 0.5, 1: 0.1}, 5).collect()
