"""Saves that race, are killed, or name one folder in two ways, and the frames that read them.

The files crate's own harness kills a writer at every step. These tests go through PySpark.
COMMIT_ROUNDS makes the racing tests longer.
"""

import contextlib
import json
import os
import random
import signal
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import FIRESTEEL, ROOT, output_of
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

ROUNDS = int(os.environ.get("COMMIT_ROUNDS", "40"))
PARTITIONS = 300


@pytest.fixture
def spark(start, tmp_path):
    session = SparkSession(start(sql_warehouse_dir=str(tmp_path / "warehouse")))
    yield session
    session.stop()


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def values(frame):
    return sorted(row[0] for row in frame.collect())


def test_appends_that_race_to_a_new_path_all_land_once(spark, tmp_path):
    writers = 4
    barrier = threading.Barrier(writers)

    def append(path, number):
        rows = spark.range(number, number + 1, 1, 1)
        barrier.wait()
        rows.write.mode("append").json(path)

    with ThreadPoolExecutor(writers) as pool:
        for turn in range(ROUNDS):
            # Making these folders takes long enough for the commits to overlap.
            path = str(tmp_path.joinpath(str(turn), *["d"] * 60))
            list(pool.map(append, [path] * writers, range(writers)))
            assert values(spark.read.json(path, "id long")) == list(range(writers))


def test_inserts_that_race_keep_the_partitions_and_the_files_in_step(spark):
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    spark.sql("CREATE TABLE raced (n INT, p INT) USING json PARTITIONED BY (p)")

    def insert(number):
        rows = spark.sql(f"SELECT {number} n, explode(array(-1, {number})) p")
        rows.write.insertInto("raced", overwrite=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(insert, range(ROUNDS)))
    assert values(spark.table("raced").where("p >= 0")) == list(range(ROUNDS))
    assert spark.table("raced").where("p = -1").count() == 1


SAVE = f"""if True:
    import sys
    from pyspark.sql import SparkSession
    spark, (path, mode) = SparkSession.builder.getOrCreate(), sys.argv[1:]
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    rows = spark.range(0, {PARTITIONS}, 1, 1).selectExpr("'new' value", "int(id) p")
    if mode == "insertInto":
        columns = "(value STRING, p INT) USING text PARTITIONED BY (p)"
        spark.sql(f"CREATE TABLE t {{columns}} LOCATION '{{path}}'")
        rows.write.insertInto("t")
    else:
        rows.write.mode(mode).partitionBy("p").text(path)
"""


APPENDS = """if True:
    import sys
    from pyspark.sql import SparkSession
    spark, (path, writer) = SparkSession.builder.getOrCreate(), sys.argv[1:]
    for number in range(1_000_000):
        rows = spark.range(0, 20, 1, 1).selectExpr(f"'{writer}-{number}' value", "id p")
        rows.write.mode("append").partitionBy("p").text(path)
        print(f"{writer}-{number}", flush=True)
"""


@pytest.mark.parametrize("seed", range(max(1, ROUNDS // 40)))
def test_drivers_that_race_until_they_are_killed_leave_whole_appends(spark, tmp_path, seed):
    put(program := tmp_path / "appends.py", APPENDS)
    table, rng, acknowledged = tmp_path / "table", random.Random(seed), set()

    def check():
        counts = dict(spark.read.text(str(table)).groupBy("value").count().collect())
        assert set(counts.values()) == {20} and acknowledged <= set(counts)

    with contextlib.ExitStack() as stack:
        drivers = []
        for writer in range(rng.randint(2, 3)):
            command = [sys.executable, program, table, str(writer)]
            driver = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
            drivers.append(stack.enter_context(driver))
            stack.callback(driver.kill)
        acknowledged.update(driver.stdout.readline().strip() for driver in drivers)
        for driver in drivers:
            check()
            time.sleep(rng.random() / 20)
            driver.kill()
            acknowledged.update(driver.stdout.read().split())
    check()


def kill_a_save_in_its_commit(tmp_path, mode):
    """Gives the table's folder, in which some partitions have their new file and some do not."""
    put(program := tmp_path / "save.py", SAVE)
    for attempt in range(10):
        table = tmp_path / f"table-{attempt}"
        folders = [table / f"p={number}" for number in range(PARTITIONS)]
        for folder in folders:
            put(folder / "old", "old\n")
        put(table / "_SUCCESS", "")

        def has_new(folder):
            return os.listdir(folder) != ["old"]

        with subprocess.Popen([sys.executable, program, table, mode], cwd=tmp_path) as driver:
            while driver.poll() is None and not has_new(folders[0]):
                pass
            driver.send_signal(signal.SIGKILL)
        if 0 < sum(map(has_new, folders)) < PARTITIONS:
            return table
    raise AssertionError("no kill fell inside the commit")


@pytest.mark.parametrize(
    ("mode", "reader"), [("append", "frame"), ("overwrite", "partition"), ("insertInto", "rdd")]
)
def test_a_killed_commit_is_finished_by_any_reader(spark, tmp_path, mode, reader):
    table = kill_a_save_in_its_commit(tmp_path, mode)
    assert not (table / "_SUCCESS").exists()

    each = ["new"] if mode == "overwrite" else ["new", "old"]
    if reader == "partition":
        assert values(spark.read.text(str(table / "p=99"))) == each
    if reader == "rdd":
        lines = spark.sparkContext.textFile(f"{table}/p=*").collect()
        assert sorted(lines) == sorted(each * PARTITIONS)
    assert values(spark.read.text(str(table))) == sorted(each * PARTITIONS)
    assert [name for name in os.listdir(table) if "=" not in name] == ["_SUCCESS"]


def test_a_commit_that_cannot_be_finished_is_taken_back(spark, tmp_path):
    table = tmp_path / "table"
    rows = spark.range(3).selectExpr("id", "id p").write.partitionBy("p").mode("append")
    spark.range(1).selectExpr("id", "id p").write.partitionBy("p").json(str(table))
    put(table / "p=2", "")
    before = sorted(path for path in table.rglob("*") if path.is_file())
    with pytest.raises(Exception, match="p=2"):
        rows.json(str(table))
    assert sorted(path for path in table.rglob("*") if path.is_file()) == before


@pytest.mark.parametrize("mode", [0o700, 0o2750])
def test_an_overwrite_keeps_the_mode_and_the_group(spark, tmp_path, mode):
    (table := tmp_path / "table").mkdir()
    group = 12345 if os.geteuid() == 0 else os.getgroups()[-1]
    os.chown(table, -1, group)
    table.chmod(mode)
    spark.range(2).write.mode("overwrite").json(str(table))
    assert (stat.S_IMODE(table.stat().st_mode), table.stat().st_gid) == (mode, group)
    if mode & stat.S_ISGID:
        assert {file.stat().st_gid for file in table.iterdir()} == {group}


@pytest.mark.parametrize("spelling", ["{0}/link", "{0}/x/../warehouse/t", "file://{0}/link/."])
def test_overwriting_a_managed_table_through_another_name_keeps_the_rows(spark, tmp_path, spelling):
    spark.range(1).write.saveAsTable("t")
    (tmp_path / "link").symlink_to(tmp_path / "warehouse/t")
    (tmp_path / "x").mkdir()
    spark.range(5, 7).write.saveAsTable("t", mode="overwrite", path=spelling.format(tmp_path))
    assert values(spark.table("t")) == [5, 6]


def test_an_overwrite_spares_a_folder_that_was_never_the_tables(spark, tmp_path):
    spark.range(1).write.saveAsTable("t", path=str(tmp_path / "external"))
    put(other := tmp_path / "warehouse/t/notes.txt", "unrelated")
    with pytest.raises(Exception, match="LOCATION_ALREADY_EXISTS"):
        spark.range(2).write.saveAsTable("t", mode="overwrite")
    assert other.exists()


@pytest.mark.parametrize("spelling", ["x/../c", "link"])
def test_a_cache_sees_a_write_by_any_name(spark, tmp_path, spelling):
    spark.range(1).write.parquet(str(tmp_path / "c"))
    (tmp_path / "x").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "c")
    cached = spark.read.parquet(f"{tmp_path}/{spelling}").cache()
    assert values(cached) == [0]
    spark.range(1, 2).write.mode("append").parquet(str(tmp_path / "c"))
    assert values(cached) == [0, 1]


def test_an_unknown_default_file_system_is_refused_by_name(start, tmp_path):
    context = start(hadoop_fs_defaultFS="viewfs://cluster")
    with pytest.raises(Exception, match=r"fs\.defaultFS, which is viewfs://cluster"):
        context.range(1).saveAsTextFile(str(tmp_path / "out"))
    assert not (tmp_path / "out").exists()
    context.range(1).saveAsTextFile(f"file://{tmp_path}/out")
    assert context.textFile(f"file://{tmp_path}/out").collect() == ["0"]


def keep_times(path, change):
    """Makes a change as `tar` and `rsync` would."""
    before = path.stat()
    change()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_change_that_keeps_the_modification_time_is_seen(spark, tmp_path):
    for name, number in [("a", 1), ("b", 2)]:
        spark.range(number, number + 1, 1, 1).write.parquet(
            str(tmp_path / name), compression="none"
        )
    (one,), (two,) = (list((tmp_path / name).glob("part-*")) for name in "ab")
    assert one.stat().st_size == two.stat().st_size
    os.utime(one.parent, (1e9, 1e9))

    def read():
        return spark.read.parquet(str(one.parent))

    assert values(read().where("id = 1")) == [1]
    keep_times(one, lambda: one.write_bytes(two.read_bytes()))
    assert values(read().where("id = 2")) == [2]
    keep_times(one.parent, lambda: two.rename(one.parent / "more.parquet"))
    assert values(read()) == [2, 2]


def test_a_frame_keeps_its_files_until_it_is_refreshed(spark, tmp_path):
    for name in ("k=1/a", "k=2/a"):
        put(tmp_path / "t" / name, "old\n")
    frame = spark.read.text(str(tmp_path / "t"))
    frame.createOrReplaceTempView("kept")
    put(tmp_path / "t/k=2/b", "new\n")
    assert values(spark.table("kept")) == ["old", "old"]
    spark.sql("REFRESH TABLE kept")
    assert values(spark.table("kept")) == ["new", "old", "old"]

    cached = spark.read.text(str(tmp_path / "t")).cache()
    assert cached.count() == 3
    put(tmp_path / "t/k=3/a", "newer\n")
    spark.catalog.refreshByPath(f"file://{tmp_path}/t/k=3")
    assert values(cached.where(F.col("k") == 3)) == ["newer"]


def test_a_frame_whose_files_were_rewritten_raises(spark, tmp_path):
    for name in "ab":
        put(tmp_path / "t" / name, "old\n")
    frame = spark.read.text(str(tmp_path / "t"))
    assert frame.count() == 2
    for name in "abc":
        put(tmp_path / "t" / name, "newer\n")
    with pytest.raises(Exception, match="has changed since it was listed"):
        frame.collect()


def test_generated_folder_trees_read_as_in_spark(tmp_path):
    kit = ROOT / "tests/sql/differential"
    recorded = [json.loads(line) for line in (kit / "folder_trees.jsonl").read_text().splitlines()]
    questions, answers = tmp_path / "questions", tmp_path / "answers"
    questions.write_text(json.dumps([case for case, _ in recorded]))
    output_of(FIRESTEEL, "submit", kit / "folder_trees_answer.py", questions, answers)
    for (case, expected), ours in zip(recorded, json.loads(answers.read_text()), strict=True):
        # Spark gives some of its errors no class.
        assert ours == expected or (expected == "ERROR" and isinstance(ours, str)), case
