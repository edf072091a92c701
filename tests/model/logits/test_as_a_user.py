"""Cox, ordinal and multinomial models through the public interface."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_answers import tables
from statsmodels.discrete.conditional_models import ConditionalLogit

import varsel
from varsel.errors import InputError

TABLE = tables("logits")["table"]
TERMS = "x0 + x1 + x2 + x3 + group"
SPACES = {
    "cox": f"Surv(entry, time, status) ~ {TERMS} + strata(site)",
    "ordinal": f"grade ~ {TERMS}",
    "multinomial": f"kind ~ {TERMS}",
}


def space_of(family, table=TABLE, **options):
    return varsel.ModelSpace(SPACES[family], table, family=family, **options)


def test_the_example_is_current_and_its_true_terms_are_found():
    patients = varsel.example("patients")
    written = pd.read_csv(Path(__file__).parents[3] / "examples" / "patients.csv")
    pd.testing.assert_frame_equal(written, patients, check_dtype=False)
    choice = varsel.ModelSpace("Surv(days, died) ~ .", patients).best()
    assert choice.optimal
    assert choice.terms == ["age", "stage", "treatment", "albumin"]
    assert "finds no change over time" in choice.fit.estimate.notes[0]


@pytest.mark.parametrize("family", SPACES)
def test_statsmodels_gets_the_same_model(family):
    fit = space_of(family).fit(["x0", "x2", "group"])
    theirs = fit.to_statsmodels()
    slopes = np.asarray(theirs.params)
    slopes = slopes[1:].ravel() if family == "multinomial" else slopes[:4]
    assert_allclose(slopes, fit.estimate.slopes, atol=1e-6)
    assert theirs.llf == pytest.approx(fit.criteria["loglik"])


def test_strata_give_conditional_logistic_regression():
    table = TABLE.assign(matched=np.arange(len(TABLE)) // 4)
    table["case"] = (table["time"] + table["o"]).groupby(table["matched"]).rank(method="first") == 1
    fit = varsel.ModelSpace("Surv(1, case) ~ x0 + x3 + strata(matched)", table).fit(["x0", "x3"])
    model = ConditionalLogit(table["case"], table[["x0", "x3"]], groups=table["matched"])
    assert_allclose(fit.estimate.slopes, model.fit(method="newton").params, atol=1e-6)


def test_a_column_that_is_constant_within_strata_is_redundant():
    table = TABLE.assign(beds=TABLE["site"].map({"north": 0.1, "south": 0.7, "west": 1e9 / 3}))
    space = varsel.ModelSpace("Surv(time, status) ~ x0 + beds + strata(site)", table)
    assert list(space.fit(["x0", "beds"]).redundant) == ["beds"]
    assert space.best("aic").terms == ["x0"]


def test_a_copy_of_the_time_is_named_as_a_monotone_likelihood():
    random = np.random.RandomState(0)
    table = pd.DataFrame({"time": random.exponential(size=2_000), "noise": random.randn(2_000)})
    space = varsel.ModelSpace("Surv(time) ~ noise + rank", table.assign(rank=table["time"].rank()))
    fit = space.fit(["noise", "rank"])
    assert fit.estimate.deviance == 0
    assert "perfectly by 'rank'." in fit.estimate.trouble


def test_the_choice_depends_neither_on_the_reference_nor_on_the_labels():
    relabelled = TABLE.assign(kind=TABLE["kind"].map({"ash": "z", "elm": "a", "oak": "m"}))
    spaces = space_of("multinomial"), space_of("multinomial", relabelled)
    first, second = (space.best("aic", top=5) for space in spaces)
    assert list(first.table["terms"]) == list(second.table["terms"])
    assert_allclose(first.table["aic"], second.table["aic"])
    assert_allclose(first.predict(TABLE), second.predict(TABLE)[["z", "a", "m"]], atol=1e-9)
    assert_allclose(first.fit.vif, second.fit.vif)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_two_classes_are_logistic_regression(family):
    fits = [
        varsel.ModelSpace(f"status ~ {TERMS}", TABLE, family=name).best("aic", firth=True).fit
        for name in (family, "binomial")
    ]
    assert_allclose(*(fit.coefficients[["estimate", "std_error"]] for fit in fits), atol=1e-5)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
@pytest.mark.parametrize("lacking", range(3))
def test_a_resample_may_lack_a_class(family, lacking):
    problem = space_of(family).problem
    rows = np.flatnonzero(problem.sample.y != lacking)
    estimate = problem.take(rows).estimate((0, 2))
    chances = problem.family.probabilities(estimate.at(problem.sample))[rows]
    expected = space_of(family, TABLE.iloc[rows]).fit(["x0", "x2"]).predict(TABLE.iloc[rows])
    assert_allclose(np.delete(chances, lacking, axis=1), expected, atol=1e-8)
    assert np.isfinite(problem.deviance_of(estimate, problem.sample))


def test_held_out_rows_are_judged_by_what_they_add_to_the_partial_likelihood():
    problem, rows = space_of("cox").problem, np.arange(len(TABLE))
    null = 0.0
    for fold in range(3):
        train, test = problem.split(rows[rows % 3 != fold], rows[rows % 3 == fold])
        empty, fitted = train.estimate(()), train.estimate((0, 3))
        null += train.deviance_of(empty, test)
        added = [
            problem.deviance_of(each, problem.sample) - each.deviance for each in (empty, fitted)
        ]
        gain = train.deviance_of(empty, test) - train.deviance_of(fitted, test)
        assert gain == pytest.approx(added[0] - added[1])
    assert null == pytest.approx(problem.baseline.null_deviance)


def test_survival_curves_fall_from_one_and_need_a_stratum():
    fit = space_of("cox").fit(["x0"])
    new = pd.DataFrame({"x0": [0.0, 1.0, np.nan, 0.0], "site": ["west", "west", "west", None]})
    curves = fit.predict(new, times="all")
    assert list(curves) == sorted(set(TABLE["time"][TABLE["status"] == 1]))
    assert (np.diff(curves[:2], axis=1) <= 0).all()
    assert curves[2:].isna().all(axis=None)
    assert list(fit.predict(new[:2], times=0)[0]) == [1, 1]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: space_of("cox").fit(["x0"]).predict(TABLE, times="soon"), "`times` must be"),
        (lambda: space_of("ordinal").fit(["x0"]).predict(TABLE, times=3), "for a survival model"),
        (lambda: space_of("ordinal").fit(["x0"]).predict(TABLE, "confidence"), "no intervals"),
        (lambda: space_of("ordinal").fit(["x0"]).proportional_hazards, "Only a Cox model"),
        (lambda: space_of("multinomial", offset="o"), "takes no offset"),
        (lambda: space_of("ordinal", ties="breslow"), "`ties`"),
        (lambda: space_of("cox", ties="exact"), "efron"),
        (lambda: space_of("cox", TABLE.assign(status=0)).best(), "event"),
        (lambda: space_of("cox", TABLE.assign(entry=0, time=5, status=1)).best(), "outlasts"),
    ],
)
def test_what_has_no_meaning_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_a_saved_model_predicts_without_compiled_code(tmp_path):
    for family in SPACES:
        space_of(family).fit(["x0"]).save(tmp_path / f"{family}.json")
    code = """if True:
        import sys, pandas, varsel
        new = pandas.DataFrame({"x0": [0.5], "site": ["west"]})
        varsel.load("cox.json").predict(new, times=[3])
        varsel.load("ordinal.json").predict(new), varsel.load("multinomial.json").predict(new)
        assert "numba" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_a_class_with_one_row_survives_cross_validation(family):
    table = TABLE.assign(grade=[0, *TABLE["grade"][1:]], kind=["alder", *TABLE["kind"][1:]])
    space = space_of(family, table)
    for choice in space.lasso("cv"), space.forward("cv"):
        assert "x0" in choice.terms
        assert_allclose(choice.predict(TABLE).sum(axis=1), 1)


@pytest.mark.parametrize("family", SPACES)
def test_a_family_accepts_only_an_estimate_that_it_can_predict_from(family):
    fit = space_of(family).fit(["x0"])
    estimate, classes = fit.estimate, fit.recipe.target.classes
    assert fit.family.accepts(estimate, classes)
    assert not fit.family.accepts(replace(estimate, arrays={}), classes[1:])
