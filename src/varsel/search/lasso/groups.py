"""The coordinates in which a penalty is measured.

A numeric column is standardised. The columns of a factor or spline are made orthonormal, so that
the penalty is on the term's part of the linear predictor, whatever its coding (Simon and
Tibshirani, 2012). An interaction is first cleared of its parents, so it brings them in with it.
"""

import numpy as np

from varsel.linalg import Triangle, qr_upper
from varsel.terms import Subset, Terms


class Coordinates:
    """The new columns are the forced ones, the numeric ones, and then each other term's."""

    def __init__(self, terms: Terms, forced: Subset, triangle: Triangle, sparse: bool) -> None:
        """A `sparse` penalty needs only the first of several copies of a column."""
        self._terms, self._triangle = terms, triangle
        self.spreads = triangle.norms[:-1] / triangle.weight_sum**0.5
        order, plain = np.argsort(terms.tie_rank), np.diff(terms.starts) == 1
        plain[list(terms.parents)] = False
        free = np.isin(order, forced)
        self._numeric = terms.starts[order[plain[order] & ~free]]
        self._numeric = self._numeric[self.spreads[self._numeric] > 0]
        if sparse:
            self._numeric = self._numeric[~self._copies()]
        wholes = [
            self._orthonormal((t,), terms.parents.get(t, ())) for t in order[~plain[order] & ~free]
        ]
        self._free = self._orthonormal(forced, ())
        self._wholes = [whole for whole in wholes if whole[1].size]
        self.free = self._free[1].shape[1]
        sizes = [basis.shape[1] for _, basis in self._wholes]
        self.widths = np.append(np.ones(self.free + len(self._numeric), int), np.array(sizes, int))
        self.weights = np.sqrt(self.widths) * (np.arange(len(self.widths)) >= self.free)

    def columns(self, x: np.ndarray, centre: np.ndarray | None = None, ones: int = 0) -> np.ndarray:
        """The new columns at these rows, after any columns of ones."""
        centre = np.zeros(x.shape[1]) if centre is None else centre
        # One gather makes the whole matrix, and the other parts then overwrite their places.
        first, places = ones + self.free, np.zeros(ones + self.widths.sum(), np.intp)
        last = first + len(self._numeric)
        places[first:last], scales = self._numeric, np.zeros(len(places))
        scales[first:last] = 1 / self.spreads[self._numeric]
        z = x.take(places, axis=1) if x.size else np.zeros((len(x), len(places)))
        z -= centre.take(places) if x.size else 0
        z *= scales
        z[:, :ones] = 1
        for place, columns, basis in self._blocks():
            z[:, ones:][:, place] = (x[:, columns] - centre[columns]) @ basis
        return z

    def slopes(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The design columns in use and their slopes, from knots × new columns × predictors."""
        used = np.count_nonzero(coefficients, axis=(0, 2)) > 0
        numeric = self.free + np.flatnonzero(used[self.free :][: len(self._numeric)])
        own = self._numeric[numeric - self.free]
        blocks = [block for block in self._blocks() if used[block[0]].any()]
        columns = np.unique(np.concatenate([own, *(block[1] for block in blocks)]))
        slopes = np.zeros((len(coefficients), len(columns), coefficients.shape[2]))
        slopes[:, columns.searchsorted(own)] = coefficients[:, numeric] / self.spreads[own, None]
        for place, sources, basis in blocks:
            slopes[:, columns.searchsorted(sources)] += basis @ coefficients[:, place]
        return columns, slopes

    def _blocks(self) -> list[tuple[slice, np.ndarray, np.ndarray]]:
        """For the forced terms and each whole term: its place, its design columns and its basis."""
        blocks, end = [(slice(self.free), *self._free)], self.free + len(self._numeric)
        for columns, basis in self._wholes:
            blocks.append((slice(end, end := end + basis.shape[1]), columns, basis))
        return blocks

    def _orthonormal(self, own: Subset, parents: Subset) -> tuple[np.ndarray, np.ndarray]:
        """Design columns, and the combinations of them that span what `own` adds to `parents`."""
        before, triangle = self._terms.columns(parents), self._triangle
        columns = np.append(before, self._terms.columns(own))
        if not len(columns):
            return columns, np.zeros((0, 0))
        kept = triangle.solve(columns).kept
        columns = columns[kept]
        basis = np.linalg.inv(qr_upper(triangle.matrix[:, columns])) * triangle.weight_sum**0.5
        return columns, basis[:, ~np.isin(columns, before)]

    def _copies(self) -> np.ndarray:
        """Which numeric columns are multiples of an earlier one, as three random sums show."""
        matrix, columns = self._triangle.matrix, self._numeric
        sums = np.random.default_rng(0).normal(size=(3, len(matrix))) @ matrix
        prints = np.abs(sums[:, columns] / self._triangle.norms[columns])
        order = np.argsort(prints[0], kind="stable")
        differs = (np.abs(np.diff(prints[:, order], prepend=-1)) > 1e-11).any(axis=0)
        copies = np.ones(len(columns), bool)
        copies[np.minimum.reduceat(order, np.flatnonzero(differs))] = False
        return copies
