"""What the package adds to the Rust command's `worker` and `history`."""

import secrets
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest
from conftest import FIRESTEEL


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_worker_runs_python_tasks_with_its_own_interpreter(tmp_path, start, stop):
    (secret := tmp_path / "secret").write_text(secrets.token_hex(32))
    secret.chmod(0o600)
    flags = [f"--secret-file={secret}", "--host=127.0.0.1", "--port=0", f"--work-dir={tmp_path}/w"]
    command = [FIRESTEEL, "worker", "--cores=1", "--memory=1g", *flags]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as worker:
        try:
            address = worker.stdout.readline().split()[2]
            with start(f"hosts://{address}", authenticate_secret_file=secret) as sc:
                assert sc.parallelize([0], 1).map(lambda _: sys.prefix).collect() == [sys.prefix]
        finally:
            worker.send_signal(stop)
        assert (worker.stderr.read(), worker.wait()) == ("", 0)


def test_history_reads_a_properties_file(tmp_path):
    (tmp_path / "ui.conf").write_text("spark.firesteel.ui.tokenFile absent")
    command = [FIRESTEEL, "history", "--properties-file", "ui.conf", "--port", "0", "."]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "spark.firesteel.ui.tokenFile" in done.stderr
