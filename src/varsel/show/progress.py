"""A progress bar on standard error, for work that turns out to be slow."""

import shutil
import sys
import threading
import time
from typing import ClassVar, Self

from rich.cells import set_cell_size

from varsel.show.cells import visible

_DELAY = 0.5
_REDRAW = 0.1
_BAR = 20


class Progress:
    """Drawn only on a terminal or in a notebook, by the outermost task of the main thread."""

    _taken: ClassVar[bool] = False

    def __init__(self, title: str, total: float | None) -> None:
        self.title, self.total = title, total
        self._owner = False
        self._drawn = 0

    def __enter__(self) -> Self:
        if not Progress._taken and threading.current_thread() is threading.main_thread():
            Progress._taken = self._owner = True
            self._start = time.monotonic()
            self._next = self._start + _DELAY
        return self

    def __exit__(self, *exception: object) -> None:
        if self._owner:
            Progress._taken = self._owner = False
        if self._drawn:
            print("\r" + " " * self._drawn, end="\r", file=sys.stderr, flush=True)

    @property
    def due(self) -> bool:
        """Whether `update` would draw now, for a caller whose text is costly to make."""
        if not self._owner or time.monotonic() < self._next:
            return False
        return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())

    def update(self, done: float, text: str = "") -> None:
        """Report how much of the total is done. It is cheap enough to call at every step."""
        if self.due:
            now = time.monotonic()
            self._next = now + _REDRAW
            self._draw(done, f"{now - self._start:.0f} s  {text}")

    def _draw(self, done: float, text: str) -> None:
        if self.total:
            share = min(done / self.total, 1)
            text = f"[{'#' * round(share * _BAR):-<{_BAR}}] {share:4.0%}  {text}"
        self._drawn = shutil.get_terminal_size((100, 0)).columns - 1
        line = set_cell_size(visible(f"{self.title}  {text}"), self._drawn)
        print("\r" + line, end="", file=sys.stderr, flush=True)


def progress(title: str, total: float | None = None) -> Progress:
    """Use as `with progress("Resampling", 1000) as bar: bar.update(done)`."""
    return Progress(title, total)
