from dataclasses import replace

import numpy as np
import pytest
from search_cases import correlated, linear, mixed, refit
from sklearn.linear_model import LassoLars, LassoLarsIC, lars_path
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from varsel.errors import InputError
from varsel.folds import k_fold, time_ordered
from varsel.search.lasso import Lasso
from varsel.terms import Terms


def by_column(problem):
    return replace(problem, terms=Terms.numeric(problem.terms.column_names))


def standardised(outcome, problem):
    """Knots × design columns."""
    used, zeros = outcome.path.standardised, np.zeros(len(outcome.models))
    return np.column_stack([used.get(name, zeros) for name in problem.terms.column_names])


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("seed", range(10))
def test_agrees_with_lasso_lars_ic(criterion, seed):
    x, y = correlated(seed, p=14, noise=3)
    x = x * np.geomspace(0.01, 100, 14) + 5
    problem = linear(x, y)
    path = Lasso(criterion=criterion)(problem)
    peer = make_pipeline(StandardScaler(), LassoLarsIC(criterion)).fit(x, y)
    assert path.path.alphas == pytest.approx(peer[-1].alphas_, abs=1e-10)
    assert path.figures[f"lasso_{criterion}"] == pytest.approx(peer[-1].criterion_)
    assert path.chosen == tuple(np.flatnonzero(peer[-1].coef_))
    intercept, *slopes = path.penalised.coefficients
    assert intercept + x[:, path.chosen] @ slopes == pytest.approx(peer.predict(x))
    assert path.models[path.position][1:] == pytest.approx(refit(problem, path.chosen))


def test_a_column_can_leave_the_path():
    x, y = correlated(0, n=25, p=20)
    problem = linear(x, y)
    path = Lasso()(problem)
    peer = lars_path(StandardScaler().fit_transform(x), y - y.mean(), method="lasso")[2]
    assert "drop" in path.path.steps()["action"]
    assert standardised(path, problem) == pytest.approx(peer.T, abs=1e-8)


@pytest.mark.parametrize(
    "problem",
    [by_column(mixed(seed, dependent=seed > 5)) for seed in range(16)]
    + [linear(*correlated(seed, n=20, p=60)) for seed in range(4)],
)
def test_every_knot_meets_the_conditions_for_a_minimum(problem):
    x, y, weights = problem.sample.x, problem.sample.y, problem.sample.weights
    weights = np.ones(len(y)) if weights is None else weights
    weights = weights / weights.sum()
    spread = np.sqrt(weights @ (x - weights @ x * problem.sample.intercept) ** 2)
    path = Lasso()(problem)
    coefficients = standardised(path, problem) / spread
    spread[problem.terms.columns(problem.forced)] = 0
    assert path.path.alphas[-1] == pytest.approx(0, abs=1e-9)
    for alpha, slopes in zip(path.path.alphas, coefficients, strict=True):
        residual = y - x @ slopes
        residual = weights * (residual - weights @ residual * problem.sample.intercept)
        pull, used = residual @ x, slopes != 0
        assert (np.abs(pull) <= alpha * spread + 1e-9).all()
        assert pull[used] == pytest.approx((alpha * spread * np.sign(slopes))[used], abs=1e-9)


@pytest.mark.parametrize("ordered", [False, True])
def test_cross_validation_standardises_and_fits_inside_each_fold(ordered):
    x, y = correlated(3, noise=3)
    options = {"folds": 4, "ordered": ordered}
    path = Lasso(criterion="cv", **options)(linear(x, y))

    def error(alpha, train, test):
        peer = make_pipeline(StandardScaler(), LassoLars(alpha)).fit(x[train], y[train])
        return np.mean((y[test] - peer.predict(x[test])) ** 2)

    splits = time_ordered(80, 4) if ordered else k_fold(80, 4)
    errors = np.array([[error(alpha, *split) for split in splits] for alpha in path.path.alphas])
    mean = errors.mean(axis=1)
    assert path.figures["cv"] == pytest.approx(mean, rel=1e-3)
    assert path.position == mean.argmin()
    limit = mean.min() + errors[mean.argmin()].std(ddof=1) / 2
    assert Lasso(one_se=True, **options)(linear(x, y)).position == np.argmax(mean <= limit)


def test_a_column_that_reaches_zero_at_a_perfect_fit_is_not_chosen():
    a, b, blur = np.random.default_rng(0).normal(size=(3, 30))
    path = Lasso()(linear(np.column_stack([a, b, a + b + blur / 3]), a + b))
    assert path.models[1].subset == (2,)
    assert path.chosen == (0, 1)


def test_max_size_counts_terms():
    assert len(Lasso(criterion="rss", max_size=3)(mixed(1)).chosen) == 3


def test_a_wide_path_goes_as_far_as_the_choice_needs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 700))
    path = Lasso()(linear(x, x[:, :60].sum(axis=1) + 0.1 * rng.normal(size=600)))
    assert set(range(60)) <= set(path.chosen)
    assert "cut short" in path.notes[0]


@pytest.mark.parametrize("options", [{"criterion": "press"}, {"criterion": "aic", "one_se": True}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        Lasso(**options)
