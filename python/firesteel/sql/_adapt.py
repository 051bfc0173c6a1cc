"""Makes PySpark's ways to a session start Firesteel, unless they name a Spark Connect server."""

import os
from typing import Any

from firesteel.conf import SparkConf


def _local(options: dict[str, Any], reuses: bool, context: Any = None) -> Any:
    from pyspark.sql.connect.session import SparkSession as Remote

    from firesteel.context import SparkContext
    from firesteel.sql._session import SparkSession

    with Remote._lock:
        session = reuses and (Remote.getActiveSession() or Remote._get_default_session())
        if not session:
            context = context or SparkContext.getOrCreate(SparkConf().setAll(options.items()))
            session = SparkSession._made_active(context)
        if options:
            session.conf._set_all(options, silent=True)
        return session


def sessions(base: Any) -> None:
    def starting(remote: Any, reuses: bool) -> Any:
        def start(builder: Any) -> Any:
            if "spark.remote" in builder._options or "SPARK_REMOTE" in os.environ:
                return remote(builder)
            return _local(dict(builder._options), reuses)

        return start

    def new(cls: Any, sparkContext: Any, jsparkSession: Any = None, options: Any = None) -> Any:
        return _local(options or {}, True, sparkContext)

    base.Builder.getOrCreate = starting(base.Builder.getOrCreate, reuses=True)
    base.Builder.create = starting(base.Builder.create, reuses=False)
    base.__new__ = staticmethod(new)
    # What `__new__` gives passes for one of these, and is ready.
    base.__init__ = lambda *_, **__: None


def contexts(base: Any) -> None:
    """`SQLContext(sc)` gives the client's own, which wraps a session."""

    def new(cls: Any, sparkContext: Any = None, sparkSession: Any = None, *_: Any) -> Any:
        from pyspark.sql.connect.context import SQLContext

        return SQLContext._from_session(sparkSession or _local({}, True, sparkContext))

    base.__new__ = staticmethod(new)
