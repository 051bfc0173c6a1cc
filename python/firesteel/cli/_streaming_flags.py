"""Hadoop Streaming's flags and properties, as a description of one job."""

import argparse
import re
import shlex
import sys
from dataclasses import dataclass
from typing import Any

_FLAGS = {
    "-input": "files, folders or globs to read; may be repeated",
    "-output": "the folder to write, which must not exist",
    "-mapper": "a command that turns lines into lines of key, tab and value",
    "-reducer": "a command that reads those, sorted by key; NONE saves them unsorted",
    "-combiner": "a reducer to run on each mapper's output",
    "-numReduceTasks": "the number of reducers and of output files; 1 by default",
    "-partitioner": "KeyFieldBasedPartitioner, to choose a reducer by part of the key",
    "-file": "files to put in each command's working folder",
    "-files": "the same as a comma list, each with an optional #name",
    "-archives": "a comma list of archives to unpack there",
    "-cmdenv": "NAME=VALUE for each command's environment",
    "-D": "KEY=VALUE, one of Hadoop's properties",
    "-inputformat": "TextInputFormat",
    "-outputformat": "TextOutputFormat",
}
_REFUSED = (
    "-inputreader -io -libjars -conf -fs -jt -mapdebug -reducedebug -cacheFile -cacheArchive "
    "-lazyOutput -background"
)
_OLD_NAMES = {
    "mapred.reduce.tasks": "mapreduce.job.reduces",
    "mapred.map.tasks": "mapreduce.job.maps",
    "mapred.job.name": "mapreduce.job.name",
    "map.output.key.field.separator": "mapreduce.map.output.key.field.separator",
    "mapred.text.key.partitioner.options": "mapreduce.partition.keypartitioner.options",
    "mapred.text.key.comparator.options": "mapreduce.partition.keycomparator.options",
    "mapred.output.key.comparator.class": "mapreduce.job.output.key.comparator.class",
    "mapred.textoutputformat.separator": "mapreduce.output.textoutputformat.separator",
    "mapred.output.compress": "mapreduce.output.fileoutputformat.compress",
    "mapred.output.compression.codec": "mapreduce.output.fileoutputformat.compress.codec",
}
# Of the properties that are not read here, these would change the answer.
_UNSUPPORTED = re.compile(r"stream\.|textinputformat\.|mapred(uce)?\..*\.class$")
_HADOOPS = re.compile(r"(mapred|mapreduce|yarn|dfs|fs|io)\.")


class _Collect(argparse.Action):
    def __call__(self, _: Any, options: Any, values: Any, flag: str | None = None) -> None:
        flag = self.option_strings[0]
        options.hadoop = [*options.hadoop, *(f"{flag}={value}" for value in values or [""])]


def add_to(parser: argparse.ArgumentParser) -> None:
    """The options then have `hadoop`, a list of `-flag=value` that parses in the same way."""
    parser.set_defaults(hadoop=[])
    add = parser.add_argument_group("Hadoop Streaming's flags").add_argument
    for flag, meaning in _FLAGS.items():
        names = [flag, "-jobconf"] if flag == "-D" else [flag]
        count: Any = "+" if flag in ("-input", "-file") else 1
        add(*names, action=_Collect, nargs=count, metavar="VALUE", help=meaning)
    for flag in [*_REFUSED.split(), "-verbose"]:
        add(flag, action=_Collect, nargs="*", dest="hadoop", help=argparse.SUPPRESS)


@dataclass(frozen=True)
class Fields:
    """Fields `first` to `last` of a key, counted from 1, as in `sort -k`."""

    first: int
    last: int | None
    numeric: bool
    reverse: bool


@dataclass(frozen=True)
class Splitting:
    """The key of a printed line is its first `fields`, and its value the rest."""

    separator: bytes
    fields: int


@dataclass(frozen=True)
class Job:
    inputs: list[str]
    output: str
    mapper: list[str]
    combiner: list[str] | None
    reducer: list[str] | None
    mappers: int | None
    reducers: int
    files: list[str]
    archives: list[str]
    environment: dict[str, str]
    checks_status: bool
    map_output: Splitting
    reduce_output: Splitting
    reduce_input_separator: bytes
    output_separator: bytes
    key_separator: bytes
    partition_fields: list[Fields]
    sort_fields: list[Fields]
    codec: str | None


def parse(arguments: list[str]) -> Job:
    """Raises `ValueError` for what is malformed or not implemented."""
    parser = argparse.ArgumentParser(prog="firesteel streaming", allow_abbrev=False)
    add_to(parser)
    given: dict[str, list[str]] = {flag: [] for flag in _FLAGS}
    for argument in parser.parse_args(arguments).hadoop:
        flag, _, value = argument.partition("=")
        if flag in _REFUSED.split():
            raise ValueError(f"{flag} is not implemented; `firesteel streaming -h` lists what is")
        given.setdefault(flag, []).append(value)
    for flag in ("-input", "-output", "-mapper"):
        if not given[flag]:
            raise ValueError(f"{flag} is required: {_FLAGS[flag]}")

    def single(flag: str) -> str | None:
        if len(given[flag]) > 1:
            raise ValueError(f"{flag} is given twice")
        return next(iter(given[flag]), None)

    _is_class("-inputformat", single("-inputformat"), "TextInputFormat")
    _is_class("-outputformat", single("-outputformat"), "TextOutputFormat")
    properties = _Properties(_pairs("-D", given["-D"]))
    if (count := single("-numReduceTasks")) is not None:
        properties.values["mapreduce.job.reduces"] = count
    reducers, reducer = properties.number("mapreduce.job.reduces", 1, least=0), single("-reducer")
    is_identity = reducer == "NONE" or (reducer or "").endswith(".IdentityReducer")
    job = Job(
        inputs=given["-input"],
        output=single("-output") or "",
        mapper=_command("-mapper", single("-mapper")) or [],
        combiner=_command("-combiner", single("-combiner")),
        reducer=None if is_identity else _command("-reducer", reducer),
        mappers=properties.number("mapreduce.job.maps", 0, least=0) or None,
        reducers=0 if reducer == "NONE" else reducers,
        files=given["-file"] + _listed(given["-files"]),
        archives=_listed(given["-archives"]),
        environment=properties.as_environment() | _pairs("-cmdenv", given["-cmdenv"]),
        checks_status=properties.flag("stream.non.zero.exit.is.failure", True),
        map_output=properties.splitting("map"),
        reduce_output=properties.splitting("reduce"),
        reduce_input_separator=properties.separator("stream.reduce.input.field.separator"),
        output_separator=properties.separator("mapreduce.output.textoutputformat.separator"),
        key_separator=properties.separator("mapreduce.map.output.key.field.separator"),
        partition_fields=properties.partition_fields(single("-partitioner")),
        sort_fields=properties.sort_fields(),
        codec=properties.codec(),
    )
    properties.account_for_the_rest()
    return job


class _Properties:
    def __init__(self, given: dict[str, str]) -> None:
        self._given = given
        self.values = {_OLD_NAMES.get(key, key): value for key, value in given.items()}
        self._read = {"mapreduce.job.name"}

    def get(self, key: str, default: str) -> str:
        self._read.add(key)
        return self.values.get(key, default)

    def number(self, key: str, default: int, least: int) -> int:
        text = self.get(key, str(default))
        if not re.fullmatch("[0-9]+", text) or int(text) < least:
            raise ValueError(f"{key} must be a whole number of {least} or more, not {text!r}")
        return int(text)

    def flag(self, key: str, default: bool) -> bool:
        text = self.get(key, str(default)).lower()
        if text not in ("true", "false"):
            raise ValueError(f"{key} must be true or false, not {text!r}")
        return text == "true"

    def separator(self, key: str) -> bytes:
        if text := self.get(key, "\t"):
            return text.replace("\\t", "\t").encode()
        raise ValueError(f"{key} is empty")

    def splitting(self, phase: str) -> Splitting:
        fields = self.number(f"stream.num.{phase}.output.key.fields", 1, least=1)
        return Splitting(self.separator(f"stream.{phase}.output.field.separator"), fields)

    def partition_fields(self, partitioner: str | None) -> list[Fields]:
        if (partitioner or "").endswith("HashPartitioner"):
            return []
        if not _is_class("-partitioner", partitioner, "KeyFieldBasedPartitioner"):
            return []
        leading = self.number("num.key.fields.for.partition", 0, least=0)
        options = self.get("mapreduce.partition.keypartitioner.options", "")
        return _fields(f"-k1,{leading}" if leading else options)

    def sort_fields(self) -> list[Fields]:
        key = "mapreduce.job.output.key.comparator.class"
        if not _is_class(key, self.get(key, "") or None, "KeyFieldBasedComparator"):
            return []
        return _fields(self.get("mapreduce.partition.keycomparator.options", ""))

    def codec(self) -> str | None:
        key = "mapreduce.output.fileoutputformat.compress"
        if not self.flag(key, False):
            return None
        return self.get(f"{key}.codec", "org.apache.hadoop.io.compress.GzipCodec")

    def as_environment(self) -> dict[str, str]:
        every = self._given | self.values
        return {re.sub("[^0-9A-Za-z]", "_", key): value for key, value in every.items()}

    def account_for_the_rest(self) -> None:
        rest = [key for key in self.values if key not in self._read]
        if refused := next(filter(_UNSUPPORTED.match, rest), None):
            raise ValueError(f"the property {refused} is not implemented")
        if idle := ", ".join(filter(_HADOOPS.match, rest)):
            print(f"firesteel: these have no effect here: {idle}", file=sys.stderr)


def _pairs(flag: str, settings: list[str]) -> dict[str, str]:
    if bad := next((setting for setting in settings if "=" not in setting[1:]), None):
        raise ValueError(f"{flag} {bad}: write it as KEY=VALUE")
    return {key: value for key, _, value in (setting.partition("=") for setting in settings)}


def _listed(lists: list[str]) -> list[str]:
    return [name.strip() for each in lists for name in each.split(",") if name.strip()]


def _is_class(what: str, name: str | None, known: str) -> bool:
    if name is not None and name.rpartition(".")[2] != known:
        raise ValueError(f"{what} {name} needs a JVM; only {known} is implemented")
    return name is not None


def _command(flag: str, text: str | None) -> list[str] | None:
    if text is None:
        return None
    if text == "aggregate" or text.startswith("org.apache.hadoop."):
        raise ValueError(f"{flag} {text} is a Java class, and needs a JVM; give a command instead")
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ValueError(f"{flag} {text}: {error}") from None
    if not words:
        raise ValueError(f"{flag} is empty")
    if "|" in words or "&&" in words:
        raise ValueError(f"{flag} {text}: no shell reads a command; write it as sh -c '...'")
    return words


def _fields(options: str) -> list[Fields]:
    """A bare -n or -r applies to the fields that have no letters of their own."""
    words = re.sub(r"-k\s+", "-k", options).split()
    shared = "".join(word for word in words if re.fullmatch("-[nr]+", word))
    keys = [word for word in words if not re.fullmatch("-[nr]+", word)]
    chosen = []
    for word in keys or (["-k1"] if shared else []):
        match = re.fullmatch(r"-k([1-9][0-9]*)([nr]*)(?:,([1-9][0-9]*)([nr]*))?", word)
        if not match:
            raise ValueError(f"the key option {word} is not implemented; write -kFIRST,LAST[nr]")
        letters = match[2] + (match[4] or "") or shared
        last = int(match[3]) if match[3] else None
        chosen.append(Fields(int(match[1]), last, "n" in letters, "r" in letters))
    return chosen
