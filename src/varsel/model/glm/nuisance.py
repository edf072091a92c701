"""Gamma's dispersion and the negative binomial's theta, estimated once from the full model."""

from dataclasses import replace

import numpy as np
import scipy

from varsel.errors import InputError
from varsel.model.glm.algebra import Observations
from varsel.model.glm.family import Generalised
from varsel.model.glm.losses import evaluate, information
from varsel.model.glm.newton import Fitted, solve
from varsel.terms import Terms

LARGEST_THETA = 1e8
"""Stands for infinity, at which the negative binomial is the Poisson."""


def residuals(family: Generalised, eta: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Pearson's, unweighted. In size they are the slope over the root of the information."""
    slope, spread = evaluate(family, eta, y)[1], np.sqrt(information(family, eta))
    sizes = np.divide(slope, spread, out=np.zeros_like(slope), where=spread > 0)
    return np.copysign(sizes, y - family.mean(eta))


def dispersion(data: Observations, family: Generalised, fitted: Fitted) -> float:
    """Pearson's χ² for each residual degree of freedom; NaN if there are none."""
    spare = len(data.y) - fitted.rank
    pearson = data.weights @ residuals(family, fitted.eta, data.y) ** 2
    return float(pearson / spare) if spare > 0 else np.nan


def sparse_fit(data: Observations, family: Generalised, terms: Terms, null: Fitted) -> Fitted:
    """A model to measure the dispersion by, where the full one leaves too few rows for that.

    Terms enter by their scores, and the path is cut by extended BIC with a free dispersion.
    """
    n, x = len(data.y), data.x[:-1, : len(data.y)]
    penalty, widths = np.log(n) + 2 * np.log(len(x)), np.diff(terms.starts)
    path, subset = [null], list[int]()
    while True:
        best = min(path, key=lambda fit: n * np.log(fit.deviance + 1e-9) + penalty * fit.rank)
        allowed = (path[-1].rank + widths <= n / 2) & ~np.isin(range(len(terms)), subset)
        if not allowed.any() or path[-1].rank > best.rank + 12 or len(subset) == 100:
            return best
        slopes, curvatures = evaluate(family, path[-1].eta, data.y)[1:] * data.weights
        scores = (x @ slopes) ** 2 / (np.einsum("ij,ij,j->i", x, x, curvatures) + 1e-300)
        subset.append(terms.owner[np.argmax(np.where(allowed[terms.owner], scores, -1))])
        path.append(solve(data, sorted(subset), path[-1].coefficients))


def completed(data: Observations, family: Generalised) -> Generalised:
    """The family with whichever of its parameters the user left out."""
    if family.name == "gamma" and family.dispersion is None:
        data = data.under(family)
        estimate = dispersion(data, family, _full_model(data, "dispersion"))
        return replace(family, dispersion=max(estimate, 1e-12))  # a perfect fit has none
    if family.name == "negative_binomial" and family.theta is None:
        return replace(family, theta=_theta(data, family))
    return family


def _full_model(data: Observations, purpose: str, near: np.ndarray | None = None) -> Fitted:
    fitted = solve(data, range(len(data.span.starts) - 1), near)
    if fitted.rank < len(data.y):
        return fitted
    raise InputError(
        f"The full model has too few rows ({len(data.y)}) to estimate `{purpose}`, which all "
        f"models share. Give `{purpose}`, or use fewer candidates."
    )


def _theta(data: Observations, family: Generalised) -> float:
    """The root of the profile likelihood's slope."""
    y, near, digamma = data.y, None, scipy.special.digamma

    def slope(log_theta: float) -> float:
        nonlocal near
        theta = np.exp(log_theta)
        fitted = _full_model(data.under(replace(family, theta=theta)), "theta", near)
        near, mean = fitted.coefficients, family.mean(fitted.eta)
        rows = digamma(y + theta) - digamma(theta) - np.log1p(mean / theta)
        return theta * float(data.weights @ (rows + (mean - y) / (mean + theta)))

    # Past this, counts vary by under a ten-thousandth more than Poisson's, and rounding takes over.
    high = np.log(min(1e4 * y.max(), LARGEST_THETA))
    low = 0.0
    while slope(low) < 0:
        low, high = low - 2, low
    if slope(high) > 0:
        return LARGEST_THETA
    return float(np.exp(scipy.optimize.brentq(slope, low, high, xtol=1e-11)))
