"""`firesteel server`: serves Spark Connect clients until it is told to stop."""

import os
import secrets
import signal
import sys

from firesteel import _native
from firesteel.context import SparkContext

TOKEN_VARIABLE = "SPARK_CONNECT_AUTHENTICATE_TOKEN"


def main(host: str, port: int) -> None:
    given = os.environ.pop(TOKEN_VARIABLE, "")
    token = given or secrets.token_urlsafe(24)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with SparkContext() as context:
        context._prepare_for_jobs()
        try:
            server = _native.Server.public(context._engine, host, port, token)
        except OSError as error:
            sys.exit(f"firesteel: cannot listen on {host}:{port}: {error}; try another --port")
        context._closing.callback(server.stop)
        shown = f"${TOKEN_VARIABLE}" if given else token
        try:
            print(f"Serving at sc://{host}:{server.port}/;token={shown}", flush=True)
            signal.pause()
        except KeyboardInterrupt:
            pass


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
