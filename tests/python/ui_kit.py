"""What the tests of the UI share."""

import contextlib
import fcntl
import json
import ssl
import subprocess
import time
import urllib.error
import urllib.request

from conftest import FIRESTEEL


def fetch(url, method="GET", trusting=None, **headers):
    """The status and the text. `trusting` is a certificate's file."""
    names = {name.replace("_", "-"): value for name, value in headers.items()}
    handlers = [urllib.request.ProxyHandler({})]
    if trusting:
        context = ssl.create_default_context(cafile=trusting)
        handlers.append(urllib.request.HTTPSHandler(context=context))
    opener = urllib.request.build_opener(*handlers)
    try:
        reply = opener.open(urllib.request.Request(url, method=method, headers=names), timeout=30)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode()


def read(url):
    status, text = fetch(url)
    assert status == 200, text
    return json.loads(text)


def live_page(sc, path):
    """What a page of a running application's UI is drawn from."""
    return read(f"{sc.uiWebUrl}/data/live/{path}")["page"]


def findings(sc):
    """One finding of each kind that is raised, by kind."""
    return {it["kind"]: it for it in live_page(sc, "findings")["findings"]}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


@contextlib.contextmanager
def history(folder, *flags):
    """The address of a history server."""
    command = [FIRESTEEL, "history", "--port", "0", *flags, folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@contextlib.contextmanager
def commit_held_up(target):
    """Makes commits to a local folder wait, as another process's would."""
    claim = target / ".firesteel-commit/v2.0.test.5000.0.none"
    claim.parent.mkdir(exist_ok=True)
    with claim.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
