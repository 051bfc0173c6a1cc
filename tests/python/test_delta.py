"""Delta tables beside `deltalake`, under racing writers, and when their files are damaged."""

import datetime
import decimal
import json
import re
import subprocess
import sys
import threading
import time

import deltalake
import pyarrow as pa
import pytest
from conftest import ROOT
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

sys.path.append(str(ROOT / "tests/delta"))
import racer


@pytest.fixture(scope="module")
def spark():
    from delta import configure_spark_with_delta_pip

    builder = SparkSession.builder.master("local[2]").config("spark.sql.session.timeZone", "UTC")
    session = configure_spark_with_delta_pip(builder).getOrCreate()
    yield session
    session.stop()


class Table:
    """A table of the ids 0 to 99, in four files. In a statement, `{}` stands for its name."""

    def __init__(self, spark, folder):
        self.spark, self.folder, self.name = spark, folder, f"delta.`{folder}`"
        self.append(spark.range(0, 100, 1, 4).selectExpr("id", "0 AS v"))

    def append(self, rows):
        rows.write.format("delta").mode("append").save(str(self.folder))

    def sql(self, statement):
        return self.spark.sql(statement.replace("{}", self.name))

    def value(self, expression):
        return self.sql(f"SELECT {expression} FROM {{}}").first()[0]

    def entry(self, version):
        return self.folder / f"_delta_log/{version:020}.json"

    def files(self):
        return {path for path in self.folder.rglob("*") if path.is_file()}

    def as_deltalake_reads_it(self):
        query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(self.folder))
        return pa.table(query.execute("SELECT * FROM t ORDER BY id").read_all()).to_pylist()

    def rows(self):
        return [row.asDict() for row in self.sql("SELECT * FROM {} ORDER BY id").collect()]


@pytest.fixture
def table(spark, tmp_path):
    return Table(spark, tmp_path / "a table")


@pytest.mark.parametrize("has_vectors", [False, True])
def test_deltalake_reads_edits_and_checkpoints(table, has_vectors):
    table.sql(f"ALTER TABLE {{}} SET TBLPROPERTIES (delta.enableDeletionVectors = {has_vectors})")
    for step in range(6):
        table.sql(f"UPDATE {{}} SET v = v + 1 WHERE id % 7 = {step}")
        table.sql(f"DELETE FROM {{}} WHERE id % 11 = {step}")
    wanted = [{"id": n, "v": int(n % 7 < 6)} for n in range(100) if n % 11 > 5]
    assert any(path.suffix == ".bin" for path in table.files()) == has_vectors
    # Only the checkpoint of version 10 now has what came before.
    for version in range(10):
        table.entry(version).unlink()
    assert table.rows() == table.as_deltalake_reads_it() == wanted


def test_what_deltalake_writes_is_read_and_changed(spark, tmp_path):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 678999)
    price = decimal.Decimal("12345678901234567890.12")
    rows = [{"id": n, "part": f"a/{n % 2}", "at": moment, "price": price} for n in range(4)]
    deltalake.write_deltalake(tmp_path, pa.Table.from_pylist(rows), partition_by="part")
    name = f"delta.`{tmp_path}`"
    found = spark.table(name).where(f"at = '{moment}' AND price = {price}").orderBy("id")
    assert [row.asDict() for row in found.collect()] == rows
    spark.sql(f"DELETE FROM {name} WHERE id = 1")
    assert sorted(deltalake.DeltaTable(tmp_path).to_pandas().id) == [0, 2, 3]


def test_positions_are_right_after_row_groups_and_pages_are_skipped(spark, tmp_path):
    name = f"delta.`{tmp_path}`"
    spark.sql(f"""CREATE TABLE {name} USING delta TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id, id % 1000 AS v, string(id % 3) AS text FROM range(0, 1200000, 1, 1)""")
    spark.sql(f"DELETE FROM {name} WHERE id > 1100000 AND v = 7")
    spark.sql(f"UPDATE {name} SET text = 'new' WHERE id BETWEEN 1100006 AND 1100008")
    found = spark.sql(
        f"SELECT id FROM {name} WHERE v BETWEEN 6 AND 7 AND id > 1198000 OR text = 'new'"
    )
    assert sorted(row.id for row in found.collect()) == [1100006, 1100008, 1198006, 1199006]
    assert spark.table(name).count() == 1200000 - 100


def test_only_files_that_can_match_are_read_or_replaced(table):
    plan = table.sql("EXPLAIN ANALYZE SELECT v FROM {} WHERE id = 30").first()[0]
    assert re.search(r"files pruned\W+3", plan), plan
    table.sql("""MERGE INTO {} t USING (SELECT id FROM range(26, 30)) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET v = 1 WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)""")
    assert table.entry(1).read_text().count('"remove"') == 1
    assert table.value("sum(v)") == 4


def test_long_strings_are_not_pruned_by_their_cut_bounds(spark, tmp_path):
    text = "x" * 40 + "y"
    spark.createDataFrame([(text,)], "text STRING").write.format("delta").save(str(tmp_path / "t"))
    rows = spark.read.format("delta").load(str(tmp_path / "t"))
    assert (
        rows.where(F.col("text") == text).count()
        == rows.where(F.col("text") > text[:35]).count()
        == 1
    )


def test_a_source_of_random_rows_is_read_once(table):
    table.sql("""MERGE INTO {} t USING (SELECT id FROM range(200) WHERE rand() < 0.5) s
        ON t.id = s.id WHEN MATCHED AND rand() < 0.5 THEN UPDATE SET v = 1
        WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)""")
    assert table.value("count(*) - count(DISTINCT id)") == 0
    assert table.value("count_if(id < 100)") == 100


def test_a_cache_follows_another_process(table):
    cached = table.sql("SELECT * FROM {}").cache()
    assert cached.count() == 100
    deltalake.DeltaTable(table.folder).delete("id < 10")
    assert cached.count() == 90


def test_a_table_that_is_made_again_is_not_taken_for_the_old_one(table, spark):
    assert table.value("count(*)") == 100
    for path in table.files():
        path.unlink()
    table.append(spark.range(3))
    assert table.value("count(*)") == 3


def while_it_runs(table, statement, interfere):
    """Runs a statement, and calls `interfere` while its function `held` is being computed."""
    started, go = table.folder.with_name("started"), table.folder.with_name("go")

    def held(value):
        started.touch()
        while not go.exists():
            time.sleep(0.01)
        return value

    def other_writer():
        while not started.exists():
            time.sleep(0.01)
        try:
            interfere()
        finally:
            go.touch()

    table.spark.udf.register("held", held, "long")
    thread = threading.Thread(target=other_writer)
    thread.start()
    try:
        table.sql(statement)
    finally:
        started.touch()
        thread.join()


@pytest.mark.parametrize(
    ("other_id", "deletes", "conflict"),
    [(500, False, None), (90, True, None), (3, False, "ConcurrentAppend"), (4, True, "Concurrent")],
)
def test_an_update_conflicts_only_with_changes_to_what_it_read(table, other_id, deletes, conflict):
    from delta import exceptions

    def interfere():
        if deletes:
            deltalake.DeltaTable(table.folder).delete(f"id = {other_id}")
        else:
            row = pa.table({"id": [other_id], "v": pa.array([0], pa.int32())})
            deltalake.write_deltalake(table.folder, row, mode="append")

    update = "UPDATE {} SET v = held(id) + 1 WHERE id < 5"
    if conflict is None:
        while_it_runs(table, update, interfere)
        assert table.value("sum(v)") == 15
    else:
        files = table.files()
        kinds = tuple(
            getattr(exceptions, it) for it in exceptions.__all__ if it.startswith(conflict)
        )
        with pytest.raises(kinds):
            while_it_runs(table, update, interfere)
        assert table.value("sum(v)") == 0
        assert not [
            path for path in table.files() - files if re.match(r"part-\d+-\d{5}-", path.name)
        ]
    assert table.value("count(*)") == (99 if deletes else 101)


def test_racing_and_killed_writers_leave_a_serial_order(spark, tmp_path):
    def start(writer):
        command = [sys.executable, racer.__file__, str(tmp_path / "t"), str(writer), "20"]
        return subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    writers = [start(writer) for writer in range(8)]
    outputs = [""] * len(writers)
    for number, writer in enumerate(writers[:3]):
        outputs[number] = "".join(writer.stderr.readline() for _ in range(2 + number))
        writer.kill()
    for number, writer in enumerate(writers):
        with writer:
            outputs[number] += writer.stderr.read()
    assert [writer.returncode for writer in writers[3:]] == [0] * 5, outputs
    assert racer.check(spark.table(f"delta.`{tmp_path / 't'}`").collect(), outputs) > 20


@pytest.mark.parametrize("damage", ["missing", "empty", "cut short", "lost data"])
def test_damage_raises_with_its_cause_and_changes_nothing(table, spark, damage):
    for start in (100, 101):
        table.append(spark.range(start, start + 1).selectExpr("id", "0 AS v"))
    assert table.value("sum(id)") > 0
    entry = table.entry(1)
    if damage == "missing":
        entry.unlink()
    elif damage == "lost data":
        min(table.folder.glob("*.parquet")).unlink()
    else:
        entry.write_bytes(entry.read_bytes()[: 0 if damage == "empty" else -30])
    files = table.files()
    cause = "FILE_NOT_EXIST" if damage == "lost data" else "log of the Delta table"
    for statement in ("SELECT sum(id) FROM {}", "UPDATE {} SET v = 1", "OPTIMIZE {}"):
        with pytest.raises(Exception, match=cause):
            table.sql(statement).collect()
    assert table.files() == files


@pytest.mark.parametrize(("feature", "is_read"), [("rowTracking", True), ("someFeature", False)])
def test_a_feature_that_is_lacking_is_refused_by_name(table, spark, feature, is_read):
    protocol = {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "writerFeatures": ["domainMetadata", feature],
    }
    protocol["readerFeatures"] = [] if is_read else [feature]
    table.entry(1).write_text(json.dumps({"protocol": protocol}))
    files = table.files()
    statements = ["INSERT INTO {} VALUES (1, 1)", "DELETE FROM {}", "VACUUM {}", "OPTIMIZE {}"]
    for statement in statements if is_read else [*statements, "SELECT * FROM {}"]:
        with pytest.raises(Exception, match=f"does not implement.*{feature}"):
            table.sql(statement).collect()
    assert table.files() == files
    assert not is_read or table.value("count(*)") == 100


def test_vacuum_deletes_only_what_the_log_has_released(table, spark):
    (stranger := table.folder / "notes.parquet").write_text("not the table's")
    table.sql("DELETE FROM {} WHERE id < 30")
    table.sql("RESTORE {} VERSION AS OF 0")
    table.sql("DELETE FROM {} WHERE id < 25")
    files = table.files()
    table.sql("VACUUM {}")
    with pytest.raises(Exception, match="RETENTION_PERIOD_TOO_SHORT"):
        table.sql("VACUUM {} RETAIN 0 HOURS")
    check = "spark.databricks.delta.retentionDurationCheck.enabled"
    spark.conf.set(check, "false")
    listed = table.sql("VACUUM {} RETAIN 0 HOURS DRY RUN").count()
    assert table.files() == files
    table.sql("VACUUM {} RETAIN 0 HOURS")
    spark.conf.unset(check)
    assert len(files - table.files()) == listed == 2 and stranger.exists()
    assert table.value("sum(id)") == sum(range(25, 100))
    with pytest.raises(Exception, match="VACUUM"):
        table.sql("RESTORE {} VERSION AS OF 0")


@pytest.mark.parametrize("period", ["30 days", "INTERVAL 30 DAYS", "interval 1 week 23 days"])
def test_vacuum_keeps_files_for_a_period_however_spark_spelled_it(table, period):
    table.sql("DELETE FROM {} WHERE id < 25")
    released = re.compile(r'"deletionTimestamp":\d+')
    ten_days_ago = f'"deletionTimestamp":{int(time.time() - 10 * 86400) * 1000}'
    table.entry(1).write_text(released.sub(ten_days_ago, table.entry(1).read_text()))
    assert table.sql("VACUUM {} DRY RUN").count() == 1
    properties = f'"configuration":{json.dumps({"delta.deletedFileRetentionDuration": period})}'
    table.entry(0).write_text(table.entry(0).read_text().replace('"configuration":{}', properties))
    table.sql("VACUUM {}")
    assert table.value("count(*)") == 75
    assert table.sql("SELECT sum(id) FROM {} VERSION AS OF 0").first()[0] == 4950


@pytest.mark.parametrize("writer_version", [2, 5, 7])
@pytest.mark.parametrize("feature", ["columnMapping", "domainMetadata", "deletionVectors"])
def test_an_upgraded_protocol_can_be_read(table, writer_version, feature):
    table.sql(f"ALTER TABLE {{}} SET TBLPROPERTIES (delta.minWriterVersion = {writer_version})")
    table.sql(f"ALTER TABLE {{}} SET TBLPROPERTIES (delta.feature.{feature} = 'supported')")
    table.sql("DELETE FROM {} WHERE id = 3")
    assert table.value("count(*)") == 99


def test_a_time_finds_the_version_that_was_then_the_latest(table):
    table.sql("DELETE FROM {} WHERE id > 9")
    table.sql("TRUNCATE TABLE {}")
    history = table.sql("DESCRIBE HISTORY {}").selectExpr("string(timestamp)").collect()
    counts = [table.sql(f"SELECT * FROM {{}} TIMESTAMP AS OF '{at}'").count() for (at,) in history]
    assert counts == [0, 10, 100]


def test_optimize_joins_files_and_keeps_the_rows(table):
    rows = table.rows()
    metrics = table.sql("OPTIMIZE {} ZORDER BY (v)").first().metrics
    assert (metrics.numFilesAdded, metrics.numFilesRemoved) == (1, 4)
    assert table.sql("DESCRIBE DETAIL {}").first().numFiles == 1
    assert table.rows() == rows


def test_only_a_whole_delta_table_can_be_edited(table, spark):
    table.sql("CREATE OR REPLACE TEMP VIEW some AS SELECT * FROM {} WHERE id < 5")
    with pytest.raises(Exception, match="not the whole of one table"):
        spark.sql("DELETE FROM some")
    spark.range(3).write.parquet(str(table.folder.with_name("plain")))
    with pytest.raises(Exception, match="not a Delta table"):
        spark.sql(f"DELETE FROM parquet.`{table.folder.with_name('plain')}`")
    spark.table(table.name).createOrReplaceTempView("whole")
    spark.sql("DELETE FROM whole WHERE id IN (SELECT id + 1 FROM some)")
    assert table.value("count(*)") == 95
