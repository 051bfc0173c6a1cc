"""A Spark Connect client of the server in this process."""

import json
import os
import secrets
import weakref
from collections.abc import Iterator
from typing import Any

import grpc
import pyspark
from google.rpc.error_details_pb2 import ErrorInfo
from pyspark.errors.exceptions.connect import convert_exception
from pyspark.sql.connect.client import ChannelBuilder, SparkConnectClient
from pyspark.sql.connect.client.core import RpcDeadlines

from firesteel import _native
from firesteel.context import SparkContext
from firesteel.rdd._lineage import here

_LIBRARIES = tuple(folder + os.sep for folder in [*pyspark.__path__, *grpc.__path__])


def exception(message: str, metadata: dict[str, str]) -> Exception:
    """What the client would have raised, had the error come over the socket."""
    return convert_exception(ErrorInfo(metadata=metadata), message, None, False)


def _prepare_for_a_query(context: SparkContext) -> None:
    context._prepare_for_jobs()
    action, file, line = here(passed=_LIBRARIES)
    context._engine.set_property("firesteel.sql.site", f"`{action}` at {file}:{line}")


class PrivateServer:
    """Its socket is in a folder of its own under /tmp, since a socket's path must be short."""

    def __init__(self, context: SparkContext) -> None:
        folder = f"/tmp/firesteel-sql-{secrets.token_hex(8)}"
        context._closing.callback(_native.ScratchFolder(folder).close)
        self.socket = os.path.join(folder, "socket")
        self.native = _native.Server.private(context._engine, self.socket)
        context._closing.callback(self.native.stop)


class _Channel(ChannelBuilder):
    def __init__(self, context: SparkContext, socket: str) -> None:
        unlimited = [(f"grpc.max_{way}_message_length", -1) for way in ("send", "receive")]
        super().__init__([*unlimited, ("grpc.default_authority", "localhost")])
        self._context, self._socket = context, socket

    def __deepcopy__(self, _: object) -> "_Channel":
        return _Channel(self._context, self._socket)

    @property
    def host(self) -> str:
        return "localhost"

    def toChannel(self) -> grpc.Channel:
        return self._insecure_channel(f"unix:{self._socket}")

    def metadata(self) -> list[tuple[str, Any]]:
        """Asked for with each request, on the thread that makes it."""
        _prepare_for_a_query(self._context)
        properties = json.dumps(self._context._engine.properties()).encode()
        return [("firesteel-properties-bin", properties)]


class Client(SparkConnectClient):
    def __init__(self, context: SparkContext) -> None:
        with context._lock:
            server = context._sql_server = context._sql_server or PrivateServer(context)
        super().__init__(
            _Channel(context, server.socket),
            user_id=context.sparkUser(),
            use_reattachable_execute=False,
            rpc_deadlines=RpcDeadlines.disabled(),
        )
        # Nothing lies between the two ends, and a second attempt could repeat a write.
        self.set_retry_policies([])
        self._plan_compression_threshold, self._plan_compression_algorithm = -1, "NONE"
        self.context, self._server = context, server.native
        self.observations: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    @property
    def native(self) -> _native.Session:
        _prepare_for_a_query(self.context)
        return self._native_session()

    def _display_server_stack_trace(self) -> bool:
        return False

    def get_configs(self, *keys: str) -> tuple[str | None, ...]:
        """Most actions read settings, and a request for them would double a small query's time."""
        values = tuple(map(self._native_session().setting, keys))
        # The server has the error for a key that is not set.
        return super().get_configs(*keys) if None in values else values

    def frame_has_column(self, frame: int, name: str) -> bool:
        return self._native_session().frame_has_column(frame, name)

    def _native_session(self) -> _native.Session:
        return self._server.session(self._user_id or "", self._session_id)

    def _execute_and_fetch_as_iterator(
        self, req: Any, observations: dict[str, Any], progress: Any = None
    ) -> Iterator[Any]:
        # A query may reach an observed DataFrame through a view. The first action's metrics stand.
        known = {**self.observations, **observations}
        waiting = {name: it for name, it in known.items() if not it._result and not it._error}
        try:
            yield from super()._execute_and_fetch_as_iterator(req, waiting, progress)
        finally:
            self.context._merge_accumulators()
