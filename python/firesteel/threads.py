"""Threads that start with their parent's job group, tags and other local properties."""

import functools
import threading
from collections.abc import Callable
from typing import Any


def inheritable_thread_target(f: Any) -> Callable[..., Any]:
    """Wraps `f` so that it runs with the properties that this thread has now.

    Given a session instead, it gives a decorator that does the same.
    """
    from firesteel.context import SparkContext

    if not callable(f):
        return inheritable_thread_target
    context = SparkContext._active_spark_context
    if context is None:
        return f  # type: ignore[no-any-return]
    properties = context._engine.properties()

    @functools.wraps(f)
    def inheriting(*args: Any, **kwargs: Any) -> Any:
        for key in {*context._engine.properties(), *properties}:
            context.setLocalProperty(key, properties.get(key))
        return f(*args, **kwargs)

    return inheriting


class InheritableThread(threading.Thread):
    """A thread whose jobs have the local properties of the thread that started it."""

    def __init__(
        self, target: Callable[..., Any], *args: Any, session: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, target=target, **kwargs)  # type: ignore[misc]

    def start(self) -> None:
        self.run = inheritable_thread_target(self.run)  # type: ignore[method-assign]
        super().start()
