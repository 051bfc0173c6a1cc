"""`firesteel streaming`, with real commands."""

import gzip
import os
import random
import re
import subprocess
import sys
import zipfile
from collections import Counter

import pytest
from conftest import FIRESTEEL, MASTERS

SPLIT = r"""awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"""
SUM = f"""#!{sys.executable}
import itertools, sys
pairs = (line.rstrip("\\n").split("\\t") for line in sys.stdin)
for word, group in itertools.groupby(pairs, lambda pair: pair[0]):
    counts = [int(count) for _, count in group]
    print(word, sum(counts), sep="\\t")
    print(f"reporter:counter:{{sys.argv[1]}},lines,{{len(counts)}}", file=sys.stderr)
"""
BY_FIELDS = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
COMPARATOR = (
    "mapreduce.job.output.key.comparator.class="
    "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
)


@pytest.fixture
def stream(tmp_path):
    """Runs a job from `in.txt` to `out`, and gives each part's text and what was said."""

    def stream(text, *flags, status=0):
        (tmp_path / "in.txt").write_bytes(text.encode())
        command = [FIRESTEEL, "streaming", "-input", "in.txt", "-output", "out", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        assert (tmp_path / "out/_SUCCESS").exists() == (status == 0)
        assert "Traceback" not in done.stderr and "runpy" not in done.stderr
        read = {".gz": gzip.decompress, "": bytes}
        parts = sorted(tmp_path.glob("out/part-*"))
        return [read[part.suffix](part.read_bytes()).decode() for part in parts], done.stderr

    return stream


@pytest.mark.parametrize("master", MASTERS)
def test_a_word_count_with_a_combiner_and_a_script_that_is_sent(stream, tmp_path, master):
    words = random.Random(0).choices(["é", "Z", *(f"w{n}" for n in range(50))], k=40_000)
    (tmp_path / "sum.py").write_text(SUM)
    flags = ["-mapper", SPLIT, "-combiner", "sum.py combiner", "-reducer", "./add reducer"]
    flags += ["-files", "sum.py#add", "-numReduceTasks", "3", "--master", master]
    parts, said = stream("\r\n".join(words), *flags)
    lines = [part.splitlines() for part in parts]
    assert len(lines) == 3 and all(part and part == sorted(part) for part in lines)
    expected = [f"{word}\t{count}" for word, count in Counter(words).items()]
    assert sorted(line for part in lines for line in part) == sorted(expected)
    assert said == "combiner: lines=40000\nreducer: lines=104\n"
    assert not os.access(tmp_path / "sum.py", os.X_OK)


def test_the_key_ends_at_the_first_tab_or_is_the_whole_line(stream):
    parts, _ = stream("b\tz\ty\nalone\nb\ta\n\n", "-mapper", "cat", "-reducer", "sed s/.*/<&>/")
    assert parts == ["<\t>\n<alone\t>\n<b\tz\ty>\n<b\ta>\n"]


def test_without_reducers_the_mappers_output_is_saved_in_its_order(stream):
    flags = ["-mapper", "sh -c 'echo $GREETING $my_key $mapreduce_task_partition; cat'"]
    flags += ["-cmdenv", "GREETING=hi", "-Dmy.key=a=b", "-D", "mapred.map.tasks=1"]
    flags += ["-D", "mapred.output.compress=true", "-D", "mapreduce.map.memory.mb=512"]
    parts, said = stream("b\t1\na\t2\n", *flags, "-reducer", "NONE")
    assert parts == ["hi a=b 0\t\nb\t1\na\t2\n"]
    assert said == "firesteel: these have no effect here: mapreduce.map.memory.mb\n"


def test_a_secondary_sort_by_key_fields(stream):
    draws = random.Random(1)
    rows = [(draws.choice(["a", "ab", "b", "c", "d"]), draws.randint(-99, 99)) for _ in range(300)]
    properties = [
        "stream.map.output.field.separator=.",
        "stream.num.map.output.key.fields=2",
        "mapreduce.map.output.key.field.separator=.",
        "mapreduce.partition.keypartitioner.options=-k1,1",
        "mapreduce.partition.keycomparator.options=-k1,1r -k2,2n",
        "mapreduce.job.reduces=2",
        COMPARATOR,
    ]
    flags = [word for each in properties for word in ("-D", each)]
    text = "".join(f"{user}.{time}.x.y\n" for user, time in rows)
    parts, _ = stream(text, *flags, "-mapper", "cat", "-partitioner", BY_FIELDS)
    users = [set(re.findall(r"^\w+", part, re.M)) for part in parts]
    assert sorted([*users[0], *users[1]]) == ["a", "ab", "b", "c", "d"]
    ordered = sorted(sorted(rows), key=lambda row: row[0], reverse=True)
    for part, own in zip(parts, users, strict=True):
        assert part == "".join(f"{user}.{time}\tx.y\n" for user, time in ordered if user in own)


def test_an_archive_is_unpacked_beside_the_commands(stream, tmp_path):
    with zipfile.ZipFile(tmp_path / "lists.zip", "w") as archive:
        archive.writestr("wanted.txt", "b\n")
    flags = ["-archives", "lists.zip#lists", "-mapper", "grep -f lists/wanted.txt"]
    assert stream("a\t1\nb\t2\n", *flags, "-D", "mapreduce.job.maps=1")[0] == ["b\t2\n"]


def test_a_mapper_is_told_its_file_or_refused(stream, tmp_path):
    (tmp_path / "more.txt").write_text("y\n")
    flags = ["-mapper", "sh -c 'basename $mapreduce_map_input_file'", "-reducer", "uniq"]
    _, said = stream("x\n", *flags, "-input", "*.txt", status=1)
    assert "mapreduce_map_input_file is set only where -input names a local file" in said
    assert stream("x\n", *flags, "-input", "more.txt")[0] == ["in.txt\t\nmore.txt\t\n"]


def test_a_job_survives_a_command_that_fails_once_and_counts_it_once(stream, tmp_path):
    script = f"echo reporter:counter:g,runs,1 >&2; cat; ! mkdir {tmp_path}/failed 2>/dev/null"
    flags = ["-mapper", "cat", "-reducer", f"sh -c '{script}'", "--master", MASTERS[1]]
    assert stream("b\t1\na\t2\n", *flags) == (["a\t2\nb\t1\n"], "g: runs=1\n")


def test_a_command_may_stop_reading_and_be_allowed_to_fail(stream):
    flags = ["-mapper", "sh -c 'head -1; exit 1'", "-D", "stream.non.zero.exit.is.failure=false"]
    assert stream("k\tv\n" * 200_000, *flags, "-reducer", "uniq")[0] == ["k\tv\n"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-mapper", "sh -c 'echo oops >&2; exit 3'"], "ended with status 3\n  oops"),
        (["-mapper", "cat", "-reducer", "./missing.py"], "cannot run the reducer ./missing.py"),
        (["-mapper", "cat", "-input", "missing.txt"], "missing.txt"),
        (["-mapper", "cat", "-file", "missing.py"], "missing.py"),
        ([], "-mapper is required"),
        (["-mapper", "cat", "-mapper", "cat"], "-mapper is given twice"),
        (["-mapper", "cat | sort"], "no shell reads a command"),
        (["-mapper", "cat", "-reducer", "aggregate"], "aggregate is a Java class"),
        (["-mapper", "cat", "-inputformat", "a.SequenceFileInputFormat"], "needs a JVM"),
        (["-mapper", "cat", "-io", "typedbytes"], "-io is not implemented"),
        (["-mapper", "cat", "-D", "stream.map.input=rawbytes"], "stream.map.input is not impl"),
        (["-mapper", "cat", "-numReduceTasks", "many"], "must be a whole number"),
        (
            ["-mapper", "cat", "-D", COMPARATOR, "-Dmapred.text.key.comparator.options=-k1.2"],
            "the key option -k1.2 is not implemented",
        ),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_output(stream, flags, cause):
    parts, said = stream("a\n", *flags, status=1)
    assert cause in said and not parts
