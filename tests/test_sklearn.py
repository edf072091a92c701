import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from trust_cases import best_by_bic, frame_of, least_squares, simulated, with_ones

from varsel import InputError
from varsel.sklearn import SubsetClassifier, SubsetRegressor, SubsetSelector


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [SubsetSelector, SubsetRegressor, SubsetClassifier])
def test_scikit_learns_own_checks(kind):
    estimator = kind(family="gaussian") if kind is SubsetSelector else kind()
    check_estimator(estimator)
    check_dataframe_column_names_consistency(kind.__name__, estimator)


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
    assert 0 < SubsetClassifier(options={"firth": True}).fit(X, X[:, 1] > 0).coef_[0, 1] < 100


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
    with pytest.raises(InputError, match="labels of 3 classes"):
        SubsetSelector().fit(X, pd.Series(labels)[np.digitize(y, np.quantile(y, [0.3, 0.7]))])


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
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-8)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-8)
