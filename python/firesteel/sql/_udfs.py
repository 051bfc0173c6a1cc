"""Pickles a user-defined function when it is first applied, as classic PySpark does.

The Spark Connect client would pickle it each time a plan is sent, so functions that were made in a
loop would all see the last value of the loop's variables.
"""

from typing import Any

from pyspark.sql.connect import proto
from pyspark.sql.connect.expressions import PythonUDF
from pyspark.sql.connect.session import SparkSession
from pyspark.sql.connect.types import pyspark_types_to_proto_types
from pyspark.sql.connect.udf import UserDefinedFunction

from firesteel import _pickling
from firesteel.sql._client import Client


class _Pickled(PythonUDF):
    def __init__(self, function: PythonUDF) -> None:
        vars(self).update(vars(function))
        self._message = proto.PythonUDF(
            output_type=pyspark_types_to_proto_types(self._output_type),
            eval_type=self._eval_type,
            command=_pickling.dump_function((self._func, self._output_type)),
            python_ver=self._python_ver,
        )

    def to_plan(self, session: object) -> proto.PythonUDF:
        return self._message


def _is_the_session_local() -> bool:
    session = SparkSession.getActiveSession() or SparkSession._get_default_session()
    return session is not None and isinstance(session.client, Client)


def _adapt() -> None:
    build = UserDefinedFunction._build_common_inline_user_defined_function

    def pickling_once(udf: Any, *args: Any, **kwargs: Any) -> Any:
        call = build(udf, *args, **kwargs)
        if _is_the_session_local():
            if "_pickled" not in vars(udf):
                udf._pickled = _Pickled(call._function)  # type: ignore[arg-type]
            call._function = udf._pickled
        return call

    UserDefinedFunction._build_common_inline_user_defined_function = pickling_once  # type: ignore[method-assign,assignment]


_adapt()
