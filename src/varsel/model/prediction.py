"""Predictions for new rows, and their intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from varsel.distributions import critical_value
from varsel.errors import InputError, unknown

if TYPE_CHECKING:
    from varsel.model.fit import Fit

_INTERVALS = ("confidence", "prediction")


def linear_predictor(fit: Fit, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The linear predictor with its offset, and the design columns that it came from."""
    x, offset = fit.recipe.matrix(frame), fit.recipe.offset(frame)
    eta = fit.estimate.linear_predictor(x)
    return eta if offset is None else eta + offset, x


def predict(
    fit: Fit, new: Any, interval: str | None, level: float, weights: Any
) -> pd.Series | pd.DataFrame:
    if interval is not None and interval not in _INTERVALS:
        raise unknown("interval", interval, _INTERVALS)
    if interval == "prediction" and not fit.family.gaussian:
        raise InputError(
            f"The {fit.family.name} family has no prediction interval. "
            'Use `interval="confidence"` for an interval on the mean.'
        )
    frame = fit.recipe.frame(new)
    eta, x = linear_predictor(fit, frame)
    mean = fit.family.mean(eta)
    if interval is None:
        return pd.Series(mean, frame.index, name="prediction")

    variance = fit.estimate.leverage(x)
    if interval == "prediction":
        variance += 1 / _checked(weights, len(frame))
    reach = critical_value(level, fit.test_df) * np.sqrt(variance * fit.estimate.dispersion)
    lower, upper = fit.family.mean(eta - reach), fit.family.mean(eta + reach)
    if fit.family.link == "inverse":  # it falls as eta rises, from infinity at zero
        lower, upper = upper, np.where(eta <= reach, np.inf, lower)
    return pd.DataFrame({"prediction": mean, "lower": lower, "upper": upper}, frame.index)


def _checked(weights: Any, rows: int) -> np.ndarray:
    values = np.asarray(weights)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (rows,)) or (values <= 0).any():
        raise InputError("`weights` must be a positive number, or one for each new row.")
    return values
