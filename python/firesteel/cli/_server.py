"""`firesteel server`: serves Spark Connect clients until it is told to stop."""

import os
import secrets
import signal
import sys

from firesteel import _native
from firesteel.context import SparkContext

TOKEN_VARIABLE = "SPARK_CONNECT_AUTHENTICATE_TOKEN"
# gRPC reads the certificates that a client trusts from the file that this names.
ROOTS_VARIABLE = "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"


def main(host: str, port: int) -> None:
    given = os.environ.pop(TOKEN_VARIABLE, "")
    token = given or secrets.token_urlsafe(24)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with SparkContext() as context:
        context._prepare_for_jobs()
        try:
            server = _native.Server.public(context._engine, host, port, token)
        except OSError as error:
            hint = "; try another --port" if "in use" in str(error) else ""
            sys.exit(f"firesteel: cannot listen on {host}:{port}: {error}{hint}")
        context._closing.callback(server.stop)
        shown = f"${TOKEN_VARIABLE}" if given else token
        try:
            _announce(server, shown)
            signal.pause()
        except KeyboardInterrupt:
            pass


def _announce(server: _native.Server, token: str) -> None:
    host, port, has_tls, file_to_trust = server.endpoint()
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    tls = ";use_ssl=true" if has_tls else ""
    if file_to_trust:
        print(
            f"firesteel: the TLS certificate is self-signed\n"
            f"hint: copy {file_to_trust} to each client, and name it in {ROOTS_VARIABLE}",
            file=sys.stderr,
        )
    print(f"Serving at sc://{authority}/{tls};token={token}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
