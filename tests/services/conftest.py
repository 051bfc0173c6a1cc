"""Starts each service for the tests that need it. One that cannot run here counts as not run."""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import changes
import pytest
from kit import CLEAN, FIRESTEEL, HERE, PROJECT, Place, script


def pytest_addoption(parser):
    purpose = "note the test files that pass; with `changed`, skip those that passed on this code"
    parser.addoption("--services", choices=["all", "changed"], help=purpose)


def pytest_configure(config):
    if not (chosen := config.getoption("--services")):
        return
    try:
        record = changes.Record(PROJECT, changes.libraries(PROJECT))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        print(f"Every service is tested, since it is not known what has changed: {error}")
        return
    skip = pytest.mark.skip(reason="UNCHANGED: these passed on this same code; see passed.json")
    config.pluginmanager.register(changes.SkipUnchanged(record, chosen == "changed" and skip))


def require(service, tools, root=False):
    missing = [tool for tool in tools.split() if not shutil.which(tool)]
    if root and (os.geteuid() != 0 or subprocess.run(["unshare", "--net", "true"]).returncode):
        missing.append("the right to make namespaces")
    if missing:
        pytest.skip(f"NOT RUN: {service} needs {' and '.join(missing)}")


@contextlib.contextmanager
def service(name, folder):
    script(name, "up", folder)
    try:
        yield
    finally:
        script(name, "down", folder)


@pytest.fixture(scope="session")
def state():
    # Short, because it holds sockets.
    with tempfile.TemporaryDirectory(prefix="fs-") as folder:
        yield Path(folder)


class Hosts:
    names = ("h1", "h2", "h3")

    def __init__(self, state):
        self.state, self.workers, self.secret = state, {}, state / "secret"
        self.secret.touch(0o600)
        self.secret.write_text(secrets.token_hex(32) + "\n")
        self.place = Place(
            self.on("h1"),
            {
                "spark.master": "hosts://h1,h2,h3",
                "spark.authenticate.secret.file": self.secret,
                "spark.executor.cores": 1,
                "spark.cores.max": 3,
            },
        )

    def on(self, host):
        return [HERE / "scripts/hosts.sh", "run", self.state, host]

    def start_worker(self, host):
        flags = ["--secret-file", self.secret, "--work-dir", self.state / host]
        command = [*self.on(host), *FIRESTEEL, "worker", "--cores=2", "--memory=2g", *flags]
        worker = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=CLEAN)
        self.workers[host] = worker
        assert "Listening on 0.0.0.0:7078" in worker.stdout.readline()

    def stop_worker(self, host):
        with self.workers.pop(host) as worker:
            worker.terminate()


@pytest.fixture(scope="session")
def hosts(state):
    require("network hosts", "apt-get", root=True)
    with service("hosts", state):
        hosts = Hosts(state)
        for host in hosts.names:
            hosts.start_worker(host)
        yield hosts
        for host in list(hosts.workers):
            hosts.stop_worker(host)


@pytest.fixture(scope="session")
def hadoop(hosts, state):
    """Runs `dfs` or `yarn` on a host."""
    require("Hadoop", "java mvn")
    with service("hadoop", state):
        yield lambda tool, *arguments, host="h1": script("hadoop", tool, state, host, *arguments)


def s3_variables(state):
    words = (state / "s3.env").read_text().split()
    return dict(word.split("=", 1) for word in words if word != "export")


@pytest.fixture(scope="module")
def minio(state):
    require("MinIO", "micromamba curl")
    with service("s3", state):
        yield s3_variables(state)


@pytest.fixture(scope="module")
def kubernetes(state):
    """Runs `kubectl`."""
    require("Kubernetes", "micromamba apt-get", root=True)
    if not os.path.isdir("/sys/fs/cgroup/memory"):
        pytest.skip("NOT RUN: the Kubernetes script needs cgroup v1")
    with service("kubernetes", state):
        yield lambda *arguments, **more: script(
            "kubernetes", "run", state, "kubectl", *arguments, **more
        )
