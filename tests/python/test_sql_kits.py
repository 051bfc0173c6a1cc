"""Answers that were recorded from Spark, and PySpark's own docstring examples."""

import json
import sys

import pytest
from conftest import FIRESTEEL, MASTERS, ROOT, output_of

from firesteel import _native

KIT = ROOT / "tests/sql"


@pytest.mark.parametrize("master", MASTERS)
def test_every_conformance_case_gives_sparks_answer(master):
    submit = f"{FIRESTEEL} submit"
    output = output_of(sys.executable, KIT / "run.py", "--submit", submit, "--master", master)
    assert output.endswith(" passed, 0 failed\n"), output


def test_only_the_listed_docstrings_fail():
    output = output_of(FIRESTEEL, "submit", "--master", "local[2]", KIT / "doctests.py")
    failed = {line.split()[1] for line in output.splitlines() if line.startswith("FAILED")}
    lines = (KIT / "failing-doctests.txt").read_text().splitlines()
    listed = {name for line in lines if not line.startswith("#") for name in line.split()}
    assert failed - listed == set()
    assert int(output.splitlines()[-1].split()[0]) >= 650


def test_the_expressions_that_once_differed_give_sparks_answer(tmp_path):
    lines = (KIT / "differential/recorded.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines]
    questions, answers = tmp_path / "questions", tmp_path / "answers"
    questions.write_text(json.dumps([case[:3] for case in cases]))
    output_of(FIRESTEEL, "submit", KIT / "differential/answer.py", questions, answers)
    ours = json.loads(answers.read_text())
    assert [(case, it) for case, it in zip(cases, ours, strict=True) if case[3] != it] == []


def test_the_protocol_files_are_the_installed_clients():
    from pyspark.sql.connect.proto import base_pb2, relations_pb2

    for file in {
        base_pb2.DESCRIPTOR,
        *base_pb2.DESCRIPTOR.dependencies,
        *relations_pb2.DESCRIPTOR.dependencies,
    }:
        if not file.name.startswith("spark/"):
            continue
        text = " ".join((ROOT / "crates/api/connect/proto" / file.name).read_text().split())
        messages = list(file.message_types_by_name.values())
        while messages:
            message = messages.pop()
            messages += [it for it in message.nested_types if not it.GetOptions().map_entry]
            for field in message.fields:
                assert f" {field.name} = {field.number}" in text, field.full_name


def test_the_manual_lists_every_function():
    families = {}
    for name, family in _native.sql_functions():
        if name[0].isalpha():
            families.setdefault(family, []).append(f"`{name}`")
    table = "".join(f"| {it} | {' '.join(names)} |\n" for it, names in sorted(families.items()))
    assert table in (ROOT / "docs/functions.md").read_text(), table
