"""What happens to the plan of a local session's DataFrame when that is made.

As in classic PySpark, its sources are looked up and its names are checked. A long chain is handed
to the server a piece at a time, since the client would recurse along it and copy it at each step.
"""

import weakref
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql.connect import plan as plans

from firesteel._native import Session
from firesteel.sql._client import Client

LONGEST_PIECE = 24
# Checking each step of a longer chain would take time in the square of its length.
LONGEST_CHECKED = 200

_SOURCES = (plans.Read, plans.DataSource, plans.SQL, plans.LocalRelation, plans.Parse)
_ACTIONS = (plans.ShowString, plans.HtmlString)
_may_be_a_subquery = False


class Held(plans.LogicalPlan):
    """Stands for a plan that the session holds, for as long as this lives."""

    def __init__(self, native: Session, id: str, original: plans.LogicalPlan | None = None) -> None:
        super().__init__(None)
        self._id, self._original = id, original
        self._observations = original.observations if original else {}
        weakref.finalize(self, native.release, id).atexit = False

    @property
    def observations(self) -> dict[str, Any]:
        return self._observations

    def plan(self, session: object) -> Any:
        relation = self._create_proto_relation()
        relation.cached_remote_relation.relation_id = self._id
        return relation


def expect_outer_columns() -> None:
    """From now on an unknown column may be that of a query which is yet to be made."""
    global _may_be_a_subquery
    _may_be_a_subquery = True


def encoded(plan: plans.LogicalPlan, client: Client, keeps_id: bool = True) -> bytes:
    relation = plan.plan(client)
    if not keeps_id:
        relation.ClearField("common")
    return bytes(relation.SerializeToString())


def settled(plan: Any, client: Client) -> Any:
    parts = [
        it for it in (*vars(plan).values(), *plan._references) if isinstance(it, plans.LogicalPlan)
    ]
    if isinstance(plan, _SOURCES):
        held, names = client.native.bind(encoded(plan, client, keeps_id=False))
        plan = Held(client.native, held)
        plan._names = set(names)
    elif parts and not isinstance(plan, _ACTIONS):
        plan._piece = 1 + sum(getattr(part, "_piece", 1) for part in parts)
        plan._length = 1 + sum(getattr(part, "_length", 1) for part in parts)
        plan._names = _checked(plan, client) if plan._length <= LONGEST_CHECKED else None
        # What follows an aggregate may read its input, and so must see it.
        if plan._piece >= LONGEST_PIECE and not isinstance(plan, plans.Aggregate):
            plan, whole = Held(client.native, client.native.hold(encoded(plan, client)), plan), plan
            plan._length, plan._names = whole._length, whole._names
    return plan


def _checked(plan: plans.LogicalPlan, client: Client) -> set[str] | None:
    try:
        return set(client.native.check(encoded(plan, client), plan._plan_id))
    except AnalysisException as error:
        is_unknown = (error.getCondition() or "").startswith(("UNRESOLVED_COL", "CANNOT_RESOLVE"))
        if is_unknown and _may_be_a_subquery:
            return None
        raise error.with_traceback(None) from None
