"""Held-out predictions beside what happened, in bins of rows with like predictions."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from varsel.sample import Sample

_ROWS_PER_BIN, _MOST_BINS = 15, 10

Observer = Callable[[pd.DataFrame], tuple[float, float]]
"""From the rows of a bin to what was observed in them, and its standard error."""


def calibration(predictions: pd.DataFrame, horizon: float | None) -> dict[str, pd.DataFrame]:
    """For each class, or under "" alone, each bin's `predicted`, `observed` and `std_error`."""
    rows = predictions.assign(weight=predictions.get("weight", 1.0))
    if horizon is not None:
        return {"": _binned(rows, rows["risk"], partial(_kaplan_meier, horizon))}
    if "prediction" in rows:
        return {"": _binned(rows, rows["prediction"], _mean)}
    classes = rows.columns.drop(["round", "fold", "observed", "weight"])
    return {
        c: _binned(rows.assign(observed=rows["observed"] == c), rows[c], _mean) for c in classes
    }


def _binned(rows: pd.DataFrame, predicted: pd.Series, observe: Observer) -> pd.DataFrame:
    rounds = rows["round"].nunique()  # Further rounds bring no new rows.
    count = np.clip(len(rows) // (_ROWS_PER_BIN * rounds), 2, _MOST_BINS)
    bins = np.digitize(predicted, np.quantile(predicted, np.arange(count) / count))
    points = []
    for members in (bins == each for each in np.unique(bins)):
        observed, error = observe(own := rows[members])
        mean = np.average(predicted[members], weights=own["weight"])
        points.append((mean, observed, error * rounds**0.5))
    return pd.DataFrame(points, columns=["predicted", "observed", "std_error"])


def _mean(rows: pd.DataFrame) -> tuple[float, float]:
    shares, observed = rows["weight"] / rows["weight"].sum(), rows["observed"].astype(float)
    mean = float((shares * observed).sum())
    return mean, float(np.linalg.norm(shares * (observed - mean)))


def _kaplan_meier(horizon: float, rows: pd.DataFrame) -> tuple[float, float]:
    """The chance of an event by the horizon, with Greenwood's standard error."""
    from varsel.model.cox.risk_sets import RiskSets  # Other models need not load its kernels.

    times = rows["observed"].to_numpy()
    if not (status := rows["event"].to_numpy() & (times <= horizon)).any():
        return 0.0, 0.0
    start = rows["start"].to_numpy() if "start" in rows else None
    sets = RiskSets.of(Sample(np.empty((len(rows), 0)), times, status=status, start=start))
    hazards = sets.hazard_steps(rows["weight"].to_numpy())
    at_risk = np.diff(sets.openings, append=len(sets.events)) / sets.hazard_steps(None)
    survival = float(np.prod(1 - hazards))
    variance = np.sum(hazards / (at_risk * np.maximum(1 - hazards, 1e-12)))
    return 1 - survival, survival * float(variance) ** 0.5
