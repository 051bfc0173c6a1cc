import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from kit import (
    CLEAN,
    ELASTIC,
    FIRESTEEL,
    PROGRAMS,
    TRIAL,
    check_answer_with_a_kill,
    local_answer,
    script,
    until,
)

QUICK_TO_NOTICE = {"spark.network.timeout": "3s", "spark.executor.heartbeatInterval": "500ms"}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_the_local_answer_with_an_executor_on_each_host(hosts, name):
    with hosts.place.start(*PROGRAMS[name], 0.2) as run:
        run.until_it_says("under way")
        assert sorted(run.executors().values()) == ["h1", "h2", "h3"]
        assert run.answer() == local_answer(name)
        assert run.errors() == "under way\n"
        until(lambda: not run.executors() and not list(hosts.state.glob("h?/executors/*")))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_killed_executor_is_replaced(hosts, name):
    check_answer_with_a_kill(hosts.place, name)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_host_that_is_cut_off_is_done_without_and_then_used_again(hosts, name):
    place = hosts.place.having(QUICK_TO_NOTICE | {"spark.executor.cores": 2, "spark.cores.max": 6})
    with place.start(*PROGRAMS[name], 4) as run:
        run.until_it_says("under way")
        time.sleep(0.5)
        before = run.executors()
        script("hosts", "cut", hosts.state, "h3")
        try:
            run.until_it_says("firesteel: executor")
            until(lambda: "h3" not in run.executors().values())
        finally:
            script("hosts", "heal", hosts.state, "h3")
        until(lambda: "h3" in (host for pid, host in run.executors().items() if pid not in before))
        assert run.answer() == local_answer(name)


def test_a_worker_that_is_away_at_the_start_is_used_once_it_comes(hosts):
    hosts.stop_worker("h2")
    place = hosts.place.having({"spark.executor.cores": None, "spark.cores.max": None})
    with place.start(TRIAL, "answer", 2) as run:
        try:
            run.until_it_says("under way")
        finally:
            hosts.start_worker("h2")
        assert "going on without a worker: worker h2:7078" in run.errors()
        until(lambda: sorted(run.executors().values()) == ["h1", "h2", "h3"])
        assert run.answer() == local_answer("rust")


def test_applications_share_workers_within_their_cores_and_one_more_waits(hosts):
    with (
        hosts.place.start(TRIAL, "answer", 60) as one,
        hosts.place.start(TRIAL, "answer", 60) as two,
    ):
        until(lambda: len(one.executors()) == len(two.executors()) == 3)
        impatient = hosts.place.having({"spark.firesteel.resourceTimeout": "1s"})
        assert re.search("no executor has come.*no worker has 1 core", impatient.refusal())
        with hosts.place.start(TRIAL, "answer", 0) as third:
            third.until_it_says("waiting for an executor")
            one.process.kill()
            assert third.answer() == local_answer("rust")
        until(lambda: not one.executors())


def test_a_binary_and_files_are_sent_once(hosts):
    def cached():
        return {file: file.stat().st_ino for file in hosts.state.glob("h2/cache/*")}

    for name in ("rust", "rdd"):
        hosts.place.answer(*PROGRAMS[name], 0)
        first = cached()
        hosts.place.answer(*PROGRAMS[name], 0)
        assert cached() == first
    assert b"1000003\n" in [file.read_bytes() for file in first if file.stat().st_size < 99]


def test_executors_come_and_go_with_the_work(hosts):
    assert hosts.place.having(ELASTIC).answer(TRIAL, "elastic") == [0, 3, 1, 0, 5]


def test_an_executor_that_outgrows_its_memory_is_reported_as_that(hosts):
    small = {"spark.executor.memory": "64m", "spark.executor.memoryOverhead": "64m"}
    assert "too much memory" in hosts.place.having(small).refusal(TRIAL, "hog").split("Error:")[1]


def test_junk_on_every_port_and_a_search_for_secrets_both_come_to_nothing(hosts):
    junk = """if True:
        import os, socket, sys, time
        kept = []
        for address in sys.argv[1:]:
            host, port = address.split(":")
            for bytes in [b"", b"\\xff" * 8, b"GET / HTTP/1.0\\r\\n\\r\\n", os.urandom(999)] * 30:
                kept.append(socket.create_connection((host.replace("0.0.0.0", "h1"), port)))
                kept[-1].sendall(bytes)
        time.sleep(1)
    """
    with hosts.place.start(*PROGRAMS["rdd"], 1) as run:
        run.until_it_says("under way")
        listening = subprocess.check_output(
            [*hosts.on("h1"), "ss", "-Hltnp"], text=True
        ).splitlines()
        ours = [run.process.pid, hosts.workers["h1"].pid, *run.executors()]
        ports = [line.split()[3] for line in listening if any(f"pid={it}," in line for it in ours)]
        ports = [port for port in ports if not port.startswith("127.")]
        assert len(ports) == 3
        subprocess.run([*hosts.on("h2"), sys.executable, "-c", junk, *ports], check=True)
        exposed = [Path(f"/proc/{pid}/{name}") for pid in ours for name in ("cmdline", "environ")]
        for file in [*exposed, *hosts.state.glob("h?/logs/*/*")]:
            assert not re.search(rb"[0-9a-f]{64}", file.read_bytes()), file
        assert {it.stat().st_mode & 0o777 for it in hosts.state.glob("h?/executors/*")} == {0o700}
        assert run.answer() == local_answer("rdd")


def test_a_wrong_missing_or_weak_secret_is_refused_with_the_fix(hosts, tmp_path):
    def refusal(text, mode=0o600):
        (file := tmp_path / "secret").write_text(text)
        file.chmod(mode)
        return hosts.place.having({"spark.authenticate.secret.file": file}).refusal()

    assert re.search("different secret\nhint: .*--secret-file", refusal("x" * 40))
    assert "shorter than 32 bytes" in refusal("hunter2")
    assert "chmod 600" in refusal(hosts.secret.read_text(), 0o644)
    assert (
        "no secret is set up"
        in hosts.place.having({"spark.authenticate.secret.file": None}).refusal()
    )


def test_a_worker_with_no_secret_stays_on_loopback(hosts, tmp_path):
    command, home = [*hosts.on("h1"), *FIRESTEEL, "worker", "--port=7100"], {"HOME": str(tmp_path)}
    refused = subprocess.run(
        [*command, "--host=h1"], env=CLEAN | home, capture_output=True, text=True
    )
    assert refused.returncode == 1 and "loopback only" in refused.stderr
    with subprocess.Popen(command, env=CLEAN | home, stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert "Listening on 127.0.0.1:7100" in worker.stdout.readline()
            own = {"spark.master": "hosts://localhost:7100", "spark.authenticate.secret.file": None}
            assert hosts.place.having(own, **home).answer(TRIAL, "answer", 0) == local_answer(
                "rust"
            )
        finally:
            worker.terminate()


def test_unreachable_hosts_and_oversized_requests_are_refused_with_the_fix(hosts):
    script("hosts", "cut", hosts.state, "h3")
    try:
        said = hosts.place.having({"spark.master": "hosts://h3,h2:9"}).refusal()
    finally:
        script("hosts", "heal", hosts.state, "h3")
    assert "did not respond" in said and "refused" in said and "firesteel worker" in said
    said = hosts.place.having({"spark.executor.memory": "9g"}).refusal()
    assert "the largest worker has 2 cores and 2048 MiB" in said


def test_another_python_or_another_build_is_refused_with_the_fix(hosts, tmp_path):
    def refusal(lines):
        (python := tmp_path / "python").write_text(f"#!/bin/sh\n{lines}\n")
        python.chmod(0o755)
        return hosts.place.having({"spark.pyspark.python": python}).refusal(*PROGRAMS["rdd"], 0)

    # As if the driver's were another version.
    said = refusal(f'exec {sys.executable} "$1" "$2" "$3" "$4" 3.99')
    assert "the driver's is 3.99" in said and "spark.pyspark.python" in said

    import firesteel

    package = shutil.copytree(os.path.dirname(firesteel.__file__), tmp_path / "firesteel")
    with next(package.glob("_native*.so")).open("r+b") as module:
        module.seek(module.read(4096).index(b"\x03\0\0\0GNU\0") + 8)
        module.write(b"another")
    said = refusal(f'PYTHONPATH={tmp_path} exec {sys.executable} "$@"')
    assert "different build" in said and "the driver's own wheel" in said


def test_the_ui_shows_the_end_of_an_executors_log(hosts, tmp_path):
    (program := tmp_path / "talk.py").write_text(
        "import json, pyspark, urllib.request\n"
        "sc = pyspark.SparkContext()\n"
        "sc.range(30, numSlices=30).foreach(lambda _: print('from a task', flush=True))\n"
        "logs = [f'{sc.uiWebUrl}/data/live/executors/{n}/log' for n in range(3)]\n"
        "print(json.dumps([urllib.request.urlopen(it).read().decode() for it in logs]))\n"
    )
    assert "".join(hosts.place.answer(program)).count("from a task") == 30
