"""The table of a fit's coefficients, with Wald tests and intervals."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from varsel.distributions import critical_value, two_sided_p

if TYPE_CHECKING:
    from varsel.model.fit import Fit


def table(fit: Fit, level: float) -> pd.DataFrame:
    values, errors = fit.estimate.coefficients, fit.estimate.standard_errors
    reach = critical_value(level, fit.test_df) * errors
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        statistic = np.where(values == 0, 0.0, values / errors)
        figures = {
            "estimate": values,
            "std_error": errors,
            "t" if fit.family.has_dispersion else "z": statistic,
            "p": two_sided_p(statistic, fit.test_df),
            "lower": values - reach,
            "upper": values + reach,
        }
        if ratio := fit.family.ratio:
            logs = {ratio: "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
            figures |= {name: np.exp(figures[log]) for name, log in logs.items()}
    columns = fit.shown_columns
    cells = np.full((len(figures), len(columns)), np.nan)
    cells[:, [column not in fit.sources for column in columns]] = list(figures.values())
    index = pd.Index(fit.column_names(columns), name="term")
    return pd.DataFrame(cells.T, index, _header(*figures).view(), copy=False)


@cache
def _header(*names: str) -> pd.Index:
    """Making one is a good part of the time of a small fit."""
    return pd.Index(names)
