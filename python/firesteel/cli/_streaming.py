"""`firesteel streaming`: runs Hadoop Streaming's mapper and reducer commands as one job."""

import os
import re
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.accumulators import AccumulatorParam

from firesteel.cli import _streaming_flags
from firesteel.cli._streaming_flags import Job
from firesteel.cli._streaming_tasks import CommandError, Tasks
from firesteel.context import SparkContext
from firesteel.errors import JobError

_INPUT_VARIABLES = ("mapreduce_map_input_file", "map_input_file")
_LARGEST_SCRIPT = 1 << 20
# Where a job's error would name the line of the user's program.
_NO_PLACE = re.compile(r"`[^`]*` at \S*(<frozen runpy>|runpy\.py):[0-9]+")


class _Counting(AccumulatorParam[Counter[Any]]):
    def zero(self, value: Counter[Any]) -> Counter[Any]:
        return Counter()

    def addInPlace(self, value1: Counter[Any], value2: Counter[Any]) -> Counter[Any]:
        value1.update(value2)
        return value1


def _run(context: SparkContext, job: Job) -> Counter[tuple[str, str]]:
    for file in job.files:
        context.addFile(file.partition("#")[0], recursive=True)
    for archive in job.archives:
        context.addArchive(archive)
    counters = context.accumulator(Counter[Any](), _Counting())
    tasks = Tasks(job, counters)
    mappers = -(-(job.mappers or context.defaultParallelism) // len(job.inputs))
    pairs: Any = context.union(
        [
            context.textFile(path, mappers, use_unicode=False).mapPartitionsWithIndex(
                partial(tasks.map, _input_variables(job, path))
            )
            for path in job.inputs
        ]
    )
    if job.reducers:
        order: dict[str, Any] = {"partitionFunc": tasks.place} if job.partition_fields else {}
        order |= {"keyfunc": tasks.rank} if job.sort_fields else {}
        pairs = pairs.repartitionAndSortWithinPartitions(job.reducers, **order)
        pairs = pairs.mapPartitionsWithIndex(tasks.reduce)
    pairs.map(job.output_separator.join).saveAsTextFile(job.output, job.codec)
    return counters.value


def _input_variables(job: Job, path: str) -> dict[str, str]:
    """A task does not know which file of a folder it has, so a mapper that asks is refused."""
    if os.path.isfile(path):
        return dict.fromkeys(_INPUT_VARIABLES, f"file:{os.path.abspath(path)}")
    files = (Path(name.partition("#")[0]) for name in [*job.files, *job.mapper])
    scripts = [file for file in files if os.path.isfile(file)]
    texts = [file.read_bytes() for file in scripts if file.stat().st_size < _LARGEST_SCRIPT]
    if any(b"map_input_file" in text for text in [*texts, *map(os.fsencode, job.mapper)]):
        raise ValueError(
            f"{_INPUT_VARIABLES[0]} is set only where -input names a local file, unlike {path}\n"
            "hint: list the files, as in -input logs/*"
        )
    return {}


def main(arguments: list[str]) -> None:
    try:
        job = _streaming_flags.parse(arguments)
        with SparkContext() as context:
            counters = _run(context, job)
    except (JobError, OSError, ValueError) as error:
        # A command's failure is the user's, and the task's traceback would only hide it.
        cause = re.split(rf"^\S*{CommandError.__name__}: ", str(error), maxsplit=1, flags=re.M)[-1]
        sys.exit("firesteel: " + _NO_PLACE.sub("the job", cause))
    for (group, name), count in sorted(counters.items()):
        print(f"{group}: {name}={count}", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
