"""Choices and intervals when rows are clustered, weighted, or unequal in spread."""

import numpy as np
import pandas as pd
import pytest

from varsel import ModelSpace

REAL = ["x0", "x1", "x2", "flat0"]


def clustered(random, clusters=60, size=20):
    """Twenty columns, of which six are constant within a cluster."""
    group, n = np.arange(clusters * size) // size, clusters * size
    frame = pd.DataFrame(random.randn(n, 14)).add_prefix("x")
    frame = frame.join(pd.DataFrame(random.randn(clusters, 6)[group]).add_prefix("flat"))
    mean = 0.3 * (frame.x0 + frame.x1 + frame.x2) + frame.flat0
    return frame.assign(y=mean + random.randn(clusters)[group] + random.randn(n), group=group)


def surveyed(random, n=1500):
    """Rows with the response are oversampled, and their weights in the thousands make up for it."""
    x = random.randn(8 * n, 12)
    y = random.rand(len(x)) < 1 / (1 + np.exp(1 - 0.8 * x[:, 0] - 0.6 * x[:, 1]))
    chance = np.where(y, 0.25, 0.06) * random.uniform(0.5, 1.5, len(x))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=1 * y, w=1000 / chance)
    return frame[random.rand(len(x)) < chance]


def uneven(random, n=400):
    """A tenth of the rows have four times the spread, and they are the ones that x0 marks."""
    frame = pd.DataFrame(random.randn(n, 6)).add_prefix("x")
    frame["x0"] = 1.0 * (np.arange(n) < n // 10)
    return frame.assign(y=frame.x0 + frame.x1 + random.randn(n) * (1 + 3 * frame.x0))


def covered(fit, truth):
    table = fit.coefficients.loc[list(truth)]
    return (table.lower < list(truth.values())) & (table.upper > list(truth.values()))


def test_with_60_clusters_noise_stays_out_and_intervals_cover():
    random, runs = np.random.RandomState(0), 200
    noise, found, hits = 0, 0, []
    for _ in range(runs):
        space = ModelSpace("y ~ .", clustered(random), cluster="group")
        chosen = set(space.best().terms)
        noise += any(term.startswith("flat") for term in chosen - set(REAL))
        found += chosen >= set(REAL)
        hits.append(covered(space.fit(REAL), {"x0": 0.3, "flat0": 1.0}))
    assert noise <= 0.05 * runs
    assert found >= 0.95 * runs
    assert np.mean(hits, axis=0).min() >= 0.92


def test_with_survey_weights_noise_stays_out_and_intervals_cover():
    random, runs = np.random.RandomState(0), 100
    exact, hits = 0, []
    for _ in range(runs):
        space = ModelSpace("y ~ .", surveyed(random), family="binomial", weights="w")
        exact += space.best().terms == ["x0", "x1"]
        hits.append(covered(space.fit(["x0", "x1"]), {"(Intercept)": -1, "x0": 0.8, "x1": 0.6}))
    assert exact >= 0.85 * runs
    assert np.mean(hits) >= 0.92


@pytest.mark.parametrize(("cov", "least", "most"), [("HC3", 0.92, 0.98), (None, 0, 0.7)])
def test_with_unequal_spread_only_robust_intervals_cover(cov, least, most):
    random = np.random.RandomState(0)
    fits = (ModelSpace("y ~ .", uneven(random), cov=cov).fit(["x0", "x1"]) for _ in range(150))
    assert least <= np.mean([covered(fit, {"x0": 1.0}) for fit in fits]) <= most
