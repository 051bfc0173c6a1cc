"""Eight processes append to and merge into one Delta table, and three of them are killed."""

import sys
from contextlib import ExitStack

from kit import HERE

sys.path.append(str(HERE.parent / "delta"))
import racer

WRITERS, KILLED, ROUNDS = 8, 3, 12


def check_racing_writers(place, path):
    place = place.having({"spark.master": "local[1]"})
    with ExitStack() as stack:
        start = place.start
        runs = [stack.enter_context(start(racer.__file__, path, n, ROUNDS)) for n in range(WRITERS)]
        for writer, run in enumerate(runs[:KILLED]):
            run.until_it_says(f" {writer}-{writer + 1}\n")
            run.process.kill()
        for run in runs[KILLED:]:
            run.answer()
        outputs = [run.errors() for run in runs]
    assert racer.check(place.answer(racer.__file__, path), outputs) > ROUNDS
