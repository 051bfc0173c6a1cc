"""CSV and JSON as people and spreadsheets save them get one message: the cause and the option."""

import pytest
from pyspark.sql import SparkSession

CSV = {"format": "csv", "header": True, "inferSchema": True}
JSON = {"format": "json"}
ROWS = "1,Ann,2.5\n2,Bo,3.5\n3,Cy,4.5\n"


@pytest.fixture(scope="module")
def spark():
    session = SparkSession.builder.master("local[2]").getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def messages(spark, tmp_path, capfd):
    def read(data, **options):
        path = tmp_path / "saved.txt"
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        spark.read.load(str(path), **options).collect()
        return [line for line in capfd.readouterr().err.splitlines() if path.name in line]

    return read


def with_schema(schema, **options):
    return {"format": "csv", "header": True, "schema": schema, **options}


DOUBTFUL = {
    "line break": ('n,s,x\n1,"two\nlines",2\n3,c,4\n', CSV, ["line break", "multiLine=true"]),
    "line break, no inference": (
        'n,s\n1,"two\nlines"\n',
        {"format": "csv", "header": True},
        ["line break", "multiLine=true"],
    ),
    "line break in the header": ('"unit\nprice",s\n1,a\n', CSV, ["multiLine=true"]),
    "doubled quotes": ('n,s\n1,"say ""hi"", Bo"\n', CSV, ["doubled quotes", "escape='\"'"]),
    "backslash": ('n,s,t\n1,"C:\\dir\\",x\n', CSV, ["backslash", "escape='\"'"]),
    "totals": (f"n,s,x\n{ROWS}Total,,10.5\n", CSV, ["`n`", "'Total'", "DROPMALFORMED"]),
    "units": (f"n,s,x\n,,kg\n{ROWS}", CSV, ["`x`", "'kg'", "units"]),
    "bad cell": (f"n,s,x\n{ROWS}4,Di,n/a\n", CSV, ["`x`", "'n/a'", "nullValue"]),
    "header not declared": (f"n,s,x\n{ROWS}", CSV | {"header": False}, ["header=true"]),
    "dates": ("n,d\n1,31/12/2024\n2,01/02/2024\n", CSV, ["`d`", "31/12/2024", "dateFormat"]),
    "dates by name": ('n,d\n1,"Dec 31, 2024"\n', CSV, ["`d`", "dateFormat"]),
    "dates, given": ("n,d\n1,31.12.2024\n", with_schema("n int, d date"), ["dateFormat"]),
    "serial dates": ("n,due_date\n1,45365\n2,45621\n", CSV, ["`due_date`", "date_add"]),
    "thousands": ('n,x\n1,"1,234.50"\n2,7.25\n', CSV, ["`x`", "1,234.50", "try_to_number"]),
    "decimal comma": ("n;x\n1;2,5\n", CSV | {"sep": ";"}, ["`x`", "2,5"]),
    "leading zeros": ("zip\n01234\n99999\n", CSV, ["`zip`", "01234", "schema"]),
    "spaces": ("n, s\n1, a\n", CSV, ["space", "ignoreLeadingWhiteSpace"]),
    "spaces, given": ("n, x\n1, 2\n", with_schema("n int, x int"), ["ignoreLeadingWhiteSpace"]),
    "spaces after names": ("n ,s \n1,a\n", CSV, ["'n '", "ignoreTrailingWhiteSpace"]),
    "empty rows": (f"n,s,x\n{ROWS},,\n,,\n", CSV, ["2 records", "dropna"]),
    "trailing separator": ("n,s,\n1,a,\n", CSV, ["end of each line", "`_c2`"]),
    "trailing separator in rows": ("n,s\n1,a,\n", CSV, ["spare separator"]),
    "semicolons": ("n;x\n1;2,5\n", CSV, ["sep=';'"]),
    "semicolons, given": ("n;x\n1;2\n", with_schema("n int, x int"), ["sep=';'"]),
    "Excel's sep line": ("sep=,\nn,x\n1,2\n", CSV, ["sep="]),
    "title": (f"Report\nn,s,x\n{ROWS}", CSV, ["title", "comment"]),
    "unquoted comma": ("n,s\n1,Smith, Jo\n", CSV, ["number of cells", "sep"]),
    "moved columns": ("x,n\n1,2\n", with_schema("n int, x int"), ["header", "enforceSchema"]),
    "JSON line": ('{"a": 1}\n{"a": \n', JSON, ["_corrupt_record", "multiLine=true"]),
    "JSON array": ('[\n{"a": 1},\n{"a": 2}\n]', JSON, ["_corrupt_record", "multiLine=true"]),
    "JSON, given": ('{\n"a": 1\n}', JSON | {"schema": "a int"}, ["multiLine=true"]),
    "JSON lines as one": ('{"a": 1}\n{"a": 2}\n', JSON | {"multiLine": True}, ["multiLine=false"]),
    "JSON run together": ('{"a": 1}{"a": 2}\n', JSON, ["not read", "own line"]),
    "JSON in Latin-1": (b'{"a": "x"}\n{"a": "\xe9t\xe9"}\n', JSON, ["encoding"]),
    "JSON bad value": ('{"a": 1}\n{"a": 2}\n{"a": "n/a"}\n', JSON, ["`a`", "n/a", "schema"]),
    "JSON bad value in an array": ('[{"a": 1}, {"a": "n/a"}]', JSON, ["`a`", "'n/a'"]),
    "JSON dates": ('{"d": "31/12/2024"}', JSON | {"schema": "d date"}, ["dateFormat"]),
}


@pytest.mark.parametrize(("data", "options", "parts"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_misread_file_gets_one_message_with_its_cause(messages, data, options, parts):
    (message,) = messages(data, **options)
    assert [part for part in parts if part not in message] == [], message


CLEAN = {
    "plain": (f"n,s,x\n{ROWS}", CSV),
    "no header": (ROWS, CSV | {"header": False}),
    "quotes": ('n,s\n1,"a, \\"b\\""\n2,""\n3,12" pipe\n', CSV),
    "quotes as declared": ('n,s\n1,"a ""b""\nc"\n', CSV | {"escape": '"', "multiLine": True}),
    "nulls": ("n,s,x\n1,,\n2,b,\n,,3\n", CSV),
    "declared nulls": (f"n,s,x\n{ROWS}4,Di,NA\n", CSV | {"nullValue": "NA"}),
    "codes": ("v,ip,part\n1.2.10,10.0.0.1,7\n2.0.1,192.168.100.200,A7\n3.1.4,8.8.8.8,B2\n", CSV),
    "dates": ("d,t\n2024-01-05,2024-01-05 06:07:08\n", CSV),
    "numbers that are no dates": ("candidate,day\n45365,3\n45621,45000\n", CSV),
    "declared dates": ("d\n31/12/2024\n", CSV | {"dateFormat": "dd/MM/yyyy"}),
    "one column of sentences": ("text\nOne; two\nThree\n", CSV),
    "renamed": ("n,s\n1,a\n", with_schema("number int, name string")),
    "own corrupt column": ("n\nx\n", with_schema("n int, _corrupt_record string")),
    "JSON": ('{"a": 1, "d": "31/12/2024"}\n\n{"a": null, "b": [1]}\n', JSON),
    "JSON document": ('[\n {"a": 1},\n {"a": 2}\n]\n', JSON | {"multiLine": True}),
}


@pytest.mark.parametrize(("data", "options"), CLEAN.values(), ids=CLEAN)
def test_a_file_that_is_read_as_meant_gets_no_message(messages, data, options):
    assert messages(data, **options) == []
