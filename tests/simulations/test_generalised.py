"""Statistical claims about generalised models, checked on seeded data."""

import numpy as np
import pytest
from likelihood_problems import problem_of

from varsel.search.stepwise import Stepwise


@pytest.mark.parametrize("columns", [90, 300])
@pytest.mark.parametrize("overdispersed", [False, True])
def test_wide_counts_are_called_overdispersed_just_when_they_are(overdispersed, columns):
    caught, noise, found = [], [], []
    for seed in range(12):
        rng = np.random.RandomState(seed)
        x = rng.normal(size=(100, columns))
        mean = np.exp(1.5 + x[:, :3].sum(axis=1) * 0.5)
        y = rng.poisson(mean + overdispersed * mean * (rng.gamma(mean / 4, 4 / mean) - 1))
        problem = problem_of(x, y, "poisson")
        chosen = np.array(Stepwise(direction="forward")(problem).chosen)
        caught.append(problem.baseline.quasi)
        noise.append(np.sum(chosen >= 3))
        found.append(np.sum(chosen < 3))
    assert np.mean(caught) == pytest.approx(float(overdispersed), abs=0.1)
    assert np.mean(noise) < 1
    assert np.mean(found) > (1.5 if overdispersed else 2.9)
