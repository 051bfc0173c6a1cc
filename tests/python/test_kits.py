"""The conformance cases, the fault scenarios and PySpark's own docstring examples."""

import sys

import pytest
from conftest import FIRESTEEL, MASTERS, ROOT, output_of

SCENARIOS = sorted(path.stem for path in (ROOT / "tests/chaos/scenarios").glob("*.py"))


@pytest.mark.parametrize("master", MASTERS)
def test_every_conformance_case_gives_sparks_answer(master):
    kit = ROOT / "tests/conformance/run.py"
    output = output_of(sys.executable, kit, "--submit", f"{FIRESTEEL} submit", "--master", master)
    assert output.endswith(" passed, 0 failed\n"), output


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_fault_scenario_passes(scenario):
    kit = ROOT / "tests/chaos/run.py"
    output = output_of(sys.executable, kit, "--submit", f"{FIRESTEEL} submit", "-k", scenario)
    assert output.endswith("1 passed, 0 failed\n"), output


def test_every_docstring_example_passes(full_pyspark):
    output = output_of(FIRESTEEL, "submit", ROOT / "tests/conformance/doctests.py", full_pyspark)
    assert output.endswith("139 passed, 0 failed\n"), output
