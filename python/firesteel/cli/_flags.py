"""spark-submit's flags, as the environment of the program that they are for."""

import argparse
import os
import re
import sys
from typing import Any

from firesteel import _native, conf

_SETTINGS = {
    "--master": ("spark.master", "local[N], local[*], local[N,F] or local-cluster[W,C,MiB]"),
    "--name": ("spark.app.name", "the application's name"),
    "--py-files": (
        "spark.submit.pyFiles",
        "a comma list of .py, .zip or .egg files to import from",
    ),
    "--files": ("spark.files", "a comma list of files for SparkFiles.get"),
    "--archives": ("spark.archives", "a comma list of archives to unpack there"),
    "--driver-memory": ("spark.driver.memory", "the memory of a local master, such as 2g"),
    "--executor-memory": ("spark.executor.memory", "the memory of each executor"),
}
# The master says how many cores and executors there are, and the rest is for a JVM or for YARN.
_WITHOUT_EFFECT = (
    "--driver-cores --executor-cores --num-executors --total-executor-cores --class --jars "
    "--packages --exclude-packages --repositories --driver-java-options --driver-library-path "
    "--driver-class-path --proxy-user --queue --principal --keytab"
)
_FOR_PYTHON_ONLY = ("spark.submit.pyFiles", "spark.files", "spark.archives")


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version

        print(f"firesteel {version('firesteel')}")
        parser.exit()


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for flag, (key, meaning) in _SETTINGS.items():
        add(flag, dest=key, metavar="VALUE", help=meaning)
    add("--conf", "-c", action="append", default=[], metavar="KEY=VALUE", help="any setting")
    add("--properties-file", metavar="FILE", help="settings to read instead of spark-defaults.conf")
    add("--load-spark-defaults", action="store_true", help="read spark-defaults.conf as well")
    add("--deploy-mode", choices=["client"], help="the driver runs here")
    add("--verbose", "-v", action="store_true", help="print the settings")
    add("--version", action=ShowVersion, nargs=0, help="print the version")
    add("--supervise", dest="--supervise", action="store_true", help=argparse.SUPPRESS)
    for flag in _WITHOUT_EFFECT.split():
        add(flag, dest=flag, help=argparse.SUPPRESS)
    # A Java option such as -Xmx1g is a value here, though it looks like a flag.
    parser._negative_number_matcher = re.compile(r"-[DXjae]|-\d")


def environment(options: argparse.Namespace, name: str, is_python: bool) -> dict[str, str]:
    settings = {"spark.app.name": name} | _settings(options)
    idle_keys = _native.Engine.unknown_keys(settings)
    idle = [flag for flag, value in vars(options).items() if flag.startswith("--") and value]
    idle += idle_keys + [key for key in _FOR_PYTHON_ONLY if key in settings and not is_python]
    if idle:
        print(f"firesteel: these have no effect here: {', '.join(idle)}", file=sys.stderr)
    if options.verbose:
        print(conf.SparkConf(False).setAll(settings.items()).toDebugString(), file=sys.stderr)

    variables = {"PYTHONHASHSEED": "0", **os.environ}
    variables.pop("FIRESTEEL_MASTER", None)
    variables["FIRESTEEL_CONF"] = "\n".join(f"{key}={value}" for key, value in settings.items())
    variables["FIRESTEEL_SUBMITTED"] = ",".join(idle_keys)
    variables["FIRESTEEL_PYSPARK"] = "1"
    # The program may import these before it has a context.
    modules = filter(None, map(str.strip, settings.get("spark.submit.pyFiles", "").split(",")))
    paths = [os.path.abspath(module.removeprefix("file://")) for module in modules]
    entries = [os.path.dirname(path) if path.endswith(".py") else path for path in paths]
    if entries:
        variables["PYTHONPATH"] = os.pathsep.join(
            filter(None, [*entries, variables.get("PYTHONPATH")])
        )
    return variables


def _settings(options: argparse.Namespace) -> dict[str, str]:
    wants_defaults = options.load_spark_defaults or not options.properties_file
    settings = conf.spark_defaults() if wants_defaults else {}
    if options.properties_file:
        settings |= conf.read_properties(options.properties_file)
    settings |= conf.from_environment()
    for setting in options.conf:
        key, equals, value = setting.partition("=")
        if not equals:
            raise ValueError(f"--conf {setting}: write it as KEY=VALUE")
        settings[key.strip()] = value
    settings |= {key: value for key, _ in _SETTINGS.values() if (value := getattr(options, key))}
    for key, value in settings.items():
        if "\n" in key + value:
            raise ValueError(
                f"{key.strip()}: a setting cannot hold a line break; set it in the program"
            )
    return settings
