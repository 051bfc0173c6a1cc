"""A page on the loopback interface that lists an application's jobs and stages."""

import html
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from firesteel import _native

PORTS_TO_TRY = 17


def serve(engine: _native.Engine, title: str, first_port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Another name would be a web page's own, pointed at this machine.
            is_local = self.headers.get("Host", "").rsplit(":", 1)[0] in ("localhost", "127.0.0.1")
            if not is_local or self.path != "/":
                return self.send_error(HTTPStatus.NOT_FOUND if is_local else HTTPStatus.FORBIDDEN)
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Refresh", "2")
            self.end_headers()
            tables = _table("Jobs", engine.jobs()) + _table("Stages", engine.stages())
            self.wfile.write(f"<!doctype html><title>{html.escape(title)}</title>{tables}".encode())

        def log_message(self, *_: Any) -> None:
            pass

    for port in [*range(first_port, first_port + PORTS_TO_TRY), 0]:
        try:
            server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        except OSError:
            if port == 0:
                raise
        else:
            break
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    return server


def _table(title: str, rows: dict[int, dict[str, Any]]) -> str:
    def line(tag: str, cells: list[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(str(cell))}" for cell in cells)

    header = line("th", ["id", *next(iter(rows.values()), {})])
    body = "".join(line("td", [number, *row.values()]) for number, row in reversed(rows.items()))
    return f"<h2>{title}</h2><table border=1 cellpadding=4>{header}{body}</table>"
