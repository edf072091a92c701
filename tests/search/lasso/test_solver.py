"""Penalised fits against glmnet, scikit-learn and the conditions for a minimum."""

import numpy as np
import pandas as pd
import pytest
from r_answers import answers, tables
from search_cases import correlated, linear, mixed
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.miscmodels.ordinal_model import OrderedModel

import varsel
from varsel.search.lasso import Lasso

TABLES = tables("penalised")


def space_of(shape, family):
    frame = TABLES[shape]
    right = " + ".join(frame.filter(regex="^x"))
    if family == "cox":
        return varsel.ModelSpace(f"Surv(time, status) ~ {right}", frame, family="cox")
    return varsel.ModelSpace(f"{family} ~ {right}", frame, family=family)


@pytest.mark.parametrize(
    "fit", answers("penalised")["fits"], ids=lambda f: f"{f['shape']}-{f['family']}-{f['l1_ratio']}"
)
def test_the_coefficients_of_glmnet(fit):
    problem = space_of(fit["shape"], fit["family"]).problem
    estimate = Lasso(alpha=fit["alpha"], l1_ratio=fit["l1_ratio"])(problem).penalised
    slopes = np.zeros((len(problem.terms), estimate.per_column))
    slopes[estimate.columns] = estimate.slopes.reshape(-1, estimate.per_column)
    assert estimate.columns.size
    assert slopes.ravel() == pytest.approx(fit["slopes"], abs=2e-6)
    assert ((slopes.ravel() != 0) == (np.array(fit["slopes"]) != 0)).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_cross_validation_of_glmnet(family):
    theirs, space = answers("penalised")["validated"][family], space_of("tall", family)
    for one_se, name in (False, "best"), (True, "simple"):
        table = space.lasso("cv", folds=TABLES["tall"].fold, one_se=one_se).table
        assert table.alpha[table.chosen].item() == pytest.approx(theirs[name], rel=1e-6)
    for column in "alpha", "cv", "cv_se":
        assert list(table[column][:40]) == pytest.approx(theirs[column][:40], rel=1e-3)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.02, 0])
@pytest.mark.parametrize(("n", "p"), [(80, 12), (20, 400)])
def test_alpha_means_what_it_does_in_scikit_learn(n, p, l1_ratio):
    x, y = correlated(1, n, p)
    x, y = x * np.geomspace(0.01, 100, p) + 5, y / y.std()
    peer = (
        ElasticNet(0.05, l1_ratio=l1_ratio, tol=1e-9, max_iter=10**6)
        if l1_ratio
        else Ridge(0.05 * n)
    )
    peer = make_pipeline(StandardScaler(), peer).fit(x, y)
    estimate = Lasso(alpha=0.05, l1_ratio=l1_ratio)(linear(x, y)).penalised
    new = x[::-1] * 1.01
    assert estimate.linear_predictor(new) == pytest.approx(peer.predict(new), abs=1e-5)


def test_nearly_dependent_columns_reach_the_exact_lasso():
    rng = np.random.default_rng(0)
    t = rng.uniform(1, 2, 200)
    problem = linear(t[:, None] ** np.arange(1, 7), np.sin(6 * t) + rng.normal(size=200) / 20)
    exact = Lasso("rss")(problem).path
    for knot in range(1, len(exact.alphas) - 1, 3):
        ours = Lasso(alpha=exact.alphas[knot])(problem).path.standardised
        for name, values in exact.standardised.items():
            assert ours.get(name, [0])[-1] == pytest.approx(values[knot], rel=1e-3, abs=1e-3)


def test_ridge_counts_the_trace_of_its_hat_matrix():
    x, y = correlated(2)
    outcome, z = Lasso("aic", l1_ratio=0)(linear(x, y)), StandardScaler().fit_transform(x)
    squares = np.linalg.svd(z)[1] ** 2 / len(y)
    traces = [np.sum(squares / (squares + alpha)) for alpha in outcome.path.alphas]
    assert outcome.figures["effective_df"] == pytest.approx(traces, rel=1e-6)
    assert 0 < outcome.position < len(traces) - 1


@pytest.mark.parametrize("l1_ratio", [1, 0.4])
@pytest.mark.parametrize("seed", range(9))
def test_whole_terms_meet_the_conditions_for_a_minimum(seed, l1_ratio):
    problem, alpha = mixed(seed, dependent=seed > 5), 0.3
    sample, terms = problem.sample, problem.terms
    estimate = Lasso(alpha=alpha, l1_ratio=l1_ratio)(problem).penalised
    share = np.ones(90) / 90 if sample.weights is None else sample.weights / sample.weights.sum()
    x = (sample.x - share @ sample.x * sample.intercept) * share[:, None] ** 0.5
    residual, slopes = (sample.y - estimate.at(sample)) * share**0.5, np.zeros(x.shape[1])
    slopes[estimate.columns] = estimate.slopes
    for term in range(len(terms)):
        own = terms.columns([term])
        basis, part = np.linalg.qr(x[:, own])[0], x[:, own] @ slopes[own]
        pull, limit = basis @ (basis.T @ residual), alpha * l1_ratio * len(own) ** 0.5
        if term in problem.forced:
            assert pull == pytest.approx(0, abs=1e-7)
        elif part.any():
            expected = part * (limit / np.linalg.norm(part) + alpha * (1 - l1_ratio))
            assert pull == pytest.approx(expected, abs=1e-7)
        else:
            assert np.linalg.norm(pull) <= limit + 1e-7


def with_a_factor(seed, n=150):
    rng = np.random.default_rng(seed)
    level, (a, b) = rng.integers(4, size=n), rng.normal(size=(2, n))
    eta = a * (level == 1) + 0.6 * (level == 2) + b / 2
    return pd.DataFrame(
        {
            "g": np.array(list("pqrs"))[level],
            "a": a,
            "b": b,
            "gaussian": eta + rng.normal(size=n),
            "binomial": eta + rng.logistic(size=n) > 0,
        }
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("options", [{}, {"alpha": 0.05}, {"l1_ratio": 0, "alpha": 0.5}])
@pytest.mark.parametrize("hierarchy", [True, False])
def test_the_reference_level_never_matters(family, options, hierarchy):
    frame, formula = with_a_factor(0), f"{family} ~ g * a + ns(b, 3)"
    renamed = frame.assign(g=frame.g.replace({"r": "first"}))
    ours, theirs = (
        varsel.ModelSpace(formula, each, family=family, hierarchy=hierarchy).lasso(**options)
        for each in (frame, renamed)
    )
    assert list(ours.table.terms) == list(theirs.table.terms)
    assert list(ours.predict(frame)) == pytest.approx(list(theirs.predict(renamed)), abs=1e-6)


def test_an_interaction_brings_its_margins_and_ignores_their_origins():
    frame = with_a_factor(1).eval("gaussian = gaussian + 3 * a * b")
    moved = frame.eval("a = a + 100")
    ours, theirs = (
        varsel.ModelSpace("gaussian ~ a * b", f).lasso(alpha=1.5) for f in (frame, moved)
    )
    assert list(ours.shrunken.index[1:]) == ours.terms == ["a", "b", "a:b"]
    assert list(ours.predict(frame)) == pytest.approx(list(theirs.predict(moved)))


def test_only_the_first_of_two_copies_enters():
    x, y = correlated(3)
    problem = linear(np.column_stack([-7 * x, x]), y, names=[*"stuvwxyz", *"abcdefgh"])
    assert min(Lasso("cv")(problem).chosen) >= 8


@pytest.mark.parametrize("options", [{}, {"criterion": "cv"}, {"l1_ratio": 0}, {"alpha": 1}])
@pytest.mark.parametrize("forced", [(), (0,)])
def test_a_path_with_nothing_to_shrink(options, forced):
    x, y = correlated(4, p=1)
    assert Lasso(**options)(linear(x if forced else 0 * x, y, forced=forced)).chosen == forced


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0.1, "criterion": "cv"}, "Give one"),
        ({"alpha": -1}, "`alpha` must be"),
        ({"l1_ratio": 2}, "from 0 to 1"),
        ({"l1_ratio": 0, "max_size": 2}, "keeps every term"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(varsel.InputError, match=message):
        Lasso(**options)


def test_of_the_knots_with_the_winning_refit_the_least_shrunken_is_chosen():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 200))
    y = 3 * x[:, 0] + rng.logistic(size=80) > 0
    table = varsel.ModelSpace.from_arrays(x, y, family="binomial").lasso().table
    chosen = table.chosen.argmax()
    assert table.terms[chosen] == ["x0"]
    assert table.terms[chosen - 1] == table.terms[chosen] != table.terms[chosen + 1]


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_the_model_that_cross_validation_chose_is_that_of_its_alpha(shape, family):
    space = space_of(shape, family)
    choice = space.lasso("cv", folds=3)
    again = space.lasso(alpha=choice.table.alpha[choice.table.chosen].item())
    assert choice.terms == again.terms
    assert list(choice.shrunken) == pytest.approx(list(again.shrunken), abs=1e-6)


def test_an_ordinal_fit_is_the_minimum_of_statsmodels_likelihood_and_the_penalty():
    frame = TABLES["tall"]
    x, y = frame.filter(regex="^x"), np.digitize(frame.gaussian, [-1, 0, 1.5])
    space = varsel.ModelSpace.from_arrays(x, y, family="ordinal")
    estimate, model = Lasso(alpha=0.05)(space.problem).penalised, OrderedModel(y, x, distr="logit")
    slopes, thresholds = np.zeros(8), -estimate.coefficients[:3]
    slopes[estimate.columns] = estimate.slopes
    score = model.score(np.r_[slopes, thresholds[0], np.log(np.diff(thresholds))]) / 200
    pulls, used = score[:8] / x.std(ddof=0).to_numpy(), slopes != 0
    assert 0 < used.sum() < 8
    assert score[8:] == pytest.approx(0, abs=1e-6)
    assert pulls[used] == pytest.approx(0.05 * np.sign(slopes[used]), abs=1e-5)
    assert (abs(pulls[~used]) < 0.05).all()


@pytest.mark.parametrize("search", ["lasso", "ridge"])
def test_streamed_rows_give_the_path_in_memory(search, tmp_path):
    with_a_factor(2).to_csv(path := tmp_path / "rows.csv", index=False)
    ours, theirs = (
        varsel.ModelSpace("gaussian ~ g * a + b", path, stream=stream).select(search, "cv")
        for stream in (True, False)
    )
    assert list(ours.table.cv) == pytest.approx(list(theirs.table.cv), rel=1e-3)
    assert list(ours.shrunken) == pytest.approx(list(theirs.shrunken))
