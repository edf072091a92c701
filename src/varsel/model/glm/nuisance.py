"""Gamma's dispersion and the negative binomial's theta, estimated once from the full model."""

from dataclasses import replace

import numpy as np

from varsel.errors import InputError
from varsel.families import Family
from varsel.model.glm.arrays import Data
from varsel.model.glm.losses import evaluate, information
from varsel.model.glm.solver import Fitted, solve

LARGEST_THETA = 1e8
"""Stands for infinity, at which the negative binomial is the Poisson."""


def residuals(family: Family, eta: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Pearson's, unweighted. In size they are the slope over the root of the information."""
    slope, spread = evaluate(family, eta, y)[1], np.sqrt(information(family, eta))
    sizes = np.divide(slope, spread, out=np.zeros_like(slope), where=spread > 0)
    return np.copysign(sizes, y - family.mean(eta))


def pearson(data: Data, family: Family, eta: np.ndarray) -> float:
    return float(data.weights @ residuals(family, eta, data.y) ** 2)


def dispersion(data: Data, family: Family, fitted: Fitted) -> float:
    """Pearson's χ² for each residual degree of freedom; NaN if there are none."""
    spare = len(data.y) - fitted.rank
    return pearson(data, family, fitted.eta) / spare if spare > 0 else np.nan


def completed(data: Data, family: Family) -> Family:
    """The family with whichever of its parameters the user left out."""
    if family.name == "gamma" and family.dispersion is None:
        data = data.under(family)
        estimate = dispersion(data, family, _full_model(data, "dispersion"))
        return replace(family, dispersion=max(estimate, 1e-12))  # a perfect fit has none
    if family.name == "negative_binomial" and family.theta is None:
        return replace(family, theta=_theta(data, family))
    return family


def _full_model(data: Data, purpose: str, near: np.ndarray | None = None) -> Fitted:
    fitted = solve(data, range(len(data.span.starts) - 1), near)
    if fitted.rank < len(data.y):
        return fitted
    raise InputError(
        f"The full model has too few rows ({len(data.y)}) to estimate `{purpose}`, which all "
        f"models share. Give `{purpose}`, or use fewer candidates."
    )


def _theta(data: Data, family: Family) -> float:
    """The root of the profile likelihood's slope."""
    from scipy.optimize import brentq
    from scipy.special import digamma

    y, near = data.y, None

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
    return LARGEST_THETA if slope(high) > 0 else float(np.exp(brentq(slope, low, high, xtol=1e-11)))
