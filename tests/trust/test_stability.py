import json
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from tables import assert_same_json
from trust_cases import best_by_bic, frame_of, least_squares, simulated, study_of

from varsel import InputError, ModelSpace
from varsel.trust.resampling import Draws


def drawn(space, repeats, method="bootstrap", seed=0, group_by=None):
    draws = Draws(study_of(space, seed, group_by), method, None)
    return [draws.rows(number) for number in range(repeats)]


@pytest.mark.parametrize("method", ["bootstrap", "subsample"])
def test_every_figure_matches_a_loop_around_brute_force(method):
    X, y = simulated(p=5)
    space = ModelSpace.from_arrays(X, y)
    result = space.stability("best", "bic", repeats=60, method=method, seed=3)

    draws, models = np.zeros((60, 6)), []
    for row, rows in zip(draws, drawn(space, 60, method, seed=3), strict=True):
        models.append(subset := best_by_bic(X[rows], y[rows]))
        row[[0, *(j + 1 for j in subset)]] = least_squares(X[rows], y[rows], subset)
    held, full = draws != 0, sm.OLS(y, sm.add_constant(X)).fit()
    expected = {
        "inclusion": held.mean(axis=0),
        "full": full.params,
        "full_se": full.bse,
        "median": np.median(draws, axis=0),
        "lower": np.percentile(draws, 2.5, axis=0),
        "upper": np.percentile(draws, 97.5, axis=0),
        "rmsd_ratio": np.sqrt(((draws - full.params) ** 2).mean(axis=0)) / full.bse,
        "bias_percent": 100 * (draws.mean(axis=0) / (full.params * held.mean(axis=0)) - 1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(result.coefficients[name], values, atol=1e-9, err_msg=name)
    np.testing.assert_allclose(result.inclusion.sort_index(), held.mean(axis=0)[1:])
    assert result.frequency == models.count(best_by_bic(X, y)) / 60
    for terms, count in zip(result.models["terms"], result.models["count"], strict=True):
        assert count == models.count(tuple(int(name[1:]) for name in terms))
    assert len(result.pairs) == 10
    for first, second, together, independent in result.pairs.itertuples(index=False):
        a, b = held[:, int(first[1:]) + 1], held[:, int(second[1:]) + 1]
        assert (together, independent) == pytest.approx(((a & b).mean(), a.mean() * b.mean()))


def test_draws_are_bootstraps_subsamples_groups_or_blocks():
    X, y = simulated(n=125)
    space = ModelSpace.from_arrays(X, y)
    bootstraps = drawn(space, 200)
    assert {len(rows) for rows in bootstraps} == {125}
    assert np.mean([len(set(rows)) for rows in bootstraps]) / 125 == pytest.approx(0.633, abs=0.01)
    assert {len(set(rows)) for rows in drawn(space, 20, "subsample")} == {62}

    in_time = ModelSpace("y ~ . - t", frame_of(X, y).assign(t=range(125)), index="t")
    for rows in drawn(space, 5, group_by=np.arange(125) // 5) + drawn(in_time, 5):
        counts = np.bincount(rows, minlength=125).reshape(25, 5)
        assert (counts == counts[:, :1]).all()
        assert counts.max() > 1


@pytest.mark.parametrize("search", ["best", "stepwise", "lasso"])
def test_only_the_seed_decides_the_result(search, monkeypatch):
    monkeypatch.setattr("varsel.trust.repeats._WORTH_THREADS_SECONDS", 0)
    space = ModelSpace.from_arrays(*simulated())
    alone = space.stability(search, repeats=40, threads=1).to_json()
    assert space.stability(search, repeats=40, threads=3).to_json() == alone
    with ThreadPoolExecutor(2) as executor:
        assert space.stability(search, repeats=40, executor=executor).to_json() == alone
    assert (
        space.stability(search, repeats=40, seed=1)
        .draws.ne(space.stability(search, repeats=40).draws)
        .any(axis=None)
    )


def test_repeats_run_in_other_processes():
    space = ModelSpace.from_arrays(*simulated())
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        for check in space.stability, space.validate:
            remote = check("forward", repeats=4, executor=executor)
            assert_same_json(remote.to_json(), check("forward", repeats=4).to_json())


@pytest.mark.parametrize(
    ("rare", "blank"), [("z", ["g[z]"]), ("a", ["(Intercept)", "g[m]", "g[n]"])]
)
def test_a_lost_level_is_counted_and_spoils_no_coefficient(rare, blank):
    frame = frame_of(*simulated(p=3)).assign(g=[rare, *(["m", "n"] * 40)[1:]])
    frame["y"] += 5 * (frame["g"] == "n")
    space = ModelSpace("y ~ .", frame)
    result = space.stability("forward", repeats=50)
    lost = np.array([0 not in rows for rows in drawn(space, 50)])
    assert result.tally.lost_level == lost.sum() > 5
    assert (result.tally.used, result.inclusion["g"]) == (50, 1)
    missing = result.draws.isna()
    assert list(missing.columns[missing.any()]) == blank
    assert (missing[blank[0]] == lost).all()
    assert result.coefficients["median"].notna().all()
    assert f"{lost.sum()} repeats lacked a rare level" in str(result)


def test_separation_and_a_constant_response_are_counted():
    X, _ = simulated(n=30, p=3)
    y = np.isin(np.argsort(np.argsort(X[:, 0])), [26, 29]).astype(float)
    space = ModelSpace.from_arrays(X, y, family="binomial")
    result = space.stability("forward", "aic", repeats=60)
    assert result.tally.failed == sum(not y[rows].any() for rows in drawn(space, 60)) > 0
    assert result.tally.troubled == result.draws.isna().all(axis=1).sum() > 0
    assert result.tally.used + result.tally.failed == 60
    assert "failed and are left out" in str(result)
    assert "separated" in str(result)


def test_a_hard_search_ends_and_says_what_was_cut():
    rng = np.random.default_rng(0)
    space = ModelSpace.from_arrays(rng.normal(size=(160, 120)), rng.normal(size=160))
    result = space.stability("best", "aic", repeats=100_000, time_limit=0.3)
    assert result.tally.stopped == "time limit"
    assert 0 < result.tally.unproved == result.tally.used < 100_000
    assert "not proved" in result.notes[0]
    assert "The time limit came after" in str(result)


def test_a_search_that_holds_rows_out_is_subsampled():
    space = ModelSpace.from_arrays(*simulated())
    assert "subsamples of 40" in space.stability("forward", "cv", repeats=3).resampling
    with pytest.raises(InputError, match="copies"):
        space.stability("forward", "cv", method="bootstrap")


def test_wide_data_has_frequencies_but_no_full_model():
    X, y = simulated(n=60, p=200)
    result = ModelSpace.from_arrays(X, y + 3 * X[:, 7]).stability("forward", max_size=4, repeats=20)
    assert result.inclusion.index[0] == "x7"
    assert result.coefficients["rmsd_ratio"].isna().all()
    assert result.resampling.startswith("subsamples")


def test_a_default_criterion_that_changes_with_the_rows_is_reported():
    space = ModelSpace.from_arrays(*simulated(n=60, p=14))
    assert "extended BIC" in space.stability("forward", repeats=3, fraction=0.5).notes[0]
    assert space.stability("forward", "ebic", repeats=3).notes == ()


def test_a_selection_brings_its_search():
    space = ModelSpace.from_arrays(*simulated(), include="x5")
    result = space.stability(space.backward(p_remove=0.2), repeats=20)
    assert result.to_json() == space.stability("backward", p_remove=0.2, repeats=20).to_json()
    assert json.loads(result.to_json())["inclusion"]["x5"] == 1
    assert isinstance(result.inclusion, pd.Series)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 0}, "`repeats`"),
        ({"seed": -1}, "`seed`"),
        ({"threads": 0}, "`threads`"),
        ({"time_limit": -1}, "`time_limit`"),
        ({"fraction": 1.5}, "`fraction`"),
        ({"fraction": 0.5, "method": "bootstrap"}, "`fraction`"),
        ({"method": "bootsrap"}, "Did you mean 'bootstrap'"),
        ({"group_by": [1, 2]}, "80 labels"),
        ({"group_by": [None, *range(79)]}, "row 1"),
        ({"search": "stepwize"}, "Did you mean 'stepwise'"),
        ({"search": 3}, "Name the `search`"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        ModelSpace.from_arrays(*simulated()).stability(**options)
