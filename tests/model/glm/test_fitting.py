import pickle
from dataclasses import replace

import numpy as np
import pytest
from likelihood_problems import KINDS, oracle, problem_of, random_problem
from numpy.testing import assert_allclose

from varsel.criteria import all_criteria
from varsel.errors import InputError
from varsel.families import resolve_family
from varsel.model.glm.losses import FIELDS, _fill_point, evaluate, kind_of


def everything(problem):
    return tuple(range(len(problem.terms)))


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_figures_match_statsmodels(kind, extras):
    theta = 2.0 if kind[0] == "negative_binomial" else None
    problem = random_problem(1, *kind, extras=extras, theta=theta, factors=True, interaction=True)
    if kind[0] == "gamma":
        problem = replace(problem, family=replace(problem.family, dispersion=0.3))
    for subset in (), (0, 2), everything(problem):
        ours, theirs = problem.estimate(subset), oracle(problem, subset)
        criteria = all_criteria(ours.deviance, ours.rank, problem.baseline)
        assert ours.trouble is None
        assert_allclose(ours.coefficients, theirs.params, rtol=1e-7)
        assert_allclose(
            ours.standard_errors, theirs.bse * (ours.dispersion / theirs.scale) ** 0.5, rtol=1e-7
        )
        assert_allclose(ours.deviance, theirs.deviance, rtol=1e-10)
        assert_allclose(ours.statistics["pearson"], theirs.pearson_chi2, rtol=1e-7)
        assert_allclose(problem.deviance_of(ours, problem.sample), theirs.deviance, rtol=1e-10)
        assert_allclose(
            problem.deviance_at(problem.solve(subset), problem.sample), theirs.deviance, rtol=1e-10
        )
        pearson = problem.working(ours.at(problem.sample), problem.sample)[1]
        assert_allclose(pearson, theirs.resid_pearson, rtol=1e-6, atol=1e-9)
        loglik = theirs.model.loglike(theirs.params, scale=problem.family.dispersion or 1.0)
        assert_allclose(criteria["loglik"], loglik, rtol=1e-9)
        assert_allclose(criteria["aic"], 2 * len(theirs.params) - 2 * loglik, rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_the_derivatives_and_rates_of_the_losses_hold(kind):
    family = resolve_family(*kind, theta=2.5 if kind[0] == "negative_binomial" else None)
    low, high = {"inverse": (0.05, 9), "cloglog": (-12, 4), "probit": (-40, 40)}.get(
        kind[1], (-15, 15)
    )
    grid = np.linspace(low, high, 161)
    for y in [0, 0.3, 1] if family.binary else [0.5, 7] + [0] * (not family.has_dispersion):
        ys, rows = np.full(len(grid), y), np.array([grid] * FIELDS)
        _fill_point(*kind_of(family), ys, rows)
        rows = rows[1:]
        slope, curvature, down, up = rows[1:]
        change = (evaluate(family, grid + 1e-6, ys) - evaluate(family, grid - 1e-6, ys)) / 2e-6
        assert_allclose(change[:2], rows[1:3], rtol=1e-5, atol=1e-6)
        move = grid[:, None] - grid
        rate = np.maximum(np.where(move > 0, up, down), 1e-200)
        promised = curvature * -np.expm1(-rate * np.abs(move)) / rate
        assert (np.abs(slope[:, None] - slope) >= promised * (1 - 1e-6) - 1e-14).all()


def test_counts_without_overdispersion_make_the_negative_binomial_a_poisson():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=200), rng.binomial(8, 0.5, 200)
    estimate = problem_of(x, y, "negative_binomial").estimate((0,))
    assert "Poisson" in estimate.notes[0]
    poisson = problem_of(x, y, "poisson").estimate((0,))
    assert_allclose(estimate.coefficients, poisson.coefficients, rtol=1e-6)
    assert poisson.notes == ()


def test_overdispersed_counts_are_reported():
    sample = random_problem(3, "negative_binomial", "log", n=400).sample
    problem = problem_of(sample.x, sample.y, "poisson")
    assert "overdispersed" in problem.estimate(everything(problem)).notes[0]


def test_rank_counts_dependent_and_constant_columns_once():
    sample = random_problem(4, count=3).sample
    x = np.column_stack([sample.x, sample.x @ [1, 2, 3], np.full(len(sample), 7)])
    problem = problem_of(x, sample.y)
    deviance = oracle(problem, (0, 1, 2)).deviance
    for subset in (0, 1, 2), (1, 2, 3), (0, 1, 2, 3, 4):
        assert problem.score(subset) == (pytest.approx(deviance, rel=1e-9), 4)


@pytest.mark.parametrize("degree", [4, 7, 9])
def test_ill_conditioned_columns_fit_as_their_orthogonal_equivalents(degree):
    rng = np.random.default_rng(5)
    t = rng.uniform(-1, 1, 500)
    y = rng.poisson(np.exp(np.sin(4 * t)))
    raw = problem_of(np.vander(t + 3, degree + 1)[:, :-1], y, "poisson")
    tidy = problem_of(np.polynomial.legendre.legvander(t, degree)[:, 1:], y, "poisson")
    estimate = raw.estimate(everything(raw))
    assert (estimate.trouble, estimate.rank) == (None, degree + 1)
    assert_allclose(estimate.deviance, oracle(tidy, everything(tidy)).deviance, rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "link", "size"),
    [
        ("poisson", "log", 1e9),
        ("gamma", "log", 1e-9),
        ("gamma", "inverse", 1e-9),
        ("gamma", "inverse", 1e9),
    ],
)
def test_the_size_of_the_response_does_not_matter(name, link, size):
    sample = random_problem(6, name, link, count=3).sample
    small, large = (problem_of(sample.x, sample.y * s, name, link) for s in (1, size))
    assert large.estimate((0, 1, 2)).trouble is None
    expected = small.score((0, 1, 2))[0] * (size if name == "poisson" else 1)
    assert_allclose(large.score((0, 1, 2))[0], expected, rtol=1e-10)


def test_without_an_intercept():
    sample = random_problem(7, count=3).sample
    problem = problem_of(sample.x, sample.y, intercept=False)
    assert problem.score(()) == (pytest.approx(2 * len(sample) * np.log(2)), 0)
    assert problem.estimate(()).rank == 0
    assert_allclose(
        problem.estimate((0, 2)).coefficients, oracle(problem, (0, 2)).params, rtol=1e-7
    )


def test_tjur_is_the_gap_between_mean_fitted_probabilities():
    problem = random_problem(8)
    fitted, y = oracle(problem, (0, 1)).fittedvalues, problem.sample.y
    expected = fitted[y == 1].mean() - fitted[y == 0].mean()
    assert_allclose(problem.estimate((0, 1)).statistics["tjur"], expected, rtol=1e-7)


def test_a_problem_pickles():
    problem = random_problem(9)
    assert pickle.loads(pickle.dumps(problem)).score((1, 2)) == pytest.approx(problem.score((1, 2)))


@pytest.mark.parametrize(
    ("y", "name", "message"),
    [
        ([1, 2, -1, 3], "poisson", "zero or more"),
        ([1, 2, 0, 3], "gamma", "positive"),
        ([1, 1, 1, 1], "binomial", "every row"),
    ],
)
def test_impossible_responses_are_refused(y, name, message):
    with pytest.raises(InputError, match=message):
        problem_of([1, 2, 3, 5], y, name)


@pytest.mark.parametrize("name", ["poisson", "binomial"])
def test_overdispersed_counts_get_the_errors_of_quasi_likelihood(name):
    rng = np.random.RandomState(0)
    x, trials = rng.normal(size=(200, 3)), rng.randint(5, 30, 200)
    eta = x[:, 0] / 2 + rng.normal(size=200)
    y, rows = rng.poisson(np.exp(eta)), {}
    if name == "binomial":
        y, rows = rng.binomial(trials, 1 / (1 + np.exp(-eta))) / trials, {"trials": 1.0 * trials}
    problem = problem_of(x, y, name, **rows)
    ours, theirs = problem.estimate((0, 1)), oracle(problem, (0, 1))
    assert_allclose(ours.standard_errors, theirs.bse * (theirs.pearson_chi2 / 197) ** 0.5, 1e-7)
    assert ours.df == 197
    assert_allclose(problem.baseline.test_scale, oracle(problem, (0, 1, 2)).pearson_chi2 / 196)
    textbook = problem.of(problem.sample, problem.terms, family=resolve_family(name, dispersion=1))
    assert_allclose(textbook.estimate((0, 1)).standard_errors, theirs.bse, 1e-7)


def test_the_vector_series_match_the_library():
    eta = np.linspace(-700, 700, 4001)
    loss = evaluate(resolve_family("binomial"), eta, 0 * eta)[0]
    assert_allclose(loss, np.logaddexp(0, eta), rtol=1e-12)
