"""The fixtures, as a project of someone else's gets them."""

import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def project(tmp_path):
    """Runs pytest on some files, and gives what it printed."""

    def project(*flags, status=0, variables=None, **files):
        for name, text in files.items():
            suffix = ".ini" if name == "pytest" else ".py"
            (tmp_path / name).with_suffix(suffix).write_text(textwrap.dedent(text))
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-Werror::pytest.PytestWarning", *flags],
            cwd=tmp_path,
            env=os.environ | (variables or {}),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return project


@pytest.mark.parametrize("flags", [[], ["--firesteel-master=local-cluster[2,1,1024]"]])
def test_the_fixtures_run_jobs_on_one_context_and_leave_no_tables_behind(project, tmp_path, flags):
    tests = """
        def double(number):
            return 2 * number

        def test_rdds(sc):
            assert sc.parallelize(range(4)).map(double).sum() == 12

        def test_tables(spark, sc):
            spark.range(5).write.saveAsTable("numbers")
            assert spark.sql("SELECT sum(id) FROM numbers").first()[0] == 10
            assert spark.sparkContext is sc
    """
    assert "2 passed" in project(*flags, test_jobs=tests)
    assert not (tmp_path / "spark-warehouse").exists()


def test_a_run_that_uses_neither_fixture_imports_no_engine(project):
    tests = """
        import sys

        def test_imports():
            ours = {name for name in sys.modules if name.startswith(("firesteel", "pyspark"))}
            assert ours == {"firesteel", "firesteel._takeover", "firesteel.pytest_plugin"}
    """
    assert "1 passed" in project(test_unrelated=tests)


def test_flags_come_before_the_fixture_and_that_before_the_file(project):
    ini = """
        [pytest]
        firesteel_master = local[3]
        firesteel_conf =
            spark.shop.a = file
            spark.shop.b = file
            spark.shop.c = file
            spark.sql.ansi.enabled = false
            spark.sql.catalogImplementation = hive
    """
    conftest = """
        import pytest

        @pytest.fixture(scope="session")
        def firesteel_conf():
            return {"spark.shop.b": "fixture", "spark.shop.c": "fixture"}
    """
    tests = """
        def test_settings(spark, sc):
            assert [sc.getConf().get("spark.shop." + key) for key in "abc"] == [
                "file", "fixture", "flag"
            ]
            assert sc.defaultParallelism == 3
            assert spark.sql("SELECT 1 / 0").first()[0] is None
    """
    flag = "--firesteel-conf=spark.shop.c=flag"
    assert "1 passed" in project(flag, pytest=ini, conftest=conftest, test_settings=tests)


def test_a_projects_own_session_is_used_and_shared_with_sc(project):
    conftest = """
        import pytest
        from pyspark.sql import SparkSession

        @pytest.fixture(scope="session")
        def spark():
            builder = SparkSession.builder.master("local[1]").appName("ours")
            return builder.enableHiveSupport().getOrCreate()
    """
    tests = """
        def test_own(spark, sc):
            assert (sc.appName, spark.range(3).count()) == ("ours", 3)
    """
    assert "1 passed" in project(conftest=conftest, test_own=tests)


def test_a_malformed_setting_is_named(project):
    said = project("--firesteel-conf=ansi", status=1, test_one="def test_one(sc): pass")
    assert "'ansi': write it as KEY=VALUE" in said


def test_a_full_pyspark_is_not_used_unawares(project, full_pyspark):
    tests = "def test_one(spark): assert spark.range(3).count() == 3"
    variables = {"PYTHONPATH": str(full_pyspark.parent)}
    assert "set FIRESTEEL_PYSPARK=1" in project(status=1, variables=variables, test_one=tests)
    assert "1 passed" in project(variables=variables | {"FIRESTEEL_PYSPARK": "1"})
