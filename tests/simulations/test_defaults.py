"""Under default settings noise is not chosen, and intervals hold. A new model joins `RESPONSES`."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from reference import data, needs_shared

from varsel import ModelSpace

# For each case: the family, and how to draw a response from a linear predictor.
RESPONSES = {
    "gaussian": ("gaussian", lambda rng, eta: eta + rng.normal(size=len(eta))),
    "binomial": ("binomial", lambda rng, eta: 1.0 * (rng.logistic(size=len(eta)) < eta)),
    "poisson": ("poisson", lambda rng, eta: rng.poisson(np.exp(1 + eta))),
    "overdispersed": ("poisson", lambda rng, eta: rng.poisson(rng.gamma(1.5, np.exp(1.5 + eta)))),
    "gamma": ("gamma", lambda rng, eta: rng.gamma(4, np.exp(eta))),
    "negbin": ("negbin", lambda rng, eta: rng.poisson(rng.gamma(1.5, np.exp(1.5 + eta)))),
    "ordinal": ("ordinal", lambda rng, eta: np.digitize(rng.logistic(eta), [-0.7, 0.7])),
    "multinomial": ("multinomial", lambda rng, eta: np.digitize(rng.logistic(eta), [-0.7, 0.7])),
    "cox": ("cox", lambda rng, eta: rng.exponential(np.exp(-eta))),
}


def spaces(case, rows, columns, runs, slopes=()):
    family, draw = RESPONSES[case]
    for seed in range(runs):
        rng = np.random.default_rng([seed, rows, columns])
        X = rng.normal(size=(rows, columns))
        y = draw(rng, X[:, : len(slopes)] @ slopes)
        censoring = {"status": rng.random(rows) < 0.7} if family == "cox" else {}
        yield ModelSpace.from_arrays(X, y, family=family, **censoring)


@pytest.mark.parametrize("columns", [10, 14, 20, 30, 36, 38, 60])
def test_the_exact_search_picks_little_noise_at_any_ratio(columns):
    best = partial(ModelSpace.best, node_limit=20_000, threads=1)
    assert np.mean([len(best(space).terms) for space in spaces("gaussian", 40, columns, 15)]) <= 2


@pytest.mark.parametrize("case", RESPONSES)
@pytest.mark.parametrize(("rows", "columns"), [(40, 10), (40, 36), (200, 14), (100, 50), (60, 200)])
def test_stepwise_picks_little_noise_for_any_response(case, rows, columns):
    assert np.mean([len(s.stepwise().terms) for s in spaces(case, rows, columns, 12)]) <= 2


def test_a_named_criterion_is_obeyed_with_a_warning():
    [crowded], [tall] = spaces("gaussian", 40, 30, 1), spaces("gaussian", 400, 10, 1)
    named = crowded.best("bic")
    assert (named.criterion, crowded.best().criterion) == ("bic", "ebic")
    assert "40 rows are few for 30 candidate columns" in named.notes[0]
    assert (tall.best().criterion, tall.best("aic").notes) == ("bic", [])


def test_overdispersed_counts_keep_no_noise_and_their_intervals_hold():
    noise, missed, truth = [], [], pd.Series({"x0": 0.4})
    for space in spaces("overdispersed", 300, 8, 40, truth.to_numpy()):
        table = space.infer().coefficients
        true = truth.reindex(table.index, fill_value=0)
        missed.append(not true.between(table["lower"], table["upper"]).all())
        noise.append(len(table) - 1)
    assert space.average().criterion == space.best().criterion == "qbic"
    assert np.mean(noise) < 0.5
    assert np.mean(missed) <= 0.1


def test_grouped_trials_choose_as_single_rows_do():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        groups = pd.DataFrame(rng.normal(size=(40, 6))).add_prefix("x").assign(m=25)
        groups["y"] = rng.binomial(25, 1 / (1 + np.exp(-0.15 * groups[["x0", "x1"]].sum(axis=1))))
        rows = groups.loc[groups.index.repeat(25)].drop(columns="m")
        rows["y"] = 1 * (np.tile(np.arange(25), 40) < rows["y"])
        grouped = ModelSpace("y ~ .", groups, family="binomial", trials="m")
        assert grouped.best().terms == ModelSpace("y ~ .", rows, family="binomial").best().terms


def test_the_lasso_predicts_with_the_model_that_it_chose():
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        X = rng.normal(size=(2060, 30))
        y = X @ np.full(30, 0.2) + rng.normal(size=2060)
        choice = ModelSpace.from_arrays(X[:60], y[:60]).lasso("cv")
        slopes = choice.shrunken.reindex([f"x{j}" for j in range(30)], fill_value=0)
        np.testing.assert_allclose(choice.predict(X), choice.shrunken.iloc[0] + X @ slopes)
        errors.append([np.var(y[60:] - model.predict(X[60:])) for model in (choice, choice.fit)])
    shrunken, refit = np.mean(errors, axis=0)
    assert shrunken < refit


def test_a_model_counts_once_however_it_is_spelt():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(20, 70, 200)})
    frame["y"] = frame["age"] / 20 + rng.normal(size=200)
    space = ModelSpace("y ~ age + ns(age, 3)", frame)
    aics = np.array([space.fit(terms).criteria["aic"] for terms in ([], ["age"], ["ns(age, 3)"])])
    weights = np.exp((aics.min() - aics) / 2)
    share = space.average("best", "aic").importance["ns(age, 3)"]
    assert share == pytest.approx(weights[2] / weights.sum())
    assert len(space.average("forward", "aic", stop="never").models) == 3


def test_the_screen_says_what_is_unusual_about_a_fit():
    [space] = spaces("binomial", 50, 2, 1)
    X, y = space.problem.sample.x, space.problem.sample.y
    text = " ".join(str(ModelSpace.from_arrays(X, y, weights=1 + y).best()).split())
    assert 'use `family="binomial"`' in text
    assert "Weighted by weights" in text
    assert "binomial" not in str(ModelSpace.from_arrays(X, y + X[:, 0]).best())


@needs_shared
def test_the_akaike_weights_of_cement_are_those_of_the_literature():
    weights = ModelSpace("y ~ .", data("cement")).average("best", "aicc").models["weight"]
    assert weights[0] == pytest.approx(0.566, abs=5e-4)
