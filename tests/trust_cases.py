"""Small problems, and plain least squares on them, for the tests of the trust methods."""

from itertools import combinations

import numpy as np
import pandas as pd

from varsel.search.catalog import make_search
from varsel.trust.study import Study


def simulated(seed=0, n=80, p=6, family="gaussian"):
    """Correlated columns x0, x1, ..., of which the first three explain y less and less."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    eta = X[:, :3] @ [0.7, -0.4, 0.2]
    y = {
        "gaussian": lambda: eta + rng.normal(size=n),
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(-2 * eta))),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "gamma": lambda: rng.gamma(3, np.exp(eta) / 3),
        "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta))),
    }[family]()
    return X, y.astype(float)


def study_of(space, seed, group_by=None):
    return Study.of(space.problem, space.design, make_search("forward"), seed, group_by)


def frame_of(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def subsets(p):
    return [subset for size in range(p + 1) for subset in combinations(range(p), size)]


def with_ones(X, subset):
    return np.column_stack([np.ones(len(X)), X[:, list(subset)]])


def least_squares(X, y, subset):
    return np.linalg.lstsq(with_ones(X, subset), y)[0]


def penalised(X, y, subset, penalty):
    """An information criterion, up to a constant."""
    design = with_ones(X, subset)
    rss = np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)
    return len(y) * np.log(rss) + penalty * np.linalg.matrix_rank(design)


def best_by_bic(X, y):
    return min(subsets(X.shape[1]), key=lambda subset: penalised(X, y, subset, np.log(len(y))))
