"""Tells whether the code that a service's tests cover has changed since they last passed.

`passed.json` has a digest of that code for each test file. It is committed, since a fresh clone on
a new machine knows nothing else about earlier runs. A file counts unless it is listed here as
unrelated, so a new crate, or any doubt, makes the tests run.
"""

import hashlib
import json
import re
import subprocess
from fnmatch import fnmatch

COVERED_FOLDERS = ["crates", "python", "tests/delta", "tests/services"]
# These behave on a cluster as they do on `local-cluster`, where every run tests them.
UNRELATED_TO_ALL = [
    "*.md",
    "crates/*/*/examples/*",
    "crates/*/*/tests/*",
    "crates/api/*/src/sql/*",
    "crates/api/connect/*",
    "crates/engine/ui/assets/*",
    "crates/libraries/*",
    "crates/sql/*",
    "python/firesteel/sql/*",
    "tests/services/passed.json",
]
# Code that concerns only some of the test files.
RELATED_ONLY_TO = {
    "crates/platform/hadoop/*": ["test_hdfs.py", "test_yarn.py"],
    "crates/platform/kubernetes/*": ["test_kubernetes.py"],
    "crates/platform/yarn/*": ["test_yarn.py"],
    "crates/tables/*": ["test_hdfs.py", "test_s3.py"],
    "tests/delta/*": ["test_hdfs.py", "test_s3.py"],
}


def is_covered(path, test_file):
    if any(fnmatch(path, pattern) for pattern in UNRELATED_TO_ALL):
        return False
    if fnmatch(path, "tests/services/test_*.py"):
        return path == f"tests/services/{test_file}"
    related = (files for pattern, files in RELATED_ONLY_TO.items() if fnmatch(path, pattern))
    return all(test_file in files for files in related)


def libraries(project):
    """The names and versions of the crates that reach the clusters and stores."""
    command = ["cargo", "tree", "--locked", "-p", "firesteel-trial", "-e", "normal"]
    tree = subprocess.check_output([*command, "--prefix", "none"], cwd=project, text=True)
    return sorted(set(re.findall(r"^\S+ v\S+", tree, re.MULTILINE)))


class Record:
    """The digests as of the last passes, and as of now."""

    def __init__(self, project, libraries):
        self.libraries = libraries
        self.file = project / "tests/services/passed.json"
        self.passed = json.loads(self.file.read_text()) if self.file.exists() else {}
        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        listed = subprocess.check_output([*command, *COVERED_FOLDERS], cwd=project, text=True)
        paths = sorted(path for path in set(listed.split("\0")) if (project / path).is_file())
        # Read at once, so that an edit during the tests is not taken to have passed them.
        self.contents = {path: hashlib.sha256((project / path).read_bytes()) for path in paths}

    def digest(self, test_file):
        covered = [path for path in self.contents if is_covered(path, test_file)]
        lines = [f"{path} {self.contents[path].hexdigest()}" for path in covered]
        return hashlib.sha256("\n".join(lines + self.libraries).encode()).hexdigest()

    def has_passed(self, test_file):
        return self.passed.get(test_file) == self.digest(test_file)

    def note_pass(self, test_file):
        self.passed[test_file] = self.digest(test_file)
        self.file.write_text(json.dumps(self.passed, indent=2, sort_keys=True) + "\n")


class SkipUnchanged:
    """A pytest plugin that notes which test files pass whole, and may skip those that have."""

    def __init__(self, record, skip_marker):
        self.record, self.skip_marker = record, skip_marker
        self.unfinished, self.spoiled = {}, set()

    def pytest_itemcollected(self, item):
        self.unfinished.setdefault(item.path.name, set()).add(item.nodeid)
        if self.skip_marker and self.record.has_passed(item.path.name):
            item.add_marker(self.skip_marker)

    def pytest_runtest_logreport(self, report):
        test_file = report.fspath.rpartition("/")[2]
        if not report.passed:
            self.spoiled.add(test_file)
        if report.when == "teardown":
            self.unfinished[test_file].discard(report.nodeid)
            if not self.unfinished[test_file] and test_file not in self.spoiled:
                self.record.note_pass(test_file)
