"""The rows of a regression, as finite float64 arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Sample:
    """Every row is complete and has a positive weight. `x` has no intercept column.

    For a binomial response `y` is the share of successes, out of `trials` (one, if None). For a
    time to an event it is the time, and for classes it is the position among `classes`. Codes
    count from 0, and may skip numbers after `take`.
    """

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None
    trials: np.ndarray | None = None
    intercept: bool = True
    status: np.ndarray | None = None
    """1 where the event was seen at the time `y`, and 0 where the row was censored then."""
    start: np.ndarray | None = None
    """When each row came to be at risk, if not from the beginning."""
    strata: np.ndarray | None = None
    """Codes of the rows that share a baseline hazard."""
    classes: tuple[str, ...] = ()
    clusters: np.ndarray | None = None
    """A column of codes for each way of clustering."""
    survey_strata: np.ndarray | None = None
    absorbed: np.ndarray | None = None
    """A column of codes for each absorbed factor. In new rows, -1 is an unknown level."""
    places: np.ndarray | None = None
    """Where each row stands in the user's table."""
    sampled: bool = False
    """Whether the rows are a survey's. Any weights are then sampling weights, scaled to mean 1."""
    swept: bool = False
    """Whether `x` and `offset` already allow for the absorbed factors."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def groups(self) -> np.ndarray | None:
        """Rows that must stay together: clusters, or an absorbed factor's levels if small."""
        if self.clusters is not None:
            return self.clusters[:, 0]
        if self.absorbed is None:
            return None
        widest = self.absorbed[:, self.absorbed.max(axis=0).argmax()]
        levels = np.count_nonzero(np.bincount(widest))
        return widest if levels >= max(len(self) / 50, 10) else None

    def given(self, columns: np.ndarray) -> np.ndarray:
        """`x` for a model of these columns. Held-out rows with gaps fill them from those alone."""
        return self.x

    def take(self, rows: np.ndarray | slice) -> Self:
        """These rows, which may repeat."""
        per_row: dict[str, Any] = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: array[rows] for name, array in per_row.items()})
