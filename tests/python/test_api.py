"""The API's shape, and what it refuses."""

import ast
import importlib
import inspect
import time
from pathlib import Path

import pyspark
import pytest
from pyspark.sql import SparkSession

FIXTURES = Path(__file__).with_name("fixtures")
CLASSES = {
    "core/rdd.py": ["RDD", "RDDBarrier"],
    "core/context.py": ["SparkContext"],
    "core/broadcast.py": ["Broadcast"],
    "core/files.py": ["SparkFiles"],
    "core/status.py": ["StatusTracker"],
    "conf.py": ["SparkConf"],
    "taskcontext.py": ["TaskContext", "BarrierTaskContext"],
}
# Spark's own workers build a task's context with it.
INTERNAL = {"from_json"}


def public_methods(source, name):
    [definition] = [n for n in ast.parse(source).body if getattr(n, "name", "") == name]
    functions = (node for node in definition.body if isinstance(node, ast.FunctionDef))
    wanted = ("__init__",) if name in ("SparkContext", "SparkConf") else ()
    return {f.name: f for f in functions if f.name[0] != "_" or f.name in wanted}


@pytest.mark.parametrize(("file", "name"), [(f, n) for f, names in CLASSES.items() for n in names])
def test_every_public_method_has_sparks_parameters_and_defaults(full_pyspark, file, name):
    ours = getattr(importlib.import_module("pyspark." + file[:-3].replace("/", ".")), name)
    for method, theirs in public_methods((full_pyspark / file).read_text(), name).items():
        if method in INTERNAL or isinstance(getattr(ours, method), property) or method == "value":
            continue
        found = inspect.signature(getattr(ours, method)).parameters.values()
        found = [each for each in found if each.name != "self" and each.kind != each.VAR_POSITIONAL]
        assert [each.name for each in found] == [arg.arg for arg in theirs.args.args[1:]], method
        optional = [each.default for each in found if each.default is not each.empty]
        assert len(optional) == len(theirs.args.defaults), method
        for default, written in zip(optional, theirs.args.defaults, strict=True):
            assert not isinstance(written, ast.Constant) or default == written.value, method


def test_every_top_level_name_and_old_import_path_works():
    assert all(getattr(pyspark, name) for name in pyspark.__all__)
    for module, name in [("rdd", "RDD"), ("context", "SparkContext"), ("files", "SparkFiles")]:
        assert getattr(importlib.import_module(f"pyspark.{module}"), name) is getattr(pyspark, name)


def test_what_needs_java_says_so_and_names_an_alternative(start):
    sc = start()
    with pytest.raises(NotImplementedError, match=r"`_jvm` needs Java.*Use the Python API"):
        _ = sc._jvm
    with pytest.raises(NotImplementedError, match=r"a\.Format needs Java.*textFile"):
        sc.newAPIHadoopFile("in", "a.Format", "K", "V")
    with pytest.raises(NotImplementedError, match=r"needs Java.*saveAsTextFile"):
        sc.range(1).saveAsHadoopFile("out", "a.Format")
    with pytest.raises(NotImplementedError, match=r"SnappyCodec is not supported.*GzipCodec"):
        sc.range(1).saveAsTextFile("out", "org.apache.hadoop.io.compress.SnappyCodec")
    with pytest.raises(NotImplementedError, match="`_jsparkSession` needs Java"):
        _ = SparkSession.builder.getOrCreate()._jsparkSession


def test_a_session_is_the_way_to_a_context():
    with (
        SparkSession.builder.master("local[1]").config("spark.shop.vat", 0.2).getOrCreate() as spark
    ):
        assert isinstance(spark, SparkSession) and SparkSession.getActiveSession() is spark
        assert (spark.conf.get("spark.shop.vat"), spark.conf.get("x", "y")) == ("0.2", "y")
        assert spark.sparkContext.range(4).sum() == 6
    assert SparkSession.getActiveSession() is None


def test_files_that_spark_wrote_are_read(start):
    sc = start()
    assert sc.pickleFile(FIXTURES / "spark-pickles.seq").collect() == [{"a": n} for n in range(30)]
    for name in ("spark-blocks.seq", "spark-records.seq"):
        assert sc.sequenceFile(FIXTURES / name).collect() == [
            (n, "é" * (n % 5)) for n in range(300)
        ]


def test_an_estimate_comes_back_when_its_time_is_up(start):
    slow = start().range(4000, numSlices=400).mapPartitions(lambda it: time.sleep(0.1) or it)
    estimate = slow.map(lambda n: n % 7).sumApprox(1, confidence=0.999999)
    assert slow.countApprox(1) == 4000
    assert estimate.low <= estimate <= estimate.high
    assert len(slow.context.statusTracker().getJobIdsForGroup()) == 2


def test_discarded_shuffles_run_again_when_they_are_needed(sc, tmp_path):
    def noted(n):
        (tmp_path / str(pyspark.TaskContext.get().taskAttemptId())).touch()
        return n

    shuffled = sc.range(4, numSlices=2).map(noted).repartition(2)
    assert shuffled.sum() == 6
    shuffled.cleanShuffleDependencies(blocking=True)
    assert (shuffled.sum(), len(list(tmp_path.iterdir()))) == (6, 4)
