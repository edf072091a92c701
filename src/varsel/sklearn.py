"""scikit-learn estimators: a feature selector, a regressor and a classifier."""

# ruff: noqa: E402

import warnings
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from varsel.errors import InputError, require

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from varsel.data import limits
from varsel.data.frames import Columnar, as_frame
from varsel.families import resolve_family
from varsel.model.fit import Fit
from varsel.options import Given, among, declared, takes
from varsel.options.estimators import EstimatorOptions
from varsel.options.space import ArrayOptions
from varsel.options.trust import AnySearchOptions
from varsel.space import ModelSpace

__all__ = ["SubsetClassifier", "SubsetRegressor", "SubsetSelector"]

_MOST_CLASSES, _FEWEST_IN_CLASS = 20, 5
_LABELS = ("binary", "ordered", "classes")


class _Searcher(BaseEstimator):
    """Runs a search. A frame's text and categorical columns are factors, chosen whole."""

    family: str | None
    options: Given | None

    @takes(EstimatorOptions)
    def __init__(self, given: Given) -> None:
        """Every option of a search is a parameter, so a grid search can tune it."""
        for name, option in declared(EstimatorOptions).items():
            setattr(self, name, given.get(name, option.default))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _select(self, X: Any, y: Any, sample_weight: Any, classes: bool) -> None:
        """`classes` says whether y holds labels, unless `family` does."""
        if self.family:
            classes = resolve_family(self.family).response in _LABELS
        checked = validate_data(self, y=y, y_numeric=not classes)
        rows, given = self._rows(X, reset=True), self._changed()
        check_consistent_length(rows, checked)
        # Every row must get a prediction, so even a few gaps are imputed.
        settings: Given = among(ArrayOptions, given) | {"incomplete": "impute", "y": checked}
        settings |= _weighting(sample_weight, len(rows), given)
        if classes:
            counted = settings.get("weights", np.ones(len(rows))) > 0
            settings |= self._coded(checked, counted, y)
        space = ModelSpace.from_arrays(rows, **settings)
        options = among(AnySearchOptions, given) | (self.options or {})
        if "alpha" in options and options.get("search") not in ("lasso", "ridge"):
            # scikit-learn's own checks set the `alpha` of any regressor that has one.
            warnings.warn("`alpha` is ignored: only lasso and ridge have a penalty.", stacklevel=3)
            del options["alpha"]
        self.selection_ = space.select(**options).without_rows()
        self.support_ = np.isin(self._names(), self.selection_.terms)
        if stopped := self.selection_.stopped:
            message = f"The search stopped early ({stopped}), so its choice is not proved best."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _changed(self) -> Given:
        """The parameters that are not at their defaults. The rest may be of other searches."""
        defaults = {name: option.default for name, option in declared(EstimatorOptions).items()}
        return {
            name: value
            for name, value in self.get_params(deep=False).items()
            if not (isinstance(value, type(defaults[name])) and value == defaults[name])
        }

    def _coded(self, y: np.ndarray, counted: np.ndarray, original: Any) -> Given:
        """Set `classes_`, and give the space each row's position among them."""
        self.classes_ = classes = np.unique(y[counted])
        family = self.family or ("multinomial" if len(classes) > 2 else "binomial")
        kind = resolve_family(family).response
        if len(classes) == 1:
            raise InputError("y has only 1 class, so there is nothing to explain.")
        if kind == "binary" and len(classes) > 2:
            raise InputError(f"The binomial family takes two classes, and y has {len(classes)}.")
        coded = {"family": family, "y": np.where(counted, np.searchsorted(classes, y), 0)}
        if kind != "ordered":
            return coded
        if (declared_order := pd.Categorical(original)).ordered:
            return coded | {"order": np.argsort(declared_order.categories.get_indexer(classes))}
        if classes.dtype.kind not in "biuf":
            raise InputError(
                "The classes of y are words with no order. Give an ordered Categorical."
            )
        return coded

    def _names(self) -> list[str]:
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        return list(vars(self).get("feature_names_in_", numbered))

    def _rows(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """The checked rows, under the names seen in `fit`."""
        if _has_factors(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return as_frame(X).set_axis(self._names(), axis=1)
        array = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=3 if reset else 1,
        )
        if sparse.issparse(array):
            cells, advice = array.shape[0] * array.shape[1], "Use fewer columns or rows at a time."
            limits.check(cells, limits.MAX_ADDED_CELLS, "cells in X, zeros included", advice)
            array = array.toarray()
        return pd.DataFrame(array, columns=self._names(), copy=False)


class _Predictor(_Searcher):
    def _fit(self, X: Any, y: Any, sample_weight: Any, classes: bool) -> tuple[Any, Any]:
        """Select, and return the intercepts and slopes, with a row for each linear predictor."""
        self._select(X, y, sample_weight, classes)
        model = self._model()
        estimate, each = model.estimate, model.estimate.per_column
        if estimate.trouble:
            warnings.warn(estimate.trouble, ConvergenceWarning, stacklevel=3)
        slopes = np.zeros((len(model.layout.owner), each))
        slopes[estimate.columns] = estimate.slopes.reshape(-1, each)
        by_input = np.zeros((self.n_features_in_, each))
        position = {name: at for at, name in enumerate(self._names())}
        for term, name in enumerate(model.terms):
            own = slopes[model.layout.owner == term]
            spread = own.max(axis=0, initial=0) - own.min(axis=0, initial=0)
            by_input[position[name]] = own[0] if len(own) == 1 else spread
        return estimate.coefficients[: estimate.intercepts], by_input.T

    def _model(self) -> Fit:
        """The fit with the coefficients that predict, which after the lasso are shrunken."""
        fit = self.selection_.fit
        return replace(fit, estimate=self.selection_.parts.penalised or fit.estimate)

    def _expected(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return _complete(np.array(self.selection_.predict(self._rows(X))))


class SubsetSelector(SelectorMixin, _Searcher):
    """Keeps the columns that a search chooses.

    Unless `family` is given, a y of text, categories or a few whole numbers holds classes, and any
    other is Gaussian.

    Attributes
    ----------
    selection_
        The search's `Selection`, with no rows.
    support_
        Whether each column was chosen.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the search. A whole-number `sample_weight` counts its row that many times."""
        self._select(X, y, sample_weight, classes=not self.family and _holds_classes(y))
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


class SubsetRegressor(RegressorMixin, _Predictor):
    """Selects as `SubsetSelector` does, and predicts from the chosen model.

    Attributes
    ----------
    coef_
        A slope for each column of X, which is 0 if it was not chosen. A factor of three or more
        levels has the distance from its lowest level to its highest.
    intercept_
        The constant.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the search, and fit its choice."""
        [self.intercept_], [self.coef_] = self._fit(X, y, sample_weight, classes=False)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The expected response."""
        return self._expected(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = not resolve_family(self.family or "gaussian").gaussian
        return tags


class SubsetClassifier(ClassifierMixin, _Predictor):
    """Logistic regression for any number of classes, selected as by `SubsetSelector`.

    Separation gives a warning. With two classes, `firth=True` cures it.

    Attributes
    ----------
    classes_
        The labels, sorted. Of two, the second is the event.
    coef_, intercept_
        As in `LogisticRegression`: one row for two classes, and otherwise a row for each. With
        `family="ordinal"` there is one row of slopes, and an intercept between each two classes.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the search, and fit its choice."""
        if self.family and resolve_family(self.family).response not in _LABELS:
            raise InputError(f"The {self.family} family is for `SubsetRegressor`, not for classes.")
        check_classification_targets(validate_data(self, y=y))
        self.intercept_, self.coef_ = self._fit(X, y, sample_weight, classes=True)
        if len(self.coef_) > 1:
            self.intercept_, self.coef_ = _by_class(self.intercept_), _by_class(self.coef_)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The event's linear predictor or, of more classes, a score for each."""
        check_is_fitted(self)
        model = self._model()
        if model.estimate.parallel and len(self.classes_) > 2:
            return np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))
        eta = _complete(model.linear_predictor(model.recipe.frame(self._rows(X)))[1])
        return eta.ravel() if len(self.classes_) == 2 else _by_class(eta.T).T

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`."""
        shares = self._expected(X)
        if shares.ndim == 1:
            return np.column_stack([1 - shares, shares])
        return shares[:, np.argsort(list(map(int, self.selection_.fit.recipe.target.classes)))]

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _has_factors(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return not all(map(pd.api.types.is_numeric_dtype, X.dtypes))
    return isinstance(X, Columnar) and np.asarray(cast(Any, X)[:1]).dtype.kind not in "fiub"


def _holds_classes(y: Any) -> bool:
    """Only their tally can tell whole numbers that are labels from those that are amounts."""
    values = y if isinstance(y, pd.Series) else pd.Series(np.asarray(y).ravel()).infer_objects()
    tally = values.value_counts()
    if len(tally) == 2 or not pd.api.types.is_numeric_dtype(values):
        return True
    few = len(tally) <= min(_MOST_CLASSES, len(values) / 2) or tally.min() >= _FEWEST_IN_CLASS
    return len(tally) > 2 and few and not np.any(tally.index % 1)


def _weighting(sample_weight: Any, rows: int, given: Given) -> Given:
    """In scikit-learn, a weight of 2 is the same as the row twice."""
    if sample_weight is None:
        return {}
    weights = np.asarray(sample_weight, float)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"`sample_weight` must be one number for each of the {rows:,} rows.")
    if not weights.any():
        raise InputError("`sample_weight` is zero in every row.")
    kind = given.get("weight_kind", None if (weights % 1).any() else "frequency")
    return {"weights": np.broadcast_to(weights, rows).copy(), "weight_kind": kind}


def _by_class(rows: np.ndarray) -> np.ndarray:
    """Contrasts with the first class, as a row for every class. They then sum to zero."""
    rows = np.insert(rows, 0, 0, axis=0)
    return rows - rows.mean(axis=0)


def _complete(predictions: np.ndarray) -> np.ndarray:
    if len(gaps := np.argwhere(np.isnan(predictions))):
        raise InputError(
            f"Row {gaps[0, 0]} of X has a gap, but `fit` saw none and so cannot fill it."
        )
    return predictions
