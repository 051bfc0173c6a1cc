"""The two decorators that PySpark's modules take from its top level."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def since(version: str | float) -> Callable[[F], F]:
    """Notes in a docstring which release of Spark brought the function."""

    def annotate(function: F) -> F:
        function.__doc__ = f"{function.__doc__ or ''}\n\nSince Spark {version}."
        return function

    return annotate


def keyword_only(method: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses positional arguments, and leaves the others in the object's `_input_kwargs`."""

    @wraps(method)
    def checked(self: Any, *positional: Any, **named: Any) -> Any:
        if positional:
            raise TypeError(f"Method {method.__name__} forces keyword arguments.")
        self._input_kwargs = named
        return method(self, **named)

    return checked
