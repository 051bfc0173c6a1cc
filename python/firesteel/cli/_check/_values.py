"""What can be told of an expression's value from the text of its file."""

import ast
import re
from dataclasses import dataclass, replace

# Stands for the unknown part of a string. It parses as a name in SQL.
HOLE = "_unknown_"
_SPARK_NAME = re.compile(r"(?i)(\w*_)?(spark(_?session)?|sql_?(context|ctx))")
_GIVE_A_SESSION = (
    "builder master appName config enableHiveSupport getOrCreate create getActiveSession active "
    "newSession"
)
_READERS_AND_WRITERS = ("read", "write", "readStream", "writeStream")
_GIVE_THE_SAME_READER_OR_WRITER = (
    "format option options schema mode partitionBy partitionedBy bucketBy sortBy clusterBy using "
    "tableProperty outputMode trigger queryName"
)


@dataclass(frozen=True)
class Value:
    imported: str | None = None
    """Its whole dotted name, if it is a module or something in one."""
    is_sparks: bool = False
    """It came from PySpark, or from something that is named like a session."""
    is_session: bool = False
    """It is, or is named like, a SparkSession or its builder."""
    reads_or_writes: bool = False
    """It is a DataFrameReader or DataFrameWriter, or a method that gives the same one."""
    text: str | None = None
    """The string or the flag that it is."""

    def named(self, name: str) -> "Value":
        is_a_session = _SPARK_NAME.fullmatch(name) and self.text is None
        return replace(self, is_sparks=True, is_session=True) if is_a_session else self

    def attribute(self, name: str) -> "Value":
        starts = name in (*_READERS_AND_WRITERS, "writeTo")
        goes_on = self.reads_or_writes and name in _GIVE_THE_SAME_READER_OR_WRITER.split()
        return Value(
            imported=self.imported and f"{self.imported}.{name}",
            is_sparks=self.is_sparks,
            is_session=self.is_session and name in _GIVE_A_SESSION.split(),
            reads_or_writes=starts or goes_on,
        ).named(name)


def of_import(name: str) -> Value:
    parts = name.split(".")
    return Value(name, is_sparks=parts[0] == "pyspark").named(parts[-1])


class Scope:
    """The last value that each name was given. A `self.name` counts as a name."""

    def __init__(self, outer: "Scope | None" = None) -> None:
        self.names: dict[str, Value] = dict(outer.names) if outer else {}
        self.starred: list[str] = list(outer.starred) if outer else []

    def bind(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = value.named(target.id)
        elif isinstance(target, ast.Attribute) and isinstance(target.value, ast.Name):
            self.names[f"{target.value.id}.{target.attr}"] = value.named(target.attr)

    def value(self, node: ast.expr | None) -> Value:
        match node:
            case ast.Name(name):
                return self.names.get(name) or Value().named(name)
            case ast.Attribute(ast.Name(owner), name) if f"{owner}.{name}" in self.names:
                return self.names[f"{owner}.{name}"]
            case ast.Attribute(owner, name):
                return self.value(owner).attribute(name)
            case ast.Call(ast.Attribute(owner, name)):
                return self._result(self.value(owner), name)
            case ast.Call(function):
                return replace(self.value(function), imported=None, text=None)
            case ast.Subscript(owner):
                return Value(is_sparks=self.value(owner).is_sparks)
            case ast.Constant(str(text)):
                return Value(text=text)
            case ast.Constant(bool(flag)):
                return Value(text=str(flag).lower())
            case ast.JoinedStr(parts):
                return Value(text="".join(self.value(part).text or HOLE for part in parts))
            case ast.BinOp(left, ast.Add(), right):
                texts = [self.value(left).text, self.value(right).text]
                return Value(text="".join(it or HOLE for it in texts) if any(texts) else None)
            case ast.BinOp(left, ast.Mod()) if template := self.value(left).text:
                return Value(text=re.sub(r"%(\(\w+\))?[sdrf]", HOLE, template))
        return Value()

    @staticmethod
    def _result(owner: Value, method: str) -> Value:
        if owner.text is not None and method in ("format", "strip"):
            return Value(text=with_holes(owner.text) if method == "format" else owner.text)
        result = replace(owner.attribute(method), imported=None)
        # A file's `read()` and `write()` are called, and a DataFrame's are not.
        return replace(result, reads_or_writes=False) if method in _READERS_AND_WRITERS else result

    def instance(self, annotation: ast.expr | None) -> Value:
        kind = self.value(annotation)
        return Value(is_sparks=kind.is_sparks, is_session=kind.is_session)


def with_holes(template: str) -> str:
    return re.sub(r"\{[^{}]*\}", HOLE, template)
