import numpy as np
import pytest
from likelihood_problems import oracle, problem_of
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from varsel.errors import InputError
from varsel.model.glm import separation

LINKS = ["logit", "probit", "cloglog"]


@pytest.mark.parametrize("link", LINKS)
def test_complete_separation_names_the_terms_that_do_it_together(link):
    x = np.random.default_rng(0).normal(size=(200, 5))
    estimate = problem_of(x, x[:, 1] + x[:, 3] > 0, link=link).estimate((0, 1, 2, 3, 4))
    assert "by 'x1' and 'x3' together." in estimate.trouble
    assert estimate.deviance < 1e-7
    assert np.isfinite(estimate.standard_errors).all()


@pytest.mark.parametrize(("name", "link"), [*(("binomial", k) for k in LINKS), ("poisson", "log")])
def test_levels_with_no_events_are_named_and_the_deviance_is_the_limit(name, link):
    rng = np.random.default_rng(1)
    x, y, row = rng.normal(size=(120, 4)), rng.integers(0, 2, 120), np.arange(120)
    x[:, 0], x[:, 2], y[:7] = row < 1, (row >= 1) & (row < 7), 0
    problem = problem_of(x, y, name, link)
    estimate = problem.estimate((0, 1, 2, 3))
    assert "by 'x0'; by 'x2'." in estimate.trouble
    rest = oracle(problem.take(slice(7, None)), (1, 3))
    assert_allclose(estimate.deviance, rest.deviance, rtol=1e-10)
    assert_allclose(estimate.coefficients[[0, 2, 4]], rest.params, rtol=1e-6)
    assert_allclose(estimate.standard_errors[[2, 4]], rest.bse[1:], rtol=1e-6)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("margin", [1e-2, 1e-4, 1e-6])
def test_separation_by_a_narrow_margin(link, margin):
    rng = np.random.default_rng(4)
    x = np.append(rng.standard_cauchy((40, 2)), [[margin, 0], [-margin, 0]], axis=0)
    problem = problem_of(x, x[:, 0] > 0, link=link)
    fitted = problem.solve((0, 1))
    assert "by 'x0'." in problem.trouble(fitted)
    assert fitted.deviance < 1e-6 or (margin < 1e-5 and not fitted.converged)


def test_a_far_point_is_not_separation():
    rng = np.random.default_rng(2)
    x = np.append(rng.normal(size=99), 500)
    assert problem_of(x, x + rng.logistic(size=100) > 0).estimate((0,)).trouble is None


@pytest.mark.parametrize("link", LINKS)
def test_detection_agrees_with_linear_programming(link):
    verdicts = set()
    for seed in range(120):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(24, 4)).round(seed % 3)
        x[:, 3] = x[:, 3] > 0.8
        y = 1.5 * x.sum(axis=1) + rng.logistic(size=24) > 0
        signed = np.column_stack([np.ones(24), x]) * (2 * y - 1)[:, None]
        separated = linprog(-signed.sum(axis=0), -signed, np.zeros(24), bounds=(-1, 1)).fun < -1e-7
        estimate = problem_of(x, y, link=link).estimate((0, 1, 2, 3))
        # A maximum can exist and be so flat that it is separation for every purpose.
        if separated or estimate.standard_errors.max() > 1e4:
            assert estimate.trouble.startswith("Separation"), seed
        elif estimate.standard_errors.max() < 300:
            assert estimate.trouble is None, seed
        verdicts.add(separated)
    assert len(verdicts) == 2


def test_firth_adds_a_half_to_each_cell_of_a_table():
    x, y = np.repeat([0, 0, 1], [7, 3, 5]), np.repeat([0, 1, 1], [7, 3, 5])
    estimate = problem_of(x, y).estimate((0,), firth=True)
    assert estimate.trouble is None
    assert_allclose(estimate.coefficients, np.log([3.5 / 7.5, 5.5 / 0.5 * 7.5 / 3.5]), rtol=1e-6)
    counts = problem_of([0, 0, 1, 1], [2, 4, 0, 0], "poisson").estimate((0,), firth=True)
    assert_allclose(counts.coefficients, np.log([6.5 / 2, 0.5 / 6.5]), rtol=1e-6)


@pytest.mark.parametrize("link", LINKS)
def test_firth_is_finite_under_complete_separation(link):
    x = np.random.default_rng(3).normal(size=(150, 3))
    y = x[:, 0] > 0
    estimate = problem_of(x, y, link=link).estimate((0, 1, 2), firth=True)
    assert estimate.trouble is None
    assert "by 'x0'." in estimate.notes[0]
    assert np.abs(estimate.coefficients).max() < 100
    if link == "logit":
        p = 1 / (1 + np.exp(-estimate.linear_predictor(x)))
        adjusted = y - p + estimate.leverage(x) * p * (1 - p) * (0.5 - p)
        assert_allclose(adjusted @ np.column_stack([np.ones(150), x]), 0, atol=1e-6)


def test_firth_converges_quickly_with_many_columns_that_separate(monkeypatch):
    monkeypatch.setattr(separation, "_FIRTH_STEPS", 70)
    x = np.random.default_rng(1).normal(size=(300, 30))
    y = x[:, :3].sum(axis=1) > 0
    estimate = problem_of(x, y).estimate(tuple(range(30)), firth=True)
    p = 1 / (1 + np.exp(-estimate.linear_predictor(x)))
    adjusted = y - p + estimate.leverage(x) * p * (1 - p) * (0.5 - p)
    assert_allclose(adjusted @ np.column_stack([np.ones(300), x]), 0, atol=1e-6)


def test_firth_is_refused_for_gamma():
    with pytest.raises(InputError, match="firth"):
        problem_of([1, 2, 3, 5], [2, 1, 4, 3], "gamma").estimate((0,), firth=True)
