"""Intervals after selection, and of an effect, reach their level."""

import numpy as np
import pandas as pd
import pytest

from varsel import InputError, ModelSpace


def covered(table, truth):
    table = table.drop(index="(Intercept)", errors="ignore")
    return truth.reindex(table.index, fill_value=0).between(table["lower"], table["upper"])


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr("varsel.trust.posi._MOST_DRAWS", 300)


def test_the_default_holds_when_a_tenth_of_the_rows_spread_four_times_as_far(quick):
    hits = {None: [], "posi": []}
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X, wild = rng.normal(size=(200, 5)), np.arange(200) < 20
        X[:, 1], X[wild, 2] = wild, 3 * X[wild, 2]
        space = ModelSpace.from_arrays(X, X[:, 0] + rng.normal(size=200) * np.where(wild, 4, 1))
        for method, runs in hits.items():
            table = space.infer(method=method, threads=1).coefficients
            # The target is the projection of the true mean on the chosen columns.
            design = np.column_stack([X[:, [int(name[1:]) for name in table.index]], np.ones(200)])
            truth = pd.Series(np.linalg.lstsq(design, X[:, 0])[0][:-1], table.index)
            runs.append(covered(table, truth).all())
    assert np.mean(hits[None]) >= 0.92 > 0.8 > np.mean(hits["posi"])


@pytest.mark.parametrize("method", [None, "simultaneous"])
def test_groups_are_clusters_in_the_intervals(method, quick):
    hits, groups = [], np.arange(60).repeat(20)
    for seed in range(80):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(60, 4))[groups]
        y = X[:, 0] + rng.normal(size=60)[groups] + rng.normal(size=1200)
        result = ModelSpace.from_arrays(X, y).infer(group_by=groups, method=method, threads=1)
        hits += list(covered(result.coefficients, pd.Series({"x0": 1.0})))
    assert np.mean(hits) >= 0.92


def test_randomising_holds_its_level_and_finds_more_than_a_split():
    hits, found = [], {"randomised": 0, "split": 0}
    truth = pd.Series(0.5, ["x0", "x1", "x2"])
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(60, 15))
        mean = X[:, :3] @ truth
        space = ModelSpace.from_arrays(X, mean + rng.normal(size=60))
        for method in found:
            table = space.infer("forward", "aic", method=method, seed=seed + 999).coefficients
            found[method] += (table["lower"].reindex(truth.index) > 0).sum()
            if method == "randomised":
                design = np.column_stack(
                    [X[:, [int(name[1:]) for name in table.index]], np.ones(60)]
                )
                hits += list(
                    covered(table, pd.Series(np.linalg.lstsq(design, mean)[0][:-1], table.index))
                )
    assert 0.92 <= np.mean(hits) <= 0.985
    assert found["randomised"] > found["split"]


@pytest.mark.parametrize(
    "options", [{"search": "lasso"}, {"max_p": 0.1}, {"search": "forward", "criterion": "cv"}]
)
def test_a_search_that_would_see_the_data_cannot_be_randomised(options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    with pytest.raises(InputError, match="randomised method must keep"):
        ModelSpace.from_arrays(X, X[:, 0] + rng.normal(size=60)).infer(
            method="randomised", **options
        )


def confounded(seed, family="gaussian"):
    """The confounders all but determine d, so they add little to the fit once it is in."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(300, 15))).add_prefix("x")
    hidden = frame[["x0", "x1", "x2"]].sum(axis=1)
    frame["d"] = hidden + 0.4 * rng.normal(size=300)
    eta = 0.5 * frame["d"] + 0.15 * hidden + 0.5 * frame["x3"]
    noise = rng.normal(size=300) if family == "gaussian" else rng.logistic(size=300)
    return frame.assign(y=eta + noise if family == "gaussian" else eta + noise > 0)


@pytest.mark.parametrize(
    ("family", "search"), [("gaussian", "best"), ("gaussian", "lasso"), ("binomial", "stepwise")]
)
def test_double_selection_covers_where_forcing_the_term_does_not(family, search):
    double, forced = [], []
    for seed in range(150 if search == "best" else 60):
        frame = confounded(seed, family)
        found = ModelSpace("y ~ .", frame, family=family).effect("d", search)
        double.append(found.lower < 0.5 < found.upper)
        choice = ModelSpace("y ~ .", frame, family=family, include="d").select(search)
        forced.append(covered(choice.fit.coefficients, pd.Series({"d": 0.5}))["d"])
    assert {"x0", "x1", "x2"} <= set(found.for_term) <= set(found.controls)
    assert "`effect`" in str(choice)
    assert np.mean(double) >= 0.92 > 0.8 > np.mean(forced)
