import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from trust_cases import best_by_bic, frame_of, least_squares, simulated, with_ones

from varsel import InputError
from varsel.sklearn import SubsetClassifier, SubsetRegressor, SubsetSelector


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [SubsetSelector, SubsetRegressor, SubsetClassifier])
def test_scikit_learns_own_checks(kind):
    check_estimator(kind())
    check_dataframe_column_names_consistency(kind.__name__, kind())


def test_the_regressor_is_least_squares_on_the_best_subset():
    X, y = simulated()
    model, best = SubsetRegressor().fit(X, y), best_by_bic(X, y)
    assert tuple(np.flatnonzero(model.coef_)) == tuple(np.flatnonzero(model.support_)) == best
    np.testing.assert_allclose(model.predict(X), with_ones(X, best) @ least_squares(X, y, best))
    np.testing.assert_allclose(model.predict(X), model.intercept_ + X @ model.coef_)


def test_the_classifier_is_logistic_regression_with_the_users_labels():
    X, y = simulated(n=200, family="binomial")
    model = SubsetClassifier("stepwise").fit(X, np.where(y, "yes", "no"))
    expected = sm.Logit(y, with_ones(X, np.flatnonzero(model.support_))).fit(disp=0).predict()
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expected, 1e-6)
    assert (model.predict(X) == np.where(expected > 0.5, "yes", "no")).all()


def test_separation_warns_unless_the_fit_is_firths():
    X, _ = simulated()
    with pytest.warns(ConvergenceWarning, match="x1"):
        SubsetClassifier().fit(X, X[:, 1] > 0)
    assert 0 < SubsetClassifier(firth=True).fit(X, X[:, 1] > 0).coef_[0, 1] < 100


def test_names_survive_a_pipeline_in_a_grid_search():
    X, y = simulated(n=300)
    frame = frame_of(X, y).drop(columns="y").rename(columns={"x0": "y", "x1": "a + b"})
    pipeline = make_pipeline(StandardScaler(), SubsetSelector(), Ridge())
    grid = {"subsetselector__max_size": [1, 2], "subsetselector__search": ["best", "forward"]}
    search = GridSearchCV(pipeline.set_output(transform="pandas"), grid, cv=3).fit(frame, y)
    assert list(search.best_estimator_[-1].feature_names_in_) == ["y", "a + b"]


def test_a_text_column_is_one_factor():
    frame = frame_of(*simulated(p=3)).assign(g=list("abcd") * 20)
    y = frame.pop("y") + 4 * (frame["g"] == "c")
    assert "g" in SubsetSelector().fit(frame, y).get_feature_names_out()
    assert SubsetRegressor().fit(frame, y).score(frame, y) > 0.7


@pytest.mark.parametrize(
    "labels", [[0, 1, 2], [2.0, 70.0, 5.0], ["a", "b", "c"], pd.Categorical([0.5, 1.5, 2.5])]
)
def test_the_selector_never_regresses_on_class_labels(labels):
    X, y = simulated(n=200)
    y = np.digitize(y, np.quantile(y, [0.3, 0.7]))
    y[X[:, 4] > 0.8] = 1  # a column that marks the middle class, which a regression would miss
    selector = SubsetSelector().fit(X, pd.Series(labels)[y])
    assert selector.selection_.fit.family.name == "multinomial"
    assert list(np.flatnonzero(selector.support_)) == [0, 1, 4]


def test_the_selector_takes_two_classes_as_binomial_and_amounts_as_gaussian():
    X, y = simulated(n=200)
    for response, family in ((y > 0) * 7, "binomial"), ((y * 30).round().astype(int), "gaussian"):
        assert SubsetSelector().fit(X, response).selection_.fit.family.name == family


@pytest.mark.parametrize("kind", [SubsetSelector, SubsetRegressor, SubsetClassifier])
@pytest.mark.parametrize("search", ["best", "stepwise", "lasso"])
def test_a_fitted_estimator_holds_no_rows(kind, search):
    X, y = simulated(n=4000, p=4, family="binomial" if kind is SubsetClassifier else "gaussian")
    stored = pickle.dumps(kind(search).fit(X, y))
    assert len(stored) < X.nbytes / 3 and X[17, 0].tobytes() not in stored


def test_after_the_lasso_the_regressor_is_the_shrunken_model():
    X, y = simulated()
    X = StandardScaler().fit_transform(X)
    model = SubsetRegressor("lasso", "cv").fit(X, y)
    alpha = model.selection_.table.query("chosen")["alpha"].item()
    expected = Lasso(alpha, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-6)


def test_many_classes_are_scikit_learns_unpenalised_logistic_regression():
    X, y = simulated(n=300)
    y = np.array(["mid", "high", "low"])[np.digitize(y, [-1, 1])]
    model = SubsetClassifier().fit(X, y)
    kept = X[:, model.support_]
    expected = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky").fit(kept, y)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(kept), atol=1e-6)
    np.testing.assert_allclose(model.coef_[:, model.support_], expected.coef_, atol=1e-5)
    np.testing.assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_)


def test_ordered_classes_keep_their_declared_order():
    X, y = simulated(n=300)
    codes, order = np.digitize(y, [-1, 1]), ["low", "mid", "high"]
    by_code = SubsetClassifier(family="ordinal").fit(X, codes)
    words = pd.Series(pd.Categorical.from_codes(codes, order, ordered=True))
    model = SubsetClassifier(family="ordinal").fit(X, words)
    assert list(model.classes_) == ["high", "low", "mid"]
    np.testing.assert_allclose(model.predict_proba(X), by_code.predict_proba(X)[:, [2, 0, 1]])
    with pytest.raises(InputError, match="no order"):
        SubsetClassifier(family="ordinal").fit(X, words.astype(str))


def test_fractional_weights_are_weighted_least_squares():
    X, y = simulated()
    weights = np.random.RandomState(0).uniform(0.2, 3, len(y))
    model = SubsetRegressor().fit(X, y, sample_weight=weights)
    expected = LinearRegression().fit(X[:, model.support_], y, sample_weight=weights)
    np.testing.assert_allclose(model.coef_[model.support_], expected.coef_)


def test_the_scale_of_fractional_weights_does_not_change_a_classifier():
    X, y = simulated(n=300, family="binomial")
    weights = np.random.RandomState(0).uniform(0.2, 3, len(y))
    small, large = (SubsetClassifier().fit(X, y, weights * scale) for scale in (1e-3, 1e3))
    np.testing.assert_allclose(small.coef_, large.coef_, 1e-6)
    assert small.support_.any()


@pytest.mark.parametrize("share", [0.005, 0.1])
def test_rows_with_gaps_are_used_and_predicted(share):
    X, y = simulated(n=300)
    complete = SubsetRegressor().fit(X, y)
    X = np.where(np.random.RandomState(0).rand(*X.shape) < share, np.nan, X)
    model = SubsetRegressor().fit(X, y)
    assert model.selection_.fit.n == 300 and model.support_[:2].all()
    assert model.score(X, y) > 0.35
    with pytest.raises(InputError, match="has a gap"):
        complete.predict(np.full((1, X.shape[1]), np.nan))


def test_sparse_input_is_the_same_as_dense_and_stays_sparse():
    X, y = simulated()
    X[abs(X) < 0.7] = 0
    selected = SubsetSelector().fit_transform(sparse.csc_array(X), y)
    np.testing.assert_array_equal(selected.toarray(), SubsetSelector().fit_transform(X, y))


def test_polars_text_is_a_factor_and_has_one_coefficient():
    frame = frame_of(*simulated(p=3)).assign(g=list("abcd") * 20)
    y = frame.pop("y") + 4 * (frame["g"] == "c") - 2 * (frame["g"] == "d")
    table = pl.from_pandas(frame)
    model = SubsetRegressor().fit(table, y)
    np.testing.assert_allclose(model.predict(table), SubsetRegressor().fit(frame, y).predict(frame))
    assert model.coef_.shape == (4,) and model.coef_[3] == pytest.approx(6, abs=1)
    selector = SelectFromModel(SubsetRegressor(), threshold=1e-12).fit(frame, y)
    assert (selector.get_support() == model.support_).all()
    kept = SubsetSelector().set_output(transform="polars").fit_transform(table, y)
    assert kept["g"].to_list() == list(frame["g"])


def test_a_grid_tunes_the_options_of_each_search():
    X, y = simulated()
    grid = [
        {"search": ["stepwise"], "p_enter": [1e-30, 0.05]},
        {"min_size": [5], "seed": [1]},
        {"search": ["lasso"], "criterion": ["cv"], "folds": [KFold(3)], "l1_ratio": [0.5]},
    ]
    search = GridSearchCV(SubsetRegressor(), grid, cv=3, error_score="raise").fit(X, y)
    assert search.cv_results_["rank_test_score"][0] == 4
    assert SubsetSelector(min_size=5).fit(X, y).support_.sum() == 5
    with pytest.raises(InputError, match="not of best"):
        SubsetSelector(p_enter=0.1).fit(X, y)
