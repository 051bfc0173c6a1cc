"""Finds the places in a file that use something lacking.

A name that other libraries have too, such as `sql` or `format`, counts only on an object that is
known to be Spark's.
"""

import ast
import importlib
import sys
from collections import deque
from collections.abc import Iterable, Iterator

from firesteel._native import Lacking
from firesteel.cli._check import _lacks
from firesteel.cli._check._values import HOLE, Scope, Value, of_import, with_holes

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_SETTERS = ("config", "set", "setIfMissing", "setConf", "setSystemProperty")
# A chain of calls nests as deep as it is long, and Python's parser allows some thousands.
_DEEPEST_RECURSION = 50_000


def lacking_in(tree: ast.Module, own_functions: list[str]) -> list[tuple[int, str]]:
    """Lines and reasons, in order."""
    sys.setrecursionlimit(_DEEPEST_RECURSION)
    finder = _Finder(set(_defined(tree)), own_functions)
    finder.visit(tree)
    while finder.functions:
        finder.enter(*finder.functions.popleft())
    return sorted(finder.found)


def registered(tree: ast.Module) -> Iterator[str]:
    """The SQL functions that a file adds."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(
                ast.Attribute(_, "register" | "registerFunction"), [ast.Constant(str(name)), *_]
            ):
                yield name.lower()


def _defined(tree: ast.Module) -> Iterator[str]:
    """The members of the file's own objects."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.Attribute(_, name, ast.Store()):
                yield name
            case ast.ClassDef(body=body):
                for each in body:
                    match each:
                        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                            yield name


class _Finder(ast.NodeVisitor):
    def __init__(self, defined: set[str], own_functions: list[str]) -> None:
        self.found: set[tuple[int, str]] = set()
        # A function is read after the code around it, since it sees names that are bound below it.
        self.functions: deque[tuple[Function, Scope]] = deque()
        self._scope, self._defined, self._own_functions = Scope(), defined, own_functions

    def _note(self, line: int | None, reasons: Iterable[str]) -> None:
        self.found.update((line or 1, reason.partition("\n")[0]) for reason in reasons)

    def enter(self, function: Function, outer: Scope) -> None:
        self._scope = Scope(outer)
        for node in ast.walk(function.args):
            if isinstance(node, ast.arg):
                self._scope.bind(ast.Name(node.arg), self._scope.instance(node.annotation))
        for part in function.body if isinstance(function.body, list) else [function.body]:
            self.visit(part)

    def _define(self, node: Function) -> None:
        self.functions.append((node, self._scope))
        if not isinstance(node, ast.Lambda):
            self._scope.names[node.name] = Value().named(node.name)

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _define

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self._scope.names[alias.asname or top] = of_import(alias.name if alias.asname else top)
            self._note(node.lineno, _lacks.imported(alias.name))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            name = f"{module}.{alias.name}"
            if alias.name == "*":
                self._scope.starred.append(module)
            else:
                self._scope.names[alias.asname or alias.name] = of_import(name)
            # Importing a function does no harm, so that is noted where it is used.
            if alias.name == "*" or not _is_a_sql_function(name):
                self._note(node.lineno, _lacks.imported(name))

    def _assign(self, node: ast.Assign | ast.AnnAssign | ast.NamedExpr) -> None:
        value = self._scope.value(node.value)
        if isinstance(node, ast.AnnAssign) and value == Value():
            value = self._scope.instance(node.annotation)
        if node.value:
            self.visit(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self.visit(target)
            self._scope.bind(target, value)

    visit_Assign = visit_AnnAssign = visit_NamedExpr = _assign

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        # It may be in a branch or a loop, so text that it adds to is not known in whole.
        text = self._scope.value(ast.BinOp(node.target, node.op, node.value)).text
        self.generic_visit(node)
        self._scope.bind(node.target, Value(text=text and f"{text} /* {HOLE} */"))

    def visit_withitem(self, node: ast.withitem) -> None:
        self.generic_visit(node)
        if node.optional_vars:
            self._scope.bind(node.optional_vars, self._scope.value(node.context_expr))

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._scope.bind(node, Value())
        for name in filter(_is_a_sql_function, self._meanings(node)):
            self._note(node.lineno, _lacks.imported(name))

    def _meanings(self, node: ast.expr) -> list[str]:
        """The dotted names that it may have been imported as."""
        if isinstance(node, ast.Name) and node.id not in self._scope.names:
            return [
                f"{module}.{node.id}" for module in self._scope.starred if _exports(module, node.id)
            ]
        return list(filter(None, [self._scope.value(node).imported]))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self.visit(node.value)
        if not isinstance(node.ctx, ast.Load):
            return
        owner, name, line = self._scope.value(node.value), node.attr, node.end_lineno
        # A module that is lacking as a whole has been noted already.
        if owner.imported and not _lacks.imported(owner.imported):
            self._note(line, _lacks.imported(f"{owner.imported}.{name}"))
        if owner.is_sparks or name not in self._defined:
            self._note(line, _lacks.member(name))
        if owner.is_session:
            self._note(line, _lacks.member_of_a_session(name))
        if owner.reads_or_writes:
            self._note(line, _lacks.member_of_a_reader_or_writer(name))

    def visit_Call(self, node: ast.Call) -> None:
        texts = [self._scope.value(it).text for it in node.args]
        named = {it.arg: self._scope.value(it.value).text for it in node.keywords if it.arg}
        line = node.func.end_lineno
        for function in filter(_is_a_sql_function, self._meanings(node.func)):
            if function.endswith(".expr"):
                self._note(line, self._in_expressions(texts))
            elif function.endswith(".call_function") and texts and texts[0]:
                self._note(line, self._in_expressions([f"{texts[0]}({HOLE})"]))
        if isinstance(node.func, ast.Attribute):
            owner = self._scope.value(node.func.value)
            self._note(line, self._in_a_method(owner, node.func.attr, texts, named))
        self.generic_visit(node)

    def _in_a_method(
        self, owner: Value, name: str, texts: list[str | None], named: dict[str, str | None]
    ) -> Iterator[str]:
        first, second, *_ = *texts, None, None
        if name in _SETTERS and (key := first or named.get("key")):
            yield from _lacks.setting(key, _whole(second or named.get("value")))
        if name == "sql" and owner.is_session and (sql := first or named.get("sqlQuery")):
            sql = with_holes(sql) if named.keys() - {"args", "sqlQuery"} else sql
            yield from _without_holes(Lacking.statement(sql, HOLE not in sql, self._own_functions))
        if name == "selectExpr" or (name in ("filter", "where") and owner.is_sparks):
            yield from self._in_expressions(texts)
        if owner.reads_or_writes:
            given = {"format": first, "using": first, "load": second, "save": second}
            if chosen := _whole(given.get(name) or named.get("format")):
                yield from _lacks.file_format(chosen)
            options = {first: second} if name == "option" and first else named
            for option, value in options.items():
                yield from Lacking.option(option, value) if value and _whole(value) else ()

    def _in_expressions(self, texts: list[str | None]) -> Iterator[str]:
        for sql in filter(None, texts):
            yield from _without_holes(Lacking.expression(sql, False, self._own_functions))

    def visit_Dict(self, node: ast.Dict) -> None:
        for key, value in zip(node.keys, node.values, strict=True):
            self._note_a_setting(key, value)
        self.generic_visit(node)

    def visit_Tuple(self, node: ast.Tuple) -> None:
        if len(node.elts) == 2:
            self._note_a_setting(*node.elts)
        self.generic_visit(node)

    def _note_a_setting(self, key: ast.expr | None, value: ast.expr) -> None:
        if key and (name := self._scope.value(key).text) and name.startswith("spark."):
            self._note(key.lineno, _lacks.setting(name, _whole(self._scope.value(value).text)))


def _is_a_sql_function(name: str) -> bool:
    return name.rpartition(".")[0] in ("pyspark.sql.functions", "pyspark.sql.connect.functions")


def _exports(module: str, name: str) -> bool:
    """Whether `import *` gives it. Only a module of SQL functions is imported to find out."""
    return _is_a_sql_function(f"{module}.{name}") and hasattr(importlib.import_module(module), name)


def _whole(text: str | None) -> str | None:
    return None if text is None or HOLE in text else text


def _without_holes(reasons: list[str]) -> Iterator[str]:
    """A refusal that quotes an unknown part may not apply to what is really there."""
    return (reason for reason in reasons if HOLE not in reason.lower())
