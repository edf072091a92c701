"""The Cox, ordinal and multinomial models beside coxph, polr, multinom and step."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from r_answers import answers, tables

import varsel

TABLE = tables("logits")["table"]
SOME = "x0 + x2 + x3 + group"
EVERY = " + ".join([*(f"x{j}" for j in range(8)), "group"])
WEIGHTED = {"weights": "w", "weight_kind": "precision"}

COX = {
    "efron": (f"Surv(time, status) ~ {SOME}", {}),
    "breslow": (f"Surv(time, status) ~ {SOME}", {"ties": "breslow"}),
    "strata": (f"Surv(time, status) ~ {SOME} + strata(site)", {}),
    "offset": (f"Surv(time, status) ~ {SOME} + offset(o)", {}),
    "weights": (f"Surv(time, status) ~ {SOME}", WEIGHTED),
    "entry": (f"Surv(entry, time, status) ~ {SOME}", {}),
    "all": (f"Surv(entry, time, status) ~ {SOME} + strata(site)", WEIGHTED),
    "all_breslow": (
        f"Surv(entry, time, status) ~ {SOME} + strata(site)",
        WEIGHTED | {"ties": "breslow"},
    ),
}


def full_fit(formula, **options):
    return varsel.ModelSpace(formula, TABLE, **options).fit(SOME.split(" + "))


def assert_same_fit(fit, expected, tolerance):
    assert_allclose(fit.coefficients["estimate"], expected["estimate"], atol=tolerance)
    assert_allclose(fit.coefficients["std_error"], expected["error"], atol=tolerance)
    assert fit.criteria["loglik"] == pytest.approx(expected["loglik"], abs=1e-7)


@pytest.mark.parametrize("case", COX)
def test_a_cox_fit_is_coxphs_also_after_saving(case, tmp_path):
    formula, options = COX[case]
    fresh, expected = full_fit(formula, family="cox", **options), answers("logits")["cox"][case]
    fresh.save(tmp_path / "model.json")
    for fit in fresh, varsel.load(tmp_path / "model.json"):
        assert_same_fit(fit, expected, 1e-9)
        assert fit.criteria["bic"] == pytest.approx(expected["bic"], abs=1e-7)
        assert fit.criteria["c_index"] == pytest.approx(expected["c_index"], abs=1e-9)
        assert_allclose(fit.proportional_hazards["chi_squared"], expected["trends"], atol=1e-8)
        survival = fit.predict(TABLE.head(), times=[0.5, 3, 10.5, 25])
        assert_allclose(survival, expected["survival"], atol=1e-9)


@pytest.mark.parametrize("case", COX)
def test_the_score_residuals_give_coxphs_clustered_errors(case):
    formula, options = COX[case]
    problem = varsel.ModelSpace(formula, TABLE, family="cox", **options).problem
    estimate = problem.estimate((0, 1, 2, 3))
    influence = problem.scores(estimate) @ estimate.information_root @ estimate.information_root.T
    by_family = np.eye(40)[TABLE["family"]].T @ influence
    expected = answers("logits")["cox"][case]["clustered"]
    assert_allclose(np.linalg.norm(by_family, axis=0), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("family", "case", "options"),
    [
        ("ordinal", "plain", {}),
        ("ordinal", "weights", WEIGHTED),
        ("ordinal", "offset", {"offset": "o"}),
        ("multinomial", "plain", {}),
        ("multinomial", "weights", WEIGHTED),
    ],
)
def test_a_fit_of_classes_is_polrs_or_multinoms_also_after_saving(family, case, options, tmp_path):
    response, expected = "grade" if family == "ordinal" else "kind", answers("logits")[family][case]
    fresh = full_fit(f"{response} ~ {SOME}", family=family, **options)
    fresh.save(tmp_path / "model.json")
    for fit in fresh, varsel.load(tmp_path / "model.json"):
        assert_same_fit(fit, expected, 1e-6)
        assert fit.criteria["aic"] == pytest.approx(expected["aic"], abs=1e-7)
        probabilities = fit.predict(TABLE.head())
        assert list(probabilities) == sorted(map(str, set(TABLE[response])))
        assert_allclose(probabilities, expected["probabilities"], atol=1e-7)


@pytest.mark.parametrize(
    ("family", "response"),
    [("cox", "Surv(time, status)"), ("ordinal", "grade"), ("multinomial", "kind")],
)
@pytest.mark.parametrize(
    ("search", "criterion"), [("forward", "aic"), ("backward", "aic"), ("stepwise", "bic")]
)
def test_the_path_is_steps(family, response, search, criterion):
    space = varsel.ModelSpace(f"{response} ~ {EVERY}", TABLE, family=family)
    path = space.select(search, criterion).steps["term"].tolist()[1:]
    assert path == answers("logits")["paths"][family][search]
