"""The options of file formats, generated and damaged files, and Parquet that others must read."""

import json
import struct
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import FIRESTEEL, ROOT, output_of
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

DIFFERENTIAL = ROOT / "tests/sql/differential"
SPARKS_OPTIONS = json.loads((ROOT / "tests/sql/spark_options.json").read_text())
SAMPLES = {
    "csv": "1,a\n",
    "json": '{"n": 1}\n',
    "xml": "<all><ROW><n>1</n></ROW></all>",
    "text": "a\n",
}


@pytest.fixture(scope="module")
def spark():
    session = SparkSession.builder.master("local[2]").getOrCreate()
    yield session
    session.stop()


def declared_options():
    """For each format and option in lower case, its treatment and the values that follow that."""
    declared, section = {}, None
    for line in (ROOT / "crates/sql/functions/src/formats/options.txt").read_text().splitlines():
        words = line.partition("#")[0].split()
        if len(words) == 1:
            section = words[0].strip("[]")
        elif words:
            declared[section, words[0].lower()] = words[1:]
    return declared


@pytest.mark.parametrize("form", [it for it in SPARKS_OPTIONS if it != "files"])
def test_each_of_sparks_options_is_implemented_harmless_or_refused_by_name(spark, tmp_path, form):
    path = tmp_path / "sample"
    if form == "parquet":
        pq.write_table(pa.table({"n": [1]}), path)
    else:
        path.write_text(SAMPLES[form])

    def read(**options):
        return spark.read.load(str(path), form, **{"rowTag": "ROW"} | options).collect()

    declared, plain = declared_options(), read()
    for name in SPARKS_OPTIONS[form] + SPARKS_OPTIONS["files"]:
        key = name.lower()
        treatment, *accepted = declared.get((form, key)) or declared["files", key]
        assert treatment in ("implemented", "ignored", "refused")
        if treatment == "ignored":
            assert read(**{name: "1"}) == plain
        if treatment == "refused":
            with pytest.raises(PySparkException, match=f"(?i)does not implement the option {name}"):
                read(**{name: "other"})
            assert [read(**{name: value}) for value in accepted] == [plain] * len(accepted)


def test_writers_and_functions_refuse_options_too(spark, tmp_path):
    rows = spark.range(1)
    with pytest.raises(PySparkException, match=r"parquet.encryption.footer.key"):
        rows.write.option("parquet.encryption.footer.key", "k").parquet(str(tmp_path / "p"))
    with pytest.raises(PySparkException, match="prefersDecimal"):
        rows.select(F.schema_of_xml("<a>1.5</a>", {"prefersDecimal": "true"})).collect()
    assert list(tmp_path.iterdir()) == []


def test_generated_files_give_sparks_recorded_answers(tmp_path):
    lines = (DIFFERENTIAL / "recorded_files.jsonl").read_text().splitlines()
    cases, expected = zip(*map(json.loads, lines), strict=True)
    questions, answers = tmp_path / "questions", tmp_path / "answers"
    questions.write_text(json.dumps(cases))
    output_of(FIRESTEEL, "submit", DIFFERENTIAL / "answer_files.py", questions, answers)
    ours = [json.loads(line) for line in answers.read_text().splitlines()]

    def agree(spark, firesteel):
        both_raise = isinstance(spark, str) and isinstance(firesteel, str)
        return spark == firesteel or (both_raise and firesteel != "INTERNAL_ERROR")

    assert [it for it in zip(cases, expected, ours, strict=True) if not agree(*it[1:])] == []


def test_damaged_text_never_crashes_a_reader():
    output = output_of(FIRESTEEL, "submit", DIFFERENTIAL / "fuzz_files.py", "--rounds", "100")
    assert output.endswith(" 0 panicked\n"), output
    assert int(output.split()[0]) > 50


@pytest.mark.parametrize("depth", [150, 100_000])
def test_deep_nesting_is_refused_quickly(run, depth):
    program = f"""
        from pyspark.sql import SparkSession, functions as F
        spark = SparkSession.builder.getOrCreate()
        xml = "<a>" * {depth} + "1" + "</a>" * {depth}
        open("deep.xml", "w").write(f"<ROW>{{xml}}</ROW>")
        open("deep.json", "w").write('{{"b": 1}}\\n' + '{{"a":' * {depth} + "1" + "}}" * {depth})
        column = spark.createDataFrame([(xml,)], "s string")
        for attempt in [
            lambda: spark.read.xml("deep.xml", rowTag="ROW"),
            lambda: spark.read.json("deep.json"),
            lambda: column.select(F.from_xml("s", "b int")),
            lambda: column.select(F.xpath_int("s", F.lit("count(//a)"))),
        ]:
            try:
                print(len(attempt().collect()))
            except Exception as error:
                print("nested" if "nested" in str(error) else error)
    """
    started = time.monotonic()
    # JSON that is over 1,000 deep is a corrupt record, as it is in Spark.
    expected = (
        ["nested", "nested", "1", "1"] if depth == 150 else ["nested", "2", "nested", "nested"]
    )
    assert run(program).stdout.split() == expected
    assert time.monotonic() - started < 30


def test_a_written_footer_declares_only_the_column_order_that_every_reader_knows(spark, tmp_path):
    rows = spark.sql("SELECT double('NaN') x, float(1) y, map('k', 1.5D) m, 1 n")
    rows.write.parquet(str(tmp_path / "t"))
    (file,) = (tmp_path / "t").glob("part-*")
    # The footer ends with a list of five unions, each of which has its first variant.
    assert file.read_bytes()[:-8].endswith(b"\x5c" + b"\x1c\x00\x00" * 5 + b"\x00")
    group = pq.read_metadata(file).row_group(0)
    columns = {it.path_in_schema: it.is_stats_set for it in map(group.column, range(5))}
    assert columns == {
        "x": False,
        "y": False,
        "m.key_value.key": True,
        "m.key_value.value": False,
        "n": True,
    }


def test_a_collated_column_is_refused_by_name(spark, tmp_path):
    collations = {"__COLLATIONS": {"s": "spark.UTF8_LCASE"}}
    field = {"name": "s", "type": "string", "nullable": True, "metadata": collations}
    schema = json.dumps({"type": "struct", "fields": [field]})
    table = pa.table({"s": ["a"]}, metadata={"org.apache.spark.sql.parquet.row.metadata": schema})
    pq.write_table(table, tmp_path / "f.parquet")
    with pytest.raises(PySparkException, match=r"collations.*Give a schema"):
        spark.read.parquet(str(tmp_path)).collect()
    assert spark.read.schema("s string").parquet(str(tmp_path)).collect() == [("a",)]


def test_strings_that_differ_only_in_invalid_bytes_are_not_made_equal(spark, tmp_path):
    text = pa.array([b"caf\xe9", b"caf\xe8"]).view(pa.string())
    pq.write_table(pa.table({"s": text, "n": [1, 2]}), tmp_path / "f.parquet")
    frame = spark.read.parquet(str(tmp_path))
    with pytest.raises(PySparkException, match=r"not UTF-8.*binary"):
        frame.select("s").distinct().count()
    assert (frame.count(), frame.select("n").collect()) == (2, [(1,), (2,)])
    assert spark.read.schema("s binary").parquet(str(tmp_path)).distinct().count() == 2


def test_strings_of_different_files_are_not_made_equal_either(spark, tmp_path):
    (tmp_path / "in").mkdir()
    for number, value in enumerate([b"caf\xe9", b"caf\xe8"]):
        text = pa.array([value]).view(pa.string())
        pq.write_table(pa.table({"s": text}), tmp_path / f"in/{number}.parquet")
    with pytest.raises(PySparkException, match=r"not UTF-8.*binary"):
        spark.read.parquet(str(tmp_path / "in")).distinct().write.json(str(tmp_path / "out"))
    assert not (tmp_path / "out").exists()
    with pytest.raises(Exception, match=r"not UTF-8.*binary"):
        spark.read.parquet(str(tmp_path / "in")).rdd.map(lambda row: row.s).distinct().count()


def test_a_long_string_in_a_dictionary_does_not_overflow_a_batch(spark, tmp_path):
    text = pa.DictionaryArray.from_arrays([0] * 9000, ["x" * 300_000])
    pq.write_table(pa.table({"s": text}), tmp_path / "f.parquet", store_schema=False)
    assert len(spark.read.parquet(str(tmp_path)).first().s) == 300_000


def test_a_truncated_hadoop_archive_is_an_error(spark, tmp_path):
    chunk = pa.compress(b"line\n" * 100, "snappy", asbytes=True)
    (tmp_path / "a.snappy").write_bytes(struct.pack(">II", 1000, len(chunk)) + chunk)
    with pytest.raises(PySparkException, match=r"a.snappy.*truncated"):
        spark.read.text(str(tmp_path)).collect()


def test_wide_json_is_read_by_name_in_any_order(spark, tmp_path):
    names = [f"c{number}" for number in range(100)]
    record = ", ".join(f'"{name}": {name[1:]}' for name in reversed(names))
    (tmp_path / "f.json").write_text("{" + record + "}")
    row = spark.read.json(str(tmp_path)).select(*names[::2]).first()
    assert list(row) == list(range(0, 100, 2))
