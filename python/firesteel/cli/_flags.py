"""spark-submit's flags, as the environment of the program that they are for."""

import argparse
import os
import re
import sys
from typing import Any

from firesteel import _native, conf
from firesteel._shipping import is_remote, local_path

_SETTINGS = {
    "--master": ("spark.master", "local[*], local-cluster[W,C,MiB], hosts://, k8s:// or yarn"),
    "--deploy-mode": ("spark.submit.deployMode", "client, or cluster to run the driver there too"),
    "--name": ("spark.app.name", "the application's name"),
    "--py-files": (
        "spark.submit.pyFiles",
        "a comma list of .py, .zip or .egg files to import from",
    ),
    "--files": ("spark.files", "a comma list of files for SparkFiles.get"),
    "--archives": ("spark.archives", "a comma list of archives to unpack there"),
    "--driver-memory": ("spark.driver.memory", "the memory of a local master or a driver, as 2g"),
    "--driver-cores": ("spark.driver.cores", "the cores of a driver in cluster mode"),
    "--executor-memory": ("spark.executor.memory", "the memory of each executor"),
    "--executor-cores": ("spark.executor.cores", "the cores of each executor on a cluster"),
    "--num-executors": ("spark.executor.instances", "how many executors to run on a cluster"),
    "--total-executor-cores": ("spark.cores.max", "the most cores to take on listed hosts"),
    "--queue": ("spark.yarn.queue", "the YARN queue"),
}
# These are for a JVM or for Kerberos.
_WITHOUT_EFFECT = (
    "--class --jars --packages --exclude-packages --repositories --driver-java-options "
    "--driver-library-path --driver-class-path --proxy-user --principal --keytab"
)
# A local master says how many cores and executors there are.
_FOR_CLUSTERS = "--driver-cores --executor-cores --num-executors --total-executor-cores --queue"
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
    add("--verbose", "-v", action="store_true", help="print the settings")
    add("--version", action=ShowVersion, nargs=0, help="print the version")
    add("--supervise", dest="--supervise", action="store_true", help=argparse.SUPPRESS)
    for flag in _WITHOUT_EFFECT.split():
        add(flag, dest=flag, help=argparse.SUPPRESS)
    # A Java option such as -Xmx1g is a value here, though it looks like a flag.
    parser._negative_number_matcher = re.compile(r"-[DXjae]|-\d")


def settings(options: argparse.Namespace, name: str, is_python: bool) -> dict[str, str]:
    """Also says which of them have no effect."""
    chosen = {"spark.app.name": name} | _settings(options)
    master, mode = chosen.get("spark.master", "local"), chosen.get("spark.submit.deployMode")
    if mode not in (None, "client", "cluster"):
        raise ValueError(f"--deploy-mode {mode}: it must be client or cluster")
    if master == "yarn" and getattr(options, "spark.archives"):
        chosen["spark.yarn.dist.archives"] = chosen.pop("spark.archives")
    idle = [flag for flag, value in vars(options).items() if flag.startswith("--") and value]
    if master.startswith("local"):
        idle += [flag for flag in _FOR_CLUSTERS.split() if getattr(options, _SETTINGS[flag][0])]
    idle += _native.Engine.unknown_keys(chosen)
    idle += [key for key in _FOR_PYTHON_ONLY if key in chosen and not is_python]
    if idle:
        print(f"firesteel: these have no effect here: {', '.join(idle)}", file=sys.stderr)
    if options.verbose:
        print(conf.SparkConf(False).setAll(chosen.items()).toDebugString(), file=sys.stderr)
    return chosen


def as_variables(settings: dict[str, str]) -> dict[str, str]:
    return {
        "FIRESTEEL_CONF": "\n".join(f"{key}={value}" for key, value in settings.items()),
        "FIRESTEEL_SUBMITTED": ",".join(_native.Engine.unknown_keys(settings)),
    }


def environment(options: argparse.Namespace, name: str, is_python: bool) -> dict[str, str]:
    return environment_for(settings(options, name, is_python))


def environment_for(settings: dict[str, str]) -> dict[str, str]:
    variables = {"PYTHONHASHSEED": "0", **os.environ}
    variables.pop("FIRESTEEL_MASTER", None)
    variables |= as_variables(settings)
    variables["FIRESTEEL_PYSPARK"] = "1"
    # The program may import these before it has a context.
    modules = filter(None, map(str.strip, settings.get("spark.submit.pyFiles", "").split(",")))
    paths = [local_path(module) for module in modules if not is_remote(module)]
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
