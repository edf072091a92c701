import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from varsel.criteria import CONVENTIONS, Baseline, all_criteria, resolve
from varsel.errors import InputError
from varsel.model.linear import LinearProblem
from varsel.sample import Sample
from varsel.terms import Terms

GAUSSIAN = Baseline(n=40, intercept=True, columns=12, null_deviance=90.0, variance=1.1)
COUNTS = replace(
    GAUSSIAN,
    family="poisson",
    likelihood="scaled",
    discrete=True,
    counts=True,
    nuisance=0,
    loglik_constant=-55.0,
    variance=2.5,
)
BASELINES = [
    *(replace(GAUSSIAN, convention=convention) for convention in CONVENTIONS),
    replace(GAUSSIAN, intercept=False, loglik_constant=3.0),
    replace(GAUSSIAN, columns=5000),
    COUNTS,
    replace(COUNTS, events=400.0, quasi=True),
    replace(COUNTS, per_column=2, extra=1),
    replace(COUNTS, family="gamma", dispersion=0.3, convention="r"),
    replace(GAUSSIAN, family="gamma", likelihood="gamma", dispersion=2.0),
]
ALL = [(name, base) for base in BASELINES for name in [*all_criteria(1, 1, base), 3.5]]


def test_the_worked_example():
    base = Baseline(n=361, intercept=False, columns=5, null_deviance=361.0)
    values = all_criteria(49.636091, 5, base)
    expected = {"mse": 0.139427, "r2": 0.862504, "adj_r2": 0.860573, "loglik": -154.095977}
    for name, value in (expected | {"aic": 318.191955, "bic": 337.636344}).items():
        assert values[name] == pytest.approx(value, abs=1e-5 if abs(value) > 1 else 1e-6)


def test_the_forms_of_cp():
    values = all_criteria(1.1 * 27, 13, GAUSSIAN)
    assert values["cp"] == pytest.approx(13)
    assert values["cp_frees"] == pytest.approx(11)
    assert values["cp_james"] == pytest.approx(1.1 / 40 * (11 + 40))


def test_conventions():
    n, p, rss, s2 = 40, 4, 50.0, 1.1
    d, log_n = n * math.log(rss / n), math.log(n)
    lack = d + n * (math.log(2 * math.pi) + 1)
    small = 2 * (p + 1) * (p + 2) / (n - p - 2)  # the variance is a parameter
    expected = {
        "statsmodels": (lack + 2 * p, lack + p * log_n, lack + 2 * p + small),
        "r": (lack + 2 * (p + 1), lack + (p + 1) * log_n, lack + 2 * (p + 1) * n / (n - p - 2)),
        "step": (d + 2 * p, d + p * log_n, d + 2 * p + small),
        "sas": (d + 2 * p + n + 2, d + p * log_n, d + n * (n + p) / (n - p - 2)),
        "islr": ((rss + 6 * s2) / (n * s2), (rss + 3 * s2 * log_n) / (n * s2)),
    }
    for convention, figures in expected.items():
        values = all_criteria(rss, p, replace(GAUSSIAN, convention=convention))
        assert_allclose([values["aic"], values["bic"], values["aicc"]][: len(figures)], figures)


@pytest.mark.parametrize(
    ("family", "convention", "extra"),
    [
        ("poisson", "r", 0),
        ("gamma", "r", math.log(40)),
        ("negative_binomial", "r", math.log(40)),
        ("negative_binomial", "step", 0),
    ],
)
def test_what_r_adds_to_the_bic_of_other_families(family, convention, extra):
    base = replace(COUNTS, family=family, convention=convention, nuisance=int(family != "poisson"))
    assert all_criteria(50.0, 4, base)["bic"] == pytest.approx(160 + 4 * math.log(40) + extra)


def test_other_penalties():
    values = all_criteria(50.0, 4, GAUSSIAN)
    lack = -2 * values["loglik"]
    assert values["hqc"] == pytest.approx(lack + 8 * math.log(math.log(40)))
    assert values["ebic"] == pytest.approx(values["bic"] + 2 * math.log(math.comb(12, 3)))
    assert resolve("3.5", GAUSSIAN).value(50.0, 4, GAUSSIAN) == pytest.approx(lack + 14)


def test_criteria_of_counts():
    values, fitted, null = all_criteria(50.0, 4, COUNTS), -80, -100
    cox_snell = 1 - math.exp(2 * (null - fitted) / 40)
    expected = {
        "aic": 168,
        "qaic": 160 / 2.5 + 10,
        "qaicc": 160 / 2.5 + 10 + 2 * 5 * 6 / 34,
        "qbic": 160 / 2.5 + 5 * math.log(40),
        "mcfadden": 0.2,
        "adj_mcfadden": 0.16,
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / (1 - math.exp(2 * null / 40)),
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("name", "base"), ALL)
def test_keys_order_models_as_the_criterion_does(name, base):
    rng = np.random.default_rng(0)
    criterion = pickle.loads(pickle.dumps(resolve(name, base)))
    deviances, ranks = rng.uniform(5, 90, 200), rng.integers(1, 41, 200)
    scale, shift = criterion.as_key(np.arange(41), base)
    straight, losses = (
        criterion.straightened(deviances, base),
        criterion.loss(deviances, ranks, base),
    )
    keys = scale[ranks] * straight + shift[ranks]
    assert_allclose(criterion.deviance_limit(straight, base), deviances)
    assert (scale > 0).all()
    assert_allclose(criterion.loss_of_key(keys, base), losses, atol=1e-9)
    assert_allclose(criterion.key_of_loss(losses, base), keys, atol=1e-9)
    assert (keys.argsort(stable=True) == losses.argsort(stable=True)).all()


def test_a_key_tells_apart_fits_whose_r2_rounds_to_one():
    scale, shift = resolve("adj_r2", GAUSSIAN).as_key(np.arange(5), GAUSSIAN)
    assert scale[4] * 1e-19 + shift[4] < scale[3] * 1e-17 + shift[3]


def test_too_many_parameters_are_never_rewarded():
    assert all_criteria(1e-9, 39, GAUSSIAN)["aicc"] == math.inf
    for name in "mse", "adj_r2", "aic", "aicc", "bic", "hqc", "ebic":
        assert (resolve(name, GAUSSIAN).loss(1e-9, [40, 41], GAUSSIAN) == math.inf).all()


@pytest.mark.parametrize(
    ("n", "columns", "name"),
    [(13, 4, "bic"), (32, 10, "bic"), (442, 64, "bic"), (10**5, 500, "bic"), (40, 20, "ebic"),
     (40, 39, "ebic"), (1000, 300, "ebic")],
)  # fmt: skip
def test_the_default_is_ebic_where_bic_would_keep_noise(n, columns, name):
    assert resolve(None, replace(GAUSSIAN, n=n, columns=columns)).name == name
    assert resolve(None, replace(COUNTS, n=n, columns=columns, quasi=True)).name == f"q{name}"


def test_no_term_is_ever_cheaper_under_ebic_than_under_bic():
    values = all_criteria(50.0, np.arange(1, 14), COUNTS)
    assert (np.diff(values["ebic"] - values["bic"]) > -1e-9).all()


def test_the_best_of_all_models_of_wide_noise_is_nearly_empty():
    sizes, n, m = [], 10, 12
    for seed in range(12):
        rng = np.random.default_rng(seed)
        sample = Sample(rng.normal(size=(n, m)), rng.normal(size=n))
        problem = LinearProblem.of(sample, Terms.numeric(map(str, range(m))))
        subsets = (s for size in range(n) for s in itertools.combinations(range(m), size))
        deviances, ranks = np.array([problem.score(subset) for subset in subsets]).T
        losses = resolve(None, problem.baseline).loss(deviances, ranks, problem.baseline)
        sizes.append(ranks[losses.argmin()] - 1)
    assert np.mean(sizes) < 1


@pytest.mark.parametrize("spelling", ["adj_r2", "Adj-R2", " adj R² "])
def test_spellings(spelling):
    assert resolve(spelling, GAUSSIAN).name == "adj_r2"


@pytest.mark.parametrize(
    ("criterion", "base", "message"),
    [
        ("bicc", GAUSSIAN, "Did you mean 'bic'"),
        ("cp", COUNTS, "'cp' has no meaning for the poisson family"),
        ("mcfadden", GAUSSIAN, "'mcfadden' has no meaning for the gaussian family"),
        ("cp", replace(GAUSSIAN, variance=None), "Give `variance`"),
        ("qaic", replace(COUNTS, variance=None), "Give `variance`"),
        ("aic", replace(GAUSSIAN, variance=None, convention="islr"), "Give `variance`"),
        *((bad, GAUSSIAN, "0 or more") for bad in (-1, math.nan, "inf", True, ["aic"])),
    ],
)
def test_refusals(criterion, base, message):
    with pytest.raises(InputError, match=message):
        resolve(criterion, base)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"convention": "stata"}, "Unknown convention"),
        (
            {"convention": "sas", "family": "poisson", "likelihood": "scaled"},
            "no meaning for the poisson",
        ),
    ],
)
def test_bad_settings(change, message):
    with pytest.raises(InputError, match=message):
        replace(GAUSSIAN, **change)
