"""Times Chromium as it opens the page of a stage of 100,000 tasks, sorted by their time."""

import shutil
import time

from playwright.sync_api import sync_playwright
from pyspark import SparkContext

with SparkContext("local[2]") as sc, sync_playwright() as playwright:
    sc.parallelize([], 100_000).count()
    [stage] = sc.statusTracker().getJobInfo(0).stageIds
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for _ in range(3):
        page, started = browser.new_page(), time.perf_counter()
        page.goto(f"{sc.uiWebUrl}/#/stages/{stage}/0?sort=time")
        page.locator("#tasks tbody tr").first.wait_for()
        page.get_by_text("100,000 of 100,000 done").wait_for()
        print(f"{time.perf_counter() - started:.2f} s")
