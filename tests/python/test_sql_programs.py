"""Generated programs. `tests/sql/programs/run.py` runs more of them, and asks Spark."""

import sys

from conftest import FIRESTEEL, ROOT, output_of

RUN = [sys.executable, ROOT / "tests/sql/programs/run.py", "--submit", f"{FIRESTEEL} submit"]


def test_the_programs_that_once_differed_give_sparks_answer():
    output = output_of(*RUN, "--recorded", "-v")
    assert output.endswith(" agree, 0 differ\n"), output


def test_rewrites_change_no_answer():
    output = output_of(*RUN, "--seed", "1", "--count", "150", "--without", "all", "-v")
    assert output.endswith("150 agree, 0 differ\n"), output
