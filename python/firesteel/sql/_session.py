"""A `SparkSession` whose engine is a `SparkContext` of this process."""

from typing import Any, Self

import pyspark.sql
from pyspark.sql.connect import session as remote
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.proto import CloneSessionRequest

from firesteel.context import SparkContext
from firesteel.errors import refuse_java_attribute
from firesteel.sql import _creating, _frames, _udfs  # noqa: F401 (two adapt the client)
from firesteel.sql._client import Client


class SparkSession(remote.SparkSession):
    def __init__(self, sparkContext: SparkContext) -> None:
        self._client: Client = Client(sparkContext)
        self._session_id, self.release_session_on_close = self._client._session_id, True
        sparkContext._closing.callback(self._client.close)

    @classmethod
    def _made_active(cls, context: SparkContext) -> Self:
        session = cls(context)
        base = remote.SparkSession
        base._default_session = base._get_default_session() or session
        base._active_session.session = session
        return session

    # Programs check sessions against `pyspark.sql.SparkSession`, which the client's is not.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return pyspark.sql.SparkSession

    @property
    def sparkContext(self) -> SparkContext:
        """The context that runs its jobs."""
        return self._client.context

    _sc = sparkContext
    __getattr__ = refuse_java_attribute

    def createDataFrame(  # type: ignore[override]
        self,
        data: Any,
        schema: Any = None,
        samplingRatio: float | None = None,
        verifySchema: bool = True,
    ) -> DataFrame:
        """From an RDD, a list, a pandas DataFrame, an Arrow table or a NumPy array."""
        return _creating.create(self, data, schema, samplingRatio, verifySchema)

    def newSession(self) -> "SparkSession":
        """One with settings, views and functions of its own, and the same tables and caches."""
        return SparkSession(self.sparkContext)

    def cloneSession(self, new_session_id: str | None = None) -> "SparkSession":
        """One that starts with this one's settings, views and functions."""
        session = self.newSession()
        request = CloneSessionRequest(session_id=self._session_id, new_session_id=new_session_id)
        request.user_context.user_id = self._client._user_id or ""
        copy = self._client._stub.CloneSession(request)
        session._session_id = session._client._session_id = copy.new_session_id
        return session

    def addArtifacts(
        self, *path: str, pyfile: bool = False, archive: bool = False, file: bool = False
    ) -> None:
        """Sends modules, archives or files to the tasks of every session."""
        context = self.sparkContext
        if pyfile + archive + file != 1:
            raise ValueError("set exactly one of pyfile, archive and file; a jar needs a JVM")
        add = context.addPyFile if pyfile else context.addArchive if archive else context.addFile
        for each in path:
            add(each)

    addArtifact = addArtifacts

    def stop(self) -> None:
        """Stops its context, and so every session of that."""
        self.sparkContext.stop()

    def _repr_html_(self) -> str:
        return self.sparkContext._repr_html_()
