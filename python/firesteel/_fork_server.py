"""The single-threaded parent of an executor's workers. `executor/pool.rs` has its protocol."""

import contextlib
import faulthandler
import functools
import gc
import os
import resource
import signal
import socket
import sys
import traceback
from typing import NoReturn

# Imported before the fork, so that every worker has them.
from firesteel import _native, _partitions, _worker, broadcast  # noqa: F401

# Linux leaves the main stack at least 128 MiB to grow into. A long lineage nests that deep.
STACK_BYTES = 120 << 20
# Records are made by the million and seldom form cycles, so the collector should not look often.
ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def serve() -> NoReturn:
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _prepare()
    workers = set()
    with contextlib.suppress(ConnectionError):
        while True:
            request, sockets, _, _ = socket.recv_fds(requests, 8, 1)
            if not request:
                break
            if sockets:
                if int.from_bytes(request, "little"):
                    _prepare_for_queries()
                answer = _fork(requests, sockets[0])
                workers.add(answer)
            elif (worker := int.from_bytes(request, "little")) in workers:
                workers.remove(worker)
                answer = _end(worker)
            else:
                answer = -1
            requests.sendall(answer.to_bytes(8, "little", signed=True))
    for worker in workers:
        _end(worker)
    os._exit(0)


def _prepare() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if 0 <= soft < STACK_BYTES:
        most = STACK_BYTES if hard < 0 else min(hard, STACK_BYTES)
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_STACK, (most, hard))
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    faulthandler.enable()
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    gc.freeze()


@functools.cache
def _prepare_for_queries() -> None:
    # The worker meets the same failure, and reports it with its task.
    with contextlib.suppress(Exception):
        import numpy.random

        # Without a seed of its own, every worker would draw the same numbers.
        os.register_at_fork(after_in_child=numpy.random.seed)
        import pandas  # noqa: F401

        from firesteel.sql import _functions  # noqa: F401
    gc.freeze()


def _fork(requests: socket.socket, descriptor: int) -> int:
    worker = os.fork()
    if worker == 0:
        try:
            os.setpgid(0, 0)
            requests.close()
            os.set_inheritable(descriptor, False)
            # A process that a task forks must not keep the socket open after its worker has died.
            os.register_at_fork(
                before=broadcast.fetch_all, after_in_child=lambda: os.dup2(0, descriptor)
            )
            _native.serve_as_worker(descriptor)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(descriptor)
    return worker


def _end(worker: int) -> int:
    """Kills a worker and what it started, and gives its status."""
    os.kill(worker, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(worker, signal.SIGKILL)
    return os.waitpid(worker, 0)[1]
