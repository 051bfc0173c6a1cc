"""Each step of `tests/delta/scenarios.py` gives what it gave on Spark with Delta Lake."""

import json
import sys

import pytest
from conftest import MASTERS, ROOT

sys.path.append(str(ROOT / "tests/delta"))
import scenarios

EXPECTED = json.loads(scenarios.EXPECTED.read_text())
# Delta Lake reports any arithmetic error in a new value as an overflow.
OTHER_CLASSES = {"DELTA_CAST_OVERFLOW_IN_TABLE_WRITE": "DIVIDE_BY_ZERO"}
# PySpark gives no class for an error that it has no exception for.
NO_CLASS = {"error": "Py4JJavaError"}


@pytest.fixture(scope="module", params=MASTERS)
def spark(request, tmp_path_factory):
    session = scenarios.session(tmp_path_factory.mktemp("warehouse"), request.param)
    yield session
    session.stop()


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_a_scenario_gives_sparks_answers(spark, name, tmp_path):
    differences = []
    outcomes = scenarios.outcomes(spark, name, tmp_path)
    for step, (found, wanted) in enumerate(zip(outcomes, EXPECTED[name], strict=True)):
        message = found.pop("message", "")
        if "error" in wanted:
            wanted = {"error": OTHER_CLASSES.get(wanted["error"], wanted["error"])}
        if found != wanted and not (wanted == NO_CLASS and "error" in found):
            differences.append(f"step {step}:\n  ours:  {found} {message}\n  Spark: {wanted}")
    assert not differences, "\n".join(differences)
