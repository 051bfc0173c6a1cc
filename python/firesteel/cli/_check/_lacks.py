"""What Firesteel lacks, by name, each with the reason and the next step.

The RDD API and the SQL engine are asked for their own refusals. The tables here hold only what
they cannot tell: modules, settings that are ignored, and the client's names for refused requests.
"""

import functools
import inspect
import re
from typing import NoReturn

from firesteel._native import Lacking
from firesteel.context import SparkContext
from firesteel.errors import NeedsJava, refuse_java_attribute
from firesteel.rdd import RDD

_NO_JVM = "needs a JVM, and Firesteel runs none."
_STREAMS = "is for stream processing, which Firesteel lacks. Run a batch job on new files."
_NO_HIVE = "asks for Hive's metastore, which Firesteel lacks. Keep the catalog in the warehouse."
_NO_JDBC = "needs a JDBC driver. Use a Python driver in mapPartitions or foreachPartition."
_TO_PARQUET = "is for a format that Firesteel lacks. Convert the data to Parquet."

_MODULES = {
    "pyspark.ml pyspark.mllib": f"{_NO_JVM} Use a Python library, as in applyInPandas.",
    "pyspark.streaming pyspark.sql.streaming": _STREAMS,
    "pyspark.sql.avro pyspark.sql.protobuf": f"{_NO_JVM} Decode the bytes in a Python UDF.",
    "pyspark.sql.datasource": "is not implemented. Read or write in mapInArrow or mapPartitions.",
    "pyspark.pipelines": "is not implemented. Write each table from a batch job.",
    "pyspark.resource": "is not implemented. Set spark.task.cpus.",
    "pyspark.HiveContext pyspark.sql.HiveContext": "is not implemented. Use enableHiveSupport().",
    "pyspark.java_gateway py4j.java_gateway": f"{_NO_JVM} Use the Python API.",
    "awsglue graphframes pydeequ sedona sparknlp": f"{_NO_JVM} Keep this part on Spark.",
}
# These are plain Python.
_WORKING = (
    "pyspark.ml.linalg",
    "pyspark.mllib.regression.LabeledPoint",
    *(f"pyspark.mllib.linalg.{kind}Vector" for kind in ("", "Dense", "Sparse")),
    *(f"pyspark.mllib.linalg.{kind}Matrix" for kind in ("", "Dense", "Sparse")),
    *(f"pyspark.mllib.linalg.{name}" for name in ("Vectors", "Matrices")),
)

# No other common library has members with these names.
_MEMBERS = {
    "readStream writeStream withWatermark dropDuplicatesWithinWatermark applyInPandasWithState "
    "transformWithState transformWithStateInPandas": _STREAMS,
    "_jdf _jc": f"{_NO_JVM} Use the Python API.",
    "registerJavaFunction registerJavaUDAF": f"{_NO_JVM} Register a Python function.",
    "convertToDelta": "is not implemented. Read the files, and save them in the format delta.",
    "nearestByJoin": "is not implemented. Join, and rank the rows in a window.",
}
_MEMBERS_OF_SESSIONS = {"streams": _STREAMS, "dataSource": _MODULES["pyspark.sql.datasource"]}
_MEMBERS_OF_READERS_AND_WRITERS = {
    "jdbc": _NO_JDBC,
    "orc": _TO_PARQUET,
    "bucketBy sortBy clusterBy": "is not implemented. Use partitionBy and sortWithinPartitions.",
}
_SETTINGS = {
    r"spark\.(jars(\.packages)?|plugins|extraListeners|\w+\.extraClassPath|sql\.extensions)": (
        f"names Java code, which {_NO_JVM} Remove it: S3, GCS, Azure and HDFS need no jars."
    ),
    r"spark\.sql\.catalog\.\w+": f"names a catalog that {_NO_JVM} Read Parquet files by path.",
    r"(spark\.(sql\.|hadoop\.)?)?hive\.metastore\.uris": _NO_HIVE,
}
# What these would add to Spark is built in.
_DELTA_CLASSES = re.compile(r"(io\.delta[.:]|org\.apache\.spark\.sql\.delta\.)[^,]*")


def _within(name: str, package: str) -> bool:
    return f"{name}.".startswith(f"{package}.")


def _look_up(table: dict[str, str], name: str) -> list[str]:
    return [f"`{name}` {reason}" for names, reason in table.items() if name in names.split()]


def imported(name: str) -> list[str]:
    """Of a module, or something in one, by its whole dotted name."""
    if name == "pyspark.mllib.linalg.*" or any(
        _within(name, it) or _within(it, name) for it in _WORKING
    ):
        return []
    lacking = [
        f"`{module}` {reason}"
        for modules, reason in _MODULES.items()
        for module in modules.split()
        if _within(name, module)
    ]
    function = re.fullmatch(r"pyspark\.sql\.(?:connect\.)?functions\.(\w+)", name)
    return Lacking.function(function[1]) if function else lacking


def member(name: str) -> list[str]:
    """Of a name that is Spark's on whatever object it is found."""
    try:
        refuse_java_attribute(None, name)
    except NeedsJava as refusal:
        return [str(refusal)]
    except AttributeError:
        return _refused_methods().get(name) or _look_up(_MEMBERS, name)


def member_of_a_session(name: str) -> list[str]:
    return _look_up(_MEMBERS_OF_SESSIONS, name)


def member_of_a_reader_or_writer(name: str) -> list[str]:
    return _look_up(_MEMBERS_OF_READERS_AND_WRITERS, name)


def file_format(name: str) -> list[str]:
    return [f'The format "jdbc" {_NO_JDBC}'] if name.lower() == "jdbc" else Lacking.format(name)


def setting(key: str, value: str | None) -> list[str]:
    """`value` is None where only a run would tell it."""
    if value is not None and _DELTA_CLASSES.fullmatch(value):
        return []
    ignored = [f"`{key}` {why}" for keys, why in _SETTINGS.items() if re.fullmatch(keys, key)]
    return ignored or ([] if value is None else Lacking.setting(key, value))


@functools.cache
def _refused_methods() -> dict[str, list[str]]:
    """A public method that never returns only raises its refusal, so calling it says why."""
    refusals = {}
    for owner in (RDD, SparkContext):
        for name, method in inspect.getmembers(owner, inspect.isfunction):
            returns = method.__annotations__.get("return")
            if returns in (NoReturn, "NoReturn") and not name.startswith("_"):
                _, *parameters = inspect.signature(method).parameters
                try:
                    method(object.__new__(owner), *(f"its {it}" for it in parameters))
                except NotImplementedError as refusal:
                    refusals[name] = [f"`{name}`: {refusal}"]
    return refusals
