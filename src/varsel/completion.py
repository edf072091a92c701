"""Gaps in new rows, filled from the rest of each row and never from a response."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_RIDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Completion:
    """The means and covariance of design columns, which give a gap's best linear prediction.

    A factor's gap gets a share of each level. No row of the training data is kept.
    """

    means: np.ndarray
    covariance: np.ndarray

    def cut(self, columns: np.ndarray) -> Self:
        return type(self)(self.means[columns], self.covariance[np.ix_(columns, columns)])

    def fill(
        self, x: np.ndarray, slopes: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`x` with each NaN filled, and the variance that the gaps leave in `x @ slopes`."""
        gaps, doubt = np.isnan(x), np.zeros(len(x))
        if not len(rows := np.flatnonzero(gaps.any(axis=1))):
            return x, doubt
        spreads = np.sqrt(self.covariance.diagonal())
        spreads = np.where(spreads > 0, spreads, 1.0)
        correlation = self.covariance / np.outer(spreads, spreads)
        precision = np.linalg.inv(correlation + _RIDGE * np.eye(len(spreads)))
        pulls = np.nan_to_num((x[rows] - self.means) / spreads) @ precision
        weights = np.zeros(len(spreads)) if slopes is None else slopes * spreads
        x, counts = x.copy(), gaps[rows].sum(axis=1)
        # Rows with as many gaps are solved together, a few megabytes at a time.
        for count in np.unique(counts).tolist():
            alike = np.flatnonzero(counts == count)
            for some in np.array_split(
                alike, min(len(alike) * count**2 // 500_000 + 1, len(alike))
            ):
                lacking = np.nonzero(gaps[rows[some]])[1].reshape(-1, count)
                right = np.stack([-pulls[some[:, None], lacking], weights[lacking]], axis=2)
                solved = np.linalg.solve(precision[lacking[:, :, None], lacking[:, None]], right)
                filled = self.means[lacking] + spreads[lacking] * solved[:, :, 0]
                x[rows[some, None], lacking] = filled
                doubt[rows[some]] = (weights[lacking] * solved[:, :, 1]).sum(axis=1)
        return x, doubt
