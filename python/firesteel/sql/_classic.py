"""Where the Spark Connect client gives another result than classic PySpark, a local session follows
classic PySpark. Mostly the protocol cannot tell an empty list of columns from all of them."""

import functools
from collections.abc import Callable
from typing import Any

from pyspark.sql.connect import functions as F
from pyspark.sql.connect.catalog import Catalog
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.group import GroupedData
from pyspark.sql.connect.plan import NAFill

from firesteel.sql._client import Client

Method = Callable[..., Any]
_SYNONYMS = {"mean": "avg", "average": "avg", "std": "stddev", "size": "count"}
_SESSIONS: dict[type, Method] = {
    DataFrame: lambda frame: frame._session,
    GroupedData: lambda groups: groups._df._session,
    Catalog: lambda catalog: catalog._sparkSession,
}


def locally(owner: type, name: str) -> Callable[[Method], None]:
    """Replaces a method for local sessions. The new one is given the client's own first."""
    own = getattr(owner, name)

    def replace(local: Method) -> None:
        def either(self: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(_SESSIONS[owner](self).client, Client):
                return local(own, self, *args, **kwargs)
            return own(self, *args, **kwargs)

        # The UI names a query after the code of the method that the user called.
        either.__code__ = either.__code__.replace(co_name=name)
        setattr(owner, name, functools.wraps(own)(either))

    return replace


def _is_empty(subset: object) -> bool:
    return isinstance(subset, list | tuple) and not subset


@locally(DataFrame, "fillna")
def _fill(own: Method, frame: DataFrame, value: Any, subset: Any = None) -> Any:
    filled = own(frame, value, subset)
    if not isinstance(value, dict):
        return frame if _is_empty(subset) else filled
    if len(value) > 1:
        return filled
    # A single value would fill only a column of its own type.
    return DataFrame(NAFill(frame._plan, [*value] * 2, [*value.values()] * 2), frame._session)


@locally(DataFrame, "dropna")
def _drop(
    own: Method, frame: DataFrame, how: str = "any", thresh: int | None = None, subset: Any = None
) -> Any:
    kept = own(frame, how, thresh, subset)
    least = int(how == "all") if thresh is None else thresh
    return frame.where(F.lit(least <= 0)) if _is_empty(subset) else kept


@locally(DataFrame, "replace")
def _replace(own: Method, frame: DataFrame, *args: Any, **kwargs: Any) -> Any:
    subset = args[2] if len(args) > 2 else kwargs.get("subset")
    return frame if _is_empty(subset) else own(frame, *args, **kwargs)


@locally(DataFrame, "withColumns")
def _with_columns(own: Method, frame: DataFrame, *columns: Any) -> Any:
    return frame if columns == ({},) else own(frame, *columns)


@locally(DataFrame, "inputFiles")
def _input_files(own: Method, frame: DataFrame) -> list[str]:
    return list(own(frame))


@locally(GroupedData, "_numeric_agg")
def _ignoring_case(own: Method, groups: GroupedData, function: str, names: list[str]) -> Any:
    exact = groups._df.columns
    folded = {name.lower(): name for name in exact}
    spelled = [it if it in exact else folded.get(it.lower(), it) for it in names]
    checked = own(groups, function, spelled)
    return groups.agg(*(F.call_function(function, it) for it in names)) if names else checked


@locally(GroupedData, "pivot")
def _pivot(own: Method, groups: GroupedData, pivot_col: str, values: Any = None) -> Any:
    return own(groups, pivot_col, list(values) if isinstance(values, list) else values)


@locally(GroupedData, "agg")
def _with_synonyms(own: Method, groups: GroupedData, *columns: Any) -> Any:
    if len(columns) == 1 and isinstance(columns[0], dict):
        columns = ({name: _SYNONYMS.get(it.lower(), it) for name, it in columns[0].items()},)
    return own(groups, *columns)


@locally(Catalog, "createTable")
def _create_table(own: Method, catalog: Catalog, tableName: str, *args: Any, **kwargs: Any) -> Any:
    own(catalog, tableName, *args, **kwargs)
    return catalog._sparkSession.table(tableName)
