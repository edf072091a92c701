import gc
import inspect
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from reference import answers, data

import varsel
from varsel import InputError, ModelSpace

SEARCHES = ["best", "best_by_size", "forward", "backward", "stepwise", "lasso"]
SMALL = ["district", "area", "bedrooms", "age", "balcony", "station_km"]


@pytest.fixture(scope="module")
def homes():
    return varsel.example("homes")


@pytest.fixture(scope="module")
def space(homes):
    return ModelSpace("price ~ " + " + ".join(SMALL), homes)


@pytest.fixture(scope="module")
def every_model(homes):
    """statsmodels' figures for every subset, best BIC first."""
    subsets = [list(s) for size in range(len(SMALL) + 1) for s in combinations(SMALL, size)]
    fits = [smf.ols("price ~ " + " + ".join(["1", *terms]), homes).fit() for terms in subsets]
    rows = [(len(s), s, fit.ssr, fit.aic, fit.bic) for s, fit in zip(subsets, fits, strict=True)]
    table = pd.DataFrame(rows, columns=["size", "terms", "rss", "aic", "bic"])
    return table.sort_values("bic", ignore_index=True)


def arrays(n=80, p=7, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p))
    return X, X[:, 1] - X[:, 3] + random.normal(size=n)


def assert_same_models(table, expected):
    pd.testing.assert_frame_equal(
        table[expected.columns], expected.reset_index(drop=True), rtol=1e-9
    )


@pytest.mark.parametrize("answer", answers("fit"))
def test_the_full_model_matches_r(answer):
    frame = data(answer["data"])
    # R takes " Male" for the reference level, because its leading space sorts first.
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "category"))
    fit = ModelSpace(answer["formula"], frame, convention="r").fit()
    ours = {**fit.criteria, "r_aic": fit.criteria["aic"], "r_bic": fit.criteria["bic"]}
    ours |= {"n": fit.n, "f": fit.f_test.statistic}
    for name in ("n", "rss", "r2", "adj_r2", "loglik", "r_aic", "r_bic", "f"):
        assert ours[name] == pytest.approx(answer[name], rel=1e-9), name
    table = fit.coefficients.rename(lambda name: name.replace("[", "").replace("]", ""))
    assert dict(table["estimate"]) == pytest.approx(answer["coefficients"], rel=1e-9)
    assert dict(table["std_error"]) == pytest.approx(answer["standard_errors"], rel=1e-9)


@pytest.mark.parametrize("answer", answers("best_by_size"))
def test_the_best_of_each_size_matches_r(answer):
    choice = ModelSpace(answer["formula"], data(answer["data"])).best_by_size()
    assert choice.optimal and choice.table["terms"][0] == []
    assert_same_models(choice.table[1:].reset_index(), pd.DataFrame(answer["models"]))


def test_the_top_models_come_in_order(space, every_model):
    assert_same_models(space.best(top=10).table, every_model.head(10))
    near = every_model[every_model["bic"] <= every_model["bic"][0] + 8]
    assert len(near) > 1
    assert_same_models(space.best(within=8).table, near)


def test_sizes_are_the_best_of_each_and_mark_the_choice(space, every_model):
    expected = every_model.loc[every_model.groupby("size")["rss"].idxmin()]
    for choice in (space.best(), space.best_by_size()):
        assert_same_models(choice.sizes, expected)
        assert choice.sizes["proved"].all()
        assert list(choice.sizes.query("chosen")["terms"]) == [every_model["terms"][0]]
        assert choice.terms == every_model["terms"][0]


def test_sizes_obey_the_constraints_of_the_search(space):
    sizes = space.best(exclusive=[["area", "age"]], min_size=2, max_size=4).sizes
    assert list(sizes["size"]) == [2, 3, 4]
    assert not any({"area", "age"} <= set(terms) for terms in sizes["terms"])


def test_an_unproved_result_leads_with_its_bound_and_gap():
    random = np.random.default_rng(1)
    X = random.normal(size=(90, 60)) + random.normal(size=(90, 1))
    choice = ModelSpace.from_arrays(X, X.sum(1) / 20 + random.normal(size=90)).best(
        "aic", node_limit=5
    )
    assert not choice.optimal
    assert choice.bound + choice.gap == pytest.approx(choice.fit.criteria["aic"])
    lead = " ".join(str(choice).split("\n\n")[0].replace("!", "").split())
    assert lead.startswith("Not proved optimal") and f"{choice.gap:.2f}" in lead
    assert not choice.sizes.query("chosen")["proved"].item()


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_selection_outlives_the_arrays(search, family):
    X, y = arrays()
    y = y if family == "gaussian" else (y > 0) * 1.0
    expected = getattr(ModelSpace.from_arrays(X.copy(), y.copy(), family=family), search)()
    choice = getattr(ModelSpace.from_arrays(X, y, family=family), search)()
    X[:], y[:] = 0, 1
    assert choice.to_json() == expected.to_json()
    assert str(choice) == str(expected)


def test_a_selection_outlives_the_frame():
    shop, options = varsel.example("shop"), {"lead": 1, "index": "week"}
    expected = str(ModelSpace("sales ~ .", shop.copy(), **options).best())
    choice = ModelSpace("sales ~ .", shop, **options).best()
    shop.iloc[:, 1:] = 0
    del shop
    gc.collect()
    assert str(choice) == expected and "Forecast" in expected


@pytest.mark.parametrize("search", SEARCHES)
def test_every_search_gives_the_same_kind_of_result(search, space, homes, tmp_path):
    choice = getattr(space, search)()
    assert choice.optimal == search.startswith("best")
    assert "BIC" in str(choice).splitlines()[0]
    assert "ignore the selection" in " ".join(str(choice).split())
    assert "<table>" in choice._repr_html_()
    assert choice.steps.empty == search.startswith("best")
    assert list(choice.table.query("chosen")["terms"]) == [choice.terms]
    parts = json.loads(choice.to_json(), parse_constant=pytest.fail)
    assert {"terms", "n", "criteria", "coefficients", "table", "optimal"} <= set(parts)
    expected = smf.ols(choice.formula, homes).fit().predict(homes)
    np.testing.assert_allclose(choice.fit.predict(homes[choice.terms]), expected, rtol=1e-9)
    assert np.allclose(choice.predict(homes), expected, rtol=1e-9) == (search != "lasso")

    choice.save(tmp_path / "model.json")
    loaded = varsel.load(tmp_path / "model.json")
    assert json.loads(loaded.to_json()) == parts
    assert str(loaded).splitlines()[:8] == str(choice).splitlines()[:8]
    np.testing.assert_array_equal(loaded.predict(homes), choice.predict(homes))


@pytest.mark.parametrize("field", ["optimal", "table", "steps", "notes", "shrunken", "method"])
def test_damage_to_a_saved_selection_is_named(field, space, tmp_path):
    space.forward().save(path := tmp_path / "model.json")
    stored = json.loads(path.read_text())
    stored["selection"][field] = [{"size": "x"}]
    path.write_text(json.dumps(stored))
    with pytest.raises(InputError, match=f"damaged.*{field}"):
        varsel.load(path)


def test_a_selection_pickles_without_its_executor(space):
    with ThreadPoolExecutor(1) as pool:
        choice = space.best(executor=pool)
    assert str(pickle.loads(pickle.dumps(choice))) == str(choice)


@pytest.mark.parametrize(
    ("search", "kind", "title"),
    [
        ("best", None, "BIC by model size"),
        ("best", "map", "Terms in each model"),
        ("best", "coefficients", "Coefficients"),
        ("best", "residuals", ""),
        ("stepwise", None, "after each step"),
        ("lasso", None, "Lasso path"),
    ],
)
def test_plots(space, search, kind, title):
    figure = getattr(space, search)().plot(kind)
    texts = figure.findobj(lambda artist: hasattr(artist, "get_text"))
    assert any(title in text.get_text() for text in texts) and figure.axes[0].has_data()


def test_the_lasso_log_shows_the_figure_that_chose(space):
    choice = space.lasso()
    [starred] = [line for line in str(choice).splitlines() if line.startswith("*")]
    assert starred.endswith(f"{choice.table['lasso_bic'].min():.2f}")


def test_a_long_table_of_coefficients_is_cut_to_a_screen(homes):
    streets = homes.assign(street=[f"s{row % 60}" for row in range(len(homes))])
    shown = str(ModelSpace("price ~ area + street", streets, include="street").best())
    assert "street[" not in shown and "\narea " in shown and "59 more" in shown


def test_forced_terms_are_in_every_fit_and_search(homes):
    space = ModelSpace(data=homes, response="price", include=["photos", "parking"])
    assert space.fit(["area"]).terms == ["area", "parking", "photos"]
    for search in SEARCHES:
        assert all({"photos", "parking"} <= set(t) for t in getattr(space, search)().table["terms"])


def test_folds_keep_time_order_when_the_rows_have_one():
    space = ModelSpace("sales ~ .", varsel.example("shop"), lead=3, index="week")
    for choice in (space.forward("cv"), space.lasso("cv")):
        assert (choice.search.ordered, choice.search.gap) == (True, 2)


def test_given_models_compare_however_they_are_passed(space, every_model):
    first, second = every_model["terms"][[0, 9]]
    for models in (
        [first, second],
        [[first, second]],
        [{"a": space.best(), "b": space.fit(second)}],
    ):
        assert_same_models(space.compare(*models).table, every_model.loc[[0, 9]])


def test_searches_fall_short_of_the_proved_optimum():
    random = np.random.default_rng(2)
    a, b, noise, error = random.normal(size=(4, 100))
    frame = pd.DataFrame({"a": a + b / 30, "b": a, "decoy": b + 2 * noise, "y": b + error / 9})
    table = ModelSpace("y ~ .", frame).compare(criteria="bic").table.set_index("search")
    best, forward = (smf.ols(f"y ~ {terms}", frame).fit().bic for terms in ("a + b", "decoy"))
    assert table.loc["best", "optimal"] and table.loc["best", "shortfall"] == 0
    assert table.loc["forward", "shortfall"] == pytest.approx(forward - best)


def test_a_search_that_cannot_start_is_left_out_of_the_comparison():
    comparison = ModelSpace.from_arrays(*arrays(n=20, p=30)).compare(max_size=3)
    assert set(comparison.table["criterion"]) == {"ebic"}
    assert "backward" not in set(comparison.table["search"])
    assert "backward search is left out" in str(comparison)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda space: space.best(max_sise=2), "Did you mean 'max_size'"),
        (lambda space: space.best(p_enter=0.1), "option of forward, backward, stepwise"),
        (lambda space: space.select("forwards"), "Did you mean 'forward'"),
        (lambda space: space.fit(["aera"]), "Did you mean 'area'"),
        (lambda space: space.compare(criterion="aic"), "Did you mean 'criteria'"),
        (lambda space: space.compare(max_vif=2), "Unknown option 'max_vif'"),
        (lambda space: space.compare(criteria=[]), "at least one"),
        (lambda space: space.compare(3), "list of terms"),
        (lambda space: space.best(include=["age"]), "to the ModelSpace"),
        (lambda space: ModelSpace("y ~ .", "a.xlsx", reading={"shet": 1}), "mean 'sheet'"),
        (lambda space: space.best().plot("path"), "has no path"),
        (lambda space: space.best().plot("mop"), "Did you mean 'map'"),
        (lambda space: ModelSpace.from_arrays(*arrays(), wieghts=1), "Did you mean 'weights'"),
        (lambda space: ModelSpace.from_arrays(*arrays(), imputation_column="m"), "long table"),
        (lambda space: ModelSpace(varsel.example(), "price ~ ."), "formula and then the data"),
    ],
)
def test_mistakes_are_named(space, call, message):
    with pytest.raises(InputError, match=message):
        call(space)


@pytest.mark.parametrize(
    "name", ["__init__", *SEARCHES, "fit", "compare", "stability", "validate", "infer", "report"]
)
def test_help_shows_every_option_with_its_meaning(name):
    method = vars(ModelSpace)[name]
    _, *parameters = inspect.signature(method).parameters.values()
    for each in parameters:
        assert each.kind != each.VAR_KEYWORD
        assert each.kind == each.VAR_POSITIONAL or f"\n{each.name}\n    " in method.__doc__


def test_a_result_is_not_written_over_the_file_that_it_came_from(homes, tmp_path):
    homes.to_csv(path := tmp_path / "homes.csv", index=False)
    space = ModelSpace("price ~ area + age", path)
    for write in (space.best().save, space.report):
        with pytest.raises(InputError, match="is an input"):
            write(path)
