import numpy as np
import pytest
import statsmodels.api as sm

import varsel
from varsel.search.lasso.tracer import tracer_of

families, links = sm.families, sm.families.links
CASES = {
    "logit": ({"family": "binomial"}, families.Binomial()),
    "probit": ({"family": "binomial", "link": "probit"}, families.Binomial(links.Probit())),
    "cloglog": ({"family": "binomial", "link": "cloglog"}, families.Binomial(links.CLogLog())),
    "poisson": ({"family": "poisson"}, families.Poisson()),
    "gamma": ({"family": "gamma"}, families.Gamma(links.Log())),
    "inverse": ({"family": "gamma", "link": "inverse"}, families.Gamma()),
    "negbin": ({"family": "negbin", "theta": 4}, families.NegativeBinomial(alpha=1 / 4)),
}


def traced(space):
    return tracer_of(space.problem, 1.0).trace()


def simulated(name, n=300):
    rng = np.random.default_rng(1)
    x, offset = rng.normal(size=(n, 5)), rng.normal(size=n) / 20
    signal = 0.8 * x[:, 0] - 0.6 * x[:, 1]
    mean = CASES[name][1].link.inverse(offset + (signal + 5 if name == "inverse" else signal))
    draw = {
        "binomial": lambda: rng.binomial(1, mean),
        "gamma": lambda: rng.gamma(30, mean / 30),
    }.get(CASES[name][0]["family"], lambda: rng.poisson(mean))
    return x * [1, 10, 0.1, 1, 5] + 3, draw(), offset, rng.integers(1, 3, n)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("include", [[], ["x4"]])
def test_every_penalty_meets_the_conditions_for_a_minimum(name, include):
    options, family = CASES[name]
    x, y, offset, weights = simulated(name)
    space = varsel.ModelSpace.from_arrays(
        x, y, offset=offset, weights=weights, weight_kind="precision", include=include, **options
    )
    choice = space.lasso()
    path, share = traced(space), weights / weights.sum()
    centred = x - share @ x
    spread = np.sqrt(share @ centred**2)
    assert {"x0", "x1", *include} <= set(choice.terms)
    assert choice.table.terms[0] == include
    coefficients = path.coefficients[:, :, 0] @ np.eye(5)[path.columns]
    for alpha, level, slopes in zip(path.alphas, path.intercepts, coefficients, strict=True):
        mean = family.link.inverse(level + x @ slopes + offset)
        residual = share * (y - mean) / family.variance(mean) / family.link.deriv(mean)
        pull, bound = residual @ centred / spread, alpha * np.array([1, 1, 1, 1, not include])
        assert residual.sum() == pytest.approx(0, abs=1e-5)
        assert (np.abs(pull) <= bound + 1e-5).all()
        assert pull[slopes != 0] == pytest.approx((bound * np.sign(slopes))[slopes != 0], abs=1e-5)


def test_without_an_intercept_and_with_trials():
    rng = np.random.default_rng(2)
    x, trials = rng.normal(size=(200, 4)) + 0.5, rng.integers(1, 9, 200)
    y = rng.binomial(trials, 1 / (1 + np.exp(x[:, 1] - x[:, 0])))
    space = varsel.ModelSpace.from_arrays(x, y, family="binomial", trials=trials, intercept=False)
    path = traced(space)
    residual = y - trials / (1 + np.exp(-x[:, path.columns] @ path.coefficients[20, :, 0]))
    pull = residual @ x / trials.sum() / np.sqrt(np.average(x**2, axis=0, weights=trials))
    assert pull[:2] == pytest.approx([path.alphas[20], -path.alphas[20]], abs=1e-5)
    assert not path.intercepts.any()


def test_wide_data_forms_no_square_matrix():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 40_000))
    y = 3 * (x[:, 5] - x[:, 9]) + rng.logistic(size=150) > 0
    space = varsel.ModelSpace.from_arrays(x, y, family="binomial")
    assert space.lasso(max_size=8).terms == ["x5", "x9"]


def test_cross_validation_prefers_signal_and_one_se_shrinks_more():
    space = varsel.ModelSpace.from_arrays(*simulated("poisson")[:2], family="poisson")
    best, simple = space.lasso("cv", folds=3), space.lasso(one_se=True, folds=3)
    assert best.table.cv.min() < best.table.cv[0] / 1.5
    assert simple.table.chosen.argmax() < best.table.chosen.argmax() == best.table.cv.argmin()
    assert simple.terms == ["x0", "x1"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_separation_leaves_the_shrunken_coefficients_finite():
    x = np.random.default_rng(0).normal(size=(60, 3))
    choice = varsel.ModelSpace.from_arrays(x, x[:, 0] > 0, family="binomial").lasso()
    assert "x0" in choice.terms
    assert np.isfinite(choice.shrunken).all()
    assert "Separation" in str(choice)


@pytest.mark.parametrize("search", ["lasso", "forward"])
def test_one_event_is_too_few_for_folds(search):
    x = np.random.default_rng(0).normal(size=(50, 3))
    space = varsel.ModelSpace.from_arrays(x, np.arange(50) == 7, family="binomial")
    with pytest.raises(varsel.InputError, match="too few events for the folds"):
        space.select(search, "cv")


@pytest.mark.parametrize(("n", "p"), [(3000, 40), (60, 900)])
def test_single_precision_keeps_a_large_path_accurate(n, p):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    y = x[:, 0] - x[:, 1] + rng.logistic(size=n) > 0
    tracer = tracer_of(varsel.ModelSpace.from_arrays(x, y, family="binomial").problem, 1.0)
    whole, z = tracer.trace(40), (x - x.mean(axis=0)) / x.std(axis=0)
    for path, accuracy in (whole, 2e-6), (tracer.at(whole.alphas), 4e-4):
        pulls = (y - 1 / (1 + np.exp(-path.predictors(tracer.problem.sample)))) @ z / n
        signs = np.zeros_like(pulls)
        signs[:, path.columns] = np.sign(path.coefficients[:, :, 0])
        alphas = path.alphas[:, None]
        excess = np.where(signs, abs(pulls - alphas * signs), abs(pulls) - alphas)
        assert excess.max() < accuracy * path.alphas[0]
