"""CI runs a service's tests only when the code that they cover has changed since they passed."""

import shutil
import subprocess
import sys

from conftest import ROOT

CONFTEST = """
import changes, pytest

def pytest_configure(config):
    record = changes.Record(config.rootpath, libraries=[])
    config.pluginmanager.register(changes.SkipUnchanged(record, pytest.mark.skip))
"""
TEST = """
import pathlib

def test_it():
    print("RAN", __name__)
    assert not pathlib.Path("broken").exists()
"""


def test_a_service_is_skipped_only_while_its_code_is_as_it_was_when_it_passed(tmp_path):
    def write(path, text=""):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)

    def run():
        command = [sys.executable, "-B", "-m", "pytest", "-qs", "--tb=no", "tests/services"]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        return [name for name in ("s3", "yarn") if f"RAN test_{name}" in output]

    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    write("pytest.ini")
    write("tests/services/conftest.py", CONFTEST)
    write("tests/services/test_s3.py", TEST)
    write("tests/services/test_yarn.py", TEST)
    shutil.copy(ROOT / "tests/services/changes.py", tmp_path / "tests/services")
    assert run() == ["s3", "yarn"]

    write("crates/sql/optimizer/src/rule.rs")
    assert run() == []
    write("crates/platform/yarn/src/client.rs")
    assert run() == ["yarn"]

    write("crates/engine/a_new_crate/src/lib.rs")
    write("broken")
    assert [run(), run()] == [["s3", "yarn"]] * 2
