"""Each negative binomial model has its own theta, and each gamma model its own dispersion."""

import numpy as np
import pytest
from likelihood_problems import problem_of, random_problem
from numpy.testing import assert_allclose
from r_answers import answers, tables
from scipy import stats

import varsel
from varsel.model.glm.theta import LARGEST_THETA, SMALLEST_THETA
from varsel.search.exact import BestSubset

FAMILIES = {"negative_binomial": "count", "gamma": "size"}


def space_of(family, **options):
    formula, rows = f"{FAMILIES[family]} ~ a + b + c + d + g", tables("generalised")["rows"]
    return varsel.ModelSpace(formula, rows, family=family, convention="r", **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_fit_matches_r(family):
    space = space_of(family)
    for theirs in answers("generalised")[family]:
        fit = space.fit(theirs["terms"])
        for name in "aic", "bic", "deviance", "theta":
            assert_allclose(fit.criteria.get(name, 0), theirs[name], rtol=1e-6)
        assert_allclose(fit.glance()["null.deviance"], theirs["null_deviance"], rtol=1e-6)
        assert_allclose(fit.coefficients.std_error, theirs["std_errors"], rtol=1e-5)
        assert_allclose(fit.augment()[".std.resid"].iloc[0], theirs["residual"], rtol=1e-5)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("family", FAMILIES)
def test_searches_order_the_models_as_r_does(family, criterion):
    space = space_of(family)
    ordered = sorted(answers("generalised")[family], key=lambda model: model[criterion])
    choice = space.best(criterion, top=6)
    assert choice.optimal
    assert_allclose(choice.table[criterion], [model[criterion] for model in ordered[:6]], rtol=1e-8)
    for search in space.forward, space.backward:
        assert list(search(criterion).terms) == ordered[0]["terms"]


def test_a_saved_model_keeps_its_own_theta(tmp_path):
    choice = space_of("negative_binomial").best("bic")
    choice.save(tmp_path / "model.json")
    assert varsel.load(tmp_path / "model.json").fit.criteria == pytest.approx(choice.fit.criteria)


def test_the_loss_on_other_rows_is_the_likelihood_at_the_models_own_theta():
    problem = random_problem(2, "negative_binomial", "log", n=200, extras=True)
    train, test = problem.split(np.arange(120), np.arange(120, 200))
    estimate = train.estimate((0, 1))
    theta, mean = estimate.statistics["theta"], np.exp(estimate.at(test))
    logs = stats.poisson.logpmf(test.y, test.y)
    logs -= stats.nbinom.logpmf(test.y, theta, theta / (theta + mean))
    assert_allclose(train.deviance_of(estimate, test), 2 * test.weights @ logs, rtol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_the_knots_bound_a_models_loss_at_every_theta(seed):
    rng = np.random.RandomState(seed)
    n, shape, size = [15, 100, 2000][seed % 3], [0.1, 2, 50, 1e6][seed % 4], 10 ** rng.uniform(0, 4)
    x = rng.normal(size=(n, 3))
    y = rng.poisson(size * np.exp(x[:, 0] / 2) * rng.gamma(shape, 1 / shape, n))
    problem = problem_of(x, y, "negative_binomial")
    centre = problem.profile((0,))
    knots = problem.knots(centre, centre)
    assert len(knots) < 60
    for subset in (), (0,), (0, 1, 2):
        bound = min(problem.at(*knot).score(subset)[0] for knot in knots)
        loss = problem.score(subset)[0]
        assert bound <= loss * (1 + 1e-9)
        assert subset != (0,) or bound > loss - 1.5
        for theta in np.geomspace(100 * SMALLEST_THETA, LARGEST_THETA, 13):
            assert loss <= problem.at(theta).score(subset)[0] + problem.floor(theta) + 0.01


@pytest.mark.parametrize("name", FAMILIES)
def test_wide_data_needs_no_parameter_from_the_user(name):
    rng = np.random.RandomState(1)
    x = rng.normal(size=(60, 70))
    y = np.ceil(np.exp(2 + x[:, 5] + x[:, 9]) * rng.gamma(6, 1 / 6, 60))
    outcome = BestSubset(max_size=2)(problem_of(x, y, name))
    assert (outcome.chosen, outcome.optimal) == ((5, 9), True)
