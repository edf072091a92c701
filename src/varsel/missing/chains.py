"""Chained equations: each gap is filled with the value of a similar row, its donor.

Every variable in turn is regressed on the others and the response, with drawn parameters, and
rows are matched on their predictions. Variables tend to be missing together, so each regression's
cross-products are the last one's, corrected for the few rows that join or leave.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtrs

from varsel.missing.work import for_each
from varsel.parallel import single_threaded_blas

WARM_UP, KEPT = 2, 2
"""A chain's first sweeps are discarded, and each of the next is one imputation."""

_DONORS = 5
_MOST_LEVELS = 40
"""A factor's rarer levels are modelled as one, and told apart only by their donors."""
_MOST_COLUMNS = 300
_SCREENED = 60
"""In a table with more than `_MOST_COLUMNS`, a variable has at most so many predictors."""
_ROWS_PER_PREDICTOR = 3
_FEW_GAPS = 0.02
_RIDGE = 1.0
"""The prior that steadies dependent columns and rare levels is worth one row."""


def impute(
    values: np.ndarray, factors: Sequence[bool], response: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """A row for each imputation, with a value for each NaN of `values`, taken column by column.

    A factor's column holds codes from 0. Each column needs an observed value. The columns of
    `response` are complete, and predict every variable.
    """
    columns, seeds = np.nonzero(np.isnan(values.T))[0], np.random.default_rng(seed)
    with single_threaded_blas():
        start = Chain(values, factors, response, seeds)

        def run(random: np.random.Generator) -> np.ndarray:
            return values[start.fork(random).imputations(), columns]

        chains = for_each("Imputing", run, seeds.spawn(-(-count // KEPT)), *start.table.shape)
    return np.vstack(chains)[:count]


@dataclass(frozen=True)
class Equation:
    """The regression of one incomplete variable."""

    variable: int
    gaps: np.ndarray
    observed: np.ndarray
    joining: np.ndarray
    leaving: np.ndarray
    """The rows by which `observed` differs from that of the equation before."""
    own: slice
    """Its columns in the coded table."""
    columns: np.ndarray | slice
    """The ascending columns that it involves, with its own."""
    place: slice
    """Where its own are among those."""
    levels: np.ndarray | None
    """For a factor of three levels or more, that of each observed row, from the commonest."""


class Chain:
    def __init__(
        self,
        values: np.ndarray,
        factors: Sequence[bool],
        response: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        self.random, gaps = random, np.isnan(values)
        order = _order(gaps)
        lead = [np.ones((len(values), 1)), *(_coded(column, False) for column in response.T)]
        blocks = [_coded(values[:, j], factors[j]) for j in order]
        self.table = np.hstack([*lead, *blocks])
        self.lead = len(lead)
        starts = np.cumsum([self.lead, *(block.shape[1] for block in blocks)]).tolist()
        own = {j: slice(starts[at], starts[at + 1]) for at, j in enumerate(order.tolist())}
        incomplete = order[gaps.any(axis=0)[order]].tolist()
        self.equations = [
            self._equation(j, gaps[:, j], gaps[:, incomplete[at - 1]], own[j])
            for at, j in enumerate(incomplete)
        ]
        self.products: np.ndarray | None = None
        """Those of the rows that the last regression used, unless each is quicker made afresh."""
        if self.equations and self._worth_correcting():
            rows = self.table[self.equations[-1].observed]
            self.products = rows.T @ rows

    def fork(self, random: np.random.Generator) -> Self:
        """A chain that goes on from here by itself."""
        other = copy(self)
        other.random, other.table, other.products = random, self.table.copy(), copy(self.products)
        return other

    def imputations(self) -> np.ndarray:
        """A row for each imputation, with the donor of each gap.

        Variables that are missing together and closely related change slowly, so a chain is short.
        It starts by predicting each variable from only those before it.
        """
        warm_up = WARM_UP if len(self.equations) > 1 else 0
        return np.array([self.sweep(afresh=at == 0) for at in range(warm_up + KEPT)][warm_up:])

    def sweep(self, afresh: bool = False) -> np.ndarray:
        donors = {each.variable: self._update(each, afresh) for each in self.equations}
        return np.concatenate([np.empty(0, np.intp), *(donors[j] for j in sorted(donors))])

    def _worth_correcting(self) -> bool:
        width, equations = self.table.shape[1], self.equations
        changes = sum(len(each.joining) + len(each.leaving) + 20 for each in equations)
        afresh = sum(len(e.observed) * self.table[0, e.columns].size ** 2 for e in equations)
        return changes * width**2 < afresh

    def _equation(
        self, variable: int, gaps: np.ndarray, before: np.ndarray, own: slice
    ) -> Equation:
        observed, width = np.flatnonzero(~gaps), self.table.shape[1]
        room, place = len(observed) // _ROWS_PER_PREDICTOR, own
        columns: np.ndarray | slice = slice(None)
        if gaps.mean() < _FEW_GAPS and width > 2 * _SCREENED:  # they cannot sway any estimate
            room = min(room, _SCREENED // 3)
        if width > min(room + own.stop - own.start, _MOST_COLUMNS):
            # As in mice's quickpred, keep what is most related to the variable or to the response.
            rows = self.table[observed]
            rows -= rows.mean(axis=0)
            rows /= np.maximum(np.linalg.norm(rows, axis=0), 1e-8)
            related = abs(rows.T @ rows[:, np.r_[1 : self.lead, own]]).max(axis=1)
            related[: self.lead] = related[own] = -1
            best = np.argsort(-related, kind="stable")[: min(room, _SCREENED)]
            columns = np.unique(np.r_[: self.lead, own, best])
            place = slice(*columns.searchsorted([own.start, own.stop]).tolist())
        levels = self.table[observed, own].argmax(axis=1) if own.stop - own.start > 1 else None
        changes = np.flatnonzero(before & ~gaps), np.flatnonzero(gaps & ~before)
        return Equation(
            variable, np.flatnonzero(gaps), observed, *changes, own, columns, place, levels
        )

    def _update(self, equation: Equation, afresh: bool) -> np.ndarray:
        """Fill one variable's gaps again, and return their donors."""
        table, gaps, observed, own = self.table, equation.gaps, equation.observed, equation.own
        rows, products = table[:, equation.columns], self._products(equation)
        predictions = rows @ self._regress(products, equation.place, len(observed), afresh)
        width = own.stop - own.start
        offered, wanted = predictions[observed, :width], predictions[gaps, width:]
        if equation.levels is None:
            donors = observed[self._match(offered[:, 0], wanted[:, 0])]
        else:
            donors = observed[self._match_levels(offered, wanted, equation.levels)]
        table[gaps, own] = table[donors, own]
        return donors

    def _products(self, equation: Equation) -> np.ndarray:
        """The cross-products of an equation's columns on its observed rows."""
        if self.products is None:
            rows = self.table[:, equation.columns].take(equation.observed, axis=0)
            return rows.T @ rows
        for sign, changed in (1, equation.joining), (-1, equation.leaving):
            if len(rows := self.table.take(changed, axis=0)):
                self.products += sign * (rows.T @ rows)
        return self.products[equation.columns][:, equation.columns].copy()

    def _regress(self, products: np.ndarray, own: slice, rows: int, afresh: bool) -> np.ndarray:
        """The coefficients of the columns `own` on the rest, beside a draw from their posterior."""
        unused = slice(own.start, None) if afresh else own
        right, total = products[:, own].copy(), products[own, own].copy()
        right[unused] = products[unused] = products[:, unused] = 0
        products.flat[:: len(products) + 1] += _RIDGE
        upper = np.linalg.cholesky(products).T  # SciPy's would hold up the other threads.
        effects = dtrtrs(upper, right, trans=1)[0]
        df = max(rows - (own.start if afresh else len(products) - len(total)), 2)
        residual = (total - effects.T @ effects) / self.random.chisquare(df)
        if len(total) == 1:
            root = np.sqrt(abs(residual))
        else:
            variances, axes = np.linalg.eigh(residual)
            root = (axes * np.sqrt(abs(variances))).T
        noise = self.random.standard_normal(effects.shape) @ root
        noise[unused] = 0
        return dtrtrs(upper, np.concatenate([effects, effects + noise], axis=1))[0]

    def _match(self, offered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """For each wanted prediction, the place of one of the few offered that are nearest."""
        order = offered.argsort()
        offered, count = offered[order], min(_DONORS, len(offered))
        nearest = (offered[1:] + offered[:-1]).searchsorted(2 * wanted)
        first = np.minimum(np.maximum(nearest - count // 2, 0), len(offered) - count)
        last = first + count
        if (offered[count - 1 :] - offered[: len(offered) - count + 1]).min() < 1e-10:
            low, high = (offered.searchsorted(offered[nearest] + gap) for gap in (-1e-10, 1e-10))
            tied = high - low >= count  # Where many predictions are equal, all are donors.
            first, last = np.where(tied, low, first), np.where(tied, high, last)
        # The same few donors may serve many gaps, whatever the drawn parameters. Weighting them by
        # a Bayesian bootstrap lets the imputations differ by as much as other donors would have.
        mass = np.append(0, self.random.standard_exponential(len(offered)).cumsum())
        drawn = mass[first] + self.random.random(len(wanted)) * (mass[last] - mass[first])
        return order[np.minimum(mass.searchsorted(drawn, "right"), last) - 1]

    def _match_levels(
        self, offered: np.ndarray, wanted: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """Decide on one level at a time, by matching on its discriminant against the later ones."""
        counts, donors = np.bincount(levels), np.empty(len(wanted), np.intp)
        pool, open_ = np.arange(len(levels)), np.arange(len(wanted))
        for level in range(len(counts) - 1):
            contrast = np.zeros(len(counts))
            contrast[level], contrast[level + 1 :] = counts[level + 1 :].sum() / counts[level], -1
            donors[open_] = pool[self._match(offered[pool] @ contrast, wanted[open_] @ contrast)]
            pool, open_ = pool[levels[pool] > level], open_[levels[donors[open_]] > level]
            if not len(open_):
                break
        return donors


def _order(gaps: np.ndarray) -> np.ndarray:
    """The complete variables first, and then always the one whose gaps are most like the last."""
    order = np.argsort(counts := gaps.sum(axis=0), kind="stable")
    first = np.count_nonzero(counts == 0)
    if len(order) - first <= _MOST_COLUMNS:
        masks = np.packbits(gaps.T, axis=1)
        for at in range(first + 1, len(order)):
            differences = np.bitwise_count(masks[order[at:]] ^ masks[order[at - 1]]).sum(axis=1)
            nearest = at + differences.argmin()
            order[at : nearest + 1] = np.roll(order[at : nearest + 1], 1)
    return order


def _coded(values: np.ndarray, is_factor: bool) -> np.ndarray:
    """A standardised column, or centred indicators of the levels, with zeros at the gaps."""
    seen = ~np.isnan(values)
    known = values[seen]
    counts = np.bincount(known.astype(np.intp)) if is_factor else np.empty(0)
    if (width := min(int((counts > 0).sum()), _MOST_LEVELS)) > 2:
        ranks = np.argsort(np.argsort(-counts, kind="stable"))[known.astype(np.intp)]
        columns = np.eye(width)[np.minimum(ranks, width - 1)]
    else:
        known = known - known.min()
        known /= known.max() or 1  # so that its squares cannot overflow
        columns = known[:, None] / (known.std() or 1)
    coded = np.zeros((len(values), columns.shape[1]))
    coded[seen] = columns - columns.mean(axis=0)
    return coded
