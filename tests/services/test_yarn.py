import json
import re
import sys
import tarfile
import uuid

import pytest
from kit import ELASTIC, HERE, PROGRAMS, TRIAL, Place, check_answer_with_a_kill, local_answer, until

IN_CLUSTER = {"spark.submit.deployMode": "cluster", "spark.driver.memory": "300m"}


@pytest.fixture
def place(hosts, hadoop, state):
    settings = {
        "spark.master": "yarn",
        "spark.app.name": uuid.uuid4().hex,
        "spark.executor.memory": "300m",
        "spark.pyspark.python": sys.executable,
    }
    return Place(hosts.on("h2"), settings, {"HADOOP_CONF_DIR": state / "hadoop/conf"})


@pytest.fixture
def status(place, hadoop):
    """The id, queue, state and final status of the test's latest application."""

    def ask():
        rows = [
            re.split(r"\s*\t\s*", it.strip())
            for it in hadoop("yarn", "-list", "-appStates", "ALL").splitlines()
        ]
        row = max(row for row in rows if place.settings["spark.app.name"] in row)
        return row[0], *row[4:7]

    return ask


def printed(state, application):
    return json.loads(next(state.glob(f"hadoop/h?/logs/{application}/*_000001/stdout")).read_text())


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_the_local_answer_in_both_modes(place, status, state, name):
    assert place.having({"spark.yarn.queue": "night"}).answer(*PROGRAMS[name], 0) == local_answer(
        name
    )
    assert status()[1:] == ("root.night", "FINISHED", "SUCCEEDED")
    extras = {
        "spark.files": HERE / "programs/modulus.txt",
        "spark.submit.pyFiles": HERE / "programs/arithmetic.py",
    }
    with place.having(IN_CLUSTER | extras).start(*PROGRAMS[name], 0) as run:
        assert run.wait() == 0
    application, *rest = status()
    assert rest == ["root.default", "FINISHED", "SUCCEEDED"]
    assert printed(state, application) == local_answer(name)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_killed_executor_is_replaced(place, name):
    check_answer_with_a_kill(place, name)


@pytest.mark.parametrize("mode", [{}, IN_CLUSTER])
def test_a_program_that_fails_after_its_jobs_has_failed(place, status, tmp_path, mode):
    (program := tmp_path / "fails.py").write_text(
        "import pyspark, sys\npyspark.SparkContext().range(9).count()\n"
        "raise KeyError(sys.argv[1])\n"
    )
    word = "it's `a` $word"
    assert word in place.having(mode).refusal(program, word)
    assert status()[2:] == ("FINISHED", "FAILED")


@pytest.mark.parametrize("mode", [{}, IN_CLUSTER])
def test_a_kill_from_yarns_command_line_is_obeyed(place, status, hadoop, mode):
    with place.having(mode).start(TRIAL, "answer", 600) as run:
        until(lambda: len(run.executors()) == 2)
        hadoop("yarn", "-kill", status()[0])
        assert run.wait() != 0 and "was killed in YARN" in run.errors()
        until(lambda: not run.executors())
    assert status()[2:] == ("KILLED", "KILLED")


def test_a_killed_driver_leaves_no_application_and_no_secret_is_in_a_log(place, status, state):
    with place.having({"spark.executorEnv.PASSWORD": "swordfish"}).start(
        TRIAL, "answer", 600
    ) as run:
        run.until_it_says("under way")
        secret = next(
            state.glob(f"hadoop/h?/**/{status()[0]}/container*/firesteel-secret")
        ).read_bytes()
        run.process.kill()
        until(lambda: status()[2] == "KILLED" and not run.executors())
    for log in [*state.glob("hadoop/h?/logs/*/*/*"), *state.glob("hadoop/log/*")]:
        assert secret not in log.read_bytes() and b"swordfish" not in log.read_bytes(), log


def test_containers_are_asked_for_where_the_blocks_are(place, hadoop, tmp_path):
    (tmp_path / "lines").write_text(("x" * 99 + "\n") * 40_000)
    one = ELASTIC | {"spark.dynamicAllocation.maxExecutors": 1}
    for host in ("h3", "h1"):
        hadoop("dfs", "-Ddfs.replication=1", "-put", tmp_path / "lines", f"/only-{host}", host=host)
        first, _ = place.having(one).answer(TRIAL, "locality", f"/only-{host}", 0)
        assert first == {"lines": 40_000, "levels": {"NodeLocal": 4}, "hosts": {host: 4}}


def test_an_environment_can_come_in_an_archive(place, tmp_path):
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    with tarfile.open(tmp_path / "env.tar.gz", "w:gz") as archive:
        archive.add(python, "bin/python")
    place = place.having({"spark.pyspark.python": "./environment/bin/python"})
    archives = f"--archives={tmp_path}/env.tar.gz#environment"
    assert place.answer(archives, *PROGRAMS["rdd"], 0) == local_answer("rdd")


def test_executors_come_and_go_with_the_work(place):
    assert place.having(ELASTIC).answer(TRIAL, "elastic") == [0, 3, 1, 0, 5]


def test_an_executor_that_outgrows_its_memory_is_reported_as_that(place, status):
    small = {"spark.executor.memory": "64m", "spark.executor.memoryOverhead": "64m"}
    said = place.having(small | {"spark.task.maxFailures": 1}).refusal(TRIAL, "hog")
    assert "too much memory" in said.split("Error:")[1]
    assert status()[2:] == ("FINISHED", "FAILED")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"spark.yarn.queue": "absent"}, "unknown queue: absent\nhint: choose another"),
        (
            IN_CLUSTER | {"spark.yarn.queue": "absent"},
            "unknown queue: absent\nhint: choose another",
        ),
        (
            {"spark.executor.memory": "9g"},
            "largest container has 4 cores and 4096 MiB\nhint: lower",
        ),
        ({"spark.pyspark.python": "/absent/python"}, "(?s)no executor can start.*/absent/python"),
        ({"spark.hadoop.yarn.resourcemanager.address": "h1:9"}, "cannot reach h1:9.*\nhint: check"),
        ({"spark.hadoop.hadoop.security.authentication": "kerberos"}, "Kerberos is not supported"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(place, settings, expected):
    assert re.search(expected, place.having(settings).refusal(*PROGRAMS["rdd"], 0))


def test_no_application_or_staged_file_is_left(hadoop):
    assert "application_" not in hadoop("yarn", "-list")
    assert "application_" not in hadoop("dfs", "-ls", "-R", "/")
