"""Separation: rows that a model fits ever better as its coefficients grow without limit."""

import numpy as np

from varsel.families import Family
from varsel.linalg import qr_upper
from varsel.model.glm.arrays import Data
from varsel.model.glm.losses import evaluate
from varsel.model.glm.solver import Fitted, solve
from varsel.terms import Subset, Terms

_VANISHED, _ROUNDING = 1e-7, 1e-12
"""A fit leaves a separated row less than this loss, plus this share of the deviance."""


def described(data: Data, family: Family, terms: Terms, fitted: Fitted) -> str | None:
    """A sentence that names the terms that separate, if any do."""
    how = "; by ".join(_listed(terms, cause) for cause in _causes(data, family, terms, fitted))
    what = "outcomes" if family.binary else "zero counts"
    return f"Separation: some {what} are predicted perfectly by {how}." if how else None


def trouble(data: Data, family: Family, terms: Terms, fitted: Fitted) -> str | None:
    """Why this fit's coefficients cannot be trusted, with the terms responsible."""
    if separation := described(data, family, terms, fitted):
        return (
            f"{separation} The likelihood has no maximum, so those coefficients, their standard "
            "errors and p-values mean nothing; the deviance is the limit as they grow. Use "
            "`firth=True` for finite estimates, merge rare levels, or leave those terms out."
        )
    if not fitted.converged:
        pull = np.abs(fitted.coefficients[:-1])
        largest = np.unique(terms.owner[(pull > 0) & (pull >= pull.max(initial=0) / 2)])
        return (
            "The fit did not converge. Its largest coefficients are on "
            f"{_listed(terms, largest)}: look for extreme values there, or use another link."
        )
    return None


def _listed(terms: Terms, subset: Subset | np.ndarray) -> str:
    names = [repr(name) for name in terms.names_of(subset)] or ["the intercept"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]} together"


def _causes(data: Data, family: Family, terms: Terms, fitted: Fitted) -> list[Subset]:
    """Disjoint sets of terms, each of which separates and has no term to spare."""

    def unbounded_in(subset: list[int]) -> list[int]:
        return _unbounded(data, family, terms, solve(data, subset))

    causes, suspects = [], _unbounded(data, family, terms, fitted)
    while suspects:
        cause = suspects
        for term in reversed(suspects):
            if term in cause:
                cause = unbounded_in([other for other in cause if other != term]) or cause
        causes.append(tuple(cause))
        suspects = unbounded_in([term for term in suspects if term not in cause])
    return sorted(causes)


def _unbounded(data: Data, family: Family, terms: Terms, fitted: Fitted) -> list[int]:
    """The terms with a coefficient that only perfectly predicted rows determine."""
    at_edge = (data.y == 0) | (family.binary & (data.y == 1))
    losses = data.weights * (evaluate(family, fitted.eta, data.y)[0] - data.least_loss)
    least = _VANISHED * min(data.weights.mean(), 1) + _ROUNDING * fitted.deviance
    vanished = at_edge & (losses < least)
    if not vanished.any() or not fitted.rank:
        return []
    x = data.x[fitted.columns, : len(data.y)].T
    whiten = np.linalg.inv(qr_upper(x.copy()))
    _, spans, directions = np.linalg.svd(qr_upper((x * ~vanished[:, None]) @ whiten))
    free = np.linalg.norm(whiten @ directions[spans < 1e-6].T, axis=1)
    columns = fitted.columns[free > 1e-6 * free.max()]
    return np.unique(terms.owner[columns[columns < len(terms.owner)]]).tolist()
