import numpy as np
import pandas as pd
import pytest
import r_answers
import statsmodels.api as sm
from scipy.special import expit
from sklearn import metrics as theirs
from trust_cases import frame_of, simulated, with_ones

from varsel import InputError, ModelSpace, load
from varsel.families import resolve_family
from varsel.model.metrics import metrics
from varsel.sample import Sample


def test_the_metrics_of_probabilities_are_those_of_rms():
    eta, y = r_answers.tables("calibration")["risks"].to_numpy(float).T
    ours = metrics(resolve_family("binomial"), Sample(eta[:, None], y), eta, expit(eta)[:, None])
    expected = r_answers.answers("calibration")
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_held_out_probabilities_are_scored_as_scikit_learn_does():
    frame = frame_of(*simulated(n=200, family="binomial"))
    frame.loc[5, "y"] = np.nan
    result = ModelSpace("y ~ .", frame, family="binomial").validate(folds=5)
    rows = result.predictions
    assert rows["observed"].equals(frame["y"].dropna().rename_axis("row").rename("observed"))
    scorers = {"auc": theirs.roc_auc_score, "brier": theirs.brier_score_loss}
    for name, scorer in (scorers | {"log_loss": theirs.log_loss}).items():
        assert result.metrics[name] == pytest.approx(scorer(rows["observed"], rows["prediction"]))
    assert "R²" not in str(result)
    assert "AUC" in result.plot("roc").get_suptitle()


def test_held_out_numbers_are_scored_as_scikit_learn_does():
    X, y = simulated()
    weights = 1 + np.arange(80) % 3
    result = ModelSpace.from_arrays(X, y, weights=weights).validate()
    predicted = result.predictions["prediction"]
    scorers = {"rmse": theirs.root_mean_squared_error, "mae": theirs.mean_absolute_error}
    for name, scorer in scorers.items():
        assert result.metrics[name] == pytest.approx(scorer(y, predicted, sample_weight=weights))
    line = sm.WLS(y, sm.add_constant(predicted), weights).fit().params
    ours = [result.metrics[f"calibration_{part}"] for part in ("intercept", "slope")]
    np.testing.assert_allclose(ours, line)
    with pytest.raises(InputError, match="yes/no"):
        result.plot("roc")


def test_grouped_trials_are_scored_as_single_rows(tmp_path):
    X, y = simulated(n=60, p=3, family="binomial")
    rows = frame_of(X[:20].repeat(3, axis=0), y)
    groups = frame_of(X[:20], y.reshape(20, 3).sum(axis=1)).assign(m=3)
    forced = {"family": "binomial", "include": ["x0", "x1", "x2"]}
    ModelSpace("y ~ .", groups, trials="m", **forced).best().save(tmp_path / "model.json")
    grouped = load(tmp_path / "model.json").score(groups)
    assert grouped == pytest.approx(
        ModelSpace("y ~ .", rows, **forced).best().score(rows) | {"n": 20}
    )


def test_a_test_set_is_scored_by_the_model_that_predicts():
    frame = frame_of(*simulated(n=160))
    choice, test = ModelSpace("y ~ .", frame[:80]).lasso("cv"), frame[80:]
    expected = theirs.root_mean_squared_error(test["y"], choice.predict(test))
    assert choice.score(test)["rmse"] == pytest.approx(expected)
    with pytest.raises(InputError, match="'y'"):
        choice.score(test.drop(columns="y"))


@pytest.mark.parametrize("method", ["cv", "bootstrap"])
def test_the_honest_auc_of_noise_is_near_a_half(method):
    rng, found = np.random.default_rng(0), []
    for _ in range(8):
        space = ModelSpace.from_arrays(
            rng.normal(size=(300, 12)), rng.random(300) < 0.3, family="binomial"
        )
        result = space.validate(
            "forward", "aic", method=method, repeats={"bootstrap": 15}.get(method)
        )
        found.append([result.metrics["auc"], result.apparent["auc"]])
    honest, apparent = np.mean(found, axis=0)
    assert abs(honest - 0.5) < 0.045 < apparent - honest


def test_the_bootstrap_takes_off_the_optimism_of_a_loop_by_hand():
    X, y = simulated(p=4)
    space = ModelSpace.from_arrays(X, y, include=["x0", "x1", "x2", "x3"])
    result = space.validate(method="bootstrap", repeats=25, seed=1)
    design, gaps, slopes = with_ones(X, range(4)), [], []
    for number in range(25):
        rows = np.random.default_rng([1, number]).integers(80, size=80)
        predicted = design @ np.linalg.lstsq(design[rows], y[rows])[0]
        gaps.append(np.abs(y - predicted).mean() - np.abs(y - predicted)[rows].mean())
        slopes.append(np.polyfit(predicted, y, 1)[0])
    fit = sm.OLS(y, design).fit()
    assert result.metrics["mae"] == pytest.approx(np.abs(fit.resid).mean() + np.mean(gaps))
    assert result.shrinkage == pytest.approx(np.mean(slopes))
    expected = y.mean() + result.shrinkage * (fit.fittedvalues - y.mean())
    np.testing.assert_allclose(result.shrunken.predict(X), expected)


def test_a_shrunken_logistic_model_keeps_the_event_rate_and_can_be_saved(tmp_path):
    X, y = simulated(family="binomial")
    result = ModelSpace.from_arrays(X, y, family="binomial").validate(
        method="bootstrap", repeats=30
    )
    result.shrunken.save(tmp_path / "model.json")
    chances = load(tmp_path / "model.json").predict(X)
    assert 0.4 < result.shrinkage < 1
    assert chances.mean() == pytest.approx(y.mean())
    pd.testing.assert_series_equal(chances, result.shrunken.predict(X))
