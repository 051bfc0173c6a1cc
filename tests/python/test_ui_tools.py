"""The UI without a browser: Spark's API, access, event logs, progress and messages."""

import json
import shutil
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from operator import add
from pathlib import Path
from urllib.parse import quote

import pexpect
import pytest
from jupyter_client.manager import start_new_kernel
from pyspark.sql import SparkSession
from pyspark.sql.functions import udf
from ui_kit import eventually, fetch, history, live_page, read

FIXTURES = Path(__file__).with_name("fixtures")
SLOW = "SparkContext('local[2]').range(12, numSlices=12).foreach(lambda _: time.sleep(0.3))"
IMPORTS = "import os, time; from pyspark import SparkContext; "


def differences(ours, sparks, path):
    """`sparks` has the names and types of a reply of Spark 4.3."""
    if isinstance(ours, dict) and isinstance(sparks, dict):
        for name, value in ours.items():
            yield from differences(value, sparks.get(name), f"{path}.{name}")
    elif isinstance(ours, list) and isinstance(sparks, list):
        for value in ours if sparks else []:
            yield from differences(value, sparks[0], path)
    elif sparks != {bool: "flag", str: "text", int: "number", float: "number"}.get(type(ours), ""):
        yield path


def test_the_api_has_sparks_names_and_types(start):
    sc = start("local-cluster[2,1,1024]")
    kept = sc.range(100, numSlices=4).map(lambda n: (n % 3, n)).cache()
    kept.reduceByKey(add).collect()
    base, replies = f"{sc.uiWebUrl}/api/v1/applications", {}
    first = min(stage["stageId"] for stage in read(f"{base}/{sc.applicationId}/stages"))
    for route, shape in json.loads((FIXTURES / "spark_api.json").read_text()).items():
        path = route.replace("ID", str(kept.id())).replace("/0/0", f"/{first}/0")
        replies[route] = read(
            base if route == "applications" else f"{base}/{sc.applicationId}/{path}"
        )
        assert replies[route] and not set(differences(replies[route], shape, route))
    reducers, mappers = replies["stages"]
    assert reducers["shuffleReadBytes"] == mappers["shuffleWriteBytes"] > 0
    assert replies["jobs"][0]["numCompletedTasks"] == 8
    assert replies["storage/rdd/ID"]["numCachedPartitions"] == 4
    assert "\nfiresteel_executors{" in fetch(f"{sc.uiWebUrl}/metrics/prometheus")[1]


def test_on_loopback_it_answers_only_to_its_own_name_and_pages(start):
    url = start().uiWebUrl
    assert fetch(url)[0] == 200
    assert fetch(url, Host="elsewhere.test")[0] == 403
    assert fetch(f"{url}/data/live/jobs", Sec_Fetch_Site="cross-site")[0] == 403
    assert fetch(f"{url}/data/live/jobs/0/cancel", "POST")[0] == 403


def test_a_busy_port_moves_it_on_and_old_jobs_are_forgotten(start):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        sc = start(ui_port=port, ui_retainedJobs=3)
        assert port < int(sc.uiWebUrl.rpartition(":")[2]) <= port + 16
    for _ in range(10):
        sc.range(1).count()
    assert sc.statusTracker().getJobIdsForGroup() == [9, 8, 7]


def test_the_history_shows_a_killed_driver(run, tmp_path):
    flags = [
        "--conf",
        "spark.eventLog.enabled=true",
        "--conf",
        f"spark.eventLog.dir={tmp_path}/logs",
    ]
    kill = "lambda _: time.sleep(1) or os.kill(driver, 9)"
    run(
        f"{IMPORTS}sc, driver = SparkContext('local[1]'), os.getpid(); "
        f"sc.range(1).count(); sc.range(1).foreach({kill})",
        *flags,
        status=-9,
    )
    with history(tmp_path / "logs") as url:
        [application] = read(f"{url}/api/v1/applications")
        jobs = read(f"{url}/api/v1/applications/{application['id']}/jobs")
    assert jobs[0]["numKilledTasks"] == 0
    assert not application["attempts"][0]["completed"]
    assert [job["status"] for job in jobs] == ["UNKNOWN", "SUCCEEDED"]


def test_a_write_that_fails_in_its_commit_or_before_its_first_job_has_failed(start, tmp_path):
    def make_the_target(number):
        (tmp_path / "taken").mkdir(exist_ok=True)
        return number

    sc = start()
    rows = SparkSession(sc).range(1).select(udf(make_the_target, "long")("id").alias("n"))
    for _ in range(2):
        with pytest.raises(Exception, match="exists"):
            rows.write.parquet(str(tmp_path / "taken"))
    in_commit, at_once = (live_page(sc, f"sql/{query}") for query in (0, 1))
    assert [job["status"] for job in in_commit["jobs"]["rows"]] == ["succeeded"]
    assert at_once["jobs"]["rows"] == []
    for shown in (in_commit, at_once):
        assert shown["query"]["status"] == "failed" and "exists" in shown["error"]


def test_a_query_whose_driver_is_killed_keeps_its_plan_and_does_not_grow_the_log(run, tmp_path):
    program = """
        import glob, os, threading, time
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.master("local[1]").getOrCreate()
        endless = spark.range(10**15, numPartitions=1).where("id < 0 OR hash(id) = 0")
        threading.Thread(target=endless.write.parquet, args=["out"]).start()
        [log] = glob.glob("logs/*")
        while not all(event in open(log).read() for event in ["QueryPlanned", "TaskStarted"]):
            time.sleep(0.05)
        size = os.path.getsize(log)
        time.sleep(1)
        print(os.path.getsize(log) - size, flush=True)
        os.kill(os.getpid(), 9)
    """
    flags = ["--conf=spark.eventLog.enabled=true", "--conf=spark.eventLog.dir=logs"]
    assert run(program, *flags, status=-9).stdout == "0\n"
    with history(tmp_path / "logs") as url:
        [application] = read(f"{url}/data/applications")["applications"]
        shown = read(f"{url}/data/{application['id']}/sql/0")["page"]
    assert shown["query"]["status"] == "unknown"
    assert shown["plan"][0]["label"].startswith("Write")


def test_a_log_of_version_2_has_each_querys_status_and_plan(tmp_path):
    shutil.copy(FIXTURES / "event_log_v2.jsonl", tmp_path / "app.jsonl")
    with history(tmp_path) as url:
        listed = read(f"{url}/data/app/sql")
        write = read(f"{url}/data/app/sql/0")["page"]["plan"][0]
    assert listed["application"]["damagedLines"] == 0
    statuses = [query["status"] for query in listed["page"]["queries"]["rows"]]
    assert statuses == ["failed", "succeeded", "succeeded"]
    assert (write["label"].split()[0], write["site"]["line"], write["rows"]) == ("Write", 4, 100)


def test_the_history_shows_a_running_applications_tasks_as_running(start, tmp_path):
    sc = start(eventLog_enabled=True, eventLog_dir=tmp_path)
    with history(tmp_path) as url, ThreadPoolExecutor() as threads:
        base = f"{url}/api/v1/applications/{sc.applicationId}"
        threads.submit(sc.range(2, numSlices=2).foreach, lambda _: time.sleep(600))
        try:
            eventually(lambda: [job["numActiveTasks"] for job in read(f"{base}/jobs")] == [2])
            [stage] = read(f"{base}/stages")
            tasks = read(f"{base}/stages/{stage['stageId']}/0/taskList")
            assert [task["status"] for task in tasks] == ["RUNNING"] * 2
            assert read(f"{url}/data/applications")["applications"][0]["running"]
        finally:
            sc.cancelAllJobs()


def test_a_log_opens_whatever_its_name_and_without_its_damaged_lines(tmp_path):
    lines = (FIXTURES / "event_log_v1.jsonl").read_text().splitlines(keepends=True)
    damaged = next(at for at, line in enumerate(lines) if "TaskEnded" in line)
    lines[damaged] = lines[damaged][:20] + "\0\n"
    names = ["nightly run", "v1.2.3", "100% é"]
    for name in names:
        (tmp_path / f"{name}.jsonl").write_text("".join(lines))
    with history(tmp_path) as url:
        assert {it["id"] for it in read(f"{url}/data/applications")["applications"]} == set(names)
        for name in names:
            jobs = read(f"{url}/data/{quote(name)}/jobs")
            assert jobs["application"]["damagedLines"] == 1
            assert jobs["page"]["jobs"]["total"] == "".join(lines).count('"JobStarted"')


def test_each_record_that_a_stage_reads_is_counted_once(sc, tmp_path):
    def records_read(action):
        action()
        return live_page(sc, "stages")["stages"]["rows"][0]["records"]

    (tmp_path / "lines").write_text("line\n" * 700)
    lines = sc.textFile(str(tmp_path / "lines"), 3)
    evens = sc.range(500, numSlices=4).filter(lambda n: n % 2 == 0)
    assert records_read(lines.count) == 700
    assert records_read(sc.parallelize(list("abcde"), 2).count) == 5
    assert records_read(evens.coalesce(1).count) == 500
    assert records_read(evens.repartition(3).count) == 250
    assert [records_read(evens.cache().count) for _ in range(2)] == [500, 250]


def test_a_log_of_version_1_opens_whole_or_cut_and_a_newer_one_is_refused(tmp_path):
    text = shutil.copy(FIXTURES / "event_log_v1.jsonl", tmp_path / "whole.jsonl").read_text()
    (tmp_path / "cut.jsonl").write_text(text[:-9])
    (tmp_path / "newer.jsonl").write_text(text.replace('"version":1', '"version":3', 1))
    with history(tmp_path) as url:
        for name in ("whole", "cut"):
            jobs = read(f"{url}/api/v1/applications/{name}/jobs")
            assert len(jobs) == text.count('"JobStarted"') > 5
            assert {job["status"] for job in jobs} == {"SUCCEEDED", "FAILED"}
            assert read(f"{url}/data/{name}/sql")["page"]["queries"]["total"] == 2
        assert "format version 3" in fetch(f"{url}/data/newer/jobs")[1]


def test_only_a_terminal_gets_a_progress_bar(run):
    terminal = pexpect.spawn(sys.executable, ["-c", IMPORTS + SLOW], timeout=60)
    terminal.expect(r"\[=+ *\] stage \d+: \d+/12 tasks, about")
    terminal.expect(pexpect.EOF)
    assert run(IMPORTS + SLOW).stderr == ""


def test_a_notebook_gets_a_live_bar(monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    (manager, client), shown = start_new_kernel(), []
    try:
        client.execute_interactive(IMPORTS + SLOW, output_hook=shown.append, timeout=60)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
    bars = [it["msg_type"] for it in shown if "<progress" in str(it["content"].get("data"))]
    assert bars[:2] == ["display_data", "update_display_data"]


@pytest.mark.parametrize("level, lines", [("info", 1), ("ERROR", 0)])
def test_the_log_level_is_honoured(run, level, lines):
    done = run(f"{IMPORTS}sc = SparkContext(); sc.setLogLevel({level!r}); sc.range(1).count()")
    assert done.stderr.count("job 0, `count` at") == len(done.stderr.splitlines()) == lines
