import re
import time

import pytest
from delta_race import check_racing_writers
from kit import HERE, TRIAL, local_storage_answer, script

LINES = 300_000


@pytest.fixture(scope="module")
def place(hosts, hadoop, state):
    """With 30 blocks in `/spread`, two copies of each, and 12 in `/lopsided`, all on h3."""
    for host in hosts.names:
        (state / f"from-{host}").write_text(("x" * 99 + "\n") * (LINES // 3))
    hadoop("dfs", "-mkdir", "/spread")
    for host in hosts.names:
        hadoop("dfs", "-put", state / f"from-{host}", "/spread", host=host)
    (state / "lopsided").write_text(("x" * 99 + "\n") * 125_000)
    hadoop("dfs", "-Ddfs.replication=1", "-put", state / "lopsided", "/", host="h3")
    return hosts.place.having(HADOOP_CONF_DIR=state / "hadoop/conf")


def test_tasks_go_to_their_blocks_and_then_to_their_cache(place):
    first, second = place.answer(TRIAL, "locality", "hdfs://h1:8020/spread", 0.05)
    print(first, second)
    assert first["lines"] == second["lines"] == LINES
    assert sum(first["levels"].values()) == 30 and first["levels"]["NodeLocal"] >= 27
    assert second["levels"] == {"ProcessLocal": 30}


def test_python_and_sql_tasks_go_to_their_blocks_too(place, tmp_path):
    (program := tmp_path / "where.py").write_text("""if True:
        import json, socket
        from pyspark.sql import SparkSession
        spark = SparkSession.builder.getOrCreate()
        where = lambda lines: [[socket.gethostname(), sum(1 for _ in lines)]]
        both = spark.sparkContext.textFile("/lopsided"), spark.read.text("/lopsided").rdd
        print(json.dumps([lines.mapPartitions(where).collect() for lines in both]))
    """)
    for tasks in place.having({"spark.locality.wait": "1min"}).answer(program):
        assert {host for host, _ in tasks} == {"h3"} and sum(n for _, n in tasks) == 125_000


def test_the_locality_wait_trades_locality_against_spread(place):
    patient, eager = (
        place.having({"spark.locality.wait": wait}).answer(TRIAL, "locality", "/lopsided", 0.2)[0]
        for wait in ("1min", "0")
    )
    print(patient, eager)
    assert patient == {"lines": 125_000, "levels": {"NodeLocal": 12}, "hosts": {"h3": 12}}
    assert len(eager["hosts"]) == 3 and eager["levels"]["NodeLocal"] <= 6


def test_a_task_that_cannot_be_on_its_blocks_host_is_in_its_rack(place, hadoop, state):
    hadoop("dfs", "-Ddfs.replication=1", "-put", state / "lopsided", "/on-h1", host="h1")
    (racks := state / "racks").write_text((state / "hadoop/conf/racks").read_text())
    settings = {"spark.master": "hosts://h2,h3", "spark.hadoop.net.topology.table.file.name": racks}
    first, _ = place.having(settings | {"spark.locality.wait": "1min"}).answer(
        TRIAL, "locality", "/on-h1", 0
    )
    assert (first["levels"], first["hosts"]) == ({"RackLocal": 12}, {"h2": 12})


def test_losing_a_data_node_loses_no_answer(place, state):
    with place.start(TRIAL, "locality", "/spread", 0.3) as run:
        run.until_it_says("under way")
        time.sleep(0.5)
        script("hadoop", "stop", state, "h2", "datanode")
        try:
            assert [each["lines"] for each in run.answer()] == [LINES, LINES]
            assert place.answer(TRIAL, "files", "/without-h2") == {
                "sum": 4999950000,
                "count": 100000,
            }
        finally:
            script("hadoop", "start", state, "h2", "datanode")


def test_every_kind_of_save_and_read_gives_the_local_answer(place, hadoop):
    assert (
        place.answer(HERE / "programs/storage.py", "hdfs://h1:8020/all") == local_storage_answer()
    )
    assert ".firesteel-staging" not in hadoop("dfs", "-ls", "-R", "/all")
    assert hadoop("dfs", "-text", "/all/sequence/part-00000").startswith("0\t")


def test_bad_paths_are_refused_with_the_cause(place, hadoop):
    def refusal(path, **variables):
        return place.having(**variables).refusal(TRIAL, "locality", path, 0)

    assert "hdfs://h1:8020/absent: this input path does not exist" in refusal("/absent")
    assert re.search("refused.*\nhint: check the NameNode", refusal("hdfs://h1:9/spread"))
    assert "names no NameNode" in refusal("hdfs:///spread", HADOOP_CONF_DIR=None)
    said = place.having(HADOOP_USER_NAME="guest").refusal(TRIAL, "files", "/forbidden")
    assert "Permission denied: user=guest" in said


def test_racing_and_killed_writers_leave_a_serial_delta_table(place):
    check_racing_writers(place, "hdfs://h1:8020/raced")


def test_tables_last_from_one_application_to_the_next(place):
    place = place.having({"spark.master": "local-cluster[2,1,512]"})
    days = [
        place.answer(HERE / "programs/tables.py", "hdfs://h1:8020/warehouse", day) for day in (1, 2)
    ]
    assert days == [[3, 2], [6, 4]]
