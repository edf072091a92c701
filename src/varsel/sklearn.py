"""scikit-learn estimators: a feature selector, a regressor and a classifier."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from varsel.errors import InputError, require

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.exceptions import ConvergenceWarning  # noqa: E402
from sklearn.feature_selection import SelectorMixin  # noqa: E402
from sklearn.utils import Tags  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, type_of_target  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

from varsel.families import resolve_family  # noqa: E402
from varsel.space import ModelSpace  # noqa: E402

__all__ = ["SubsetClassifier", "SubsetRegressor", "SubsetSelector"]

_MOST_CLASSES, _FEWEST_IN_CLASS = 20, 5


class _Searcher(BaseEstimator):
    """Runs a search. A frame's text and categorical columns are factors, chosen whole."""

    def __init__(
        self,
        search: str = "best",
        criterion: str | float | None = None,
        *,
        max_size: int | None = None,
        include: Sequence[str] = (),
        family: str | None = None,
        link: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.search = search
        self.criterion = criterion
        self.max_size = max_size
        self.include = include
        self.family = family
        self.link = link
        self.options = options

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _select(self, X: Any, y: Any, family: str) -> ModelSpace:
        binary = resolve_family(family).binary
        checks = {"ensure_min_samples": 3, "y_numeric": not binary}
        array, y = validate_data(self, X, y, dtype=_dtype(X), **checks)
        if binary:
            self.classes_, y = _two_classes(y)
        rows = self._rows(X, array)
        space = ModelSpace.from_arrays(rows, y, include=self.include, family=family, link=self.link)
        options = {"max_size": self.max_size, **(self.options or {})}
        self.selection_ = space.select(self.search, self.criterion, **options).without_rows()
        self.support_ = np.isin(self._names(), self.selection_.terms)
        if stopped := self.selection_.stopped:
            message = f"The search stopped early ({stopped}), so its choice is not proved best."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return space

    def _names(self) -> list[str]:
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    def _rows(self, X: Any, array: np.ndarray) -> pd.DataFrame:
        """The checked rows, under the names seen in `fit`."""
        if _dtype(X) is None:
            return X.set_axis(self._names(), axis=1)
        return pd.DataFrame(array, columns=self._names(), copy=False)


class _Predictor(_Searcher):
    def _fit(self, X: Any, y: Any, usual_family: str) -> None:
        space = self._select(X, y, self.family or usual_family)
        fit, terms = self.selection_.fit, space.problem.terms
        estimate = self.selection_.parts.penalised or fit.estimate
        if estimate.trouble:
            warnings.warn(estimate.trouble, ConvergenceWarning, stacklevel=3)
        slopes = dict(zip(fit.column_names(estimate.columns), estimate.slopes, strict=True))
        names = self._names() if _dtype(X) else terms.column_names
        self.coef_ = np.array([slopes.get(name, 0.0) for name in names])
        self.intercept_: Any = float(estimate.coefficients[0])

    def _mean(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        array = validate_data(self, X, dtype=_dtype(X), reset=False)
        return np.array(self.selection_.predict(self._rows(X, array)))


class SubsetSelector(SelectorMixin, _Searcher):
    """Keeps the columns that a search chooses.

    Parameters
    ----------
    search
        "best", "forward", "backward", "stepwise" or "lasso".
    criterion
        As for the search; by default BIC.
    max_size
        The most columns to keep.
    include
        The names of columns to keep in any case. An array's are x0, x1, and so on.
    family, link
        The kind of response. By default two classes are binomial, and numbers are Gaussian. Text,
        categories, and whole numbers with few values are classes.
    options
        Any other options of the search, such as `{"p_enter": 0.05}`.

    Attributes
    ----------
    selection_
        The search's `Selection`.
    support_
        Whether each column was chosen.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Run the search."""
        self._select(X, y, self.family or _family_of(y))
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


class SubsetRegressor(RegressorMixin, _Predictor):
    """Selects as `SubsetSelector` does, and predicts from the chosen model.

    It also has `intercept_` and `coef_`, which is 0 for a column that was not chosen.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Run the search, and fit its choice."""
        self._fit(X, y, "gaussian")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The expected response."""
        return self._mean(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = not resolve_family(self.family or "gaussian").gaussian
        return tags


class SubsetClassifier(ClassifierMixin, _Predictor):
    """Logistic regression for two classes, selected as by `SubsetSelector`.

    The event is `classes_[1]`. Separation gives a warning; `options={"firth": True}` cures it.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Run the search, and fit its choice."""
        if not resolve_family(self.family or "binomial").binary:
            raise InputError(f"A classifier's `family` is binomial, not {self.family!r}.")
        self._fit(X, y, "binomial")
        self.coef_, self.intercept_ = self.coef_[None], np.atleast_1d(self.intercept_)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`."""
        event = self._mean(X)
        return np.column_stack([1 - event, event])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _dtype(X: Any) -> type | None:
    """What to convert X to; None for a frame with factors, which stays as it is."""
    numeric = not isinstance(X, pd.DataFrame) or all(map(pd.api.types.is_numeric_dtype, X.dtypes))
    return np.float64 if numeric else None


def _family_of(y: Any) -> str:
    """Class labels never become numbers. Only the tally of whole numbers can tell them apart."""
    values = y if isinstance(y, pd.Series) else pd.Series(np.asarray(y).ravel()).infer_objects()
    tally = values.value_counts()
    if pd.api.types.is_numeric_dtype(values) and len(tally) != 2:
        few = len(tally) <= min(_MOST_CLASSES, len(values) / 2) or tally.min() >= _FEWEST_IN_CLASS
        if len(tally) < 2 or not few or (tally.index % 1).any():
            return "gaussian"
    if (tally > 0).sum() > 2:
        raise InputError(
            f"y looks like the labels of {len(tally)} classes, and only two are supported. If it "
            'holds amounts or counts, give `family="gaussian"` or `family="poisson"`.'
        )
    return "binomial"


def _two_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if type_of_target(y) != "binary" or len(classes) != 2:
        count = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
        raise InputError(f"Only binary classification is supported, and y has {count}.")
    return classes, codes.astype(float)
