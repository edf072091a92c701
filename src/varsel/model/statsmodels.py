"""Handing a model over to statsmodels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from varsel.errors import InputError
from varsel.estimate import FIRTH
from varsel.families import Family
from varsel.model.training import require_rows
from varsel.terms import INTERCEPT

if TYPE_CHECKING:
    from varsel.model.fit import Fit

_LINKS = {
    "log": "Log",
    "inverse": "InversePower",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
}


def refit(fit: Fit) -> Any:
    """The results of OLS, WLS or GLM on the columns that have coefficients."""
    try:
        import statsmodels.api as sm
    except ModuleNotFoundError as error:
        raise InputError("This needs statsmodels. Install it: pip install statsmodels") from error

    _, sample, _, rows = require_rows(fit.training, "`to_statsmodels`")
    if FIRTH in fit.estimate.notes:
        raise InputError("statsmodels cannot make Firth's fit. Fit the model without `firth`.")
    x = pd.DataFrame(sample.x, rows, fit.column_names(fit.estimate.columns))
    if sample.intercept:
        x.insert(0, INTERCEPT, 1.0, allow_duplicates=True)
    y = pd.Series(sample.y, rows, name=fit.recipe.response)
    if fit.family.gaussian:
        y = y if sample.offset is None else y - sample.offset
        model = sm.OLS(y, x) if sample.weights is None else sm.WLS(y, x, sample.weights)
        return model.fit(method="qr")
    if sample.trials is not None:
        y = pd.DataFrame(np.column_stack([y, 1 - y]) * sample.trials[:, None], rows)
    family = _family(sm.families, fit.family)
    model = sm.GLM(y, x, family, offset=sample.offset, var_weights=sample.weights)
    scale = fit.estimate.dispersion if fit.family.has_dispersion else None
    return model.fit(start_params=fit.estimate.coefficients, scale=scale)


def _family(families: Any, family: Family) -> Any:
    link = getattr(families.links, _LINKS[family.link])()
    if family.theta is not None:
        return families.NegativeBinomial(link, alpha=1 / family.theta)
    return getattr(families, family.name.title())(link)
