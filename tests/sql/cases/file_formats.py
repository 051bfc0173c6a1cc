"""Parquet from other writers, the settings and options of files, and Hadoop's codecs."""

import contextlib
import datetime as dt
import struct
import zlib
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F
from pyspark.sql import types as T

from kit import data_files, layout, put, written_lines

PARQUET = "spark.sql.parquet."


@contextlib.contextmanager
def _settings(spark, settings):
    before = {key: spark.conf.get(key) for key in settings if key == "spark.sql.session.timeZone"}
    try:
        for key, value in settings.items():
            spark.conf.set(key, value)
        yield
    finally:
        for key in settings:
            spark.conf.set(key, before[key]) if key in before else spark.conf.unset(key)


def _shown(make):
    """A frame's types and its rows as text, collected now, or that it raises."""
    try:
        frame = make()
        texts = frame.select([F.col(f"`{name}`").cast("string") for name in frame.columns])
        return [frame.schema.simpleString(), sorted(map(list, texts.collect()), key=repr)]
    except Exception:
        return "raises"


def _write(path, columns, notes=None, **options):
    table = columns if isinstance(columns, pa.Table) else pa.table(columns)
    with pq.ParquetWriter(path, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table, row_group_size=2)
        writer.add_key_value_metadata(notes or {})
    return str(path)


def _edit_footer(path, *replacements):
    """Gives a file the footer that another writer would have. The bytes are Thrift's compact protocol."""
    data = open(path, "rb").read()
    (length,) = struct.unpack("<I", data[-8:-4])
    footer = data[-8 - length : -8]
    for old, new in replacements:
        assert footer.count(old) == 1, (old, footer)
        footer = footer.replace(old, new)
    with open(path, "wb") as file:
        file.write(data[: -8 - length] + footer + struct.pack("<I", len(footer)) + b"PAR1")
    return path


def _bounds(low, high, nulls=b"\x00"):
    """Statistics as PyArrow writes them for a column that has no deprecated ones."""
    return b"\x36" + nulls + b"\x28" + bytes([len(high)]) + high + b"\x18" + bytes([len(low)]) + low + b"\x11\x11"


def _deprecated_bounds(low, high):
    return b"\x18" + bytes([len(high)]) + high + b"\x18" + bytes([len(low)]) + low + b"\x16\x00"


def parquet_statistics_compared_as_signed_bytes(spark, tmp):
    path = _write(tmp / "names.parquet", {"name": ["Adam", "Émile"]})
    _edit_footer(path, (_bounds(b"Adam", "Émile".encode()), _deprecated_bounds("Émile".encode(), b"Adam")))
    for condition in ("name = 'Adam'", "name > 'B'", "name IN ('Émile', 'x')", "name IS NOT NULL"):
        yield spark.read.parquet(path).where(condition)
    path = _write(tmp / "unsigned.parquet", {"n": pa.array([1, 2**31], pa.uint32())})
    one, large = struct.pack("<I", 1), struct.pack("<I", 2**31)
    _edit_footer(path, (_bounds(one, large), _deprecated_bounds(large, one)))
    yield spark.read.parquet(path).where("n + 0 = 1")


def parquet_footers_with_wrong_counts(spark, tmp):
    path = _write(tmp / "nulls.parquet", {"s": ["a", None]})
    _edit_footer(path, (_bounds(b"a", b"a", nulls=b"\x02"), _bounds(b"a", b"a", nulls=b"\x01")))
    yield spark.read.parquet(path)
    yield spark.read.parquet(path).where("s IS NULL")
    # The file's total of three rows comes just before the list of two row groups.
    path = _edit_footer(_write(tmp / "total.parquet", {"n": [1, 2, 3]}), (b"\x16\x06\x19\x2c", b"\x16\x00\x19\x2c"))
    yield spark.read.parquet(path)
    yield spark.read.parquet(path).count()


def parquet_annotations(spark, tmp):
    path = _write(tmp / "enum.parquet", {"suit": ["SPADES", "HEARTS"]})
    yield spark.read.parquet(_edit_footer(path, (b"suit\x25\x00\x4c\x1c", b"suit\x25\x08\x4c\x4c"))).where("suit = 'HEARTS'")
    parts = pa.struct([pa.field("metadata", pa.binary(), False), pa.field("value", pa.binary(), False)])
    path = _write(tmp / "variant.parquet", {"v": pa.array([{"metadata": b"\x01\x00\x00", "value": b"\x0c\x2a"}, None], parts)})
    _edit_footer(path, (b"\x01v\x15\x04\x00", b"\x01v\x15\x04\x5c\x0c\x20\x13\x01\x00\x00\x00"))
    yield _shown(lambda: spark.read.parquet(path))
    for name, column in {"uuid": pa.array([b"0123456789abcdef"], pa.uuid()), "time": pa.array([1000], pa.time32("ms"))}.items():
        yield _shown(lambda: spark.read.parquet(_write(tmp / f"{name}.parquet", {name: column})))


def parquet_read_as_another_type(spark, tmp):
    when = dt.datetime(2024, 3, 4, 5, 6, 7, 891000)
    stored = {
        "int": (pa.array([5, 70000, -1], pa.int32()), ["short", "byte", "long", "double", "float", "date", "decimal(12,2)", "decimal(9,0)", "string"]),
        "long": (pa.array([5, 2**40]), ["int", "double", "decimal(22,2)", "timestamp"]),
        "unsigned": (pa.array([5, 2**32 - 1], pa.uint32()), ["long", "int"]),
        "float": (pa.array([0.1], pa.float32()), ["double"]),
        "date": (pa.array([when.date()]), ["int", "timestamp_ntz", "timestamp"]),
        "millis": (pa.array([when], pa.timestamp("ms", "UTC")), ["long", "timestamp_ntz", "date"]),
        "decimal": (pa.array([Decimal("-1.25")], pa.decimal128(5, 2)), ["decimal(30,4)", "decimal(5,3)", "double"]),
        "bytes": (pa.array([b"ab"]), ["string", "int"]),
        "list": (pa.array([[1, None]], pa.list_(pa.int32())), ["array<long>", "array<string>", "int"]),
    }
    for name, (column, types) in stored.items():
        path = _write(tmp / f"{name}.parquet", {"c": column})
        yield [_shown(lambda: spark.read.schema(f"c {it}").parquet(path)) for it in types]


def parquet_with_invalid_text(spark, tmp):
    text = pa.array([b"good", b"caf\xe9", None]).view(pa.string())
    frame = spark.read.parquet(_write(tmp / "f.parquet", {"s": text, "n": [1, 2, 3]}))
    yield [list(row) for row in frame.collect()]
    yield frame.where("s = 'good'").select("n")
    yield frame.agg(F.count("s"), F.sum("n"))


def parquet_in_the_old_calendar(spark, tmp):
    days = [-719164, -171596, -171595, -141428, -141427, 18000]
    dates = pa.array(days, pa.int32()).view(pa.date32())
    times = pa.array([day * 86_400_000_000 + 3_600_000_000 for day in [*days[:-1], -30000]]).view(pa.timestamp("us", "UTC"))
    columns = {"d": dates, "t": times, "nested": pa.StructArray.from_arrays([pa.FixedSizeListArray.from_arrays(dates, 1), times], ["a", "t"])}
    for number, zone in enumerate(["UTC", "America/Los_Angeles", "Asia/Kolkata"]):
        notes = {"org.apache.spark.version": "2.4.8", "org.apache.spark.timeZone": zone}
        for int96 in (False, True):
            path = _write(tmp / f"{number}{int96}.parquet", columns, notes, use_deprecated_int96_timestamps=int96)
            yield _shown(lambda: spark.read.parquet(path))
    for condition in ("d = DATE'0001-01-01'", "d < DATE'1500-03-02'", "d BETWEEN DATE'1582-10-04' AND DATE'1582-10-10'"):
        yield _shown(lambda: spark.read.parquet(path).where(condition).select("d"))
    path = _write(tmp / "unmarked.parquet", {"d": dates})
    for mode in ("CORRECTED", "LEGACY", "EXCEPTION"):
        yield _shown(lambda: spark.read.option("datetimeRebaseMode", mode).parquet(path))
        frame = spark.read.parquet(path)
        with _settings(spark, {PARQUET + "datetimeRebaseModeInRead": mode}):
            yield _shown(lambda: frame)


def parquet_written_with_settings(spark, tmp):
    rows = "SELECT DATE'1500-06-01' d, TIMESTAMP'1500-06-01 12:00:00.123456' t, map('k', TIMESTAMP'1969-12-31 23:59:59.999999') m, 1.5D x"
    for kind in ("INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"):
        for mode in ("CORRECTED", "LEGACY", "EXCEPTION"):
            path = tmp / f"{kind}{mode}"
            settings = {PARQUET + name: mode for name in ("datetimeRebaseModeInWrite", "int96RebaseModeInWrite")}
            with _settings(spark, settings | {PARQUET + "outputTimestampType": kind, "spark.sql.session.timeZone": "Europe/Paris"}):
                yield _shown(lambda: spark.sql(rows).write.parquet(str(path)) or spark.read.parquet(str(path)))
            if mode != "EXCEPTION":
                file = pq.ParquetFile(data_files(path)[-1], coerce_int96_timestamp_unit="us")
                yield [[it.path, it.physical_type] for it in file.schema]
                yield [file.read()["d"].cast(pa.int32()).to_pylist(), file.read()["t"].cast(pa.int64()).to_pylist()]


def parquet_field_ids(spark, tmp):
    def field(name, ty, number):
        return T.StructField(name, ty, metadata={"parquet.field.id": number})

    def schema(first, second, inner):
        return T.StructType([field(first, T.LongType(), 1), field(second, T.StructType([field(inner, T.LongType(), 3)]), 2)])

    path = str(tmp / "ids")
    spark.createDataFrame([(1, (2,)), (3, (4,))], schema("a", "b", "x")).coalesce(1).write.parquet(path)
    yield [int(it.metadata[b"PARQUET:field_id"]) for it in pq.read_schema(data_files(tmp / "ids")[0])]
    without_ids = _write(tmp / "plain.parquet", {"p": [7]})
    swapped = T.StructType([field("b", T.LongType(), 1)])
    renamed = schema("p", "q", "y").add(field("gone", T.LongType(), 9))
    with _settings(spark, {PARQUET + "fieldId.read.enabled": "true"}):
        yield _shown(lambda: spark.read.schema(renamed).parquet(path))
        yield _shown(lambda: spark.read.schema(swapped).parquet(path))
        yield _shown(lambda: spark.read.schema(renamed).parquet(path).where("p = 3"))
        yield _shown(lambda: spark.read.schema(renamed).parquet(without_ids))
        with _settings(spark, {PARQUET + "fieldId.read.ignoreMissing": "true"}):
            yield _shown(lambda: spark.read.schema(renamed).parquet(without_ids))


def parquet_reading_settings(spark, tmp):
    local = pa.array([dt.datetime(2024, 7, 1, 12)], pa.timestamp("us"))
    plain = _write(tmp / "plain.parquet", {"b": [b"ab"], "t": local})
    int96 = _write(tmp / "int96.parquet", {"t": local}, use_deprecated_int96_timestamps=True)
    nanos = _write(tmp / "nanos.parquet", {"t": local.cast(pa.timestamp("ns"))})
    for path, key, value in [
        (plain, PARQUET + "binaryAsString", "true"),
        (plain, PARQUET + "inferTimestampNTZ.enabled", "false"),
        (int96, PARQUET + "int96TimestampConversion", "true"),
        (nanos, "spark.sql.legacy.parquet.nanosAsLong", "true"),
    ]:
        with _settings(spark, {key: value, "spark.sql.session.timeZone": "America/New_York"}):
            yield _shown(lambda: spark.read.parquet(path))


def corrupt_and_missing_files(spark, tmp):
    for name in "abc":
        _write(put(tmp / f"p/{name}.parquet", ""), {"s": [name]})
    frame = spark.read.parquet(str(tmp / "p"))
    skipping = spark.read.option("ignoreMissingFiles", True).parquet(str(tmp / "p"))
    (tmp / "p/b.parquet").unlink()
    yield _shown(lambda: frame)
    yield _shown(lambda: skipping)
    put(tmp / "p/z.parquet", "not Parquet at all")
    put(tmp / "j/a.json", '{"n": 1}\n')
    put(tmp / "j/b.json.gz", "not gzip")
    for form, path in [("parquet", tmp / "p"), ("json", tmp / "j")]:
        yield _shown(lambda: spark.read.load(str(path), form))
        yield _shown(lambda: spark.read.load(str(path), form, ignoreCorruptFiles=True))
        with _settings(spark, {"spark.sql.files.ignoreCorruptFiles": "true"}):
            yield _shown(lambda: spark.read.load(str(path), form))


def hadoop_codecs(spark, tmp):
    def blocks(codec, *parts):
        chunks = [pa.compress(it, codec, asbytes=True) for it in parts]
        return struct.pack(">I", sum(map(len, parts))) + b"".join(struct.pack(">I", len(it)) + it for it in chunks)

    files = {
        "a.deflate": zlib.compress(b"one\ntw") + zlib.compress(b"o\n"),
        "a.snappy": blocks("snappy", b"one\nt", b"wo\n") + blocks("snappy", b"three\n" * 2),
        "a.lz4": blocks("lz4_raw", b"one\nt", b"wo\n") + blocks("lz4_raw", b"three\n" * 2),
    }
    for name, data in files.items():
        path = put(tmp / name, data)
        yield spark.read.text(path)
        yield spark.sparkContext.textFile(path).collect()


def lines_with_a_chosen_end(spark, tmp):
    path = put(tmp / "a.txt", "\ufeff" + "".join(f"{n}\r,é\r\n" for n in range(9)))
    with _settings(spark, {"spark.sql.files.maxPartitionBytes": "7", "spark.sql.files.openCostInBytes": "1"}):
        for end in ("\n", "\r\n", "é"):
            yield _shown(lambda: spark.read.text(path, lineSep=end))


def csv_encodings_and_limits(spark, tmp):
    path = put(tmp / "a.csv", b"caf\xe9,\x80\x93\n")
    for encoding in ("ISO-8859-1", "US-ASCII"):
        yield spark.read.csv(path, encoding=encoding)
    yield spark.read.csv(put(tmp / "b.csv", "a,é\n".encode("utf-16")), encoding="UTF-16", multiLine=True)
    for options in ({"maxColumns": 1}, {"maxColumns": 5}, {"maxCharsPerColumn": 3}, {"maxCharsPerColumn": 4}):
        yield _shown(lambda: spark.read.csv(path, **options))
    yield _shown(lambda: spark.read.csv(path, "a string, _corrupt_record int"))


def csv_files_with_different_headers(spark, tmp):
    put(tmp / "a.csv", "x,y\n1,2\n")
    put(tmp / "b.csv", "y,x,z\n3,4,5\n6,7,8\n")
    yield spark.read.csv(str(tmp), header=True)
    yield _shown(lambda: spark.read.csv(str(tmp), header=True, enforceSchema=False))


def long_records_that_span_lines(spark, tmp):
    rows = "".join(f'{n},"é{"x" * (n % 700)}\r\n""{n}""",end\r\n' for n in range(3000)) + f'-1,"{"é" * 400_000}",end'
    frame = spark.read.csv(put(tmp / "a.csv", rows), "n int, s string, t string", multiLine=True, escape='"')
    return frame.groupBy("t").agg(F.count("*"), F.sum("n"), F.sum(F.length("s")), F.sum(F.crc32("s")))


def options_of_writers(spark, tmp):
    frame = spark.sql("SELECT 1 a, CAST(NULL AS INT) b, TIMESTAMP'2024-01-01 00:00:00' t")
    frame.write.partitionBy("t").options(extension="tsv", timeZone="Asia/Tokyo").csv(str(tmp / "c"))
    yield layout(tmp / "c"), [it.suffix for it in data_files(tmp / "c")]
    yield spark.read.option("timeZone", "Asia/Tokyo").csv(str(tmp / "c"))
    frame.write.option("parquet.compression", "gzip").parquet(str(tmp / "p"))
    yield data_files(tmp / "p")[0].suffixes
    with _settings(spark, {"spark.sql.jsonGenerator.ignoreNullFields": "false", "spark.sql.columnNameOfCorruptRecord": "bad"}):
        frame.write.json(str(tmp / "j"))
        yield written_lines(tmp / "j")
        yield _shown(lambda: frame.select(F.to_json(F.struct("a", "b")), F.from_json(F.lit("{"), "a int, bad string")).toDF("j", "r"))


def documents_in_a_column(spark, tmp):
    texts = ['{"a": 1, "b": {"x": True}, "c": 2}', '{"a": 1, "b": {"x":', '{"a": [1,  2.50], "c": 1.0}', "[]", "1", "", '{"b": {"x": 1}} x']
    frame = spark.createDataFrame([(it,) for it in texts], "s string")
    for schema in ("a string, b struct<x int>, c int", "array<struct<a int>>", "map<string, string>"):
        yield frame.select("s", F.from_json("s", schema).cast("string").alias("v"))
    yield spark.read.json(spark.sparkContext.parallelize(texts), "a string, b struct<x int>")
    lines = spark.createDataFrame([(it,) for it in ['1,"a""b"', '"2" ,"x"y,z', "", " 4,", "5,two\nlines"]], "s string")
    for options in ({}, {"escape": '"', "ignoreLeadingWhiteSpace": "true"}, {"unescapedQuoteHandling": "SKIP_VALUE"}):
        yield lines.select("s", F.from_csv("s", "n int, t string", options).alias("v"))
