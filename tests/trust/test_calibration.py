import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

from varsel import InputError, ModelSpace
from varsel.trust.calibration import calibration


def patients(n, seed=0):
    """The hazard is exp(x), doubled in the second ward."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "noise": rng.normal(size=n)})
    frame["ward"] = rng.choice(["a", "b"], n)
    frame["hazard"] = np.exp(frame.x) * np.where(frame.ward == "b", 2, 1)
    life, followed = rng.exponential(1 / frame.hazard), rng.exponential(2, n)
    return frame.assign(time=np.minimum(life, followed).round(2) + 0.01, died=life < followed)


@pytest.mark.parametrize("search", ["best", "lasso"])
def test_the_held_out_risks_of_a_true_model_are_calibrated(search):
    frame = patients(4000)
    space = ModelSpace("Surv(time, died) ~ x + noise + strata(ward)", frame)
    result = space.validate(search, horizon=0.505, folds=4)
    truth = 1 - np.exp(-0.495 * frame.hazard)
    assert abs(result.predictions["risk"] - truth).mean() < 0.02
    bins = calibration(result.predictions, result.horizon)[""]
    assert len(bins) == 10 and (abs(bins.observed - bins.predicted) < 3.5 * bins.std_error).all()
    assert "by time 0.505" in result.plot().axes[0].get_xlabel()


@pytest.mark.parametrize("late", [False, True])
def test_each_bin_has_the_kaplan_meier_estimate(late):
    frame = patients(30)
    frame["start"] = frame.time * np.linspace(0, 0.5, 30) * late - 1e-4
    space = ModelSpace("Surv(start, time, died) ~ x", frame, include="x")
    result = space.validate(folds=3)
    assert result.horizon == frame.time[frame.died].median()
    upper = result.predictions["risk"] >= result.predictions["risk"].median()
    for point, rows in zip(
        calibration(result.predictions, result.horizon)[""].itertuples(),
        (frame[~upper], frame[upper]),
        strict=True,
    ):
        curve = SurvfuncRight(rows.time, rows.died, entry=rows.start)
        last = np.flatnonzero(curve.surv_times <= result.horizon)[-1]
        assert point.observed == pytest.approx(1 - curve.surv_prob[last])
        assert point.std_error == pytest.approx(curve.surv_prob_se[last])


def test_further_rounds_do_not_narrow_the_intervals():
    space = ModelSpace("time ~ x", patients(300), include="x")
    once, often = (calibration(space.validate(repeats=r).predictions, None)[""] for r in (1, 9))
    assert often.std_error.mean() == pytest.approx(once.std_error.mean(), rel=0.1)


@pytest.mark.parametrize(
    ("response", "options", "message"),
    [
        ("time", {"horizon": 1}, "for a time to an event"),
        ("Surv(time, died)", {"horizon": 1, "method": "bootstrap"}, "for a time to an event"),
        ("Surv(time, died)", {"horizon": 1e3}, "end of follow-up"),
    ],
)
def test_a_horizon_that_means_nothing_is_refused(response, options, message):
    with pytest.raises(InputError, match=message):
        ModelSpace(f"{response} ~ x", patients(50)).validate(**options)
