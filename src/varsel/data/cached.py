"""A frame whose columns are each taken apart only once, since pandas is slow to hand one over."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from varsel.data.frames import factorize, numbers

HEAD = 10_000
"""Columns are judged on their first rows, so that a streamed table is judged alike."""

_SHORT_ROWS = 1_000
_SHORT_CELLS = 20_000_000


class CachedFrame:
    """The arrays that it gives may be the frame's own, and must not be written to."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.types = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
        self._levels: dict[str, tuple[np.ndarray, list[str]]] = {}
        self._numbers: dict[str, np.ndarray] = {}
        self._gaps: dict[str, np.ndarray | None] = {}
        self.infinite: set[str] = set()
        """Of the columns whose gaps were sought, those with an infinite cell."""
        self._places: dict[str, int] = {}
        if len(frame) <= _SHORT_ROWS and frame.size <= _SHORT_CELLS:
            self._read_all_numbers()

    def _read_all_numbers(self) -> None:
        """Copying short columns together takes less time than asking for each."""
        plain = {
            t for t in set(self.types.values()) if isinstance(t, np.dtype) and t.kind in "fiub"
        }
        is_plain = [dtype in plain for dtype in self.types.values()]
        names = list(compress(self.types, is_plain))
        part = self.frame if all(is_plain) else self.frame.take(np.flatnonzero(is_plain), axis=1)
        self._matrix = part.to_numpy(np.float64)
        self._places = dict(zip(names, range(len(names)), strict=True))
        with np.errstate(all="ignore"):
            self._gaps = dict.fromkeys(compress(names, np.isfinite(self._matrix.sum(axis=0))))

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def head(self) -> "CachedFrame":
        return self._head if len(self) > HEAD else self

    @cached_property
    def _head(self) -> "CachedFrame":
        return CachedFrame(self.frame.iloc[:HEAD])

    def levels(self, name: str) -> tuple[np.ndarray, list[str]]:
        """As `factorize` gives them."""
        if name not in self._levels:
            self._levels[name] = factorize(self.frame[name])
        return self._levels[name]

    def numbers(self, name: str) -> np.ndarray:
        """In the column's own type, if that is one of NumPy's numeric ones."""
        if name in self._places:
            return self._matrix[:, self._places[name]]
        if name not in self._numbers:
            column, dtype = self.frame[name], self.types[name]
            is_plain = isinstance(dtype, np.dtype) and dtype.kind in "fiub"
            self._numbers[name] = column.to_numpy() if is_plain else numbers(column)
        return self._numbers[name]

    def block(self, names: Sequence[str], rows: np.ndarray | slice) -> np.ndarray:
        """These cells, as floats."""
        if self._places and self._places.keys() >= set(names):
            return self._matrix[:, [self._places[name] for name in names]][rows]
        return np.array([self.numbers(name)[rows] for name in names], np.float64).T

    def gaps(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Where each of these columns that has missing cells has them."""
        found = (
            (name, self._gaps[name] if name in self._gaps else self._seek(name)) for name in names
        )
        return {name: mask for name, mask in found if mask is not None}

    def _seek(self, name: str) -> np.ndarray | None:
        dtype, mask = self.types[name], None
        if dtype.kind in "OUS":
            mask = self.levels(name)[0] < 0
        elif dtype.kind == "f":
            with np.errstate(all="ignore"):
                if not np.isfinite(np.einsum("i->", cells := self.numbers(name))):
                    mask = np.isnan(cells)
                    self.infinite.update([name] if np.isinf(cells).any() else [])
        elif dtype.kind not in "iub" or not isinstance(dtype, np.dtype):
            mask = self.frame[name].isna().to_numpy()
        self._gaps[name] = mask if mask is not None and mask.any() else None
        return self._gaps[name]
