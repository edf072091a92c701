import itertools
import json
import pickle
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from incomplete_tables import CANDIDATES, RESPONSES, complete, formula, with_gaps
from scipy.special import softmax

import varsel
from varsel import InputError, ModelSpace
from varsel.completion import Completion
from varsel.trust import averaging

FRAME = with_gaps()


def space_of(family="gaussian", frame=FRAME, **options):
    return ModelSpace(formula(family), frame, **{"family": family, "imputations": 8} | options)


def test_only_a_costly_loss_is_imputed():
    few = complete().assign(a=lambda frame: frame.a.mask(frame.index < 30))
    assert space_of(frame=few).n == 270 and space_of(frame=few, incomplete="impute").n == 300
    assert space_of(incomplete="drop").n == len(FRAME.dropna())
    assert space_of(frame=FRAME.assign(y=FRAME.y.mask(FRAME.index < 7))).n == 293
    opening = " ".join(" ".join(str(space_of().best()).splitlines()[:10]).split())
    assert f"{FRAME.isna().sum().sum()} missing cells were imputed 8 times" in opening
    assert "missing at random" in opening and "pooled Wald BIC: proved optimal" in opening


@pytest.mark.parametrize("family", RESPONSES)
def test_every_family_chooses_saves_and_predicts(tmp_path, family):
    choice = space_of(family).best()
    assert choice.terms == ["a", "b", "g"] and choice.optimal
    assert choice.fit.coefficients["fmi"].between(0, 1).all()
    choice.save(path := tmp_path / "model.json")
    loaded = varsel.load(path)
    pd.testing.assert_frame_equal(loaded.fit.coefficients, choice.fit.coefficients)
    np.testing.assert_allclose(loaded.predict(FRAME), choice.predict(FRAME), equal_nan=False)
    assert loaded.imputed(FRAME).tolist() == FRAME[["a", "g"]].isna().any(axis=1).tolist()


def test_the_choice_is_the_best_by_pooled_wald_statistics():
    space = space_of("binomial")
    fits = [
        sm.Logit(sample.y, sm.add_constant(sample.x)).fit(disp=False)
        for sample in space.problem.fitted.imputations
    ]
    draws = np.array([fit.params for fit in fits])
    total = np.mean([fit.cov_params() for fit in fits], axis=0) + 9 / 8 * np.cov(draws.T)
    owners = np.array(["", *CANDIDATES, "g"])

    def bic(kept):
        out = ~np.isin(owners, ["", *kept])
        slopes = draws.mean(axis=0)[out]
        return slopes @ np.linalg.solve(total[out][:, out], slopes) + np.log(300) * sum(~out)

    models = sorted((m for size in range(6) for m in combinations(CANDIDATES, size)), key=bic)[:12]
    table = space.best(top=12).table
    assert list(map(tuple, table["terms"])) == models
    np.testing.assert_allclose(table["bic"], list(map(bic, models)), rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("search", ["best_by_size", "forward", "backward", "stepwise", "lasso"])
@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_every_search(family, search, criterion):
    choice = getattr(space_of(family), search)(criterion)
    assert {"a", "b"} <= set(choice.terms) and "imputed" in str(choice)
    assert choice.predict(FRAME).notna().all()


def test_constraints_and_products():
    space = ModelSpace("y ~ a * g + I(a^2) + b + c", FRAME, include="c", imputations=4)
    assert space.best(exclusive=[["a", "b"]], max_size=2).terms in (["a", "c"], ["b", "c"])
    names = space.problem.terms.column_names
    for sample in space.problem.fitted.imputations:
        x = pd.DataFrame(sample.x, columns=names)
        np.testing.assert_allclose(x[["I(a^2)", "a:g[q]"]].T, [x.a**2, x.a * x["g[q]"]])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_every_check(family):
    space = space_of(family, imputations=4)
    assert space.stability(repeats=6).inclusion["b"] == 1
    validation = space.validate(folds=3)
    assert 0.1 < validation.honest_r2 < validation.apparent_r2
    assert "imputed" in str(space.average())
    table = space.infer().coefficients
    assert (table["lower"] < table["ordinary_lower"]).all()
    assert pickle.loads(pickle.dumps(space.problem)).score((0,)) == space.problem.score((0,))


def test_averaging_leaves_out_the_negligible_models_and_keeps_its_time_limit(monkeypatch):
    space = ModelSpace(formula("binomial"), with_gaps(), family="binomial", imputations=3)
    weights = softmax(-space.best(top=32).table["bic"].to_numpy() / 2)
    result = space.average()
    kept = len(result.models)
    assert weights[: kept - 1].sum() < 0.999 < weights[:kept].sum()
    assert result.coverage == pytest.approx(weights[:kept].sum())
    monkeypatch.setattr(averaging, "clock", itertools.count(step=40).__next__)
    hurried = space.average(time_limit=130)
    assert "after fitting the best 2 of 32 models" in " ".join(hurried.notes)
    assert hurried.coverage == pytest.approx(weights[:2].sum())


def test_held_out_rows_and_their_responses_are_unseen():
    train, test = np.arange(200), np.arange(200, 300)
    other = FRAME.assign(y=FRAME.y.where(FRAME.index < 200, -FRAME.y))
    predictions = []
    for frame in (FRAME, other):
        problem, held = space_of(frame=frame).problem.split(train, test)
        predictions.append(problem.estimate((0, 1, 4)).at(held))
    np.testing.assert_array_equal(*predictions)
    alone = space_of(frame=FRAME[:200]).fit(["a", "b", "g"])
    np.testing.assert_allclose(predictions[0], alone.predict(FRAME[200:]), rtol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_wide_data_is_searched_on_expected_values(family):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(70, 80))).add_prefix("x")
    y = 3 * frame.x0 + rng.normal(size=70)
    frame.iloc[:, 1:20] = frame.iloc[:, 1:20].mask(rng.random((70, 19)) < 0.4)
    frame["y"] = y if family == "gaussian" else y > 0
    choice = ModelSpace("y ~ .", frame, family=family, imputations=4).best(max_size=2)
    assert choice.terms == ["x0"] and choice.optimal and "expected-value" in choice.criterion_label


def test_a_column_that_separates_the_response_is_chosen():
    frame = FRAME.assign(d=(FRAME.b.abs() + 0.1) * (2 * FRAME.yes - 1))
    assert space_of("binomial", frame).best().terms == ["d"]


@pytest.mark.parametrize("options", [{"cluster": "site"}, {"absorb": "site"}, {"cov": "HC3"}])
def test_robust_errors_and_absorbed_factors(options):
    frame = FRAME.assign(site=np.arange(300) % 50)
    choice = space_of(frame=frame, **options).best()
    assert choice.terms == ["a", "b", "g"] and choice.predict(frame).notna().all()
    assert choice.fit.coefficients.loc["a", "estimate"] == pytest.approx(0.7, abs=0.2)


def test_a_gap_is_predicted_by_regression_on_the_rest_of_its_row():
    x = complete()[list("abcd")].to_numpy()
    slopes, new = np.array([1.0, 2, 3, 4]), np.array([[np.nan, 1, np.nan, 2], [1, 2, 3, 4]])
    filled, doubt = Completion(x.mean(axis=0), np.cov(x.T, ddof=0)).fill(new, slopes)
    fit = sm.OLS(x[:, [0, 2]] @ [1, 3], sm.add_constant(x[:, [1, 3]])).fit()
    assert filled[0, [0, 2]] @ [1, 3] == pytest.approx(fit.predict([1, 1, 2])[0], rel=1e-4)
    assert doubt == pytest.approx([fit.ssr / 300, 0], rel=1e-4)
    np.testing.assert_array_equal(filled[1], new[1])


def test_prediction_intervals_allow_for_gaps():
    new = with_gaps(5, 3000, share=0.5)
    limits = space_of(frame=with_gaps(n=1500)).best().predict(new, "prediction")
    inside = new.y.between(limits["lower"], limits["upper"])
    assert inside[new.a.isna() & new.g.isna()].mean() == pytest.approx(0.95, abs=0.025)


def test_a_saved_model_does_not_grow_with_its_rows(tmp_path):
    def numbers(n):
        space_of(frame=with_gaps(n=n)).fit(["a", "g"]).save(path := tmp_path / "model.json")
        return json.dumps(json.loads(path.read_text())).count(",")

    assert numbers(2000) == numbers(200)


def test_memory_grows_only_by_the_imputed_cells():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(3000, 30))).add_prefix("x")
    frame.loc[:500, "x1"], peaks = np.nan, []
    for count in (2, 4, 40):
        tracemalloc.start()
        ModelSpace("x0 ~ .", frame, imputations=count).fit()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 36 * frame.size * 8 / 10


def test_streamed_rows_are_not_lost_silently():
    with pytest.raises(InputError, match=r"of 300 rows have gaps.*stream=False"):
        space_of(stream=True)
    assert space_of(stream=True, incomplete="drop").n == len(FRAME.dropna())


def test_the_table_and_plots_of_the_gaps():
    gaps = space_of().gaps
    assert gaps.table["imputed"].to_dict() == FRAME[list("acg")].isna().sum().to_dict()
    stripes = gaps.plot().axes[0].images[0].get_array()
    assert stripes.sum(axis=1).tolist() == gaps.table["missing"].tolist()
    assert {axes.get_title() for axes in gaps.plot("values").axes} == set("acg")
    with pytest.raises(InputError, match="imputed no values"):
        space_of(incomplete="drop").gaps.plot("values")


@pytest.mark.parametrize("options", [{}, {"cov": "HC1"}])
def test_a_refit_recovers_the_rows_that_other_candidates_cost(options):
    frame = FRAME.assign(g=FRAME.g.mask(FRAME.c.isna() & (FRAME.index < 60), "rare"))
    refit = space_of(frame=frame, incomplete="drop", **options).best().refit()
    expected = sm.OLS.from_formula("y ~ a + b + g", frame).fit(
        cov_type=options.get("cov", "nonrobust")
    )
    assert refit.n == expected.nobs > len(frame.dropna())
    np.testing.assert_allclose(sorted(refit.coefficients["std_error"]), sorted(expected.bse))


def test_the_report_says_what_was_done():
    report = space_of(imputations=3).report(repeats=2, folds=2)
    assert "imputed 3 times by chained equations" in report.methods
    assert "Rubin's rules" in report.methods


def test_a_row_with_a_gap_keeps_its_exposure():
    frame = FRAME.assign(years=2.0)
    fit = space_of("poisson", frame, exposure="years").fit()
    doubled = fit.predict(frame.assign(years=4.0))
    np.testing.assert_allclose(doubled, 2 * fit.predict(frame), equal_nan=False)


def test_absorbed_effects_are_pooled_and_reach_the_predictions():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=200), "firm": np.arange(200) // 10})
    frame["y"] = frame["a"] + 5 * rng.normal(size=20)[frame["firm"]] + rng.normal(size=200)
    tables = [frame.assign(a=frame["a"].mask(frame.index % 5 == 0, m / 3)) for m in range(3)]
    fit = varsel.ModelSpace.from_imputations("y ~ a", tables, absorb="firm").fit()
    each = [sm.OLS.from_formula("y ~ a + C(firm)", table).fit().predict(frame) for table in tables]
    np.testing.assert_allclose(fit.predict(frame), np.mean(each, axis=0), atol=1e-8)


def test_a_full_model_that_is_too_slow_to_pool_gives_way_to_expected_values(monkeypatch):
    assert space_of("binomial").best().criterion_label == "pooled Wald BIC"
    monkeypatch.setattr("varsel.missing.problem._MOST_WORK", 100)
    assert space_of("binomial").best().criterion_label == "expected-value BIC"
    assert space_of("gaussian").best().criterion_label == "pooled Wald BIC"
