"""From a table, or from arrays, to a design. Clean arrays never load pandas."""

from typing import Any

import numpy as np

from varsel.data import limits
from varsel.data.coding import Coding, Target
from varsel.data.options import Options
from varsel.data.recipe import Design, Recipe
from varsel.data.usage import Usage
from varsel.sample import Sample
from varsel.terms import Terms


def design_of(
    formula: str | None, data: Any, *, response: str | None = None, **options: Any
) -> Design:
    """The design of a formula, or of a response on all other columns. See `Options`."""
    from varsel.data.tables import design_of_table

    return design_of_table(formula, data, response, Options(**options))


def design_of_arrays(X: Any, y: Any, **options: Any) -> Design:
    """The design of y on the columns of X, which keep a frame's names or become x0, x1, ...

    Clean float arrays are not copied, and every numeric column is taken as it is.
    """
    settings = Options(**options)
    if design := _design_of_clean_arrays(X, y, settings):
        return design
    from varsel.data.tables import design_of_columns

    return design_of_columns(X, y, settings)


def _design_of_clean_arrays(X: Any, y: Any, options: Options) -> Design | None:
    """The design, without pandas, if there is nothing to transform, leave out or refuse."""
    weights, family = options.weights, options.family
    if options.reshapes or not (_is_clean(X, 2) and _is_clean(y, 1)):
        return None
    if not (len(X) == len(y) > 2 and 0 < X.shape[1] <= limits.MAX_COLUMNS and y.min() < y.max()):
        return None
    if not family.gaussian and family.outside(y)[0].any():
        return None
    if weights is not None:
        if not (_is_clean(weights, 1) and len(weights) == len(y) and weights.min() > 0):
            return None
        weights = weights.astype(np.float64)
    names = tuple([f"x{j}" for j in range(X.shape[1])])
    target = Target("y", "y", weights=None if weights is None else "weights")
    coding = Coding({name: ((name,),) for name in names}, options.intercept)
    x = X.astype(np.float64, copy=False)
    rows = np.arange(len(y))
    sample = Sample(x, y.astype(np.float64), weights, intercept=options.intercept, places=rows)
    usage = Usage(len(y), len(y))
    return Design(Terms.numeric(names), Recipe(target, coding, names), usage, sample, rows)


def _is_clean(array: Any, dimensions: int) -> bool:
    if type(array) is not np.ndarray or array.ndim != dimensions or array.dtype.kind not in "fiub":
        return False
    with np.errstate(all="ignore"):
        return array.dtype.kind != "f" or bool(np.isfinite(array.sum()))
