"""The UI in a real browser. With $SCREENSHOTS, each page is also saved in that folder."""

import inspect
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from operator import add

import pytest
from conftest import MASTERS, output_of
from playwright.sync_api import expect, sync_playwright
from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql.functions import udf
from ui_kit import commit_held_up, eventually, history

HOSTILE = "<script>window.ran = true</script>"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=20_000)


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "the UI's tests need Chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, errors = browser.new_page(viewport={"width": 1366, "height": 768}), []
        page.on("pageerror", lambda error: errors.append(error))
        page.set_default_timeout(20_000)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert errors == [] and page.evaluate("window.ran") is None


def see(page, name, *texts):
    for text in texts:
        expect(page.locator("body")).to_contain_text(text)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for scheme in ("dark", "light") if "SCREENSHOTS" in os.environ else ():
        page.emulate_media(color_scheme=scheme)
        page.evaluate("dispatchEvent(new Event('resize'))")
        page.wait_for_timeout(200)
        page.screenshot(path=f"{os.environ['SCREENSHOTS']}/{name}-{scheme}.png", full_page=True)


def tab(page, name):
    page.locator("nav").get_by_role("link", name=name).click()


def test_a_job_is_followed_through_every_page_and_into_the_history(start, page, tmp_path):
    def fail_once(pair):
        if TaskContext.get().partitionId() == 1 and TaskContext.get().attemptNumber() == 0:
            raise ValueError(HOSTILE)
        return pair

    def die_once(_):
        if not marker.exists():
            marker.touch()
            os.kill(executors[0], signal.SIGKILL)
            time.sleep(1)

    marker, logs = tmp_path / "died", tmp_path / "logs"
    (tmp_path / "words").write_text("".join(f"w{n % 997} w{n % 13}\n" for n in range(50_000)))
    sc = start(
        "local-cluster[2,1,1024]",
        app_name="Word counts",
        eventLog_enabled=True,
        eventLog_dir=logs,
        hadoop_fs_s3a_secret_key="hunter2hunter2",
    )
    page.goto(sc.uiWebUrl)
    see(page, "empty", "No job has run yet")

    words = sc.textFile(str(tmp_path / "words"), 8).flatMap(str.split).setName("words").cache()
    counts = words.map(lambda word: (word, 1)).reduceByKey(add, 6)
    sc.setJobDescription(HOSTILE)
    assert counts.map(fail_once).count() == 997
    sc.setJobDescription("Most common words")
    assert len(counts.sortBy(lambda pair: -pair[1], numPartitions=4).collect()) == 997
    sc.setJobDescription(None)
    page.get_by_role("link", name=HOSTILE).click()
    see(page, "job", "Job 0", "count at", "test_ui_pages.py")
    expect(page.locator(".dag .stage")).to_have_count(2)
    expect(page.locator(".dag .cached")).to_contain_text("words")
    expect(page.locator(".dag .shuffle")).to_contain_text("KiB")
    page.locator("#stages tr").filter(has_text="count at").get_by_role("link").click()
    see(page, "stage", "1 failed", f"ValueError: {HOSTILE}", "Median", "slot 0", "_LOCAL")
    page.locator("#tasks").get_by_role("link", name="Status").click()
    expect(page.locator("#tasks th").filter(has_text="Status")).not_to_have_text("Status")

    tab(page, "Storage")
    see(page, "storage", "MEMORY_ONLY", "8/8")
    page.get_by_role("link", name="words", exact=True).click()
    see(page, "cache", "8 of 8 partitions")

    executors = [int(output_of("pgrep", "-nP", str(os.getpid()), "-f", "executor"))]
    counts.foreach(die_once)
    tab(page, "Executors")
    see(page, "executors", "lost", "SIGKILL")
    tab(page, "Findings")
    see(page, "findings", "Work was redone after the loss of 1 executor")
    tab(page, "Stages")
    see(page, "stages", "(retry 1)")
    expect(page.locator("#stages .cancelled")).to_have_count(0)

    tab(page, "Jobs")
    with ThreadPoolExecutor() as threads:
        endless = threads.submit(sc.range(4, numSlices=4).foreach, lambda _: time.sleep(600))
        try:
            see(page, "jobs", "running", "skipped")
            page.get_by_role("button", name="Cancel").click()
            assert "in the UI" in str(endless.exception(30))
        finally:
            sc.cancelAllJobs()
    expect(page.locator("#jobs .cancelled")).to_have_count(1)

    spark, sales = SparkSession(sc), str(tmp_path / "sales")
    spark.range(10_000).selectExpr(
        "id % 5 AS day", "id % 7 AS shop", "id AS amount"
    ).write.partitionBy("day").parquet(sales)
    query = (
        f"SELECT shop, sum(amount) FROM parquet.`{sales}` JOIN range(3) ON shop = id\n"
        f"WHERE day = 2 GROUP BY shop -- {HOSTILE}"
    )
    assert len(spark.sql(query).collect()) == 3
    tab(page, "SQL")
    see(page, "queries", "collect at test_ui_pages.py")
    page.get_by_role("link", name="SELECT shop").click()
    see(page, "query", "partitions pruned: 4", "BroadcastHashJoin", "was broadcast", HOSTILE)

    tab(page, "Environment")
    see(page, "environment", "spark.hadoop.fs.s3a.secret.key", "(redacted)")
    assert "hunter2" not in page.content()

    spark.stop()
    with history(logs) as address:
        page.goto(address)
        see(page, "history", "ended")
        page.get_by_role("link", name="Word counts").click()
        page.get_by_role("link", name="Most common words").first.click()
        see(page, "replayed", "skipped")
        tab(page, "SQL")
        see(page, "replayed-queries", "SELECT shop")
    assert "hunter2" not in next(logs.iterdir()).read_text()


def last_line():
    """The place of the statement before this call, as a plan shows it."""
    return f"test_ui_pages.py:{inspect.stack()[1].lineno - 1}"


@pytest.mark.parametrize("master", MASTERS)
def test_a_running_query_shows_its_plan_with_moving_rows_and_keeps_it_when_cancelled(
    start, page, master
):
    def rows_of(operator):
        return int(operator.locator(".rows").inner_text().replace(",", "") or 0)

    sc = start(master)
    numbers = SparkSession(sc).range(10**15, numPartitions=2)
    multiples = numbers.where("id % 7 = 0")
    filter_line = last_line()
    with ThreadPoolExecutor() as threads:
        endless = threads.submit(multiples.selectExpr("max(id)").collect)
        try:
            page.goto(f"{sc.uiWebUrl}/#/sql/0")
            filtering = page.locator(".plan tr").filter(has_text="Filter")
            expect(filtering.locator(".site")).to_have_text(filter_line)
            eventually(lambda: rows_of(filtering) > 0)
            rows_at_first = rows_of(filtering)
            eventually(lambda: rows_of(filtering) > rows_at_first)
            expect(filtering.locator(".meter")).to_contain_text("s")
            see(page, "running-query", "running", "Range")
            page.get_by_role("button", name="Cancel").click()
            assert "in the UI" in str(endless.exception(30))
        finally:
            sc.cancelAllJobs()
    expect(page.locator("h1 .status")).to_have_text("cancelled")
    assert rows_of(filtering) > rows_at_first


def test_a_slow_write_points_at_the_write_and_the_users_line(start, page, tmp_path):
    def when_told(number):
        (tmp_path / "started").touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return number

    def save():
        rows.write.mode("append").parquet(str(target))
        return last_line()

    sc, target = start(), tmp_path / "table"
    target.mkdir()
    rows = (
        SparkSession(sc).range(1, numPartitions=1).select(udf(when_told, "long")("id").alias("n"))
    )
    with ThreadPoolExecutor() as threads:
        saving = threads.submit(save)
        eventually((tmp_path / "started").exists)
        with commit_held_up(target):
            (tmp_path / "go").touch()
            page.goto(f"{sc.uiWebUrl}/#/findings")
            page.get_by_role("link", name="spends most of its time writing").click()
            expect(page.locator("h1 .status")).to_have_text("running")
            expect(page.locator(".plan tbody tr").first).to_have_class("bottleneck")
        write_line = saving.result()
    expect(page.locator("h1 .status")).to_have_text("succeeded")
    see(page, "slow-write", f"Most of the time is in Write at {write_line}")


def test_a_long_loop_that_has_not_run_is_drawn_small_in_a_notebook(start, page):
    ranks = start().parallelize([(1, 1)], 2).setName(HOSTILE)
    for _ in range(1000):
        ranks = ranks.map(lambda pair: pair).reduceByKey(add)
    page.set_content(ranks.dag()._repr_html_())
    picture = page.frame_locator("iframe").locator(".dag")
    expect(picture).to_contain_text("reduceByKey")
    assert picture.locator(".operator").count() < 20
    see(page, "loop")


def test_another_sites_page_can_neither_read_nor_cancel(start, page, tmp_path):
    sc = start()
    with history(tmp_path) as other_site, ThreadPoolExecutor() as threads:
        job = threads.submit(sc.range(1, numSlices=1).foreach, lambda _: time.sleep(3))
        page.route("**/attack", lambda route: route.fulfill(body="<p>", content_type="text/html"))
        page.goto(f"{other_site}/attack")
        attempts = """url => Promise.allSettled([
            fetch(`${url}/data/live/jobs`),
            fetch(`${url}/data/live/jobs/0/cancel`, {method: "POST", headers: {"X-Firesteel": 1}}),
            fetch(`${url}/data/live/jobs/0/cancel`, {method: "POST", mode: "no-cors"}),
        ]).then(all => all.map(it => Boolean(it.value?.ok)))"""
        assert page.evaluate(attempts, sc.uiWebUrl) == [False, False, False]
        assert job.exception() is None


def test_back_and_reload_keep_the_scroll_position(start, page):
    def wait_until_scrolled_to(position):
        eventually(lambda: page.evaluate("scrollY") == position)

    sc = start()
    for _ in range(50):
        sc.range(1).count()
    page.goto(sc.uiWebUrl)
    last_job = page.locator("#jobs a.clamped").last
    last_job.scroll_into_view_if_needed()
    position = page.evaluate("scrollY")
    assert position > 500
    last_job.click()
    see(page, "scrolled", "Job 0")
    wait_until_scrolled_to(0)
    page.go_back()
    wait_until_scrolled_to(position)
    page.reload()
    wait_until_scrolled_to(position)


def test_on_a_narrow_screen_the_tabs_stay_in_one_row_and_pages_fit(start, page):
    sc = start()
    sc.range(8, numSlices=4).count()
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(sc.uiWebUrl)
    tab(page, "Stages")
    page.locator("#stages a.clamped").click()
    see(page, "narrow", "Timeline", "Records read")
    assert len({link.bounding_box()["y"] for link in page.locator("nav a").all()}) == 1
    tab(page, "Findings")
    see(page, "narrow-findings", "Looked for")
