"""A proxy in front of a test's own server, which holds one request back until it is released."""

import contextlib
import re
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class StallingProxy(socketserver.ThreadingTCPServer):
    """Holds back the request that matches `pattern` for the `occurrence`th time."""

    daemon_threads = True

    def __init__(self, upstream, pattern, occurrence):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream, self.pattern, self.to_pass = urlsplit(upstream), pattern, occurrence - 1
        self.stalled, self.released = threading.Event(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def inspect(self, data):
        if re.match(self.pattern, data):
            self.to_pass -= 1
            if self.to_pass == -1:
                self.stalled.set()
                self.released.wait()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        address = self.server.upstream.hostname, self.server.upstream.port
        with socket.create_connection(address) as upstream:
            replies = (upstream, self.request, lambda _: None)
            threading.Thread(target=_copy, args=replies, daemon=True).start()
            _copy(self.request, upstream, self.server.inspect)


def _copy(source, sink, inspect):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            inspect(data)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
