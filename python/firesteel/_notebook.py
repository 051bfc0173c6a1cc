"""What a Jupyter notebook shows: a live progress bar, and pictures of lineage."""

import contextlib
import html
import sys
import threading
from collections.abc import Iterator
from typing import Any

from firesteel import _native

_SECONDS_BETWEEN_LOOKS = 0.25


class Dag:
    """A picture of an RDD's lineage. A notebook shows it inline, and `html` is a whole page."""

    def __init__(self, page: str) -> None:
        self.html = page

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 440px; border: 0; resize: vertical"
        page = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


@contextlib.contextmanager
def progress_bar(engine: _native.Engine) -> Iterator[None]:
    """Shows one under the running cell while a job is long. Outside a notebook it does nothing."""
    ipython = sys.modules.get("IPython")
    is_over = threading.Event()
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        arguments = [engine, ipython.display.display, is_over]
        threading.Thread(target=_follow, args=arguments, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def _follow(engine: _native.Engine, display: Any, is_over: threading.Event) -> None:
    shown = None
    while not is_over.wait(_SECONDS_BETWEEN_LOOKS) or shown:
        if progress := engine.progress():
            share, words = progress
            bar = {"text/html": f'<progress value="{share:.3f}"></progress> {html.escape(words)}'}
            if shown:
                shown.update(bar, raw=True)
            else:
                shown = display(bar, raw=True, display_id=True)
        elif shown:
            shown.update({"text/html": ""}, raw=True)
            shown = None
