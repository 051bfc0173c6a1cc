"""Has `delta.tables.DeltaTable` behave in a local session as it does in classic PySpark."""

from typing import Any

# Importing this also has Delta's own exceptions raised for a conflict.
from delta.connect.tables import DeltaTable

from firesteel.sql import _plans
from firesteel.sql._client import Client


def _adapt() -> None:
    initialise = DeltaTable.__init__

    def settling(table: Any, *args: Any, **kwargs: Any) -> None:
        """A path with no table raises at once, and each `toDF()` has the same columns."""
        initialise(table, *args, **kwargs)
        client = table._spark.client
        if isinstance(client, Client):
            table._plan = _plans.settled(table._plan, client)

    DeltaTable.__init__ = settling
    # The answer passes through pandas, whose truth values are not Python's.
    is_table = DeltaTable.isDeltaTable
    DeltaTable.isDeltaTable = staticmethod(lambda *args, **kwargs: bool(is_table(*args, **kwargs)))


_adapt()
