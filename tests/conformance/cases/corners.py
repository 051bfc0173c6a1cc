"""Records that are hard to encode, and arguments at their edges."""

import collections
import itertools
import threading
from operator import add

import numpy as np
from pyspark import InheritableThread, StorageLevel, TaskContext, inheritable_thread_target
from pyspark.resultiterable import ResultIterable

from helpers import bag, fails, groups, parts, raises


def case_shared_and_cyclic_records_keep_their_shape(sc):
    def make(_):
        shared, cycle = [], []
        cycle.append(cycle)
        return 0, (shared, shared, cycle)

    [(_, (a, b, cycle))] = sc.range(1, numSlices=1).map(make).partitionBy(2).cache().collect()
    return a is b, cycle[0] is cycle


def case_deeply_nested_record(sc):
    def depth(record):
        return next(n for n, each in enumerate(itertools.accumulate(itertools.count(), lambda r, _: r[0], initial=record)) if not each)

    nested = []
    for _ in range(150):
        nested = [nested]
    return sc.parallelize([nested], 1).repartition(2).map(depth).collect()


def case_container_subclasses_keep_their_class(sc):
    records = [
        collections.OrderedDict(a=1),
        collections.Counter("aab"),
        collections.defaultdict(list),
        collections.deque([1], 3),
    ]
    return sc.parallelize(records, 2).repartition(1).map(repr).collect()


def case_text_of_every_width(sc):
    texts = [character * size for character in "a\xe9\u20ac\U0001f600" for size in (0, 1, 254, 255, 70000)]
    return sc.parallelize(texts, 2).cache().map(lambda text: text + "").collect() == texts


def case_large_arrays_are_writable_copies(sc):
    def spoil(array):
        array += 1
        return float(array.sum()), array.flags.f_contiguous

    arrays = sc.range(2, numSlices=1).map(lambda n: np.asfortranarray(np.full((300, 100), n, dtype="f8"))).cache()
    return arrays.map(spoil).collect(), arrays.map(spoil).collect()


def case_mutable_value_reused_by_a_generator_feeds_a_combiner(sc):
    def pairs(records):
        box = [0]
        for n in records:
            box[0] = n
            yield n % 2, box

    return bag(sc.range(6, numSlices=1).mapPartitions(pairs).aggregateByKey(0, lambda total, box: total + box[0], add))


def case_groups_are_result_iterables(sc):
    [(_, values)] = sc.parallelize([(1, 2), (1, 3)], 1).groupByKey().collect()
    return isinstance(values, ResultIterable), values.data, bool(values), raises(lambda: values[0])


def case_order_of_keys_and_values_in_one_partition(sc):
    pairs = sc.parallelize([("b", 1), ("a", 2), ("b", 3), ("c", 4)], 1)
    other = sc.parallelize([("c", 5), ("b", 6), ("b", 7), ("d", 8)], 1)
    return (
        pairs.groupByKey(1).mapValues(list).collect(),
        pairs.fullOuterJoin(other, 1).collect(),
        pairs.keys().distinct(1).collect(),
    )


def case_sort_of_floats_zeros_and_latin_text(sc):
    numbers = sc.parallelize([0.0, -0.0, -1.5, float("inf"), 0.0, -1e300, 2.5], 1).sortBy(lambda x: x)
    texts = ["\xff\u0100", "\u0100", "\xffa", "\xff", "\xfe\u20ac", "abcdefghz", "abcdefgha"]
    return numbers.collect(), sc.parallelize(texts, 2).sortBy(lambda x: x, False).collect()


def case_sort_by_a_constant_and_with_more_partitions_than_records(sc):
    return sc.parallelize([3, 1, 2], 1).sortBy(lambda _: 0).collect(), sc.parallelize([3, 1], 2).sortBy(abs, numPartitions=9).collect()


def case_lookup_after_a_descending_sort(sc):
    ordered = sc.range(100, numSlices=3).keyBy(lambda n: f"k{n % 20}").sortByKey(False)
    return sorted(ordered.lookup("k7")), ordered.lookup("none")


def case_shuffles_of_a_partitionless_rdd(sc):
    empty = sc.emptyRDD()
    return (
        empty.reduceByKey(add, 2).collect(),
        empty.repartition(2).glom().collect(),
        empty.join(empty, 1).collect(),
        empty.zipWithIndex().collect(),
    )


def case_loop_of_unions_and_joins(sc):
    rdd = sc.parallelize([(0, 0)], 1).partitionBy(1)
    for _ in range(12):
        rdd = rdd.join(sc.parallelize([(0, 1)], 1).partitionBy(1)).mapValues(sum)
    return rdd.collect(), sc.union([sc.range(2, numSlices=1).map(abs)] * 6).coalesce(2).map(str).glom().collect()


def case_iterator_read_by_another_thread(sc):
    def on_a_thread(records):
        found = []
        thread = threading.Thread(target=found.extend, args=[records])
        thread.start()
        thread.join()
        return [sum(found)]

    return sc.range(300000, numSlices=4).map(abs).coalesce(2).mapPartitions(on_a_thread).collect()


def case_pipe_of_more_than_its_buffers(sc):
    numbers = sc.range(200000, numSlices=4).map(abs).coalesce(2)
    return numbers.pipe("cat").map(int).sum(), fails(sc.range(1).pipe("false", checkCode=True).collect, "exited with error code 1")


def case_foreach_partition_drives_a_generator(sc):
    total = sc.accumulator(0)
    sc.range(5, numSlices=2).foreachPartition(lambda records: (total.add(n) for n in records))
    return total.value


def case_broadcast_inside_records_and_broadcasts(sc):
    inner = sc.broadcast(5)
    outer = sc.broadcast([inner])
    return sc.range(2, numSlices=1).map(lambda n: outer.value[0].value + inner.value + n).collect()


def case_threads_inherit_properties(sc):
    seen = []
    rdd = sc.range(1, numSlices=1).map(lambda _: TaskContext.get().getLocalProperty("shade"))
    sc.setLocalProperty("shade", "dark")
    threads = [
        InheritableThread(lambda: seen.extend(rdd.collect())),
        threading.Thread(target=inheritable_thread_target(lambda: seen.extend(rdd.collect()))),
    ]
    for thread in threads:
        thread.start()
        thread.join()
    sc.setLocalProperty("shade", None)
    return seen


def case_clean_shuffle_dependencies_keeps_the_answer(sc):
    calls = sc.accumulator(0)
    totals = sc.range(4, numSlices=2).map(lambda n: (calls.add(1), n)).reduceByKey(add, 1).cache()
    before = totals.collect()
    totals.cleanShuffleDependencies(blocking=True)
    return before, totals.collect(), calls.value


def case_storage_levels_after_a_local_checkpoint(sc):
    plain, on_disk = sc.range(1).map(abs), sc.range(1).map(abs).persist(StorageLevel.DISK_ONLY)
    plain.localCheckpoint()
    on_disk.localCheckpoint()
    return str(plain.getStorageLevel()), str(on_disk.getStorageLevel()), plain.is_cached, plain.isCheckpointed()


def case_histogram_of_floats_on_edges(sc):
    rdd = sc.parallelize([n / 10 for n in range(31)], 2)
    return (
        rdd.histogram(10)[1],
        rdd.histogram([0.0, 0.1, 0.2, 0.3])[1],
        rdd.histogram([float("-inf"), 1, float("inf")])[1],
    )


def case_stats_of_mixed_numbers(sc):
    stats = sc.parallelize([1, 2.5, True, np.float32(4), 2**70], 2).stats()
    return stats.count(), float(stats.min()), float(stats.max()), round(float(stats.mean()) / 1e20, 9)


def case_tree_forms_without_records(sc):
    return (
        raises(lambda: sc.parallelize([], 3).treeReduce(add)),
        sc.emptyRDD().treeAggregate(1, add, add),
        sc.parallelize([], 9).treeAggregate(1, add, add),
    )


def case_sequence_file_types_and_codecs(sc, tmp):
    found = []
    for n, (pairs, codec) in enumerate([([(1, b"\0a")], None), ([(True, None)], "DefaultCodec"), ([(2**40, "x")], "BZip2Codec")]):
        sc.parallelize(pairs, 1).saveAsSequenceFile(str(tmp / str(n)), codec and "org.apache.hadoop.io.compress." + codec)
        found.append(sc.sequenceFile(str(tmp / str(n))).collect())
    return found


def case_large_sequence_and_record_files_split(sc, tmp):
    sc.range(100000, numSlices=1).keyBy(str).saveAsSequenceFile(str(tmp / "pairs"))
    (tmp / "fixed").write_bytes(bytes(range(7)) * 1000)
    pairs = sc.sequenceFile(str(tmp / "pairs"), minSplits=5)
    return (
        pairs.getNumPartitions(),
        pairs.values().collect() == list(range(100000)),
        sc.binaryRecords(str(tmp / "fixed"), 7).distinct().collect(),
    )


def case_group_by_with_a_partition_function(sc):
    grouped = sc.range(9, numSlices=2).groupBy(lambda n: n % 3, 2, lambda key: key // 2)
    return parts(grouped.keys()), groups(grouped)


def case_bad_context_arguments(sc):
    return [
        raises(lambda: sc.addJobTag("a,b")).split()[0],
        raises(lambda: sc.setLogLevel("LOUD")).split()[0],
        raises(lambda: sc.addFile("/no/such/file")).split()[0],
        raises(lambda: sc.runJob(sc.range(1, numSlices=1), list, [4])).split()[0],
    ]


def case_a_returned_list_reaches_the_next_function_as_it_is(sc):
    numbers = sc.parallelize(list(range(10)), 2)
    return [
        numbers.mapPartitions(list).mapPartitions(lambda p: [sum(p), sum(p), len(p)]).collect(),
        numbers.mapPartitions(sorted).mapPartitionsWithIndex(lambda i, p: [p[i]]).collect(),
        numbers.mapPartitions(list).map(abs).mapPartitions(lambda p: [sum(p), sum(p)]).collect(),
        sc.range(4, numSlices=2).mapPartitions(lambda p: [sum(p) / len(p)]).collect(),
        numbers.mapPartitions(list).reduce(add),
        numbers.mapPartitions(list).histogram(2),
    ]


def case_a_range_is_saved_as_pickles(sc, tmp):
    sc.range(25, numSlices=2).saveAsPickleFile(str(tmp / "out"))
    return sorted(sc.pickleFile(str(tmp / "out")).collect())


def case_sorting_one_partition_keeps_whole_records(sc):
    triples = sc.parallelize([(1, 2, 3), (0, 3, 4)], 2).sortByKey(numPartitions=1)
    return triples.collect(), sc.parallelize([[1, 2], [0, 3]], 1).sortByKey().collect()


def case_plain_classes_of_mllib(sc):
    from pyspark.mllib.regression import LabeledPoint

    points = sc.range(3).map(lambda n: LabeledPoint(n, [n, 1.0]))
    return [str(point) for point in points.repartition(2).sortBy(lambda p: p.label).collect()]
