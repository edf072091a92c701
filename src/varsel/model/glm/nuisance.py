"""Pearson's residuals, and the dispersion that they measure."""

import numpy as np

from varsel.model.glm.algebra import Observations
from varsel.model.glm.family import Generalised
from varsel.model.glm.losses import evaluate, information
from varsel.model.glm.newton import Fitted, solve
from varsel.terms import Terms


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
