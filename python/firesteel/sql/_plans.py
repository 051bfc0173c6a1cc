"""What happens to the plan of a local session's DataFrame when that is made.

As in classic PySpark, it is resolved at once, and so keeps the arguments, functions, views, files
and settings of that moment. The session holds the result, and the next step sends only itself.
"""

import importlib
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from google.protobuf.message import DecodeError
from pyspark.errors import AnalysisException
from pyspark.sql.connect import plan as plans
from pyspark.sql.connect.expressions import Expression

from firesteel.sql._client import Client

_SOURCES = (
    plans.CachedRelation,
    plans.CachedRemoteRelation,
    plans.CommonInlineUserDefinedTableFunction,
    plans.DataSource,
    plans.LocalRelation,
    plans.Range,
    plans.Read,
    plans.SQL,
    plans.UnresolvedTableValuedFunction,
)
_ACTIONS = (plans.ShowString, plans.HtmlString)
_UNKNOWN_COLUMN = ("UNRESOLVED_COLUMN", "CANNOT_RESOLVE", "MISSING_ATTRIBUTES")
_DEPTH_LIMIT_LOCK = threading.Lock()


class _Encoding(threading.local):
    # Whether the plan that this thread is encoding may read a column of a query around it.
    has_outer_column = False


_encoding = _Encoding()


class Resolved(plans.CachedRemoteRelation):
    """Stands for a DataFrame that the session holds, for as long as this lives."""

    def __init__(self, client: Client, original: plans.LogicalPlan) -> None:
        super().__init__("", None)  # type: ignore[arg-type]
        self._observations = original.observations
        # A filter or a sort may resolve an aggregate again, which needs the aggregate's inputs.
        self._aggregate = original if isinstance(original, plans.Aggregate) else None
        weakref.finalize(self, client._native_session().forget_frame, self._plan_id).atexit = False

    @property
    def observations(self) -> dict[str, Any]:
        return self._observations

    def __deepcopy__(self, _: object) -> Self:
        return self


class Correlated(plans.LogicalPlan):
    """A subquery that reads outer columns. It is resolved with the query that has them."""

    def __init__(self, relation: Any, original: plans.LogicalPlan) -> None:
        super().__init__(None)
        self._relation, self._original = relation, original
        relation.common.plan_id = self._plan_id

    @property
    def observations(self) -> dict[str, Any]:
        return self._original.observations

    def plan(self, session: object) -> Any:
        return self._relation


class Outer(Expression):
    """What `Column.outer` gives. The protocol has no mark for it."""

    def __init__(self, inner: Expression) -> None:
        super().__init__()
        self._inner = inner

    def to_plan(self, session: Any) -> Any:
        _encoding.has_outer_column = True
        return self._inner.to_plan(session)

    def name(self) -> str:
        return self._inner.name()

    @property
    def children(self) -> Sequence[Expression]:
        return [self._inner]

    def __repr__(self) -> str:
        return repr(self._inner)


def _message_of(plan: plans.LogicalPlan, client: Client) -> Any:
    """The protocol's message for `plan`, however deeply its expressions are nested."""
    try:
        try:
            return plan.plan(client)
        except DecodeError:
            with _deep_messages_allowed():
                return plan.plan(client)
    except RecursionError:
        raise AnalysisException(
            "An expression is nested too deeply for Python's recursion limit.\n"
            "hint: chain the cases, as in when(a, x).when(b, y), or make a part of it a column "
            "with withColumn"
        ) from None


@contextmanager
def _deep_messages_allowed() -> Iterator[None]:
    """Protobuf copies a message by parsing it, and parses only 100 levels unless it is told to.

    That limit also protects the program's own parsing, so it is lifted only while it must be.
    """
    native = importlib.import_module("google._upb._message")
    with _DEPTH_LIMIT_LOCK:
        native.SetAllowOversizeProtos(True)
        try:
            yield
        finally:
            native.SetAllowOversizeProtos(False)


def encoded(plan: plans.LogicalPlan, client: Client) -> bytes:
    return bytes(plan.plan(client).SerializeToString())


def settled(plan: plans.LogicalPlan, client: Client) -> plans.LogicalPlan:
    """The plan that a new DataFrame keeps in place of `plan`."""
    inputs = [part for part in vars(plan).values() if isinstance(part, plans.LogicalPlan)]
    is_a_query = isinstance(plan, _SOURCES) or inputs or isinstance(plan, plans.Project)
    # As in classic PySpark, a `DeltaTable` finds its table or makes its change at once.
    is_a_query = is_a_query or type(plan).__module__ == "delta.connect.plan"
    if not is_a_query or isinstance(plan, (Resolved, Correlated, *_ACTIONS)):
        return plan
    _encoding.has_outer_column = any(isinstance(part, Correlated) for part in inputs)
    relation = _message_of(plan, client)
    relation.ClearField("common")
    resolved = Resolved(client, plan)
    try:
        client.native.resolve_frame(resolved._plan_id, relation.SerializeToString())
    except AnalysisException as error:
        if _encoding.has_outer_column and (error.getCondition() or "").startswith(_UNKNOWN_COLUMN):
            return Correlated(relation, plan)
        raise error.with_traceback(None) from None
    if isinstance(plan, plans.CollectMetrics):
        client.observations.update(plan.observations)
    return resolved
