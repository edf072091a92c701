"""Robust, clustered and design-based covariances, against R and against refitting."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from r_answers import answers, tables

import varsel
from varsel import InputError, ModelSpace

PANEL = tables("clusters")["panel"]
TERMS = ["a", "b", "kind"]
MODELS = {
    "gaussian": ("y", {}),
    "weighted": ("y", {"weights": "w"}),
    "binomial": ("yes", {"family": "binomial"}),
    "probit": ("yes", {"family": "binomial", "link": "probit"}),
    "poisson": ("count", {"family": "poisson"}),
    "gamma": ("amount", {"family": "gamma"}),
}
COVARIANCES = {name: {"cov": name} for name in ("HC0", "HC1", "HC2", "HC3")} | {
    "newey_west": {"cov": "Newey-West", "lags": 3},
    "one_way": {"cluster": "firm"},
    "two_way": {"cluster": ["firm", "year"]},
    "jackknife": {"cluster": "firm", "cov": "jackknife"},
    "CR2": {"cluster": "firm", "cov": "HC2"},
}
DESIGNS = {
    "weights": {},
    "strata": {"strata": "region"},
    "clusters": {"cluster": "firm"},
    "both": {"strata": "region", "cluster": "unit"},
    "lonely": {"strata": "lonely", "cluster": "firm"},
}


def space_of(model, frame=PANEL, terms="a + b + kind", **options):
    response, own = MODELS[model]
    return ModelSpace(f"{response} ~ {terms}", frame, **own | options)


def noisy(columns=5):
    noise = np.random.RandomState(1).randn(len(PANEL), columns)
    frame = PANEL.join(pd.DataFrame(noise).add_prefix("z"))
    return frame, " + ".join([*TERMS, *frame.columns[-columns:]])


@pytest.mark.parametrize("model", MODELS)
def test_standard_errors_are_those_of_sandwich(model):
    for name, expected in answers("clusters")["sandwich"][model].items():
        table = space_of(model, **COVARIANCES[name]).fit(TERMS).coefficients
        np.testing.assert_allclose(table.std_error, expected, rtol=1e-8, err_msg=name)


@pytest.mark.parametrize("model", ["gaussian", "binomial", "poisson"])
def test_estimates_and_errors_are_those_of_survey(model):
    for name, expected in answers("clusters")["survey"][model].items():
        fit = space_of(model, weights="w", weight_kind="sampling", **DESIGNS[name]).fit(TERMS)
        for column in "estimate", "std_error":
            np.testing.assert_allclose(fit.coefficients[column], expected[column], rtol=1e-8)
        assert fit.estimate.df == expected["df"]


@pytest.mark.parametrize("cluster", ["firm", "pair"])
def test_the_weighted_jackknife_is_that_of_refitting(cluster):
    frame = PANEL.head(120).assign(pair=np.arange(120) // 2)
    fit = space_of("weighted", frame, cluster=cluster, cov="CR3").fit(TERMS)
    without = [frame[frame[cluster] != label] for label in frame[cluster].unique()]
    refits = np.array(
        [space_of("weighted", rest).fit(TERMS).coefficients.estimate for rest in without]
    )
    squares = np.square(refits - fit.coefficients.estimate.to_numpy()).sum(axis=0)
    expected = np.sqrt(squares * (1 - 1 / len(refits)))
    np.testing.assert_allclose(fit.coefficients.std_error, expected, rtol=1e-9)


@pytest.mark.parametrize("model", ["gaussian", "binomial"])
def test_the_choice_is_the_best_by_the_blended_wald_statistic(model):
    """The covariance is made here from its definition, by dense algebra."""
    frame, terms = noisy()
    terms = terms.replace("kind + ", "")
    names, plain = terms.split(" + "), space_of(model, frame, terms)
    full = plain.fit(names)
    mean, y = full.predict(frame).to_numpy(), frame[MODELS[model][0]].to_numpy()
    x, w = np.c_[np.ones(len(y)), frame[names]], mean * (1 - mean) if model == "binomial" else 1.0
    information, changes = (x.T * w) @ x, []
    for inside in (frame.firm.to_numpy() == firm for firm in range(36)):
        changes.append(np.linalg.solve((x.T * w * ~inside) @ x, x.T @ ((y - mean) * inside)))
    jackknife, ordinary = np.transpose(changes) @ changes * 35 / 36, np.linalg.inv(information)
    ratios, share = np.sqrt(jackknife.diagonal() / ordinary.diagonal()), 2 * len(names) / 36
    blend = (1 - share) * jackknife + share * ordinary * np.outer(ratios, ratios)
    shares = (
        pd.DataFrame((ordinary @ x.T) ** 2 * w).T.groupby(frame.firm).sum() / ordinary.diagonal()
    )
    doubt = 1 + (np.log(len(y)) + 1) / 4 * np.square(shares).sum().to_numpy()
    blend *= np.outer(doubt, doubt)
    slopes = full.coefficients.estimate.to_numpy()

    def judged(kept):
        out = [1 + j for j, name in enumerate(names) if name not in kept]
        return slopes[out] @ np.linalg.solve(blend[np.ix_(out, out)], slopes[out]) + 2 * len(kept)

    subsets = [list(s) for size in range(len(names) + 1) for s in combinations(names, size)]
    choice = space_of(model, frame, terms, cluster="firm").best("aic", top=5)
    expected = sorted(subsets, key=judged)[:5]
    assert choice.optimal
    assert [list(found) for found in choice.table.terms] == expected


def test_max_p_and_stepwise_tests_allow_for_clusters():
    random = np.random.RandomState(3)
    frame = pd.DataFrame({"g": np.arange(800) // 20, "x": random.randn(800)})
    frame["flat"] = random.randn(40)[frame.g]
    shocks = 2 * random.randn(40)[frame.g]
    shocks -= np.polyfit(frame.flat, shocks, 1)[0] * frame.flat
    frame["y"] = frame.x + 0.3 * frame.flat + shocks + random.randn(800)
    plain, clustered = (ModelSpace("y ~ x + flat", frame, cluster=g) for g in (None, "g"))
    assert plain.fit(["x", "flat"]).coefficients.p["flat"] < 0.01
    assert clustered.fit(["x", "flat"]).coefficients.p["flat"] > 0.2
    for space, expected in (plain, ["x", "flat"]), (clustered, ["x"]):
        assert space.best(0.0, max_p=0.05).terms == expected
        assert space.stepwise("p").terms == space.backward("p").terms == expected


@pytest.mark.parametrize("model", ["gaussian", "binomial", "poisson"])
def test_sampling_weights_have_no_scale(model):
    frame, terms = noisy()
    first, second = (
        space_of(
            model, frame.assign(w=frame.w * scale), terms, weights="w", weight_kind="sampling"
        ).best()
        for scale in (1e-3, 1e3)
    )
    assert first.terms == second.terms
    pd.testing.assert_frame_equal(first.fit.coefficients, second.fit.coefficients)
    assert first.fit.criteria == pytest.approx(second.fit.criteria)


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "firm"}, {"absorb": "firm"}])
def test_frequency_weights_are_repeated_rows(options):
    frame = PANEL.assign(times=np.arange(len(PANEL)) % 4)
    weighted = space_of("poisson", frame, weights="times", weight_kind="frequency", **options)
    repeated = space_of("poisson", frame.loc[frame.index.repeat(frame.times)], **options)
    assert weighted.n == repeated.n == frame.times.sum()
    pd.testing.assert_frame_equal(
        weighted.best().fit.coefficients, repeated.best().fit.coefficients
    )
    assert weighted.best().fit.criteria == pytest.approx(repeated.best().fit.criteria)


@pytest.mark.parametrize("options", [{"cov": "HC1"}, {"cluster": ["firm", "year"]}])
@pytest.mark.parametrize("model", ["gaussian", "binomial"])
def test_every_search_and_check_takes_it_and_a_saved_model_keeps_it(model, options, tmp_path):
    frame, terms = noisy(2)
    space = pickle.loads(pickle.dumps(space_of(model, frame.eval("y = y + a"), terms, **options)))
    searches = space.best, space.best_by_size, space.forward, space.backward, space.stepwise
    for choice in [*(search() for search in searches), space.lasso(), space.forward("cv")]:
        assert "a" in choice.terms
    choice = space.best()
    assert "The standard errors and tests are" in str(choice)
    for check in (
        space.stability(repeats=5),
        space.validate(folds=3),
        space.average(),
        space.infer(),
    ):
        assert "a" in check.terms
    choice.save(tmp_path / "model.json")
    loaded = varsel.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.fit.coefficients, space.fit(choice.terms).coefficients)


def test_a_level_that_one_cluster_holds_is_not_chosen_for_having_no_score():
    random, chosen = np.random.RandomState(0), 0
    for _ in range(20):
        frame = pd.DataFrame({"g": np.arange(800) // 10})
        frame["y"] = random.randn(80)[frame.g] + random.randn(800)
        frame["alone"] = 1.0 * (frame.g == 0)
        chosen += len(ModelSpace("y ~ alone", frame, cluster="g").best().terms)
    assert chosen <= 3


def test_separation_and_wide_tables():
    frame = PANEL.assign(sure=1.0 * ((PANEL.yes == 1) & (PANEL.a > 1)))
    choice = space_of("binomial", frame, "a + b + sure", cluster="firm").best()
    assert "penalised" in str(choice)
    frame, terms = noisy(40)
    frame = frame.head(30).assign(y=lambda rows: 3 * rows.a + rows.y / 2)
    assert "a" in (choice := space_of("gaussian", frame, terms, cov="HC1").forward()).terms
    assert "ordinary likelihoods" in " ".join(str(choice).split())
    with pytest.raises(InputError, match="`cluster`"):
        space_of("gaussian", frame, terms, cluster="firm").best()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "region"}, r"too few clusters \(4\)"),
        ({"cov": "HC5"}, "HC3"),
        ({"cov": "CR1"}, "needs `cluster`"),
        ({"lags": 2}, "`lags` belongs"),
        ({"cov": "newey_west", "lags": 200}, "72 or fewer"),
        ({"cov": "newey_west", "cluster": "firm"}, "Leave out `cluster`"),
        ({"cov": "HC1", "strata": "region", "weights": "w"}, "design-based"),
        ({"cov": "CR3", "cluster": "firm", "absorb": "year"}, "within one cluster"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        space_of("gaussian", **options)
