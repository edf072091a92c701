import numpy as np
import pytest
import statsmodels.formula.api as smf
from trust_cases import frame_of, simulated

from varsel import InputError, ModelSpace


@pytest.fixture(scope="module")
def frame():
    rows = frame_of(*simulated(n=200))
    return rows.assign(
        arm=np.array(["a", "b", "c"])[
            np.digitize(rows["x4"] + rows["x5"] + np.sin(rows.index), [-1, 1])
        ]
    )


def test_the_effect_is_a_fit_on_both_searches_controls_with_robust_errors(frame, tmp_path):
    frame = frame.drop(columns="arm")
    found = ModelSpace("y ~ .", frame).effect("x1", level=0.9)
    assert found.for_term == ModelSpace("x1 ~ . - y", frame).best().terms
    assert set(found.controls) == {*found.for_term, *found.for_response}
    fit = smf.ols(f"y ~ x1 + {' + '.join(found.controls)}", frame).fit(cov_type="HC3", use_t=True)
    expected = [fit.params["x1"], fit.bse["x1"], *fit.conf_int(0.1).loc["x1"]]
    assert [found.estimate, found.std_error, found.lower, found.upper] == pytest.approx(expected)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    streamed = ModelSpace("y ~ .", tmp_path / "rows.csv", stream=True).effect("x1")
    assert (streamed.controls, streamed.estimate) == (found.controls, pytest.approx(found.estimate))


def test_a_factor_has_an_effect_for_each_level(frame):
    found = ModelSpace("y ~ .", frame).effect("arm", "stepwise")
    assert list(found.estimate.index) == ["arm[b]", "arm[c]"]
    assert {"x4", "x5"} <= set(found.for_term)


@pytest.mark.parametrize(
    ("formula", "term", "message"),
    [
        ("y ~ x0 * x1", "x0", "no single effect"),
        ("y ~ x0 + x1 + I(x0 + x1)", "x0", "determine 'x0' exactly"),
        ("y ~ x0 + x1", "x7", "Unknown term"),
    ],
)
def test_an_effect_that_has_no_meaning_is_refused(frame, formula, term, message):
    with pytest.raises(InputError, match=message):
        ModelSpace(formula, frame).effect(term)
