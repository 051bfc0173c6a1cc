"""Spark's JVM puts `pyspark.zip` on the path of the Python that it starts."""

import sys
import zipfile

import pytest

PROGRAM = "import pyspark, pyspark.worker; print(pyspark.SparkContext.__module__)"


@pytest.fixture
def zipped_path(full_pyspark, tmp_path):
    archive = tmp_path / "pyspark.zip"
    with zipfile.ZipFile(archive, "w") as zipped:
        for file in full_pyspark.rglob("*"):
            if file.suffix in (".py", ".json"):
                zipped.write(file, file.relative_to(full_pyspark.parent))
    # The folder after it has py4j.
    return f"{archive}:{full_pyspark.parent}"


@pytest.mark.parametrize(
    "variables", [{}, {"FIRESTEEL_PYSPARK": 1, "PYTHON_WORKER_FACTORY_SECRET": "secret"}]
)
def test_a_jvms_python_is_left_alone(run, zipped_path, variables):
    done = run(PROGRAM, command=[sys.executable], PYTHONPATH=zipped_path, **variables)
    assert done.stdout == "pyspark.core.context\n"


def test_a_zipped_pyspark_is_taken_over_when_asked(run, zipped_path):
    program = """
        import pyspark
        spark = pyspark.sql.SparkSession.builder.master("local[1]").getOrCreate()
        print(type(spark.sparkContext).__module__, spark.range(3).rdd.map(tuple).count())
    """
    done = run(program, command=[sys.executable], PYTHONPATH=zipped_path, FIRESTEEL_PYSPARK=1)
    assert done.stdout == "firesteel.context 3\n"
