"""The fixtures `spark` and `sc`.

Every pytest run in the environment loads this, so it imports Firesteel only inside a fixture.
Its options carry Firesteel's name, since a project may well have a `--spark-master` of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from firesteel.context import SparkContext

_DEFAULTS = {
    "spark.master": "local[2]",
    "spark.app.name": "pytest",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("firesteel")
    master, setting = "the master of `spark` and `sc`", "a setting of `spark` and `sc`"
    group.addoption("--firesteel-master", metavar="MASTER", help=master)
    group.addoption(
        "--firesteel-conf", action="append", default=[], metavar="KEY=VALUE", help=setting
    )
    parser.addini("firesteel_master", master)
    parser.addini("firesteel_conf", f"on each line, {setting}", type="linelist")


@pytest.fixture(scope="session")
def firesteel_conf() -> dict[str, str]:
    """Override this to give `spark` and `sc` settings that are worked out in code."""
    return {}


@pytest.fixture(scope="session")
def sc(_firesteel_context: SparkContext) -> SparkContext:
    """A SparkContext that all tests share."""
    return _firesteel_context


@pytest.fixture(scope="session")
def spark(_firesteel_context: SparkContext, _firesteel_settings: dict[str, str]) -> SparkSession:
    """A SparkSession that all tests share."""
    from pyspark.sql import SparkSession

    session = SparkSession.builder.getOrCreate()
    # The context may be one that the tests started without these.
    for key, value in _firesteel_settings.items():
        if key.startswith("spark.sql."):
            session.conf.set(key, value)
    return session


# `spark` does not ask for `sc`, so that a project can override either with any scope.
@pytest.fixture(scope="session")
def _firesteel_context(
    _firesteel_settings: dict[str, str], tmp_path_factory: pytest.TempPathFactory
) -> Iterator[SparkContext]:
    import pyspark

    from firesteel.conf import SparkConf, defaults
    from firesteel.context import SparkContext

    if vars(pyspark).get("SparkContext", SparkContext) is not SparkContext:
        pytest.fail(
            "`import pyspark` gives Apache's own here, so the tests would not run on Firesteel\n"
            "hint: set FIRESTEEL_PYSPARK=1 in pytest's environment",
            pytrace=False,
        )
    if running := SparkContext._active_spark_context:
        yield running
        return
    warehouse = {"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark-warehouse"))}
    settings = _DEFAULTS | warehouse | defaults() | _firesteel_settings
    with SparkContext(conf=SparkConf().setAll(settings.items())) as context:
        yield context


@pytest.fixture(scope="session")
def _firesteel_settings(
    pytestconfig: pytest.Config, firesteel_conf: dict[str, str]
) -> dict[str, str]:
    ini, flag = pytestconfig.getini, pytestconfig.getoption
    in_the_file = _settings(ini("firesteel_conf"), ini("firesteel_master"))
    flags = _settings(flag("firesteel_conf"), flag("firesteel_master"))
    return {**in_the_file, **firesteel_conf, **flags}


def _settings(lines: list[str], master: str | None) -> dict[str, str]:
    settings = {}
    for line in lines:
        key, equals, value = line.partition("=")
        if not equals:
            pytest.fail(f"Firesteel's setting {line!r}: write it as KEY=VALUE", pytrace=False)
        settings[key.strip()] = value.strip()
    return settings | ({"spark.master": master} if master else {})
