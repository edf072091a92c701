"""Separation, where some rows fit ever better as the coefficients grow, and Firth's cure."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from varsel.linalg import qr_upper
from varsel.model.glm.algebra import Observations
from varsel.model.glm.family import Generalised
from varsel.model.glm.losses import evaluate, information
from varsel.model.glm.newton import Fitted, solve
from varsel.terms import Subset, Terms

_VANISHED, _ROUNDING = 1e-7, 1e-12
"""A fit leaves a separated row less than this loss, plus this share of the deviance."""

_FIRTH_STEPS = 500
_NUDGE = 1e-4
_CLOSE = 0.1
"""Once a step gains less than this, the rows' weights have nearly settled."""


def described(data: Observations, family: Generalised, terms: Terms, fitted: Fitted) -> str | None:
    """A sentence that names the terms that separate, if any do."""
    unbounded = partial(_unbounded, data, family, terms)
    found = causes(lambda subset: unbounded(solve(data, subset)), unbounded(fitted))
    how = "; by ".join(listed(terms, cause) for cause in found)
    what = "outcomes" if family.binary else "zero counts"
    return f"Separation: some {what} are predicted perfectly by {how}." if how else None


def trouble(data: Observations, family: Generalised, terms: Terms, fitted: Fitted) -> str | None:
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
            f"{listed(terms, largest)}: look for extreme values there, or use another link."
        )
    return None


def listed(terms: Terms, subset: Subset | np.ndarray) -> str:
    names = [repr(name) for name in terms.names_of(subset)] or ["the intercept"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]} together"


def causes(unbounded_in: Callable[[list[int]], list[int]], suspects: list[int]) -> list[Subset]:
    """Disjoint sets of the suspects, each of which separates and has no term to spare."""
    found = []
    while suspects:
        cause = suspects
        for term in reversed(suspects):
            if term in cause:
                cause = unbounded_in([other for other in cause if other != term]) or cause
        found.append(tuple(cause))
        suspects = unbounded_in([term for term in suspects if term not in cause])
    return sorted(found)


def _unbounded(data: Observations, family: Generalised, terms: Terms, fitted: Fitted) -> list[int]:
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


def penalise(data: Observations, family: Generalised, fitted: Fitted, near: np.ndarray) -> Fitted:
    """Make Firth's fit, which minimises the deviance less log det(information) and is finite."""
    x, origin = data.x[fitted.columns, : len(data.y)].T, near[fitted.columns]

    def expected(eta: np.ndarray) -> np.ndarray:
        return data.weights * np.maximum(information(family, eta), 1e-300)

    # The search runs in coordinates in which the information starts as the identity.
    basis = np.linalg.inv(qr_upper(x * expected(x @ origin + data.offset)[:, None] ** 0.5))

    def deviance_and_slope(eta: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slope, _ = evaluate(family, eta, data.y)
        return 2 * data.weights @ (loss - data.least_loss), 2 * data.weights * slope

    z, start = x @ basis, x @ origin + data.offset

    def objective(position: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Its value and gradient, and each row's weight in an approximate Hessian."""
        eta = start + z @ position
        (deviance, slope), weights = deviance_and_slope(eta), expected(eta)
        rows = z * weights[:, None] ** 0.5
        lower, failed = scipy.linalg.lapack.dpotrf(rows.T @ rows, lower=True)
        if failed or not np.isfinite(deviance):
            return np.inf, position, weights
        whitened = rows @ np.linalg.inv(lower).T
        leverages = np.einsum("ij,ij->i", whitened, whitened)
        slope -= leverages * np.log(expected(eta + _NUDGE) / expected(eta - _NUDGE)) / (2 * _NUDGE)
        return deviance - 2 * np.log(lower.diagonal()).sum(), slope @ z, weights * (1 + leverages)

    position = np.zeros(fitted.rank)
    with np.errstate(all="ignore"):  # the line search backs away from an overflow
        value, gradient, weights = objective(position)
        before = math.inf
        for _ in range(_FIRTH_STEPS):
            if not before < _CLOSE:
                rows = z * weights[:, None] ** 0.5
                hessian = 2 * (rows.T @ rows)
            step = np.linalg.solve(hessian, gradient)
            if not (decrement := step @ gradient) > 1e-16:
                break
            while not (trial := objective(position - step))[0] <= value + 1e-11 * (1 + abs(value)):
                step /= 2
            # That Hessian leaves out a part of the penalty's, which BFGS updates then learn.
            change, foreseen = gradient - trial[1], hessian @ step
            if change @ step > 0:
                hessian += np.outer(change, change / (change @ step))
                hessian -= np.outer(foreseen, foreseen / (foreseen @ step))
            position, (value, gradient, weights), before = position - step, trial, decrement
    coefficients = np.zeros(len(data.x))
    coefficients[fitted.columns] = origin + basis @ position
    eta = x @ coefficients[fitted.columns] + data.offset
    converged = decrement < 1e-8
    return Fitted(deviance_and_slope(eta)[0], bool(converged), fitted.columns, coefficients, eta)
