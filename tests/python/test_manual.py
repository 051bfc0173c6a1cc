"""The manual's blocks run, and its links lead somewhere. `docs/contributing.md` has the rules."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import FIRESTEEL, ROOT, TARGET, output_of

from firesteel import _native

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
LANGUAGES = ("python", "sql", "sh", "console")
# What `firesteel check` is shown reading.
ORDERS = """\
from pyspark.sql import SparkSession

from pyspark.ml.feature import Bucketizer

spark = SparkSession.builder.getOrCreate()
orders = spark.read.parquet("orders")
paid = orders.where("pence > 0")

paid.write.format("hudi").save("paid")
"""
# The first words of each block that is a picture.
PICTURES = ("Rust: Context, Rdd<T>",)
# `cargo test` has built it already.
RELEASE_EXAMPLE = re.compile(r"cargo run --release --example (\w+) --")

# The start of each command that is not run here, and the file or test that does the same.
RUN_ELSEWHERE = {
    # These take many minutes.
    "scripts/test": ".ci/run",
    "pip install .": "scripts/test",
    "pip wheel": "scripts/try-installs",
    "pip install dist/": "scripts/try-installs",
    'pip install "git+': "scripts/try-installs",
    "cargo add": "scripts/try-installs",
    "cargo install": "scripts/try-installs",
    # These serve until they are stopped.
    "firesteel history": "tests/python/test_ui_tools.py::test_the_history_shows_a_killed_driver",
    "firesteel worker": "tests/services/conftest.py::start_worker",
    # These need a cluster.
    "firesteel submit --master hosts://": (
        "tests/services/test_hosts.py"
        "::test_a_program_gives_the_local_answer_with_an_executor_on_each_host"
    ),
    "kubectl apply": "tests/services/test_kubernetes.py::place",
    "firesteel submit --master k8s://": (
        "tests/services/test_kubernetes.py::test_python_programs_run_in_cluster_mode"
    ),
    "firesteel submit --master yarn --queue": (
        "tests/services/test_yarn.py::test_a_program_gives_the_local_answer_in_both_modes"
    ),
    "firesteel submit --master yarn --deploy-mode cluster --archives": (
        "tests/services/test_yarn.py::test_an_environment_can_come_in_an_archive"
    ),
    "yarn application -kill": (
        "tests/services/test_yarn.py::test_a_kill_from_yarns_command_line_is_obeyed"
    ),
}


class Block(NamedTuple):
    language: str
    source: str
    printed: str


def blocks(page, *languages):
    found = map(Block._make, FENCED.findall(page.read_text()))
    return [block for block in found if block.language in languages or not languages]


def commands(script):
    return script.replace("\\\n", "").splitlines()


def what_runs_here(script):
    ours = [line for line in commands(script) if not line.startswith(tuple(RUN_ELSEWHERE))]
    return RELEASE_EXAMPLE.sub(rf"'{TARGET}/debug/examples/\1'", "\n".join(ours))


def invocation(language, source, printed):
    """The command, the text of the file to give it, and what it must print."""
    if language == "console":
        typed = re.compile(r"(?m)^\$ (.*\n)")
        # A transcript shows what is printed, which may be a complaint, and not the status.
        return ["sh"], "".join(typed.findall(source)) + "true", typed.sub("", source)
    if language == "sh":
        return ["sh", "-eu"], what_runs_here(source), printed
    if language == "sql":
        return [FIRESTEEL, "sql", "-f"], source, printed
    runner = ["-m", "pytest"] if re.search(r"(?m)^def test_", source) else []
    return [sys.executable, *runner], source, printed


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each([page for page in PAGES if blocks(page, *LANGUAGES)])
def test_a_pages_blocks_run_in_order_and_print_what_it_says(page, tmp_path):
    for folder in ("docs", "examples", "crates/api/firesteel/src"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/orders.py").write_text(ORDERS)
    path = f"{Path(FIRESTEEL).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "HOME": str(tmp_path)}}
    for block in blocks(page, *LANGUAGES):
        command, source, printed = invocation(*block)
        # pytest opens a file of no other kind, and the others do not mind.
        (tmp_path / "block.py").write_text(source)
        done = subprocess.run(
            [*command, "block.py"], input="", capture_output=True, text=True, timeout=120, **options
        )
        assert done.returncode == 0, source + done.stdout + done.stderr
        if printed:
            assert done.stdout.split() == printed.split(), source + done.stdout + done.stderr


@each(PAGES)
def test_no_block_is_passed_over(page):
    rest = FENCED.sub("", page.read_text())
    assert not re.search(r"(?m)^\s*(```|~~~)", rest), "a fence needs a language alone, no indent"
    for language, source, printed in blocks(page):
        if language == "rust":
            included = rf'#\[doc = include_str!\("(\.\./)+{page.relative_to(ROOT)}"\)\]'
            crate_roots = [*ROOT.glob("crates/*/*/src/lib.rs"), *ROOT.glob("tests/*/src/lib.rs")]
            assert any(re.search(included, it.read_text()) for it in crate_roots)
            assert not printed, "a doctest's output is not compared"
        elif language not in LANGUAGES:
            assert source.strip().startswith(PICTURES), f"nothing runs this:\n{source}"


@pytest.mark.parametrize("start", RUN_ELSEWHERE)
def test_a_command_that_runs_elsewhere_has_its_test_and_real_flags_and_settings(start):
    file, _, function = RUN_ELSEWHERE[start].partition("::")
    assert (f"def {function}(" if function else start.split()[0]) in (ROOT / file).read_text()
    scripts = "".join(block.source for page in PAGES for block in blocks(page, "sh"))
    found = [line for line in commands(scripts) if line.startswith(start)]
    assert found, "the manual no longer has it"
    for line in (line for line in found if line.startswith("firesteel")):
        flags = re.compile(r"(?<!\S)--[\w-]+")
        known = flags.findall(output_of(FIRESTEEL, line.split()[1], "--help"))
        assert set(flags.findall(line)) <= set(known)
        assert not _native.Engine.unknown_keys(dict(re.findall(r"--conf (\S+?)=(\S+)", line)))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}


def links(page):
    """Each relative one's file and anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", FENCED.sub("", page.read_text())):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@each([*PAGES, ROOT / "bench/README.md", *sorted(ROOT.glob("tests/*/README.md"))])
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), file


def test_the_readme_links_every_page():
    readme, *others = PAGES
    assert set(others) <= {file for file, _ in links(readme)}
