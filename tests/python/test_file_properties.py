"""Seeded records, spelled in many ways, must read as the values that Python wrote.

The readers guess at the order and spelling of fields, search many bytes at a time, and take back
what they have read of a malformed record. So these vary the order, the white space and the lengths,
and put bad records among good ones.
"""

import csv
import io
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

SEEDS = range(6)
ROWS = 400
LETTERS = ["abcdefgh", 'ab ,"\\/\té日😀{}[]:']
NAMES = ["a", "id", "name", "longer_name", "a_name_of_more_than_thirty_two_bytes", "é", 'q"', "x y"]

# The name of a type, a list of one shape for an array, or a dictionary of shapes for a struct.
Shape = str | list["Shape"] | dict[str, "Shape"]


@pytest.fixture(scope="module")
def spark() -> Iterator[SparkSession]:
    session = SparkSession.builder.master("local[2]").getOrCreate()
    yield session
    session.stop()


class Generator(random.Random):
    def shape(self, depth: int) -> Shape:
        if depth < 3 and self.random() < 0.4:
            return self.choice([[self.shape(depth + 1)], self.fields(depth + 1)])
        return self.choice(["bigint", "double", "boolean", "string"])

    def fields(self, depth: int = 0) -> dict[str, Shape]:
        return {name: self.shape(depth) for name in sorted(self.sample(NAMES, self.randint(2, 5)))}

    def text(self, letters: list[str] = LETTERS) -> str:
        return "".join(self.choices(self.choice(letters), k=self.randint(1, self.choice([4, 90]))))

    def value(self, shape: Shape) -> Any:
        if self.random() < 0.1:
            return None
        if isinstance(shape, list):
            return [self.value(shape[0]) for _ in range(self.randint(0, 3))]
        if isinstance(shape, dict):
            return self.record(shape)
        whole = self.randint(-(2**63), 2**63 - 1) >> self.randrange(64)
        return {"bigint": whole, "double": whole / 7, "boolean": whole > 0, "string": self.text()}[
            shape
        ]

    def record(self, shape: dict[str, Shape]) -> dict[str, Any]:
        return {name: self.value(inner) for name, inner in shape.items()}

    def spelled(self, value: Any) -> str:
        """JSON that is usually compact and in order, so that a guess is only sometimes wrong."""
        space = self.choice(["", " ", "\t "]) if self.random() < 0.1 else ""
        if isinstance(value, list):
            return f"[{space}" + f",{space}".join(map(self.spelled, value)) + "]"
        if isinstance(value, dict):
            present = [
                (name, inner)
                for name, inner in value.items()
                if inner is not None or self.random() < 0.5
            ]
            if self.random() < 0.1:
                self.shuffle(present)
            fields = [
                f"{self.spelled(name)}{space}:{space}{self.spelled(inner)}"
                for name, inner in present
            ]
            return "{" + f",{space}".join(fields) + space + "}"
        return json.dumps(value, ensure_ascii=self.random() < 0.1)


def sql_type(shape: Shape) -> str:
    if isinstance(shape, list):
        return f"array<{sql_type(shape[0])}>"
    if isinstance(shape, dict):
        return (
            "struct<"
            + ",".join(f"`{name}`:{sql_type(inner)}" for name, inner in shape.items())
            + ">"
        )
    return shape


def dictionaries(frame: DataFrame) -> list[dict[str, Any]]:
    return [row.asDict(recursive=True) for row in frame.collect()]


def column_of(spark: SparkSession, texts: list[str]) -> DataFrame:
    return spark.createDataFrame([(text,) for text in texts], "text string")


@pytest.mark.parametrize("seed", SEEDS)
def test_json_reads_as_it_was_written_however_it_is_spelled(
    spark: SparkSession, tmp_path: Path, seed: int
) -> None:
    generator = Generator(seed)
    shape = generator.fields()
    records = [generator.record(shape) for _ in range(ROWS)]
    lines = [generator.spelled(record) for record in records]
    path = tmp_path / "records.json"
    path.write_text("\n".join(lines))

    inferred = spark.read.json(str(path))
    assert inferred.schema == spark.read.json(str(path), sql_type(shape)).schema
    assert dictionaries(inferred) == records
    for name in shape:
        assert dictionaries(inferred.select(f"`{name}`")) == [
            {name: record[name]} for record in records
        ]
    parsed = column_of(spark, lines).select(F.from_json("text", sql_type(shape)).alias("record"))
    assert dictionaries(parsed.select("record.*")) == records
    written = parsed.select(F.to_json("record", {"ignoreNullFields": "false"})).collect()
    assert [json.loads(text) for (text,) in written] == records


@pytest.mark.parametrize("seed", SEEDS)
def test_a_json_record_that_is_cut_short_leaves_nothing_in_its_neighbours(
    spark: SparkSession, tmp_path: Path, seed: int
) -> None:
    generator = Generator(seed)
    shape = generator.fields()
    lines, whole = [], []
    for _ in range(ROWS):
        if generator.random() < 0.3:
            # Inference must forget its fields too.
            line = generator.spelled({"stray": 1} | generator.record(shape))
            lines.append(line[: generator.randrange(1, len(line))])
        else:
            whole.append(generator.record(shape))
            lines.append(generator.spelled(whole[-1]))
    path = tmp_path / "records.json"
    path.write_text("\n".join(lines))

    assert dictionaries(spark.read.json(str(path), mode="DROPMALFORMED")) == whole
    kept = dictionaries(spark.read.json(str(path)))
    corrupt = [row.pop("_corrupt_record") for row in kept]
    assert [row for row, text in zip(kept, corrupt, strict=True) if text is None] == whole
    assert all(text in (None, line) for text, line in zip(corrupt, lines, strict=True))


def paths_in(shape: Shape, prefix: tuple[str | int, ...] = ()) -> Iterator[tuple[str | int, ...]]:
    yield prefix
    steps = (
        {}
        if isinstance(shape, str)
        else shape
        if isinstance(shape, dict)
        else {0: shape[0], 2: shape[0]}
    )
    for step, inner in steps.items():
        yield from paths_in(inner, (*prefix, step))


def follow(value: Any, steps: tuple[str | int, ...]) -> Any:
    for step in steps:
        if value is not None:
            value = (value if isinstance(value, dict) else dict(enumerate(value))).get(step)
    return value


@pytest.mark.parametrize("seed", SEEDS)
def test_paths_that_share_a_parse_each_find_their_own_value(spark: SparkSession, seed: int) -> None:
    generator = Generator(seed)
    shape = generator.fields()
    lines = [generator.spelled(generator.record(shape)) for _ in range(ROWS)]
    paths = list(paths_in(shape))[:40]
    spellings = [
        "$" + "".join(f"[{step}]" if isinstance(step, int) else f"['{step}']" for step in path)
        for path in paths
    ]
    found = column_of(spark, lines).select(
        *[F.get_json_object("text", spelling) for spelling in spellings]
    )

    for line, row in zip(lines, found.collect(), strict=True):
        for path, text in zip(paths, row, strict=True):
            expected = follow(json.loads(line), path)
            assert (
                text if text is None or isinstance(expected, str) else json.loads(text)
            ) == expected, (line, path)


def test_a_large_json_array_is_still_one_record(spark: SparkSession, tmp_path: Path) -> None:
    generator = Generator(0)
    records = [{"n": number, "text": generator.text()} for number in range(40_000)]
    document = json.dumps(records, indent=1, ensure_ascii=False)
    assert len(document) > 2 << 20

    def read(
        text: str, schema: str | None = "n long, text string", **options: str
    ) -> list[dict[str, Any]]:
        (tmp_path / "array.json").write_text(text)
        return dictionaries(
            spark.read.json(str(tmp_path / "array.json"), schema, multiLine=True, **options)
        )

    nothing = {"n": None, "text": None}
    with_misfit = document[:-1] + ',{"n": "one"}]'
    assert read(document, None) == read(document, mode="DROPMALFORMED") == records
    assert read(with_misfit) == [*records, nothing]
    assert read(with_misfit, mode="DROPMALFORMED") == []
    assert read(document[:-1]) == read(document[:-1] + ", 1]") == [nothing]


@pytest.mark.parametrize("seed", SEEDS)
def test_csv_agrees_with_pythons_reader_and_writer(
    spark: SparkSession, tmp_path: Path, seed: int
) -> None:
    generator = Generator(seed)
    separator, line_end = generator.choice(",;|"), generator.choice(["\n", "\r\n"])
    is_multiline = seed % 2 == 1
    letters = [*LETTERS, "ab,;|", "ab\n" if is_multiline else "ab"]
    names = [f"c{position}" for position in range(generator.randint(2, 30))]
    # Spark skips a line that is all white space, so each row starts with its number.
    rows = [
        [str(row)]
        + [generator.text(letters) if generator.random() < 0.8 else None for _ in names[1:]]
        for row in range(ROWS)
    ]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator=line_end).writerows([names, *rows])

    options = {"sep": separator, "escape": '"', "header": True}
    frame = spark.read.csv(str(tmp_path / "in.csv"), multiLine=is_multiline, **options)
    assert [list(row) for row in frame.collect()] == rows
    assert [row[0] for row in frame.select(names[-1]).collect()] == [row[-1] for row in rows]

    frame.coalesce(1).write.csv(
        str(tmp_path / "out"),
        ignoreLeadingWhiteSpace=False,
        ignoreTrailingWhiteSpace=False,
        **options,
    )
    (written,) = (tmp_path / "out").glob("part-*")
    read_back = csv.reader(io.StringIO(written.read_text()), delimiter=separator)
    assert [[cell or None for cell in row] for row in read_back] == [names, *rows]
