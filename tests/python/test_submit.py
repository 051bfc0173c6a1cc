"""`firesteel submit`, plain `python`, and what travels to the workers."""

import subprocess
import sys
import tarfile
import venv

import pytest
from conftest import FIRESTEEL, ROOT

SHOW = """
    from pyspark import SparkConf, SparkContext
    sc = SparkContext(conf=SparkConf().set("spark.shop.a", "code"))
    print(sc.master, sc.appName, *(sc.getConf().get(f"spark.shop.{key}") for key in "abc"))
"""


def test_code_comes_before_flags_and_flags_before_the_defaults_file(run, tmp_path):
    text = (
        "\ufeff# defaults\r\nspark.master  local[1]\r\nspark.shop.a=file\r\nspark.shop.b file\r\n"
    )
    (tmp_path / "spark-defaults.conf").write_text(text + "  spark.shop.c : two \\\r\n  lines\r\n")
    (tmp_path / "other.conf").write_text("spark.shop.c other")
    flags, folder = (
        ["--conf", "spark.shop.a=flag", "-c", "spark.shop.b=x=y"],
        {"SPARK_CONF_DIR": tmp_path},
    )
    assert run(SHOW, *flags, **folder).stdout == "local[1] app.py code x=y two lines\n"
    other = run(SHOW, "--properties-file", "other.conf", "--name", "n", **folder)
    assert other.stdout == "local[*] n code None other\n"
    plain = run(SHOW, command=[sys.executable], **folder)
    assert (plain.stdout, plain.stderr) == ("local[1] pyspark-shell code file two lines\n", "")


def test_flags_and_keys_for_a_jvm_get_one_line(run):
    flags = ["--jars", "a.jar", "--driver-java-options", "-Xmx1g", "--num-executors", "2"]
    [line] = run(SHOW, *flags, "--conf", "spark.serializer=Kryo").stderr.splitlines()
    assert all(
        part in line for part in ["no effect", "--jars", "--num-executors", "spark.serializer"]
    )
    assert "spark.shop" not in line


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.py"], "absent.py: there is no such program"),
        (["app.jar"], "needs a JVM"),
        (["--conf", "oops", __file__], "write it as KEY=VALUE"),
        (["--deploy-mode", "cluster", __file__], "only Kubernetes and YARN can"),
        (["--properties-file", "absent.conf", __file__], "absent.conf"),
    ],
)
def test_a_bad_command_line_is_explained(arguments, complaint):
    done = subprocess.run([FIRESTEEL, "submit", *arguments], capture_output=True, text=True)
    assert done.returncode != 0 and complaint in done.stderr and "Traceback" not in done.stderr


def test_a_binary_gets_its_arguments_and_settings_and_gives_its_status(tmp_path):
    binary = tmp_path / "job"
    binary.write_text('#!/bin/sh\necho "$@" $FIRESTEEL_CONF; exit 7')
    binary.chmod(0o700)
    command = [FIRESTEEL, "submit", "--master", "local[3]", binary, "--name", "x"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (
        7,
        "--name x spark.app.name=job spark.master=local[3]\n",
    )


def test_modules_beside_the_script_files_archives_and_prints_travel(run, tmp_path):
    (tmp_path / "beside.py").write_text("def double(n): return 2 * n")
    (tmp_path / "words.txt").write_text("ash")
    with tarfile.open(tmp_path / "pack.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "words.txt", "inner/words.txt")
    program = """
        import os, beside
        from pathlib import Path
        from pyspark import SparkContext, SparkFiles
        def work(n):
            print("from a task")
            names = ("words.txt", "p/inner/words.txt")
            texts = [Path(SparkFiles.get(name)).read_text() for name in names]
            return beside.double(n), *texts, os.environ["COLOUR"]
        print(SparkContext().parallelize([2], 1).map(work).collect())
    """
    flags = [
        "--files",
        "words.txt",
        "--archives",
        "pack.tar.gz#p",
        "-c",
        "spark.executorEnv.COLOUR=red",
    ]
    (tmp_path / "scratch").mkdir()
    done = run(program, "--master", "local-cluster[1,1,512]", *flags, TMPDIR=tmp_path / "scratch")
    assert (done.stdout, done.stderr) == ("[(4, 'ash', 'ash', 'red')]\n", "from a task\n")
    assert not list((tmp_path / "scratch").iterdir())


def test_workers_may_use_an_interpreter_that_has_nothing_installed(run, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    program = """
        import importlib.util, sys
        from pyspark import SparkContext
        facts = lambda _: (sys.prefix, importlib.util.find_spec("numpy"))
        print(*SparkContext().range(1).map(facts).first())
    """
    done = run(program, PYSPARK_PYTHON=tmp_path / "bare/bin/python")
    assert done.stdout == f"{tmp_path / 'bare'} None\n"


def test_a_full_pyspark_is_taken_over_only_when_asked(run, full_pyspark):
    program = "import pyspark; print(pyspark.SparkContext.__module__, pyspark.__file__)"
    path, file = {"PYTHONPATH": full_pyspark.parent}, full_pyspark / "__init__.py"
    assert run(program, command=[sys.executable], **path).stdout == f"pyspark.core.context {file}\n"
    program += "; print(pyspark.SparkContext().range(4).map(pyspark.Row).count())"
    for done in (
        run(program, **path),
        run(program, command=[sys.executable], FIRESTEEL_PYSPARK=1, **path),
    ):
        assert done.stdout == f"firesteel.context {file}\n4\n"


@pytest.mark.parametrize(
    ("example", "line"),
    [("word_count", "4 the"), ("log_mining", "2 mention disk"), ("page_rank", "0.150 news")],
)
def test_an_example_runs(run, example, line):
    assert line in run((ROOT / "examples" / f"{example}.py").read_text()).stdout
