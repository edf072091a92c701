"""Sandwich covariances, from each row's score.

Everything is whitened by the model's information, so the model's own covariance is the identity,
and the bread drops out. What is left, the meat, does not depend on the columns' units.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from varsel.estimate import Estimate
from varsel.model.groups import Groups
from varsel.model.problem import Problem

_FITTED_EXACTLY = 1e-10  # one less the leverage, of a direction that only one cluster informs
_BATCH = 2**21  # cells


class Influence(NamedTuple):
    """Each row's score, and what is needed to correct it by (1 − leverage) to the −`power`."""

    scores: np.ndarray
    design: np.ndarray
    leverage: np.ndarray
    power: float
    slight: float = 0.0
    """A group with no more leverage than this is left as it is."""

    @classmethod
    def of(cls, problem: Problem, estimate: Estimate, power: float) -> Self:
        if power:
            design, residuals = problem.linearised(estimate)
            design = design @ estimate.information_root
            scores = design * residuals[:, None]
        else:
            scores = problem.scores(estimate) @ estimate.information_root
            design = scores[:, :0]
        return cls(scores, design, np.einsum("ij,ij->i", design, design), power)

    def sums(self, groups: Groups | None) -> np.ndarray:
        """The corrected score of each group, or of each row.

        With a power of 1 it is the change in the coefficients when the group is left out: exactly
        for least squares, and otherwise by one Newton step.
        """
        if groups is None:
            return self.scores * self._inflation(self.leverage)[:, None]
        sums = groups.sums(self.scores)
        for batch, axes, leverage in self._axes(groups, self.slight):
            along = np.einsum("gij,gi->gj", axes, sums[batch]) * (self._inflation(leverage) - 1)
            sums[batch] += np.einsum("gij,gj->gi", axes, along)
        return sums

    def unchecked(self, groups: Groups | None) -> np.ndarray:
        """A row for each direction that a single group or row informs, and so has no score."""
        least = 1 - _FITTED_EXACTLY
        if groups is None:
            return self.design[self.leverage > least]
        found = [axes.mT[leverage > least] for _, axes, leverage in self._axes(groups, least)]
        return np.vstack([self.design[:0], *found])

    def effective_units(self, groups: Groups | None, bread: np.ndarray) -> np.ndarray:
        """For each coefficient, how many equal groups or rows would inform it as evenly."""
        axes, squares = bread / np.linalg.norm(bread, axis=1, keepdims=True), []
        for batch in np.array_split(axes, len(axes) // 8 + 1):
            shares = (self.design @ batch.T) ** 2  # Each column sums to one.
            shares = shares if groups is None else groups.sums(shares)
            squares.append(np.einsum("ij,ij->j", shares, shares))
        return 1 / np.concatenate(squares)

    def _axes(self, groups: Groups, least: float) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of the groups with more leverage than this, with its axes and their shares."""
        which, width = np.bincount(groups.codes, self.leverage) > least, self.design.shape[1]
        if not which.any():
            return
        order = np.argsort(groups.codes, kind="stable")
        starts = np.cumsum(groups.sizes) - groups.sizes
        for size in np.unique(groups.sizes[which]):
            alike = np.flatnonzero(which & (groups.sizes == size))
            batches = min(len(alike) * size * width // _BATCH + 1, len(alike))
            for batch in np.array_split(alike, batches):
                blocks = self.design[order[starts[batch, None] + np.arange(size)]]
                if size > width:
                    leverage, axes = np.linalg.eigh(blocks.mT @ blocks)
                    yield batch, axes, leverage
                else:
                    axes, lengths, _ = np.linalg.svd(blocks.mT, full_matrices=False)
                    yield batch, axes, lengths**2

    def _inflation(self, leverage: np.ndarray) -> np.ndarray:
        """What is fitted exactly has no score to enlarge."""
        return np.where(1 - leverage > _FITTED_EXACTLY, 1 - leverage, np.inf) ** -self.power


def stratified(sums: np.ndarray, strata: Groups) -> np.ndarray:
    """The meat of units drawn with replacement within strata.

    A stratum with one unit is measured from the overall mean, which errs on the large side.
    """
    sizes = strata.sizes[:, None]
    means = strata.sums(sums) / sizes * (sizes > 1)
    scaled = (sums - means[strata.codes]) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[strata.codes]
    return scaled.T @ scaled


def bartlett(scores: np.ndarray, lags: int) -> np.ndarray:
    """Newey and West's meat. Its weights are those of sums over a moving window."""
    window = lags + 1
    running = np.cumsum(np.pad(scores, ((window, lags), (0, 0))), axis=0)
    moving = running[window:] - running[:-window]
    return moving.T @ moving / window


def square_root(meat: np.ndarray) -> np.ndarray:
    """Two-way clustering can give negative eigenvalues, which become zero, as does rounding."""
    values, vectors = np.linalg.eigh(meat)
    return vectors * np.sqrt(np.where(values > 1e-14 * values.max(initial=0), values, 0))
